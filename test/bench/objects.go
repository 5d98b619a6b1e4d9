package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
)

// maxGrowth is what ten times the objects may cost, with some room for noise.
const maxGrowth = 12

// invocation is one way to run the plugin on app.yaml.
type invocation struct{ name, script string }

// lifeOfAManifest must be run in order.
var lifeOfAManifest = []invocation{
	{"--cleanup-on-fail", ours.Deploy + " -f failing.yaml --cleanup-on-fail; test $? = 1"},
	{"apply", ours.Deploy}, {"unchanged", ours.Deploy}, {"diff", ourDiff},
}

// objects compares runs on ten and on a hundred times as many ConfigMaps as there are Deployments in a deploy.
func (b *bench) objects(ctx context.Context) error {
	few, many := 10*b.deployments, 100*b.deployments
	small, err := b.measureConfigMaps(ctx, few)
	if err != nil {
		return err
	}
	large, err := b.measureConfigMaps(ctx, many)
	if err != nil {
		return err
	}
	floorOfFew, err := b.createBare(ctx, few)
	if err != nil {
		return err
	}
	floorOfMany, err := b.createBare(ctx, many)
	if err != nil {
		return err
	}
	// The server itself may take more than ten times as long for ten times the objects.
	serversShare := max(1, floorOfMany.Seconds()/floorOfFew.Seconds()/10)
	for i, run := range lifeOfAManifest {
		what := fmt.Sprintf("%d objects, %s, against a tenth", many, run.name)
		b.targets.add(what+": time, net of the floor's growth", large[i].Wall.Seconds()/small[i].Wall.Seconds()/serversShare, atMost, maxGrowth)
		b.targets.add(what+": CPU", large[i].CPU.Seconds()/small[i].CPU.Seconds(), atMost, maxGrowth)
		b.targets.add(what+": memory", float64(large[i].PeakKiB)/float64(small[i].PeakKiB), atMost, maxGrowth)
	}
	return nil
}

// createBare times the floor: a client that does nothing but create the ConfigMaps, as many at a time as the plugin does.
func (b *bench) createBare(ctx context.Context, count int) (took time.Duration, err error) {
	err = b.withTrial(ctx, func(t *trial) error {
		var writes errgroup.Group
		writes.SetLimit(apply.Concurrency)
		start := time.Now()
		for i := range count {
			writes.Go(func() error {
				return t.api.create(ctx, t.core("configmaps"), "ConfigMap", fmt.Sprint("c-", i), scenario.Fields{"data": scenario.Fields{"key": "value"}})
			})
		}
		err := writes.Wait()
		took = time.Since(start)
		fmt.Printf("%d objects, floor: %.1f s\n", count, took.Seconds())
		return err
	})
	return took, err
}

// measureConfigMaps gives a reading for each run in the life of a manifest.
func (b *bench) measureConfigMaps(ctx context.Context, count int) (readings []reading, err error) {
	err = b.withTrial(ctx, func(t *trial) error {
		if err := t.writeConfigMaps(count); err != nil {
			return err
		}
		for _, run := range lifeOfAManifest {
			used, err := t.runStopwatch(ctx, run.script)
			if err != nil {
				return err
			}
			fmt.Printf("%d objects, %s: %s\n", count, run.name, used)
			readings = append(readings, used)
		}
		return nil
	})
	return readings, err
}

func (t *trial) writeConfigMaps(count int) error {
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c-%d}\ndata:\n  key: value\n", i)
	}
	failing, err := scenario.NewObject("Job", "failing", scenario.Fields{"container": scenario.Fields{"command": []any{"false"}}})
	if err != nil {
		return err
	}
	return errors.Join(t.space.Write("failing.yaml", scenario.Manifest{failing}), os.WriteFile(t.space.Path("app.yaml"), text, 0o600))
}

func (r reading) String() string {
	return fmt.Sprintf("%.1f s, %.1f s of CPU, %d MiB", r.Wall.Seconds(), r.CPU.Seconds(), r.PeakKiB/1024)
}
