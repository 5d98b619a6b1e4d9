// Package history reads a release's revisions: what an upgrade should do with them, and what it would change. It does
// no I/O.
package history

import (
	"cmp"
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/release/common"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// DefaultStuckAfter is how long an operation may hold a release before it counts as dead.
const DefaultStuckAfter = time.Hour

// silenceLimit is how long one of our own runs may go without a heartbeat.
const silenceLimit = 2 * time.Minute

// State is a release as the decision sees it.
type State struct {
	// Status is that of the latest Revision, or empty if there is no such release.
	Status   common.Status
	Revision int
	// EverDeployed is false only if the history shows that no revision ever was.
	EverDeployed bool
	// Age is how long the latest revision has had its status.
	Age time.Duration
	// Silence is the time since the last heartbeat, or nil if the operation is not one of ours.
	Silence *time.Duration
	// Same says that the chart, its values and the live objects all match the latest revision.
	Same bool
}

// State describes the latest revision at a time on the API server's clock.
func (h History) State(now time.Time) State {
	latest := h.Latest()
	if latest == nil {
		return State{}
	}
	state := State{Status: latest.Info.Status, Revision: latest.Version, EverDeployed: h.EverDeployed(), Age: now.Sub(latest.Since)}
	if !latest.Heartbeat.IsZero() {
		state.Silence = new(now.Sub(latest.Heartbeat))
	}
	return state
}

// Purge says which failed releases may be uninstalled.
type Purge string

// The values of --purge-failed. The zero value purges nothing.
const (
	PurgeNeverDeployed Purge = "never-deployed"
	PurgeAlways        Purge = "always"
)

// Protection says how a run ends that may not touch a failed release.
type Protection string

// The values of --protected. The zero value protects nothing.
const (
	Halt     Protection = "halt"
	Continue Protection = "continue"
)

// Policy is what the user allows.
type Policy struct {
	Install       bool
	AlwaysUpgrade bool
	StuckAfter    time.Duration
	Purge         Purge
	Protected     Protection
}

// Action is what to do with a release.
type Action string

// The actions.
const (
	Refuse    Action = "refuse"    // there is nothing to upgrade, and no leave to install
	Install   Action = "install"   // install
	Check     Action = "check"     // make no revision, and judge what is there
	Upgrade   Action = "upgrade"   // upgrade, over a failed revision if need be
	Wait      Action = "wait"      // let another operation finish, then decide again
	Reinstall Action = "reinstall" // uninstall, then install
	Stop      Action = "stop"      // touch nothing, and fail
	Skip      Action = "skip"      // touch nothing, and succeed
)

// Decision is an action with its reason.
type Decision struct {
	Action Action
	// Fact completes the sentence `release "web" ...`, and Because the words for the action.
	Fact, Because string
}

// Reason says what the release is like, and what is done about it.
func (d Decision) Reason() string { return d.Fact + actionWords[d.Action].real + d.Because }

// Hypothetical is the reason as a dry run gives it.
func (d Decision) Hypothetical() string {
	words := actionWords[d.Action]
	return d.Fact + cmp.Or(words.dryRun, words.real) + d.Because
}

var actionWords = map[Action]struct{ real, dryRun string }{
	Refuse:    {real: "; add --install to install it"},
	Install:   {": installing it", ": would install it"},
	Check:     {": checking it", ": would check it"},
	Upgrade:   {": upgrading", ": would upgrade"},
	Wait:      {real: ": waiting for that operation"},
	Reinstall: {": uninstalling and installing it", ": would uninstall and install it"},
	Stop:      {real: " and protected: leaving it untouched"},
	Skip:      {real: " and protected: leaving it untouched"},
}

// Decide is the decision table.
func Decide(s State, p Policy) Decision {
	switch {
	case s.Status == "":
		return decideAbsent("does not exist", p)
	case s.Status == common.StatusUninstalled:
		return decideAbsent("was uninstalled", p)
	case s.Status == common.StatusDeployed:
		return decideDeployed(s, p)
	case !InFlight(s.Status):
		return decideBroken(fmt.Sprintf("is %s at revision %d", s.Status, s.Revision), s, p)
	}
	if symptom := Stuck(s, p.StuckAfter); symptom != "" {
		return decideBroken(symptom, s, p)
	}
	return Decision{Action: Wait, Fact: fmt.Sprintf("is %s at revision %d", s.Status, s.Revision)}
}

// Stuck says why the operation that holds a release counts as dead, or returns "". A run of ours is
// measured from its last heartbeat, so that a long rollout is not taken for a dead one.
func Stuck(s State, after time.Duration) string {
	switch {
	case s.Silence != nil && *s.Silence > min(after, silenceLimit):
		return fmt.Sprintf("is stuck (revision %d is %s, and its run has been silent for %s)", s.Revision, s.Status, progress.Duration(*s.Silence))
	case s.Silence == nil && s.Age > after:
		return fmt.Sprintf("is stuck (revision %d has been %s for %s)", s.Revision, s.Status, progress.Duration(s.Age))
	}
	return ""
}

func decideAbsent(fact string, p Policy) Decision {
	if !p.Install {
		return Decision{Action: Refuse, Fact: fact}
	}
	return Decision{Action: Install, Fact: fact}
}

func decideDeployed(s State, p Policy) Decision {
	switch {
	case !s.Same:
		return Decision{Action: Upgrade, Fact: fmt.Sprintf("differs from revision %d", s.Revision), Because: " it"}
	case p.AlwaysUpgrade:
		return Decision{Action: Upgrade, Fact: fmt.Sprintf("is unchanged since revision %d", s.Revision), Because: " it because of --always-upgrade"}
	}
	return Decision{Action: Check, Fact: fmt.Sprintf("is unchanged since revision %d", s.Revision), Because: ", with no new revision"}
}

func decideBroken(fact string, s State, p Policy) Decision {
	switch {
	case p.Protected == Halt:
		return Decision{Action: Stop, Fact: fact}
	case p.Protected == Continue:
		return Decision{Action: Skip, Fact: fact}
	case p.Purge == PurgeAlways:
		return Decision{Action: Reinstall, Fact: fact, Because: " because of --purge-failed=always"}
	case p.Purge != "" && !s.EverDeployed:
		return Decision{Action: Reinstall, Fact: fact + " and was never deployed", Because: " because of --purge-failed"}
	case p.Purge != "":
		return Decision{Action: Upgrade, Fact: fact, Because: " over it, since --purge-failed spares a release that may have been deployed"}
	}
	return Decision{Action: Upgrade, Fact: fact, Because: " over it"}
}
