package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/test/workspace"
)

// A part measures one thing, and adds the targets that concern it.
type part struct {
	name string
	run  func(*bench, context.Context) error
}

var parts = []part{
	{"peers", (*bench).againstPeers},
	{"distant", (*bench).distant},
	{"reaction", (*bench).reaction},
	{"logs", (*bench).logs},
	{"owners", (*bench).owners},
	{"startup", (*bench).startup},
	{"watches", (*bench).watches},
	{"noise", (*bench).noise},
	{"growth", (*bench).growth},
	{"diff", (*bench).diff},
	{"objects", (*bench).objects},
}

func partNames() []string {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

func (b *bench) startup(ctx context.Context) error {
	races := []struct {
		what, ours, theirs string
		must               comparison
	}{
		{"one unchanged Deployment", ours.Deploy, workspace.Apply, below},
		{"start-up", "kubectl-rollout_watch version", "kubectl version --client", atMost},
	}
	return b.withTrial(ctx, func(t *trial) error {
		if err := t.write(size{deployments: 1, replicas: 1}, firstImage, onFakeNodes()); err != nil {
			return err
		}
		if err := t.space.Run(ctx, ours.Deploy+" && "+workspace.Apply); err != nil {
			return err
		}
		for _, race := range races {
			milliseconds := map[string][]float64{}
			for range 7 * b.repeats {
				for _, script := range []string{race.ours, race.theirs} {
					measured, err := t.time(ctx, script)
					if err != nil {
						return err
					}
					milliseconds[script] = append(milliseconds[script], 1000*measured.seconds)
				}
			}
			bound := math.Round(10*median(milliseconds[race.theirs])) / 10
			b.targets.add(fmt.Sprintf("%s: ms, against `%s`", race.what, race.theirs), median(milliseconds[race.ours]), race.must, bound)
		}
		return nil
	})
}

func (b *bench) watches(ctx context.Context) error {
	one, many, err := b.measurePair(ctx, deploymentsOfTwo(1), deploymentsOfTwo(b.deployments))
	if err != nil {
		return err
	}
	b.targets.add(fmt.Sprintf("watches for %d Deployments, against one", b.deployments), many[install].watches, atMost, one[install].watches)
	return b.withTrial(ctx, func(t *trial) error {
		requests, err := t.idleRequests(ctx, 30*time.Second)
		if err != nil {
			return err
		}
		b.targets.add("requests in 30 s in which nothing happens", float64(requests), atMost, 0)
		return nil
	})
}

func (b *bench) noise(ctx context.Context) error {
	for _, c := range []struct {
		deployments int
		bound       float64
	}{{1, 1.2}, {b.deployments, 1.5}} {
		crowded := deploymentsOfTwo(c.deployments)
		crowded.unrelated = b.unrelated
		quiet, noisy, err := b.measurePair(ctx, deploymentsOfTwo(c.deployments), crowded)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("%d among %d unrelated pods", c.deployments, b.unrelated)
		b.targets.addWorstRatio(what+": time", wallTime, noisy, quiet, c.bound)
		b.targets.addWorstRatio(what+": memory", memory, noisy, quiet, c.bound)
	}
	return nil
}

func (b *bench) growth(ctx context.Context) error {
	for _, c := range []struct {
		what         string
		small, large size
	}{
		{fmt.Sprintf("%d replicas", b.replicas), size{deployments: 1, replicas: b.replicas / 10}, size{deployments: 1, replicas: b.replicas}},
		{fmt.Sprintf("%d Deployments", 10*b.deployments), deploymentsOfTwo(b.deployments), deploymentsOfTwo(10 * b.deployments)},
	} {
		small, large, err := b.measurePair(ctx, c.small, c.large)
		if err != nil {
			return err
		}
		b.targets.addWorstRatio(c.what+", against a tenth: CPU", cpuTime, large, small, 12)
		b.targets.addWorstRatio(c.what+", against a tenth: memory", memory, large, small, 12)
	}
	return nil
}
