package session

import (
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// logBacklog is how many lines may wait to be shown before their streams have to wait. It is small, because the
// run does not end before they are shown.
const logBacklog = 64

// startLogs has the pods' logs followed until stopLogs.
func (s *Session) startLogs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follower = s.observer.NewFollower()
}

func (s *Session) stopLogs() {
	cutShort := s.takeFollower().Close()
	s.showLogs()
	for _, container := range cutShort {
		s.Notef("The log of %s may go on; kubectl logs has all of it", container)
	}
}

func (s *Session) takeFollower() (follower *observe.Follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	follower, s.follower = s.follower, nil
	return follower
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
				s.postLog(&progress.Event{Type: progress.EventLog, Object: object, Message: line, Pod: &progress.Pod{Name: name, Container: container}})
			})
		}
	}
}

// postLog leaves a line for the loop, so that the streams never compete with the updates for the lock.
func (s *Session) postLog(line *progress.Event) {
	select {
	case s.logLines <- line:
	case <-s.alive.Done():
	}
	select {
	case s.logMail <- struct{}{}:
	default:
	}
}

// showLogs shows the lines that are waiting. Updates that come meanwhile are taken with the next line.
func (s *Session) showLogs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range len(s.logLines) {
		s.step(recording.Entry{Event: <-s.logLines})
	}
}
