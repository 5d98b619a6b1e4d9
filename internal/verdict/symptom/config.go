package symptom

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var (
	objectNotFound = regexp.MustCompile(`(?i)\b(secret|configmap|serviceaccount|persistentvolumeclaim)s? "([^"]+)" not found`)
	keyNotFound    = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) [^/\s]+/(\S+)`)
	volumeKey      = regexp.MustCompile(`volume "([^"]+)".* references non-existent \w+ key: (\S+)`)
)

// missingConfig recognises the kubelet's, the scheduler's and the API server's words for something absent.
func missingConfig(message string) (needs fact.Config, missing bool) {
	if match := keyNotFound.FindStringSubmatch(message); match != nil {
		return fact.Config{Kind: match[2], Name: match[3], Key: match[1]}, true
	}
	if match := objectNotFound.FindStringSubmatch(message); match != nil {
		kinds := []string{fact.Secret, fact.ConfigMap, fact.ServiceAccount, fact.PersistentVolumeClaim}
		at := slices.IndexFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, match[1]) })
		return fact.Config{Kind: kinds[at], Name: match[2]}, true
	}
	return needs, false
}

// missingVolumeSource recognises the kubelet's words for a volume whose source, or one key of it, is absent.
func missingVolumeSource(message string, p *fact.Pod) (needs fact.Config, missing bool) {
	if match := volumeKey.FindStringSubmatch(message); match != nil {
		if source := cmp.Or(p.Volumes[match[1]], p.Volumes[match[1]+"/"+match[2]]); source.Name != "" {
			needs = fact.Config{Kind: source.Kind, Name: source.Name, Key: match[2]}
		}
		return needs, true
	}
	if strings.Contains(message, "hostPath type check failed") {
		return needs, true
	}
	return missingConfig(message)
}

// lacksKeyOfWrittenConfig reports whether a key is absent from an object that this run has just written.
func lacksKeyOfWrittenConfig(s *state.State, needs fact.Config) bool {
	written := s.Snapshot.Changed(progress.Ref{Kind: needs.Kind, Namespace: s.Namespace(), Name: needs.Name})
	return written && needs.Key != ""
}
