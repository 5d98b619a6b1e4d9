package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
	"github.com/rollout-watch/kubectl-rollout-watch/test/workspace"
)

// roundTrip is how far away the relay makes the cluster.
const roundTrip = 100 * time.Millisecond

// distant times everyday deploys with real pods through a relay, each with an empty discovery cache, as in CI.
func (b *bench) distant(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go relay(listener, strings.TrimPrefix(b.cluster.Server, "https://"))

	helms := slices.DeleteFunc(slices.Clone(b.rivals), func(tool workspace.Tool) bool { return !strings.HasPrefix(tool.Name, "helm") })
	kubectl := slices.DeleteFunc(slices.Clone(b.rivals), func(tool workspace.Tool) bool { return tool.Name != "kubectl" })
	for _, race := range []struct {
		objects int
		form    workspace.Tool
		rivals  []workspace.Tool
		lead    float64
	}{{5, ours, kubectl, 1.5}, {5, oursForHelm, helms, 1.5}, {100, oursForHelm, helms, 4}} {
		var our steps
		for _, tool := range append([]workspace.Tool{race.form}, race.rivals...) {
			var rounds []steps
			for range b.repeats {
				round, err := b.deployFromAfar(ctx, tool, listener.Addr().String(), race.objects)
				if err != nil {
					return err
				}
				rounds = append(rounds, round)
			}
			their := medianSteps(rounds)
			fmt.Printf("%d objects, %s away, %s: %.1f, %.1f and %.1f s\n",
				race.objects, roundTrip, tool.Name, their[install].seconds, their[update].seconds, their[unchanged].seconds)
			if tool == race.form {
				our = their
				continue
			}
			for _, step := range stepOrder {
				what := fmt.Sprintf("%s, %d objects from afar, %s: times faster than %s", race.form.Name, race.objects, step, tool.Name)
				b.targets.add(what, their[step].seconds/our[step].seconds, atLeast, race.lead)
			}
		}
	}
	return nil
}

func (b *bench) deployFromAfar(ctx context.Context, tool workspace.Tool, address string, objects int) (samples steps, err error) {
	t, err := b.newTrial(tool)
	if err != nil {
		return nil, err
	}
	defer func() {
		err = errors.Join(err, t.space.Run(context.WithoutCancel(ctx), "kubectl delete ns $NS --wait=false"))
	}()
	if err := cmp.Or(t.open(ctx, 0), t.space.Run(ctx, "kubectl config set-cluster lab --server=https://"+address)); err != nil {
		return nil, err
	}
	samples = steps{}
	for _, step := range stepOrder {
		app, err := everydayApp(objects, imageOf[step])
		if err = cmp.Or(err, t.space.WriteApp(app)); err != nil {
			return nil, err
		}
		used, err := t.runStopwatch(ctx, fmt.Sprintf("export KUBECACHEDIR=$PWD/%s; %s", step, tool.Deploy))
		// The old pod goes meanwhile.
		if err = cmp.Or(err, sleep(ctx, 2*time.Second)); err != nil {
			return nil, err
		}
		samples[step] = sample{seconds: used.Wall.Seconds()}
	}
	return samples, nil
}

// everydayApp is a Deployment with what it needs. A larger one has two hooks, and more configuration and accounts.
func everydayApp(objects int, image string) (app scenario.Manifest, err error) {
	type fields = scenario.Fields
	add := func(kind, name string, content fields) {
		object, invalid := scenario.NewObject(kind, name, content)
		app, err = append(app, object), cmp.Or(err, invalid)
	}
	add("ServiceAccount", "web", fields{})
	add("ConfigMap", "web", fields{"data": fields{"image": image}})
	add("Service", "web", fields{"spec": fields{"selector": fields{"app": "web"}, "ports": []fields{{"port": 80, "targetPort": 8080}}}})
	backend := fields{"service": fields{"name": "web", "port": fields{"number": 80}}}
	add("Ingress", "web", fields{"apiVersion": "networking.k8s.io/v1", "spec": fields{"defaultBackend": backend}})
	add("Deployment", "web", deploymentFields(image, 1, fields{}))
	if objects > len(app) {
		for _, when := range []string{"pre", "post"} {
			add("ConfigMap", when, fields{"metadata": fields{"annotations": fields{"helm.sh/hook": when + "-install," + when + "-upgrade"}}})
		}
	}
	for i := len(app); i < objects; i++ {
		if name := fmt.Sprint("more-", i); i%3 == 0 {
			add("ServiceAccount", name, fields{})
		} else {
			add("ConfigMap", name, fields{"data": fields{"image": image}})
		}
	}
	return app, err
}

// relay passes connections on until the listener is closed.
func relay(listener net.Listener, server string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			time.Sleep(roundTrip) // TCP's handshake
			if far, err := net.Dial("tcp", server); err == nil {
				go carry(far, near)
				carry(near, far)
			}
		}()
	}
}

// carry passes bytes on in order, each half a round trip after it came, and then closes the receiver.
func carry(to, from net.Conn) {
	type packet struct {
		due  time.Time
		data []byte
	}
	underWay := make(chan packet, 4096)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			underWay <- packet{time.Now().Add(roundTrip / 2), slices.Clone(buffer[:n])}
			if err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction notices a receiver that has gone
	}
}
