package session

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Selection names the objects of one resource that Until looks at.
type Selection = observe.Selection

// Until watches the selected objects, and calls awaited with all that exist whenever one changes. It returns
// them once awaited gives "". Anything else is shown, once per change, as "Waiting for <that>...".
func (s *Session) Until(selections []Selection, awaited func([]*unstructured.Unstructured) string) ([]*unstructured.Unstructured, error) {
	ctx, view := s.Context(), s.observer.View(selections)
	defer view.Close()
	beat := time.NewTicker(engine.Heartbeat)
	defer beat.Stop()
	for waiting := "the cluster's answer"; ; {
		if objects, ok := view.Objects(); ok {
			now := awaited(objects)
			if now == "" {
				return objects, nil
			}
			if now != waiting {
				waiting = now
				s.Emit(progress.Event{Type: progress.EventProgress, Message: "Waiting for " + waiting + "..."})
			}
		}
		select {
		case <-view.Changed:
		case <-beat.C:
			s.Emit(progress.Event{Type: progress.EventWaiting, Message: "Still waiting for " + waiting + s.timeLeft()})
		case err := <-view.Denied:
			return nil, err
		case <-ctx.Done():
			if err := context.Cause(ctx); progress.OutcomeOf(err) != progress.TimedOut {
				return nil, err
			}
			objects, err := s.lastLook(selections)
			if err != nil {
				return nil, err
			}
			if waiting = awaited(objects); waiting == "" {
				return objects, nil
			}
			return nil, fmt.Errorf("%w, waiting for %s", context.Cause(ctx), waiting)
		}
	}
}

// lastLook reads the selections afresh, since a watch that hangs looks like a cluster in which nothing happens.
func (s *Session) lastLook(selections []Selection) ([]*unstructured.Unstructured, error) {
	view := s.observer.View(selections)
	defer view.Close()
	for giveUp := time.After(kube.LastLookLimit); ; {
		if objects, ok := view.Objects(); ok {
			return objects, nil
		}
		select {
		case <-view.Changed:
		case err := <-view.Denied:
			return nil, err
		case <-giveUp:
			return nil, engine.OutageError("it does not answer")
		}
	}
}

func (s *Session) timeLeft() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if deadline := s.engine.Deadline(); deadline != 0 {
		return "; it times out in " + progress.Duration(max(0, deadline-time.Since(s.start))).String()
	}
	return "; there is no time limit"
}
