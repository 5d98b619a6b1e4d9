package observe

import (
	"context"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Selection names objects of one resource.
type Selection struct {
	Resource schema.GroupVersionResource
	// Namespace is empty for a resource that has none.
	Namespace string
	// Name and Labels (a label selector) narrow the selection if set.
	Name, Labels string
}

// Objects are whole objects by their names.
type Objects = map[progress.Ref]*unstructured.Unstructured

// View keeps whole objects up to date, for waiting on something that is not a rollout.
type View struct {
	// Changed receives a signal after any change, once every selection has been read.
	Changed chan struct{}
	// Denied receives the error that ends a feed.
	Denied chan error
	// Close ends the watches.
	Close context.CancelFunc

	mu sync.Mutex
	// objects is nil for a sink that has not listed yet.
	objects map[*viewSink]Objects
}

// View starts watching the selections, with one watch for all names of a resource.
func (o *Observer) View(selections []Selection) *View {
	p := watchPlan{}
	for _, selected := range selections {
		s := p.scope(watchKey{resource: selected.Resource, namespace: selected.Namespace, selector: selected.Labels, unstructured: true})
		s.values.Insert(selected.Name)
		s.all = s.all || selected.Name == ""
	}
	ctx, stop := context.WithCancel(o.ctx)
	v := &View{Changed: make(chan struct{}, 1), Denied: make(chan error, len(p)), Close: stop, objects: map[*viewSink]Objects{}}
	v.mu.Lock()
	defer v.mu.Unlock()
	for key, s := range p {
		sink := &viewSink{Observer: o, view: v, feed: o.newFeed(key), scope: s, selector: key.selector}
		sink.feed.sink, v.objects[sink] = sink, nil
		o.spawn(func() {
			sink.feed.run(ctx)
			sink.report(nil)
		})
	}
	if len(p) == 0 {
		v.Changed <- struct{}{}
	}
	return v
}

// Objects is what exists now.
func (v *View) Objects() Objects {
	v.mu.Lock()
	defer v.mu.Unlock()
	all := Objects{}
	for _, objects := range v.objects {
		maps.Copy(all, objects)
	}
	return all
}

func (v *View) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	for _, objects := range v.objects {
		if objects == nil {
			return
		}
	}
	select {
	case v.Changed <- struct{}{}:
	default:
	}
}

type viewSink struct {
	*Observer
	view     *View
	feed     *feed
	scope    *scope
	selector string
}

func (s *viewSink) relist(ctx context.Context) (options metav1.ListOptions, widened bool, err error) {
	options = s.scope.options()
	options.LabelSelector = s.selector
	var names []string
	if !s.scope.all {
		names = sets.List(s.scope.values)
	}
	found := Objects{}
	options.ResourceVersion, err = s.feed.read(ctx, options, names, func(p page) {
		for _, item := range p.items {
			s.put(found, item, false)
		}
	})
	// A missing resource's CRD may be yet to come. Without a version, the feed polls.
	if err != nil && !apierrors.IsNotFound(err) {
		return options, false, err
	}
	s.view.update(func() { s.view.objects[s] = found })
	// Reporting it as widened makes the watch start at this list, so that no older state comes back.
	return options, true, nil
}

func (s *viewSink) changed(item object, deleted bool) {
	s.view.update(func() { s.put(s.view.objects[s], item, deleted) })
}

func (s *viewSink) put(objects Objects, item object, deleted bool) {
	if whole := item.(*unstructured.Unstructured); deleted {
		delete(objects, kube.RefOf(whole))
	} else if s.scope.accepts(whole.GetName()) {
		objects[kube.RefOf(whole)] = whole
	}
}

func (s *viewSink) report(err error) (keepWaiting bool) {
	s.setOutage(s.feed, wholeCluster, err)
	return true
}

func (s *viewSink) refused(err error) error {
	s.view.Denied <- s.cluster.Explain(err)
	return err
}
