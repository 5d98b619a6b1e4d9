package verdict

import (
	"fmt"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// readDeletion waits until an object and its pods are gone.
func (s *subject) readDeletion() reading {
	w := s.workload
	r := reading{known: true, statusOnly: true, others: s.world.descendants(w.UID)}
	var obstacle *Symptom
	switch {
	case len(r.others) > 0:
		first := r.others[0]
		r.line = fmt.Sprintf("Waiting for %s to be deleted: %s left...", w.Ref.Title(), plural(len(r.others), "pod"))
		obstacle = &Symptom{Pod: first.Pod, Detail: fmt.Sprintf("pod %q is still there%s", first.Ref.Name, heldBy(first.Finalizers))}
	case !s.world.gone[w.UID]:
		r.line = fmt.Sprintf("Waiting for %s to be deleted...", w.Ref.Title())
		obstacle = &Symptom{Detail: "it is still there" + heldBy(w.Finalizers)}
	default:
		r.complete = true
		return r
	}
	obstacle.Cause = progress.DeletionBlocked
	r.trouble = obstacle
	return r
}

func heldBy(finalizers []string) string {
	if len(finalizers) == 0 {
		return ""
	}
	return ", held by the finalizer " + strings.Join(finalizers, ", ")
}
