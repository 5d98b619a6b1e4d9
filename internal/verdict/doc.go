// Package verdict holds the rules that decide whether workloads have rolled out.
//
// A [Judge] has no client, goroutine or clock. It is given observations and the time, and answers with where
// each workload stands, what it wants looked up, and when to ask again. A verdict follows from the present
// state and from remembered baselines and clocks, never from the order of observations that arrive together.
//
// Each kind has a file that turns its status into a reading. Everything after that is shared: pods show
// symptoms (symptom_*.go), symptoms are weighed against what could heal them (weigh.go), and a subject
// succeeds, fails or stalls (decide.go).
package verdict
