package released

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
	"github.com/rollout-watch/kubectl-rollout-watch/test/replay"
)

func TestRecordingsReplayUnderTodaysRules(t *testing.T) {
	list, err := os.ReadFile("testdata/exit-codes.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(list)), "\n")
	if files, _ := filepath.Glob("testdata/recordings/*"); len(files) != len(lines) {
		t.Fatalf("there are %d recordings, but %d exit codes", len(files), len(lines))
	}
	for _, line := range lines {
		name, want, _ := strings.Cut(line, " ")
		t.Run(name, func(t *testing.T) {
			var notes []string
			note := func(event progress.Event) { notes = append(notes, event.Message) }
			data := replay.Load(t, filepath.Join("testdata/recordings", name+".jsonl.gz"))
			result, _ := rollout.Replay(t.Context(), bytes.NewReader(data), rollout.ReplayOptions{OnEvent: note})
			if !strings.HasPrefix(notes[0], "Recorded by another version") {
				t.Errorf("the replay starts with %q", notes[0])
			}
			if strconv.Itoa(result.ExitCode) != want {
				t.Errorf("exit %d, want %s: %s", result.ExitCode, want, result.Message)
			}
		})
	}
}

// A field that was renamed or dropped would be missing when its entry is written again. every-field.jsonl.gz is no
// run, but has a value in each field that the last release could write.
func TestRecordingsOpenWhole(t *testing.T) {
	files, _ := filepath.Glob("testdata/recordings/*")
	for _, file := range append(files, "testdata/every-field.jsonl.gz") {
		stored := replay.Load(t, file)
		want, got := decodeLines(t, stored), decodeLines(t, rewrite(t, stored))
		// The reader fills in the defaults that a header lacks, and the rules no longer have editions.
		wantDefaults, _ := want[0]["defaults"].(map[string]any)
		delete(wantDefaults, "edition")
		gotDefaults := got[0]["defaults"].(map[string]any)
		maps.DeleteFunc(gotDefaults, func(name string, _ any) bool { return wantDefaults[name] == nil })
		if wantDefaults == nil {
			delete(got[0], "defaults")
		}
		if !reflect.DeepEqual(want, got) {
			t.Errorf("%s (-stored +read):\n%s", file, cmp.Diff(want, got))
		}
	}
}

func rewrite(t *testing.T, stored []byte) []byte {
	reader, err := recording.NewReader(bytes.NewReader(stored))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	writer, err := recording.NewWriter(&out, reader.Header)
	for err == nil {
		var entry recording.Entry
		if entry, err = reader.Read(); err == nil {
			err = writer.Write(entry)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return out.Bytes()
}

func decodeLines(t *testing.T, data []byte) (lines []map[string]any) {
	for line := range bytes.Lines(data) {
		var fields map[string]any
		if err := json.Unmarshal(line, &fields); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fields)
	}
	return lines
}
