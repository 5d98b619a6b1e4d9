//go:build e2e

package lab

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// Patience bounds every wait. It is generous, since it only matters to a test that is failing.
const Patience = 3 * time.Minute

// Namespace is one test's own namespace, with a folder and a kubeconfig. All are deleted when the test ends.
type Namespace struct {
	Name string
	// Dir is the working directory of commands. Their HOME is its subfolder "home".
	Dir string
	// Kubeconfig is a file whose only context selects this namespace.
	Kubeconfig string

	t testing.TB
}

// New marks the test as parallel and creates a namespace for it.
func New(t *testing.T) *Namespace {
	t.Helper()
	t.Parallel()
	return NewSerial(t)
}

// NewSerial is New without t.Parallel: for a test that disturbs the whole cluster, or for a second namespace.
func NewSerial(t testing.TB) *Namespace {
	t.Helper()
	ns := &Namespace{Name: "e2e-" + strings.ToLower(rand.Text()[:8]), t: t}
	// Not t.TempDir, whose path has the test's name in it: kubectl splits -f at commas, and output would match it.
	ns.Dir = filepath.Join(suite.scratch, ns.Name[len("e2e-"):])
	ns.must(os.MkdirAll(ns.home(), 0o700))
	t.Cleanup(func() { _ = os.RemoveAll(ns.Dir) })
	ns.Kubeconfig = ns.saveKubeconfig(ns.adminConfig())
	ns.create()
	return ns
}

// In is the same namespace, reporting to a subtest.
func (ns *Namespace) In(t testing.TB) *Namespace {
	other := *ns
	other.t = t
	return &other
}

// Run runs `kubectl rollout-watch ARGS` to its end.
func (ns *Namespace) Run(args ...string) *Result {
	ns.t.Helper()
	return ns.Plugin(args...).Run()
}

// Start starts `kubectl rollout-watch ARGS`.
func (ns *Namespace) Start(args ...string) *Process {
	ns.t.Helper()
	return ns.Plugin(args...).Start()
}

// Plugin prepares `kubectl rollout-watch ARGS`, for a test that sets its input or environment.
func (ns *Namespace) Plugin(args ...string) *Command {
	return ns.Command("kubectl", append([]string{"rollout-watch"}, args...)...)
}

// Kubectl runs kubectl, which must succeed, and returns its trimmed standard output.
func (ns *Namespace) Kubectl(args ...string) string {
	ns.t.Helper()
	return ns.Command("kubectl", args...).Env("KUBECACHEDIR=" + suite.scratch).output()
}

// Helm is like Kubectl, for Helm 4.
func (ns *Namespace) Helm(args ...string) string {
	ns.t.Helper()
	return ns.Command("helm", args...).output()
}

// Helm3 is like Kubectl, for Helm 3.
func (ns *Namespace) Helm3(args ...string) string {
	ns.t.Helper()
	return ns.Command("helm3", args...).output()
}

// Get returns part of an object, or "" if the object is missing: Get("deploy/web", "{.spec.replicas}").
func (ns *Namespace) Get(object, jsonPath string) string {
	ns.t.Helper()
	return ns.Kubectl("get", object, "--ignore-not-found", "-o", "jsonpath="+jsonPath)
}

// Apply applies objects with kubectl, and does not wait for them.
func (ns *Namespace) Apply(objects ...runtime.Object) {
	ns.t.Helper()
	ns.Kubectl("apply", "--validate=false", "-f", ns.Manifest(objects...))
}

// Deploy is Apply, and then waits until the Deployments, StatefulSets and DaemonSets have rolled out.
func (ns *Namespace) Deploy(objects ...runtime.Object) {
	ns.t.Helper()
	for name := range strings.FieldsSeq(ns.Kubectl("apply", "--validate=false", "-o", "name", "-f", ns.Manifest(objects...))) {
		switch kind, _, _ := strings.Cut(name, "/"); kind {
		case "deployment.apps", "statefulset.apps", "daemonset.apps":
			ns.Kubectl("rollout", "status", name)
		}
	}
}

// Manifest saves objects in a new YAML file, and returns its path.
func (ns *Namespace) Manifest(objects ...runtime.Object) string {
	ns.t.Helper()
	return ns.Write("manifest-"+rand.Text()[:6]+".yaml", YAML(objects...))
}

// Write saves a file under Dir, with $NS replaced by the namespace's name, and returns its path.
// A file that starts with "#!" is executable.
func (ns *Namespace) Write(name, content string) string {
	ns.t.Helper()
	path, mode := filepath.Join(ns.Dir, name), os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	ns.must(os.MkdirAll(filepath.Dir(path), 0o700))
	ns.must(os.WriteFile(path, []byte(strings.ReplaceAll(content, "$NS", ns.Name)), mode))
	return path
}

// Read returns the content of a file under Dir.
func (ns *Namespace) Read(name string) string {
	ns.t.Helper()
	content, err := os.ReadFile(filepath.Join(ns.Dir, name))
	ns.must(err)
	return string(content)
}

// Eventually waits until a condition holds.
func (ns *Namespace) Eventually(what string, holds func() bool) {
	ns.t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 50 * time.Millisecond; !holds(); pause = min(2*pause, time.Second) {
		if time.Now().After(deadline) {
			ns.t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

func (ns *Namespace) home() string { return filepath.Join(ns.Dir, "home") }

func (ns *Namespace) must(err error) {
	ns.t.Helper()
	if err != nil {
		ns.t.Fatal(err)
	}
}
