package replay

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const suffix = ".jsonl.gz"

func names(t testing.TB) (names []string) {
	files, _ := filepath.Glob("testdata/*" + suffix)
	if len(files) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, file := range files {
		names = append(names, strings.TrimSuffix(filepath.Base(file), suffix))
	}
	return names
}

func load(t testing.TB, name string) []byte { return Load(t, filepath.Join("testdata", name+suffix)) }

// play replays a recording, and gives its result and what the command would print.
func play(t testing.TB, recording []byte, adjust func(*rollout.Tolerance)) (*progress.Result, string) {
	t.Helper()
	var out bytes.Buffer
	printer, err := printers.New(printers.Options{Out: &out, ErrOut: &out, Format: "plain"})
	if err != nil {
		t.Fatal(err)
	}
	show := func(event progress.Event) {
		// No test binary has the version that made a recording.
		if !strings.HasPrefix(event.Message, "Recorded by another version") {
			printer.Print(event)
		}
	}
	result, err := rollout.Replay(t.Context(), bytes.NewReader(recording), rollout.ReplayOptions{Adjust: adjust, OnEvent: show})
	if progress.OutcomeOf(err) != result.Outcome {
		t.Errorf("the error %v does not go with the outcome %s", err, result.Outcome)
	}
	if err := printer.Close(); err != nil {
		t.Fatal(err)
	}
	return result, out.String()
}

func TestGolden(t *testing.T) {
	for _, name := range names(t) {
		t.Run(name, func(t *testing.T) {
			data := load(t, name)
			result, printed := play(t, data, nil)
			// Only runs with the scenario's known answer are saved, so -update cannot bless a wrong verdict.
			if want := parse(t, data).outcome(); result.Outcome != want {
				t.Fatalf("the outcome is %s, but the right one is %s:\n%s", result.Outcome, want, printed)
			}
			got, file := fmt.Sprintf("%sexit %d\n", printed, result.ExitCode), filepath.Join("testdata", name+".golden")
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("the output differs (-golden +got); if that is right, run with -update:\n%s", diff)
			}
		})
	}
}

func TestOtherTolerance(t *testing.T) {
	grace := func(d time.Duration) func(*rollout.Tolerance) { return func(o *rollout.Tolerance) { o.Grace = &d } }
	for _, c := range []struct {
		recording string
		adjust    func(*rollout.Tolerance)
		outcome   progress.Outcome
		message   string
	}{
		{"late-secret", grace(5 * time.Second), progress.Failed, `secret "db-login" is missing`},
		{"late-secret", grace(time.Hour), progress.Succeeded, "successfully rolled out"},
		{"missing-secret", grace(time.Second), progress.Failed, "MissingConfig"},
		{"missing-secret", grace(time.Minute), progress.Errored, "it would have gone on"},
		{"crash-until-database", grace(0), progress.Failed, "CrashLoop"},
		{"two-crashes-then-up", func(o *rollout.Tolerance) { o.MaxRestarts = new(1) }, progress.Failed, "CrashLoop"},
		{"ready-then-crash", func(o *rollout.Tolerance) { o.Settle = new(time.Duration(0)) }, progress.Succeeded, "successfully rolled out"},
		{"slow-start", func(o *rollout.Tolerance) { o.StallTimeout = new(10 * time.Second) }, progress.Stalled, "readiness probe"},
		{"slow-start", func(o *rollout.Tolerance) { o.Timeout = new(10 * time.Second) }, progress.TimedOut, "timed out"},
		{"zero-replicas", func(o *rollout.Tolerance) { o.Strict = true }, progress.Failed, "never ran"},
		{"paused-on-purpose", func(o *rollout.Tolerance) { o.Strict = true }, progress.Failed, "paused"},
		{"custom-without-controller", func(o *rollout.Tolerance) { o.Strict = true }, progress.Failed, "no controller gave it a status"},
		{"skipped", func(o *rollout.Tolerance) { o.Strict = true }, progress.Failed, "nothing was watched"},
		{"crash", func(o *rollout.Tolerance) { o.MinReady = "0" }, progress.Invalid, "--min-ready"},
	} {
		result, printed := play(t, load(t, c.recording), c.adjust)
		if result.Outcome != c.outcome || !strings.Contains(result.Message, c.message) {
			t.Errorf("%s: want %s with %q, got %s:\n%s", c.recording, c.outcome, c.message, result.Outcome, printed)
		}
	}
}

func TestFilesThatAreNotWhole(t *testing.T) {
	whole := load(t, "crash")
	lastLine := bytes.LastIndexByte(whole[:len(whole)-1], '\n')
	for name, c := range map[string]struct {
		data    []byte
		outcome progress.Outcome
		printed string
	}{
		"cut in the middle":      {whole[:len(whole)/2], progress.Errored, "cut off"},
		"cut after the verdict":  {whole[:lastLine+5], progress.Failed, "cut off"},
		"saved on Windows":       {append([]byte("\uFEFF"), bytes.ReplaceAll(whole, []byte("\n"), []byte("\r\n"))...), progress.Failed, "schema version 42"},
		"damaged":                {bytes.Replace(whole, []byte(`{"at"`), []byte(`{at`), 1), progress.Invalid, "line 2 of the recording is damaged"},
		"from a later release":   {bytes.Replace(whole, []byte(`"version":1`), []byte(`"version":2`), 1), progress.Invalid, "format version 2"},
		"empty":                  {nil, progress.Invalid, "not a recording"},
		"the output of -o json":  {[]byte(`{"type":"started"}`), progress.Invalid, "not a recording"},
		"nothing but its header": {whole[:bytes.IndexByte(whole, '\n')], progress.Errored, "cut off"},
	} {
		if result, printed := play(t, c.data, nil); result.Outcome != c.outcome || !strings.Contains(printed, c.printed) {
			t.Errorf("%s: want %s with %q, got %s:\n%s", name, c.outcome, c.printed, result.Outcome, printed)
		}
	}
}

func TestRecordingHoldsNoEnvValueOrCommand(t *testing.T) {
	data := load(t, "crash-after-update")
	if !bytes.Contains(data, []byte("DB_URL")) {
		t.Fatal("the scenario no longer sets DB_URL")
	}
	for _, confidential := range []string{"hunter2", "40+2"} {
		if bytes.Contains(data, []byte(confidential)) {
			t.Errorf("the recording holds %q", confidential)
		}
	}
}

func FuzzReplay(f *testing.F) {
	for _, name := range []string{"crash", "job-fails", "statefulset-behind-old-pod", "custom-stalls"} {
		f.Add(load(f, name), false)
		f.Add(load(f, name), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, strict bool) {
		if result, _ := play(t, data, func(o *rollout.Tolerance) { o.Strict = strict }); result.SchemaVersion == 0 {
			t.Error("there is no result")
		}
	})
}

func TestAFailureInAReleaseNamesHelmsRevision(t *testing.T) {
	for name, c := range map[string]struct {
		rollsBack   bool
		lastGood    int
		says, hides []string
	}{
		"an upgrade":        {lastGood: 7, says: []string{"(since revision 7 of the release)", "helm rollout-watch rollback shop 7 -n s-"}, hides: []string{"since revision 1", "undo"}},
		"an atomic upgrade": {rollsBack: true, lastGood: 7, says: []string{"helm history shop", "kubectl events --for pod/"}, hides: []string{"rollback shop", "kubectl logs"}},
		"no good revision":  {says: []string{"helm history shop"}, hides: []string{"rollback shop"}},
	} {
		r := parse(t, load(t, "crash-after-update"))
		r.header.RollsBack = c.rollsBack
		var file bytes.Buffer
		writer, err := recording.NewWriter(&file, r.header)
		for _, entry := range r.entries {
			if entry.Begin != nil {
				entry.Begin.Targets[0].Release = &fact.Release{Name: "shop", LastGood: c.lastGood}
			}
			err = errors.Join(err, writer.Write(entry))
		}
		if err != nil {
			t.Fatal(err)
		}
		_, printed := play(t, file.Bytes(), nil)
		shows := func(text string) bool { return strings.Contains(printed, text) }
		if slices.ContainsFunc(c.hides, shows) || slices.ContainsFunc(c.says, func(text string) bool { return !shows(text) }) {
			t.Errorf("%s: want %q and not %q in:\n%s", name, c.says, c.hides, printed)
		}
	}
}
