package plain

import (
	"strings"
	"time"
)

// Kind says what a [Block] is about, so that a [Sink] can route, colour or fold it.
type Kind int

// The kinds of block.
const (
	Info     Kind = iota // changes, notes, logs and other output
	Progress             // where a workload or a pod stands, which the live view shows in its own way
	Success              // one workload's good verdict
	Debug
	Warning
	Failure
	Summary // the end of the run
	Changes // the objects and fields of a diff, each line with a mark at its start
)

// Block is a few lines that belong together. They are safe to display.
type Block struct {
	Kind  Kind
	Lines []string
}

// Sink shows blocks.
type Sink func(Block)

// IsDiagnostic reports whether the block belongs on standard error.
func (b Block) IsDiagnostic() bool { return b.Kind == Debug || b.Kind == Warning || b.Kind == Failure }

// String gives the lines, each with its line end.
func (b Block) String() string { return strings.Join(b.Lines, "\n") + "\n" }

// quietLimit is how long a run may print nothing. CI systems take a long silence for a hangingIndent.
const quietLimit = 30 * time.Second

// Silence measures how long nothing has been printed, on the clock of the events.
type Silence struct{ since time.Time }

// Break records that something was printed.
func (s *Silence) Break(now time.Time) { s.since = now }

// TooLong reports whether it is time for a sign of life. The first call starts the clock if nothing has.
func (s *Silence) TooLong(now time.Time) bool {
	if s.since.IsZero() {
		s.since = now
	}
	return now.Sub(s.since) >= quietLimit
}
