package source

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

const (
	notesFile      = "NOTES.txt"
	documentFormat = "---\n# Source: %s\n%s\n"
)

// Request describes the revision that a chart is rendered for.
type Request struct {
	Release chartutil.ReleaseOptions
	// Helm4 renders as Helm 4 does.
	Helm4 bool
	// Current is the revision whose values may carry over. It is nil for a first install.
	Current                                        *release.Release
	ResetValues, ReuseValues, ResetThenReuseValues bool
	SubNotes, SkipSchemaValidation, EnableDNS      bool
}

// Cluster is what templates may learn of the cluster.
type Cluster struct {
	Capabilities *chartutil.Capabilities
	// Lookup serves the function lookup, which finds nothing if this is nil. Helm's engine cannot be given both it
	// and DNS, so with DNS it connects through Config instead.
	Lookup engine.ClientProvider
	Config *rest.Config
}

// A Rendering is a chart with its final values, and without the subcharts that those disable.
type Rendering struct {
	Request
	Chart  *chart.Chart
	Values map[string]any
	// CRDs are the files of the crds folders.
	CRDs []*chart.File

	source *Source
	render func(Cluster, *release.Release) error
}

// Prepare does what comes before the templates, since what they see of the cluster depends on the chart's CRDs.
func (s *Source) Prepare(request Request) (*Rendering, error) {
	r := &Rendering{Request: request, Values: s.Values(), source: s}
	if request.Helm4 {
		return r, s.prepareHelm4(r)
	}
	return r, s.prepareHelm3(r)
}

func (r *Rendering) reusesDefaults() bool { return r.Current != nil && r.ReuseValues && !r.ResetValues }

// carryOverValues does what Helm's flags for the values of the current revision ask for.
func (r *Rendering) carryOverValues(coalesce func(over, base map[string]any) map[string]any) {
	if r.Current == nil || r.ResetValues {
		return
	}
	earlier := runtime.DeepCopyJSON(r.Current.Config)
	switch {
	case r.ReuseValues || r.ResetThenReuseValues:
		r.Values = coalesce(r.Values, earlier)
	case len(r.Values) == 0 && len(earlier) > 0:
		r.Values = earlier
	}
}

// Render makes the revision that the requested Helm would, but for its number and status. It writes nothing.
func (r *Rendering) Render(cluster Cluster) (*release.Release, error) {
	wanted, actual := r.Chart.Metadata.KubeVersion, cluster.Capabilities.KubeVersion.String()
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, actual) {
		return nil, fmt.Errorf("the chart's kubeVersion is %s, which Kubernetes %s does not meet", wanted, actual)
	}
	s := r.source
	revision := &release.Release{Name: r.Release.Name, Namespace: r.Release.Namespace, Chart: r.Chart, Config: r.Values, Info: &release.Info{}}
	if err := r.render(cluster, revision); err != nil {
		return nil, err
	}
	// A post-renderer that is a program is never given the hooks.
	if s.postRenderer != nil && !s.postRenderer.isPlugin {
		edited, err := s.postRenderer.Run(bytes.NewBufferString(revision.Manifest))
		if err != nil {
			return nil, fmt.Errorf("error while running post render on files: %w", err)
		}
		revision.Manifest = edited.String()
	}
	return revision, nil
}

func (s *Source) prepareHelm3(r *Rendering) (err error) {
	if r.Chart, err = s.Chart(); err != nil {
		return err
	}
	if r.reusesDefaults() {
		if r.Chart.Values, err = chartutil.CoalesceValues(r.Current.Chart, r.Current.Config); err != nil {
			return err
		}
	}
	r.carryOverValues(chartutil.CoalesceTables)
	if err := chartutil.ProcessDependenciesWithMerge(r.Chart, r.Values); err != nil {
		return err
	}
	for _, crd := range r.Chart.CRDObjects() {
		r.CRDs = append(r.CRDs, crd.File)
	}
	r.render = func(cluster Cluster, revision *release.Release) error {
		return s.renderHelm3(r.Request, cluster, revision)
	}
	return nil
}

func (s *Source) renderHelm3(request Request, cluster Cluster, revision *release.Release) error {
	loaded := revision.Chart
	values, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, revision.Config, request.Release,
		s.helm.capabilities3(cluster.Capabilities), request.SkipSchemaValidation)
	if err != nil {
		return err
	}
	var files map[string]string
	switch {
	case cluster.Lookup == nil:
		files, err = engine.Engine{EnableDNS: request.EnableDNS}.Render(loaded, values)
	case request.EnableDNS:
		withDNS := engine.New(cluster.Config)
		withDNS.EnableDNS = true
		files, err = withDNS.Render(loaded, values)
	default:
		files, err = engine.RenderWithClientProvider(loaded, values, cluster.Lookup)
	}
	if err != nil {
		return err
	}
	revision.Info.Notes = takeNotes(files, loaded.Name(), request.SubNotes)
	hooks, objects, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var manifest strings.Builder
	for _, object := range objects {
		fmt.Fprintf(&manifest, documentFormat, object.Name, object.Content)
	}
	revision.Hooks, revision.Manifest = hooks, manifest.String()
	return err
}

// takeNotes removes the notes from the files, since they are no YAML.
func takeNotes(files map[string]string, chartName string, ofSubcharts bool) string {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, notesFile) {
			continue
		}
		if ofSubcharts || name == path.Join(chartName, "templates", notesFile) {
			notes = append(notes, files[name])
		}
		delete(files, name)
	}
	return strings.Join(notes, "\n")
}

// Documents splits a rendered manifest as Helm does, and keeps the order.
func Documents(manifest string) []string {
	byKey := releaseutil.SplitManifests(manifest)
	keys := slices.Collect(maps.Keys(byKey))
	sort.Sort(releaseutil.BySplitManifestsOrder(keys))
	documents := make([]string, len(keys))
	for i, key := range keys {
		documents[i] = byKey[key]
	}
	return documents
}
