package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
)

// Selection names objects of one resource.
type Selection struct {
	Resource schema.GroupVersionResource
	// Namespace is empty for a resource that has none.
	Namespace string
	// Name and Labels (a label selector) narrow the selection if set.
	Name, Labels string
}

// View keeps whole objects up to date, for waiting on something that is not a rollout.
type View struct {
	// Changed receives a signal after any change, and Denied the error that ends a feed.
	Changed chan struct{}
	Denied  chan error

	stop    context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	sinks   []*viewSink
}

// View starts watching the selections, with one watch for all names of a resource. The view must be closed.
func (o *Observer) View(selections []Selection) *View {
	ctx, stop := context.WithCancel(o.ctx)
	v := &View{Changed: make(chan struct{}, 1), Denied: make(chan error, len(selections)), stop: stop}
	sinks := map[Selection]*viewSink{}
	for _, selection := range selections {
		name := selection.Name
		selection.Name = ""
		if sinks[selection] == nil {
			sink := &viewSink{Observer: o, view: v, labels: selection.Labels, feed: o.newFeed(o.dynamic(selection.Resource, selection.Namespace))}
			sink.feed.sink = sink
			sinks[selection] = sink
			v.sinks = append(v.sinks, sink)
		}
		sinks[selection].scope.widen(scope{values: map[string]bool{name: true}, all: name == ""})
	}
	for _, sink := range v.sinks {
		v.running.Go(func() {
			defer crash.Recover(o.ctx)
			sink.feed.run(ctx)
			o.noteRecovery(sink.feed)
		})
	}
	return v
}

// Objects lists what exists now. It is not ok until every selection has been read.
func (v *View) Objects() (objects []*unstructured.Unstructured, ok bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, sink := range v.sinks {
		if sink.objects == nil {
			return nil, false
		}
		objects = append(objects, slices.SortedFunc(maps.Values(sink.objects), func(a, b *unstructured.Unstructured) int {
			return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
		})...)
	}
	return objects, true
}

// Close ends the watches.
func (v *View) Close() {
	v.stop()
	v.running.Wait()
}

func (v *View) update(change func()) {
	v.mu.Lock()
	change()
	v.mu.Unlock()
	select {
	case v.Changed <- struct{}{}:
	default:
	}
}

type viewSink struct {
	*Observer
	view   *View
	feed   *feed
	scope  scope
	labels string
	// objects is by UID, and nil before the first list.
	objects map[string]*unstructured.Unstructured
}

func (s *viewSink) relist(ctx context.Context) (metav1.ListOptions, bool, error) {
	options := s.scope.options()
	options.LabelSelector = s.labels
	found, err := listPage(ctx, s.feed.source, options)
	if apierrors.IsForbidden(err) && !s.scope.all && s.labels == "" {
		found, err = getEach(ctx, s.feed.source, s.scope.sorted())
	}
	if apierrors.IsNotFound(err) {
		// Its CRD may be yet to come. Without a version, the feed polls.
		found, err = listing{}, nil
	}
	if err != nil {
		return options, false, err
	}
	s.view.update(func() {
		s.objects = map[string]*unstructured.Unstructured{}
		for _, item := range found.items {
			s.put(item, false)
		}
	})
	options.ResourceVersion = found.version
	// Reporting it as widened makes the watch start at this list, so that no older state comes back.
	return options, true, nil
}

func (s *viewSink) changed(object runtime.Object, deleted bool) {
	s.view.update(func() { s.put(object, deleted) })
}

func (s *viewSink) put(object runtime.Object, deleted bool) {
	switch o, ok := object.(*unstructured.Unstructured); {
	case !ok || !s.scope.accepts(o.GetName()):
	case deleted:
		delete(s.objects, string(o.GetUID()))
	default:
		s.objects[string(o.GetUID())] = o
	}
}

func (s *viewSink) failed(err error) (keepWaiting bool) {
	s.noteOutage(s.feed, wholeCluster, err)
	return true
}

func (s *viewSink) recovered() { s.noteRecovery(s.feed) }

func (s *viewSink) refused(err error) error {
	s.view.Denied <- s.cluster.Explain(err)
	return err
}
