// Package gate probes a release from outside, with a command, an HTTP request or a Prometheus query.
//
// It only asks. The rules in package verdict say what a series of answers amounts to.
package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// Options are a run's gates as the user wrote them.
type Options struct {
	// Specs are each KIND=SPEC.
	Specs []string
	// For is how long each must go on passing.
	For time.Duration
	// Prometheus is the address for promql gates.
	Prometheus string
}

// Environment is what a gate needs of its run.
type Environment struct {
	// Cluster is only ever used to reach the API server.
	Cluster *rest.Config
	// Context and Namespace are those of the kubeconfig and the flags.
	Context, Namespace string
	Deploy             Deploy
	// OnOutput takes each line that a command writes.
	OnOutput          func(line string)
	OnNote, OnWarning func(message string)
}

// Deploy is what the gates judge.
type Deploy struct {
	// Namespaces are those of its workloads or, if it has none, of its other objects.
	Namespaces []string
	Services   []corev1.Service
	// Pending says that it has yet to be written. A gate that cannot be asked then stops the run.
	Pending bool
	// MayAddServices says that an operator makes objects for it, and MayAddAccess that it has a role binding.
	MayAddServices, MayAddAccess bool
	// Canary says that the gates will also be asked of pods that no Service selects.
	Canary bool
}

// Rollout is what has come of the deploy.
type Rollout struct {
	Ended time.Time
	// NewPods are those of the workloads' new revisions.
	NewPods sets.Set[types.NamespacedName]
	// Canaries, if there are any, are asked in place of a Service's pods.
	Canaries []Canary
}

// Canary is a trial pod. Labels select it, and StandsFor are the labels that the real pods will have.
type Canary struct {
	Namespace         string
	Labels, StandsFor labels.Set
}

// LeadsTo reports whether the gate asks a Service that will select the pods that one of the canaries stands for.
func (g Gate) LeadsTo(ctx context.Context, canaries []Canary) bool {
	p, isHTTP := g.Probe.(*httpProbe)
	if !isHTTP || p.service == nil || len(canaries) == 0 {
		return false
	}
	// A Service that cannot be read is for the gate's answers to report.
	service, err := p.service.future(ctx)
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	return len(selectorsFor(service, canaries)) > 0
}

// Gate is one check from outside.
type Gate struct {
	// Name is unique in its run, and holds no credentials.
	Name string
	// PassesNeeded is how many good answers in a row show that it has begun to pass.
	PassesNeeded int
	// Delay is the least time after the rollout before it can answer.
	Delay time.Duration
	Probe
}

// Probe is what each kind of gate implements.
type Probe interface {
	// Prepare must come before Ask. It may be called again when more is known of the deploy.
	Prepare(context.Context, Environment) error
	// ask describes a good answer. What an error means for the gate is up to [resultOf].
	ask(context.Context, Rollout) (string, error)
}

// Ask asks once. The answer means nothing if the context has ended.
func (g Gate) Ask(ctx context.Context, rollout Rollout) fact.GateAnswer {
	detail, err := g.ask(ctx, rollout)
	if err != nil {
		return fact.GateAnswer{Result: resultOf(err), Detail: err.Error()}
	}
	return fact.GateAnswer{Result: fact.GatePassed, Detail: detail}
}

// Parse checks the options, and returns their gates. Its errors quote nothing that may be a credential.
func Parse(options Options) ([]Gate, error) {
	switch {
	case options.For < 0:
		return nil, fmt.Errorf("--gate-for must not be negative, but is %s", options.For)
	case options.For > 0 && len(options.Specs) == 0:
		return nil, errors.New("--gate-for needs a --gate; to watch only the pods for longer, use --settle")
	}
	if options.Prometheus != "" {
		if _, err := parseAddress(options.Prometheus); err != nil {
			return nil, fmt.Errorf("--prometheus: %w", err)
		}
	}
	var gates []Gate
	named := map[string]int{}
	for i, spec := range options.Specs {
		gate, err := parseGate(spec, options.Prometheus)
		switch {
		case err != nil && len(options.Specs) > 1:
			return nil, fmt.Errorf("--gate number %d: %w", i+1, err)
		case err != nil:
			return nil, fmt.Errorf("--gate: %w", err)
		}
		named[gate.Name]++
		if count := named[gate.Name]; count > 1 {
			gate.Name += fmt.Sprintf(" (%d)", count)
		}
		gates = append(gates, gate)
	}
	return gates, nil
}

func parseGate(text, prometheus string) (Gate, error) {
	kind, spec, _ := strings.Cut(text, "=")
	switch spec = strings.TrimSpace(spec); {
	case spec == "":
	case kind == "exec":
		return execGate(spec), nil
	case kind == "http":
		return httpGate(spec)
	case kind == "promql":
		return promqlGate(spec, prometheus)
	}
	return Gate{}, errors.New("write exec=COMMAND, http=service/NAME:PORT/PATH, http=URL or promql='QUERY < NUMBER'")
}

// probeError is why a probe got no good answer, and what that means for the gate.
type probeError struct {
	result fact.GateResult
	error
}

func errorf(result fact.GateResult, format string, args ...any) error {
	return probeError{result, fmt.Errorf(format, args...)}
}

func (e probeError) Unwrap() error { return e.error }

// resultOf takes an error that says nothing else for the lack of an answer.
func resultOf(err error) fact.GateResult {
	if known, ok := errors.AsType[probeError](err); ok {
		return known.result
	}
	return fact.GateUnanswered
}

// longestExcerpt is how many characters of a body or of a command's output an answer shows.
const longestExcerpt = 200

// excerpt is the start of a text, as one line of printable characters.
func excerpt(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsGraphic(c) })
	line := []rune(strings.Join(words, " "))
	if len(line) > longestExcerpt {
		return string(line[:longestExcerpt]) + "..."
	}
	return string(line)
}

// withExcerpt adds the start of a text, if it has any, to a phrase.
func withExcerpt(phrase, text string) string {
	if start := excerpt(text); start != "" {
		return phrase + ": " + start
	}
	return phrase
}
