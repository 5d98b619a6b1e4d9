package health

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// rule says how to read the status of some kinds. It has the fields of an entry in Flux's healthCheckExprs, and more.
// docs/custom-resources.md describes them. The zero rule leaves everything to the conventions.
type rule struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Kinds      []string `json:"kinds"`
	When       string   `json:"when"`

	InProgress   string `json:"inProgress"`
	Failed       string `json:"failed"`
	Retrying     string `json:"retrying"`
	Current      string `json:"current"`
	Busy         string `json:"busy"`
	Background   string `json:"background"`
	Observed     string `json:"observed"`
	HidesUpdates string `json:"hidesUpdates"`
	Message      string `json:"message"`

	Grace         metav1.Duration `json:"grace"`
	MaxBackoff    metav1.Duration `json:"maxBackoff"`
	Owns          []string        `json:"owns"`
	Configuration bool            `json:"configuration"`

	// own says that the rule is the user's, and not shipped.
	own bool

	once        sync.Once
	expressions map[string]*expression
	err         error
}

// The fields of a rule that hold an expression, other than those of states.
const (
	whenField         = "when"
	busyField         = "busy"
	observedField     = "observed"
	hidesUpdatesField = "hidesUpdates"
	messageField      = "message"
)

// states lists what each expression means if it is true. The first that is true decides.
var states = []struct {
	field string
	means fact.HealthState
}{
	{"inProgress", fact.Pending},
	{"failed", fact.Broken},
	{"retrying", fact.Retrying},
	{"current", fact.Healthy},
	{busyField, fact.Pending},
	{"background", fact.Background},
}

var errNoExpression = errors.New("the rule has no such expression")

// judges reports whether the rule has an expression that reads the status.
func (r *rule) judges() bool {
	return cmp.Or(r.InProgress, r.Failed, r.Retrying, r.Current, r.Busy, r.Background, r.Observed, r.HidesUpdates) != ""
}

// compile prepares the expressions on first use, so that the rules for kinds which a run does not meet cost nothing.
func (r *rule) compile() error {
	r.once.Do(func() {
		r.expressions = map[string]*expression{}
		for _, e := range []struct{ field, source string }{
			{whenField, r.When}, {observedField, r.Observed}, {hidesUpdatesField, r.HidesUpdates}, {"inProgress", r.InProgress},
			{"failed", r.Failed}, {"retrying", r.Retrying}, {"current", r.Current}, {busyField, r.Busy},
			{"background", r.Background}, {messageField, r.Message},
		} {
			if e.source == "" {
				continue
			}
			result := cel.BoolType
			if e.field == messageField {
				result = cel.StringType
			}
			compiled, err := compile(e.source, result)
			if err != nil {
				r.err = fmt.Errorf("%s: %w", e.field, err)
				return
			}
			r.expressions[e.field] = compiled
		}
	})
	return r.err
}

// holds evaluates one of the rule's expressions. With an error, it is false.
func (r *rule) holds(field string, s *status) (bool, error) {
	if r.compile() != nil || r.expressions[field] == nil {
		return false, errNoExpression
	}
	return evaluate[bool](r.expressions[field], variablesOf(s))
}

// judge applies the rule. usual is what the conventions make of the status, which stands if the rule leaves it open.
func (r *rule) judge(s *status, usual fact.Health) fact.Health {
	for _, state := range states {
		holds, err := r.holds(state.field, s)
		if r.own && err != nil && !errors.Is(err, errNoExpression) {
			// As in Flux, since the field that it lacks may yet come.
			return pending(fmt.Sprintf("the expression %q of its health rule %v", state.field, err))
		}
		if !holds {
			continue
		}
		h := fact.Health{State: state.means}
		if h.State != fact.Healthy {
			h.Message = r.explain(s, usual, fmt.Sprintf("the expression %q of its health rule is true", state.field))
		}
		if h.State == fact.Pending {
			h.Busy, _ = r.holds(busyField, s)
		}
		return r.withGrace(h)
	}
	// A shipped rule adds to the conventions, which still recognise an empty status and a final failure.
	usualStands := !r.own && (usual.State == fact.Silent || usual.State == fact.Broken)
	if r.Current == "" || usualStands {
		return r.withGrace(usual)
	}
	return pending(r.explain(s, usual, `the expression "current" of its health rule is false`))
}

// explain finds the best message for a state that is not healthy. The rule's own sees the status only, since anything
// else could be confidential.
func (r *rule) explain(s *status, usual fact.Health, fallback string) string {
	var own string
	if message := r.expressions[messageField]; message != nil {
		// If it reads a field that is not set yet, one of the other messages will do.
		own, _ = evaluate[string](message, map[string]any{"status": variablesOf(s)["status"]})
	}
	return cmp.Or(strings.TrimSpace(own), usual.Message, phaseOf(s).text, text(s.fields, messageFields...), s.listConditions(), fallback)
}

// withGrace gives an error the time that the rule allows it.
func (r *rule) withGrace(h fact.Health) fact.Health {
	if h.State == fact.Retrying {
		h.Grace = cmp.Or(r.Grace.Duration, h.Grace)
	}
	if h.IsError() {
		h.MaxBackoff = r.MaxBackoff.Duration
	}
	return h
}
