//go:build unix

package plugin

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestCtrlCEndsAReplayOfAPipeThatNobodyOpens(t *testing.T) {
	withoutCluster(t)
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	signals := make(chan os.Signal, 1)
	signals <- os.Interrupt
	streams, _, _, stderr := genericiooptions.NewTestIOStreams()
	if code := Run(t.Context(), []string{"replay", path}, streams, signals); code != 130 || stderr.String() != "error: interrupted\n" {
		t.Errorf("exit %d, %q", code, stderr)
	}
}
