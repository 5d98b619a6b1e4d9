package verdict

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// pulling reports whether the container's image is on its way.
func (s *subject) pulling(p *pod, c *fact.Container) bool {
	if !untouched(c) {
		return false
	}
	e, ok := s.world.events.latest(p.UID, c.Name, "Pulling", "Pulled", "Failed")
	return ok && e.Reason == "Pulling"
}

func (s *subject) imageSymptom(p *pod, i int) *Symptom {
	message, former := s.pullError(p, i), p.history[i].formerImage
	switch {
	case former != "" && containsAny(message, former+`"`, former+`:latest"`):
		// The kubelet repeats its last error for a moment after the image has been replaced.
		return nil
	case p.Containers[i].Waiting == "InvalidImageName":
		return &Symptom{Cause: progress.InvalidImageName, Detail: message, prognosis: hopeless}
	}
	symptom := pullSymptom(message)
	if symptom.Cause == progress.ImagePullDenied {
		symptom.Needs = s.missingPullSecret(p, &p.Containers[i])
	}
	try, tried := s.world.events.latest(p.UID, p.Containers[i].Name, "Failed")
	symptom.PredatesRun = p.found && (!tried || !try.Fresh)
	return symptom
}

var pullSecretNames = regexp.MustCompile(`image pull secrets \(([^,)]+)`)

// missingPullSecret names a pull Secret that the kubelet lacked at its last try, if there is one.
func (s *subject) missingPullSecret(p *pod, c *fact.Container) (needs fact.Config) {
	lack, lacked := s.world.events.latest(p.UID, "", "FailedToRetrieveImagePullSecret")
	if !lacked {
		return needs
	}
	try, tried := s.world.events.latest(p.UID, c.Name, "Failed")
	match := pullSecretNames.FindStringSubmatch(lack.Message)
	if match == nil || tried && try.Last.After(lack.Last.Add(reportingLag)) {
		return needs
	}
	return fact.Config{Kind: fact.Secret, Name: match[1]}
}

// pullError finds the registry's answer, which the status of a container in back-off may lack.
func (s *subject) pullError(p *pod, i int) string {
	c := &p.Containers[i]
	if c.Waiting != "ImagePullBackOff" {
		return c.WaitingMessage
	}
	if _, answer, ok := strings.Cut(c.WaitingMessage, `": `); ok {
		return strings.TrimPrefix(answer, "ErrImagePull: ")
	}
	if remembered := p.history[i].pullError; remembered != "" {
		return remembered
	}
	if e, ok := s.world.events.latest(p.UID, c.Name, "Failed"); ok && strings.Contains(e.Message, `"`+c.Image+`"`) {
		return e.Message
	}
	return c.WaitingMessage
}

var (
	quoted      = regexp.MustCompile(`"[^"]*"`)
	serverFault = regexp.MustCompile(`(: |status:? |status code:? )(5\d\d|429)\b`)
)

// pullSymptom sorts the answers of containerd, CRI-O and Docker. What it does not recognise may heal.
func pullSymptom(message string) *Symptom {
	symptom := &Symptom{Cause: progress.ImagePullFailing, Detail: message, prognosis: mayHeal}
	// An image's name must not pass for an answer.
	answer := strings.ToLower(quoted.ReplaceAllString(message, `""`))
	switch {
	case serverFault.MatchString(answer) || containsAny(answer, "dial tcp", "i/o timeout", "connection re", "no such host",
		"tls handshake", "x509:", "toomanyrequests", "deadline exceeded", "unexpected eof", ": eof"):
		// Checked first, since "failed to authorize" also wraps an outage of the token server.
	case containsAny(answer, "no match for platform", "no matching manifest for", "no image found in manifest list", "no image found in image index"):
		symptom.Cause, symptom.prognosis = progress.WrongPlatform, hopeless
	case containsAny(answer, "pull access denied", "failed to authorize", "no basic auth credentials", "401 unauthorized", "unauthorized:",
		"403 forbidden", "authentication required", "denied:", "access to the resource is denied"):
		symptom.Cause, symptom.prognosis = progress.ImagePullDenied, unsupplied
	case containsAny(answer, "failed to copy", "failed to extract", "content digest"):
		// The image exists. A layer that is "not found" is a mirror's or the node's passing trouble.
	case strings.HasSuffix(answer, ": not found") || containsAny(answer, "manifest unknown", "name unknown"):
		symptom.Cause, symptom.prognosis = progress.ImageNotFound, hopeless
	}
	return symptom
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
