package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
	"github.com/rollout-watch/kubectl-rollout-watch/test/workspace"
)

const (
	floorCommand = "floor"
	lastApplied  = "kubectl.kubernetes.io/last-applied-configuration"
)

// floor is the least that any tool must do, and so shows the cluster's own time.
var floor = workspace.Tool{Name: floorCommand, Deploy: `"$BENCH" ` + floorCommand}

// deployBare sends the Deployments of app.yaml all at once, as kubectl apply would store them, and watches them until
// all have rolled out. It checks nothing beforehand, and looks at no pod.
func deployBare(ctx context.Context) error {
	client, err := connect(os.Getenv(serverVariable), os.Getenv(caVariable), os.Getenv(tokenVariable))
	if err != nil {
		return err
	}
	text, err := os.ReadFile("app.yaml")
	if err != nil {
		return err
	}
	collection := "/apis/apps/v1/namespaces/" + os.Getenv("NS") + "/deployments"
	existing, err := client.list(ctx, collection)
	if err != nil {
		return err
	}
	applied := map[string]string{}
	for _, deployment := range existing {
		applied[deployment.Metadata.Name] = deployment.Metadata.Annotations[lastApplied]
	}

	// The documents are JSON, and the text begins with their separator.
	documents := strings.Split(string(text), "---\n")[1:]
	var writes errgroup.Group
	for _, document := range documents {
		writes.Go(func() error { return client.applyBare(ctx, collection, document, applied) })
	}
	if err := writes.Wait(); err != nil {
		return err
	}

	// A watch begins with the present state, in which every write has raised its Deployment's generation.
	rolledOut := map[string]bool{}
	_, err = client.watchUntil(ctx, collection, func(deployment object) bool {
		if delete(rolledOut, deployment.Metadata.Name); deployment.rolledOut() {
			rolledOut[deployment.Metadata.Name] = true
		}
		return len(rolledOut) == len(documents)
	})
	return err
}

// applyBare writes a Deployment unless it is as last applied. applied holds that annotation of those that exist.
func (a *api) applyBare(ctx context.Context, collection, document string, applied map[string]string) error {
	var deployment scenario.Fields
	if err := json.Unmarshal([]byte(document), &deployment); err != nil {
		return err
	}
	configuration, err := json.Marshal(deployment)
	if err != nil {
		return err
	}
	metadata, _ := deployment["metadata"].(scenario.Fields)
	name := fmt.Sprint(metadata["name"])
	metadata["annotations"] = scenario.Fields{lastApplied: string(configuration)}
	switch before, exists := applied[name]; {
	case !exists:
		return a.send(ctx, http.MethodPost, collection, deployment)
	case before != string(configuration):
		return a.send(ctx, http.MethodPatch, collection+"/"+name, deployment)
	}
	return nil
}
