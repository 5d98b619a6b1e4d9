package main

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
)

const fakeNodes = "/api/v1/nodes?labelSelector=fake%3Dyes"

// onFakeNodes gives the fields of a pod's spec that put it on a fake node.
func onFakeNodes() scenario.Fields {
	return scenario.Fields{
		"nodeSelector": scenario.Fields{"fake": "yes"},
		"tolerations":  []scenario.Fields{{"key": "fake", "operator": "Exists"}},
	}
}

// withFakeNodes adds nodes whose kubelets kwok plays, so that thousands of pods cost nothing but their API objects.
func (b *bench) withFakeNodes(ctx context.Context, use func() error) (err error) {
	// The nodes outlive an interrupt until the trials have removed their pods.
	lasting, stopKwok := context.WithCancel(context.WithoutCancel(ctx))
	defer stopKwok()
	kwok, err := b.startKwok(lasting)
	if err != nil {
		return fmt.Errorf("starting kwok, which `test/tools install bench` builds: %w", err)
	}
	defer func() {
		stopKwok()
		_ = kwok.Wait() // it was killed
		err = errors.Join(err, b.api.purge(context.WithoutCancel(ctx), fakeNodes))
	}()

	room := scenario.Fields{"cpu": "64", "memory": "256Gi", "pods": "1000"}
	// The node controller may go on taking a node for unready that it first saw so, and then marks its pods likewise.
	ready := []scenario.Fields{{"type": "Ready", "status": "True", "lastHeartbeatTime": time.Now().UTC().Format(time.RFC3339)}}
	node := scenario.Fields{
		"metadata": scenario.Fields{"labels": scenario.Fields{"fake": "yes"}},
		"spec":     scenario.Fields{"taints": []scenario.Fields{{"key": "fake", "effect": "NoSchedule"}}},
		"status":   scenario.Fields{"allocatable": room, "capacity": room, "conditions": ready},
	}
	for i := range b.nodes {
		if err := b.api.create(ctx, "/api/v1/nodes", "Node", fmt.Sprintf("fake-%d", i), node); err != nil {
			return err
		}
	}
	err = waitUntil(ctx, "the fake nodes are ready", func() (bool, error) {
		nodes, err := b.api.list(ctx, fakeNodes)
		// A node keeps a second taint until it is ready.
		return !slices.ContainsFunc(nodes, func(node object) bool { return len(node.Spec.Taints) != 1 }), err
	})
	if err != nil {
		return err
	}
	return use()
}

func (b *bench) startKwok(ctx context.Context) (*exec.Cmd, error) {
	folder, err := exec.CommandContext(ctx, filepath.Join(b.cluster.Checkout, "test", "tools"), "path", "bench").Output()
	if err != nil {
		return nil, err
	}
	binary := filepath.Join(strings.TrimSpace(string(folder)), "kwok")
	stages, err := b.fastStages(ctx, binary)
	if err != nil {
		return nil, err
	}
	kwok := exec.CommandContext(ctx, binary, "--kubeconfig="+b.cluster.Kubeconfig(),
		"--manage-nodes-with-label-selector=fake=yes", "--node-lease-duration-seconds=0", "--cidr=10.89.0.0/16")
	for _, stage := range stages {
		kwok.Args = append(kwok.Args, "--config="+stage)
	}
	log, err := os.Create(filepath.Join(b.out, "kwok.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	kwok.Stdout = log
	kwok.Stderr = log
	// Keep it from the terminal's Ctrl-C.
	kwok.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return kwok, kwok.Start()
}

// fastStages finds the files that have kwok make nodes and pods ready at once. They come with its Go module.
func (b *bench) fastStages(ctx context.Context, kwok string) ([]string, error) {
	info, err := buildinfo.ReadFile(kwok)
	if err != nil {
		return nil, err
	}
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", info.Main.Path+"@"+info.Main.Version)
	download.Dir = b.out // outside our own module, whose go.sum must not change
	answer, err := download.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", download, err, answer)
	}
	var module struct{ Dir string }
	if err := json.Unmarshal(answer, &module); err != nil {
		return nil, err
	}
	var stages []string
	for _, kind := range []string{"node", "pod"} {
		files, _ := filepath.Glob(filepath.Join(module.Dir, "kustomize", "stage", kind, "fast", "*-*.yaml"))
		if len(files) == 0 {
			return nil, fmt.Errorf("%s has no fast stages for a %s", module.Dir, kind)
		}
		stages = append(stages, files...)
	}
	return stages, nil
}
