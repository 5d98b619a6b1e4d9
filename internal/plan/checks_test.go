package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
)

const widgetCRD = "CustomResourceDefinition/widgets.example.com spec: {group: example.com, names: {kind: Widget}}"

func usingConfig(name string) string {
	return " spec: {template: {spec: {containers: [{envFrom: [{configMapRef: {name: " + name + "}}]}]}}}"
}

func TestMisordered(t *testing.T) {
	for want, texts := range map[string][]string{
		"":                         {"Deployment/web/-1" + usingConfig("settings"), "ConfigMap/settings"},
		"uses configmap/settings":  {"Deployment/web/-1" + usingConfig("settings"), "ConfigMap/settings/0"},
		"needs namespace/shop":     {"ConfigMap/settings", "Namespace/shop/1"},
		"needs customresourcedefi": {"Widget/w", "CustomResourceDefinition/widgets.example.com/1"},
	} {
		steps := Applying(objects(texts...))
		steps[0].AwaitsCRD = steps[0].GetKind() == "Widget"
		got := join(ForObjects(steps, false).Misordered(), "; ", Failure.String)
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNeeds(t *testing.T) {
	applying := func(list string) *Plan { return ForObjects(Applying(listed(list)), false) }
	live := func(list string) *Plan { return ForObjects(existing(Applying(listed(list))...), false) }
	for name, test := range map[string]struct {
		plan       func() *Plan
		serverSide bool
		want       string
	}{
		"new":         {func() *Plan { return applying("Deployment/web") }, false, "create deployments.apps"},
		"server-side": {func() *Plan { return applying("Secret/login") }, true, "create secrets, patch secrets"},
		"changed":     {func() *Plan { return live("Secret/login") }, false, "patch secrets"},
		"up to date": {func() *Plan {
			p := live("Secret/login")
			p.Writes()[0].UpToDate = true
			return p
		}, false, ""},
		"cleanup spares Jobs": {func() *Plan {
			p := applying("Secret/login Job/migrate")
			p.Back.Cleanup = true
			return p
		}, false, "create secrets, delete secrets to go back, create jobs.batch"},
		"hook": {func() *Plan { return &Plan{Stages: Hooks([]*Hook{hook("pre-install", "Job/migrate", 0)})} }, false,
			"create jobs.batch for the pre-install hooks, delete jobs.batch for the pre-install hooks, list jobs.batch for the pre-install hooks"},
		"pruning leaves what is marked": {func() *Plan {
			marked := object("Secret/kept metadata: {annotations: {helm.sh/resource-policy: keep}}")
			return ForObjects([]*Step{Selected(marked, Prune), Selected(object("ConfigMap/old"), Prune)}, false)
		}, false, "delete configmaps"},
		"a chart's dropped object may stay": {func() *Plan {
			step := Selected(object("ConfigMap/old"), Prune)
			step.Optional = true
			return ForObjects([]*Step{step}, false)
		}, false, ""},
	} {
		got := join(test.plan().Needs(test.serverSide), ", ", func(n Need) string { return strings.TrimSpace(n.Verb + " " + n.Resource.String() + " " + n.For) })
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestPrerequisite(t *testing.T) {
	forbidden := func(message string) error {
		return apierrors.NewForbidden(schema.GroupResource{}, "x", errors.New(message))
	}
	for name, test := range map[string]struct {
		step, other string
		exists      bool
		refusal     error
		want        bool
	}{
		"new namespace":       {"ConfigMap/c", "Namespace/shop", false, apierrors.NewNotFound(corev1.Resource("namespaces"), "shop"), true},
		"new account":         {"Pod/p", "ServiceAccount/app", false, forbidden(`serviceaccount "app" not found`), true},
		"only the same name":  {"Pod/p", "ConfigMap/app", false, forbidden(`serviceaccount "app" not found`), false},
		"redefined kind":      {"Widget/w", widgetCRD, true, apierrors.NewBadRequest("unknown field"), true},
		"raised quota":        {"Service/s", "ResourceQuota/team", true, forbidden("exceeded quota: team"), true},
		"a new quota is none": {"Service/s", "ResourceQuota/other", false, forbidden("exceeded quota: team"), false},
	} {
		steps := Applying(objects(test.step, test.other))
		if test.exists {
			existing(steps[1])
		}
		if got := ForObjects(steps, false).Prerequisite(steps[0], test.refusal) == steps[1]; got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestServiceChanges(t *testing.T) {
	selecting := func(tier string) string { return "Service/web spec: {selector: {tier: " + tier + "}}" }
	steps, dropped := Upgrading(objects(selecting("old"), "ConfigMap/c", "Deployment/new"), objects(selecting("new"), "Deployment/gone"))
	steps[0].Live = object(selecting("new")).Unstructured
	restore := &Step{Object: object("Deployment/restored"), Action: Restore, Undoes: apply.Result{Before: object("Deployment/restored").Unstructured}}
	p := &Plan{Stages: []*Stage{{Writes: slices.Concat(steps, existing(dropped...), existing(restore))}}}
	changes := p.ServiceChanges()
	got := join(changes, " ", func(c wiring.Change) string {
		return fmt.Sprintf("%s:%t:%t", c.Object().GetName(), c.Before != nil, c.After != nil)
	})
	if want := "web:true:true new:false:true gone:true:false restored:true:true"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if tier, _, _ := unstructured.NestedString(changes[0].After.Object, "spec", "selector", "tier"); tier != "old" {
		t.Errorf("the Service is estimated to select tier=%s", tier)
	}
}

// cluster holds objects. It forbids listing the kind that is named.
type cluster struct {
	objects   []manifest.Object
	forbidden string
}

func (c cluster) OfKind(kind schema.GroupKind, namespace string) (found []*unstructured.Unstructured, err error) {
	if kind.Kind == c.forbidden {
		return nil, errors.New("forbidden")
	}
	for _, live := range c.objects {
		if kinds.GroupKindOf(live.Unstructured) == kind && slices.Contains([]string{"", live.GetNamespace()}, namespace) {
			found = append(found, live.Unstructured)
		}
	}
	return found, nil
}

func (c cluster) NamespacedKinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.ConfigMap, kinds.ServiceAccount, kinds.Deployment}
}

func TestKept(t *testing.T) {
	ownedBy := func(version, kind, name string) string {
		return fmt.Sprintf(" metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %[3]s}]}", version, kind, name)
	}
	const claimOwner = "StatefulSet/db spec: {volumeClaimTemplates: [{metadata: {name: data}}], persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"
	const optionalUser = "Deployment/web spec: {template: {spec: {containers: [{envFrom: [{configMapRef: {name: c, optional: true}}]}]}}}"
	const binding = "RoleBinding/b roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: app}]"
	const runsAsApp = "Job/j spec: {template: {spec: {serviceAccountName: app, containers: [{}]}}}"
	byWidget := ownedBy("example.com/v1", "Widget", "w")
	pruning, uninstalling := Guard{Uses: AllUses}, Guard{Uninstalls: true}
	type list = []string
	for name, test := range map[string]struct {
		guard             Guard
		deleted, others   list
		forbidden, reason string
	}{
		"nothing in the way":             {pruning, list{"ConfigMap/c"}, nil, "", ""},
		"marked":                         {uninstalling, list{"ConfigMap/c metadata: {annotations: {helm.sh/resource-policy: keep}}"}, nil, "", "it is marked"},
		"in use":                         {pruning, list{"ConfigMap/c"}, list{"Deployment/web" + usingConfig("c")}, "", `deployment "web" still uses it`},
		"its user goes too":              {pruning, list{"ConfigMap/c", "Deployment/web" + usingConfig("c")}, nil, "", ""},
		"a chart turns a setting off":    {Guard{Uses: RequiredUses}, list{"ConfigMap/c"}, list{optionalUser}, "", ""},
		"a binding is withdrawn":         {pruning, list{binding}, list{runsAsApp}, "", ""},
		"cleanup keeps a Job's binding":  {Guard{Uses: AllSupport}, list{binding}, list{runsAsApp}, "", `job "j" still uses it`},
		"a StatefulSet's claims":         {pruning, list{claimOwner}, nil, "", "would delete its claims"},
		"uninstalling takes them":        {uninstalling, list{claimOwner}, nil, "", ""},
		"someone's custom resource":      {pruning, list{widgetCRD}, list{"Widget/theirs metadata: {namespace: other}"}, "", "theirs would go with it"},
		"the deploy's own one":           {pruning, list{widgetCRD, "Widget/w"}, nil, "", ""},
		"custom resources out of sight":  {pruning, list{widgetCRD}, nil, "Widget", "cannot be listed"},
		"uninstalling takes those too":   {uninstalling, list{widgetCRD}, list{"Widget/theirs"}, "", ""},
		"an operator's claim":            {pruning, list{"Widget/w"}, list{"PersistentVolumeClaim/data" + byWidget}, "", "data would go with it"},
		"through its StatefulSet":        {pruning, list{"Widget/w"}, list{"StatefulSet/db" + byWidget, "PersistentVolumeClaim/data" + ownedBy("apps/v1", "StatefulSet", "db")}, "", "data would go with it"},
		"an ephemeral volume":            {pruning, list{"Widget/w"}, list{"Pod/p" + byWidget, "PersistentVolumeClaim/data" + ownedBy("v1", "Pod", "p")}, "", ""},
		"claims out of sight":            {pruning, list{"Widget/w status: {phase: Ready}"}, nil, "PersistentVolumeClaim", "it may own claims"},
		"mere configuration owns none":   {pruning, list{"Widget/w"}, nil, "PersistentVolumeClaim", ""},
		"someone's app in the namespace": {pruning, list{"Namespace/shop"}, list{"Deployment/theirs"}, "", "theirs would go with it"},
		"what every namespace has":       {pruning, list{"Namespace/shop"}, list{"ServiceAccount/default", "ConfigMap/kube-root-ca.crt"}, "", ""},
		"uninstalling spares claims":     {uninstalling, list{"Namespace/shop"}, list{"PersistentVolumeClaim/theirs"}, "", "theirs would go with it"},
		"a bound volume":                 {pruning, list{"PersistentVolume/v spec: {claimRef: {namespace: shop, name: data, uid: data}}"}, list{"PersistentVolumeClaim/data"}, "", "is bound to it"},
	} {
		var steps []*Step
		for _, live := range objects(test.deleted...) {
			steps = append(steps, Selected(live, Prune))
		}
		p := &Plan{Guard: test.guard}
		reason, kept := p.Kept(cluster{objects(slices.Concat(test.deleted, test.others)...), test.forbidden}, steps, nil)[steps[0]]
		if kept != (test.reason != "") || !strings.Contains(fmt.Sprint(reason.Err), test.reason) {
			t.Errorf("%s: got %v, want %q", name, reason.Err, test.reason)
		}
	}
}
