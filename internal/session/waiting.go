package session

import (
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// longSilence is how long a command may say nothing between batches. A shorter one would bring up the live view
// while a check command or a credential plugin is using the terminal.
const longSilence = 30 * time.Second

// Waiting says what the command is waiting for, and for how much longer. Call it as often as you poll: the
// printers thin it out.
func (s *Session) Waiting(what string) {
	s.Emit(progress.Event{Type: progress.EventWaiting, Message: "Waiting for " + what + s.timeLeft()})
}

// noteActivity keeps the note or warning that a silence would follow, since that says what is being waited for.
func (s *Session) noteActivity(entry recording.Entry) {
	if entry.Begin != nil && !entry.Begin.Silent {
		s.activity = ""
	}
	if entry.Event == nil || entry.Event.Type == progress.EventDebug || s.engine.Judging() {
		return
	}
	s.spoke = entry.At
	switch entry.Event.Type {
	case progress.EventNote, progress.EventWarning:
		s.activity = strings.TrimSuffix(entry.Event.Message, "...")
	case progress.EventChanged, progress.EventProgress:
		s.activity = ""
	default:
	}
}

// breakSilence is the heartbeat of the waits that have none of their own. During a batch, the engine has one.
func (s *Session) breakSilence() {
	if subject := s.silentAbout(); subject != "" {
		s.Emit(progress.Event{Type: progress.EventWaiting, Message: "Still waiting " + subject + s.timeLeft()})
	}
}

func (s *Session) silentAbout() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.engine.Judging() || time.Since(s.start)-s.spoke < longSilence:
		return ""
	case s.outage != "":
		return "for the cluster to come back in sight"
	case s.activity != "":
		return "(" + s.activity + ")"
	}
	return ""
}
