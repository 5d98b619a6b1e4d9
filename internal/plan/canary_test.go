package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

func parsed(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func webWith(t *testing.T, spec, pod string) *unstructured.Unstructured {
	t.Helper()
	return parsed(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {`+spec+`
  selector: {matchLabels: {app: web, part: shop}}, template: {metadata: {labels: {app: web, part: shop, tier: front}}, spec: {`+pod+`}}}}`)
}

func TestMustBeAlone(t *testing.T) {
	const claim = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], "
	for want, workload := range map[string]*unstructured.Unstructured{
		"Recreate":     webWith(t, "strategy: {type: Recreate},", ""),
		`claim "data"`: webWith(t, "", claim+"containers: [{name: app, volumeMounts: [{name: v}]}]"),
		"StatefulSet":  parsed(t, "{apiVersion: apps/v1, kind: StatefulSet}"),
		"<nil>":        webWith(t, "", claim+"containers: [{name: app, volumeMounts: [{name: v, readOnly: true}]}]"),
	} {
		if got := fmt.Sprint(MustBeAlone(workload)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNothingSelectsACanary(t *testing.T) {
	const (
		byTier    = "{kind: Service, metadata: {name: front}, spec: {selector: {tier: front}}}"
		allowsApp = "{kind: NetworkPolicy, metadata: {name: db}, spec: {podSelector: {matchLabels: {app: db}}, ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]}}"
	)
	for _, test := range []struct {
		neighbours []string
		// want lists the labels that stay, or is the error.
		want string
	}{
		{nil, "part=shop,tier=front"},
		{[]string{byTier}, "part=shop"},
		{[]string{byTier, allowsApp}, "app=web"},
		{[]string{"{kind: PodDisruptionBudget, spec: {selector: {matchExpressions: [{key: tier, operator: Exists}]}}}"}, "part=shop"},
		{[]string{"{kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}}}"}, `poddisruptionbudget "all" would count it among its pods`},
		{
			[]string{"{kind: Service, metadata: {name: web}, spec: {selector: {app: web}}}", allowsApp},
			`without the label app, by which service "web" selects its pods, networkpolicy "db" would treat it differently`,
		},
	} {
		var neighbours []*unstructured.Unstructured
		for _, text := range test.neighbours {
			neighbours = append(neighbours, parsed(t, text))
		}
		canary, err := NewCanary(nil, webWith(t, "", ""), nil, neighbours)
		got := fmt.Sprint(err)
		if err == nil {
			kept := labels.Set(kinds.As[appsv1.Deployment](canary.Deployment.Unstructured).Spec.Template.Labels)
			maps.DeleteFunc(kept, func(key, value string) bool { return canary.PodLabels[key] != value })
			got = kept.String()
		}
		if got != test.want {
			t.Errorf("beside %v: got %q, want %q", test.neighbours, got, test.want)
		}
	}
}

func TestACanaryReadsCopiesOfNewConfiguration(t *testing.T) {
	web := webWith(t, "", `containers: [{name: app, envFrom: [{secretRef: {name: login}}, {configMapRef: {name: login}}],
  env: [{name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}]}], volumes: [{name: v, secret: {secretName: login}}]`)
	login := parsed(t, "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop, labels: {a: b}}, data: {k: dg==}}")
	canary, err := NewCanary(nil, web, []*unstructured.Unstructured{login}, nil)
	if err != nil {
		t.Fatal(err)
	}
	pod := kinds.As[appsv1.Deployment](canary.Deployment.Unstructured).Spec.Template.Spec
	app, duplicate := pod.Containers[0], kinds.As[corev1.Secret](canary.Config[0].Unstructured)
	got := []string{app.EnvFrom[0].SecretRef.Name, pod.Volumes[0].Secret.SecretName, app.EnvFrom[1].ConfigMapRef.Name, app.Env[0].Value, string(duplicate.Data["k"]), duplicate.Labels["a"]}
	if want := []string{duplicate.Name, duplicate.Name, "login", "web", "v", ""}; !slices.Equal(got, want) || duplicate.Name == "login" {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnApplySetIsRecordedBeforeTheCanary(t *testing.T) {
	p := ForObjects(Applying(listed("ServiceAccount/web Deployment/web")), false)
	p.Stages[0].Record = func() (bool, error) { return true, nil }
	p.AddCanaries()
	if p.Stages[0].Record == nil || len(p.Stages[1].Tries) != 1 || p.Stages[2].Record != nil {
		t.Errorf("the stages are %s", outline(p.Stages))
	}
}
