//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// What failed revisions leave behind is removed, unless it holds data.

// leaveData fails a revision that has written a claim, a StatefulSet that owns claims, and a ConfigMap.
func (h helmLab) leaveData() {
	h.t.Helper()
	h.chart(helmClaim(), helmClaimOwner(), helmSettings("a"), helmRefusedHook())
	h.upgrade().WantExit(5)
}

func (h helmLab) wantOnlyDataKept(run *lab.Result) {
	h.t.Helper()
	run.WantStdout("persistentvolumeclaim/data is kept", "statefulset.apps/db is kept")
	h.want("the claim", h.Get("pvc/data", "{.metadata.name}{.metadata.deletionTimestamp}"), "data")
	h.want("the StatefulSet", h.Get("sts/db", "{.metadata.name}"), "db")
	h.want("whether the ConfigMap exists", h.exists("configmaps", "settings"), false)
}

func TestHelmKeepsTheDataOfAFailedRevision(t *testing.T) {
	t.Parallel()
	t.Run("upgrade", func(t *testing.T) {
		h := newHelmLab(t, "helm")
		h.leaveData()
		h.chart(helmIdle())
		h.wantOnlyDataKept(h.upgrade().WantExit(0))
	})
	t.Run("rollback", func(t *testing.T) {
		h := newHelmLab(t, "helm")
		h.chart(lab.ConfigMap("other", "a", "b"))
		h.plainUpgrade()
		h.leaveData()
		fresh := helmClaim()
		fresh.Name = "fresh"
		h.chart(helmClaim(), helmClaimOwner(), helmSettings("a"), fresh, lab.Deployment("web", helmUnschedulable()))
		h.wantOnlyDataKept(h.upgrade("--atomic", "--stall-timeout=2s").WantExit(3).WantStdout("persistentvolumeclaim/fresh deleted"))
	})
	t.Run("purge", func(t *testing.T) {
		h := newHelmLab(t, "helm")
		h.leaveData()
		h.chart(helmIdle(), helmHook("pre-upgrade", helmRefusedHook()))
		h.upgrade().WantExit(5)
		h.chart(helmIdle())
		h.wantOnlyDataKept(h.upgrade("--purge-failed").WantExit(0))
		h.wantHistory("1:deployed")
	})
}

func TestHelmDeletesADeployedClaimThatTheChartDrops(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(helmClaim())
	h.plainUpgrade()
	h.chart(helmSettings("a"))
	h.upgrade().WantExit(0).WantStdout("persistentvolumeclaim/data deleted")
}

func TestHelmKeepsWhatAFailedRevisionAdopted(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"upgrade": nil, "purge": {"--purge-failed"}, "rollback": {"--atomic", "--stall-timeout=1s"}} {
		t.Run(name, func(t *testing.T) {
			h := newHelmLab(t, "helm")
			if name != "purge" {
				h.chart(helmIdle())
				h.plainUpgrade()
			}
			h.Apply(lab.Secret("login", "password", "precious"))
			login := lab.Secret("login", "user", "app")
			h.chart(helmIdle(), login, helmSettings("a"), helmRefusedHook())
			h.upgrade("--take-ownership").WantExit(5)

			h.chart(helmIdle())
			exit := 0
			if name == "rollback" {
				h.chart(lab.Deployment("web", helmUnschedulable()), login)
				exit = 3
			}
			h.upgrade(flags...).WantExit(exit).WantStdout("secret/login is kept", "configmap/settings deleted")
			h.want("whether the Secret exists", h.exists("secrets", "login"), true)
		})
	}
}
