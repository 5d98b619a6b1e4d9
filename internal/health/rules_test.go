package health

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

func load(t *testing.T, content string) *Rules {
	t.Helper()
	rules, warnings, err := Load([]File{{Name: "rules.yaml", Content: []byte(content)}})
	if err != nil || warnings != nil {
		t.Fatal(err, warnings)
	}
	return rules
}

func TestShippedRulesCompile(t *testing.T) {
	for _, r := range shippedRules() {
		if err := r.compile(); err != nil {
			t.Errorf("%s: %v", r.subject(), err)
		}
	}
}

func TestShippedRules(t *testing.T) {
	const gone = `{parentRef: {name: old}, conditions: [{type: Accepted, status: "False", observedGeneration: 1}]}`
	for _, c := range []struct {
		kind, spec, status string
		want               fact.HealthState
	}{
		{"s3.services.k8s.aws/Bucket", "", conditions("ACK.Terminal=True"), fact.Broken},
		{"s3.services.k8s.aws/Bucket", "", conditions("ACK.ResourceSynced=True"), fact.Healthy},
		{"argoproj.io/Workflow", "", "phase: Running", fact.Pending},
		{"argoproj.io/Workflow", "", "phase: Error", fact.Broken},
		{"argoproj.io/Application", "syncPolicy: {automated: {}}", "health: {status: Healthy}, sync: {status: Synced}", fact.Healthy},
		{"argoproj.io/Application", "syncPolicy: {automated: {}}", "health: {status: Healthy}, sync: {status: OutOfSync}", fact.Pending},
		{"argoproj.io/Application", "", "health: {status: Missing}, sync: {status: OutOfSync}", fact.Background},
		{"cert-manager.io/Certificate", "", "", fact.Silent},
		{"cert-manager.io/Certificate", "", conditions("Ready=False/MissingData Issuing=True"), fact.Pending},
		{"cert-manager.io/Certificate", "", conditions("Ready=False/DoesNotExist Issuing=False/Failed"), fact.Broken},
		{"cert-manager.io/Certificate", "", conditions("Ready=True Issuing=True/Renewing"), fact.Healthy},
		{"postgresql.cnpg.io/Cluster", "", "phase: Upgrading cluster, " + conditions("Ready=True"), fact.Pending},
		{"postgresql.cnpg.io/Cluster", "", "phase: Unable to create required cluster objects", fact.Retrying},
		{"cilium.io/CiliumNetworkPolicy", "", "", fact.Background},
		{"cilium.io/CiliumNetworkPolicy", "", conditions("Valid=True"), fact.Healthy},
		{"projectcontour.io/HTTPProxy", "", "currentStatus: NotReconciled", fact.Pending},
		{"elasticsearch.k8s.elastic.co/Elasticsearch", "", "phase: ApplyingChanges, health: red", fact.Pending},
		{"flagger.app/Canary", "", "phase: Initialized", fact.Healthy},
		{"flagger.app/Canary", "", "phase: Failed", fact.Retrying},
		{"kustomize.toolkit.fluxcd.io/Kustomization", "", conditions("Ready=False/DependencyNotReady"), fact.Pending},
		{"helm.toolkit.fluxcd.io/HelmRelease", "", conditions("Ready=False/RollbackSucceeded"), fact.Retrying},
		{"helm.toolkit.fluxcd.io/HelmRelease", "", conditions("Ready=False Stalled=True"), fact.Broken},
		{"source.toolkit.fluxcd.io/HelmRepository", "type: oci", "", fact.Healthy},
		{"gateway.networking.k8s.io/HTTPRoute", "parentRefs: [{name: new}]", "parents: []", fact.Silent},
		{"gateway.networking.k8s.io/HTTPRoute", "parentRefs: [{name: new}]", "parents: [" + gone + ", {parentRef: {name: new}, " + conditions("Accepted=True") + "}]", fact.Healthy},
		{"gateway.networking.k8s.io/HTTPRoute", "parentRefs: [{name: old}, {name: new}]", "parents: [" + gone + ", {parentRef: {name: new}, " + conditions("Accepted=True") + "}]", fact.Pending},
		{"gateway.networking.k8s.io/Gateway", "", conditions("Programmed=True") + ", listeners: [{" + conditions("Conflicted=True") + "}]", fact.Retrying},
		{"keda.sh/ScaledObject", "", conditions("Ready=True Active=False"), fact.Healthy},
		{"apps.kruise.io/StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", "readyReplicas: 3, updatedReplicas: 1", fact.Healthy},
		{"apps.kruise.io/StatefulSet", "replicas: 3, updateStrategy: {}", "readyReplicas: 3, updatedReplicas: 1", fact.Pending},
		{"apps.openshift.io/DeploymentConfig", "replicas: 1", "availableReplicas: 1, " + conditions("Available=True Progressing=True/ReplicationControllerUpdated"), fact.Pending},
		{"route.openshift.io/Route", "", "ingress: [{" + conditions("Admitted=False") + "}, {" + conditions("Admitted=True") + "}]", fact.Healthy},
		{"tekton.dev/PipelineRun", "", conditions("Succeeded=Unknown/Running"), fact.Pending},
		{"tekton.dev/PipelineRun", "", conditions("Succeeded=False/Failed"), fact.Broken},
	} {
		if got := shipped(object(t, c.kind, "", "spec: {"+c.spec+"}, status: {"+c.status+"}")); got.State != c.want {
			t.Errorf("%s with %s: got %+v, want %s", c.kind, c.status, got, c.want)
		}
	}
}

// An operator that is down must not give exit 0, so no rule may take an empty status for an answer.
func TestShippedRulesKnowSilence(t *testing.T) {
	mayBeSilent := []string{"CronWorkflow", "cilium.io", "policy.networking.k8s.io"}
	for _, r := range shippedRules() {
		group, _, _ := strings.Cut(strings.Replace(r.APIVersion, "*", "any", 1), "/")
		for _, kind := range append([]string{r.Kind}, r.Kinds...) {
			got := shipped(object(t, group+"/"+cmp.Or(kind, "Any"), "", "spec: {replicas: 1, parentRefs: [{name: edge}]}"))
			if got.State != fact.Silent && !slices.Contains(mayBeSilent, kind) && !slices.Contains(mayBeSilent, group) {
				t.Errorf("%s/%s: got %+v", group, kind, got)
			}
		}
	}
}

func TestUsersRuleWhileTheGenerationIsBehind(t *testing.T) {
	rules := load(t, `{apiVersion: example.com/v1, failed: "status.step == 'lost'", current: "status.step == 'home'", busy: "status.isTrue('Moving')"}`)
	const moving = `conditions: [{type: Moving, status: "True", observedGeneration: 2}]`
	for status, want := range map[string]fact.Health{
		"step: away, " + moving:                    busy("Moving=True"),
		"step: lost, " + moving:                    notObserved,
		"step: home, " + moving:                    notObserved,
		"step: away, " + conditions("Moving=True"): notObserved,
	} {
		if got := rules.Of(object(t, "example.com/Widget", "", "status: {observedGeneration: 1, "+status+"}")); got != want {
			t.Errorf("%s: got %+v, want %+v", status, got, want)
		}
	}
}

func TestUsersRule(t *testing.T) {
	rules := load(t, `
- apiVersion: example.com/v2
  kind: Widget
  inProgress: status.step == 'moving'
  failed: status.step in ['moving', 'lost']
  retrying: status.isTrue('Jammed')
  current: status.step == 'home'
  message: status.note
  grace: 3m`)
	for status, want := range map[string]fact.Health{
		`step: home`:                   {State: fact.Healthy},
		`step: moving, note: half way`: {State: fact.Pending, Message: "half way"},
		`step: lost, message: no map`:  {State: fact.Broken, Message: "no map"},
		`step: away`:                   {State: fact.Pending, Message: `the expression "current" of its health rule is false`},
		``:                             {State: fact.Pending, Message: `the expression "inProgress" of its health rule reads the field "step", which is not set`},
		`step: home, ` + conditions("Jammed=True"):                                        {State: fact.Retrying, Message: "Jammed=True", Grace: 3 * time.Minute},
		`step: home, conditions: [{type: Jammed, status: "True", observedGeneration: 1}]`: {State: fact.Healthy},
	} {
		widget := object(t, "example.com/Widget", "", "status: {observedGeneration: 2, "+status+"}")
		if got := rules.Of(widget); got != want {
			t.Errorf("%s: got %+v, want %+v", status, got, want)
		}
	}
}

func TestAMessageQuotesOnlyTheStatus(t *testing.T) {
	for _, expressions := range []string{
		`current: "false", message: spec.password`, `current: "false", message: self.spec.password`,
		`current: "status[spec.password]"`, `current: "timestamp(spec.password) > timestamp(0)"`, `current: spec.password`,
	} {
		rules := load(t, `{apiVersion: example.com/v1, `+expressions+`}`)
		got := rules.Of(object(t, "example.com/Widget", "", "spec: {password: hunter2}"))
		if got.State != fact.Pending || strings.Contains(got.Message, "hunter2") {
			t.Errorf("%s: got %+v", expressions, got)
		}
	}
}

func TestEvaluationHasACostLimit(t *testing.T) {
	rules := load(t, `{apiVersion: example.com/v1, current: "spec.ones.all(a, spec.ones.all(b, spec.ones.all(c, spec.ones.all(d, a == d))))"}`)
	got := rules.Of(object(t, "example.com/Widget", "", "spec: {ones: ["+strings.Repeat("1, ", 200)+"1]}"))
	if got.State != fact.Pending || !strings.Contains(got.Message, "cost limit") {
		t.Errorf("got %+v", got)
	}
}

func TestFormsOfAFile(t *testing.T) {
	const entry = `{apiVersion: cert-manager.io/v1, kind: Issuer, current: "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'False')"}`
	for _, content := range []string{
		entry, "[" + entry + "]", "healthCheckExprs: [" + entry + "]",
		"# A comment.\n---\n{kind: Namespace, metadata: {name: a}}\n---\n{kind: Kustomization, spec: {path: ., healthCheckExprs: [" + entry + "]}}",
	} {
		if got := load(t, content).Of(object(t, "cert-manager.io/Issuer", "", "status: {"+conditions("Ready=False")+"}")); got.State != fact.Healthy {
			t.Errorf("%s: got %+v", content, got)
		}
	}
}

func TestBadFiles(t *testing.T) {
	const widget = "apiVersion: example.com/v1, kind: Widget, "
	for content, want := range map[string]string{
		``:                                   "it has no rules",
		`words`:                              "neither a list of rules",
		`[{`:                                 "line 1",
		`[{kind: Widget, current: "true"}]`:  "rule 1: apiVersion must be GROUP/VERSION",
		`[{` + widget + `}]`:                 "it has no expression",
		`[{` + widget + `whenever: "true"}]`: `unknown field "whenever"`,
		`[{` + widget + `current: "1 +"}]`:   "the rule for Widget: current: ERROR",
		`[{` + widget + `failed: "1 + 1"}]`:  "failed: it gives a value of type int, but must give a bool",
		`[{` + widget + `current: stat.ok}]`: "undeclared reference to 'stat'",
		`[{` + widget + `current: "true", grace: -1s}]`:          "grace must not be negative",
		`[{` + widget + `current: "true", configuration: true}]`: "is not judged",
	} {
		_, _, err := Load([]File{{Name: "rules.yaml", Content: []byte(content)}})
		if err == nil || !strings.HasPrefix(err.Error(), "rules.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", content, err, want)
		}
	}
}

func TestARuleForABuiltInKindIsLeftOut(t *testing.T) {
	rules, warnings, err := Load([]File{{Content: []byte(`{apiVersion: v1, kind: Secret, current: "has(data.key)"}`)}})
	if err != nil || len(warnings) != 1 || rules.ExpectsStatus(schema.GroupVersionKind{Version: "v1", Kind: "Secret"}) {
		t.Errorf("got %v, %q", err, warnings)
	}
}

func TestTheClosestRuleCounts(t *testing.T) {
	rules := load(t, `
- {apiVersion: a.example.com/v1, kind: Widget, grace: 1s}
- {apiVersion: a.example.com/v2, kind: Widget, grace: 2s}
- {apiVersion: a.example.com/v1, grace: 3s}
- {apiVersion: "*.example.com/*", grace: 4s}`)
	for kind, want := range map[schema.GroupVersionKind]time.Duration{
		{Group: "a.example.com", Version: "v1", Kind: "Widget"}: time.Second,
		{Group: "a.example.com", Version: "v3", Kind: "Widget"}: 2 * time.Second,
		{Group: "a.example.com", Version: "v3", Kind: "Gadget"}: 3 * time.Second,
		{Group: "b.example.com", Version: "v1", Kind: "Widget"}: 4 * time.Second,
	} {
		if got := rules.forKind(kind).Grace.Duration; got != want {
			t.Errorf("%s: got the rule with %s, want that with %s", kind, got, want)
		}
	}
}
