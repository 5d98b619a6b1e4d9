package progress

import (
	"errors"
	"fmt"
)

// Outcome is how a run, or one workload in it, ended.
type Outcome string

// The outcomes of a run. A workload can have them too.
const (
	Succeeded   Outcome = "succeeded"   // everything watched has rolled out
	Failed      Outcome = "failed"      // something is broken; see the Cause
	Invalid     Outcome = "invalid"     // bad flags or input; nothing was changed
	Stalled     Outcome = "stalled"     // no progress for the stall limit
	TimedOut    Outcome = "timed-out"   // unfinished at the deadline
	Errored     Outcome = "error"       // no verdict could be reached
	Superseded  Outcome = "superseded"  // someone else replaced, undid or deleted what was applied
	Interrupted Outcome = "interrupted" // the run was cancelled; the rollout goes on
)

// Outcomes that only a workload has.
const (
	Unfinished Outcome = "unfinished" // still under way when the run ended
	Unchecked  Outcome = "unchecked"  // skipped, or it offers nothing to judge it by
)

// ExitCode is the command's exit code for a run with this outcome. After SIGTERM the command exits
// with 143 instead of 130.
func (o Outcome) ExitCode() int {
	switch o {
	case Succeeded:
		return 0
	case Failed:
		return 1
	case Invalid:
		return 2
	case Stalled:
		return 3
	case TimedOut:
		return 4
	case Superseded:
		return 6
	case Interrupted:
		return 130
	default:
		return 5
	}
}

// Error is the error of a run that did not succeed.
type Error struct {
	Outcome Outcome
	// Cause is empty when there is no more specific name than the outcome.
	Cause Cause
	Err   error
}

// Errorf formats an error, as fmt.Errorf does, that ends a run with the given outcome.
func Errorf(outcome Outcome, format string, args ...any) error {
	return &Error{Outcome: outcome, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// OutcomeOf is Succeeded for nil, the outcome of the first [Error] in err's chain, or else Errored.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Succeeded
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Outcome
	}
	return Errored
}
