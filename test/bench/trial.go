package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
	"github.com/rollout-watch/kubectl-rollout-watch/test/workspace"
)

const (
	firstImage  = "registry.lab/app:v1"
	secondImage = "registry.lab/app:v2"
	outputLog   = "output.log"
	// writers is how many unrelated pods are created at once.
	writers = 4
)

var imageOf = map[step]string{install: firstImage, update: secondImage, unchanged: secondImage}

// gated adds a scheduling gate to the fields of a pod's spec, so that nothing happens to the pod.
func gated(pod scenario.Fields) scenario.Fields {
	pod["schedulingGates"] = []scenario.Fields{{"name": "lab/held"}}
	return pod
}

// trial measures one tool in one namespace.
type trial struct {
	tool    workspace.Tool
	cluster *workspace.Cluster
	api     *api
	space   *workspace.Workspace
}

func (b *bench) newTrial(tool workspace.Tool) (*trial, error) {
	folder, err := os.MkdirTemp(b.out, tool.Name+"-")
	if err != nil {
		return nil, err
	}
	space, err := b.cluster.NewWorkspace(folder, workspace.Audited)
	if err != nil {
		return nil, err
	}
	space.Env = append(space.Env, "T=900s",
		serverVariable+"="+b.cluster.Server, caVariable+"="+b.cluster.CAFile, tokenVariable+"="+b.cluster.Token(workspace.Audited))
	if strings.HasPrefix(tool.Name, "helm") {
		// Helm is measured at its best, without its client-side rate limit.
		space.Env = append(space.Env, "HELM_QPS=1000", "HELM_BURST_LIMIT=2000")
	}
	return &trial{tool: tool, cluster: b.cluster, api: b.api, space: space}, nil
}

// open creates the namespace, with a number of unrelated pods in it.
func (t *trial) open(ctx context.Context, unrelated int) error {
	if err := t.space.Create(ctx); err != nil {
		return err
	}
	pod := scenario.Fields{"pod": gated(scenario.Fields{"terminationGracePeriodSeconds": 30})}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := range unrelated {
		group.Go(func() error { return t.api.create(ctx, t.core("pods"), "Pod", fmt.Sprintf("noise-%d", i), pod) })
	}
	return group.Wait()
}

// close deletes the namespace, even after an interrupt.
func (t *trial) close(ctx context.Context) error {
	return t.space.Run(context.WithoutCancel(ctx), "kubectl delete ns $NS --ignore-not-found --timeout=900s")
}

// round measures the three steps, and leaves the namespace as it was.
func (t *trial) round(ctx context.Context, size size) (steps, error) {
	deploying, stop := context.WithCancelCause(ctx)
	var operator sync.WaitGroup
	if size.owned {
		operator.Go(func() { stop(t.operate(deploying)) })
	}
	samples, err := t.deployThrice(deploying, size)
	err = cmp.Or(context.Cause(deploying), err)
	stop(nil)
	operator.Wait()
	if err == nil && size.owned {
		err = t.api.purge(ctx, t.widgets())
	}
	if err != nil {
		return nil, err
	}
	return samples, t.clear(ctx)
}

// deployThrice installs, updates, and deploys again unchanged.
func (t *trial) deployThrice(ctx context.Context, size size) (steps, error) {
	samples := steps{}
	for _, step := range stepOrder {
		if err := t.write(size, imageOf[step], onFakeNodes()); err != nil {
			return nil, err
		}
		measured, err := t.time(ctx, t.tool.Deploy)
		if err != nil {
			return nil, err
		}
		samples[step] = measured
		if err := t.awaitQuiet(ctx); err != nil {
			return nil, err
		}
	}
	return samples, nil
}

// time measures a script that must succeed.
func (t *trial) time(ctx context.Context, script string) (sample, error) {
	mark, err := markAuditLog(t.cluster)
	if err != nil {
		return sample{}, err
	}
	used, err := t.runStopwatch(ctx, script)
	if err != nil {
		return sample{}, err
	}
	left, err := t.unfinished(ctx)
	if err != nil {
		return sample{}, err
	}
	requests, watches, err := mark.count()
	return sample{
		seconds:  used.Wall.Seconds(),
		cpu:      used.CPU.Seconds(),
		mib:      float64(used.PeakKiB) / 1024,
		requests: float64(requests),
		watches:  float64(watches),
		left:     float64(left),
	}, err
}

func (t *trial) runStopwatch(ctx context.Context, script string) (reading, error) {
	var used reading
	self, err := os.Executable()
	if err != nil {
		return used, err
	}
	command, err := t.space.Start(ctx, `"$BENCH" `+stopwatchCommand+` "$SCRIPT"`, outputLog, "BENCH="+self, "SCRIPT="+script)
	if err != nil {
		return used, err
	}
	if err := command.Wait(); err != nil {
		return used, t.failure(err.Error())
	}
	report, err := os.ReadFile(t.space.Path(stopwatchReport))
	if err != nil {
		return used, err
	}
	if err := json.Unmarshal(report, &used); err != nil {
		return used, err
	}
	if used.ExitCode != 0 {
		return used, t.failure(fmt.Sprintf("exit status %d", used.ExitCode))
	}
	return used, nil
}

func (t *trial) write(size size, image string, pod scenario.Fields) error {
	newObject := func(name string) (scenario.Object, error) {
		if size.owned {
			return newWidget(name, image, size.replicas)
		}
		return scenario.NewObject("Deployment", name, deploymentFields(image, size.replicas, pod))
	}
	var app scenario.Manifest
	for i := range size.deployments {
		object, err := newObject(fmt.Sprintf("app-%d", i))
		if err != nil {
			return err
		}
		app = append(app, object)
	}
	return t.space.WriteApp(app)
}

// deploymentFields gives a pod that has no containers one of the image.
func deploymentFields(image string, replicas int, pod scenario.Fields) scenario.Fields {
	fields := scenario.Fields{"pod": pod, "spec": scenario.Fields{"replicas": replicas}}
	if pod["containers"] == nil {
		fields["container"] = scenario.Fields{"image": image}
	}
	return fields
}

func (t *trial) unfinished(ctx context.Context) (int, error) {
	deployments, err := t.api.list(ctx, t.apps("deployments"))
	return len(slices.DeleteFunc(deployments, object.rolledOut)), err
}

// awaitQuiet waits for the rollouts to end, and then for the controllers' queues to empty.
func (t *trial) awaitQuiet(ctx context.Context) error {
	err := waitUntil(ctx, "the rollouts end", func() (bool, error) {
		left, err := t.unfinished(ctx)
		return left == 0, err
	})
	if err != nil {
		return err
	}
	return sleep(ctx, 5*time.Second)
}

// clear removes all but the unrelated pods.
func (t *trial) clear(ctx context.Context) error {
	for _, collection := range []string{t.apps("deployments"), t.apps("replicasets"), t.core("secrets"), t.deployedPods(), t.core("events")} {
		if err := t.api.purge(ctx, collection); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) failure(what string) error {
	return fmt.Errorf("%s: %s; see %s", t.tool.Name, what, t.space.Path(outputLog))
}

func (t *trial) core(path string) string {
	return "/api/v1/namespaces/" + t.space.Namespace + "/" + path
}

func (t *trial) apps(path string) string {
	return "/apis/apps/v1/namespaces/" + t.space.Namespace + "/" + path
}

func (t *trial) deployedPods() string { return t.core("pods?labelSelector=app") }
