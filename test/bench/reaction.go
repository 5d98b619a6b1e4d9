package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
)

// promptly is how many milliseconds may pass between the deciding status and the exit.
const promptly = 50

func (b *bench) reaction(ctx context.Context) error {
	milliseconds, err := b.medianReaction(ctx, 5*b.repeats, ours.Deploy, onFakeNodes)
	if err == nil {
		b.targets.add("ms from the deciding status to the exit", milliseconds, below, promptly)
	}
	return err
}

// logs measures the reaction to a real pod that logs as fast as it can. That alone keeps the cores busy, so the
// same pod is also measured without --logs.
func (b *bench) logs(ctx context.Context) error {
	chatty := func() scenario.Fields {
		const run = "yes GET /healthz 200 0.4ms from 10.88.0.1 by kube-probe & sleep 3; $SERVE"
		return scenario.Fields{"containers": []any{scenario.Fields{"run": run}}}
	}
	without, err := b.medianReaction(ctx, 3*b.repeats, ours.Deploy, chatty)
	if err != nil {
		return err
	}
	with, err := b.medianReaction(ctx, 3*b.repeats, ours.Deploy+" --logs >/dev/null", chatty)
	if err == nil {
		b.targets.add("ms to the exit beside a chatty pod, without --logs", without, below, promptly)
		b.targets.add("ms to the exit beside a chatty pod, with --logs", with, below, promptly)
	}
	return err
}

func (b *bench) medianReaction(ctx context.Context, runs int, script string, pod func() scenario.Fields) (milliseconds float64, err error) {
	err = b.withTrial(ctx, func(t *trial) error {
		var all []float64
		for range runs {
			delay, err := t.reaction(ctx, script, pod())
			if err != nil {
				return err
			}
			all = append(all, 1000*delay.Seconds())
		}
		milliseconds = median(all)
		return nil
	})
	return milliseconds, err
}

// reaction is the time from the status that completes a rollout, as another watcher sees it, to the tool's exit.
func (t *trial) reaction(ctx context.Context, script string, pod scenario.Fields) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tool, name, err := t.startHeld(ctx, script, pod)
	if err != nil {
		return 0, err
	}
	var completed time.Time
	var watcher errgroup.Group
	watcher.Go(func() (err error) {
		completed, err = t.api.watchUntil(ctx, t.apps("deployments"), object.rolledOut)
		return err
	})
	// The pod is let go at any phase of a tool that polls.
	if err := sleep(ctx, time.Second+rand.N(2*time.Second)); err != nil {
		return 0, err
	}
	letGo := scenario.Fields{"spec": scenario.Fields{"schedulingGates": nil}}
	if err := t.api.send(ctx, http.MethodPatch, t.core("pods/"+name), letGo); err != nil {
		return 0, err
	}
	if err := tool.Wait(); err != nil {
		return 0, t.failure(err.Error())
	}
	ended := time.Now()
	if err := watcher.Wait(); err != nil {
		return 0, err
	}
	return ended.Sub(completed), t.clear(ctx)
}

// idleRequests counts the requests that the tool makes while a rollout stands still.
func (t *trial) idleRequests(ctx context.Context, during time.Duration) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tool, _, err := t.startHeld(ctx, t.tool.Deploy, onFakeNodes())
	if err != nil {
		return 0, err
	}
	exited := make(chan error, 1)
	go func() { exited <- tool.Wait() }()
	if err := sleep(ctx, 3*time.Second); err != nil {
		return 0, err
	}
	mark, err := markAuditLog(t.cluster)
	if err != nil {
		return 0, err
	}
	select {
	case <-exited:
		return 0, t.failure("it did not wait")
	case <-time.After(during):
	}
	requests, _, err := mark.count()
	if err != nil {
		return 0, err
	}
	if err := tool.Process.Signal(os.Interrupt); err != nil {
		return 0, err
	}
	<-exited
	return requests, t.clear(ctx)
}

// startHeld starts a deploy of one gated pod, and waits until that pod exists.
func (t *trial) startHeld(ctx context.Context, script string, pod scenario.Fields) (tool *exec.Cmd, name string, err error) {
	if err := t.write(size{deployments: 1, replicas: 1}, firstImage, gated(pod)); err != nil {
		return nil, "", err
	}
	if tool, err = t.space.Start(ctx, script, outputLog); err != nil {
		return nil, "", err
	}
	err = waitUntil(ctx, "the pod exists", func() (bool, error) {
		pods, err := t.api.list(ctx, t.deployedPods())
		if len(pods) > 0 {
			name = pods[0].Metadata.Name
		}
		return name != "", err
	})
	return tool, name, err
}
