package gate

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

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

func (p *execProbe) Ask(ctx context.Context, _ Rollout) fact.GateAnswer {
	variables := []string{namespaceVariable + "=" + p.env.Namespace, "ROLLOUT_WATCH_CONTEXT=" + p.env.Context}
	lastLine := ""
	err := RunCommand(ctx, p.command, variables, func(line string) {
		line = redact.URLs(line)
		p.env.OnOutput(line)
		if strings.TrimSpace(line) != "" {
			lastLine = line
		}
	})
	if err == nil {
		return answerf(fact.GatePassed, "exit status 0")
	}
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		return answerf(fact.GateRefused, "%v", err)
	}
	return answerf(fact.GateFailed, "%s", withExcerpt(err.Error(), lastLine))
}
