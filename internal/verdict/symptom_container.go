package verdict

import (
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func (s *subject) examineContainer(p *pod, i int) *Symptom {
	c := &p.Containers[i]
	switch c.Waiting {
	case "InvalidImageName", "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError":
		return s.imageSymptom(p, i)
	case "CreateContainerConfigError", "CreateContainerError", "ErrImageNeverPull", "SignatureValidationFailed",
		"PreCreateHookError", "PreStartHookError":
		return creationSymptom(c.WaitingMessage)
	}
	if c.Completed() && (c.Init || p.Finite) || c.Sidecar && p.windingDown() {
		return nil
	}
	task := c.Init || s.reading.finite && !c.Sidecar
	if at, up := s.containerSettledAt(p, i); up && !task && !s.now.Before(at) {
		return nil
	}
	if symptom := s.crashSymptom(p, i); symptom != nil && (task || !s.outlived(p, i, symptom)) {
		return symptom
	}
	switch {
	case c.Running && task:
		return &Symptom{Cause: progress.NoProgress, Run: p.run(c, false)}
	case c.Running && !c.Ready:
		return s.probeSymptom(p, c)
	case c.Running && (s.beingKilled(p, c) || s.now.Before(s.livenessDoubt(p, i))):
		return &Symptom{Cause: progress.ProbeFailing, Run: p.run(c, false), Probe: "liveness", Detail: s.probeAnswer(p, c, "liveness"), prognosis: mayHeal}
	case s.pulling(p, c):
		return &Symptom{Cause: progress.SlowImagePull}
	}
	return nil
}

// creationSymptom sorts the reasons why the kubelet cannot make a container.
func creationSymptom(message string) *Symptom {
	symptom := &Symptom{Cause: progress.ContainerCannotStart, Detail: message, prognosis: unsupplied}
	if needs, missing := missingConfig(message); missing {
		symptom.Cause, symptom.Needs = progress.MissingConfig, needs
	} else if containsAny(message, "timed out waiting for the condition", "context deadline exceeded", "is reserved for") {
		// An overloaded node, not a wrong spec.
		symptom.prognosis = mayHeal
	}
	return symptom
}

// crashSymptom lasts from a container's exit until it is up and settled again.
func (s *subject) crashSymptom(p *pod, i int) *Symptom {
	c, h := &p.Containers[i], &p.history[i]
	exits := c.Exits()
	if c.Exit == nil || h.endedByNewImage(c) || c.Running && exits <= h.exitsBefore && !h.foundLooping {
		return nil
	}
	symptom := &Symptom{
		Cause: progress.CrashLoop, Run: p.run(c, true), prognosis: crashing, reported: h.thisRun,
		Exits: exits - h.exitsBefore, Tolerated: valueOr(s.settings.MaxRestarts, defaultMaxRestarts),
	}
	if c.Running {
		symptom.reported = h.lastRun
	}
	if h.foundLooping && h.exitsBefore > symptom.Tolerated {
		symptom.Exits = exits
		if c.Running && exits == h.exitsBefore {
			// Found running: this may be the run that heals.
			symptom.Tolerated = exits
		}
	}
	// A Job counts no restarts in pods that are to run once, so nothing else ends a sidecar that holds one up.
	uncounted := c.Sidecar && p.Once && !p.Initialized
	if s.workload.Ref.Kind == fact.Job && !uncounted || p.Ended() || p.Once && !c.Sidecar {
		symptom.Exits, symptom.Tolerated, symptom.prognosis = exits, -1, mayHeal
	}
	if c.Exit.Reason == "OOMKilled" {
		symptom.Cause = progress.OutOfMemory
	} else {
		symptom.Probe, symptom.Detail = s.killingProbe(p, c)
	}
	return symptom
}

// outlived reports whether a tolerated crash is long past, so that it is not why the container is unready.
func (s *subject) outlived(p *pod, i int, crash *Symptom) bool {
	c := &p.Containers[i]
	return c.Running && !c.Ready && crash.Exits <= crash.Tolerated && s.reached(p.history[i].upSince.Add(crashRelevance))
}

// killingProbe names the probe that made the kubelet end the container, and its last answer.
func (s *subject) killingProbe(p *pod, c *fact.Container) (probe, answer string) {
	killing, ok := s.world.events.latest(p.UID, c.Name, "Killing")
	if !ok || killing.Last.Before(c.Exit.Started) {
		return "", ""
	}
	for _, probe := range []string{"liveness", "startup"} {
		if strings.Contains(killing.Message, "failed "+probe+" probe") {
			return probe, s.probeAnswer(p, c, probe)
		}
	}
	return "", ""
}

func (s *subject) probeSymptom(p *pod, c *fact.Container) *Symptom {
	symptom := &Symptom{Cause: progress.ProbeFailing, Run: p.run(c, false), Probe: "readiness"}
	symptom.Detail = s.probeAnswer(p, c, symptom.Probe)
	// No readiness probe runs before the startup probe has passed.
	if symptom.Detail == "" && c.Startup != "" {
		symptom.Probe, symptom.Detail = "startup", s.probeAnswer(p, c, "startup")
	}
	switch {
	case symptom.Detail != "":
		symptom.prognosis = mayHeal
	case c.Readiness == "" && c.Startup == "":
		return nil
	}
	return symptom
}

// probeFailure is the latest one of a container's probe.
func (s *subject) probeFailure(p *pod, c *fact.Container, probe string) (event, bool) {
	return s.world.events.latestWhere(p.UID, func(e *fact.Event) bool {
		return e.Container == c.Name && strings.EqualFold(probeOf(e), probe)
	})
}

func (s *subject) probeAnswer(p *pod, c *fact.Container, probe string) string {
	e, ok := s.probeFailure(p, c, probe)
	if !ok {
		return ""
	}
	return e.Message
}
