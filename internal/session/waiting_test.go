package session

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestASilenceBetweenBatchsSaysWhatIsAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var beats []string
		config := Config{OnEvent: func(event progress.Event) {
			if event.Type == progress.EventWaiting {
				beats = append(beats, event.Message)
			}
		}}
		config.Settings.Timeout = new(10 * time.Minute)
		s := start(t.Context(), config)
		s.Notef("Running the check")
		time.Sleep(61 * time.Second)
		s.Changed(progress.Change{Action: "created"})
		time.Sleep(60 * time.Second)
		s.setOutage("connection refused")
		time.Sleep(9*time.Second + time.Millisecond)
		s.Waiting("another operation")
		if _, err := s.finish(Ending{}); err != nil {
			t.Fatal(err)
		}
		want := []string{
			"Still waiting (Running the check); it times out in 9m30s",
			"Still waiting (Running the check); it times out in 9m0s",
			"Still waiting for the cluster to come back in sight; it times out in 7m55s",
			"Waiting for another operation; it times out in 7m50s",
		}
		if diff := cmp.Diff(want, beats); diff != "" {
			t.Error(diff)
		}
	})
}
