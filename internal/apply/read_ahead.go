package apply

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

const (
	// worthListing is from how many objects of a resource one list is cheaper than a request for each.
	worthListing = 8
	// listSlack bounds such a list, as a multiple of the objects wanted, however full the namespace is.
	listSlack = 2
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
	names := map[place][]string{}
	for _, object := range objects {
		// Other people's configuration is large, and their Secrets are none of our business.
		if at := addressOf(object); !kinds.IsConfig(object.GroupVersionKind().GroupKind()) {
			names[at.place] = append(names[at.place], at.name)
		}
	}
	w.ahead = &readAhead{live: map[address]*unstructured.Unstructured{}}
	for at, wanted := range names {
		if len(wanted) < worthListing {
			continue
		}
		limit := metav1.ListOptions{Limit: int64(listSlack * len(wanted))}
		if list, err := w.ReportingUnreadable().List(at.resource, at.namespace, limit); err == nil {
			w.ahead.add(at, wanted, list)
		}
	}
	return w
}

func (r *readAhead) add(at place, wanted []string, list *unstructured.UnstructuredList) {
	byName := make(map[string]*unstructured.Unstructured, len(list.Items))
	for _, live := range list.Items {
		byName[live.GetName()] = &live
	}
	isWhole := list.GetContinue() == ""
	for _, name := range wanted {
		if live := byName[name]; live != nil || isWhole {
			r.live[address{at, name}] = live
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
