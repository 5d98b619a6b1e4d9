// Package recording is the inputs of a run, and the reading and writing of them as a file. Package format has its JSON.
package recording

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Header is what is known when a run starts.
type Header struct {
	Start time.Time
	Run   progress.Run
	// Limits hold the defaults of the release that made the run, so that a later one replays it to the same verdict.
	Limits tolerance.Limits
	// RollsBack says that the run goes back by itself after a failure.
	RollsBack bool
}

// Entry is one input of a run. With nothing but At, it is the passing of time.
type Entry struct {
	// At counts from the header's Start.
	At      time.Duration
	Updates []fact.Observation
	// Said is an event that the command emitted itself.
	Said *progress.Event
	// Outage is why one of the command's own requests has to be retried.
	Outage string
	Begin  *Batch
	Join   *fact.Join
	// GateAnswer is for one of the present batch's gates.
	GateAnswer *fact.GateAnswer
	// Stop ends the batch from outside, as a signal does.
	Stop *Ending
	// Ended notes how the batch has ended. It is no input, but tells a replay whether it has gone another way.
	Ended         progress.Outcome
	BeginRollback bool
	EndRollback   *Ending
	Finish        *Finish
}

// Batch is targets that are judged together.
type Batch struct {
	fact.Batch
	// Aside keeps it out of the output and the result.
	Aside bool
	// Gates makes it the batch that asks the gates. Its targets are then those that have rolled out so far.
	Gates *fact.Gates
}

// Ending is an outcome and its reason.
type Ending struct {
	Outcome progress.Outcome
	Cause   progress.Cause
	Message string
}

// Finish is what the command knew at the end.
type Finish struct {
	Ending
	// ByRules says that the ending is that of a batch, so a replay works it out again.
	ByRules        bool
	NothingToWatch bool
	NotApplied     []progress.Ref
	Release        *progress.Release
}
