package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	common4 "helm.sh/helm/v4/pkg/chart/common"
	values4 "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	loader4 "helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil4 "helm.sh/helm/v4/pkg/chart/v2/util"
	engine4 "helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil4 "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
)

const (
	notesFile = "NOTES.txt"
	// DocumentFormat is how Helm puts a file's name and one of its documents into a manifest.
	DocumentFormat = "---\n# Source: %s\n%s\n"
)

// Request describes the revision that a chart is rendered for.
type Request struct {
	Release chartutil.ReleaseOptions
	// Latest is the release's latest revision, and Current the one whose values may carry over. Either may be nil.
	Latest, Current *history.Revision
	// Purges keeps the values that an upgrade would, but not the defaults of the chart that has failed.
	Purges bool
	// Cluster is given the files of the crds folders, since what templates see of the cluster depends on them.
	Cluster func(crds []*chart.File) (Cluster, error)
}

// Cluster is what templates may learn of the cluster.
type Cluster struct {
	Capabilities *chartutil.Capabilities
	// Lookup serves the function lookup, which finds nothing if this is nil. Helm's engine cannot be given both it
	// and DNS, so with DNS it connects through Config instead.
	Lookup engine.ClientProvider
	Config *rest.Config
}

// A rendering is one revision in the making.
type rendering struct {
	*Source
	Request
	next *history.Revision
}

// Render makes the revision that Helm would, but for its number and status. It follows the Helm that runs us, or else the one that
// last wrote the release. It writes nothing.
func (s *Source) Render(request Request) (next *history.Revision, err error) {
	next = &history.Revision{Helm4: s.Helm.Major >= 4, Release: &release.Release{
		Name: request.Release.Name, Namespace: request.Release.Namespace,
		Config: runtime.DeepCopyJSON(s.values), Info: &release.Info{},
	}}
	if lastByHelm4 := request.Latest != nil && request.Latest.Helm4; s.Helm.Major == 0 {
		next.Helm4 = lastByHelm4 || s.isPlugin
	}
	if r := (rendering{s, request, next}); next.Helm4 {
		err = r.asHelm4()
	} else {
		err = r.asHelm3()
	}
	// A post-renderer that is a program is never given the hooks.
	if err == nil && s.postRenderer != nil && !s.isPlugin {
		if next.Manifest, err = s.postRender(next.Manifest); err != nil {
			return nil, fmt.Errorf("error while running post render on files: %w", err)
		}
	}
	return next, err
}

func (r rendering) reusesDefaults() bool {
	return r.Current != nil && r.ReuseValues && !r.ResetValues && !r.Purges
}

// carryOverValues does what Helm's flags for the values of the current revision ask for.
func (r rendering) carryOverValues(coalesce func(over, base map[string]any) map[string]any) {
	if r.Current == nil || r.ResetValues {
		return
	}
	earlier := runtime.DeepCopyJSON(r.Current.Config)
	switch {
	case r.ReuseValues || r.ResetThenReuseValues:
		r.next.Config = coalesce(r.next.Config, earlier)
	case len(r.next.Config) == 0 && len(earlier) > 0:
		r.next.Config = earlier
	}
}

// cluster is what the templates see, provided that the chart allows its version.
func (r rendering) cluster(crds []*chart.File) (Cluster, error) {
	cluster, err := r.Cluster(crds)
	if err != nil {
		return cluster, err
	}
	wanted, actual := r.Metadata.KubeVersion, cluster.Capabilities.KubeVersion.String()
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, actual) {
		return cluster, fmt.Errorf("the chart's kubeVersion is %s, which Kubernetes %s does not meet", wanted, actual)
	}
	return cluster, nil
}

func (s *Source) loadForHelm3() (*chart.Chart, error) {
	loaded, err := loader.LoadFiles(s.files)
	if err != nil || s.Helm.Major == 3 {
		return loaded, err
	}
	return loaded, readAllDefaults(loaded)
}

func (r rendering) asHelm3() error {
	loaded, err := r.loadForHelm3()
	if err == nil && r.reusesDefaults() {
		old := &chart.Chart{Metadata: &chart.Metadata{Name: r.Current.Chart.Name()}, Values: r.Current.Chart.Values}
		loaded.Values, err = chartutil.CoalesceValues(old, r.Current.Config)
	}
	if err != nil {
		return err
	}
	r.carryOverValues(chartutil.CoalesceTables)
	if err := chartutil.ProcessDependenciesWithMerge(loaded, r.next.Config); err != nil {
		return err
	}
	var crds []*chart.File
	for _, crd := range loaded.CRDObjects() {
		crds = append(crds, crd.File)
	}
	cluster, err := r.cluster(crds)
	if err != nil {
		return err
	}
	values, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, r.next.Config, r.Release,
		r.Helm.capabilities3(cluster.Capabilities), r.SkipSchemaValidation)
	if err != nil {
		return err
	}
	var files map[string]string
	switch {
	case cluster.Lookup == nil:
		files, err = engine.Engine{EnableDNS: r.EnableDNS}.Render(loaded, values)
	case r.EnableDNS:
		withDNS := engine.New(cluster.Config)
		withDNS.EnableDNS = true
		files, err = withDNS.Render(loaded, values)
	default:
		files, err = engine.RenderWithClientProvider(loaded, values, cluster.Lookup)
	}
	if err != nil {
		return err
	}
	r.takeNotes(files)
	hooks, objects, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var manifest strings.Builder
	for _, object := range objects {
		fmt.Fprintf(&manifest, DocumentFormat, object.Name, object.Content)
	}
	r.next.Manifest = manifest.String()
	return cmp.Or(err, convert(hooks, &r.next.Hooks), convert(loaded, &r.next.Chart))
}

// asHelm4 takes the same steps with Helm 4's packages, which treat nulls in values in their own way.
func (r rendering) asHelm4() error {
	buffered := make([]*archive.BufferedFile, len(r.files))
	for i, file := range r.files {
		buffered[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}
	loaded, err := loader4.LoadFiles(buffered)
	if err == nil && r.reusesDefaults() {
		old := &chart4.Chart{Metadata: &chart4.Metadata{Name: r.Current.Chart.Name()}, Values: r.Current.Chart.Values}
		loaded.Values, err = values4.CoalesceValues(old, runtime.DeepCopyJSON(r.Current.Config))
	}
	if err != nil {
		return err
	}
	r.carryOverValues(values4.CoalesceTables)
	if err := chartutil4.ProcessDependencies(loaded, r.next.Config); err != nil {
		return err
	}
	var crds []*chart.File
	for _, crd := range loaded.CRDObjects() {
		crds = append(crds, &chart.File{Name: crd.Name, Data: crd.File.Data})
	}
	cluster, err := r.cluster(crds)
	if err := cmp.Or(err, convert(loaded, &r.next.Chart)); err != nil {
		return err
	}
	values, err := values4.ToRenderValuesWithSchemaValidation(loaded, r.next.Config, common4.ReleaseOptions(r.Release),
		r.Helm.capabilities4(cluster.Capabilities), r.SkipSchemaValidation)
	if err != nil {
		return err
	}
	var files map[string]string
	switch {
	case cluster.Lookup == nil:
		files, err = engine4.Engine{EnableDNS: r.EnableDNS}.RenderWithContext(r.ctx, loaded, values)
	case r.EnableDNS:
		withDNS := engine4.New(cluster.Config)
		withDNS.EnableDNS = true
		files, err = withDNS.RenderWithContext(r.ctx, loaded, values)
	default:
		files, err = engine4.RenderWithClientProvider(loaded, values, cluster.Lookup)
	}
	if err != nil {
		return err
	}
	if r.takeNotes(files); r.isPlugin {
		if files, err = r.postRenderFiles(files); err != nil {
			return fmt.Errorf("error while running post render on files: %w", err)
		}
	}
	return r.sortAsHelm4(r.Helm.split(files))
}

// sortAsHelm4 gives the revision its hooks, and the other documents in the order of installation. Helm's sorter takes
// files, so the documents are joined again, and afterwards lose the line end that this adds to each.
func (r rendering) sortAsHelm4(documents []document) error {
	files := map[string]string{}
	for _, d := range documents {
		files[d.file] += d.text + "\n---\n"
	}
	hooks, objects, err := releaseutil4.SortManifests(files, nil, releaseutil4.InstallOrder)
	for _, hook := range hooks {
		hook.Manifest = strings.TrimSuffix(hook.Manifest, "\n")
	}
	var manifest strings.Builder
	for _, object := range objects {
		fmt.Fprintf(&manifest, DocumentFormat, object.Name, strings.TrimSuffix(object.Content, "\n"))
	}
	r.next.Hooks, r.next.Manifest = hooks, manifest.String()
	return err
}

// takeNotes moves the notes from the files to the revision, since they are no YAML.
func (r rendering) takeNotes(files map[string]string) {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, notesFile) {
			continue
		}
		if r.SubNotes || name == path.Join(r.Metadata.Name, "templates", notesFile) {
			notes = append(notes, files[name])
		}
		delete(files, name)
	}
	r.next.Info.Notes = strings.Join(notes, "\n")
}

// convert gives a part of a revision the form in which both Helms store it.
func convert[From, To any](from From, to *To) error {
	stored, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(stored, to)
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
