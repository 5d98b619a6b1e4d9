// Package rollout changes workloads in a Kubernetes cluster and tells whether they rolled out.
//
// Every function takes a context and a rest.Config, reports events to [Options.OnEvent], and returns a
// result even when it fails. The error is nil only on success, and otherwise a *progress.Error.
// The functions print nothing, leave no goroutine behind, and are safe to call concurrently.
// They have no global state, and change neither the rest.Config nor the objects that they are given.
// Their connections close within a second of their return.
package rollout

import (
	"cmp"
	"context"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/gate"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Options are common to every kind of run. The zero value gives the command's defaults.
type Options struct {
	Tolerance

	// Namespace is for objects that name none. Empty is "default".
	Namespace string
	// Context is the name of the kubeconfig context. It only appears in messages and suggested commands.
	Context string
	// HealthRules say how to read the status of custom resources, in place of the shipped rules and the conventions.
	HealthRules []HealthRuleFile
	// Gates must pass after the rollout.
	Gates Gates
	// Skip names objects, as TYPE/NAME, that are treated as if they had the annotation rollout-watch/skip. They may be
	// outside the manifest, and in any namespace.
	Skip []string
	// Tail is how many log lines explain a crash. Nil is 20.
	Tail *int
	// Logs streams the new pods' logs as events.
	Logs bool
	// Record receives a recording of the run, for [Replay].
	Record io.Writer
	// OnEvent is called for each event, one at a time, ending with the result. The run waits while it is running.
	OnEvent func(progress.Event)
}

// HealthRuleFile holds health rules as YAML: a list in the shape of Flux's healthCheckExprs, or a Kustomization that has one.
type HealthRuleFile = struct {
	// Name is for messages.
	Name    string
	Content []byte
}

// Gates are questions from outside, asked after the rollout of every run, whether or not it changed anything.
// One that fails does what a failed rollout does.
type Gates struct {
	// Specs are each "exec=COMMAND", "http=service/NAME[.NAMESPACE]:PORT/PATH", "http=URL" or "promql=QUERY < NUMBER".
	Specs []string
	// For is how long each gate must go on passing, with one bad answer tolerated. The pods are watched meanwhile.
	For time.Duration
	// Prometheus answers the promql gates. It is a URL, or service/NAME[.NAMESPACE]:PORT.
	Prometheus string
}

// Tolerance says how patient the verdict is. An object's annotations override it.
type Tolerance struct {
	// Timeout is the hard deadline of the whole run, with 0 for none. Nil is 15m, moved on by progress.
	Timeout *time.Duration
	// StallTimeout is how long a workload may go without progress, with 0 for no limit. Nil is a Deployment's
	// progressDeadlineSeconds, or else 10m plus the time that its probes allow for starting.
	StallTimeout *time.Duration
	// Settle is how long every container must stay up. Nil is 5s, for containers without a readiness probe only.
	Settle *time.Duration
	// Grace is how long a symptom may take to heal. Nil is 11s for refused pods and 30s for missing
	// configuration and the like, and 60s or more for an operator's error. With 0 they fail on first sight.
	Grace *time.Duration
	// MaxRestarts is how many exits of one container are tolerated. Nil is 2.
	MaxRestarts *int
	// MinReady is how many pods are enough, as a number or a percentage. Empty is all of them.
	MinReady string
	// NoFailFast leaves only stall and timeout.
	NoFailFast bool
	// AcceptPaused takes an Argo Rollout or a Flagger canary that awaits its promotion for a success.
	AcceptPaused bool
	// KeepGoing waits for every workload's own verdict.
	KeepGoing bool
	// Strict fails a run in which a template never ran, a custom resource went unchecked, or nothing was watched.
	Strict bool
}

func (o Options) namespace() string { return cmp.Or(o.Namespace, metav1.NamespaceDefault) }

func (o Options) sessionConfig(action string) session.Config {
	return session.Config{
		Run:         progress.Run{Action: action, Context: o.Context, Namespace: o.namespace()},
		Settings:    tolerance.Settings(o.Tolerance),
		HealthRules: o.HealthRules,
		Skip:        o.Skip,
		Gates:       gate.Options(o.Gates),
		Tail:        o.Tail,
		Logs:        o.Logs,
		Record:      o.Record,
		OnEvent:     o.OnEvent,
	}
}

// ReplayOptions are the options of [Replay].
type ReplayOptions struct {
	// Adjust may change the recorded tolerance, to ask what the verdict would then have been.
	Adjust func(*Tolerance)
	// OnEvent is as in [Options].
	OnEvent func(progress.Event)
}

// Replay judges a recording made through [Options.Record] again. It needs no cluster, and does not wait.
func Replay(ctx context.Context, recording io.Reader, options ReplayOptions) (*progress.Result, error) {
	adjust := func(recorded *tolerance.Settings) {
		if options.Adjust != nil {
			options.Adjust((*Tolerance)(recorded))
		}
	}
	return session.Replay(ctx, recording, adjust, options.OnEvent)
}
