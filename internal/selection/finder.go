// Package selection finds the objects that a command names. [Query.Terms] maps kubectl's
// arguments to the server's resources, and a [Finder] reads them, or waits for them. It never writes.
package selection

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// parallelReads bounds the requests in flight.
const parallelReads = 16

// Run is what a [Finder] needs of the run that it is part of.
type Run interface {
	// Retry repeats a request through an outage.
	Retry(request func(context.Context) error) error
	// Until calls awaited with the selected objects whenever one changes, and shows what it says until it gives "" or fails.
	Until(selections []observe.Selection, awaited func(observe.Objects) (string, error)) error
	// Skipped reports whether an object is exempt from being judged.
	Skipped(*unstructured.Unstructured) bool
	// Applied lists what the watched apps of Flux and Argo CD have in their inventories now.
	Applied() sets.Set[progress.Ref]
	Notef(format string, args ...any)
	Warnf(format string, args ...any)
}

// Finder reads the objects of terms, within a run.
type Finder struct {
	Run     Run
	Cluster *kube.Cluster
}

// Object is a live object, and the term that found it.
type Object struct {
	Live *unstructured.Unstructured
	Term
}

// byName is the term for the object alone.
func (o Object) byName() Term {
	return Term{Mapping: o.Mapping, Namespace: o.Live.GetNamespace(), Name: o.Live.GetName()}
}

// Get returns the terms' objects in their order, each once, without the pods and ReplicaSets that have a
// controller and were not asked for by kind. A missing name or an empty selection is an error, unless ignoreMissing.
func (f Finder) Get(terms []Term, ignoreMissing bool) ([]Object, error) {
	objects, missing, err := f.find(terms)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(object Object) bool {
		return object.Implied && usuallyOwned(object.Kind()) && metav1.GetControllerOf(object.Live) != nil
	})
	if ignoreMissing {
		return objects, nil
	}
	return objects, requireFound(terms, objects, missing)
}

func (f Finder) find(terms []Term) (objects []Object, missing []Term, err error) {
	seen := map[types.UID]bool{}
	for i, reply := range f.readAll(terms) {
		term := terms[i]
		switch {
		case apierrors.IsForbidden(reply.err) && term.Implied && usuallyOwned(term.Kind()):
			f.Run.Warnf("may not list %s, so those that belong to no selected workload are left out", term.Mapping.Resource.Resource)
		case apierrors.IsBadRequest(reply.err) && term.Fields != "":
			return nil, nil, invalidf("%w", reply.err)
		case reply.err != nil:
			return nil, nil, f.Cluster.Explain(reply.err)
		case term.Name != "" && len(reply.objects) == 0:
			missing = append(missing, term)
		}
		for _, live := range reply.objects {
			if !seen[live.GetUID()] {
				seen[live.GetUID()] = true
				objects = append(objects, Object{live, term})
			}
		}
	}
	return objects, missing, nil
}

func requireFound(terms []Term, objects []Object, missing []Term) error {
	const mostNamed = 5
	var names []string
	for _, term := range missing[:min(len(missing), mostNamed)] {
		name := term.Ref().Title() + " was not found"
		if term.Namespace != "" {
			name += fmt.Sprintf(" in namespace %q", term.Namespace)
		}
		names = append(names, name)
	}
	if len(missing) > mostNamed {
		names = append(names, fmt.Sprintf("nor were %d more", len(missing)-mostNamed))
	}
	switch {
	case len(missing) > 0:
		return invalidf("%s", strings.Join(names, "; "))
	case len(terms) == 0:
		return invalidf("the manifest names no object")
	case len(objects) == 0:
		return invalidf("found no %s", describe(terms))
	}
	return nil
}

type reply struct {
	objects []*unstructured.Unstructured
	err     error
}

func (f Finder) readAll(terms []Term) []reply {
	replies := make([]reply, len(terms))
	crash.Parallel(parallelReads, len(terms), func(i int) {
		replies[i].objects, replies[i].err = f.read(terms[i])
	})
	return replies
}

// read returns nothing for a name that does not exist.
func (f Finder) read(term Term) (objects []*unstructured.Unstructured, err error) {
	if term.Mapping == nil {
		return nil, nil
	}
	client := f.Cluster.Dynamic.Resource(term.Mapping.Resource).Namespace(term.Namespace)
	err = f.Run.Retry(func(ctx context.Context) error {
		if term.Name != "" {
			object, err := client.Get(ctx, term.Name, metav1.GetOptions{})
			if err == nil {
				objects = append(objects, object)
			}
			return err
		}
		options := metav1.ListOptions{LabelSelector: term.Labels, FieldSelector: term.Fields}
		list, err := client.List(ctx, options)
		if err != nil {
			return resource.EnhanceListError(err, options, term.Mapping.Resource.String())
		}
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return objects, err
}
