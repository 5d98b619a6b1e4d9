package symptom

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func ofContainer(s *state.State, p *snapshot.Pod, c *snapshot.Container) *Symptom {
	switch c.Waiting {
	case "InvalidImageName", "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError":
		return imageSymptom(s, p, c)
	case "CreateContainerConfigError", "CreateContainerError", "ErrImageNeverPull", "SignatureValidationFailed",
		"PreCreateHookError", "PreStartHookError":
		return creationSymptom(s, c.WaitingMessage)
	}
	mayComplete := c.Init || p.MayEnd
	switch {
	case mayComplete && c.Completed(), c.Sidecar && p.WindingDown():
		return nil
	case s.IsTask(c):
		return ofTask(s, p, c)
	}
	return ofLongRunning(s, p, c)
}

// ofTask examines a container that is meant to end.
func ofTask(s *state.State, p *snapshot.Pod, c *snapshot.Container) *Symptom {
	if crash := crashSymptom(s, p, c); crash != nil {
		noteBlockedRetry(s, p, c, crash)
		return crash
	}
	switch {
	case c.Running && c.Init:
		return &Symptom{Cause: progress.InitUnfinished, Run: p.CurrentRun(c.Container)}
	case c.Running:
		return &Symptom{Cause: progress.NoProgress, Run: p.CurrentRun(c.Container)}
	}
	return beforeStart(s, p, c)
}

// noteBlockedRetry makes a task's failure serious if another container keeps the pod running, since a Job retries only
// when the pod has ended.
func noteBlockedRetry(s *state.State, p *snapshot.Pod, c *snapshot.Container, crash *Symptom) {
	if !s.LimitsRetries || !p.NeverRestarts || !p.Active() || !c.Terminated() || s.Result != nil {
		return
	}
	for _, other := range p.Containers {
		if !other.Regular() || !other.Running {
			continue
		}
		crash.Cause = progress.JobFailed
		crash.Severity = Missing
		crash.Obstacle = Obstacle{Kind: RunningContainer, Name: other.Name}
		crash.Grace = s.Limits.Default.TaskGrace
		injected := s.Pin.Template != nil && s.Pin.Template.Image(other.Name) == ""
		if neverEnds := injected || other.Readiness != "" || other.Liveness != ""; neverEnds {
			crash.Grace = s.Limits.Default.DefectGrace
			return
		}
	}
}

// beforeStart finds what a container that has never run is waiting for.
func beforeStart(s *state.State, p *snapshot.Pod, c *snapshot.Container) *Symptom {
	e, ok := s.Snapshot.Events.Latest(p.UID, c.Name, "Pulling", "Pulled", "Failed")
	switch {
	case !ok || !c.NotStarted():
		return nil
	case e.Reason == "Pulling":
		return &Symptom{Cause: progress.SlowImagePull, Image: c.Image}
	case e.Reason == "Pulled" && c.PostStart:
		// The kubelet reports the container as running only once its hook has returned.
		return &Symptom{Cause: progress.HookUnfinished, Obstacle: Obstacle{Kind: PostStartHook}}
	}
	return nil
}

// ofLongRunning examines a container that is meant to stay up.
func ofLongRunning(s *state.State, p *snapshot.Pod, c *snapshot.Container) *Symptom {
	if s.ContainerSettled(p, c) {
		return nil
	}
	if crash := crashSymptom(s, p, c); crash != nil {
		if !c.Running || c.Ready || crash.PastLimit() {
			return crash
		}
		// Once a tolerated crash is long past, it is not why the container is unready.
		crash.expires = c.UpSince.Add(s.Limits.Default.CrashRelevance)
		if s.Now.Before(crash.expires) {
			return crash
		}
	}
	switch {
	case !c.Running:
		return beforeStart(s, p, c)
	case !c.Ready:
		return unreadySymptom(s, p, c)
	case s.Snapshot.BeingKilled(p, c) || s.LivenessMayFailAgain(p, c):
		return &Symptom{
			Cause: progress.ProbeFailing, Severity: MayHeal, Run: p.CurrentRun(c.Container),
			Probe: snapshot.Liveness, Detail: probeAnswer(s, p, c, snapshot.Liveness),
		}
	}
	return nil
}

// creationSymptom classifies the reasons why the kubelet cannot make a container.
func creationSymptom(s *state.State, message string) *Symptom {
	symptom := &Symptom{Cause: progress.ContainerCannotStart, Severity: Missing, Detail: message}
	if needs, missing := missingConfig(message); missing {
		symptom.Cause = progress.MissingConfig
		symptom.Needs = needs
		symptom.Grace = graceForMissing(s, needs)
	} else if containsAny(message, "timed out waiting for the condition", "context deadline exceeded", "is reserved for") {
		// The node is overloaded; the spec is not wrong.
		symptom.Severity = MayHeal
	}
	return symptom
}

// crashSymptom lasts from a container's exit until it is up and settled again.
func crashSymptom(s *state.State, p *snapshot.Pod, c *snapshot.Container) *Symptom {
	if c.Exit == nil || c.EndedForNewImage() {
		return nil
	}
	looping := foundLooping(s, c)
	runningSinceBeforeRun := c.Running && c.Exits() <= c.ExitsBefore
	if runningSinceBeforeRun && !looping {
		return nil
	}
	symptom := &Symptom{
		Cause: progress.CrashLoop, Severity: Crashing, Run: p.EndedRun(c.Container), Reported: c.ThisRunSeen,
		Exits: c.Exits() - c.ExitsBefore, Tolerated: s.Limits.MaxRestarts(),
	}
	if c.Running {
		symptom.Reported = c.LastRunSeen
	}
	if looping && c.ExitsBefore > symptom.Tolerated {
		symptom.Exits = c.Exits()
		if runningSinceBeforeRun {
			// This may be the run that heals.
			symptom.Tolerated = symptom.Exits
		}
	}
	if !limitedByUs(s, p, c) {
		symptom.Severity = MayHeal
		symptom.Exits = c.Exits()
		symptom.Tolerated = NoLimit
	}
	if c.Exit.Reason == "OOMKilled" {
		symptom.Cause = progress.OutOfMemory
	} else if probe, killed := killingProbe(s, p, c); killed {
		symptom.Probe = probe
		symptom.Detail = probeAnswer(s, p, c, probe)
	} else if e, failed := s.Snapshot.Events.Latest(p.UID, c.Name, "FailedPostStartHook"); failed && killedForHook(c, e) {
		symptom.Obstacle = Obstacle{Kind: PostStartHook}
	}
	return symptom
}

// limitedByUs reports whether --max-restarts applies. It does not where a Job's backoffLimit counts the exits.
func limitedByUs(s *state.State, p *snapshot.Pod, c *snapshot.Container) bool {
	switch {
	case p.Ended(), p.NeverRestarts && !c.Sidecar:
		return false
	case p.NeverRestarts && !p.Initialized:
		// A Job counts no restarts in pods that are to run once, so nothing else ends a sidecar that holds one up.
		return true
	}
	return !s.LimitsRetries
}

// foundLooping reports whether the container was already crashing again and again when watching began.
func foundLooping(s *state.State, c *snapshot.Container) bool {
	found, memory := c.Found, s.Limits.Default.CrashMemory
	switch {
	case found == nil:
		return false
	case found.Waiting == "CrashLoopBackOff":
		return true
	case found.Exit == nil || found.Exit.Lasted() >= memory:
		return false
	}
	outlastedCrash := found.Ready && c.FoundUptime >= s.TimeToOutlastCrash(found)
	recovered := outlastedCrash || c.FoundUptime >= memory
	return !recovered
}

// killingProbe names the probe that made the kubelet end the container.
func killingProbe(s *state.State, p *snapshot.Pod, c *snapshot.Container) (snapshot.Probe, bool) {
	killing, ok := s.Snapshot.Events.Latest(p.UID, c.Name, "Killing")
	if !ok || killing.Last.Before(c.Exit.Started) {
		return "", false
	}
	for _, probe := range []snapshot.Probe{snapshot.Liveness, snapshot.Startup} {
		if strings.Contains(killing.Message, "failed "+string(probe)+" probe") {
			return probe, true
		}
	}
	return "", false
}

// killedForHook reports whether a failure of the postStart hook ended the container's last run. The hook also fails if
// the container crashes under it, and then the container's own exit code tells more.
func killedForHook(c *snapshot.Container, failure snapshot.Event) bool {
	const sigkill, sigterm = 128 + 9, 128 + 15
	stopped := c.Exit.Code == 0 || c.Exit.Code == sigkill || c.Exit.Code == sigterm
	return stopped && !failure.Last.Before(c.Exit.Started)
}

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
		symptom.Grace = s.Limits.Default.DefectGrace
		symptom.Obstacle = Obstacle{Kind: ProbeProgram, Name: cmp.Or(program[1:]...)}
	case answer != "":
		symptom.Severity = MayHeal
		limitChangedProbe(s, p, c, symptom)
	case c.Readiness == "" && c.Startup == "":
		return nil
	}
	return symptom
}

// limitChangedProbe makes a failing readiness probe serious once it is overdue. That can be known only if the deploy
// changed the probe and not the program, so that the old pods show how long a start takes.
func limitChangedProbe(s *state.State, p *snapshot.Pod, c *snapshot.Container, symptom *Symptom) {
	// With 503, the app itself says that it needs more time.
	asksForTime := strings.HasSuffix(symptom.Detail, "statuscode: 503")
	hasPassed := slices.ContainsFunc(s.Pods, func(p *snapshot.Pod) bool { return !p.Seen.Ready.IsZero() })
	isOld := slices.Contains(s.OldPods, p)
	if symptom.Probe != snapshot.Readiness || asksForTime || hasPassed || isOld || c.ReadinessRound == 0 {
		return
	}
	took, known := oldStartTime(s, c)
	if !known || !onlyProbeChanged(s, p, c) {
		return
	}
	due := c.UpSince.Add(2*took + s.Pin.Template.Startup + c.ReadinessRound)
	if s.Now.Before(due) {
		symptom.expires = due
		return
	}
	symptom.Severity = Missing
	symptom.OldStartTime = &took
}

func onlyProbeChanged(s *state.State, p *snapshot.Pod, c *snapshot.Container) bool {
	template, previous := s.Pin.Template, s.PreviousTemplate()
	if previous == nil || !template.ProbeDiffers(previous, c.Name, "readinessProbe") {
		return false
	}
	return !slices.ContainsFunc(p.Containers, func(other *snapshot.Container) bool {
		return template.Differs(previous, other.Name, "image", "command", "args")
	})
}

// oldStartTime is the longest that the container took to pass its old probe, with the same image.
func oldStartTime(s *state.State, c *snapshot.Container) (took time.Duration, known bool) {
	for _, old := range s.Snapshot.FoundContainers(s.Object.UID, c.Name) {
		// A pod that became ready again long after its start says nothing about that start.
		showsStart := old.FoundServing && old.Readiness != "" && old.FoundStartTime < s.OwnStallLimit()
		if showsStart && old.Found.ImageID == c.ImageID {
			took, known = max(took, old.FoundStartTime), true
		}
	}
	return took, known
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
var missingProgram = anyOf(
	`exec: "([^"]+)": (?:executable file not found|stat [^:]+: no such file or directory)`,
	"executable file `([^`]+)` not found",
	`\b(?:sh|bash|ash|dash): (?:line \d+: |\d+: )?([^\s:]+): (?:command )?not found`,
)

// undeclaredPort is the symptom of a container that can never be ready, since the kubelet cannot run a probe of it.
func undeclaredPort(c *snapshot.Container) *Symptom {
	for _, probe := range []snapshot.Probe{snapshot.Startup, snapshot.Readiness} {
		if port := c.UndeclaredPorts[string(probe)]; port != "" {
			return &Symptom{Cause: progress.ProbeFailing, Severity: Fatal, Probe: probe, Obstacle: Obstacle{Kind: ProbePort, Name: port}}
		}
	}
	return nil
}
