package history

import (
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
)

func TestDecide(t *testing.T) {
	var (
		deployed  = State{Status: common.StatusDeployed, EverDeployed: true}
		same      = State{Status: common.StatusDeployed, EverDeployed: true, Same: true}
		failed    = State{Status: common.StatusFailed, EverDeployed: true}
		stillborn = State{Status: common.StatusFailed}
		stuck     = State{Status: common.StatusPendingInstall, Age: 61 * time.Minute}
	)
	ours := func(age, silence time.Duration) State {
		return State{Status: common.StatusPendingUpgrade, Age: age, Silence: &silence}
	}
	for name, test := range map[string]struct {
		state  State
		policy Policy
		action Action
		stuck  bool
		reason string
	}{
		"absent":                    {State{}, Policy{Install: true}, Install, false, "does not exist"},
		"absent, no --install":      {State{}, Policy{}, Refuse, false, "add --install"},
		"uninstalled":               {State{Status: common.StatusUninstalled}, Policy{Install: true}, Install, false, "was uninstalled"},
		"uninstalled, no --install": {State{Status: common.StatusUninstalled}, Policy{}, Refuse, false, "add --install"},
		"same":                      {same, Policy{}, Check, false, "no new revision"},
		"same, always":              {same, Policy{AlwaysUpgrade: true}, Upgrade, false, "--always-upgrade"},
		"different":                 {deployed, Policy{}, Upgrade, false, "differs"},
		"deployed is never purged":  {deployed, Policy{Purge: PurgeAlways}, Upgrade, false, "differs"},
		"deployed is not protected": {deployed, Policy{Protected: Halt}, Upgrade, false, "differs"},
		"pending":                   {State{Status: common.StatusPendingRollback, Age: 59 * time.Minute}, Policy{}, Wait, false, "pending-rollback"},
		"pending is never purged":   {State{Status: common.StatusPendingInstall}, Policy{Purge: PurgeAlways, Protected: Halt}, Wait, false, "waiting"},
		"uninstalling":              {State{Status: common.StatusUninstalling}, Policy{}, Wait, false, "uninstalling"},
		"stuck":                     {stuck, Policy{}, Upgrade, true, "pending-install for 1h1m"},
		"stuck uninstalling":        {State{Status: common.StatusUninstalling, Age: 2 * time.Hour}, Policy{}, Upgrade, true, "stuck"},
		"ours, beating":             {ours(3*time.Hour, 20*time.Second), Policy{}, Wait, false, "waiting"},
		"ours, silent":              {ours(3*time.Minute, 121*time.Second), Policy{}, Upgrade, true, "silent for 2m1s"},
		"ours, short --stuck-after": {ours(time.Minute, 40*time.Second), Policy{StuckAfter: 30 * time.Second}, Upgrade, true, "silent"},
		"failed":                    {failed, Policy{}, Upgrade, false, "upgrading over it"},
		"left superseded":           {State{Status: common.StatusSuperseded}, Policy{}, Upgrade, false, "upgrading over it"},
		"never purged unasked":      {stillborn, Policy{Install: true}, Upgrade, false, "upgrading over it"},
		"purge":                     {stillborn, Policy{Purge: PurgeNeverDeployed}, Reinstall, false, "never deployed"},
		"purge stuck":               {stuck, Policy{Purge: PurgeNeverDeployed}, Reinstall, true, "never deployed"},
		"purge spares":              {failed, Policy{Purge: PurgeNeverDeployed}, Upgrade, false, "spares"},
		"purge always":              {failed, Policy{Purge: PurgeAlways}, Reinstall, false, "always"},
		"halt":                      {failed, Policy{Protected: Halt}, Stop, false, "protected"},
		"continue":                  {stuck, Policy{Protected: Continue}, Skip, true, "protected"},
		"protection beats a purge":  {stillborn, Policy{Protected: Halt, Purge: PurgeAlways}, Stop, false, "protected"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.policy.StuckAfter == 0 {
				test.policy.StuckAfter = DefaultStuckAfter
			}
			got := Decide(test.state, test.policy)
			if got.Action != test.action || strings.Contains(got.Fact, "is stuck") != test.stuck || !strings.Contains(got.Reason(), test.reason) {
				t.Errorf("got %+v, want %s, stuck: %t, because of %q", got, test.action, test.stuck, test.reason)
			}
		})
	}
}
