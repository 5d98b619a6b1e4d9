package symptom

import (
	"cmp"
	"regexp"
	"slices"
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

// registryAnswer is one sort of answer from a registry, as containerd, CRI-O or Docker words it.
type registryAnswer struct {
	cause    progress.Cause
	severity Severity
	words    *regexp.Regexp
}

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

// registryAnswers are matched against a message in lower case, without what it quotes. The first that matches counts.
var registryAnswers = []registryAnswer{
	// A fault on the way to the registry comes first, since "failed to authorize" also wraps an outage of the token server.
	{progress.ImagePullFailing, MayHeal, anyOf(
		`(: |status:? |status code:? )(5\d\d|429)\b`, `dial tcp`, `i/o timeout`, `connection re`, `no such host`, `tls handshake`,
		`x509:`, `toomanyrequests`, `deadline exceeded`, `unexpected eof`, `: eof`,
		`too many requests`, `error pinging`, `pinging container registry`, `from registry (5\d\d|429)\b`, `token: .*\b404 not found`)},

	{progress.WrongPlatform, Fatal, anyOf(
		`no match for platform`, `no matching manifest for`, `no image found in manifest list`, `no image found in image index`)},

	{progress.ImagePullDenied, Missing, anyOf(
		`pull access denied`, `failed to authorize`, `no basic auth credentials`, `401 unauthorized`, `unauthorized:`, `403 forbidden`,
		`authentication required`, `denied:`, `access to the resource is denied`,
		`from registry 40[13]\b`, `invalid username/password`, `authentication is required`, `statuscode: 40[13]\b`)},

	// The image exists. A layer that is "not found" is a transient fault of a mirror or the node.
	{progress.ImagePullFailing, MayHeal, anyOf(`failed to copy`, `failed to extract`, `content digest`)},

	{progress.ImageNotFound, Fatal, anyOf(`: not found$`, `manifest unknown`, `name unknown`,
		`was deleted or has expired`, `unknown: (artifact|repository) \S+ not found`)},
}

// causePriority orders the causes of several tries. A try that did not reach the registry may yet succeed, and one
// that was authorized knows more than one that was denied.
var causePriority = []progress.Cause{progress.ImagePullFailing, progress.WrongPlatform, progress.ImageNotFound, progress.ImagePullDenied}

var (
	quoted = regexp.MustCompile(`"[^"]*"`)
	// CRI-O puts the mirrors' answers before that of the source.
	mirrors = regexp.MustCompile(`(?s)\(mirrors also failed: (.*\])\)`)
	// The kubelet lists one answer per credential, and CRI-O adds one for trying the image as an artifact.
	nextTry = anyOf(`, rpc error: `, `, failed to pull and unpack `, `, error response from daemon`, `, initializing source `, `; artifact err: `)
)

// pullSymptom classifies a pull error. What it does not recognise may heal.
func pullSymptom(message string) *Symptom {
	// An image's name must not pass for an answer.
	text := strings.ToLower(quoted.ReplaceAllString(message, `""`))
	var best *registryAnswer
	for _, try := range nextTry.Split(text, -1) {
		answer := classifyTry(try)
		if answer == nil {
			continue
		}
		if best == nil || slices.Index(causePriority, answer.cause) < slices.Index(causePriority, best.cause) {
			best = answer
		}
	}
	if best == nil {
		return &Symptom{Cause: progress.ImagePullFailing, Severity: MayHeal, Detail: message}
	}
	return &Symptom{Cause: best.cause, Severity: best.severity, Detail: message}
}

// classifyTry classifies the answer to one try, or returns nil. A mirror that lacks the image counts only if the source says
// nothing, but one that is down may yet serve it.
func classifyTry(try string) *registryAnswer {
	source := classify(strings.TrimSuffix(mirrors.ReplaceAllString(try, ""), "]"))
	mirror := classify(mirrors.FindString(try))
	if mirror != nil && mirror.severity == MayHeal {
		return mirror
	}
	return cmp.Or(source, mirror)
}

func classify(text string) *registryAnswer {
	for i := range registryAnswers {
		if answer := &registryAnswers[i]; answer.words.MatchString(text) {
			return answer
		}
	}
	return nil
}
