package gate

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

const (
	// lastWords is how long a command may take to end once it is told to, and its children to let go of its output.
	lastWords = time.Second
	// longestLine is where a line of output is broken.
	longestLine = 16 << 10
)

// RunCommand runs a shell command with the given variables (NAME=value) added to ours, and passes each line of its
// output to onLine. It returns the last line that is not blank. If ctx ends first, so does the command, and the error
// is the context's cause. None of its processes is left behind.
func RunCommand(ctx context.Context, command string, variables []string, onLine func(string)) (lastLine string, err error) {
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
			lastLine = cmp.Or(strings.TrimSpace(string(line)), lastLine)
		}
	}()

	process := shell(ctx, command)
	process.Env = append(os.Environ(), variables...)
	process.Stdout, process.Stderr = input, input
	process.WaitDelay = lastWords
	err = process.Run()
	if process.Process != nil {
		endChildren(process)
	}
	_ = input.Close() // closing a pipe cannot fail
	<-shown

	switch {
	case ctx.Err() != nil:
		return lastLine, context.Cause(ctx)
	case errors.Is(err, exec.ErrWaitDelay):
		// The command succeeded, and left a child such as a port-forward running.
		return lastLine, nil
	}
	return lastLine, err
}

const namespaceVariable = "ROLLOUT_WATCH_NAMESPACE"

// program is a command's first word, unless that is an assignment or other shell syntax.
var program = regexp.MustCompile(`^([\w./\\-]+)(?:\s|;|$)`)

// execProbe passes if a shell command exits with 0.
type execProbe struct {
	command string
	env     Environment
}

// execGate is named after the program alone, since the rest of a command line often holds a token.
func execGate(command string) Gate {
	name := "exec"
	if found := program.FindStringSubmatch(command); found != nil {
		name += "=" + found[1]
	}
	return Gate{Name: name, PassesNeeded: 1, Probe: &execProbe{command: command}}
}

// Prepare settles the namespace that the command is told.
func (p *execProbe) Prepare(_ context.Context, env Environment) error {
	p.env = env
	namespaces := env.Deploy.Namespaces
	// A script may read the variable unseen, which does no harm if the run's own namespace is one of the deploy's.
	harmless := slices.Contains(namespaces, env.Namespace) && !strings.Contains(p.command, namespaceVariable)
	switch {
	case len(namespaces) == 1:
		p.env.Namespace = namespaces[0]
	case len(namespaces) > 1 && !harmless && !strings.Contains(p.command, namespaceVariable+"="):
		return fmt.Errorf("the deploy is in the namespaces %s; to choose one, start the command with %q",
			strings.Join(namespaces, ", "), "export "+namespaceVariable+"=NAME;")
	}
	return nil
}

func (p *execProbe) ask(ctx context.Context, _ Rollout) (string, error) {
	variables := []string{namespaceVariable + "=" + p.env.Namespace, "ROLLOUT_WATCH_CONTEXT=" + p.env.Context}
	lastLine, err := RunCommand(ctx, p.command, variables, func(line string) { p.env.OnOutput(redact.URLs(line)) })
	switch _, ran := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return "exit status 0", nil
	case !ran:
		return "", errorf(fact.GateRefused, "%w", err)
	}
	return "", errorf(fact.GateFailed, "%s", withExcerpt(err.Error(), redact.URLs(lastLine)))
}
