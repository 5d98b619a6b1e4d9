package recording

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// A fact that the file format lacks would make a replay differ from its run.
func TestEveryFieldSurvivesTheFile(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 2).Funcs(
		func(text *string, c randfill.Continue) { *text = "x" + c.String(0) },
		func(moment *time.Time, c randfill.Continue) { *moment = time.Unix(c.Int63n(1<<32), 0).UTC() },
		func(e *progress.Event, _ randfill.Continue) {
			*e = progress.Event{Type: progress.EventNote, Message: "note"}
		},
		func(*progress.Release, randfill.Continue) {},
		func(s *tolerance.Settings, c randfill.Continue) {
			*s = tolerance.Settings{Grace: new(time.Second), Strict: c.Bool()}
		},
	)
	for range 20 {
		var header Header
		var entry Entry
		filler.Fill(&header)
		filler.Fill(&entry)
		entry.At = time.Minute

		var file bytes.Buffer
		writer, err := NewWriter(&file, header)
		if err != nil {
			t.Fatal(err)
		}
		if err := writer.Write(entry); err != nil {
			t.Fatal(err)
		}
		reader, err := NewReader(&file)
		if err != nil {
			t.Fatal(err)
		}
		read, err := reader.Read()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(header, reader.Header) + cmp.Diff(entry, read); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestAFileWithoutDefaultsHasThoseOfTheFirstRelease(t *testing.T) {
	reader, err := NewReader(strings.NewReader(`{"format":"rollout-watch-recording","version":1}`))
	if err != nil {
		t.Fatal(err)
	}
	want := tolerance.Defaults{
		Deadline: 15 * time.Minute, StallLimit: 10 * time.Minute, Settle: 5 * time.Second, MaxRestarts: 2,
		RefusalGrace: 11 * time.Second, ConfigGrace: 30 * time.Second, KubeletRetry: 15 * time.Second, ControllerGrace: 30 * time.Second,
		PullAllowance: 10 * time.Minute, CrashMemory: 10 * time.Minute, CrashRelevance: time.Minute, ReportingLag: 3 * time.Second,
		FailedPulls: 1, DefectGrace: 30 * time.Second, OperatorGrace: time.Minute, GateGrace: 30 * time.Second,
		LivenessRecheck: 30 * time.Second, TaskGrace: time.Minute,
	}
	if diff := cmp.Diff(want, reader.Header.Default); diff != "" {
		t.Error(diff)
	}
}
