//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func serviceFor(selector string) runtime.Object {
	return lab.Object("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {" + selector + "}, ports: [{port: 80, targetPort: 8080}]}}")
}

func inTier(tier string) lab.Option {
	return func(w *lab.Workload) { w.Template.Labels["tier"] = tier }
}

func awaitEndpoint(ns *lab.Namespace) {
	ns.Eventually("the Service has an endpoint", func() bool {
		return strings.Contains(ns.Get("endpointslices", "{.items[*].endpoints[*].conditions.ready}"), "true")
	})
}

// neverEmpty fails the test if the Service "web" is without a ready endpoint at any moment of the deploy.
func neverEmpty(t *testing.T, ns *lab.Namespace, deploy func()) {
	t.Helper()
	awaitEndpoint(ns)
	client := ns.Client().DiscoveryV1().EndpointSlices(ns.Name)
	changes, err := client.Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer changes.Stop()
	deploy()
	// The watch has shown everything once it shows this label.
	ns.Kubectl("label", "service/web", "seen=all")
	for event := range changes.ResultChan() {
		slice, ok := event.Object.(*discoveryv1.EndpointSlice)
		if !ok || !slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return *e.Conditions.Ready }) {
			t.Fatalf("the Service was left without an endpoint: %v", event)
		}
		if slice.Labels["seen"] == "all" {
			return
		}
	}
	t.Fatal("the watch ended early")
}

const renamedTier = `service "web" would lose its endpoints: it selects tier=front, but deployment "web" gives its pods tier=frontend \(NoEndpoints\)`

func TestLabelRenameNeverEmptiesTheService(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(lab.Deployment("web", inTier("front")))
	ns.Apply(serviceFor("tier: front"))
	renamed := ns.Manifest(lab.Deployment("web", inTier("frontend")))
	neverEmpty(t, ns, func() {
		ns.Run("-f", renamed, "--dry-run=server").WantExit(0).WantStderr(`Warning: service "web" may lose its endpoints`)
		ns.Run("-f", renamed, "--rollback-on-failure").WantExit(1).WantStderr(renamedTier)
		ns.Run("-f", renamed, "--server-side", "--force-conflicts").WantExit(1).WantStderr(renamedTier)
	})
	if tier := ns.Get("deploy/web", "{.spec.template.metadata.labels.tier}"); tier != "front" {
		t.Errorf("the template has tier=%s", tier)
	}
	ns.Run("-f", renamed, "--skip", "svc/web").WantExit(0).WantNoOutput("Warning")
}

func TestLabelRenameNeverEmptiesTheServiceOfARelease(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	h.Chart(serviceFor("tier: front"), lab.Deployment("web", inTier("front")))
	h.Upgrade().WantExit(0).WantNoOutput("Warning")
	neverEmpty(t, h.Namespace, func() {
		h.Chart(serviceFor("tier: front"), lab.Deployment("web", inTier("frontend")))
		h.Upgrade("--atomic").WantExit(1).WantStderr(renamedTier)
		h.Want("the number of revisions", len(h.Records()), 1)

		h.Chart(serviceFor("tier: front"), lab.Deployment("web", inTier("frontend")), lab.Hook("pre-upgrade", lab.Settings("a")))
		h.Upgrade("--atomic").WantExit(1).WantStderr(renamedTier).WantOutput("rolled back to revision 1")

		h.Chart(serviceFor("tier: front"), lab.Deployment("shop", inTier("frontend")))
		h.Upgrade().WantExit(1).WantStderr("NoEndpoints", "tier=front")
	})
	h.Chart(serviceFor("tier: frontend"), lab.Deployment("web", inTier("frontend")))
	h.Upgrade().WantExit(0).WantNoOutput("Warning")
}

// Someone else has added a key to the selector, which shows only in the server's reply to the write.
func TestDisconnectionSeenAfterTheWriteIsRolledBackInTime(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	before := []runtime.Object{serviceFor("app: web"), lab.Deployment("web", inTier("front"))}
	after := []runtime.Object{serviceFor("app: web"), lab.Deployment("web", inTier("frontend"), lab.NeverReady())}
	const losing = `service "web" is losing its endpoints: it selects tier=front`
	h.Chart(before...)
	h.Upgrade().WantExit(0)
	h.Kubectl("patch", "service/web", "-p", `{"spec": {"selector": {"tier": "front"}}}`)
	neverEmpty(t, h.Namespace, func() {
		h.Chart(after...)
		// A chart's preflight has tried the Service, and so shows it before the write.
		h.Upgrade("--atomic").WantExit(1).WantStderr(renamedTier)
		h.Run("-f", h.Manifest(after...), "--rollback-on-failure").WantExit(1).WantStderr(losing).WantOutput("restored")
	})
}

func TestServiceThatNeedsALabelFromAnOperator(t *testing.T) {
	ns := lab.New(t)
	elect := func() { ns.Kubectl("label", "pods", "--all", "role=leader") }
	ns.Deploy(lab.Deployment("web"))
	ns.Apply(serviceFor("role: leader"))
	elect()
	awaitEndpoint(ns)

	run := ns.Start("-f", ns.Manifest(lab.Deployment("web", lab.Image(lab.V2)))).WaitFor(`Waiting for service "web" to have endpoints`)
	ns.Eventually("the old pod is gone", func() bool { return len(strings.Fields(ns.Get("pods", "{.items[*].metadata.name}"))) == 1 })
	elect()
	run.Wait().WantExit(0).WantNoOutput("Warning")

	ns.Run("restart", "deploy/web", "--grace=0").WantExit(1).WantStderr("has lost its endpoints: it selects role=leader")
}

func TestServiceFollowsAcrossWavesAndPruning(t *testing.T) {
	ns := lab.New(t)
	deploy := func(objects ...runtime.Object) *lab.Result {
		return ns.Run("-f", ns.Manifest(objects...), "--prune", "--applyset", "app")
	}
	deploy(serviceFor("app: blue"), lab.Deployment("blue")).WantExit(0)
	awaitEndpoint(ns)
	deploy(serviceFor("app: blue"), lab.Deployment("green")).WantExit(1).WantStderr(`deployment "blue".* is no longer in the manifest`)
	deploy(serviceFor("app: green"), lab.Deployment("green", lab.InWave("1"))).WantExit(0).WantNoOutput("Warning")
	deploy(lab.ConfigMap("settings", "a", "b")).WantExit(0).WantNoOutput("Warning")
}

func TestSwitchToAStartingDeploymentOutsideTheManifest(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(lab.Deployment("blue"))
	ns.Apply(serviceFor("app: blue"), lab.Deployment("green", lab.Gated(lab.Serve)))
	awaitEndpoint(ns)
	run := ns.Start("-f", ns.Manifest(serviceFor("app: green")), "--grace=0").WaitFor(`Waiting for service "web" to have endpoints`)
	ns.OpenGate()
	run.Wait().WantExit(0).WantNoOutput("Warning")
}

// onPort serves on a port, which it declares and is probed on.
func onPort(port int32) lab.Option {
	return func(w *lab.Workload) {
		lab.Script(fmt.Sprintf("trap exit TERM; httpd -f -p %d -h /www & wait", port))(w)
		w.Container().Ports = []corev1.ContainerPort{{ContainerPort: port}}
		w.Container().ReadinessProbe.HTTPGet.Port = intstr.FromInt32(port)
	}
}

func TestAPortThatMovesAwayFromItsService(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(serviceFor("app: web"), lab.Deployment("web", onPort(8080)))
	awaitEndpoint(ns)
	moved := ns.Manifest(serviceFor("app: web"), lab.Deployment("web", onPort(9090)))
	mayNotAsk := slices.DeleteFunc(lab.ExampleRules("watch", "apply"), func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods/proxy") })
	ns.As(mayNotAsk...).Run("-f", moved).WantExit(1).WantStderr("would lose a port.*declares only 9090", "was not applied")
	ns.Run("-f", moved, "--grace=0").WantExit(1).WantStderr("has lost a port: its port 80 targets 8080.* refuses the connection")
	ns.Run("-f", moved, "--grace=0").WantExit(1).WantStderr("does not serve.*refuses the connection")
}

func TestAReleaseKeepsItsPortAndTheBackendOfAnIngress(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(serviceFor("app: web"), lab.Deployment("web", onPort(8080)))
	h.Upgrade().WantExit(0)
	awaitEndpoint(h.Namespace)
	h.Kubectl("create", "ingress", "shop", "--rule=shop.test/=web:80")
	h.Chart(renumberedService(), lab.Deployment("web", onPort(8080)))
	h.Upgrade().WantExit(1).WantStderr(lostBackend)

	h.Chart(serviceFor("app: web"), lab.Deployment("web", onPort(9090)))
	h.Upgrade("--atomic", "--grace=0").WantExit(1).WantStderr("has lost a port.* refuses the connection").WantOutput("rolled back")
}

func renumberedService() runtime.Object {
	return lab.Object("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}")
}

const lostBackend = `ingress "shop" would lose its backend: it routes to port 80 of service "web"`

func TestAnIngressKeepsItsBackend(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(serviceFor("app: web"), lab.Deployment("web"))
	awaitEndpoint(ns)
	ns.Kubectl("create", "ingress", "shop", "--rule=shop.test/=web:80")
	renumbered := ns.Manifest(renumberedService())
	ns.Run("diff", "-f", renumbered).WantExit(1).WantStderr(lostBackend)
	ns.As(lab.ExampleRules("watch", "apply")...).Run("-f", renumbered).WantExit(1).WantStderr(lostBackend).WantNoOutput("may not list")
	ns.Run("-f", renumbered, "--skip", "ingress/shop").WantExit(0)
}

func TestALoadBalancerIsAwaitedOnceAControllerHasIt(t *testing.T) {
	ns := lab.New(t)
	balancer := lab.Object(`{apiVersion: v1, kind: Service, metadata: {name: web},
  spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}}`)
	app := ns.Manifest(balancer)
	ns.Run("-f", app).WantExit(0).WantStdout("no controller has taken it up")
	ns.Apply(lab.Object(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: web.1}, type: Warning, reason: AllocationFailed,
  message: no address left, involvedObject: {kind: Service, name: web, namespace: $NS, uid: %s}}`, ns.Get("service/web", "{.metadata.uid}"))))
	ns.Run("-f", app, "--stall-timeout=1s").WantExit(3).WantStderr("no address from its load balancer in 1s: AllocationFailed: no address left")

	run := ns.Start("-f", app).WaitFor("to get an address")
	ns.Kubectl("patch", "service/web", "--subresource=status", "--type=merge", "-p", `{"status": {"loadBalancer": {"ingress": [{"hostname": "shop.test"}]}}}`)
	run.Wait().WantExit(0)
}

func TestWiringNeedsNoPermissionAndNoRequestIfUnchanged(t *testing.T) {
	ns := lab.New(t)
	app := ns.Manifest(serviceFor("app: web"), lab.Deployment("web", lab.Idle()))
	earlierRole := append(lab.ExampleRules("watch"), lab.Allow("get create patch", "apps", "deployments"), lab.Allow("get create patch", "", "services"))
	ns.As(earlierRole...).Run("-f", app).WantExit(0).WantCount(1, "^Warning: may not list endpointslices")

	through, proxy := ns.Proxied()
	var lists atomic.Int32
	forward := lab.Fault(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) { next(w, r) })
	proxy.Inject(forward.Counted(&lists).When(func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/services") || strings.HasSuffix(r.URL.Path, "/endpointslices")
	}))
	through.Run("-f", app).WantExit(0)
	other := ns.Manifest(lab.Deployment("other", lab.Idle(), lab.UsesConfig("settings"), lab.Env("A", "b")))
	through.Run("-f", other, "--server-side").WantExit(0)
	through.Run("-f", other, "--server-side").WantExit(0)
	if n := lists.Load(); n != 0 {
		t.Errorf("an unchanged run made %d lists", n)
	}
	through.Run("-f", ns.Manifest(serviceFor("app: web"), lab.Deployment("web", lab.Idle(), lab.Image(lab.V2)))).WantExit(0)
	if n := lists.Load(); n != 2 {
		t.Errorf("a new image took %d lists, want 2", n)
	}
}

func TestSkipByName(t *testing.T) {
	ns := lab.New(t)
	app := ns.Manifest(lab.Deployment("web", lab.Idle()), lab.Deployment("bad", lab.Image(lab.NoSuchTag)))
	ns.Run("-f", app, "--skip", "bad").WantExit(2).WantStderr("TYPE/NAME").WantNoOutput("created")
	ns.Run("-f", app, "--skip", "deploy/bad", "--skip", "gadget/x").WantExit(0).WantOutput("--skip names it", `no resource type "gadget"`)
	ns.Run("deploy", "--all", "--skip", "deployments.apps/bad").WantExit(0).WantNoOutput(`"bad"`)
}
