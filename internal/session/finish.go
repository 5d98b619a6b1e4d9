package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// BeginRollback gives the run a new deadline for undoing its changes. Changes and verdicts from here on
// are reported under the result's Rollback.
func (s *Session) BeginRollback() { s.submit(recording.Entry{BeginRollback: true}) }

// EndRollback records how the rollback went: err is nil if the earlier state is back and healthy.
func (s *Session) EndRollback(message string, err error) {
	ending := endingOf(s.explain(err))
	if message != "" {
		ending.Message = message
	}
	s.submit(recording.Entry{EndRollback: &ending})
}

// Unverified is the error that a strict run would end with for what it has left unproven, or nil.
// Ask before doing what only a successful run may do.
func (s *Session) Unverified() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.engine.Unverified(); err != nil {
		return err
	}
	return nil
}

// Ending is what a command knows about its run that the loop does not.
type Ending struct {
	// Err decides the outcome, by progress.OutcomeOf. Pass on the error of Await as it is.
	Err error
	// LeftBehind says what a failure leaves behind. Without it, an interrupted run says that the rollout goes on.
	LeftBehind string
	// Message replaces the default message of a success.
	Message string
	// NothingToWatch excuses a run that watched nothing, such as a dry run, from Settings.Strict.
	NothingToWatch bool
	NotApplied     []progress.Ref
	Release        *progress.Release
	// Diff goes into the result, but not into the recording, since it holds values of the manifest.
	Diff *progress.Diff
}

// finish stops every goroutine of the session, and emits the result.
func (s *Session) finish(ending Ending) (*progress.Result, error) {
	err := kube.During(s.Context(), s.explain(ending.Err), "waiting for the cluster to answer")
	err = s.withLeftBehind(cmp.Or(context.Cause(s.broken), err), ending.LeftBehind)
	finish := &recording.Finish{Ending: endingOf(err), NothingToWatch: ending.NothingToWatch, NotApplied: ending.NotApplied, Release: ending.Release}
	if err == nil {
		finish.Message = ending.Message
	}
	s.mu.Lock()
	s.engine.SetDiff(ending.Diff)
	failure := s.engine.Failure()
	finish.ByRules = failure != nil && finish.Ending == endingOf(failure)
	s.cancel()
	s.mu.Unlock()
	s.loop.Wait()
	if s.observer != nil {
		s.observer.Wait()
		s.cluster.Close()
	}
	// What the watches saw as they were ended is dropped.
	s.takeUpdates()
	result := redact.Output(&s.redactor, s.submit(recording.Entry{Finish: finish}).Result)
	s.timer.Stop()
	if result == nil {
		// Emitting it has panicked.
		err = context.Cause(s.broken)
		result = &progress.Result{
			SchemaVersion: progress.SchemaVersion, Run: s.config.Run,
			Outcome: progress.Errored, ExitCode: progress.Errored.ExitCode(), Cause: progress.InternalError, Message: err.Error(),
		}
	}
	if err != nil {
		err = withMessage{redact.Output(&s.redactor, err.Error()), err}
	}
	return result, errorOf(result, err)
}

func (s *Session) withLeftBehind(err error, leftBehind string) error {
	if err == nil {
		return nil
	}
	if bySignal := s.Interrupted() && errors.Is(err, s.parent.Err()); leftBehind == "" && bySignal && s.started.Load() {
		leftBehind = "the rollout goes on in the cluster"
	}
	if leftBehind == "" {
		return err
	}
	return &progress.Error{Outcome: progress.OutcomeOf(err), Cause: endingOf(err).Cause, Err: withMessage{err.Error() + "; " + leftBehind, err}}
}

// explain gives an error that has no outcome yet the one that fits.
func (s *Session) explain(err error) error {
	if _, known := errors.AsType[*progress.Error](err); known || err == nil {
		return err
	}
	fromContext := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if ctx := s.Context(); ctx.Err() != nil && fromContext {
		return context.Cause(ctx)
	}
	if s.cluster != nil {
		return s.cluster.Explain(err)
	}
	return err
}

func endingOf(err error) recording.Ending {
	ending := recording.Ending{Outcome: progress.OutcomeOf(err)}
	if err != nil {
		ending.Message = err.Error()
	}
	if known, ok := errors.AsType[*progress.Error](err); ok {
		ending.Cause = known.Cause
	}
	return ending
}

// errorOf is the error that goes with a result. It wraps the command's own, if there is one.
func errorOf(result *progress.Result, own error) error {
	if result.Outcome == progress.Succeeded {
		return nil
	}
	if own == nil {
		own = errors.New(result.Message)
	}
	return &progress.Error{Outcome: result.Outcome, Cause: result.Cause, Err: own}
}

// Replay plays a recording through the rules again, without a cluster and without waiting. override
// changes the recorded settings.
func Replay(ctx context.Context, in io.Reader, override func(*tolerance.Settings), onEvent func(progress.Event)) (*progress.Result, error) {
	// Earlier releases recorded the credentials in logs.
	var redactor redact.Redactor
	result := redact.Output(&redactor, engine.Replay(ctx, in, override, masked(&redactor, onEvent)))
	return result, errorOf(result, nil)
}

// interruption is the error of a run whose caller's context has ended.
func (s *Session) interruption() error {
	outcome := progress.Interrupted
	message := "interrupted"
	if errors.Is(s.parent.Err(), context.DeadlineExceeded) {
		outcome = progress.TimedOut
		message = "timed out"
	}
	return &progress.Error{Outcome: outcome, Err: withMessage{message, s.parent.Err()}}
}

// Interrupted reports whether the context given to Run has ended.
func (s *Session) Interrupted() bool { return s.parent.Err() != nil }

// BeginFirmRollback is BeginRollback for one whose writes must be made in spite of an interruption, past or to
// come. The run's context outlasts that by the leeway. An Await still ends at once.
func (s *Session) BeginFirmRollback(leeway time.Duration) {
	s.ignoreSignal.Store(true)
	s.BeginRollback()
	s.loop.Go(func() {
		defer crash.Recover(s.alive)
		select {
		case <-s.alive.Done():
		case <-s.parent.Done():
		}
		if kube.Sleep(s.alive, leeway) == nil {
			s.ignoreSignal.Store(false)
			s.submit(recording.Entry{})
		}
	})
}

// abort ends the run after a panic in any of its goroutines.
func (s *Session) abort(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abortLocked(err)
}

func (s *Session) abortLocked(err error) {
	s.engine.Abandon()
	s.breakDown(err)
	s.expire(err)
}
