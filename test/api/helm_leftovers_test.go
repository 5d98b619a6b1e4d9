//go:build e2e

package api

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// What failed revisions leave behind is removed, unless it holds data.

// leaveData fails a revision that has written a claim, a StatefulSet that owns claims, and a ConfigMap.
func leaveData(h lab.HelmLab) {
	h.T.Helper()
	h.Chart(lab.Claim("data"), lab.ClaimOwner("db"), lab.Settings("a"), lab.RefusedHook())
	h.Upgrade().WantExit(5)
}

func wantOnlyDataKept(h lab.HelmLab, run *lab.Result) {
	h.T.Helper()
	run.WantStdout("persistentvolumeclaim/data is kept", "statefulset.apps/db is kept")
	h.Want("the claim", h.Get("pvc/data", "{.metadata.name}{.metadata.deletionTimestamp}"), "data")
	h.Want("the StatefulSet", h.Get("sts/db", "{.metadata.name}"), "db")
	h.Want("whether the ConfigMap exists", h.Exists("configmaps", "settings"), false)
}

func TestHelmKeepsTheDataOfAFailedRevision(t *testing.T) {
	t.Parallel()
	t.Run("upgrade", func(t *testing.T) {
		h := lab.NewHelmLab(t, "helm")
		leaveData(h)
		h.Chart(lab.Deployment("web", lab.Idle()))
		wantOnlyDataKept(h, h.Upgrade().WantExit(0))
	})
	t.Run("rollback", func(t *testing.T) {
		h := lab.NewHelmLab(t, "helm")
		h.Chart(lab.ConfigMap("other", "a", "b"))
		h.PlainUpgrade()
		leaveData(h)
		fresh := lab.Claim("data")
		fresh.Name = "fresh"
		h.Chart(lab.Claim("data"), lab.ClaimOwner("db"), lab.Settings("a"), fresh, lab.Deployment("web", lab.Unschedulable()))
		wantOnlyDataKept(h, h.Upgrade("--atomic", "--stall-timeout=2s").WantExit(3).WantStdout("persistentvolumeclaim/fresh deleted"))
	})
	t.Run("purge", func(t *testing.T) {
		h := lab.NewHelmLab(t, "helm")
		leaveData(h)
		h.Chart(lab.Deployment("web", lab.Idle()), lab.Hook("pre-install", lab.RefusedHook()))
		h.Upgrade().WantExit(5)
		h.Chart(lab.Deployment("web", lab.Idle()))
		wantOnlyDataKept(h, h.Upgrade("--purge-failed").WantExit(0))
		h.WantHistory("1:deployed")
	})
}

func TestHelmDeletesADeployedClaimThatTheChartDrops(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Claim("data"))
	h.PlainUpgrade()
	h.Chart(lab.Settings("a"))
	h.Upgrade().WantExit(0).WantStdout("persistentvolumeclaim/data deleted")
}

func TestHelmKeepsWhatAFailedRevisionAdopted(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"upgrade": nil, "purge": {"--purge-failed"}, "rollback": {"--atomic", "--stall-timeout=1s"}} {
		t.Run(name, func(t *testing.T) {
			h := lab.NewHelmLab(t, "helm")
			if name != "purge" {
				h.Chart(lab.Deployment("web", lab.Idle()))
				h.PlainUpgrade()
			}
			h.Apply(lab.Secret("login", "password", "precious"))
			login := lab.Secret("login", "user", "app")
			h.Chart(lab.Deployment("web", lab.Idle()), login, lab.Settings("a"), lab.RefusedHook())
			h.Upgrade("--take-ownership").WantExit(5)

			h.Chart(lab.Deployment("web", lab.Idle()))
			exit := 0
			if name == "rollback" {
				h.Chart(lab.Deployment("web", lab.Unschedulable()), login)
				exit = 3
			}
			h.Upgrade(flags...).WantExit(exit).WantStdout("secret/login is kept", "configmap/settings deleted")
			h.Want("whether the Secret exists", h.Exists("secrets", "login"), true)
		})
	}
}
