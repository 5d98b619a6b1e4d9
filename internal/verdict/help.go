package verdict

import (
	"slices"
	"time"
)

// help is what else in the run a crashing or unconfigured workload may be waiting for.
type help struct {
	// pending is still on its way.
	pending *subject
	// retrying has crashed too, and is having its last try.
	retrying *subject
	// arrived is when the last such thing was done, and since says what it was.
	arrived time.Time
	since   string
}

func (h help) awaits() string { return h.pending.workload.Ref.Title() + ", which it may need" }

func (s *subject) help() help {
	s.needsHelp = true
	var h help
	if s.target.ConfigChanged {
		h.arrived, h.since = s.began, "with its new configuration"
	}
	for _, other := range s.subjects {
		switch {
		case other == s:
		case other.promising:
			return help{pending: other}
		case other.retrying && !other.final:
			h.retrying = other
		case other.delivered.After(h.arrived):
			h.arrived, h.since = other.delivered, "now that "+other.workload.Ref.Title()+" is up"
		}
	}
	return h
}

// trackPromise notes whether this workload may be what another one needs: it is not up yet, and nothing
// says that it will not be.
func (s *subject) trackPromise() {
	r, c := &s.reading, &s.census
	up := r.ending != nil && r.ending.succeeded() || !r.finite && r.known && c.replicas.Available >= min(1, r.wanted)
	sick := slices.ContainsFunc(c.symptoms, func(symptom *Symptom) bool {
		// A container that runs again after a tolerated crash may well come up.
		recovering := symptom.prognosis == crashing && symptom.Behind == nil && symptom.Container.Running && symptom.Exits <= symptom.Tolerated
		return symptom.prognosis > mayHeal && !recovering
	})
	promising := !up && !sick && r.ending == nil && s.target.Goal != Vanish && !s.target.Skip
	if up && s.wasDown {
		s.delivered = s.now
	}
	if promising != s.promising || up && s.wasDown {
		s.helpChanged = true
	}
	// Until its controller has answered, a workload that is up only seems to be down.
	s.promising, s.wasDown = promising, !up && (r.known || s.workload.Status.Available == 0)
}
