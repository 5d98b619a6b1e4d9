package gate

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
)

const (
	// lastWords is how long a command may take to end once it is told to, and its children to let go of its output.
	lastWords = time.Second
	// longestLine is where a line of output is broken.
	longestLine = 16 << 10
)

// RunCommand runs a shell command with the given variables (NAME=value) added to ours, and passes each line of its
// output to onLine. If ctx ends first, so does the command, and the error is the context's cause. None of its
// processes is left behind.
func RunCommand(ctx context.Context, command string, variables []string, onLine func(string)) error {
	output, input := io.Pipe()
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		defer output.Close()
		defer crash.Recover(ctx)
		for lines := bufio.NewReaderSize(output, longestLine); ; {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			onLine(string(line))
		}
	}()

	process := shell(ctx, command)
	process.Env = append(os.Environ(), variables...)
	process.Stdout, process.Stderr = input, input
	process.WaitDelay = lastWords
	err := process.Run()
	if process.Process != nil {
		endChildren(process)
	}
	_ = input.Close() // closing a pipe cannot fail
	<-shown

	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrWaitDelay):
		// The command succeeded, and left a child such as a port-forward running.
		return nil
	}
	return err
}
