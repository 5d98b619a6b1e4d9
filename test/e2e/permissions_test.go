//go:build e2e

package e2e

import (
	"os"
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// exampleRules are those of the Roles in examples/roles.
func exampleRules(t *testing.T, roles ...string) (rules []rbacv1.PolicyRule) {
	t.Helper()
	for _, name := range roles {
		content, err := os.ReadFile(lab.Path("examples/roles", name+".yaml"))
		if err != nil {
			t.Fatal(err)
		}
		var role rbacv1.Role
		if err := yaml.UnmarshalStrict(content, &role); err != nil {
			t.Fatal(err)
		}
		rules = append(rules, role.Rules...)
	}
	return rules
}

// watchRulesWithout is the watch Role, less some verbs and resources.
func watchRulesWithout(t *testing.T, words ...string) []rbacv1.PolicyRule {
	t.Helper()
	dropped := func(word string) bool { return slices.Contains(words, word) }
	rules := exampleRules(t, "watch")
	for i, rule := range rules {
		rules[i].Verbs, rules[i].Resources = slices.DeleteFunc(rule.Verbs, dropped), slices.DeleteFunc(rule.Resources, dropped)
	}
	return slices.DeleteFunc(rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) == 0 })
}

const permissionComplaint = `(?i)forbidden|may not|not allowed`

func TestExampleRolesAreEnough(t *testing.T) {
	ns := lab.New(t)
	deployer, watcher := ns.As(exampleRules(t, "watch", "apply")...), ns.As(exampleRules(t, "watch")...)
	app := ns.Manifest(lab.ConfigMap("settings", "a", "b"),
		lab.Deployment("web"), lab.StatefulSet("db"), lab.DaemonSet("agent"), lab.Job("migrate", "true"))

	deployer.Run("-f", app).WantExit(0).WantNoOutput(permissionComplaint)
	watcher.Run("deploy/web", "sts/db", "ds/agent", "job/migrate").WantExit(0).WantNoOutput(permissionComplaint)
	deployer.Run("-f", ns.Manifest(lab.StatefulSet("db", lab.Image(lab.V2), lab.Script(crashScript))), "--max-restarts=0").
		WantExit(1).WantStderr(crashLog, "app:v1 -> ").WantNoOutput(permissionComplaint)
	watcher.Run("-f", app).WantExit(5).WantStderr(permissionComplaint)
}

func TestExampleRolesAreEnoughForHelm(t *testing.T) {
	ns := lab.New(t)
	deployer := ns.As(exampleRules(t, "watch", "apply", "helm")...)
	ns.Write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	for _, image := range []string{lab.V1, lab.V2} {
		ns.Write("chart/templates/web.yaml", lab.YAML(lab.Deployment("web", lab.Image(image))))
		deployer.Run("helm", "upgrade", "--install", "app", "./chart").WantExit(0).WantNoOutput(permissionComplaint)
	}
	checker := ns.As(append(exampleRules(t, "watch"), lab.Allow("get list", "", "secrets"))...)
	checker.Run("helm", "check", "app").WantExit(0).WantNoOutput(permissionComplaint)
}

func TestMissingSecretFailsWithoutAccessToSecrets(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", envFromSecret("db")))
	ns.As(exampleRules(t, "watch")...).Run("deploy/web", "--grace=1s").WantExit(1).WantStderr("MissingConfig", `"db" not found`)
}

func TestCrashIsJudgedWithFewerPermissions(t *testing.T) {
	t.Parallel()
	for missing, want := range map[string]string{"pods/log": "logs", "events": "events", "watch": "poll"} {
		t.Run(missing, func(t *testing.T) {
			ns := lab.New(t)
			user := ns.As(watchRulesWithout(t, missing)...)
			ns.Apply(lab.Deployment("good", lab.Gated(lab.Serve)), lab.Deployment("bad", lab.Gated(crashScript)))
			good := user.Start("deploy/good").WaitFor("Waiting for deployment")
			bad := user.Start("deploy/bad", "--max-restarts=0").WaitFor("Waiting for deployment")
			ns.OpenGate()
			good.Wait().WantExit(0)
			bad.Wait().WantExit(1).WantStderr("CrashLoop").WantCount(1, "^Warning: .*"+want)
		})
	}
}

func TestStatusDecidesWithoutPodsOrReplicaSets(t *testing.T) {
	t.Parallel()
	for _, missing := range []string{"pods", "replicasets"} {
		t.Run(missing, func(t *testing.T) {
			ns := lab.New(t)
			user := ns.As(watchRulesWithout(t, missing)...)
			ns.Apply(lab.Deployment("good", lab.Gated(lab.Serve)), lab.Deployment("bad", lab.Image(lab.NoSuchTag)))
			good := user.Start("deploy/good").WaitFor("Waiting for deployment")
			ns.OpenGate()
			good.Wait().WantExit(0).WantCount(1, "(?i)^Warning: .*"+missing)
			user.Run("deploy/bad", "--stall-timeout=2s").WantExit(3)
		})
	}
}

func TestNoAccessToTheWorkload(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", lab.Replicas(0)))
	ns.As(watchRulesWithout(t, "deployments")...).Run("deploy/web").
		WantExit(5).WantStderr(`^error: .*(get|list).*deployments.*` + ns.Name)
}
