package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/test/workspace"
)

// nearFloor is how much longer than the cluster itself a deploy may take.
const nearFloor = 1.05

// againstPeers measures both forms beside the other tools and the floor.
func (b *bench) againstPeers(ctx context.Context) error {
	size := deploymentsOfTwo(b.deployments)
	forms := []workspace.Tool{ours, oursForHelm}
	if err := b.measure(ctx, size, slices.Concat([]workspace.Tool{floor}, forms, b.rivals)...); err != nil {
		return err
	}
	of := func(tool workspace.Tool) steps { return b.measured[measurement{tool.Name, size}] }

	for _, form := range forms {
		our := of(form)
		for _, step := range []step{install, update} {
			what := fmt.Sprintf("%s, %s", form.Name, step)
			b.targets.add(what+": time relative to the floor", our[step].seconds/of(floor)[step].seconds, atMost, nearFloor)
			for _, rival := range b.rivals {
				their := of(rival)[step]
				// A tool that returned before the rollouts had ended did less work.
				if their.left == 0 {
					b.targets.add(what+": times faster than "+rival.Name, their.seconds/our[step].seconds, above, 1)
				}
				b.targets.add(what+": CPU relative to "+rival.Name, our[step].cpu/their.cpu, below, 1)
			}
		}
		for _, rival := range b.rivals {
			lead := of(rival)[unchanged].seconds / our[unchanged].seconds
			b.targets.add(form.Name+", unchanged: times faster than "+rival.Name, lead, atLeast, unchangedLead(form, rival))
			b.targets.add(form.Name+": peak memory relative to "+rival.Name, our.peak()/of(rival).peak(), atMost, 2)
		}
		b.targets.add(form.Name+": Deployments left unfinished", our[install].left+our[update].left+our[unchanged].left, atMost, 0)
	}

	for _, step := range stepOrder {
		b.targets.add(fmt.Sprintf("%s, %s: requests beyond the kubectl form's", oursForHelm.Name, step), of(oursForHelm)[step].requests-of(ours)[step].requests, atMost, 30)
	}
	count := float64(b.deployments)
	b.targets.add(ours.Name+", install or update: requests", max(of(ours)[install].requests, of(ours)[update].requests), atMost, 2*count+30)
	b.targets.add(ours.Name+", unchanged: requests", of(ours)[unchanged].requests, atMost, count+30)
	return nil
}

// unchangedLead is how many times faster than a rival a form must be when nothing has changed.
func unchangedLead(form, rival workspace.Tool) float64 {
	if form == ours && rival.Name == "kubectl" {
		return 50
	}
	return 5
}
