package apply

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

const (
	// worthListing is from how many objects of a resource one list is cheaper than a request for each.
	worthListing = 8
	// listSlack bounds such a list, as a multiple of the objects wanted, however full the namespace is.
	listSlack = 2
	// pageSize is how many objects one request lists.
	pageSize = 250
)

// place is one resource in one namespace.
type place struct {
	resource  schema.GroupVersionResource
	namespace string
}

type address struct {
	place
	name string
}

func addressOf(object manifest.Object) address {
	return address{place{object.Mapping.Resource, object.GetNamespace()}, object.GetName()}
}

// readAhead holds live objects that a list has brought. One that is known not to exist is nil.
type readAhead struct {
	mu   sync.Mutex
	live map[address]*unstructured.Unstructured
}

// ReadingAhead lists the resources of which there are many objects, and returns a writer whose first [Writer.Get]
// of each of them is answered from that list. Whatever goes wrong here is left for the single reads to report.
func (w Writer) ReadingAhead(objects []manifest.Object) Writer {
	places := map[place][]manifest.Object{}
	for _, object := range objects {
		// Other people's configuration is large, and their Secrets are none of our business.
		if at := addressOf(object); !kinds.IsConfig(object.GroupVersionKind().GroupKind()) {
			places[at.place] = append(places[at.place], object)
		}
	}
	w.ahead = &readAhead{live: map[address]*unstructured.Unstructured{}}
	for at, wanted := range places {
		if len(wanted) >= worthListing {
			w.ahead.list(w.ReportingUnreadable(), at, wanted)
		}
	}
	return w
}

func (r *readAhead) list(w Writer, at place, wanted []manifest.Object) {
	unseen := sets.New[string]()
	for _, object := range wanted {
		unseen.Insert(object.GetName())
	}
	var options metav1.ListOptions
	for left := listSlack * len(wanted); left > 0 && len(unseen) > 0; left -= pageSize {
		options.Limit = int64(min(left, pageSize))
		page, err := w.List(at.resource, at.namespace, options)
		if err != nil {
			return
		}
		for _, live := range page.Items {
			if name := live.GetName(); unseen.Has(name) {
				r.live[address{at, name}] = &live
				unseen.Delete(name)
			}
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			for absent := range unseen {
				r.live[address{at, absent}] = nil
			}
			return
		}
	}
}

// take gives each answer once, so that whoever reads an object again gets its present state.
func (r *readAhead) take(object manifest.Object) (live *unstructured.Unstructured, known bool) {
	if r == nil {
		return nil, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	live, known = r.live[addressOf(object)]
	delete(r.live, addressOf(object))
	return live, known
}
