package live

import (
	"slices"
	"sync"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// board is the present state of a run, as far as the frame shows it. It is safe for concurrent use.
type board struct {
	mutex sync.Mutex
	rows  []*row
	byRef map[progress.Ref]*row
	names explain.Names
	// gates holds those that are being asked.
	gates []progress.Gate
	// awaited is what the run as a whole waits for.
	awaited string
	// skew is how far the events' clock is ahead of ours.
	skew time.Duration
}

// row is one workload.
type row struct {
	object progress.Ref
	// owner is the custom resource beneath whose row this one stands, or zero.
	owner    progress.Ref
	since    time.Time
	replicas progress.Replicas
	message  string
	hold     *progress.Hold
	// pods holds the pods that are troubled or on their way, oldest update first.
	pods    []pod
	verdict *progress.Workload
}

type pod struct {
	name, message string
	troubled      bool
}

func newBoard() *board { return &board{byRef: map[progress.Ref]*row{}} }

func (b *board) update(event progress.Event, now time.Time) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.skew = event.Time.Sub(now)
	switch event.Type {
	case progress.EventStarted:
		b.names.Namespace = event.Run.Namespace
	case progress.EventWaiting:
		b.awaited = event.Message
	case progress.EventOutput:
		b.awaited = ""
	case progress.EventGate:
		b.updateGate(*event.Gate)
	case progress.EventChanged:
		b.awaited = ""
		b.gates = nil
		// A change after a failure is a rollback, and nobody watches the unfinished workloads any more.
		if slices.ContainsFunc(b.rows, func(r *row) bool { return r.state() == failed }) {
			b.rows = nil
			b.byRef = map[progress.Ref]*row{}
		}
	case progress.EventProgress:
		if event.Object == (progress.Ref{}) {
			b.awaited = event.Message
			return
		}
		row := b.row(event)
		if row.verdict != nil { // watched anew, as in a rollback
			row.verdict = nil
			row.since = event.Time
		}
		row.message = event.Message
		if event.Replicas != nil {
			row.replicas = *event.Replicas
		}
	case progress.EventPod:
		b.row(event).step(event)
	case progress.EventHolding:
		b.row(event).hold = event.Hold
	case progress.EventVerdict:
		row := b.row(event)
		row.verdict = event.Workload
		row.replicas = event.Workload.Replicas
		row.hold = nil
		row.pods = nil
		b.closeOwned(event.Workload, event.Time)
		b.awaited = ""
	default:
	}
}

// busy reports whether the run is waiting for anything.
func (b *board) busy() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	isOpen := func(r *row) bool { return r.verdict == nil && !r.isOwned() }
	return b.awaited != "" || len(b.gates) > 0 || slices.ContainsFunc(b.rows, isOpen)
}

func (b *board) row(event progress.Event) *row {
	if b.byRef[event.Object] == nil {
		added := &row{object: event.Object, owner: event.Owner, since: event.Time}
		b.byRef[event.Object] = added
		b.rows = slices.Insert(b.rows, b.placeFor(added), added)
		b.names.Add(event.Object)
		b.awaited = ""
	}
	return b.byRef[event.Object]
}

// placeFor puts a workload after its owner and the others that this owns, and any other row last.
func (b *board) placeFor(added *row) int {
	for i, r := range slices.Backward(b.rows) {
		sameOwner := r.object == added.owner || r.owner == added.owner
		if added.isOwned() && sameOwner {
			return i + 1
		}
	}
	return len(b.rows)
}

// closeOwned ends the rows of a custom resource's workloads, which get no verdict of their own.
func (b *board) closeOwned(owner *progress.Workload, at time.Time) {
	for _, r := range b.rows {
		if r.owner != owner.Object {
			continue
		}
		r.verdict = &progress.Workload{Object: r.object, Outcome: progress.Unchecked, Duration: progress.Duration(at.Sub(r.since))}
		for _, owned := range owner.Owned {
			if len(owned.Chain) > 0 && owned.Chain[len(owned.Chain)-1] == r.object && owned.Outcome != progress.Unfinished {
				r.verdict.Outcome = owned.Outcome
			}
		}
	}
}

func (r *row) isOwned() bool { return r.owner != progress.Ref{} }

func (r *row) step(event progress.Event) {
	step := event.Pod.Step
	if at := slices.IndexFunc(r.pods, func(p pod) bool { return p.name == event.Pod.Name }); at >= 0 {
		endsTrouble := step == progress.PodRecovered || step == progress.PodGone
		if r.pods[at].troubled && step != progress.PodTroubled && !endsTrouble {
			return
		}
		r.pods = slices.Delete(r.pods, at, at+1)
	}
	if step != progress.PodReady && step != progress.PodRecovered && step != progress.PodGone {
		r.pods = append(r.pods, pod{name: event.Pod.Name, message: event.Message, troubled: step == progress.PodTroubled})
	}
}

// state orders rows by how much attention they need.
type state int

const (
	troubled state = iota
	failed
	underWay
	done
)

func (r *row) state() state {
	switch {
	case r.verdict != nil && explain.IsFailure(r.verdict.Outcome):
		return failed
	case r.verdict != nil && r.verdict.Outcome != progress.Unfinished:
		return done
	case r.hold != nil || slices.ContainsFunc(r.pods, func(p pod) bool { return p.troubled }):
		return troubled
	default:
		return underWay
	}
}

// updateGate keeps the gates that are undecided. The verdicts are printed above the frame.
func (b *board) updateGate(gate progress.Gate) {
	b.awaited = ""
	switch at := slices.IndexFunc(b.gates, func(g progress.Gate) bool { return g.Name == gate.Name }); {
	case gate.Outcome != progress.Unfinished:
		b.gates = slices.DeleteFunc(b.gates, func(g progress.Gate) bool { return g.Name == gate.Name })
	case at < 0:
		b.gates = append(b.gates, gate)
	default:
		b.gates[at] = gate
	}
}

// gateLines gives each undecided gate a line, as far as there is room.
func (b *board) gateLines(width, height int) (lines []string) {
	for _, gate := range b.gates[:min(len(b.gates), max(height, 0))] {
		colour := yellow
		if gate.Passing || gate.Answer == "" {
			colour = faint
		}
		lines = append(lines, colour.Render(shorten(safe.Line(gate.Message), width)))
	}
	return lines
}
