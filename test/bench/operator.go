package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
)

const (
	widgetVersion = "bench.example.com/v1"
	widgetCRD     = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.bench.example.com}
spec:
  group: bench.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`
)

// owners compares custom resources that each own a Deployment with those Deployments alone.
func (b *bench) owners(ctx context.Context) error {
	return b.withCRD(ctx, widgetCRD, func(*trial) error {
		alone, owned, err := b.measurePair(ctx, deploymentsOfTwo(b.deployments), widgetsOfTwo(b.deployments))
		if err != nil {
			return err
		}
		what := fmt.Sprintf("%d custom resources, against their Deployments alone", b.deployments)
		b.targets.addWorstRatio(what+": CPU", cpuTime, owned, alone, 1.3)
		b.targets.addWorstRatio(what+": memory", memory, owned, alone, 1.3)

		one, _, err := b.measurePair(ctx, widgetsOfTwo(1), widgetsOfTwo(b.deployments))
		if err != nil {
			return err
		}
		// A read that confirms a verdict opens every watch anew, and timing decides how many of those a rollout needs.
		// An unchanged deploy needs none, so it shows how many watches there are.
		what = fmt.Sprintf("watches for %d custom resources, against one", b.deployments)
		b.targets.add(what, owned[unchanged].watches, atMost, one[unchanged].watches)
		b.targets.add(what+" and one more read", owned[install].watches, atMost, one[install].watches+one[unchanged].watches)
		return nil
	})
}

func widgetsOfTwo(count int) size { return size{deployments: count, replicas: 2, owned: true} }

func newWidget(name, image string, replicas int) (scenario.Object, error) {
	return scenario.NewObject("Widget", name, scenario.Fields{"apiVersion": widgetVersion, "spec": scenario.Fields{"image": image, "replicas": replicas}})
}

func (t *trial) widgets() string {
	return "/apis/" + widgetVersion + "/namespaces/" + t.space.Namespace + "/widgets"
}

// operate plays an operator until ctx ends: it keeps a Deployment for each Widget, and reports on that in the
// Widget's Ready condition.
func (t *trial) operate(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	// A Widget and its Deployment share a name, and so a worker, which keeps their updates in order.
	queues := make([]chan object, writers)
	for i := range queues {
		queues[i] = make(chan object, 10_000)
		group.Go(func() error { return (&operator{t, map[string]*operand{}}).work(ctx, queues[i]) })
	}
	for _, collection := range []string{t.widgets(), t.apps("deployments")} {
		group.Go(func() error {
			_, err := t.api.watchUntil(ctx, collection, func(changed object) bool {
				select {
				case queues[crc32.ChecksumIEEE([]byte(changed.Metadata.Name))%writers] <- changed:
				case <-ctx.Done():
				}
				return false
			})
			return err
		})
	}
	return group.Wait()
}

// operator is one worker, with the Widgets that it has acted on.
type operator struct {
	*trial
	operands map[string]*operand
}

type operand struct {
	generation int
	ready      bool
}

func (o *operator) work(ctx context.Context, queue <-chan object) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case changed := <-queue:
			if err := o.reconcile(ctx, changed); err != nil {
				return err
			}
		}
	}
}

func (o *operator) reconcile(ctx context.Context, changed object) error {
	name, generation := changed.Metadata.Name, changed.Metadata.Generation
	known := o.operands[name]
	isNewSpec := changed.Kind == "Widget" && (known == nil || generation > known.generation)
	// The Deployment is written once for each generation of the Widget, so their numbers agree.
	hasRolledOut := changed.Kind == "Deployment" && known != nil && generation == known.generation && changed.rolledOut()
	switch {
	case isNewSpec:
		o.operands[name] = &operand{generation: generation}
		if err := o.writeDeployment(ctx, changed, known != nil); err != nil {
			return err
		}
		return o.report(ctx, name, generation, "False", "Progressing")
	case hasRolledOut && !known.ready:
		known.ready = true
		return o.report(ctx, name, generation, "True", "Available")
	}
	return nil
}

func (o *operator) writeDeployment(ctx context.Context, widget object, exists bool) error {
	name := widget.Metadata.Name
	fields := deploymentFields(widget.Spec.Image, widget.Spec.Replicas, onFakeNodes())
	owner := scenario.Fields{"apiVersion": widgetVersion, "kind": widget.Kind, "name": name, "uid": widget.Metadata.UID, "controller": true}
	fields["metadata"] = scenario.Fields{"ownerReferences": []scenario.Fields{owner}}
	deployment, err := scenario.NewObject("Deployment", name, fields)
	if err != nil {
		return err
	}
	if exists {
		return o.api.send(ctx, http.MethodPatch, o.apps("deployments/"+name), deployment.Fields)
	}
	return o.api.send(ctx, http.MethodPost, o.apps("deployments"), deployment.Fields)
}

func (o *operator) report(ctx context.Context, name string, generation int, ready, reason string) error {
	condition := scenario.Fields{"type": "Ready", "status": ready, "reason": reason}
	status := scenario.Fields{"observedGeneration": generation, "conditions": []scenario.Fields{condition}}
	return o.api.send(ctx, http.MethodPatch, o.widgets()+"/"+name+"/status", scenario.Fields{"status": status})
}
