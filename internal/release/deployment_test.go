package release

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
)

type staticMapper struct{ meta.RESTMapper }

func (staticMapper) Reset() {}

// runOver is a run that has read these revisions, and has no cluster.
func runOver(revisions ...*history.Revision) *run {
	mapper := staticMapper{testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)}
	return &run{name: "shop", namespace: "shop", store: &records.Store{History: revisions}, parsed: map[string]parsed{}, redactor: &redact.Redactor{}, cluster: &kube.Cluster{Mapper: mapper}}
}

// revisionWith takes its hooks as "KIND NAME EVENTS" or "KIND NAME EVENTS PHASE".
func revisionWith(status common.Status, text string, hooks ...string) *history.Revision {
	revision := &history.Revision{Release: &release.Release{Info: &release.Info{Status: status}, Manifest: text}}
	for _, hook := range hooks {
		words := append(strings.Fields(hook), "")
		version := cmp.Or(map[string]string{"Job": "batch/v1"}[words[0]], "v1")
		built := &release.Hook{
			Kind: words[0], Name: words[1], LastRun: release.HookExecution{Phase: release.HookPhase(words[3])},
			Manifest: fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}", version, words[0], words[1]),
		}
		for event := range strings.SplitSeq(words[2], ",") {
			built.Events = append(built.Events, release.HookEvent(event))
		}
		revision.Hooks = append(revision.Hooks, built)
	}
	return revision
}

func TestAFailedInstallRunsTheHooksThatHaveNotSucceeded(t *testing.T) {
	for name, test := range map[string]struct {
		earlier []string
		want    string
	}{
		"never started":                {[]string{"Job seed pre-install"}, "seed"},
		"failed":                       {[]string{"Job first pre-install Succeeded", "Job seed pre-install Failed"}, "seed"},
		"all succeeded":                {[]string{"Secret login pre-install Succeeded", "Job seed pre-install Succeeded"}, ""},
		"what a failed one may need":   {[]string{"Secret login pre-install Succeeded", "Job seed pre-install Failed"}, "login seed"},
		"a claim is left as it is":     {[]string{"PersistentVolumeClaim data pre-install Succeeded", "Job seed pre-install Running"}, "data(kept) seed"},
		"it runs on every upgrade too": {[]string{"Job migrate pre-install,pre-upgrade Succeeded"}, "migrate"},
	} {
		next := revisionWith(common.StatusPendingInstall, "", test.earlier...)
		for _, hook := range next.Hooks {
			hook.LastRun = release.HookExecution{}
		}
		r := runOver(revisionWith(common.StatusFailed, "", test.earlier...))
		hooks, err := r.hooks(next, release.HookPreInstall)
		hooks = r.resumed(next, release.HookPreInstall, hooks)
		var names []string
		for _, hook := range hooks {
			names = append(names, hook.Name+map[bool]string{true: "(kept)"}[hook.KeepsExisting])
		}
		if got := strings.Join(names, " "); got != test.want || err != nil {
			t.Errorf("%s: got %q, want %q; error: %v", name, got, test.want, err)
		}
	}
}

func TestWhatAnUpgradeMayDrop(t *testing.T) {
	documents := func(objects ...string) (text string) {
		for _, object := range objects {
			kind, name, _ := strings.Cut(object, "/")
			text += fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {name: %s}\n", kind, name)
		}
		return text
	}
	failed := revisionWith(common.StatusFailed, documents("ConfigMap/added", "ConfigMap/adopted", "ConfigMap/unwritten", "PersistentVolumeClaim/added"))
	failed.Stored.Created = time.Unix(100, 0)
	r := runOver(revisionWith(common.StatusDeployed, documents("ConfigMap/deployed", "PersistentVolumeClaim/deployed")), failed)
	_, dropped := plan.Upgrading(nil, r.leftByEach(r.store.History.Base())...)
	r.keeping(dropped, r.among(r.store.History.Deployed()), none)
	var deleted []string
	for _, step := range dropped {
		step.Live = step.DeepCopy()
		step.Live.SetCreationTimestamp(metav1.Unix(101, 0))
		switch step.GetName() {
		case "adopted":
			step.Live.SetCreationTimestamp(metav1.Unix(50, 0))
		case "unwritten":
			step.Live.SetAnnotations(nil)
		}
		if step.Removes() {
			deleted = append(deleted, step.Ref().String())
		}
	}
	if got, want := strings.Join(deleted, " "), "configmap/added configmap/deployed persistentvolumeclaim/deployed"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnOutdatedCRDMustDropNoField(t *testing.T) {
	crdWith := func(fields ...string) *apiextensionsv1.CustomResourceDefinition {
		spec := apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
		for _, field := range fields {
			spec.Properties[field] = apiextensionsv1.JSONSchemaProps{Type: "integer"}
		}
		root := &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": spec}}
		return &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com", Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: "v1", Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}}},
		}}
	}
	folder := crdsFolder{outdated: map[schema.GroupKind]crdChange{{Group: "example.com", Kind: "Widget"}: {wanted: crdWith("size", "backups"), live: crdWith("size")}}}
	for spec, refused := range map[string]bool{"size: 1": false, "size: 1, backups: 2": true, "size: 1, typo: 2": false} {
		objects, err := runOver().parse("apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {" + spec + "}")
		if err != nil {
			t.Fatal(err)
		}
		err = folder.refuseDroppedFields(objects)
		if got := strings.Contains(fmt.Sprint(err), "would lose spec.backups"); got != refused || got != (err != nil) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}
