// Package verdict decides whether workloads have rolled out.
//
// A [Judge] has no client, goroutine or clock of its own. It is given observations and the time, and answers with the
// status of each workload, what it wants looked up, and when to ask again. A verdict follows from the present state
// and from what is remembered, never from the order of observations that arrive together.
//
// Each step has a package, and uses only those before it:
//
//	snapshot   what is known: objects, their owners, events, answers
//	state      where a rollout stands, by its status and by its pods
//	symptom    what is wrong, and how severe that is
//	hold       whether a symptom fails now, or what is awaited first
//	verdict    success, failure, stall or timeout, for each target and for the batch
package verdict
