package wiring

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

type object = *unstructured.Unstructured

func parse(format string, args ...any) object {
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), parsed); err != nil {
		panic(err)
	}
	return parsed
}

// app describes a workload. Its fields are pieces of YAML.
type app struct{ kind, name, labels, ports, image, container, sidecar, spec string }

func (a app) object() object {
	return parse(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {template: {metadata: {labels: {%s}},
  spec: {containers: [{name: app, image: %s, ports: [%s], %s}, %s]}}, %s}}`,
		cmp.Or(a.kind, "Deployment"), cmp.Or(a.name, "web"), cmp.Or(a.labels, front), cmp.Or(a.image, "v1"), cmp.Or(a.ports, http), a.container, a.sidecar, a.spec)
}

const (
	front   = "app: web, tier: front"
	renamed = "app: web, tier: frontend"
	http    = "{name: http, containerPort: 8080}"
	proxy   = "{name: proxy, containerPort: 4180}"
	toHTTP  = "ports: [{port: 80, targetPort: http}]"
)

func svc(selector, spec string) object {
	return parse("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {%s}, %s}}", selector, cmp.Or(spec, toHTTP))
}

// pod is one of the workload's, which may have more labels and ports than its template.
func (a app) pod(suffix string) corev1.Pod {
	name := cmp.Or(a.name, "web")
	kind, owner := cmp.Or(a.kind, "ReplicaSet"), name
	if a.kind == "" {
		owner += "-abc"
	}
	return kinds.As[corev1.Pod](parse(`{apiVersion: v1, kind: Pod, metadata: {name: %s-%s, labels: {pod-template-hash: abc, %s},
  ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, controller: true}]}, spec: {containers: [{ports: [%s]}]}}`,
		name, suffix, cmp.Or(a.labels, front), kind, owner, cmp.Or(a.ports, http)))
}

// cluster has one Service, whose endpoints are the named pods.
func cluster(service object, endpoints string, pods []corev1.Pod, workloads ...object) State {
	var slice discoveryv1.EndpointSlice
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: "web"}
	for name := range strings.FieldsSeq(endpoints) {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{TargetRef: &corev1.ObjectReference{Name: name}})
	}
	state := State{Read: map[List]bool{Services: true, EndpointSlices: true, Pods: true, Routes: true}, Pods: pods, Skips: byAnnotation}
	state.Workloads = map[schema.GroupKind][]object{{Group: "apps", Kind: "Deployment"}: workloads}
	if service != nil {
		state.Services = []corev1.Service{kinds.As[corev1.Service](service)}
		for _, port := range state.Services[0].Spec.Ports {
			number := targetOf(port).IntVal
			if len(pods) > 0 {
				number = NumberIn(&pods[0].Spec, port)
			}
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &number})
		}
	}
	state.Slices = []discoveryv1.EndpointSlice{slice}
	return state
}

// answering has the pod web-1 answer on some ports.
func answering(state State, answers map[int32]Answer) State {
	state.Answers = map[PodPort]Answer{}
	for port, answer := range answers {
		state.Answers[PodPort{"web-1", port}] = answer
	}
	return state
}

// predictionCase wants the worst prediction of a review, and a pattern for its reason and the warnings.
type predictionCase struct {
	changes []Change
	state   State
	want    Prediction
	says    string
}

func (c predictionCase) run(t *testing.T) {
	report := Review(c.changes, c.state)
	var worst Link
	for _, link := range report.Links {
		if link.Prediction > worst.Prediction {
			worst = link
		}
	}
	said := strings.Join(append(report.Warnings, worst.Reason), "\n")
	if worst.Prediction != c.want || !regexp.MustCompile(c.says).MatchString(said) {
		t.Errorf("got prediction %d (%s), want %d (%s)", worst.Prediction, said, c.want, c.says)
	}
}

func from(before, after app) Change { return Change{Before: before.object(), After: after.object()} }

func same(o object) Change { return Change{Before: o, After: o} }

func skipped(o object) object {
	o = o.DeepCopy()
	o.SetAnnotations(map[string]string{"skip": "true"})
	return o
}

func byAnnotation(_ progress.Ref, annotations map[string]string) bool {
	return annotations["skip"] != ""
}

func TestServiceToPods(t *testing.T) {
	web, service := app{}, svc(front, "")
	pods := []corev1.Pod{web.pod("1")}
	serving := cluster(service, "web-1", pods)
	with := func(more ...corev1.Pod) State { return cluster(service, "web-1", append(more, pods...)) }
	rename, upgrade := from(web, app{labels: renamed}), from(web, app{image: "v2"})
	reselect := func(selector, spec string) Change { return Change{Before: service, After: svc(selector, spec)} }
	green := app{name: "green", labels: "app: green"}
	leader := cluster(svc("app: web, role: leader", ""), "web-1", []corev1.Pod{app{labels: front + ", role: leader"}.pod("1")})
	db := app{kind: "StatefulSet", spec: "replicas: 3"}
	onePod := "statefulset.kubernetes.io/pod-name: web-2"
	perPod := cluster(svc(onePod, ""), "web-2", []corev1.Pod{app{kind: db.kind, labels: front + ", " + onePod}.pod("2")})
	operated := Change{After: parse("{apiVersion: example.com/v1, kind: Pool, metadata: {name: web}}"), Operated: true}
	terminating := cluster(svc(front, "publishNotReadyAddresses: true, "+toHTTP), "web-1", pods)
	terminating.Slices[0].Endpoints[0].Conditions = discoveryv1.EndpointConditions{Ready: new(true), Terminating: new(true)}
	unready := cluster(svc(front, "publishNotReadyAddresses: true, "+toHTTP), "web-1", pods)
	unready.Slices[0].Endpoints[0].Conditions = discoveryv1.EndpointConditions{Ready: new(true), Serving: new(false)}

	for name, c := range map[string]predictionCase{
		"label renamed":        {[]Change{rename, same(service)}, serving, Breaks, `selects tier=front, but deployment "web" gives its pods tier=frontend$`},
		"a new pod is there":   {[]Change{rename}, with(app{labels: renamed}.pod("2")), Breaks, "tier=frontend"},
		"label dropped":        {[]Change{from(web, app{labels: "app: web"})}, serving, Breaks, "no label tier"},
		"Service outside":      {[]Change{rename}, serving, Breaks, "tier=frontend"},
		"headless":             {[]Change{rename}, cluster(svc(front, "clusterIP: None"), "web-1", pods), Breaks, "tier"},
		"unready but listed":   {[]Change{rename}, unready, Breaks, "tier"},
		"selector mistyped":    {[]Change{same(web.object()), reselect("app: wbe", "")}, serving, Breaks, "app=wbe, but .* app=web"},
		"only the Service":     {[]Change{reselect("app: wbe", "")}, serving, Breaks, "app=wbe, which no pod has"},
		"port renamed":         {[]Change{from(web, app{ports: "{name: web, containerPort: 8080}"})}, serving, Breaks, `targets "http", but .* only "web"`},
		"port's protocol":      {[]Change{from(web, app{ports: "{name: http, containerPort: 8080, protocol: UDP}"})}, serving, Breaks, "8080/UDP"},
		"target mistyped":      {[]Change{reselect(front, "ports: [{port: 80, targetPort: htp}]")}, serving, Breaks, `"htp", which none of its pods`},
		"pruned":               {[]Change{{Before: web.object()}, same(service)}, serving, Breaks, "no longer in the manifest"},
		"replaced by another":  {[]Change{{Before: web.object()}, {After: app{name: "shop", labels: "app: web"}.object()}}, serving, Breaks, "no longer in the manifest"},
		"only a Job is left":   {[]Change{rename}, with(app{kind: "Job", name: "migrate"}.pod("1")), Breaks, "tier"},
		"only an idle canary":  {[]Change{rename, same(app{name: "canary", spec: "replicas: 0"}.object())}, serving, Breaks, "tier"},
		"new image":            {[]Change{upgrade}, serving, Holds, ""},
		"Recreate":             {[]Change{from(web, app{image: "v2", spec: "strategy: {type: Recreate}"})}, serving, Holds, ""},
		"renamed on both":      {[]Change{rename, reselect(renamed, "")}, serving, Holds, ""},
		"switch to a new one":  {[]Change{{After: green.object()}, reselect(green.labels, "")}, serving, Holds, ""},
		"switch to an outside": {[]Change{reselect(green.labels, "")}, cluster(service, "web-1", pods, green.object()), ShouldHold, ""},
		"others back it":       {[]Change{rename}, with(app{name: "web-canary"}.pod("1")), ShouldHold, ""},
		"label of an operator": {[]Change{upgrade}, leader, ShouldHold, "role=leader"},
		"label overwritten": {[]Change{from(app{labels: "app: web, role: standby"}, app{labels: "app: web, role: standby", image: "v2"})},
			leader, ShouldHold, "role=leader"},
		"label of a controller": {[]Change{from(db, app{kind: db.kind, spec: db.spec, image: "v2"})}, perPod, ShouldHold, "pod-name"},
		"injected sidecar": {[]Change{upgrade},
			cluster(svc(front, "ports: [{port: 80, targetPort: proxy}]"), "web-1", []corev1.Pod{app{ports: proxy}.pod("1")}), ShouldHold, "proxy"},
		"a replica to come":      {[]Change{from(app{kind: db.kind}, db), reselect(onePod, "")}, serving, ShouldHold, "pod-name"},
		"an outsider's replica":  {[]Change{reselect(onePod, "")}, cluster(service, "web-1", pods, db.object()), MayBreak, "pod-name"},
		"may label itself":       {[]Change{upgrade, reselect(front+", role: leader", "")}, serving, MayBreak, "role=leader"},
		"operator takes over":    {[]Change{{Before: web.object()}, same(service), operated}, serving, MayBreak, "no longer"},
		"scaled to zero":         {[]Change{from(web, app{spec: "replicas: 0"})}, serving, notRequired, ""},
		"successor lacks a port": {[]Change{from(web, app{spec: "replicas: 0"}), {After: app{name: "next", ports: proxy}.object()}}, serving, Breaks, `targets "http"`},
		"renamed, and to zero":   {[]Change{from(web, app{labels: renamed, spec: "replicas: 0"})}, serving, notRequired, ""},
		"its replica goes":       {[]Change{from(db, app{kind: db.kind, spec: "replicas: 2", image: "v2"})}, perPod, notRequired, ""},
		"switch to an idle one":  {[]Change{{After: app{name: "green", labels: green.labels, spec: "replicas: 0"}.object()}, reselect(green.labels, "")}, serving, notRequired, ""},
		"empty before":           {[]Change{rename}, cluster(service, "", pods), notRequired, ""},
		"only terminating":       {[]Change{rename}, terminating, notRequired, ""},
		"no selector":            {[]Change{rename}, cluster(svc("", ""), "web-1", pods), notRequired, ""},
		"becomes ExternalName":   {[]Change{rename, reselect(front, "type: ExternalName")}, serving, notRequired, ""},
		"removed with its pods":  {[]Change{{Before: web.object()}, {Before: service}}, serving, notRequired, ""},
		"left behind":            {[]Change{{Before: web.object()}}, serving, notRequired, ""},
		"skipped":                {[]Change{rename, same(skipped(service))}, serving, notRequired, ""},
		"paused":                 {[]Change{from(web, app{labels: renamed, spec: "paused: true"})}, serving, notRequired, ""},
		"OnDelete":               {[]Change{from(db, app{kind: db.kind, spec: db.spec + ", updateStrategy: {type: OnDelete}", labels: renamed})}, perPod, notRequired, ""},
		"a similar name":         {[]Change{rename}, cluster(service, "web-canary-1", []corev1.Pod{app{name: "web-canary"}.pod("1")}), notRequired, ""},
		"a new port":             {[]Change{reselect(front, "ports: [{name: a, port: 80, targetPort: http}, {name: b, port: 90, targetPort: x}]")}, serving, notRequired, ""},
	} {
		t.Run(name, c.run)
	}
}

func TestAnArgoRolloutOwnsItsPods(t *testing.T) {
	rollout := func(labels string) object {
		o := app{labels: labels}.object()
		o.SetGroupVersionKind(kinds.ArgoRollout.WithVersion("v1alpha1"))
		return o
	}
	pod := app{labels: front + ", rollouts-pod-template-hash: abc"}.pod("1")
	delete(pod.Labels, "pod-template-hash")
	rename := Change{Before: rollout(front), After: rollout(renamed), Operated: true}
	predictionCase{[]Change{rename}, cluster(svc(front, ""), "web-1", []corev1.Pod{pod}), MayBreak, "tier=frontend"}.run(t)

	upgrade := Change{Before: rollout(front), After: rollout(front + ", version: b"), Operated: true}
	steered := svc(front+", rollouts-pod-template-hash: abc", "")
	predictionCase{[]Change{upgrade}, cluster(steered, "web-1", []corev1.Pod{pod}), notRequired, "^$"}.run(t)
}

func TestBlueAndGreen(t *testing.T) {
	// swap scales the Service's workload to zero, and brings another up.
	swap := func(name, blue, green string, more ...Change) ([]Change, State) {
		old, service := app{labels: blue}, svc(blue, "")
		state := cluster(service, "web-1", []corev1.Pod{old.pod("1")})
		state.Services[0].Name, state.Slices[0].Labels[discoveryv1.LabelServiceName] = name, name
		return append(more, from(old, app{labels: blue, spec: "replicas: 0"}), Change{After: app{name: "next", labels: green}.object()}), state
	}
	serviceFor := func(name, selector string) Change {
		service := svc(selector, "")
		service.SetName(name)
		return Change{After: service}
	}
	const blue, green = "app: web, colour: blue", "app: web, colour: green"
	for name, c := range map[string]struct {
		service, blue, green string
		more                 []Change
		fails                bool
	}{
		"left on blue":           {"web", blue, green, nil, true},
		"green has a preview":    {"web", blue, green, []Change{serviceFor("web-preview", green)}, true},
		"by version":             {"web", "app: web, version: abc", "app: web, version: def", nil, true},
		"by name":                {"web", "app: web", "app: web-v2", nil, true},
		"blue's own Service":     {"web-blue", blue, green, nil, false},
		"another Service has it": {"web", blue, green, []Change{serviceFor("shop", green)}, false},
		"another program":        {"web", "app: web, tier: front", "app: worker, tier: front", nil, false},
		"another's green":        {"web", blue, "app: api, colour: green", nil, false},
	} {
		changes, state := swap(c.service, c.blue, c.green, c.more...)
		breaks := filter(Review(changes, state).Links, func(link Link) bool { return link.Prediction == Breaks })
		if len(breaks) > 0 != c.fails || c.fails && !strings.HasSuffix(breaks[0].Reason, `deployment "web" is scaled to zero`) {
			t.Errorf("%s: got %+v", name, breaks)
		}
	}
}

func TestFirstDeploy(t *testing.T) {
	empty, web, typo := cluster(nil, "", nil), Change{After: app{}.object()}, svc("app: web, tier: frnot", "")
	named := func(name string, o object) Change {
		o = o.DeepCopy()
		o.SetName(name)
		return Change{After: o}
	}
	updated := app{}.object()
	updated.SetGeneration(7)
	wrongPort := svc(front, "ports: [{port: 80}]")
	withWrongPort := cluster(wrongPort, "web-1", []corev1.Pod{app{}.pod("1")})
	for name, c := range map[string]predictionCase{
		"selector mistyped":   {[]Change{web, {After: typo}}, empty, ShouldBreak, "^it selects tier=frnot, but .* tier=front$"},
		"with a suffix":       {[]Change{web, named("web-svc", typo)}, empty, ShouldBreak, "frnot"},
		"a StatefulSet's own": {[]Change{{After: app{kind: "StatefulSet", spec: "serviceName: peers"}.object()}, named("peers", typo)}, empty, ShouldBreak, "frnot"},
		"tried again":         {[]Change{same(app{}.object()), same(typo)}, cluster(typo, "", nil), ShouldBreak, "frnot"},
		"empty for long":      {[]Change{same(updated), same(typo)}, cluster(typo, "", nil), notRequired, "^$"},
		"may label itself":    {[]Change{web, {After: svc("app: web, role: leader", "")}}, empty, MayBreak, "role=leader"},
		"for someone else":    {[]Change{web, named("metrics", typo)}, empty, notRequired, "matches no pod"},
		"its workload is off": {[]Change{{After: app{spec: "replicas: 0"}.object()}, {After: typo}}, empty, notRequired, "matches no pod"},
		"target mistyped":     {[]Change{web, {After: svc(front, "ports: [{port: 80, targetPort: htp}]")}}, empty, MayBreak, `"htp"`},
		"wrong number":        {[]Change{web, {After: wrongPort}}, empty, ShouldBreak, "^its port 80 targets 80, but"},
		"still refused":       {[]Change{same(updated), same(wrongPort)}, answering(withWrongPort, map[int32]Answer{80: Refused}), ShouldBreak, "targets 80"},
		"served undeclared":   {[]Change{same(updated), same(wrongPort)}, answering(withWrongPort, map[int32]Answer{80: Listening}), notRequired, "^$"},
		"headless":            {[]Change{web, {After: svc(front, "clusterIP: None, ports: [{port: 80}]")}}, empty, notRequired, "may lead nowhere"},
	} {
		t.Run(name, c.run)
	}
}

func TestServiceToContainer(t *testing.T) {
	to := func(port string) object { return svc(front, "ports: [{port: 80, targetPort: "+port+"}]") }
	probed := func(port int) string { return fmt.Sprintf("readinessProbe: {httpGet: {port: %d}}", port) }
	web, moved := app{}, app{ports: "{name: http, containerPort: 9090}"}
	mayNotAsk := cluster(to("8080"), "web-1", []corev1.Pod{web.pod("1")})
	open := answering(mayNotAsk, map[int32]Answer{8080: Listening, 80: Refused, 9000: Listening})
	retarget := func(port string) Change { return Change{Before: to("8080"), After: to(port)} }
	byName := answering(cluster(to("http"), "web-1", mayNotAsk.Pods), map[int32]Answer{8080: Listening})
	database := answering(cluster(svc(front, "ports: [{port: 5432, targetPort: 8080}]"), "web-1", mayNotAsk.Pods), map[int32]Answer{8080: Listening})
	leader := cluster(svc("role: leader", "ports: [{port: 80, targetPort: 8080}]"), "web-1", []corev1.Pod{app{labels: front + ", role: leader"}.pod("1")})
	leader.Answers = open.Answers
	configured := app{container: "envFrom: [{configMapRef: {name: settings}}]"}
	for name, c := range map[string]predictionCase{
		"port moves":             {[]Change{from(web, moved)}, open, ShouldBreak, `targets 8080, but .* only "http" \(9090\)`},
		"and may not be asked":   {[]Change{from(web, moved)}, mayNotAsk, Breaks, "9090"},
		"and never worked":       {[]Change{from(web, moved)}, answering(mayNotAsk, map[int32]Answer{8080: Refused}), Holds, ""},
		"but is still probed":    {[]Change{from(web, app{ports: moved.ports, container: probed(8080)})}, mayNotAsk, Holds, "^$"},
		"only the probe moves":   {[]Change{from(app{ports: " ", container: probed(8080)}, app{ports: " ", container: probed(9090)})}, open, ShouldBreak, "is probed on 9090"},
		"the declaration stays":  {[]Change{from(app{container: probed(8080)}, app{container: probed(9090)})}, open, ShouldHold, ""},
		"no longer declared":     {[]Change{from(web, app{ports: " "})}, mayNotAsk, Holds, "^$"},
		"and then it is asked":   {[]Change{from(web, app{ports: " "})}, open, ShouldHold, ""},
		"a new image is asked":   {[]Change{from(web, app{image: "v2"})}, open, ShouldHold, ""},
		"unless it is no HTTP":   {[]Change{from(web, app{image: "v2"})}, database, Holds, ""},
		"a name's number moves":  {[]Change{from(web, moved)}, byName, ShouldHold, ""},
		"target moves":           {[]Change{same(web.object()), retarget("80")}, open, Breaks, `only "http" \(8080\); pod "web-1" refuses`},
		"without the workload":   {[]Change{retarget("80")}, open, Breaks, `pod "web-1" refuses`},
		"by the hint alone":      {[]Change{same(web.object()), retarget("80")}, mayNotAsk, Breaks, "8080"},
		"to an undeclared port":  {[]Change{same(web.object()), retarget("9000")}, open, notRequired, ""},
		"with new configuration": {[]Change{same(configured.object()), retarget("80")}, open, ShouldBreak, "8080"},
		"behind an added label":  {[]Change{from(web, moved)}, leader, ShouldBreak, "9090"},
		"both move":              {[]Change{from(web, app{ports: moved.ports, container: probed(9090)}), retarget("9090")}, mayNotAsk, Holds, "^$"},
	} {
		t.Run(name, c.run)
	}
}

func TestAPortThatGoesOnPurpose(t *testing.T) {
	const metrics, grpc = "{name: metrics, containerPort: 9100}", "{name: grpc, containerPort: 9100}"
	serving := func(ports, declared string) State {
		return cluster(svc(front, "ports: ["+ports+"]"), "web-1", []corev1.Pod{app{ports: http + ", " + declared}.pod("1")})
	}
	sidecar := func(port string) app { return app{sidecar: "{name: side, ports: [" + port + "]}"} }
	const toWeb, toMetrics, toGRPC = "{name: http, port: 80, targetPort: http}", "{name: metrics, port: 9100, targetPort: metrics}", "{name: grpc, port: 9100, targetPort: grpc}"
	both, removed := serving(toWeb+", "+toMetrics, metrics), from(sidecar(metrics), app{})
	const warning = "goes on serving, but not on every port"
	for name, c := range map[string]predictionCase{
		"exporter removed":   {[]Change{removed}, both, Holds, warning},
		"by number":          {[]Change{removed}, serving(toWeb+", {name: other, port: 9100}", metrics), Holds, warning},
		"metrics turned off": {[]Change{from(app{ports: http + ", " + metrics}, app{})}, both, Holds, warning},
		"another sidecar":    {[]Change{from(sidecar(grpc), app{})}, serving(toWeb+", "+toGRPC, grpc), Holds, warning},
		"the only port":      {[]Change{removed}, serving(toMetrics, metrics), Breaks, `"metrics"`},
		"a route uses it":    {[]Change{removed, same(ingress("name: web, port: {name: metrics}"))}, both, Breaks, `"metrics"`},
		"only renamed":       {[]Change{from(sidecar(metrics), sidecar("{name: prom, containerPort: 9100}"))}, both, Breaks, `"metrics"`},
		"the main port goes": {[]Change{from(sidecar(grpc), app{})}, serving(toGRPC+", "+toWeb, grpc), Breaks, `"grpc"`},
		"the app drops one":  {[]Change{from(app{ports: http + ", " + grpc}, app{})}, serving(toWeb+", "+toGRPC, grpc), Breaks, `"grpc"`},
	} {
		t.Run(name, c.run)
	}
}

func ingress(backend string) object {
	return parse("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{http: {paths: [{backend: {service: {%s}}}]}}]}}", backend)
}

func httpRoute(backends string) object {
	return parse("{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: a}, spec: {rules: [{backendRefs: [%s]}]}}", backends)
}

func TestRouteToService(t *testing.T) {
	on := func(name string, port int) object {
		return svc(front, fmt.Sprintf("ports: [{name: %s, port: %d, targetPort: http}]", name, port))
	}
	service, pods := on("http", 80), []corev1.Pod{app{}.pod("1")}
	serving := cluster(service, "web-1", pods)
	outside := func(route object) State {
		state := serving
		state.Routes = []object{route}
		return state
	}
	byNumber, byName, route := ingress("name: web, port: {number: 80}"), ingress("name: web, port: {name: http}"), httpRoute("{name: web, port: 80}")
	renumber, rename := Change{Before: service, After: on("http", 8080)}, Change{Before: service, After: on("web", 80)}
	other := func(selector string) Change {
		shop := svc(selector, "")
		shop.SetName("shop")
		return Change{After: shop}
	}
	toShop := Change{Before: byNumber, After: ingress("name: shop, port: {number: 80}")}
	split := func(weight int) Change {
		return Change{Before: route, After: httpRoute(fmt.Sprintf("{name: web, port: 80}, {name: shop, port: 80, weight: %d}", weight))}
	}
	for name, c := range map[string]predictionCase{
		"port renumbered":       {[]Change{renumber, same(byNumber)}, serving, Breaks, `^it routes to port 80 of service "web", which has no such port`},
		"port renamed":          {[]Change{rename, same(byName)}, serving, Breaks, "port http of"},
		"an HTTPRoute":          {[]Change{renumber, same(route)}, serving, Breaks, "port 80 of"},
		"a route outside":       {[]Change{renumber}, outside(byNumber), Breaks, "port 80 of"},
		"it goes by the name":   {[]Change{renumber}, outside(byName), notRequired, "^$"},
		"both change":           {[]Change{renumber, {Before: byNumber, After: ingress("name: web, port: {number: 8080}")}}, serving, notRequired, "^$"},
		"the route goes too":    {[]Change{renumber, {Before: byNumber}}, outside(byNumber), notRequired, "^$"},
		"skipped":               {[]Change{renumber, same(skipped(byNumber))}, serving, notRequired, "^$"},
		"it did not work":       {[]Change{renumber, same(byNumber)}, cluster(service, "", pods), notRequired, "has no such port"},
		"a new route":           {[]Change{renumber, {After: byNumber}}, serving, notRequired, "has no such port"},
		"Service renamed":       {[]Change{{Before: service}, other(front)}, outside(byNumber), Breaks, "no longer in the manifest"},
		"Service deleted":       {[]Change{{Before: service}}, outside(byNumber), notRequired, "no longer in the manifest"},
		"backend mistyped":      {[]Change{toShop}, serving, Breaks, `"shop", which does not exist`},
		"moved to a good one":   {[]Change{toShop, other(front), same(app{}.object())}, serving, Holds, "^$"},
		"moved to an empty one": {[]Change{toShop, other("app: shpo")}, serving, Breaks, "app=shpo"},
		"a share goes nowhere":  {[]Change{split(10)}, serving, Breaks, `"shop"`},
		"no share yet":          {[]Change{split(0)}, serving, notRequired, "^$"},
	} {
		t.Run(name, c.run)
	}
}

func TestOnlyAMismatchNeedsMoreThanTheServices(t *testing.T) {
	web, service := app{container: "readinessProbe: {httpGet: {port: http}}"}, svc(front, "")
	newImage := web
	newImage.image = "v2"
	state := cluster(service, "web-1", []corev1.Pod{web.pod("1")})
	state.Read, state.Pods = map[List]bool{Services: true, EndpointSlices: true}, nil
	for name, c := range map[string]struct {
		changes []Change
		state   State
		want    string
	}{
		"unchanged":       {[]Change{same(web.object()), same(service)}, State{Skips: byAnnotation}, "[] []"},
		"at first":        {[]Change{from(web, newImage)}, State{Skips: byAnnotation}, "[endpointslices services] []"},
		"a new image":     {[]Change{from(web, newImage)}, state, "[] []"},
		"without a probe": {[]Change{from(app{}, app{image: "v2"})}, state, "[] [{web-1 8080}]"},
		"a new label":     {[]Change{from(web, app{labels: renamed})}, state, "[pods] []"},
		"another port":    {[]Change{{Before: service, After: svc(front, "ports: [{port: 81, targetPort: http}]")}}, state, "[ingresses and httproutes] []"},
	} {
		needs := Review(c.changes, c.state).Needs
		if got := fmt.Sprint(sets.List(needs.Lists), needs.Ports.UnsortedList()); got != c.want {
			t.Errorf("%s: needs %s, want %s", name, got, c.want)
		}
	}
}

func TestWarnings(t *testing.T) {
	web, service := Change{After: app{}.object()}, Change{After: svc(front, "")}
	added := func(format string, args ...any) Change { return Change{After: parse(format, args...)} }
	ingress := func(backend string) Change { return Change{After: ingress(backend)} }
	route := func(backend string) Change { return Change{After: httpRoute("{" + backend + "}")} }
	autoscaler := func(target string) Change {
		return added(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}}`, target)
	}
	budget := func(least string) Change {
		return added("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: %s, selector: {matchLabels: {app: web}}}}", least)
	}
	cronJob := func(image string) Change {
		return added("{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: %q}]}}}}}}", image)
	}
	shop := Change{After: app{name: "shop"}.object()}
	byNumber := Change{After: svc(front, "ports: [{port: 80, targetPort: 8000}]")}
	for name, c := range map[string]struct {
		changes []Change
		want    string
	}{
		"healthy":               {[]Change{web, service, ingress("name: web, port: {number: 80}"), route("name: web, port: 80"), autoscaler("web"), budget("2")}, ""},
		"selects nothing":       {[]Change{shop, {After: svc("app: wbe", "")}}, "matches no pod: it selects app=wbe"},
		"selects an outsider":   {[]Change{{After: svc("app: other", "")}}, ""},
		"selects one replica":   {[]Change{{After: app{kind: "StatefulSet"}.object()}, {After: svc("statefulset.kubernetes.io/pod-name: web-0", "")}}, ""},
		"has no selector":       {[]Change{{After: svc("", "")}}, ""},
		"skipped":               {[]Change{{After: skipped(svc("app: wbe", ""))}}, ""},
		"undeclared port":       {[]Change{shop, byNumber}, `targets 8000, but deployment "shop" declares only "http" \(8080\)`},
		"no port declared":      {[]Change{{After: app{ports: " "}.object()}, byNumber}, ""},
		"Ingress, no Service":   {[]Change{ingress("name: wbe, port: {number: 80}")}, `service "wbe", which does not exist`},
		"Ingress, no port":      {[]Change{web, service, ingress("name: web, port: {name: https}")}, "port https of"},
		"Ingress to an action":  {[]Change{ingress("name: redirect, port: {name: use-annotation}")}, ""},
		"Ingress, ExternalName": {[]Change{{After: svc("", "type: ExternalName")}, ingress("name: web, port: {number: 443}")}, ""},
		"route, no Service":     {[]Change{route("name: wbe, port: 80")}, `httproute "a" routes to service "wbe"`},
		"route, no port":        {[]Change{web, service, route("name: web, port: 81")}, "port 81 of"},
		"route to elsewhere":    {[]Change{route("name: wbe, namespace: other"), route("name: wbe, kind: Bucket")}, ""},
		"no target":             {[]Change{web, autoscaler("wbe")}, `deployment "wbe", which does not exist`},
		"target outside":        {[]Change{autoscaler("other")}, ""},
		"budget too high":       {[]Change{web, budget("2")}, "minAvailable is 2, but .* come to 1"},
		"budget as a share":     {[]Change{web, budget("100%")}, ""},
		"image does not parse":  {[]Change{cronJob("app:${TAG}")}, `"app:\${TAG}"`},
		"image with a digest":   {[]Change{cronJob("registry.lab:5000/app:v1@sha256:" + strings.Repeat("a", 64))}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := strings.Join(Review(c.changes, cluster(nil, "", nil, app{name: "other", labels: "app: other"}.object())).Warnings, "\n")
			if (got == "") != (c.want == "") || !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func worstOf(links []Link, state State) (worst Status) {
	results, _ := Check(links, state)
	for _, result := range results {
		worst = max(worst, result.Status)
	}
	return worst
}

func TestCheckListening(t *testing.T) {
	service := svc(front, "ports: [{port: 80, targetPort: 8080}]")
	state := cluster(service, "web-1", []corev1.Pod{app{}.pod("1")})
	linksFor := func(after app) []Link {
		return Review([]Change{from(app{}, after)}, answering(state, map[int32]Answer{8080: Listening})).Links
	}
	moved, undeclared := linksFor(app{ports: "{containerPort: 9090}"}), linksFor(app{ports: " "})
	first := Review([]Change{{After: app{ports: "{containerPort: 9090}"}.object()}, {After: service}}, cluster(nil, "", nil)).Links
	for name, c := range map[string]struct {
		links  []Link
		answer Answer
		want   Status
	}{
		"moved, and refuses":       {moved, Refused, Broken},
		"moved, but still listens": {moved, Listening, Working},
		"moved, and out of reach":  {moved, Unreachable, Broken},
		"undeclared, and refuses":  {undeclared, Refused, Broken},
		"undeclared, out of reach": {undeclared, Unreachable, Working},
		"new, and refuses":         {first, Refused, Broken},
		"new, and out of reach":    {first, Unreachable, Working},
	} {
		if got := worstOf(c.links, answering(state, map[int32]Answer{8080: c.answer})); got != c.want {
			t.Errorf("%s: got status %d, want %d", name, got, c.want)
		}
	}
}

func TestCheckEndpoints(t *testing.T) {
	service, web := svc(front, ""), app{}
	before := cluster(service, "web-1", []corev1.Pod{web.pod("1")})
	shop := app{name: "shop"}
	links := Review([]Change{{Before: web.object()}, {After: shop.object()}}, before).Links
	for name, c := range map[string]struct {
		state State
		want  Status
	}{
		"has an endpoint":       {cluster(service, "shop-1", []corev1.Pod{shop.pod("1")}), Working},
		"pod not ready":         {cluster(service, "", []corev1.Pod{shop.pod("1")}), Starting},
		"pod not made yet":      {cluster(service, "", nil, shop.object()), Starting},
		"autoscaled to zero":    {cluster(service, "", nil, app{name: "shop", spec: "replicas: 0"}.object()), Working},
		"Service deleted":       {cluster(nil, "", nil), Working},
		"only what is pruned":   {cluster(service, "web-1", before.Pods, web.object()), Broken},
		"slice is out of date":  {cluster(service, "shop-1", []corev1.Pod{app{name: "shop", labels: renamed}.pod("1")}), Broken},
		"pod without the port":  {cluster(service, "shop-1", []corev1.Pod{app{name: "shop", ports: proxy}.pod("1")}), Broken},
		"pointed at other pods": {cluster(svc(renamed, ""), "shop-1", []corev1.Pod{app{name: "shop", labels: renamed}.pod("1")}), Working},
	} {
		if got := worstOf(links, c.state); got != c.want {
			t.Errorf("%s: got status %d, want %d", name, got, c.want)
		}
	}
}

func TestApplying(t *testing.T) {
	none := &unstructured.Unstructured{}
	web, patched := app{}.object(), app{labels: front + ", team: a", spec: "replicas: 4"}.object()
	for name, c := range map[string]struct {
		live, applied, manifest object
		// want is the labels and replicas afterwards, or empty for no change.
		want string
	}{
		"unchanged":                 {web.DeepCopy(), web, web, ""},
		"unchanged, server-side":    {web.DeepCopy(), none, web, ""},
		"others' additions stay":    {patched, web, web, ""},
		"and outlive a change":      {patched, web, app{labels: "app: web"}.object(), "map[app:web team:a] 4"},
		"dropped, server-side":      {web, none, app{labels: "app: web"}.object(), "map[app:web] 1"},
		"an edit by hand is undone": {app{labels: renamed}.object(), web, web, "map[app:web tier:front] 1"},
	} {
		got := ""
		if change := Applying(c.live, c.applied, c.manifest); change.touched() {
			after := templateOf(change.After)
			got = fmt.Sprint(after.Labels, " ", after.replicas)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
