package symptom

import (
	"regexp"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func imageSymptom(s *state.State, p *snapshot.Pod, c *snapshot.Container) *Symptom {
	message := pullError(s, p, c)
	switch former := c.FormerImage; {
	case former != "" && containsAny(message, former+`"`, former+`:latest"`):
		// The kubelet repeats its last error for a moment after the image has been replaced.
		return nil
	case c.Waiting == "InvalidImageName":
		return &Symptom{Cause: progress.InvalidImageName, Severity: Fatal, Detail: message, Image: imageIn(message, p, c)}
	}
	symptom := pullSymptom(message)
	symptom.Image = imageIn(message, p, c)
	if symptom.Cause == progress.ImagePullDenied {
		symptom.Needs = missingPullSecret(s, p, c)
	}
	try, tried := s.Snapshot.Events.Latest(p.UID, c.Name, "Failed")
	triedDuringRun := tried && try.Fresh
	symptom.PredatesRun = p.Found && !triedDuringRun

	// The status keeps the last error for as long as the next pull takes.
	step, _ := s.Snapshot.Events.Latest(p.UID, c.Name, "Pulling", "Pulled", "Failed", "BackOff")
	symptom.Retrying = step.Event != nil && step.Reason == "Pulling"
	failedPulls := c.FailedPulls
	if tried && strings.Contains(try.Message, `"`+symptom.Image+`"`) {
		failedPulls = max(failedPulls, try.Count)
	}
	// "Not found" can heal: the push may land in a moment, and containerd says it of a mirror that is down.
	countedOut := s.Limits.Set.Grace == nil && failedPulls >= s.Limits.Default.FailedPulls
	mayYetAppear := symptom.Cause == progress.ImageNotFound && !countedOut
	deservesTime := mayYetAppear || symptom.Retrying
	if symptom.Severity == Fatal && deservesTime {
		symptom.Severity = Missing
	}
	return symptom
}

// imageIn names the image that a pull error is about. The kubelet reports that of an image volume on the container.
func imageIn(message string, p *snapshot.Pod, c *snapshot.Container) string {
	for _, image := range p.VolumeImages {
		if containsAny(message, image+`"`, image+`:latest"`, image+": ") {
			return image
		}
	}
	return c.Image
}

var pullSecretNames = regexp.MustCompile(`image pull secrets \(([^,)]+)`)

// missingPullSecret names a pull Secret that the kubelet lacked at its last try, if there is one.
func missingPullSecret(s *state.State, p *snapshot.Pod, c *snapshot.Container) fact.Config {
	lack, lacked := s.Snapshot.Events.Latest(p.UID, snapshot.AnyContainer, "FailedToRetrieveImagePullSecret")
	if !lacked {
		return fact.Config{}
	}
	try, tried := s.Snapshot.Events.Latest(p.UID, c.Name, "Failed")
	triedSince := tried && try.Last.After(lack.Last.Add(s.Limits.Default.ReportingLag))
	match := pullSecretNames.FindStringSubmatch(lack.Message)
	if match == nil || triedSince {
		return fact.Config{}
	}
	return fact.Config{Kind: fact.Secret, Name: match[1]}
}

// pullError finds the registry's answer, which the status of a container in back-off may lack.
func pullError(s *state.State, p *snapshot.Pod, c *snapshot.Container) string {
	if c.Waiting != "ImagePullBackOff" {
		return c.WaitingMessage
	}
	if _, answer, ok := strings.Cut(c.WaitingMessage, `": `); ok {
		return strings.TrimPrefix(answer, "ErrImagePull: ")
	}
	if c.PullError != "" {
		return c.PullError
	}
	if e, ok := s.Snapshot.Events.Latest(p.UID, c.Name, "Failed"); ok && strings.Contains(e.Message, `"`+c.Image+`"`) {
		return e.Message
	}
	return c.WaitingMessage
}
