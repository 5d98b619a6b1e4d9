package symptom

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// registryAnswer is one sort of answer from a registry, as containerd, CRI-O or Docker words it.
type registryAnswer struct {
	cause    progress.Cause
	severity Severity
	words    *regexp.Regexp
}

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

// registryAnswers are matched against a message in lower case, without what it quotes. The first that matches counts.
var registryAnswers = []registryAnswer{
	// Trouble on the way comes first, since "failed to authorize" also wraps an outage of the token server.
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

	// The image exists. A layer that is "not found" is a mirror's or the node's passing trouble.
	{progress.ImagePullFailing, MayHeal, anyOf(`failed to copy`, `failed to extract`, `content digest`)},

	{progress.ImageNotFound, Fatal, anyOf(`: not found$`, `manifest unknown`, `name unknown`,
		`was deleted or has expired`, `unknown: (artifact|repository) \S+ not found`)},
}

// byInsight orders the causes of several tries. A try that could not ask may yet succeed, and one that was let in
// knows more than one that was turned away.
var byInsight = []progress.Cause{progress.ImagePullFailing, progress.WrongPlatform, progress.ImageNotFound, progress.ImagePullDenied}

var (
	quoted = regexp.MustCompile(`"[^"]*"`)
	// CRI-O puts the mirrors' answers before that of the source.
	mirrors = regexp.MustCompile(`(?s)\(mirrors also failed: (.*\])\)`)
	// The kubelet lists one answer per credential, and CRI-O adds one for trying the image as an artifact.
	nextTry = anyOf(`, rpc error: `, `, failed to pull and unpack `, `, error response from daemon`, `, initializing source `, `; artifact err: `)
)

// pullSymptom sorts a pull error. What it does not recognise may heal.
func pullSymptom(message string) *Symptom {
	// An image's name must not pass for an answer.
	text := strings.ToLower(quoted.ReplaceAllString(message, `""`))
	var best *registryAnswer
	for _, try := range nextTry.Split(text, -1) {
		answer := answerTo(try)
		if answer == nil {
			continue
		}
		if best == nil || slices.Index(byInsight, answer.cause) < slices.Index(byInsight, best.cause) {
			best = answer
		}
	}
	if best == nil {
		return &Symptom{Cause: progress.ImagePullFailing, Severity: MayHeal, Detail: message}
	}
	return &Symptom{Cause: best.cause, Severity: best.severity, Detail: message}
}

// answerTo sorts the answer to one try, or returns nil. A mirror that lacks the image counts only if the source says
// nothing, but one that is down may yet serve it.
func answerTo(try string) *registryAnswer {
	source := recognise(strings.TrimSuffix(mirrors.ReplaceAllString(try, ""), "]"))
	mirror := recognise(mirrors.FindString(try))
	if mirror != nil && mirror.severity == MayHeal {
		return mirror
	}
	return cmp.Or(source, mirror)
}

func recognise(text string) *registryAnswer {
	for i := range registryAnswers {
		if answer := &registryAnswers[i]; answer.words.MatchString(text) {
			return answer
		}
	}
	return nil
}
