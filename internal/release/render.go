package release

import (
	"cmp"
	"context"
	"maps"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
)

// parentHelm identifies the Helm that runs us. It is the zero value if there is none.
func (r *run) parentHelm() source.Helm {
	if r.options.HelmProgram == "" {
		return source.Helm{}
	}
	helm, err := source.Identify(r.session.Context(), r.options.HelmProgram)
	if err != nil && r.session.Context().Err() == nil {
		r.session.Warnf("cannot tell which Helm runs the plugin, so it follows the one that last wrote the release: %v", err)
	}
	return helm
}

// render makes the next revision. Helm writes the crds folder before it renders. Here the templates are only shown
// the cluster as it will be by then, so that a mistake in them changes nothing.
func (d *deployment) render() error {
	request := d.request()
	rendering, err := d.source.Prepare(request)
	if err != nil {
		return err
	}
	if err := d.readCRDs(rendering.CRDs); err != nil {
		return err
	}
	cluster, err := d.clusterForTemplates()
	if err != nil {
		return err
	}
	rendered, err := rendering.Render(cluster)
	if err != nil {
		return err
	}

	latest, now := d.history.Latest(), helmtime.Now()
	d.next = &history.Revision{Release: rendered, ServerSide: d.writerFor(latest).ServerSide, Helm4: request.Helm4}
	d.next.Version, d.next.Labels = 1, d.Labels
	d.next.Info.FirstDeployed, d.next.Info.LastDeployed = now, now
	d.next.SetStatus(release.StatusPendingInstall, "Initial install underway")
	if latest != nil && d.decision.Action != history.Reinstall {
		d.next.Version = latest.Version + 1
	}
	if !d.fresh {
		d.next.Info.FirstDeployed = latest.Info.FirstDeployed
		d.next.Labels = labels.Merge(history.OwnLabels(latest.Release), d.Labels)
		maps.DeleteFunc(d.next.Labels, func(_, value string) bool { return value == "null" })
	}
	if !d.installs {
		d.next.SetStatus(release.StatusPendingUpgrade, "Preparing upgrade")
	}
	d.learnSecretsOf(d.next)
	return nil
}

func (d *deployment) request() source.Request {
	latest := d.history.Latest()
	request := source.Request{
		Release:     chartutil.ReleaseOptions{Name: d.name, Namespace: d.namespace, Revision: 1, IsInstall: d.installs, IsUpgrade: !d.installs},
		ResetValues: d.ResetValues, ReuseValues: d.ReuseValues, ResetThenReuseValues: d.ResetThenReuseValues,
		SubNotes: d.SubNotes, SkipSchemaValidation: d.SkipSchemaValidation, EnableDNS: d.EnableDNS,
	}
	// It follows the Helm that runs us, or else the one that last wrote the release.
	request.Helm4 = d.Source.Helm.Major >= 4
	if d.Source.Helm.Major == 0 {
		lastByHelm4 := latest != nil && latest.Helm4
		request.Helm4 = lastByHelm4 || d.source.NeedsHelm4()
	}
	switch {
	case !d.fresh:
		request.Release.Revision, request.Current = latest.Version+1, d.history.Current().Release
	case d.decision.Action == history.Reinstall:
		// A purge keeps the values that an upgrade would, but not the defaults of the chart that has failed.
		request.Current = cmp.Or(d.history.LastGood(), latest).Release
		request.ReuseValues, request.ResetThenReuseValues = false, d.ReuseValues || d.ResetThenReuseValues
	}
	return request
}

func (d *deployment) clusterForTemplates() (cluster source.Cluster, err error) {
	cluster = source.Cluster{Capabilities: chartutil.DefaultCapabilities.Copy(), Config: d.cluster.Config}
	err = d.writer.Do(func(context.Context) error {
		version, err := d.cluster.Discovery.ServerVersion()
		if err != nil {
			return err
		}
		cluster.Capabilities.KubeVersion = chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor}
		cluster.Capabilities.APIVersions, err = action.GetVersionSet(d.cluster.Discovery)
		return err
	})
	if err != nil {
		return cluster, err
	}
	planned := d.crds.written()
	for kind := range definedKinds(planned) {
		groupVersion := kind.GroupVersion().String()
		cluster.Capabilities.APIVersions = append(cluster.Capabilities.APIVersions, groupVersion, groupVersion+"/"+kind.Kind)
	}
	if d.DryRun != DryRunClient {
		cluster.Lookup = lookups{run: d.run, served: cluster.Capabilities.APIVersions, planned: planned}
	}
	return cluster, nil
}

// lookups serves the template function lookup through the run's writer, which repeats requests and ends them with the run.
type lookups struct {
	*run
	served chartutil.VersionSet
	// planned are the objects of the crds folder that will be there.
	planned []manifest.Object
}

// GetClientFor implements Helm's engine.ClientProvider.
func (l lookups) GetClientFor(apiVersion, kind string) (client dynamic.NamespaceableResourceInterface, namespaced bool, err error) {
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	mapping, err := l.cluster.Mapper.RESTMapping(wanted.GroupKind(), wanted.Version)
	if err != nil && !l.served.Has(apiVersion) {
		return nil, false, err
	}
	return lookup{lookups: l, mapping: mapping}, mapping != nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
}

// lookup is the client for one kind, of which Helm uses three methods. Without a mapping it finds nothing.
type lookup struct {
	dynamic.NamespaceableResourceInterface
	lookups
	mapping *meta.RESTMapping
	in      string
}

var errNothingFound = apierrors.NewNotFound(schema.GroupResource{}, "")

func (l lookup) Namespace(namespace string) dynamic.ResourceInterface {
	l.in = namespace
	return l
}

func (l lookup) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	if l.mapping == nil {
		return nil, errNothingFound
	}
	object := manifest.Object{Unstructured: &unstructured.Unstructured{}, Mapping: l.mapping}
	object.SetGroupVersionKind(l.mapping.GroupVersionKind)
	object.SetNamespace(l.in)
	object.SetName(name)
	live, err := l.writer.Get(object)
	if live != nil || err != nil {
		return live, err
	}
	for _, planned := range l.planned {
		if kube.RefOf(planned.Unstructured) == kube.RefOf(object.Unstructured) {
			return planned.DeepCopy(), nil
		}
	}
	return nil, errNothingFound
}

func (l lookup) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if l.mapping == nil {
		return nil, errNothingFound
	}
	return l.writer.List(l.mapping.Resource, l.in, metav1.ListOptions{})
}
