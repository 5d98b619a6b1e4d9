package session

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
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

// maxLogins is how often a request is tried with credentials that the server rejects. client-go renews
// an expired credential after the first rejection.
const maxLogins = 3

// Retry calls request until it returns anything but a transient error, or the run ends. It says once that
// the cluster is lost. If the deadline comes first, the error has the outcome Errored.
func (s *Session) Retry(request func(context.Context) error) error {
	ctx := s.Context()
	logins := 0
	retriable := func(err error) bool {
		if apierrors.IsUnauthorized(err) {
			logins++
			return logins < maxLogins
		}
		return ctx.Err() == nil && kube.Transient(err)
	}
	err := kube.Retry(ctx, retriable, func(ctx context.Context) error {
		err := request(ctx)
		switch {
		case err != nil && ctx.Err() != nil:
			return kube.Unanswered(ctx, err)
		case kube.Transient(err):
			s.setOutage(outageReason(err))
		case !apierrors.IsUnauthorized(err):
			s.setOutage("")
		}
		return err
	})
	if apierrors.IsUnauthorized(err) {
		return s.cluster.Explain(err)
	}
	return err
}

// outageReason leaves out the server's message, which can quote what was being written.
func outageReason(err error) string {
	if reason := apierrors.ReasonForError(err); reason != "" {
		return "the server answers " + string(reason)
	}
	return kube.Reason(err)
}

func (s *Session) setOutage(why string) {
	s.mu.Lock()
	s.outage = why
	s.mu.Unlock()
	if why != "" {
		s.submit(recording.Entry{Outage: why})
	}
}

// Until watches the selected objects, and calls awaited with all that exist whenever one changes. It returns once
// awaited gives "" or an error. Anything else is shown, once per change, as "Waiting for <that>...".
func (s *Session) Until(selections []observe.Selection, awaited func(observe.Objects) (string, error)) error {
	ctx, view := s.Context(), s.observer.View(selections)
	defer view.Close()
	beat := time.NewTicker(engine.Heartbeat)
	defer beat.Stop()
	for waiting := "the cluster's answer"; ; {
		select {
		case <-view.Changed:
			now, err := awaited(view.Objects())
			if now == "" || err != nil {
				return err
			}
			if now != waiting {
				waiting = now
				s.Emit(progress.Event{Type: progress.EventProgress, Message: "Waiting for " + waiting + "..."})
			}
		case <-beat.C:
			s.Emit(progress.Event{Type: progress.EventWaiting, Message: "Still waiting for " + waiting + s.timeLeft()})
		case err := <-view.Denied:
			return err
		case <-ctx.Done():
			return s.lastLook(context.Cause(ctx), selections, awaited)
		}
	}
}

// lastLook reads the selections afresh after a timeout, since a watch that hangs looks like a cluster in which nothing happens.
func (s *Session) lastLook(ending error, selections []observe.Selection, awaited func(observe.Objects) (string, error)) error {
	if progress.OutcomeOf(ending) != progress.TimedOut {
		return ending
	}
	view := s.observer.View(selections)
	defer view.Close()
	select {
	case <-view.Changed:
	case err := <-view.Denied:
		return err
	case <-time.After(kube.LastLookLimit):
		return engine.OutageError("it does not answer")
	}
	waiting, err := awaited(view.Objects())
	if waiting == "" || err != nil {
		return err
	}
	return fmt.Errorf("%w, waiting for %s", ending, waiting)
}

func (s *Session) timeLeft() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if deadline := s.engine.Deadline(); deadline != 0 {
		return "; it times out in " + progress.Duration(max(0, deadline-time.Since(s.start))).String()
	}
	return "; there is no time limit"
}
