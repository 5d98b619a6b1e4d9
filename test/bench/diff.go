package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
)

const (
	ourDiff = "kubectl-rollout_watch diff -f app.yaml"
	// theirDiff exits with 1 if there are differences.
	theirDiff = "kubectl diff -f app.yaml; [ $? = 1 ]"
	// changedInDiff is how many of the Deployments get a new image.
	changedInDiff = 5
)

// diff races kubectl diff, and then measures ten and a hundred times as many objects.
func (b *bench) diff(ctx context.Context) error {
	return b.withTrial(ctx, func(t *trial) error {
		if err := t.prepareDiff(ctx, b.deployments); err != nil {
			return err
		}
		seconds := map[string][]float64{}
		for range b.repeats {
			for _, script := range []string{ourDiff, theirDiff} {
				used, err := t.runStopwatch(ctx, script)
				if err != nil {
					return err
				}
				seconds[script] = append(seconds[script], used.Wall.Seconds())
			}
		}
		our, their := median(seconds[ourDiff]), median(seconds[theirDiff])
		fmt.Printf("diff of %d Deployments, %d changed: %.2f s, and kubectl diff %.2f s\n", b.deployments, changedInDiff, our, their)
		b.targets.add("diff: times faster than kubectl diff", their/our, atLeast, 10)
		if err := t.clear(ctx); err != nil {
			return err
		}
		return b.diffGrowth(ctx, t)
	})
}

// prepareDiff deploys Deployments, and writes a manifest that changes a few of them.
func (t *trial) prepareDiff(ctx context.Context, deployments int) error {
	for _, changed := range []int{0, changedInDiff} {
		var app scenario.Manifest
		for i := range deployments {
			image := firstImage
			if i < changed {
				image = secondImage
			}
			deployment, err := scenario.NewObject("Deployment", fmt.Sprintf("app-%d", i), deploymentFields(image, 2, onFakeNodes()))
			if err != nil {
				return err
			}
			app = append(app, deployment)
		}
		if err := t.space.WriteApp(app); err != nil {
			return err
		}
		if changed == 0 {
			if err := t.space.Run(ctx, ours.Deploy); err != nil {
				return err
			}
		}
	}
	return t.awaitQuiet(ctx)
}

// diffGrowth uses new ConfigMaps, which cost a read and a dry run each, and leave nothing to tidy up.
func (b *bench) diffGrowth(ctx context.Context, t *trial) error {
	var readings []reading
	for _, count := range []int{10 * b.deployments, 100 * b.deployments} {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c-%d}\ndata: {key: value}\n", i)
		}
		if err := os.WriteFile(t.space.Path("app.yaml"), []byte(text.String()), 0o600); err != nil {
			return err
		}
		used, err := t.runStopwatch(ctx, ourDiff)
		if err != nil {
			return err
		}
		fmt.Printf("diff of %d objects: %.1f s, %.1f s of CPU, %d MiB\n", count, used.Wall.Seconds(), used.CPU.Seconds(), used.PeakKiB/1024)
		readings = append(readings, used)
	}
	small, large := readings[0], readings[1]
	what := fmt.Sprintf("diff of %d objects, against a tenth", 100*b.deployments)
	b.targets.add(what+": time", large.Wall.Seconds()/small.Wall.Seconds(), atMost, 12)
	b.targets.add(what+": memory", float64(large.PeakKiB)/float64(small.PeakKiB), atMost, 12)
	return nil
}
