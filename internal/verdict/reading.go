package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// reading is what a kind's own rules make of a workload's present state.
type reading struct {
	// known says that the controller has seen the pinned generation. Until then, the counts mean nothing.
	known bool
	// complete is the controller's own claim that nothing is left to do.
	complete bool
	// line is the progress line, empty once complete.
	line string

	// wanted is how many pods of the target revision must be available.
	wanted int
	// updated and available count the target revision's pods, by the controller's account.
	updated, available int
	// pods are the target revision's, and others all the rest. Both include terminating and ended ones.
	pods, others []*pod
	// kept are those of the others that the strategy leaves in place. They must be up too.
	kept []*pod
	// statusOnly says that there are no pods to look at, so the controller's account must do.
	statusOnly bool
	// finite is a workload that succeeds by ending, and busy one that is at work and so cannot stall.
	finite, busy bool
	// revision holds the target template, if the kind keeps revisions.
	revision *workload

	// trouble is a symptom of the workload itself.
	trouble *Symptom
	// ending is an outcome that needs no further look at the pods.
	ending *ending
	// caveat qualifies a success, and unproven says that it comes without the template ever having run.
	caveat   string
	unproven bool
}

// ending is an outcome and its grounds.
type ending struct {
	outcome progress.Outcome
	cause   progress.Cause
	// reason completes "<workload> failed: ...". It is empty if a symptom tells the story.
	reason string
	// detail is the cluster's own message.
	detail  string
	blamed  []*Symptom
	heldFor string
	// confirm is how recent a read must be to bear the outcome out. It is set when a timer brought it about.
	confirm time.Time
}

func (s *subject) read() reading {
	switch {
	case s.target.Goal == Vanish:
		return s.readDeletion()
	case s.workload.Health != nil:
		return s.readCustom()
	}
	switch s.workload.Ref.Kind {
	case fact.Deployment:
		return s.readDeployment()
	case fact.StatefulSet:
		return s.readStatefulSet()
	case fact.DaemonSet:
		return s.readDaemonSet()
	case fact.Job:
		return s.readJob()
	case fact.BarePod:
		return s.readBarePod()
	default:
		return s.readReplicaSet()
	}
}

// newReading starts the reading of a kind that reports its observed generation. noun is kubectl's word for it.
func (s *subject) newReading(noun string) (r reading, current bool) {
	w := s.workload
	r = reading{
		known:      w.Status.ObservedGeneration >= s.pin.Generation,
		wanted:     w.Desired,
		statusOnly: s.world.lacks(w.Ref.Namespace, fact.Pods),
	}
	current = w.Status.ObservedGeneration >= w.Generation
	switch {
	case current:
		s.unobservedSince = time.Time{}
	case s.unobservedSince.IsZero():
		s.unobservedSince = s.now
	}
	// A controller usually needs milliseconds, which is not worth a line.
	if !current && (s.round.atOnce || s.reached(s.unobservedSince.Add(time.Second))) {
		r.line = fmt.Sprintf("Waiting for %s spec update to be observed...", noun)
	}
	return r, current
}

// sortPods divides a workload's own pods between the target revision and the rest.
func (s *subject) sortPods(r *reading, isTarget func(*pod) bool) {
	for _, p := range s.world.podsOf[s.workload.UID] {
		if isTarget(p) {
			r.pods = append(r.pods, p)
		} else {
			r.others = append(r.others, p)
		}
	}
}

// keepsOldPods reports whether the workload is done without replacing its pods.
func (s *subject) keepsOldPods() bool {
	w := s.workload
	if !w.OnDelete || !s.target.EveryPod {
		return w.OnDelete
	}
	outdated := func(p *pod) bool {
		return p.hasOtherImage(w.Template, func(wanted, running string) bool { return wanted != running })
	}
	pods := s.world.podsOf[w.UID]
	return len(pods) >= w.Desired && !slices.ContainsFunc(pods, outdated)
}

// surelyUpdated is how many of the available pods must be of the target revision.
func surelyUpdated(status fact.Status) int {
	return max(0, status.Available-max(0, status.Replicas-status.Updated))
}

// pausedEnding is the outcome of a workload that cannot finish because it is paused or suspended.
func (s *subject) pausedEnding(r *reading, state string) {
	if s.target.WantsPause {
		r.ending = &ending{outcome: progress.Succeeded}
		r.caveat = fmt.Sprintf("is %s, as the manifest asks, so its template has not rolled out", state)
		r.unproven = true
		return
	}
	r.ending = &ending{outcome: progress.Stalled, cause: progress.Paused, reason: "it is " + state}
}

func count(pods []*pod, matches func(*pod) bool) int {
	n := 0
	for _, p := range pods {
		if matches(p) {
			n++
		}
	}
	return n
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
