package diagnose

import (
	"cmp"
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Summary says what a symptom is, as a clause.
func Summary(s *symptom.Symptom) string {
	if s.Obstacle.Kind != 0 && s.Behind == nil && !s.Run.Ended() {
		return obstacleSummary(s)
	}
	switch s.Cause {
	case progress.InvalidImageName:
		return fmt.Sprintf("%q is not a valid image name", s.Image)
	case progress.ImageNotFound:
		return fmt.Sprintf("image %q was not found", s.Image)
	case progress.WrongPlatform:
		return fmt.Sprintf("image %q is not built for the node's platform", s.Image)
	case progress.ImagePullDenied:
		return fmt.Sprintf("the registry denies access to image %q", s.Image)
	case progress.ImagePullFailing:
		return fmt.Sprintf("image %q cannot be pulled", s.Image)
	case progress.SlowImagePull:
		return fmt.Sprintf("image %q is still being pulled", s.Image)
	case progress.MissingConfig:
		if s.Needs.IsZero() {
			return "the source of a volume is missing"
		}
		return s.Needs.String() + " is missing"
	case progress.ContainerCannotStart:
		return containerTitle(s.Container) + " cannot be created"
	case progress.CrashLoop, progress.OutOfMemory:
		last, recurring := exitOf(s)
		if s.Tolerated == symptom.NoLimit || s.Exits == 1 {
			return last
		}
		return recurring
	case progress.JobFailed:
		last, _ := exitOf(s)
		return fmt.Sprintf("%s, and the Job cannot retry while container %q keeps the pod running", last, s.Obstacle.Name)
	case progress.ProbeFailing:
		return fmt.Sprintf("%s does not pass its %s", containerTitle(s.Container), probeTitle(s))
	case progress.Unschedulable:
		return "no node takes the pod"
	case progress.VolumeUnavailable:
		return "a volume is not available"
	case progress.SandboxFailing:
		return "the node cannot set up the pod"
	case progress.ReplicaFailure:
		return "its pods are refused"
	case progress.AdmissionUnavailable:
		return "its pods cannot be admitted for now"
	case progress.BlockedByOldPod:
		return fmt.Sprintf("it is stuck behind the old pod %q, in which %s", s.Pod.Ref.Name, Summary(s.Behind))
	case progress.ResourceFailed:
		return "its operator reports an error"
	case progress.DeletionBlocked:
		return s.Detail
	case progress.PodRejected:
		return fmt.Sprintf("node %q keeps rejecting its pods", s.Pod.Node)
	case progress.PodEvicted:
		if s.Exits == 1 {
			return fmt.Sprintf("node %q has evicted a pod", s.Pod.Node)
		}
		return fmt.Sprintf("node %q keeps evicting its pods", s.Pod.Node)
	}
	switch {
	case s.Container != nil:
		return containerTitle(s.Container) + " is still running"
	case s.Detail != "":
		return "the pod is not ready"
	case s.Pod.Node == "":
		return "the scheduler has not looked at the pod"
	case s.Pod.Initialized && s.Pod.Phase == "Running":
		return fmt.Sprintf("node %q does not report the pod as ready", s.Pod.Node)
	}
	return fmt.Sprintf("node %q has not started the pod", s.Pod.Node)
}

// obstacleSummary names the one thing that blocks a pod.
func obstacleSummary(s *symptom.Symptom) string {
	switch o := s.Obstacle; o.Kind {
	case symptom.SchedulingGate:
		return "the pod waits for its scheduling gate " + o.Name + " to be lifted"
	case symptom.Scheduler:
		return fmt.Sprintf("its scheduler %q has not looked at the pod", o.Name)
	case symptom.ResourceClaim:
		return "the pod does not get its resource claim " + o.Name
	case symptom.Claim:
		return fmt.Sprintf("claim %q is not available: %s", o.Name, o.Why)
	case symptom.ReadinessGate:
		return "the pod waits for its readiness gate " + o.Name + " to be opened"
	case symptom.PostStartHook:
		return "the postStart hook of " + containerTitle(s.Container) + " has not returned"
	case symptom.ProbePort:
		return fmt.Sprintf("%s has no port named %q for its %s", containerTitle(s.Container), o.Name, probeTitle(s))
	case symptom.ProbeProgram:
		return fmt.Sprintf("%s has no program %q for its %s probe", containerTitle(s.Container), o.Name, s.Probe)
	case symptom.Node:
		return fmt.Sprintf("node %q %s", o.Name, o.Why)
	default:
		return fmt.Sprintf("the old pod %q holds %s that the new one needs", o.Name, o.Why)
	}
}

// Warning is the warning for a symptom that has just been seen.
func Warning(s *symptom.Symptom) string {
	if s.Cause == progress.CrashLoop || s.Cause == progress.OutOfMemory {
		text, _ := exitOf(s)
		if s.Exits <= s.Tolerated {
			return fmt.Sprintf("%s (restart %d of %d)", text, s.Exits, s.Tolerated)
		}
		if s.Tolerated != symptom.NoLimit {
			return fmt.Sprintf("%s (past --max-restarts=%d)", text, s.Tolerated)
		}
		return text
	}
	namesMissingObject := s.Cause == progress.MissingConfig && !s.Needs.IsZero()
	if s.Behind != nil || s.Detail == "" || s.Cause == progress.ImageNotFound || namesMissingObject {
		return Summary(s)
	}
	return Summary(s) + ": " + s.Detail
}

// exitOf says how a container has ended: in words for its last exit, and for one that recurs.
func exitOf(s *symptom.Symptom) (last, recurring string) {
	container := containerTitle(s.Container)
	switch exit := s.Container.Exit; {
	case exit.Reason == "OOMKilled":
		last, recurring = "was OOMKilled "+memoryLimit(s.Container), "keeps running out of memory "+memoryLimit(s.Container)
	case s.Probe != "":
		last, recurring = "was killed by its "+probeTitle(s), "keeps being killed by its "+probeTitle(s)
	case s.Obstacle.Kind == symptom.PostStartHook:
		last, recurring = "was killed, since its postStart hook failed", "keeps being killed, since its postStart hook fails"
	case exit.Reason == "StartError":
		last, recurring = "could not be started", "cannot be started"
	case exit.Code == 0:
		last, recurring = "exited with code 0", "keeps exiting with code 0, but is meant to stay up"
	default:
		last, recurring = fmt.Sprintf("exited with code %d", exit.Code), "keeps crashing"
	}
	return container + " " + last, container + " " + recurring
}

// detail is the cluster's own message about a symptom.
func detail(s *symptom.Symptom) string {
	switch {
	case s.Cause == progress.DeletionBlocked:
		return ""
	case !s.Run.Ended() || s.Detail != "":
		return s.Detail
	case s.Container.Exit.Reason == "StartError":
		return s.Container.Exit.Message
	}
	exit := s.Container.Exit
	text := fmt.Sprintf("exit code %d (%s)", exit.Code, cmp.Or(exit.Reason, "no reason given"))
	if s.Exits > 1 {
		text += fmt.Sprintf(", the last of %d exits", s.Exits)
	}
	return text
}

func containerTitle(c *fact.Container) string {
	switch {
	case c.Init:
		return fmt.Sprintf("init container %q", c.Name)
	case c.Sidecar:
		return fmt.Sprintf("sidecar %q", c.Name)
	}
	return fmt.Sprintf("container %q", c.Name)
}

func probeTitle(s *symptom.Symptom) string {
	probes := map[snapshot.Probe]string{
		snapshot.Readiness: s.Container.Readiness, snapshot.Liveness: s.Container.Liveness, snapshot.Startup: s.Container.Startup,
	}
	return fmt.Sprintf("%s probe [%s]", s.Probe, probes[s.Probe])
}

func memoryLimit(c *fact.Container) string {
	if c.MemoryLimit == "" {
		return "with no memory limit of its own"
	}
	return "at its limit of " + c.MemoryLimit
}
