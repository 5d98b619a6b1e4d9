package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

func ExampleApply() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	var options rollout.ApplyOptions
	options.Namespace = "shop"
	options.Timeout = new(5 * time.Minute)
	options.RollbackOnFailure = true
	options.OnEvent = func(event progress.Event) {
		if event.Message != "" {
			log.Print(event.Message)
		}
	}
	result, err := rollout.Apply(context.Background(), config, rollout.Manifest{Files: []string{"app.yaml"}}, options)
	if err != nil {
		log.Fatalf("%s (%s): %v", result.Outcome, result.Cause, err)
	}
}

// Input is read before the cluster is contacted, and every error has an outcome.
func ExampleApply_invalidInput() {
	manifest := rollout.Manifest{Files: []string{"-"}, Stdin: strings.NewReader("# nothing here\n")}
	result, err := rollout.Apply(context.Background(), &rest.Config{}, manifest, rollout.ApplyOptions{})
	if failure, ok := errors.AsType[*progress.Error](err); ok {
		fmt.Println(failure.Outcome, result.ExitCode, len(result.Changes))
	}
	// Output: invalid 2 0
}

// An operator has been asked for a new version. Wait until it has changed its workloads, then judge them.
func ExampleWatch() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	result, _ := rollout.Watch(context.Background(), config, rollout.Selection{Selector: "app.kubernetes.io/instance=shop"}, rollout.WatchOptions{
		Options:      rollout.Options{Namespace: "shop"},
		ExpectImages: []string{"registry.example.com/shop:v2"},
	})
	fmt.Println(result.Message)
	for _, workload := range result.Workloads {
		fmt.Println(workload.Object, workload.Outcome, workload.Cause)
	}
}

// A controller asks where a rollout stands, and does not block.
func ExampleStatus() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	_, err = rollout.Status(context.Background(), config, rollout.Selection{Resources: []string{"deploy/web"}}, rollout.StatusOptions{NoWatch: true})
	switch progress.OutcomeOf(err) {
	case progress.Succeeded:
		fmt.Println("rolled out")
	case progress.TimedOut:
		fmt.Println("under way; ask again later")
	default:
		fmt.Println(err)
	}
}
