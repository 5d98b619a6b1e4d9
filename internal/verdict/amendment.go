package verdict

import (
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// remedies lists, by cause, the kinds whose change can mend a symptom without waking whoever reported it.
var remedies = map[progress.Cause][]string{
	progress.ReplicaFailure:  {"Namespace", fact.ResourceQuota, "LimitRange", fact.ServiceAccount},
	progress.ImagePullDenied: {fact.Secret},
}

// NoteChange tells the judge that the run has written an object.
func (j *Judge) NoteChange(ref progress.Ref) {
	namespace := ref.Namespace
	if ref.Kind == "Namespace" {
		namespace = ref.Name
	}
	for cause, kinds := range remedies {
		if ref.Group == "" && slices.Contains(kinds, ref.Kind) {
			j.amended[amendment{namespace, cause}] = ref
		}
	}
}

// amendment is a cause that the run may have removed in a namespace.
type amendment struct {
	namespace string
	cause     progress.Cause
}

// amendedBy names an object that the run has changed since the symptom was last reported, and that may mend it.
func (s *subject) amendedBy(symptom *Symptom) (progress.Ref, bool) {
	ref, amended := s.amended[amendment{s.workload.Ref.Namespace, symptom.Cause}]
	return ref, amended && symptom.PredatesRun
}
