// Package recording is the file format of --record: a header line, then one line of JSON per entry.
//
// Users keep these files, so every later release must read them. Fields may be added; anything else
// needs a new Version and a reader for the old one.
package recording

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// Format marks a file as a recording.
	Format = "rollout-watch-recording"
	// Version is the version that is written.
	Version = 1
)

// Header is the first line.
type Header struct {
	Format   string           `json:"format"`
	Version  int              `json:"version"`
	Start    time.Time        `json:"start"`
	Run      progress.Run     `json:"run"`
	Settings verdict.Settings `json:"settings"`
	// RollsBack says that the run goes back by itself after a failure.
	RollsBack bool `json:"rollsBack,omitempty"`
}

// Entry is one input of a run. With nothing but At, it is the passing of time.
type Entry struct {
	// At counts from the header's Start.
	At   time.Duration      `json:"at"`
	News []fact.Observation `json:"news,omitempty"`
	// Said is an event that the command emitted itself.
	Said *progress.Event `json:"said,omitempty"`
	// Outage is why one of the command's own requests has to be retried.
	Outage string `json:"outage,omitempty"`
	Begin  *Round `json:"begin,omitempty"`
	// Stop ends the round from outside, as a signal does.
	Stop *Ending `json:"stop,omitempty"`
	// Ended notes how the round has ended. It is no input, but tells a replay whether it has gone another way.
	Ended         progress.Outcome `json:"ended,omitempty"`
	BeginRollback bool             `json:"beginRollback,omitempty"`
	EndRollback   *Ending          `json:"endRollback,omitempty"`
	Finish        *Finish          `json:"finish,omitempty"`
}

// Round is targets that are judged together.
type Round struct {
	verdict.Round
	// Aside keeps it out of the output and the result.
	Aside bool `json:"aside,omitempty"`
}

// Ending is an outcome and its reason.
type Ending struct {
	Outcome progress.Outcome `json:"outcome"`
	Cause   progress.Cause   `json:"cause,omitempty"`
	Message string           `json:"message,omitempty"`
}

// Finish is what the command knew at the end.
type Finish struct {
	Ending
	// ByRules says that the ending is that of a round, so a replay works it out again.
	ByRules        bool              `json:"byRules,omitempty"`
	NothingToWatch bool              `json:"nothingToWatch,omitempty"`
	NotApplied     []progress.Ref    `json:"notApplied,omitempty"`
	Release        *progress.Release `json:"release,omitempty"`
}
