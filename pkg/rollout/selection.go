package rollout

import (
	"context"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
)

// Selection names objects in the cluster: by Resources, selectors or both, or else by a Manifest.
type Selection struct {
	// Resources are kubectl's arguments: {"deploy/web", "sts/db"}, {"deploy", "web", "api"}, or with a selector
	// just the types, as in {"deploy,sts"}.
	Resources []string
	// Selector is a label selector, as in "tier=web". Without Resources it looks at every built-in kind of workload.
	Selector string
	// FieldSelector narrows the types in Resources by their fields, as in "metadata.name!=web".
	FieldSelector string
	// All selects every object of the types in Resources. A run that changes objects needs names, a selector or All.
	// For one that only watches, All without Resources is every built-in workload.
	All bool
	// AllNamespaces looks in every namespace, not only the run's. It goes with neither names nor a Manifest.
	AllNamespaces bool
	// Manifest selects the objects that it defines.
	Manifest Manifest
}

// purpose is what a run does with its selection.
type purpose int

const (
	// forChanging needs names, a selector or All, so that a forgotten name cannot change every object of a type.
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
	query, err := selection.Query{Args: s.Resources, Labels: s.Selector, Fields: s.FieldSelector, All: s.All, AllNamespaces: s.AllNamespaces}.Checked()
	if err == nil && purpose == forChanging {
		err = query.CheckForChange()
	}
	if err != nil {
		return selection.Finder{}, nil, err
	}
	if s.AllNamespaces {
		run.SpanAllNamespaces()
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
	if err == nil && purpose == forChanging {
		err = s.refuseClusterWide(terms)
	}
	return selection.Finder{Run: run, Cluster: c}, terms, c.Explain(err)
}

// refuseClusterWide keeps "delete pv --all -n test" from reaching beyond the namespace that it seems to be about.
func (s Selection) refuseClusterWide(terms []selection.Term) error {
	if !s.All || s.AllNamespaces {
		return nil
	}
	for _, term := range terms {
		if !term.Namespaced() {
			return invalidf("%s belong to no namespace, so --all means all in the cluster; add -A if you mean that", term.Mapping.Resource.Resource)
		}
	}
	return nil
}

func (s Selection) connectManifest(run *session.Session, config *rest.Config, namespace string, purpose purpose) (selection.Finder, []selection.Term, error) {
	if len(s.Resources) > 0 {
		return selection.Finder{}, nil, invalidf("give either a manifest or names such as %q, not both; each file needs its own -f", s.Resources[0])
	}
	if s.All || s.AllNamespaces || strings.TrimSpace(s.FieldSelector) != "" {
		return selection.Finder{}, nil, invalidf("a manifest names its own objects, so it does not go with -A, --all or --field-selector")
	}
	if s.Selector != "" && s.Manifest.Selector != "" {
		s.Manifest.Selector += ","
	}
	s.Manifest.Selector += s.Selector
	objects, err := s.Manifest.read(run.Context())
	if err != nil {
		return selection.Finder{}, nil, err
	}
	c, err := run.Connect(config, objects...)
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

// Manifest says which objects a run is about. All of its sources are read and checked before the first write.
type Manifest struct {
	// Files are as for kubectl's -f: files, directories, patterns, URLs, or "-" for Stdin.
	Files []string
	// Recursive also reads the directories inside the directories in Files.
	Recursive bool
	// Kustomize is a directory with a kustomization, as for kubectl's -k. It excludes Files.
	Kustomize string
	// Stdin is what "-" in Files reads. It can be any YAML or JSON in memory.
	Stdin io.Reader
	// Objects are used as well as any files. The run does not change them.
	Objects []*unstructured.Unstructured
	// Selector keeps only the objects whose labels match, as in "tier=web,env!=test".
	Selector string
	// EnforceNamespace refuses objects that name a namespace other than the run's, as kubectl does when -n is given.
	EnforceNamespace bool
}

// empty reports whether the manifest names no input at all.
func (m Manifest) empty() bool {
	return len(m.Files) == 0 && m.Kustomize == "" && len(m.Objects) == 0
}

// read needs no cluster, so it comes before connecting: bad input is then reported as that, wherever the cluster is.
func (m Manifest) read(ctx context.Context) ([]manifest.Object, error) {
	return manifest.Read(ctx, manifest.Input{
		Files:     m.Files,
		Recursive: m.Recursive,
		Kustomize: m.Kustomize,
		Stdin:     m.Stdin,
		Objects:   m.Objects,
		Selector:  m.Selector,
	})
}

// resolve checks what read returned against the cluster. Of options, the caller sets Namespace and how much to check.
func (m Manifest) resolve(run *session.Session, c *kube.Cluster, objects []manifest.Object, options manifest.Options) ([]manifest.Object, error) {
	options.EnforceNamespace = m.EnforceNamespace
	if !m.Recursive {
		options.Shallow = m.Files
	}
	options.Warn = func(warning string) { run.Warnf("%s", warning) }
	options.Note = func(note string) { run.Notef("%s", note) }
	for _, object := range objects {
		run.Redactor().AddObject(object.Unstructured)
	}
	var resolved []manifest.Object
	err := run.Retry(func(ctx context.Context) (err error) {
		resolved, err = manifest.Resolve(ctx, c, objects, options)
		return err
	})
	return resolved, c.Explain(kube.During(run.Context(), err, "checking the input against the cluster"))
}
