package verdict

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// stream is the news of one kind in one namespace, which one watch delivers.
type stream struct{ namespace, kind string }

// crossCheck asks for a fresh read when there is reason to think that a watch has left something out.
func (s *subject) crossCheck() {
	namespace := s.workload.Ref.Namespace
	if s.untouched() {
		s.fresh(namespace, s.began)
	}
	kind := s.laggingKind()
	if kind == "" {
		s.doubtedSince = time.Time{}
		return
	}
	if s.doubtedSince.IsZero() {
		s.doubtedSince = s.now
	}
	// While that watch brings other news, it is the controller that is behind, and a read would only add to its load.
	quietSince := later(s.doubtedSince, s.heard[stream{namespace, kind}])
	if due := quietSince.Add(2*reportingLag + s.workload.MinReady); s.reached(due) {
		s.fresh(namespace, due)
	}
}

// laggingKind is the kind of object whose news would make status and pods agree. It is empty if they do.
func (s *subject) laggingKind() string {
	r, c := &s.reading, &s.census
	podsReady := c.replicas.Ready >= r.wanted && c.replicas.Old == 0
	switch {
	case r.statusOnly || r.finite:
		return ""
	case !r.known || podsReady && !r.complete:
		return s.workload.Ref.Kind
	case r.complete && !podsReady:
		return fact.BarePod
	case r.complete && r.available < r.wanted:
		return fact.ReplicaSet
	}
	return ""
}
