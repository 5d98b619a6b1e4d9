package session

import (
	"context"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxInbox is how many observations may wait before those who bring more must help out, and so slow down.
const maxInbox = 5000

// run steps the engine whenever there is an update or a timer is due. Updates that pile up meanwhile are taken in one step.
func (s *Session) run() {
	defer crash.Recover(s.alive)
	defer s.timer.Stop()
	beat := time.NewTicker(engine.Heartbeat)
	defer beat.Stop()
	interrupted := s.parent.Done()
	for {
		select {
		case <-s.alive.Done():
			return
		case <-interrupted:
			interrupted = nil
		case <-beat.C:
			s.breakSilence()
			continue
		case <-s.mail:
		case <-s.timer.C:
		}
		s.submit(recording.Entry{})
	}
}

func (s *Session) post(updates ...fact.Observation) {
	if len(updates) == 0 {
		return
	}
	s.inboxMu.Lock()
	s.inbox = append(s.inbox, updates...)
	full := len(s.inbox) > maxInbox
	s.inboxMu.Unlock()
	if full {
		s.submit(recording.Entry{})
		return
	}
	select {
	case s.mail <- struct{}{}:
	default:
	}
}

func (s *Session) takeUpdates() (updates []fact.Observation) {
	s.inboxMu.Lock()
	defer s.inboxMu.Unlock()
	updates, s.inbox = s.inbox, nil
	return updates
}

// submit gives the engine an entry, together with the updates so far, and does what the engine asks.
func (s *Session) submit(entry recording.Entry) engine.Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished {
		return engine.Step{}
	}
	entry.Updates, entry.At = s.takeUpdates(), time.Since(s.start)

	s.record(entry)
	s.noteActivity(entry)
	var step engine.Step
	if err := crash.Catch(func() error { step = s.engine.Apply(entry); return nil }); err != nil {
		s.abortLocked(err)
		return step
	}
	if entry.BeginRollback {
		s.expire(context.Canceled)
		s.limited, s.expire = context.WithCancelCause(s.alive)
	}
	s.finished = step.Result != nil
	for _, question := range step.Lookups {
		if s.alive.Err() == nil {
			s.observer.LookUp(question)
		}
	}
	s.followLogs(step.Changed)
	if step.End != nil {
		s.record(recording.Entry{At: entry.At, Ended: step.End.Outcome()})
		s.ended <- step.End
	}
	s.keepTime(entry.At, step.Wake)
	return step
}

// keepTime ends the run's context if its time has come, and sets the timer for whatever is due next.
func (s *Session) keepTime(now, wake time.Duration) {
	switch deadline := s.engine.Deadline(); {
	case s.Interrupted() && !s.ignoreSignal.Load():
		s.expire(s.interruption())
	case deadline == 0:
	case now < deadline:
		if wake == 0 || deadline < wake {
			wake = deadline
		}
	case !s.engine.Judging():
		// A batch has its own last look at the deadline, and may yet earn more time.
		s.expire(s.timeout(now))
	}
	s.timer.Stop()
	if wake != 0 {
		s.timer.Reset(wake - now)
	}
}

func (s *Session) timeout(now time.Duration) error {
	for _, why := range []string{s.engine.Outage(), s.outage} {
		if why != "" {
			return engine.OutageError(why)
		}
	}
	return &progress.Error{Outcome: progress.TimedOut, Err: withMessage{"timed out after " + progress.Duration(now).String(), context.DeadlineExceeded}}
}

func (s *Session) record(entry recording.Entry) {
	if s.recorder == nil {
		return
	}
	if err := s.recorder.Write(redact.Output(&s.redactor, entry)); err != nil {
		s.stopRecording(err)
	}
}

// stopRecording gives up on the recording, which is no reason to give up on the rollout.
func (s *Session) stopRecording(err error) {
	s.recorder = nil
	if s.config.OnEvent != nil {
		s.config.OnEvent(progress.Event{Type: progress.EventWarning, Time: time.Now(), Message: "the recording stops here: " + err.Error()})
	}
}

// startLogs has the pods' logs followed until stop is called.
func (s *Session) startLogs() (stop func()) {
	follower := s.observer.NewFollower()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follower = follower
	return func() {
		s.mu.Lock()
		s.follower = nil
		s.mu.Unlock()
		for _, container := range follower.Close() {
			s.Notef("The log of %s may go on; kubectl logs has all of it", container)
		}
	}
}

func (s *Session) followLogs(changed []*verdict.Status) {
	if s.follower == nil {
		return
	}
	for _, status := range changed {
		for _, p := range status.Pods {
			// Pods that were healthy before the run are not its business.
			if p.Found && p.Step == progress.PodReady {
				continue
			}
			object, name := status.Workload.Ref, p.Ref.Name
			s.follower.Follow(p.Pod, p.Found, func(container, line string) {
				s.Emit(progress.Event{Type: progress.EventLog, Object: object, Message: line, Pod: &progress.Pod{Name: name, Container: container}})
			})
		}
	}
}
