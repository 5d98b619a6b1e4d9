package change

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Item is one object, and what a command does to it.
type Item struct {
	manifest.Object
	// declared says that Object is from a manifest. Otherwise it is the live object that was selected.
	declared bool
	// generated says that the name is new, so there is no live object to read.
	generated bool
	// recreatable says that write deletes and creates the object if it cannot be changed in place.
	recreatable bool
	// restarts says that write changes the object even if the manifest does not.
	restarts bool
	// write makes the change, or tries it if the writer is a dry run. The live object is nil if there is none.
	write func(w apply.Writer, live *unstructured.Unstructured) (apply.Result, error)
	goal  session.Goal
	// alreadySo is said, after the object's title, if there turns out to be nothing to write.
	alreadySo string
	// warnings say what the write leaves undone.
	warnings []string
	// replicas is the count that the write sets, if it sets one.
	replicas func(live *unstructured.Unstructured) (int64, bool)

	live *unstructured.Unstructured
	// unreadable is why live is unknown. The write then waits while the others are judged.
	unreadable error
	// edited is the object as an edit would leave it. It is nil for any other change.
	edited *unstructured.Unstructured
	// dryRunResult is the result of a server dry run against live, if there has been one.
	dryRunResult *apply.Result
	result       apply.Result
	written      bool
	// inDoubt says that the run ended without learning whether the write was carried out.
	inDoubt bool
	// restoration is what the rollback did to the object.
	restoration apply.Result
	// jobs are those of a deleted CronJob that it does not wait for by itself.
	jobs []*unstructured.Unstructured
	// stalledGeneration is that of an earlier rollout which was waited for in vain.
	stalledGeneration int64
}

func (item *Item) ref() progress.Ref { return kube.RefOf(item.Unstructured) }

func (item *Item) kind() schema.GroupKind { return item.GroupVersionKind().GroupKind() }

func (item *Item) judged() bool { return session.Judged(item.kind()) }

// label names the object, and where the input defines it.
func (item *Item) label() string {
	switch source := item.Source; {
	case source.Line > 0:
		return fmt.Sprintf("%s (%s:%d)", item.ref(), source.File, source.Line)
	case source.File != "":
		return fmt.Sprintf("%s (%s)", item.ref(), source.File)
	}
	return item.ref().String()
}

func filter(items []*Item, keep func(*Item) bool) []*Item {
	return slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return !keep(item) })
}

func number(object *unstructured.Unstructured, field ...string) int64 {
	value, _, _ := unstructured.NestedInt64(object.Object, field...)
	return value
}
