//go:build e2e

package e2e

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestLibraryFromAnotherModule(t *testing.T) {
	ns := lab.New(t)
	module := filepath.Dir(ns.Write("deploy/main.go", codeBlocks(t, "library.md", "go")[0]))
	// Starting from our requirements saves a download.
	ns.Command("cp", lab.Path("go.mod"), lab.Path("go.sum"), module).Run().WantExit(0)
	// The commands run with the caller's HOME, which has Go's caches.
	inModule := func(program string, args ...string) string {
		cmd := exec.Command(program, args...)
		cmd.Dir = module
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	inModule("go", "mod", "edit", "-module=example.com/deploy")
	ns.Command("ln", "-s", lab.Path(), "kubectl-rollout-watch").Run().WantExit(0)
	for _, step := range stepsOf(t, "library.md") {
		inModule("sh", "-ec", step.Script)
	}

	if heavy := regexp.MustCompile(`(?m)^(helm\.sh|charm\.land|github\.com/charmbracelet)/.*`).FindAllString(inModule("go", "list", "-deps", "."), -1); heavy != nil {
		t.Errorf("pkg/rollout imports %q", heavy)
	}
	inModule("go", append([]string{"build", "-o", "deploy"}, lab.BuildFlags()...)...)
	run := ns.Command(filepath.Join(module, "deploy"), ns.Name, ns.Manifest(lab.Deployment("web", lab.Image(lab.NoSuchTag)))).Run()
	run.WantExit(1).WantStdout(`\Adeployment.apps/web created\ndeployment.apps/web failed ImageNotFound\n\z`).WantCount(3, `\n`)
}

// It is serial, because goleak cannot tell our goroutines from those of other tests.
func TestLibraryCallsRunTogetherAndLeaveNothingBehind(t *testing.T) {
	ns := lab.NewSerial(t)
	ns.Apply(lab.Deployment("stuck", lab.NeverReady()))
	config := ns.RESTConfig()
	config.NextProtos = []string{"h2", "http/1.1"} // client-go would otherwise hand us the harness's open connection
	before := goleak.IgnoreCurrent()

	common := rollout.Options{Namespace: ns.Name, Logs: true}
	apply := func(name, image string) func() (*progress.Result, error) {
		return func() (*progress.Result, error) {
			manifest := rollout.Manifest{Files: []string{"-"}, Stdin: strings.NewReader(lab.YAML(lab.Deployment(name, lab.Image(image))))}
			return rollout.Apply(t.Context(), config, manifest, rollout.ApplyOptions{ChangeOptions: rollout.ChangeOptions{Options: common}})
		}
	}
	stuck := rollout.Selection{Resources: []string{"deploy/stuck"}}
	calls := map[progress.Outcome]func() (*progress.Result, error){
		progress.Succeeded: apply("good", lab.V1),
		progress.Failed:    apply("bad", lab.NoSuchTag),
		progress.Invalid: func() (*progress.Result, error) {
			return rollout.Watch(t.Context(), config, rollout.Selection{Selector: "no=such"}, rollout.WatchOptions{Options: common})
		},
		progress.TimedOut: func() (*progress.Result, error) {
			return rollout.Status(t.Context(), config, stuck, rollout.StatusOptions{WatchOptions: rollout.WatchOptions{Options: common}, NoWatch: true})
		},
		progress.Interrupted: func() (*progress.Result, error) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			options := rollout.WatchOptions{Options: common}
			options.OnEvent = func(event progress.Event) {
				if event.Type == progress.EventProgress {
					cancel()
				}
			}
			return rollout.Watch(ctx, config, stuck, options)
		},
	}
	var running sync.WaitGroup
	for want, call := range calls {
		running.Go(func() {
			if result, err := call(); result.Outcome != want || progress.OutcomeOf(err) != want || len(result.Workloads) > 1 {
				t.Errorf("want %s, got %v and %+v", want, err, result)
			}
		})
	}
	running.Wait()
	goleak.VerifyNone(t, before)
}
