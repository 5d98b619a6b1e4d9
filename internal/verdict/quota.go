package verdict

import (
	"slices"
)

// quotaRelief says why a full quota may soon have room, or is empty.
func (s *subject) quotaRelief(symptom *Symptom) string {
	if s.freeingQuota {
		return "its own pods to free some quota"
	}
	// Room in a quota wakes no controller, so only a refusal after that shows that it was not enough.
	if !s.quotaFreed.IsZero() && !symptom.reported.After(s.quotaFreed.Add(reportingLag)) {
		return "the controller's next try, now that its own pods have freed some quota"
	}
	return ""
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
	freeing := hopeful || slices.ContainsFunc(r.pods, draining) || slices.ContainsFunc(r.others, draining)
	if s.freeingQuota && !freeing {
		s.quotaFreed = s.now
	}
	s.freeingQuota = freeing
}
