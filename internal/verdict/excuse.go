package verdict

import (
	"fmt"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// excuse says why failing pods do not fail the workload, or is empty.
func (s *subject) excuse(failing []*Symptom) string {
	r, c := &s.reading, &s.census
	lost := map[fact.UID]bool{}
	for _, symptom := range failing {
		if symptom.Pod != nil && symptom.Behind == nil {
			lost[symptom.Pod.UID] = true
		}
	}
	if c.enough < r.wanted && !r.finite {
		sound := c.replicas.Updated - len(lost)
		moreCanCome := !slices.Contains(failing, r.trouble)
		if sound >= c.enough || sound > 0 && moreCanCome && r.wanted-len(lost) >= c.enough {
			return fmt.Sprintf("%s, since the others may fail", plural(c.enough, "available pod"))
		}
	}
	if node := s.confinedTo(failing); node != "" && !s.impatient() {
		return fmt.Sprintf("node %q to recover, since the pods on other nodes are healthy", node)
	}
	return ""
}

// confinedTo names the one node that has all the symptoms, if the revision is healthy elsewhere.
func (s *subject) confinedTo(symptoms []*Symptom) string {
	node := ""
	for _, symptom := range symptoms {
		if symptom.Pod == nil || symptom.Behind != nil || symptom.Pod.Node == "" || node != "" && symptom.Pod.Node != node {
			return ""
		}
		node = symptom.Pod.Node
	}
	healthyElsewhere := false
	for i, p := range s.reading.pods {
		if p.Node == node {
			continue
		}
		if worst := s.census.worst[i]; worst != nil && worst.prognosis > mayHeal {
			return ""
		}
		healthyElsewhere = healthyElsewhere || s.settled(p)
	}
	if !healthyElsewhere {
		return ""
	}
	return node
}
