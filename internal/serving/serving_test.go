package serving

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// These tests are about the guard's steps, messages and patience, on a clock that is not real. What Kubernetes does is
// tested in test/e2e and by the suite "traffic".

type object = *unstructured.Unstructured

func parse(format string, args ...any) object {
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), parsed); err != nil {
		panic(err)
	}
	parsed.SetNamespace("shop")
	return parsed
}

func deployment(tier string, port int) object {
	return parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {metadata: {labels: {tier: %s}},
  spec: {containers: [{name: app, ports: [{containerPort: %d}]}]}}}}`, tier, port)
}

func service(metadata, rest string) object {
	return parse("{apiVersion: v1, kind: Service, metadata: {name: web, %s}, spec: {selector: {tier: front}, ports: [{port: 80, targetPort: 8080}], %s}}", metadata, rest)
}

// stub is a run and its cluster, which holds fixed objects by resource.
type stub struct {
	ctx      context.Context
	settings tolerance.Settings
	objects  map[string][]object
	denied   []string
	skipped  string
	// listens is nil if the pods may not be asked.
	listens func() bool

	mu     sync.Mutex
	said   []string
	listed []string
}

// serving is a cluster in which the Service web has one endpoint.
func serving(t *testing.T) *stub {
	return &stub{ctx: t.Context(), objects: map[string][]object{
		"services": {service("", "")},
		"endpointslices": {parse(`{kind: EndpointSlice, metadata: {labels: {kubernetes.io/service-name: web}}, ports: [{port: 8080}],
  endpoints: [{targetRef: {name: web-a-1}}]}`)},
		"pods": {parse(`{kind: Pod, metadata: {name: web-a-1, labels: {tier: front, pod-template-hash: a},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-a, controller: true}]}}`)},
	}}
}

func (s *stub) Context() context.Context              { return s.ctx }
func (s *stub) Namespace() string                     { return "shop" }
func (s *stub) Operated(schema.GroupVersionKind) bool { return false }
func (s *stub) Waiting(string)                        {}
func (s *stub) Emit(event progress.Event)             { s.Warnf("%s", event.Message) }

func (s *stub) Limits() *tolerance.Limits {
	return &tolerance.Limits{Set: s.settings, Default: tolerance.Current()}
}

func (s *stub) Skips(ref progress.Ref, _ map[string]string) bool { return ref.String() == s.skipped }

func (s *stub) Listens(string, string, int32) (bool, error) {
	if s.listens == nil {
		return false, errors.New("forbidden")
	}
	return s.listens(), nil
}

func (s *stub) Warnf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.said = append(s.said, fmt.Sprintf(format, args...))
}

func (s *stub) List(resource schema.GroupVersionResource, _ string, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = append(s.listed, resource.Resource)
	list := &unstructured.UnstructuredList{}
	if slices.Contains(s.denied, resource.Resource) {
		return list, apierrors.NewForbidden(resource.GroupResource(), "", errors.New(`User "ci" cannot list`))
	}
	for _, o := range s.objects[resource.Resource] {
		list.Items = append(list.Items, *o.DeepCopy())
	}
	return list, nil
}

func (s *stub) Get(wanted manifest.Object) (object, error) {
	list, err := s.List(wanted.Mapping.Resource, "", metav1.ListOptions{})
	for _, o := range list.Items {
		if o.GetName() == wanted.GetName() {
			return &o, nil
		}
	}
	return nil, err
}

// deploy takes a guard through its steps, and gives all that it says. rollOut changes the cluster after the writes.
func (s *stub) deploy(dryRun DryRun, rollOut func(), changes ...wiring.Change) string {
	began := time.Now()
	g, err := NewGuard(s, &lookup.Cache{Reader: s}, changes)
	if err == nil {
		err = g.Admit(dryRun)
	}
	if err == nil {
		err = g.Recheck()
	}
	if err == nil {
		rollOut()
		err = g.Confirm()
	}
	return fmt.Sprintf("%s after %s: %v\n%s", progress.OutcomeOf(err), time.Since(began).Truncate(5*time.Second), err, strings.Join(s.said, "\n"))
}

func want(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(got) {
		t.Errorf("got %s\nwant %s", got, pattern)
	}
}

func asEstimated(progress.Ref) *apply.Result { return nil }

func TestOnlyACertainBreakIsRefused(t *testing.T) {
	rename := wiring.Change{Before: deployment("front", 8080), After: deployment("frontend", 8080)}
	replying := func(after object) DryRun {
		return func(progress.Ref) *apply.Result { return &apply.Result{Before: rename.Before, After: after} }
	}
	for name, c := range map[string]struct {
		adjust func(*stub)
		dryRun DryRun
		want   string
	}{
		"certain":            {nil, asEstimated, `^failed.*would lose its endpoints: it selects tier=front.*\(NoEndpoints\)\nthe change was not applied\n$`},
		"a webhook mends it": {nil, replying(deployment("front", 8080)), "^succeeded.*<nil>\n$"},
		"the dry run fails":  {nil, replying(nil), "^failed.*is losing its endpoints.*may lose its endpoints"},
		"skipped":            {func(s *stub) { s.skipped = "service/web" }, asEstimated, "^succeeded.*<nil>\n$"},
		"no permission":      {func(s *stub) { s.denied = []string{"services", "endpointslices"} }, asEstimated, "^succeeded.*<nil>\nmay not list services,[^\n]*$"},
		"no early failure":   {func(s *stub) { s.settings.NoFailFast = true }, asEstimated, "^failed after 0s.*has lost its endpoints.*may lose"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serving(t)
				if c.adjust != nil {
					c.adjust(s)
				}
				want(t, s.deploy(c.dryRun, func() { s.objects["pods"] = nil }, rename), c.want)
			})
		})
	}
}

func TestAPortGetsTimeToOpen(t *testing.T) {
	for name, c := range map[string]struct {
		declares int
		opensIn  time.Duration
		want     string
	}{
		"moved":             {9090, time.Hour, `^failed after 15s: service "web" has lost a port: .*9090; pod "web-a-1" refuses`},
		"moved, yet served": {9090, 6 * time.Second, "^succeeded after 5s"},
		"starts slowly":     {8080, 3 * time.Minute, "^succeeded after 3m.*Waiting for service .* to accept connections"},
		"never opens":       {8080, time.Hour, "^failed after 10m"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, opens := serving(t), time.Now()
				s.listens = func() bool { return !time.Now().Before(opens) }
				change := wiring.Change{Before: deployment("front", 8080), After: deployment("front", c.declares)}
				_ = unstructured.SetNestedField(change.After.Object, "new", "spec", "template", "metadata", "annotations", "version")
				want(t, s.deploy(asEstimated, func() { opens = opens.Add(c.opensIn) }, change), c.want)
			})
		})
	}
}

func TestLoadBalancer(t *testing.T) {
	const balancer, finalizer = "type: LoadBalancer", "finalizers: [service.kubernetes.io/load-balancer-cleanup]"
	event := func(source, kind, message string) object {
		return parse("{kind: Event, source: {component: %s}, type: %s, reason: Sync, message: %s}", source, kind, message)
	}
	withAddress := service(finalizer, balancer)
	_ = unstructured.SetNestedSlice(withAddress.Object, []any{map[string]any{"ip": "192.0.2.1"}}, "status", "loadBalancer", "ingress")
	for name, c := range map[string]struct {
		live   object
		events []object
		want   string
	}{
		"has its address": {withAddress, nil, "^succeeded after 0s: <nil>\n$"},
		"no controller":   {service("", balancer), []object{event("endpoint-controller", "Warning", "conflict"), event("kyverno", "Warning", "no team label")}, "^succeeded after 0s.*no controller has taken it up"},
		"by a finalizer":  {service(finalizer, balancer), nil, `^stalled after 20s: service "web" has got no address from its load balancer in 20s \(NoProgress\)`},
		"by its events": {service("", balancer), []object{event("metallb", "Warning", "no address left"), event("metallb", "Normal", "trying")},
			`^stalled after 20s: [^\n]*: Sync: no address left`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serving(t)
				s.objects["services"], s.objects["events"] = []object{c.live}, c.events
				written := service("annotations: {rollout-watch/stall-timeout: 20s}", balancer)
				want(t, s.deploy(asEstimated, func() {}, wiring.Change{Before: written, After: written}), c.want)
			})
		})
	}
}

func TestCronJob(t *testing.T) {
	for uses, warning := range map[string]string{
		"envFrom: [{secretRef: {name: db}}]":                              "",
		"envFrom: [{secretRef: {name: bd}}]":                              `cronjob "report" will not be able to start its pods: secret "bd" not found`,
		"envFrom: [{secretRef: {name: bd, optional: true}}]":              "",
		"env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: b}}}]": `.*: secret "db" has no key "b"`,
		"volumeMounts: [{name: picked}]":                                  `.*: secret "db" has no key "c"`,
		"envFrom: [{configMapRef: {name: forbidden}}]":                    "",
	} {
		s := serving(t)
		s.objects["secrets"], s.denied = []object{parse("{kind: Secret, metadata: {name: db}, data: {a: YQ==}}")}, []string{"configmaps"}
		cronJob := parse("{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}, spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: app, %s}],"+
			"volumes: [{name: picked, secret: {secretName: db, items: [{key: c}]}}]}}}}}}", uses)
		want(t, s.deploy(asEstimated, func() {}, wiring.Change{After: cronJob}), "^succeeded[^\n]*\n"+warning+"$")
	}
}

func TestWitness(t *testing.T) {
	for tier, pattern := range map[string]string{"front": "^<nil>$", "frontend": "has lost its endpoints.*tier=frontend"} {
		s := serving(t)
		s.objects["deployments"] = []object{deployment("front", 8080)}
		confirm := Witness(s, s, func() sets.Set[progress.Ref] { return sets.New(kube.RefOf(deployment("front", 8080))) })
		if slices.Sort(s.listed); len(slices.Compact(slices.Clone(s.listed))) != len(s.listed) {
			t.Errorf("a list was read twice: %v", s.listed)
		}
		if s.objects["deployments"] = []object{deployment(tier, 8080)}; tier != "front" {
			s.objects["pods"] = nil
		}
		want(t, fmt.Sprint(confirm()), pattern)
	}
}
