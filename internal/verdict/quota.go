package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// weighFullQuota fails a refusal at due, unless the quota has room by then or may soon have.
func (s *subject) weighFullQuota(symptom *Symptom, due time.Time) ruling {
	var freed time.Time
	if !symptom.tooBig {
		var others string
		others, freed = s.othersQuotaRelief()
		if awaits := cmp.Or(s.ownQuotaRelief(symptom), others); awaits != "" {
			return ruling{awaits: awaits}
		}
	}
	if !freed.IsZero() {
		due = later(due, freed.Add(reportingLag))
	}
	waiting := ruling{awaits: cure(symptom), until: due}
	if !s.reached(due) {
		return waiting
	}
	switch answer := s.lookUp(symptom.room, later(due, symptom.reported)); {
	case answer == nil:
		return waiting
	case answer.Exists:
		return ruling{awaits: fmt.Sprintf("the controller's next try, now that quota %q has room", symptom.room.Name)}
	case answer.Failure != "" && freed.After(symptom.reported):
		return ruling{awaits: "the controller's next try, now that others have freed some quota"}
	}
	return ruling{fails: true, due: due}
}

// ownQuotaRelief says why the workload's own pods may make room, or is empty.
func (s *subject) ownQuotaRelief(symptom *Symptom) string {
	if s.freeingQuota {
		return "its own pods to free some quota"
	}
	// Room in a quota wakes no controller, so only a refusal after that shows that it was not enough.
	if !s.quotaFreed.IsZero() && !symptom.reported.After(s.quotaFreed.Add(reportingLag)) {
		return "the controller's next try, now that its own pods have freed some quota"
	}
	return ""
}

// othersQuotaRelief says which other workload may make room, or else when one last did.
func (s *subject) othersQuotaRelief() (awaits string, freed time.Time) {
	s.needsHelp = true
	for _, other := range s.subjects {
		if other == s || other.workload.Ref.Namespace != s.workload.Ref.Namespace {
			continue
		}
		if other.freeingQuota {
			return other.workload.Ref.Title() + " to free some quota", freed
		}
		freed = later(freed, other.quotaFreed)
	}
	return "", freed
}

// exceeds compares two lists such as "limits.cpu=1,pods=1", which name the same resources in the same order.
func exceeds(requested, limited string) bool {
	quantities := func(list string) (all []resource.Quantity) {
		for part := range strings.SplitSeq(list, ",") {
			_, amount, _ := strings.Cut(part, "=")
			quantity, _ := resource.ParseQuantity(amount)
			all = append(all, quantity)
		}
		return all
	}
	requests, limits := quantities(requested), quantities(limited)
	for i := range min(len(requests), len(limits)) {
		if requests[i].Cmp(limits[i]) > 0 {
			return true
		}
	}
	return false
}

// trackQuota notes whether the workload's own pods are about to give back what they use.
func (s *subject) trackQuota() {
	r, c := &s.reading, &s.census
	draining := func(p *pod) bool { return p.Deleting }
	hopeful := false
	for i, p := range r.pods {
		if p.active() && (c.worst[i] == nil || c.worst[i].prognosis <= mayHeal) {
			hopeful = hopeful || r.finite || c.replicas.Old > 0 && c.replicas.Available < c.replicas.Updated
		}
	}
	s.setFreeingQuota(hopeful || slices.ContainsFunc(r.pods, draining) || slices.ContainsFunc(r.others, draining))
}

func (s *subject) setFreeingQuota(freeing bool) {
	if s.freeingQuota && !freeing {
		s.quotaFreed = s.now
	}
	s.helpChanged = s.helpChanged || freeing != s.freeingQuota
	s.freeingQuota = freeing
}
