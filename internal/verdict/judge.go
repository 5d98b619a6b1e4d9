package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Judge judges one run.
//
// It has two clocks. The deadline runs on the caller's. Everything else runs on now, which stands still
// while the cluster is out of sight.
type Judge struct {
	defaults Settings
	world    *world
	lookups  lookups
	heard    map[stream]time.Time
	amended  map[amendment]progress.Ref

	now time.Time
	// blind is how far now is behind the caller's clock.
	blind time.Duration
	// lost is why the cluster is out of sight, or empty.
	lost     string
	deadline time.Time

	// The present round.
	round       *round
	subjects    []*subject
	byUID       map[fact.UID]*subject
	agenda      agenda
	helpChanged bool
}

// NewJudge starts a run's clocks. The settings must be valid.
func NewJudge(settings Settings, start time.Time) *Judge {
	j := &Judge{
		defaults: settings, world: newWorld(), lookups: newLookups(), now: start,
		heard: map[stream]time.Time{}, amended: map[amendment]progress.Ref{},
	}
	j.setDeadline(start, 0)
	return j
}

// Lost says why the cluster is out of sight, or is empty.
func (j *Judge) Lost() string { return j.lost }

// wall converts a moment of the judge's own clock to the caller's.
func (j *Judge) wall(moment time.Time) time.Time {
	if moment.IsZero() {
		return moment
	}
	return moment.Add(j.blind)
}

func (j *Judge) advance(at time.Time) {
	if j.lost != "" {
		j.blind = max(j.blind, at.Sub(j.now))
	} else {
		j.now = later(j.now, at.Add(-j.blind))
	}
}

// Observe takes news that arrived together. Neither its order nor repetitions matter, except that of two
// reports on sight, or on one gap, the later counts.
func (j *Judge) Observe(at time.Time, news []fact.Observation) {
	j.advance(at)
	for _, o := range inOrder(news) {
		switch {
		case o.Workload != nil:
			j.heard[stream{o.Workload.Ref.Namespace, o.Workload.Ref.Kind}] = j.now
			j.touchOwners(o.Workload.UID)
			j.world.putWorkload(o.Workload, o.Found)
			j.touchOwners(o.Workload.UID)
		case o.Pod != nil:
			j.heard[stream{o.Pod.Ref.Namespace, fact.BarePod}] = j.now
			j.touchOwners(o.Pod.UID)
			j.world.putPod(o, j.now)
			j.touchOwners(o.Pod.UID)
		case o.Event != nil:
			j.world.events.put(o.Event, j.now, j.world.knows)
			j.touchOwners(o.Event.About)
		case o.Gone != "":
			j.touchOwners(o.Gone)
			j.world.remove(o.Gone)
		case o.Sight != nil:
			j.lost = o.Sight.Lost
			j.touchAll()
		case o.Gap != nil:
			j.world.gaps[gapKey{o.Gap.Namespace, o.Gap.Resource}] = o.Gap.Why
			j.touchAll()
		case o.Answer != nil:
			j.lookups.put(o.Answer)
			j.touchAll()
		}
	}
}

// touchOwners touches the subjects that an object belongs to.
func (j *Judge) touchOwners(uid fact.UID) {
	const podReplicaSetDeployment = 3
	for range podReplicaSetDeployment {
		if s := j.byUID[uid]; s != nil {
			s.touch()
		}
		if uid = j.world.ownerOf(uid); uid == "" {
			return
		}
	}
}

func (j *Judge) touchAll() {
	for _, s := range j.subjects {
		s.touch()
	}
}

// inOrder sorts news so that each object's states come oldest first, and before its removal.
func inOrder(news []fact.Observation) []fact.Observation {
	const last = ^uint64(0)
	version := func(o *fact.Observation) uint64 {
		switch {
		case o.Workload != nil:
			return o.Workload.Version
		case o.Pod != nil:
			return o.Pod.Version
		case o.Event != nil:
			return o.Event.Version
		}
		return last
	}
	news = slices.Clone(news)
	slices.SortStableFunc(news, func(a, b fact.Observation) int { return cmp.Compare(version(&a), version(&b)) })
	return news
}
