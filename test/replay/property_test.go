package replay

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// run is a recording, parsed.
type run struct {
	header  recording.Header
	entries []recording.Entry
}

func parse(t testing.TB, data []byte) run {
	t.Helper()
	reader, err := recording.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	r := run{header: reader.Header}
	for {
		entry, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return r
		} else if err != nil {
			t.Fatal(err)
		}
		r.entries = append(r.entries, entry)
	}
}

// outcome is that of the live run.
func (r run) outcome() progress.Outcome { return r.entries[len(r.entries)-1].Finish.Outcome }

// forAll checks a property on the recordings that pass the filter, from a fixed seed unless -rapid.seed gives another.
func forAll(t *testing.T, filter func(run) bool, property func(*rapid.T, run)) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	runs := map[string]run{}
	var chosen []string
	for _, name := range names(t) {
		if runs[name] = parse(t, load(t, name)); filter(runs[name]) {
			chosen = append(chosen, name)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		r := runs[rapid.SampledFrom(chosen).Draw(t, "recording")]
		r.entries = slices.Clone(r.entries)
		property(t, r)
	})
}

// hasBatch leaves out the runs that were stopped before there was a rollout to judge.
func hasBatch(r run) bool {
	return slices.ContainsFunc(r.entries, func(e recording.Entry) bool { return e.Begin != nil && !e.Begin.Silent })
}

// drive feeds the entries to an engine, then lets time pass until the batch ends. It answers lookups itself if asked to.
func drive(t *rapid.T, r run, answer bool) (*engine.End, time.Duration) {
	e := engine.New(r.header, nil)
	var step engine.Step
	var now time.Duration
	silent := false
	apply := func(entry recording.Entry) {
		if entry.Begin != nil {
			silent = entry.Begin.Silent
		}
		now, step = entry.At, e.Apply(entry)
		for answer && step.End == nil && len(step.Lookups) > 0 {
			var updates []fact.Observation
			for _, question := range step.Lookups {
				updates = append(updates, fact.Observation{Answer: &fact.Answer{Lookup: question}})
			}
			step = e.Apply(recording.Entry{At: now, Updates: updates})
		}
		if silent {
			// A look at the state before the change is not the run's verdict.
			step.End = nil
		}
	}
	for entries := r.entries; step.End == nil; {
		switch {
		case len(entries) > 0 && (step.Wake == 0 || entries[0].At <= step.Wake):
			if entries[0].Finish == nil {
				apply(entries[0])
			}
			entries = entries[1:]
		case step.Wake <= now || now > time.Hour:
			t.Fatalf("at %s the batch has not ended, and the engine asks to be woken at %s", now, step.Wake)
		default:
			apply(recording.Entry{At: step.Wake})
		}
	}
	return step.End, now
}

func TestOrderAndRepetitionChangeNothing(t *testing.T) {
	forAll(t, hasBatch, func(t *rapid.T, r run) {
		// Entries that are close together become one, as they would on a slower machine.
		window := time.Duration(rapid.IntRange(0, 300).Draw(t, "window")) * time.Millisecond
		for i, opened := 0, r.entries[0].At; i+1 < len(r.entries); i++ {
			if this, next := &r.entries[i], &r.entries[i+1]; next.At-opened < window {
				next.Updates, this.Updates = slices.Concat(this.Updates, next.Updates), nil
			} else {
				opened = next.At
			}
		}
		want, wantAt := drive(t, r, true)

		var earlier []fact.Observation
		for i := range r.entries {
			updates := slices.Clone(r.entries[i].Updates)
			earlier = append(earlier, updates...)
			if len(earlier) > 0 {
				updates = append(updates, rapid.SliceOfN(rapid.SampledFrom(earlier), 0, 3).Draw(t, "repeats")...)
			}
			r.entries[i].Updates = rapid.Permutation(updates).Draw(t, "order")
		}
		got, gotAt := drive(t, r, true)
		if got.Outcome() != want.Outcome() || gotAt != wantAt || got.Err != nil && got.Err.Cause != want.Err.Cause {
			t.Fatalf("in order: %v at %s; shuffled: %v at %s", want.Err, wantAt, got.Err, gotAt)
		}
	})
}

func TestNoSuccessWithoutItsEvidence(t *testing.T) {
	rolledPods := func(r run) bool {
		needsAll := r.header.Set.MinReady == "" && !endsPromotedByFlagger(r)
		return needsAll && r.outcome() == progress.Succeeded && len(newReadyPods(r)) > 0 && !slices.ContainsFunc(r.entries, func(e recording.Entry) bool {
			return e.Begin != nil && e.Begin.Targets[0].Overrides.MinReady != ""
		})
	}
	forAll(t, rolledPods, func(t *rapid.T, r run) {
		victim := rapid.SampledFrom(newReadyPods(r)).Draw(t, "pod")
		spoil := rapid.SampledFrom([]string{"never seen", "never ready", "terminating", "someone else's", "not running"}).Draw(t, "spoil")
		for i, entry := range r.entries {
			r.entries[i].Updates = nil
			for _, o := range entry.Updates {
				if o.Pod != nil && o.Pod.UID == victim {
					if o.Pod = spoilt(*o.Pod, spoil); o.Pod == nil {
						continue
					}
				}
				r.entries[i].Updates = append(r.entries[i].Updates, o)
			}
		}
		if end, _ := drive(t, r, true); end.Err == nil {
			t.Fatalf("the run succeeds although one of its pods is %s", spoil)
		}
	})
}

// newReadyPods lists the long-running pods with an owner that the run made, and that were ready at its end.
func newReadyPods(r run) (uids []fact.UID) {
	last, old := map[fact.UID]*fact.Pod{}, map[fact.UID]bool{}
	for _, entry := range r.entries {
		for _, o := range entry.Updates {
			if delete(last, o.Gone); o.Pod != nil {
				last[o.Pod.UID], old[o.Pod.UID] = o.Pod, old[o.Pod.UID] || o.Found
			}
		}
	}
	for uid, p := range last {
		if p.Ready && !p.Deleting && !p.MayEnd && p.Owner != "" && !old[uid] {
			uids = append(uids, uid)
		}
	}
	slices.Sort(uids)
	return uids
}

func spoilt(p fact.Pod, how string) *fact.Pod {
	switch how {
	case "never seen":
		return nil
	case "never ready":
		p.Ready = false
	case "terminating":
		p.Deleting = true
	case "someone else's":
		p.Owner = "another"
	default:
		p.Containers = slices.Clone(p.Containers)
		p.Containers[len(p.Containers)-1].Running = false
	}
	return &p
}

// endsPromotedByFlagger reports whether the run's evidence is a promotion, after which the canary's pods are removed.
func endsPromotedByFlagger(r run) (promoted bool) {
	for _, entry := range r.entries {
		for _, o := range entry.Updates {
			if w := o.Workload; w != nil && w.Ref.Kind == "Canary" && w.Delivery != nil {
				promoted = w.Delivery.Phase == fact.DeliveryPromoted
			}
		}
	}
	return promoted
}

func TestEveryRunEndsByItsDeadline(t *testing.T) {
	// The fresh read at the deadline and the log of the explanation get this much.
	const lastLookAndExplaining = 7 * time.Second
	seconds := func(t *rapid.T, label string, from int) *time.Duration {
		return new(time.Duration(rapid.IntRange(from, 90).Draw(t, label)) * time.Second)
	}
	forAll(t, hasBatch, func(t *rapid.T, r run) {
		begin := slices.IndexFunc(r.entries, func(e recording.Entry) bool { return e.Begin != nil && !e.Begin.Silent })
		// A rollback gets a deadline of its own.
		if rollback := slices.IndexFunc(r.entries, func(e recording.Entry) bool { return e.BeginRollback }); rollback > begin {
			r.entries = r.entries[:rollback]
		}
		r.entries = r.entries[:rapid.IntRange(begin+1, len(r.entries)).Draw(t, "entries")]
		if rapid.Bool().Draw(t, "sight is lost") {
			lost := []fact.Observation{{Connectivity: &fact.Connectivity{Outage: "connection refused"}}}
			r.entries = append(r.entries, recording.Entry{At: r.entries[len(r.entries)-1].At, Updates: lost})
		}
		settings := &r.header.Set
		settings.Timeout, settings.Grace, settings.Settle, settings.StallTimeout = seconds(t, "timeout", 1), seconds(t, "grace", 0), seconds(t, "settle", 0), seconds(t, "stall", 0)
		settings.KeepGoing, settings.NoFailFast = rapid.Bool().Draw(t, "keep going"), rapid.Bool().Draw(t, "no fail fast")

		end, at := drive(t, r, rapid.Bool().Draw(t, "lookups are answered"))
		if limit := max(*settings.Timeout, r.entries[begin].At) + lastLookAndExplaining; at > limit {
			t.Fatalf("the run ends at %s (%v), with a timeout of %s", at, end.Err, settings.Timeout)
		}
	})
}

// Anything can be deleted at any moment, also a pod of a workload that has its verdict while others run on.
func TestObjectsMayGoAtAnyMoment(t *testing.T) {
	for name, keepGoing := range map[string]bool{"by default": false, "with keep-going": true} {
		t.Run(name, func(t *testing.T) {
			forAll(t, hasBatch, func(t *rapid.T, r run) {
				r.header.Set.KeepGoing = keepGoing
				if rapid.Bool().Draw(t, "beside a slow workload") {
					r = besideSlowWorkload(r)
				}
				for range rapid.IntRange(1, 5).Draw(t, "removals") {
					at := rapid.IntRange(0, len(r.entries)-1).Draw(t, "entry")
					if uids := objectsIn(r.entries[:at+1]); len(uids) > 0 {
						gone := fact.Observation{Gone: rapid.SampledFrom(uids).Draw(t, "object")}
						r.entries = slices.Insert(r.entries, at+1, recording.Entry{At: r.entries[at].At, Updates: []fact.Observation{gone}})
					}
				}
				end, _ := drive(t, r, true)
				for _, w := range end.Workloads {
					if w.Message == "" {
						t.Fatalf("%s has no explanation", w.Object)
					}
				}
			})
		})
	}
}

// besideSlowWorkload adds a Deployment that no controller takes up, so that the batch outlasts the other verdicts.
func besideSlowWorkload(r run) run {
	begin := slices.IndexFunc(r.entries, func(e recording.Entry) bool { return e.Begin != nil && !e.Begin.Silent })
	batch := *r.entries[begin].Begin
	ref := progress.Ref{Group: "apps", Kind: "Deployment", Namespace: r.header.Run.Namespace, Name: "slow"}
	slow := &fact.Workload{Meta: fact.Meta{Ref: ref, UID: "slow"}, Generation: 1, Desired: 1}
	batch.Targets = append(slices.Clone(batch.Targets), fact.Target{Workload: slow})
	r.entries[begin].Begin = &batch
	return r
}

// objectsIn lists the pods and workloads that the entries mention, once for each mention.
func objectsIn(entries []recording.Entry) (uids []fact.UID) {
	for _, entry := range entries {
		for _, o := range entry.Updates {
			if o.Pod != nil {
				uids = append(uids, o.Pod.UID)
			} else if o.Workload != nil {
				uids = append(uids, o.Workload.UID)
			}
		}
	}
	return uids
}
