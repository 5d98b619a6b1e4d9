package rollout

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Selection names objects in the cluster: by Resources, a Selector or both, or else by a Manifest.
type Selection struct {
	// Resources are kubectl's arguments: {"deploy/web", "sts/db"}, {"deploy", "web", "api"}, or with a Selector
	// just the types, as in {"deploy,sts"}.
	Resources []string
	// Selector is a label selector, as in "tier=web". Without Resources it looks at every built-in kind of workload.
	Selector string
	// Manifest selects the objects that it defines.
	Manifest Manifest
}

// purpose is what a run does with its selection.
type purpose int

const (
	// forChanging needs names or a selector, so that a forgotten name cannot change every object of a type.
	forChanging purpose = iota
	// forWatching takes a type alone for all of its objects.
	forWatching
	// forComparing is forWatching, and also needs a manifest's fields, not only its names.
	forComparing
)

// connect checks the selection, connects the run, and asks the server what the selection means.
func (s Selection) connect(run *session.Session, config *rest.Config, namespace string, purpose purpose) (selection.Finder, []selection.Term, error) {
	if !s.Manifest.empty() {
		return s.connectManifest(run, config, namespace, purpose)
	}
	query, err := selection.Parse(s.Resources, s.Selector)
	if err != nil {
		return selection.Finder{}, nil, err
	}
	if purpose == forChanging && query.Everything() {
		return selection.Finder{}, nil, progress.Errorf(progress.Invalid, "%q names no object: give TYPE/NAME or -l SELECTOR", s.Resources[0])
	}
	c, err := run.Connect(config)
	if err != nil {
		return selection.Finder{}, nil, err
	}
	var terms []selection.Term
	err = run.Retry(func(context.Context) (err error) {
		terms, err = query.Terms(c, namespace)
		return err
	})
	return selection.Finder{Run: run, Cluster: c}, terms, c.Explain(err)
}

func (s Selection) connectManifest(run *session.Session, config *rest.Config, namespace string, purpose purpose) (selection.Finder, []selection.Term, error) {
	if len(s.Resources) > 0 {
		return selection.Finder{}, nil, progress.Errorf(progress.Invalid, "give either a manifest or names such as %q, not both; each file needs its own -f", s.Resources[0])
	}
	if s.Selector != "" && s.Manifest.Selector != "" {
		s.Manifest.Selector += ","
	}
	s.Manifest.Selector += s.Selector
	objects, err := s.Manifest.read(run.Context())
	if err != nil {
		return selection.Finder{}, nil, err
	}
	c, err := run.Connect(config)
	if err != nil {
		return selection.Finder{}, nil, err
	}
	objects, err = s.Manifest.resolve(run, c, objects, manifest.Options{Namespace: namespace, ReadOnly: true, NamesOnly: purpose != forComparing})
	if err != nil {
		return selection.Finder{}, nil, err
	}
	terms, nameless := selection.ManifestTerms(objects)
	for _, object := range nameless {
		run.Warnf("the %s in %s is left out: with generateName %q there is no telling which object it is", object.GetKind(), object.Source.File, object.GetGenerateName())
	}
	return selection.Finder{Run: run, Cluster: c}, terms, nil
}
