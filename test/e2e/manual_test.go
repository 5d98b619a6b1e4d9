//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/docs"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func readPage(t *testing.T, page string) string {
	t.Helper()
	content, err := os.ReadFile(lab.Path("docs", page))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// codeBlocks returns the fenced blocks of one language in a page of the manual.
func codeBlocks(t *testing.T, page, language string) []string {
	t.Helper()
	var blocks []string
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(readPage(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

// stepsOf returns the steps of a page that need the cluster.
func stepsOf(t *testing.T, page string) []docs.Step {
	t.Helper()
	return slices.DeleteFunc(docs.Steps(t, lab.Path(), docs.Cluster), func(step docs.Step) bool { return step.Page != page })
}

// A reader follows steps of the manual, in a namespace that has a copy of a folder of examples.
type reader struct {
	*lab.Namespace
	t       *testing.T
	steps   []docs.Step
	started []bool
}

// newReader fails the test at its end if it has left out a step.
func newReader(t *testing.T, examples string, steps []docs.Step) reader {
	t.Helper()
	r := reader{Namespace: lab.New(t), t: t, steps: steps, started: make([]bool, len(steps))}
	r.Command("cp", "-R", lab.Path("examples", examples)+"/.", r.Dir).Run().WantExit(0)
	t.Cleanup(func() {
		if missed := slices.Index(r.started, false); missed >= 0 && !t.Failed() {
			t.Errorf("the test never ran:\n%s", steps[missed].Script)
		}
	})
	return r
}

// start starts a step, counted from 1. The shell has no -e, since a reader's has none.
func (r reader) start(number int, variables ...string) *lab.Process {
	r.t.Helper()
	r.started[number-1] = true
	return r.Command("bash", "-u", "-c", r.steps[number-1].Script).Env(variables...).Start()
}

// run runs a step to its end, and checks that it prints each line that the page shows.
func (r reader) run(number int, variables ...string) *lab.Result {
	r.t.Helper()
	return r.finish(number, r.start(number, variables...))
}

// finish is the second half of run, for a test that acts while the step is under way.
func (r reader) finish(number int, process *lab.Process) *lab.Result {
	r.t.Helper()
	result := process.Wait()
	if missing := r.steps[number-1].NotPrinted(strings.ReplaceAll(result.Output, r.Name, "shop")); len(missing) > 0 {
		result.Fatalf("the page shows lines that were not printed: %q", missing)
	}
	return result
}

// edit replaces text in one of the examples, and returns a function that puts the file back.
func (r reader) edit(file, old, replacement string) (undo func()) {
	r.t.Helper()
	before := r.Read(file)
	if !strings.Contains(before, old) {
		r.t.Fatalf("%s lacks %q", file, old)
	}
	r.Write(file, strings.Replace(before, old, replacement, 1))
	return func() { r.Write(file, before) }
}

// want checks part of an object. That of a missing object is "".
func (r reader) want(object, jsonPath, want string) {
	r.t.Helper()
	if got := r.Get(object, jsonPath); got != want {
		r.t.Fatalf("%s of %s is %q, want %q", jsonPath, object, got, want)
	}
}

func (r reader) wantImage(deployment, image string) {
	r.t.Helper()
	r.want("deploy/"+deployment, "{.spec.template.spec.containers[0].image}", image)
}

func (r reader) wantAbsent(object string) {
	r.t.Helper()
	r.want(object, "{.metadata.name}", "")
}
