package main

import (
	"context"
	"fmt"
)

// maxGrowth is what ten times the objects may cost, with some room for noise.
const maxGrowth = 12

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
	for i, run := range lifeOfAManifest {
		what := fmt.Sprintf("%d objects, %s, against a tenth", many, run.name)
		b.targets.add(what+": time", large[i].Wall.Seconds()/small[i].Wall.Seconds(), atMost, maxGrowth)
		b.targets.add(what+": CPU", large[i].CPU.Seconds()/small[i].CPU.Seconds(), atMost, maxGrowth)
		b.targets.add(what+": memory", float64(large[i].PeakKiB)/float64(small[i].PeakKiB), atMost, maxGrowth)
	}
	return nil
}

// measureConfigMaps gives a reading for each run in the life of a manifest.
func (b *bench) measureConfigMaps(ctx context.Context, count int) (readings []reading, err error) {
	err = b.withTrial(ctx, func(t *trial) error {
		if _, err := t.writeRepeated("", tinyConfigMap, count); err != nil {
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
