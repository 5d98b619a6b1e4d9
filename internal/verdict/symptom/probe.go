package symptom

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// unreadySymptom names the probe that a running container has yet to pass.
func unreadySymptom(s *state.State, p *snapshot.Pod, c *snapshot.Container) *Symptom {
	if symptom := undeclaredPort(c); symptom != nil {
		return symptom
	}
	probe := snapshot.Readiness
	answer := probeAnswer(s, p, c, probe)
	// No readiness probe runs before the startup probe has passed.
	if answer == "" && c.Startup != "" {
		probe = snapshot.Startup
		answer = probeAnswer(s, p, c, probe)
	}
	symptom := &Symptom{Cause: progress.ProbeFailing, Run: p.CurrentRun(c.Container), Probe: probe, Detail: answer}
	switch program := missingProgram.FindStringSubmatch(answer); {
	case program != nil:
		// The container could still install it as it starts.
		symptom.Severity = Missing
		symptom.Defect = true
		symptom.Obstacle = Obstacle{Kind: ProbeProgram, Name: cmp.Or(program[1:]...)}
	case answer != "":
		symptom.Severity = MayHeal
	case c.Readiness == "" && c.Startup == "":
		return nil
	}
	return symptom
}

// probeAnswer is the kubelet's message about the probe's latest failure, or empty.
func probeAnswer(s *state.State, p *snapshot.Pod, c *snapshot.Container, probe snapshot.Probe) string {
	if e, failed := s.Snapshot.Events.ProbeFailure(p.UID, c.Name, probe); failed {
		return e.Message
	}
	return ""
}

// missingProgram matches how runc, crun and the shells say that a program is not there. A file that a program
// cannot open is another matter: that is how many probes say "not yet".
var missingProgram = regexp.MustCompile(strings.Join([]string{
	`exec: "([^"]+)": (?:executable file not found|stat [^:]+: no such file or directory)`,
	"executable file `([^`]+)` not found",
	`\b(?:sh|bash|ash|dash): (?:line \d+: |\d+: )?([^\s:]+): (?:command )?not found`,
}, "|"))

// undeclaredPort is the symptom of a container that can never be ready, since the kubelet cannot run a probe of it.
func undeclaredPort(c *snapshot.Container) *Symptom {
	for _, probe := range []snapshot.Probe{snapshot.Startup, snapshot.Readiness} {
		if port := c.UndeclaredPorts[string(probe)]; port != "" {
			return &Symptom{Cause: progress.ProbeFailing, Severity: Fatal, Probe: probe, Obstacle: Obstacle{Kind: ProbePort, Name: port}}
		}
	}
	return nil
}
