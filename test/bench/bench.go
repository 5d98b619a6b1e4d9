package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rollout-watch/kubectl-rollout-watch/test/workspace"
)

var ours, oursForHelm = workspace.RolloutWatch, workspace.RolloutWatchHelm

// size says how much is deployed, and beside how many unrelated pods.
type size struct {
	deployments int
	replicas    int
	unrelated   int
	// owned deploys a custom resource for each Deployment, which an operator then makes.
	owned bool
}

func deploymentsOfTwo(count int) size { return size{deployments: count, replicas: 2} }

type measurement struct {
	tool string
	size size
}

// bench is one run of the benchmark. Its parts share measurements, so that none is made twice.
type bench struct {
	options
	rivals   []workspace.Tool
	cluster  *workspace.Cluster
	api      *api
	out      string
	measured map[measurement]steps
	targets  targets
}

// measure measures the tools that have not been at this size. They take turns, so that any drift hits them alike.
func (b *bench) measure(ctx context.Context, size size, tools ...workspace.Tool) (err error) {
	var trials []*trial
	defer func() {
		for _, t := range trials {
			err = errors.Join(err, t.close(ctx))
		}
	}()
	for _, tool := range tools {
		if _, done := b.measured[measurement{tool.Name, size}]; done {
			continue
		}
		t, err := b.newTrial(tool)
		if err != nil {
			return err
		}
		trials = append(trials, t)
		if err := t.open(ctx, size.unrelated); err != nil {
			return err
		}
	}

	rounds := map[*trial][]steps{}
	for range b.repeats {
		for _, t := range trials {
			round, err := t.round(ctx, size)
			if err != nil {
				return err
			}
			rounds[t] = append(rounds[t], round)
			fmt.Fprintf(os.Stderr, "bench: %s took %.2f, %.2f and %.2f s\n",
				t.tool.Name, round[install].seconds, round[update].seconds, round[unchanged].seconds)
		}
	}
	for _, t := range trials {
		key := measurement{t.tool.Name, size}
		b.measured[key] = medianSteps(rounds[t])
		printSamples(key, b.measured[key])
	}
	return nil
}

// measurePair gives our own figures at two sizes.
func (b *bench) measurePair(ctx context.Context, first, second size) (steps, steps, error) {
	for _, size := range []size{first, second} {
		if err := b.measure(ctx, size, ours); err != nil {
			return nil, nil, err
		}
	}
	return b.measured[measurement{ours.Name, first}], b.measured[measurement{ours.Name, second}], nil
}

// withCRD is withTrial, with a CustomResourceDefinition in the cluster meanwhile.
func (b *bench) withCRD(ctx context.Context, crd string, use func(*trial) error) error {
	return b.withTrial(ctx, func(t *trial) error {
		const define = `kubectl apply -f - <<<"$CRD" && kubectl wait --for=condition=Established -f - <<<"$CRD"`
		if err := t.space.Run(ctx, define, "CRD="+crd); err != nil {
			return err
		}
		return errors.Join(use(t), t.space.Run(context.WithoutCancel(ctx), `kubectl delete -f - <<<"$CRD"`, "CRD="+crd))
	})
}

// withTrial gives use a trial of our own tool, in a new namespace.
func (b *bench) withTrial(ctx context.Context, use func(*trial) error) error {
	t, err := b.newTrial(ours)
	if err != nil {
		return err
	}
	if err = t.open(ctx, 0); err == nil {
		err = use(t)
	}
	return errors.Join(err, t.close(ctx))
}
