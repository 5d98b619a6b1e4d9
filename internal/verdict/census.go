package verdict

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// census is what a workload's pods show.
type census struct {
	replicas    progress.Replicas
	initialized int
	// symptoms are those of the workload and its target pods, the worst first.
	symptoms []*Symptom
	// worst parallels the reading's pods.
	worst []*Symptom
	// enough is how many available pods make a success.
	enough int
	// settling says that only time is missing, and settledAt when the last counted pod was up for long enough.
	settling  bool
	settledAt time.Time
	// keptSettling says that a pod which stays as it is has not been up for long enough.
	keptSettling bool
	pulling      bool
}

func (s *subject) takeCensus() census {
	r := &s.reading
	c := census{replicas: progress.Replicas{Desired: r.wanted}, worst: make([]*Symptom, len(r.pods))}
	if r.trouble != nil {
		c.symptoms = append(c.symptoms, r.trouble)
	}
	settled, up := 0, 0
	for i, p := range r.pods {
		// The ended pods of a Job are its story. Those of other kinds were evicted, and are replaced.
		if !p.active() && (!r.finite || p.Phase != fact.PodFailed) {
			continue
		}
		if p.active() {
			c.count(p)
		}
		at, isUp := s.settledAt(p)
		if isUp && !r.finite {
			up++
			if s.reached(at) {
				settled++
				c.settledAt = later(c.settledAt, at)
				continue
			}
		}
		for _, symptom := range s.examine(p) {
			c.symptoms = append(c.symptoms, symptom)
			c.pulling = c.pulling || symptom.Cause == progress.SlowImagePull
			if c.worst[i] == nil {
				c.worst[i] = symptom
			}
		}
	}
	worstFirst(c.symptoms)
	for _, p := range r.kept {
		// One that is not up shows in the controller's count.
		if at, isUp := s.settledAt(p); isUp && p.active() {
			c.keptSettling = !s.reached(at) || c.keptSettling
			c.settledAt = later(c.settledAt, at)
		}
	}

	c.replicas.Old = count(r.others, (*pod).active)
	c.replicas.Available = min(settled, r.available)
	switch {
	case r.finite:
		c.replicas.Available = r.available
	case r.statusOnly && s.target.Goal != Vanish:
		c.replicas.Updated, c.replicas.Ready, c.replicas.Available = r.updated, r.available, r.available
		c.replicas.Old = max(c.replicas.Old, s.workload.Status.Replicas-r.updated)
	}
	c.enough, _ = enoughPods(s.settings.MinReady, r.wanted)
	c.settling = r.known && up > settled && up >= min(c.enough, c.replicas.Updated) && (r.complete || c.enough < r.wanted && up >= c.enough)
	c.settling = c.settling || r.complete && c.keptSettling
	return c
}

func (c *census) count(p *pod) {
	c.replicas.Updated++
	if p.Initialized {
		c.initialized++
	}
	if p.Ready {
		c.replicas.Ready++
	}
}

// settled reports whether a pod is ready and has been up for long enough.
func (s *subject) settled(p *pod) bool {
	at, up := s.settledAt(p)
	return up && p.active() && s.reached(at)
}
