package change

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// lasting reports whether objects of this kind hold data, or have effects, that going back could not undo.
func lasting(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{kinds.CRD, kinds.Namespace, kinds.Job, {Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"}}, kind)
}

// rollback undoes a failed run.
type rollback struct {
	*pipeline
	restored, removed []*Item
	restoredConfig    sets.Set[progress.Ref]
	watched           []session.Target
	failures          []failure
}

// goBack restores what the run changed and deletes what it created, as far as the options ask for that.
func (p *pipeline) goBack(reason error) {
	asked := p.Rollback || p.Cleanup
	if !asked || !p.touched || p.pruning {
		return
	}
	if !p.explained {
		// The result would say it only once the rollback has ended.
		p.run.Warnf("going back: %v", reason)
	}
	p.run.BeginRollback()
	p.run.EndRollback((&rollback{pipeline: p, restoredConfig: sets.New[progress.Ref]()}).carryOut())
}

func (r *rollback) carryOut() (message string, err error) {
	changed := filter(stepsOf(r.items).items(), func(item *Item) bool { return item.result.Changed() })
	if err := r.look(changed); err != nil {
		return "nothing was rolled back: " + err.Error(), err
	}
	atRestore := r.readersOf(filter(changed, func(item *Item) bool { return item.configChanged() && r.readersAtWrite[item.ref()] != nil }))
	for _, item := range changed {
		if r.Rollback && item.result.Before != nil && !r.spared(item) {
			r.restore(item)
		}
	}
	// Backwards, so that it is known by then which workloads stay, and with them what they use.
	for _, item := range slices.Backward(changed) {
		if item.result.Before != nil {
			continue
		}
		if !r.Cleanup {
			r.run.Notef("%s stays: this run created it (see --cleanup-on-fail)", item.ref())
		} else if !r.spared(item) {
			r.remove(item)
		}
	}
	message, err = r.conclude()
	r.warnOfFailedConfig(atRestore)
	return message, err
}

// look reads the present state, and makes sure that the rollout is still ours to undo.
func (r *rollback) look(changed []*Item) error {
	for _, item := range changed {
		item.generated = false
	}
	rolling := func(item *Item) bool { return kinds.Restartable(item.kind()) && item.result.After != nil }
	if err := r.refresh(filter(r.items, func(item *Item) bool { return rolling(item) || item.result.Changed() })); err != nil {
		return err
	}
	for _, item := range filter(r.items, rolling) {
		// Their rollout may well depend on the configuration that came with ours.
		if err := r.superseded(item); err != nil {
			return fmt.Errorf("%s: %w", item.ref(), err)
		}
	}
	return nil
}

// superseded returns an error if someone else's rollout has taken the place of ours. That can happen unseen, during
// a check or a later wave.
func (r *rollback) superseded(item *Item) error {
	err := item.result.Overtaken(item.live, "spec", "template")
	if since := (apply.Result{Before: item.result.After, After: item.live}); err != nil || !since.ChangedAt("spec", "template") {
		return err
	}
	// The verdict's rules tell a restart, or a config reloader's revision, from another rollout. They are shown the
	// live object first, since their watch may be behind.
	if _, err := r.run.Glance([]session.Target{{Object: item.live, Manifest: item.live}}); err != nil {
		return err
	}
	workloads, err := r.run.Glance(r.targets([]*Item{item}))
	if slices.ContainsFunc(workloads, func(workload progress.Workload) bool { return workload.Cause == progress.Replaced }) {
		return progress.Errorf(progress.Superseded, "someone else has replaced its pod template")
	}
	return err
}

func (r *rollback) spared(item *Item) bool {
	if lasting(item.kind()) {
		r.run.Notef("%s stays as it is: a %s is never restored or deleted", item.ref(), item.GetKind())
	}
	return lasting(item.kind())
}

func (r *rollback) restore(item *Item) {
	result, err := r.writer.Restore(item.Object, item.result, item.live)
	item.restoration = result
	r.report(item, result)
	if err != nil {
		r.failures = append(r.failures, failure{item, err})
		return
	}
	item.live = result.After
	r.watched = append(r.watched, session.Target{
		Object:        result.After,
		Manifest:      item.result.Before,
		Source:        item.Source,
		ConfigChanged: kube.MayRead(result.After, r.restoredConfig),
	})
	r.restored = append(r.restored, item)
	if item.isConfig() {
		r.restoredConfig.Insert(item.ref())
	}
	if kinds.Of(item.kind()).KeepsIdentity && result.ChangedAt("spec", "template") && result.Before != nil {
		pods, err := r.writer.FreeStatefulSet(item.Object, result)
		for _, pod := range pods {
			r.run.Changed(progress.Change{Object: kube.RefOf(pod), Action: apply.Deleted})
		}
		if err != nil {
			r.run.Warnf("cannot delete the broken pods of %s, which may hold up its rollback: %v", item.ref().Title(), err)
		}
	}
}

func (r *rollback) remove(item *Item) {
	if item.live == nil {
		return
	}
	if reason := r.reasonToKeep(item); reason != nil {
		r.run.Warnf("%s is not deleted: %v", item.ref(), reason)
		return
	}
	result, err := deleteWithPods(r.writer, item.Object, item.live)
	r.report(item, result)
	if err != nil {
		r.failures = append(r.failures, failure{item, err})
		return
	}
	r.watched = append(r.watched, session.Target{Object: item.live, Source: item.Source, Goal: session.Vanish})
	r.removed = append(r.removed, item)
	item.live = nil
}

func (r *rollback) reasonToKeep(item *Item) error {
	if err := item.result.Overtaken(item.live); err != nil {
		return err
	}
	if reason := apply.ReasonToKeep(item.live); reason != nil {
		return reason
	}
	if user := usersAmong(r.items)[item.ref()]; user != nil {
		return fmt.Errorf("%s still uses it", user.ref().Title())
	}
	return nil
}

// conclude watches what was restored, and says how going back went.
func (r *rollback) conclude() (message string, err error) {
	changedBack := refsOf(filter(r.restored, (*Item).configChanged))
	for _, item := range r.items {
		// A workload that the run left alone is affected too, if it uses configuration that was restored.
		if item.written && !item.result.Changed() && kinds.Restartable(item.kind()) && len(kube.ConfigUsed(item.result.After, changedBack)) > 0 {
			r.watched = append(r.watched, session.Target{Object: item.result.After, Manifest: item.Unstructured, Source: item.Source, ConfigChanged: true})
		}
	}
	var done []string
	if len(r.restored) > 0 {
		done = append(done, "restored "+count(r.restored))
	}
	if len(r.removed) > 0 {
		done = append(done, "deleted "+count(r.removed))
	}
	message = "nothing was restored or deleted"
	if len(done) > 0 {
		message = strings.Join(done, " and ")
		_, err = r.run.Await(r.watched)
	}
	if err != nil {
		message += r.blame(err) + err.Error()
	}
	if len(r.failures) > 0 {
		incomplete := progress.Errorf(progress.Errored, "the rollback is incomplete: %w", summary(r.failures))
		return message + "; " + incomplete.Error(), errors.Join(err, incomplete)
	}
	return message, err
}

func (r *rollback) blame(err error) string {
	unhealthyBefore := slices.ContainsFunc(r.restored, func(item *Item) bool {
		return kinds.Restartable(item.kind()) && !atRest(r.run.Facts(item.result.Before))
	})
	switch {
	case !decided(err):
		return ", but the result is not known: "
	case unhealthyBefore:
		return ", but the earlier state was not healthy either: "
	}
	return ", but the rollback failed: "
}

func count(items []*Item) string {
	if len(items) == 1 {
		return items[0].ref().String()
	}
	return fmt.Sprintf("%d objects", len(items))
}
