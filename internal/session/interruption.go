package session

import (
	"context"
	"errors"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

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
