package release

import (
	"cmp"
	"context"
	"maps"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v4/pkg/release/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
)

// parentHelm identifies the Helm that runs us. It is the zero value if there is none.
func (r *run) parentHelm() source.Helm {
	if r.HelmProgram == "" {
		return source.Helm{}
	}
	helm, err := source.Identify(r.session.Context(), r.HelmProgram)
	if err != nil && r.session.Context().Err() == nil {
		r.session.Warnf("cannot tell which Helm runs the plugin, so it follows the one that last wrote the release: %v", err)
	}
	return helm
}

// render makes the next revision.
func (d *deployment) render() (err error) {
	latest := d.latest()
	request := source.Request{
		Release: chartutil.ReleaseOptions{Name: d.name, Namespace: d.namespace, Revision: 1, IsInstall: d.installs, IsUpgrade: !d.installs},
		Latest:  latest, Purges: d.decision.Action == history.Reinstall, Cluster: d.clusterForTemplates,
	}
	switch {
	case !d.fresh:
		request.Release.Revision, request.Current = latest.Version+1, d.store.History.Current()
	case request.Purges:
		request.Current = cmp.Or(d.store.History.LastGood(), latest)
	}
	if d.next, err = d.source.Render(request); err != nil {
		return err
	}

	now := time.Now()
	d.next.Version, d.next.Labels, d.next.ServerSide = 1, d.Labels, d.serverSide(latest)
	d.next.Info.FirstDeployed, d.next.Info.LastDeployed = now, now
	d.next.SetStatus(common.StatusPendingInstall, "Initial install underway")
	if latest != nil && !request.Purges {
		d.next.Version = latest.Version + 1
	}
	if !d.fresh {
		d.next.Info.FirstDeployed = latest.Info.FirstDeployed
		d.next.Labels = labels.Merge(history.OwnLabels(latest.Release), d.Labels)
		maps.DeleteFunc(d.next.Labels, func(_, value string) bool { return value == "null" })
	}
	if !d.installs {
		d.next.SetStatus(common.StatusPendingUpgrade, "Preparing upgrade")
	}
	d.learnSecretsOf(d.next)
	return nil
}

// clusterForTemplates plans the crds folder. Helm writes that before it renders. Here the templates are only shown the
// cluster as it will be by then, so that a mistake in them changes nothing.
func (d *deployment) clusterForTemplates(crds []*chart.File) (source.Cluster, error) {
	capabilities := chartutil.DefaultCapabilities.Copy()
	cluster := source.Cluster{Capabilities: capabilities, Config: d.cluster.Config}
	if err := d.readCRDs(crds); err != nil {
		return cluster, err
	}
	capabilities.KubeVersion = chartutil.KubeVersion{Version: d.kubeVersion.GitVersion, Major: d.kubeVersion.Major, Minor: d.kubeVersion.Minor}
	err := d.writer.Do(func(context.Context) (err error) {
		capabilities.APIVersions, err = action.GetVersionSet(d.cluster.Discovery)
		return err
	})
	for kind := range manifest.DefinedKinds(d.crds.written) {
		groupVersion := kind.GroupVersion().String()
		capabilities.APIVersions = append(capabilities.APIVersions, groupVersion, groupVersion+"/"+kind.Kind)
	}
	if d.DryRun != apply.ClientDryRun {
		cluster.Lookup = lookup{deployment: d, served: capabilities.APIVersions}
	}
	return cluster, err
}

// lookup serves the template function of that name through the run's writer, which repeats requests and ends them with
// the run. With a mapping it is the client for one kind, of which Helm uses three methods. Without one it finds nothing.
type lookup struct {
	dynamic.NamespaceableResourceInterface
	*deployment
	served  chartutil.VersionSet
	mapping *meta.RESTMapping
	in      string
}

// GetClientFor implements Helm's engine.ClientProvider.
func (l lookup) GetClientFor(apiVersion, kind string) (client dynamic.NamespaceableResourceInterface, namespaced bool, err error) {
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	if l.mapping, err = l.cluster.Mapper.RESTMapping(wanted.GroupKind(), wanted.Version); err != nil && !l.served.Has(apiVersion) {
		return nil, false, err
	}
	return l, l.mapping != nil && l.mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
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
	for _, planned := range l.crds.written {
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
