//go:build e2e

package api

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// inBothForms runs a test with a function that deploys objects, once as a manifest and once as a chart.
func inBothForms(t *testing.T, test func(ns *lab.Namespace, deploy func(objects []runtime.Object, flags ...string) *lab.Result)) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run("kubectl"+mode, func(t *testing.T) {
			ns := lab.New(t)
			test(ns, func(objects []runtime.Object, flags ...string) *lab.Result {
				return ns.Run(append(flags, mode, "-f", ns.Manifest(objects...))...)
			})
		})
	}
	t.Run("helm", func(t *testing.T) {
		h := lab.NewHelmLab(t, "helm")
		test(h.Namespace, func(objects []runtime.Object, flags ...string) *lab.Result {
			h.Chart(objects...)
			return h.Upgrade(flags...)
		})
	})
}

const changedConfig = "--restart=changed-config"

func TestRestartOfChangedConfigRollsOnlyItsUsers(t *testing.T) {
	app := func(setting, password, label string) []runtime.Object {
		secret := lab.Secret("login", "password", password)
		secret.Labels = map[string]string{"version": label}
		return []runtime.Object{lab.Settings(setting), secret,
			lab.Deployment("web", lab.Idle(), lab.UsesConfig("settings")), lab.StatefulSet("db", lab.Idle(), lab.EnvFromSecret("login"))}
	}
	inBothForms(t, func(_ *lab.Namespace, deploy func([]runtime.Object, ...string) *lab.Result) {
		deploy(app("a", "x", "1"), changedConfig).WantExit(0).WantNoOutput("restarted")
		deploy(app("b", "x", "2"), changedConfig).WantExit(0).WantCount(1, "restarted").WantStdout("^deployment.apps/web restarted").WantNoOutput("Warning")
		deploy(app("b", "x", "2"), changedConfig).WantExit(0).WantNoOutput("restarted")

		// A run that ends after writing the Secret leaves the same state as one without the flag.
		deploy(app("b", "y", "2"), "--restart=false").WantExit(0).WantNoOutput("restarted", "Warning: .*annotation")
		deploy(app("b", "y", "2"), changedConfig).WantExit(0).WantCount(1, "restarted").WantStdout("^statefulset.apps/db restarted")
		deploy(app("b", "y", "2"), changedConfig).WantExit(0).WantNoOutput("restarted")

		deploy(app("b", "y", "2"), "--restart=true").WantExit(0).WantCount(2, "restarted")
		deploy(app("b", "y", "2"), "--restart=config").WantExit(2).WantStderr("true, false or changed-config")
	})
}

func TestTheFirstRestartOfChangedConfigGoesByTheAgeOfThePods(t *testing.T) {
	app := func(setting string) []runtime.Object {
		skip := lab.Annotation("rollout-watch/skip", "true")
		return []runtime.Object{lab.Settings(setting), lab.ConfigMap("other", "a", "b"),
			lab.Deployment("web", skip, lab.UsesConfig("settings")), lab.Deployment("db", skip, lab.UsesConfig("other"))}
	}
	inBothForms(t, func(ns *lab.Namespace, deploy func([]runtime.Object, ...string) *lab.Result) {
		deploy(app("a")).WantExit(0)
		// The server's timestamps are whole seconds.
		ns.Eventually("the pod's second is over", func() bool {
			created, err := time.Parse(time.RFC3339, ns.Kubectl("get", "pods", "-l=app=web", "-o=jsonpath={..creationTimestamp}"))
			counted := ns.Get("deploy/web", "{.status.replicas}") == "1"
			return err == nil && counted && time.Since(created) > time.Second
		})
		deploy(app("b")).WantExit(0).WantNoOutput("restarted")
		deploy(app("b"), changedConfig).WantExit(0).WantCount(1, "restarted").WantStdout("^deployment.apps/web restarted")
		deploy(app("b"), changedConfig).WantExit(0).WantNoOutput("restarted")
	})
}
