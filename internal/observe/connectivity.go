package observe

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// wholeCluster stands for every feed.
var wholeCluster = fact.Feed{}

// ConcernsOneKind reports whether a failure to read a kind leaves the rest of the cluster usable. The server answers
// with an internal error when it cannot convert or decode what it has stored, and a custom kind may also be served
// by something that is down.
func ConcernsOneKind(kind schema.GroupKind, err error) bool {
	_, serverAnswered := errors.AsType[*apierrors.StatusError](err)
	if !serverAnswered || !kube.Transient(err) {
		return false
	}
	return apierrors.IsInternalError(err) || extract.Custom(kind)
}

// noteFailure reports the outage that a feed's error means, and whether a fresh read must wait for its end.
func (o *Observer) noteFailure(f *feed, key watchKey, err error) (keepWaiting bool) {
	if ConcernsOneKind(key.kind, err) {
		// The rules leave out the targets that depend on this feed, so the others need not wait for it.
		o.noteOutage(f, kinds.Feed(key.kind, key.namespace), err)
		return false
	}
	o.noteOutage(f, wholeCluster, err)
	return true
}

// noteOutage reports that a feed fails, unless an outage of what that concerns has been reported already.
func (o *Observer) noteOutage(f *feed, concerns fact.Feed, err error) {
	o.outagesMu.Lock()
	defer o.outagesMu.Unlock()
	before, wasOut := o.outages[f]
	if !o.isOut(concerns) {
		o.report(concerns, kube.Reason(err))
	}
	o.outages[f] = concerns
	if wasOut && !o.isOut(before) {
		o.report(before, "")
	}
}

// noteRecovery ends an outage once the last of its feeds works again.
func (o *Observer) noteRecovery(f *feed) {
	o.outagesMu.Lock()
	defer o.outagesMu.Unlock()
	before, wasOut := o.outages[f]
	delete(o.outages, f)
	if wasOut && !o.isOut(before) {
		o.report(before, "")
	}
}

func (o *Observer) isOut(concerns fact.Feed) bool {
	for _, out := range o.outages {
		if out == concerns {
			return true
		}
	}
	return false
}

func (o *Observer) report(concerns fact.Feed, outage string) {
	o.listener.Update(fact.Outage(concerns, outage))
}
