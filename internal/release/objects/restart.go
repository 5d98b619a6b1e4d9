package objects

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// writeAndRestart makes a write, and then restarts the object if it is a workload that the client's scope picks.
func (c *Client) writeAndRestart(writer apply.Writer, w write) (apply.Result, error) {
	result, err := w.through(writer)
	if err != nil {
		return result, err
	}
	return c.writer().Restart(manifestOf(w.info), result, c.restartGiven(c.configResults))
}

// warnOfStaleConfig warns if a write has left a workload's pods running, although their configuration has changed.
func (c *Client) warnOfStaleConfig(result apply.Result) {
	rolls := kinds.Restartable(result.After.GroupVersionKind().GroupKind())
	if !rolls || c.RollingBack || result.ChangedAt("spec", "template") {
		return
	}
	changed := sets.New[progress.Ref]()
	for ref := range kube.ConfigUsed(result.After, c.configs) {
		if config := c.configResults[ref]; config.Before != nil && config.ChangedContent() {
			changed.Insert(ref)
		}
	}
	c.scope.Writer.WarnOfStaleConfig(result.After, changed, apply.RestartFlag)
}

// DueForRestart names the surveyed workloads that writing the release again would restart.
func (c *Client) DueForRestart(survey Survey) (names []string) {
	if c.Restart == apply.RestartNone {
		return nil
	}
	unchanged := map[progress.Ref]apply.Result{}
	for _, p := range survey.present {
		unchanged[refOf(p.info)] = apply.Result{Before: p.live, After: p.live}
	}
	for _, p := range survey.present {
		if ref := refOf(p.info); c.writer().RestartIsDue(manifestOf(p.info), unchanged[ref], c.restartGiven(unchanged)) {
			names = append(names, ref.String())
		}
	}
	return names
}

func (c *Client) restartGiven(results map[progress.Ref]apply.Result) apply.Restart {
	return apply.Restart{Scope: c.Restart, Config: func(ref progress.Ref) (apply.Result, bool) {
		result, written := results[ref]
		return result, written
	}}
}
