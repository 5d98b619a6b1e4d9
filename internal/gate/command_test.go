//go:build unix

package gate

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRunShowsBothStreamsAndKeepsValuesAsText(t *testing.T) {
	var lines []string
	_, err := RunCommand(t.Context(), `echo "$NAME"; printf unfinished >&2; exit 3`, []string{"NAME=$(echo run); exit 0"}, func(line string) { lines = append(lines, line) })
	if err == nil || err.Error() != "exit status 3" {
		t.Errorf("the error is %v", err)
	}
	if diff := cmp.Diff([]string{"$(echo run); exit 0", "unfinished"}, lines); diff != "" {
		t.Error(diff)
	}
}

func TestRunBreaksEndlessLines(t *testing.T) {
	total := 0
	_, err := RunCommand(t.Context(), "head -c 100000 /dev/zero", nil, func(line string) {
		if total += len(line); len(line) > longestLine {
			t.Errorf("a line of %d bytes", len(line))
		}
	})
	if err != nil || total != 100000 {
		t.Errorf("got %d bytes and %v", total, err)
	}
}

func TestRunLeavesNoChild(t *testing.T) {
	stopped := errors.New("stopped")
	for name, test := range map[string]struct {
		ending string
		want   error
	}{
		"that ignores the signal":   {"echo stop; wait", stopped},
		"that outlives the command": {"true", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The pipe ends only when the child, which holds it open, has ended.
			pipe := filepath.Join(t.TempDir(), "pipe")
			if err := syscall.Mkfifo(pipe, 0o600); err != nil {
				t.Fatal(err)
			}
			ended := make(chan error)
			go func() {
				file, err := os.Open(pipe)
				if err == nil {
					_, err = io.ReadAll(file)
					err = errors.Join(err, file.Close())
				}
				ended <- err
			}()
			ctx, stop := context.WithCancelCause(t.Context())
			defer stop(nil)
			command := strings.Join([]string{`exec 3>"$PIPE"; trap "" TERM; sleep 3600 &`, test.ending}, " ")
			if _, err := RunCommand(ctx, command, []string{"PIPE=" + pipe}, func(string) { stop(stopped) }); !errors.Is(err, test.want) {
				t.Errorf("the error is %v, want %v", err, test.want)
			}
			if err := <-ended; err != nil {
				t.Error(err)
			}
		})
	}
}
