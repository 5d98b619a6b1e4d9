package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// establishLimit is as long as Helm waits for a CRD. A cluster with several API servers takes five seconds.
const establishLimit = time.Minute

// Definitions is the resource of CRDs.
var Definitions = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// ErrUnknownType says that the server has no resource of the type that an argument names.
var ErrUnknownType = errors.New("the server has no resource type")

// MappingOf knows the spellings that kubectl does: deploy, Deployment, deployments.apps, deployments.v1.apps.
func (c *Cluster) MappingOf(typeName string) (*meta.RESTMapping, error) {
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(typeName))
	for _, named := range []*schema.GroupVersionResource{versioned, new(unversioned.WithVersion(""))} {
		if named == nil {
			continue
		}
		if kind, err := c.Mapper.KindFor(*named); err == nil {
			return c.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
		}
	}
	// The singular of a resource need not be its kind.
	mapping, err := c.Mapper.RESTMapping(schema.GroupKind{Group: unversioned.Group, Kind: unversioned.Resource})
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("%w %q", ErrUnknownType, typeName)
	}
	return mapping, err
}

// AwaitDefinition is for a kind that the server does not list. If a CRD in the cluster defines it, that is just not
// established yet: AwaitDefinition says so, waits, and reports true once the kind is listed.
func (c *Cluster) AwaitDefinition(ctx context.Context, kind schema.GroupVersionKind, say func(string)) (served bool, err error) {
	crd := c.definitionOf(ctx, kind)
	if crd == nil {
		return false, nil
	}
	awaited := RefOf(crd).String() + " to be established"
	say("Waiting for " + awaited + "...")
	start := time.Now()
	err = Poll(ctx, func(context.Context) (bool, error) {
		c.Mapper.Reset()
		_, err := c.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
		served = err == nil
		return served || time.Since(start) > establishLimit, nil
	})
	if served || err != nil {
		return served, During(ctx, err, "waiting for "+awaited)
	}
	problem := fmt.Sprintf("%s is not established after %s", RefOf(crd), progress.Duration(establishLimit))
	if names := ConditionOf(crd, string(apiextensionsv1.NamesAccepted)); names.IsFalse() {
		problem += ": " + names.Message
	}
	return false, progress.Errorf(progress.Invalid, "%s", problem)
}

// definitionOf is nil if there is no CRD for the kind, or if we may not look for one.
func (c *Cluster) definitionOf(ctx context.Context, kind schema.GroupVersionKind) *unstructured.Unstructured {
	client, err := metadata.NewForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return nil
	}
	// Whole CRDs can take up many megabytes.
	names, err := client.Resource(Definitions).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, named := range names.Items {
		if _, group, _ := strings.Cut(named.Name, "."); group != kind.Group || named.DeletionTimestamp != nil {
			continue
		}
		if crd, err := c.Dynamic.Resource(Definitions).Get(ctx, named.Name, metav1.GetOptions{}); err == nil && defines(crd, kind) {
			return crd
		}
	}
	return nil
}

func defines(object *unstructured.Unstructured, kind schema.GroupVersionKind) bool {
	spec := kinds.FieldsOf(object).Part("spec")
	isServed := func(version kinds.Fields) bool { return version.Text("name") == kind.Version && version.Is("served") }
	return spec.Text("names", "kind") == kind.Kind && slices.ContainsFunc(spec.List("versions"), isServed)
}
