package health_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// deploy is a case of testdata/deploys.yaml, which describes the fields.
type deploy struct {
	Name string
	resource
	Beside     []resource
	Want, Says string
}

type resource struct {
	Kind          string
	Child         bool
	Before, Apply json.RawMessage
	Then          map[string]json.RawMessage
}

// TestDeploys plays what operators write around an apply, and checks the run's verdict and when it comes.
func TestDeploys(t *testing.T) {
	content, err := os.ReadFile("testdata/deploys.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Define  []json.RawMessage
		Deploys []deploy
	}
	if err := yaml.Unmarshal(content, &file); err != nil || len(file.Deploys) == 0 {
		t.Fatalf("%d deploys: %v", len(file.Deploys), err)
	}
	for _, d := range file.Deploys {
		t.Run(d.Name, func(t *testing.T) {
			r := newRun(t)
			got := r.play(append([]resource{d.resource}, d.Beside...))
			if said := strings.Join(r.said, " "); got != d.Want || !regexp.MustCompile(d.Says).MatchString(said) {
				t.Errorf("got %q, want %q and the words %q\n%s", got, d.Want, d.Says, strings.Join(r.said, "\n"))
			}
		})
	}
}

// run plays the session and the API server for an engine.
type run struct {
	*testing.T
	engine  *engine.Engine
	facts   *extract.Extractor
	version int
	now     time.Duration
	last    engine.Step
	said    []string
}

func newRun(t *testing.T) *run {
	r := &run{T: t, facts: extract.New()}
	limits := tolerance.Limits{Default: tolerance.Current(), Set: tolerance.Settings{Timeout: new(time.Hour)}}
	r.engine = engine.New(recording.Header{Start: time.Unix(1e9, 0), Limits: limits}, func(e progress.Event) {
		if e.Type != progress.EventWaiting {
			r.said = append(r.said, e.Message)
		}
	})
	return r
}

// play gives the ending, such as "failed at 12s". For a run that succeeds, it has the outcome of the first resource.
func (r *run) play(resources []resource) string {
	type write struct {
		at     time.Duration
		object *unstructured.Unstructured
		patch  json.RawMessage
	}
	var batch recording.Batch
	var writes []write
	for i, res := range resources {
		object := newObject(res, i)
		if res.Before != nil {
			r.send(recording.Entry{Updates: []fact.Observation{{Workload: r.write(object, res.Before), Found: true}}})
		}
		if !res.Child {
			batch.Targets = append(batch.Targets, r.apply(object, res))
		}
		for after, patch := range res.Then {
			at, err := time.ParseDuration(after)
			r.check(err)
			writes = append(writes, write{at, object, patch})
		}
	}
	r.send(recording.Entry{Begin: &batch})
	slices.SortStableFunc(writes, func(a, b write) int { return cmp.Compare(a.at, b.at) })
	for r.last.End == nil {
		if len(writes) == 0 || r.last.Wake < writes[0].at {
			r.now = r.last.Wake
			r.send(recording.Entry{})
			continue
		}
		r.now = writes[0].at
		r.send(recording.Entry{Updates: []fact.Observation{{Workload: r.write(writes[0].object, writes[0].patch)}}})
		writes = writes[1:]
	}
	end := r.last.End
	for _, w := range end.Workloads {
		r.said = append(r.said, w.Message, w.Detail, w.Awaited)
	}
	if end.Err != nil {
		return fmt.Sprintf("%s at %s", end.Outcome(), r.now)
	}
	return fmt.Sprintf("%s at %s", end.Workloads[0].Outcome, r.now)
}

func newObject(res resource, index int) *unstructured.Unstructured {
	group, kind, _ := strings.Cut(res.Kind, "/")
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(group + "/v1")
	object.SetKind(kind)
	object.SetNamespace("shop")
	object.SetName("main")
	object.SetUID(types.UID(strconv.Itoa(index)))
	if res.Child {
		object.SetOwnerReferences([]metav1.OwnerReference{{UID: "0", Controller: new(true)}})
	}
	return object
}

func (r *run) apply(object *unstructured.Unstructured, res resource) fact.Target {
	target := fact.Target{Children: fact.JudgeChildren, DeclaresConditions: true}
	target.MustReport = r.facts.Rules.ExpectsStatus(object.GroupVersionKind())
	if res.Apply == nil {
		target.Workload = r.facts.Workload(object)
	} else {
		target.Workload = r.write(object, res.Apply)
		manifest := newObject(res, 0)
		r.merge(manifest, res.Apply)
		target.WantsPause = r.facts.Workload(manifest).Paused
		r.send(recording.Entry{Event: &progress.Event{Change: &progress.Change{Object: target.Workload.Ref, Action: "configured"}}})
	}
	return target
}

// write patches an object as the API server would, and gives its fact.
func (r *run) write(object *unstructured.Unstructured, patch json.RawMessage) *fact.Workload {
	spec := fmt.Sprint(object.Object["spec"])
	r.merge(object, patch)
	if object.GetGeneration() == 0 || spec != fmt.Sprint(object.Object["spec"]) {
		object.SetGeneration(object.GetGeneration() + 1)
	}
	r.version++
	object.SetResourceVersion(strconv.Itoa(r.version))
	return r.facts.Workload(object)
}

var shortCondition = regexp.MustCompile(`"([\w./]+)=(True|False|Unknown)(?:/(\w+))?(?:@(\d+))?(?: ([^"]*))?"`)

func (r *run) merge(object *unstructured.Unstructured, patch json.RawMessage) {
	patch = shortCondition.ReplaceAll(patch, []byte(`{"type":"$1","status":"$2","reason":"$3","message":"$5","observedGeneration":$4}`))
	patch = []byte(strings.ReplaceAll(string(patch), `,"observedGeneration":}`, "}"))
	before, err := object.MarshalJSON()
	r.check(err)
	after, err := jsonpatch.MergePatch(before, patch)
	r.check(err)
	r.check(object.UnmarshalJSON(after))
}

// send gives the engine an entry, and answers its requests for a fresh read.
func (r *run) send(entry recording.Entry) {
	entry.At = r.now
	r.last = r.engine.Apply(entry)
	var answers []fact.Observation
	for _, lookup := range r.last.Lookups {
		answers = append(answers, fact.Observation{Answer: &fact.Answer{Lookup: lookup}})
	}
	if answers != nil && r.last.End == nil {
		r.send(recording.Entry{Updates: answers})
	}
}

func (r *run) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}
