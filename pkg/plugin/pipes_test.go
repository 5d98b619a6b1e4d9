package plugin

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// In a synctest bubble, waiting costs no time, and waiting for ever fails the test.

func TestAReaderThatReturnsLosesOnlySurplusLogLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		printer, err := printers.New(printers.Options{Out: writer})
		if err != nil {
			t.Fatal(err)
		}
		queued := newQueuedPrinter(printer, nil)
		queued.Print(progress.Event{Type: progress.EventNote, Message: "first"})
		for range maxBacklog + 2 {
			queued.Print(progress.Event{Type: progress.EventLog, Message: "line", Pod: &progress.Pod{Name: "web", Container: "app"}})
		}
		queued.Print(progress.Event{Type: progress.EventNote, Message: "last"})
		go func() { writer.CloseWithError(queued.Close()) }()

		text, err := io.ReadAll(reader)
		if want := "first\n" + strings.Repeat("[pod/web/app] line\n", maxBacklog-1) + "last\n"; string(text) != want {
			t.Errorf("got %d bytes, want %d: %.60q", len(text), len(want), text)
		}
		if err == nil || !strings.HasPrefix(err.Error(), "3 log lines were left out") {
			t.Errorf("Close returned %v", err)
		}
	})
}

type panicking struct{}

func (panicking) Print(progress.Event) { panic("a bug") }
func (panicking) Close() error         { return nil }

func TestAPanicInThePrinterLosesOnlyThatOutput(t *testing.T) {
	queued := newQueuedPrinter(panicking{}, nil)
	queued.Print(progress.Event{Type: progress.EventNote})
	queued.Print(progress.Event{Type: progress.EventNote})
	if err := queued.Close(); err == nil || !strings.Contains(err.Error(), "has a bug") {
		t.Errorf("Close returned %v", err)
	}
}

// unread blocks every write until it is closed.
type unread chan struct{}

func (u unread) Write([]byte) (int, error) {
	<-u
	return 0, io.ErrClosedPipe
}

func TestASignalEndsARunWhoseOutputIsNotRead(t *testing.T) {
	withoutCluster(t)
	for args, want := range map[string]int{"--no-such-flag": 2, "version": exitTerminated} {
		synctest.Test(t, func(t *testing.T) {
			writer := make(unread)
			defer close(writer)
			signals := make(chan os.Signal, 1)
			signals <- syscall.SIGTERM
			streams := genericiooptions.IOStreams{Out: writer, ErrOut: writer}
			if code := Run(t.Context(), strings.Fields(args), streams, signals); code != want {
				t.Errorf("%s: exit %d, want %d", args, code, want)
			}
		})
	}
}
