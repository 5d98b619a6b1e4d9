package selection

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/cluster"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var secret = schema.GroupKind{Kind: "Secret"}

// until watches the terms' objects until awaited, which gets them by name, gives "".
func (f Finder) until(terms []Term, awaited func(map[progress.Ref]*unstructured.Unstructured) string) error {
	_, err := f.Run.Until(watchesFor(terms), func(objects []*unstructured.Unstructured) string {
		byName := make(map[progress.Ref]*unstructured.Unstructured, len(objects))
		for _, object := range objects {
			byName[cluster.RefOf(object)] = object
		}
		return awaited(byName)
	})
	return err
}

// watchesFor merges the names of one resource and namespace, so that connections do not grow with the objects.
// Secrets stay apart: we have no business reading any but the named ones.
func watchesFor(terms []Term) []session.Selection {
	var watches []session.Selection
	for _, term := range terms {
		watch := session.Selection{Resource: term.Mapping.Resource, Namespace: term.Namespace, Name: term.Name, Labels: term.Labels}
		index := slices.IndexFunc(watches, func(other session.Selection) bool {
			other.Name = watch.Name
			return other == watch
		})
		if index < 0 || term.Kind() == secret {
			watches = append(watches, watch)
		} else if watches[index].Name != watch.Name {
			watches[index].Name = ""
		}
	}
	return watches
}

// firstOf sums up what is awaited.
func firstOf(awaited []string) string {
	switch len(awaited) {
	case 0:
		return ""
	case 1:
		return awaited[0]
	}
	return fmt.Sprintf("%s, and for %d more", awaited[0], len(awaited)-1)
}
