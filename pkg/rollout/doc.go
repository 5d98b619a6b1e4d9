// Package rollout changes workloads in a Kubernetes cluster and tells whether they rolled out.
//
// Every function takes a context and a rest.Config, reports events to [Options.OnEvent], and returns a
// result even when it fails. The error is nil only on success, and otherwise a *progress.Error.
// The functions print nothing, leave no goroutine behind, and are safe to call concurrently.
// They have no global state, and change neither the rest.Config nor the objects that they are given.
// Their connections close within a second of their return.
package rollout
