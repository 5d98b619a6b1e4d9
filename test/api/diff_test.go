//go:build e2e

package api

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func diffOf(t *testing.T, run *lab.Result) *progress.Diff {
	t.Helper()
	d := lab.FinalResult(run).Diff
	if d == nil {
		run.Fatalf("the result has no diff")
	}
	return d
}

func requesting(cpu string) lab.Option {
	return func(w *lab.Workload) {
		w.Container().Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	}
}

func TestDiffShowsChangesAndTheirMeaning(t *testing.T) {
	ns := lab.New(t)
	prune := []string{"--prune", "--applyset=set"}
	kept := lab.ConfigMap("kept", "k", "v")
	kept.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	ns.Run(append(prune, "-f", ns.Manifest(
		lab.Deployment("web", lab.Idle(), lab.Env("TOKEN", "old-"+lab.SecretMarker)), lab.Deployment("reader", lab.Idle(), lab.UsesConfig("site")),
		lab.ConfigMap("site", "conf", "a\nb\nc\n"), lab.Secret("login", "password", "old-"+lab.SecretMarker), lab.Claim("data"), kept,
	))...).WantExit(0)
	ns.Kubectl("scale", "deploy/reader", "--replicas=1")
	ns.Kubectl("wait", "deploy/reader", "--for=jsonpath={.status.replicas}=1")

	args := append([]string{"diff", "-f", ns.Manifest(
		lab.Deployment("web", lab.Replicas(2), lab.Image(lab.V2), lab.Env("TOKEN", lab.SecretMarker)), lab.Deployment("reader", lab.Idle(), lab.UsesConfig("site")),
		lab.ConfigMap("site", "conf", "a\nB\nc\n"), lab.Secret("login", "password", lab.SecretMarker), lab.ConfigMap("new", "k", "v"),
	)}, prune...)
	ns.Run(append(args, "--exit-code", "--report=markdown=comment.md")...).WantExit(7).WantStdout(
		`^~ deployment.apps/web changed$`,
		`containers\[app\].image: "registry.lab/app:v1" -> "registry.lab/app:v2"$`,
		`env\[TOKEN\].value changed \(value hidden\)$`, `data.password changed \(value hidden\)$`,
		`^ +a\n- +b\n\+ +B\n +c$`,
		`^\+ configmap/new created$`, `^- persistentvolumeclaim/data pruned$`, `^= configmap/kept kept: `,
		`deployment "web" scales from 0 to 2 pods`, `deployment "reader" is left without pods`,
		`deployment "reader" loses what "kubectl" set: spec.replicas$`,
		`configmap "site" changes, but the pods of deployment "reader" are not restarted`,
		`persistentvolumeclaim "data" is deleted, and with it its data`,
		`^1 created, 4 changed, 1 pruned, 1 kept; no failure foreseen$`,
	).WantNoOutput("last-applied", "managedFields", "generation")
	if comment := ns.Read("comment.md"); !strings.Contains(comment, "```diff\n~ ") {
		t.Errorf("the report has no diff block:\n%s", comment)
	}
	lab.WantNoLeak(ns, 0, args...)
}

func TestDiffNamesAnUndoThatItWouldOverwrite(t *testing.T) {
	ns := lab.New(t)
	ns.Run("-f", ns.Manifest(lab.Deployment("web", lab.Idle()))).WantExit(0)
	next := ns.Manifest(lab.Deployment("web", lab.Idle(), lab.Image(lab.V2)))
	ns.Run("-f", next).WantExit(0)
	ns.Run("undo", "deploy/web").WantExit(0)
	ns.Run("diff", "-f", next).WantExit(0).WantStdout(`loses what an earlier undo or scale set: .*image$`)
}

func TestDiffAsksTheRegistryWithThePullSecrets(t *testing.T) {
	ns := lab.New(t)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "right" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer registry.Close()
	host := registry.Listener.Addr().String()
	web := lab.Deployment("web", lab.Image(host+"/app:v9"), func(w *lab.Workload) {
		w.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}}
	})
	login := lab.Secret("pull", corev1.DockerConfigJsonKey, `{"auths": {"`+host+`": {"username": "u", "password": "right"}}}`)
	ns.Run("diff", "--check-images", "-f", ns.Manifest(web, login)).WantExit(1).WantStderr(`\(ImageNotFound\)`)
	ns.Run("diff", "--check-images", "-f", ns.Manifest(web)).WantExit(1).WantStderr(`\(ImagePullDenied\)`)
	operated := lab.Job("login", "true", lab.Image(host+"/job:v1"), func(w *lab.Workload) {
		w.Template.Spec.ServiceAccountName = "runner"
		w.Container().ImagePullPolicy = corev1.PullNever
	})
	runner := lab.Object("{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}")
	ns.Run("diff", "--check-images", "-f", ns.Manifest(web, operated, runner)).WantExit(0).WantOutput(`job "login" may supply it`)
}

func TestDiffForeseesFailures(t *testing.T) {
	surgeOnly := func(d *appsv1.Deployment) *appsv1.Deployment {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
		return d
	}
	recreating := func(d *appsv1.Deployment) *appsv1.Deployment {
		d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		return d
	}
	web := func(options ...lab.Option) *appsv1.Deployment { return lab.Deployment("web", options...) }
	needsKey := func(w *lab.Workload) {
		w.Container().Env = []corev1.EnvVar{{Name: "A", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "site"}, Key: "other"}}}}
	}
	usesClaim := func(w *lab.Workload) {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
		w.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	}
	classless := lab.Claim("data")
	classless.Spec.StorageClassName = new("no-such-class")
	asRunner := func(w *lab.Workload) { w.Template.Spec.ServiceAccountName = "runner" }
	runner := lab.Object("{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}")
	type objects = []runtime.Object

	for name, c := range map[string]struct {
		given, manifest objects
		exit            int
		says            string
	}{
		"refused object":       {nil, objects{web(lab.RefusedByServer())}, 1, `error: .*it would be refused: .*spec.replicas`},
		"immutable field":      {objects{web()}, objects{lab.WithOtherSelector(web())}, 1, `field is immutable`},
		"missing account":      {nil, objects{web(asRunner)}, 1, `serviceaccount "runner" not found.*\(ReplicaFailure\)`},
		"planned account":      {nil, objects{web(asRunner), runner}, 0, `no failure foreseen$`},
		"missing secret":       {nil, objects{web(lab.EnvFromSecret("db"))}, 1, `secret "db" not found.*\(MissingConfig\)`},
		"secret a job makes":   {nil, objects{web(lab.EnvFromSecret("db")), lab.Job("make", "true", asRunner), runner}, 0, `Warning: .*job "make" may supply it`},
		"no pods to miss it":   {nil, objects{web(lab.EnvFromSecret("db"), lab.Idle())}, 0, `no failure foreseen$`},
		"missing key":          {nil, objects{web(needsKey), lab.ConfigMap("site", "k", "v")}, 1, `configmap "site" has no key "other"`},
		"missing claim":        {nil, objects{web(usesClaim)}, 1, `persistentvolumeclaim "data" not found`},
		"missing class":        {nil, objects{web(usesClaim), classless}, 1, `storageclass "no-such-class".*\(VolumeUnavailable\)`},
		"invalid image":        {nil, objects{web(lab.Image("App:v1"))}, 1, `\(InvalidImageName\)`},
		"no node":              {nil, objects{web(requesting("500"))}, 0, `Warning: .*an autoscaler may add a node \(Unschedulable\)`},
		"quota for some pods":  {objects{lab.Quota(2)}, objects{web(lab.Replicas(3))}, 1, `exceeded quota: team: the deploy needs pods=3 more`},
		"quota that is raised": {objects{lab.Quota(0)}, objects{web(), lab.Quota(1)}, 0, `no failure foreseen$`},
		"quota without surge":  {objects{lab.Quota(1), web()}, objects{surgeOnly(web(lab.Image(lab.V2)))}, 1, `its first new pod needs pods=1`},
		"quota that is freed":  {objects{lab.Quota(1), recreating(web())}, objects{recreating(web(lab.Image(lab.V2)))}, 0, `(?s)rolls out 1 new pod.*is down meanwhile.*no failure foreseen$`},
		"probe port": {nil, objects{web(func(w *lab.Workload) { w.Container().ReadinessProbe.HTTPGet.Port = intstr.FromString("nope") })},
			1, `port name "nope".*\(ProbeFailing\)`},
		"limit range": {objects{lab.Object("{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, min: {cpu: '1'}}]}}")},
			objects{web(requesting("100m"))}, 1, `its pods would be refused: minimum cpu usage`},
	} {
		t.Run(name, func(t *testing.T) {
			ns := lab.New(t)
			for _, object := range c.given {
				ns.Apply(object)
				switch object.(type) {
				case *corev1.ResourceQuota:
					ns.Kubectl("wait", "quota/team", "--for=jsonpath={.status.used.pods}")
				case *appsv1.Deployment:
					ns.AwaitPod("a pod", func(corev1.Pod) bool { return true })
				}
			}
			ns.Run("diff", "-f", ns.Manifest(c.manifest...)).WantExit(c.exit).WantOutput(c.says)
		})
	}
}

func TestDiffForeseesAServiceBeingCutOff(t *testing.T) {
	ns := lab.New(t)
	service := func(app string) runtime.Object {
		return lab.Object("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: " + app + "}, ports: [{port: 8080}]}}")
	}
	ns.Apply(service("web"), lab.Deployment("web"), lab.Object(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
		metadata: {name: web, labels: {kubernetes.io/service-name: web}}, ports: [{port: 8080}],
		endpoints: [{addresses: [10.1.1.1], conditions: {ready: true}, targetRef: {kind: Pod, name: web-1-a}}]}`))
	ns.Run("diff", "-f", ns.Manifest(service("wbe"), lab.Deployment("web"))).WantExit(1).WantStderr(`service "web" would lose its endpoints.*\(NoEndpoints\)`)
}

func TestDiffListsWhatItMayNotCheck(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", lab.Idle()))
	reader := ns.As(lab.Allow("get", "apps", "deployments"))
	app := ns.Manifest(lab.Deployment("web", lab.Image(lab.V2), lab.EnvFromSecret("db")), lab.Secret("login", "k", "v"))
	reader.Run("diff", "-f", app).WantExit(0).WantStdout(
		`image: "registry.lab/app:v1" -> "registry.lab/app:v2"`, `^\? secret/login unknown`,
		`^Not checked: .*its write cannot be tried`, `^Not checked: whether secret "db" exists`, `^Not checked: whether pods are admitted`,
	).WantNoOutput("^error", "dnsPolicy")
}

func TestStrictPreflightChangesNothing(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	broken := []runtime.Object{lab.Settings("1"), lab.Deployment("web", lab.EnvFromSecret("db"))}
	h.Chart(broken...)
	h.Run("-f", h.Manifest(broken...), "--preflight=strict").WantExit(2).WantStderr(`nothing was changed`, `secret "db" not found`)
	h.Upgrade("--preflight=strict").WantExit(2).WantStderr(`nothing was changed`, `secret "db" not found`)
	h.WantHistory("")
	h.Want("the ConfigMap exists", h.Exists("configmaps", "settings"), false)
	h.Run("-f", h.Manifest(broken...), "--check-images").WantExit(2).WantStderr(`needs --preflight=strict`)

	h.Chart(lab.Settings("1"), lab.Deployment("web", lab.Idle()))
	h.Upgrade("--preflight=strict").WantExit(0)
	h.WantHistory("1:deployed")
	h.Run("-f", h.Manifest(lab.Deployment("other", lab.Idle())), "--preflight=strict").WantExit(0).WantStdout("other created")
}

func TestDiffStoresNothing(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	h.Run("-f", h.Manifest(lab.Deployment("web", lab.Idle()), lab.Deployment("api", lab.Idle()), lab.ConfigMap("old", "k", "v")), "--prune", "--applyset=set").WantExit(0)
	h.Chart(lab.Settings("1"), lab.Deployment("shop", lab.Idle()), lab.Deployment("cart", lab.Idle()), lab.Secret("old", "k", "v"))
	h.Upgrade().WantExit(0)
	h.Chart(lab.Settings("2"), lab.Deployment("shop"), lab.WithOtherSelector(lab.Deployment("cart")), lab.Hook("pre-upgrade", lab.Job("migrate", "true")))
	audited, requests := h.Audited()

	app := h.Manifest(lab.Deployment("web"), lab.WithOtherSelector(lab.Deployment("api")), lab.Job("new", "true"))
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		audited.Run("diff", "-f", app, mode, "--prune", "--applyset=set", "--recreate", "--restart", "--change-cause=x", "--pre-check=false").
			WantExit(0).WantStdout(`api recreated`, `configmap/old pruned`, `spec.replicas: 0 -> 1`, `restartedAt`)
		audited.Run("helm", "diff", "app", "./chart", mode, "--restart", "--delete-before=deployment:app=cart", "--atomic").
			WantStdout(`secret/old pruned`, `job "migrate" runs as a pre-upgrade hook`, `gets revision 2`)
	}
	audited.Run("helm", "diff", "--install", "--create-namespace", "other", "./chart", "-n", h.Name+"-new").WantExit(0).WantStdout(`namespace/.* created`)

	dryRuns := 0
	for _, line := range requests() {
		var request struct{ Verb, RequestURI string }
		h.Must(json.Unmarshal([]byte(line), &request))
		switch {
		case request.Verb == "get" || request.Verb == "list":
		case strings.Contains(request.RequestURI, "dryRun=All"):
			dryRuns++
		case request.Verb == "delete":
			// Its dry run is in the body, which the log leaves out. The objects are looked at below.
		default:
			t.Errorf("diff sent %s %s", request.Verb, request.RequestURI)
		}
	}
	if dryRuns == 0 {
		t.Error("the log has no dry run, so it proves nothing")
	}
	h.WantField("configmap/old", "{.metadata.name}{.metadata.deletionTimestamp}", "old")
	h.WantField("deploy/api", "{.metadata.name}{.metadata.deletionTimestamp}", "api")
	h.WantHistory("1:deployed")
}

func TestDiffPairsGeneratedConfiguration(t *testing.T) {
	ns := lab.New(t)
	ns.Write("web.yaml", lab.YAML(lab.Deployment("web", lab.Idle(), lab.UsesConfig("settings"))))
	overlay := func(host string) {
		ns.Write("kustomization.yaml", "resources: [web.yaml]\nconfigMapGenerator: [{name: settings, literals: [PORT=5432, HOST="+host+"]}]\n")
	}
	overlay("prod-db")
	ns.Run("diff", "-k", ".").WantExit(0).WantStdout(`^\+ configmap/settings-\w+ created$`).WantNoOutput("prod-db")
	ns.Run("diff", "-k", ".", "-v").WantExit(0).WantStdout(`^\+ +data.HOST: "prod-db"$`)
	ns.Run("diff", "-k", ".", "-o", "json").WantExit(0).WantStdout(`"path":"data.HOST","action":"added"`)
	ns.Run("-k", ".").WantExit(0)
	overlay("staging-db")
	ns.Run("diff", "-k", ".").WantExit(0).
		WantStdout(`^\+ configmap/settings-\w+ created in place of settings-\w+\n +data.HOST: "prod-db" -> "staging-db"\n~`)
}
