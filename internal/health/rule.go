package health

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// rule says how to read the status of some kinds. It has the fields of an entry in Flux's healthCheckExprs, and more.
// docs/custom-resources.md describes them. The zero rule leaves everything to the conventions.
type rule struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Kinds      []string         `json:"kinds"`
	When       expression[bool] `json:"when"`

	InProgress   expression[bool]   `json:"inProgress"`
	Failed       expression[bool]   `json:"failed"`
	Retrying     expression[bool]   `json:"retrying"`
	Current      expression[bool]   `json:"current"`
	Busy         expression[bool]   `json:"busy"`
	Background   expression[bool]   `json:"background"`
	Observed     expression[bool]   `json:"observed"`
	HidesUpdates expression[bool]   `json:"hidesUpdates"`
	Message      expression[string] `json:"message"`

	Grace         metav1.Duration `json:"grace"`
	MaxBackoff    metav1.Duration `json:"maxBackoff"`
	Owns          []string        `json:"owns"`
	Configuration bool            `json:"configuration"`

	// own says that the rule is the user's, and not shipped.
	own bool
}

// test is one of a rule's expressions, and what it means if it is true.
type test struct {
	field string
	expression[bool]
	means fact.HealthState
}

// states lists the expressions that decide a state. The first that is true does.
func (r *rule) states() []test {
	return []test{
		{"inProgress", r.InProgress, fact.Pending},
		{"failed", r.Failed, fact.Broken},
		{"retrying", r.Retrying, fact.Retrying},
		{"current", r.Current, fact.Healthy},
		{"busy", r.Busy, fact.Pending},
		{"background", r.Background, fact.Background},
	}
}

// judges reports whether the rule has an expression that reads the status.
func (r *rule) judges() bool {
	return cmp.Or(r.InProgress, r.Failed, r.Retrying, r.Current, r.Busy, r.Background, r.Observed, r.HidesUpdates) != ""
}

// compile finds the mistakes in the expressions.
func (r *rule) compile() error {
	others := []test{{field: "when", expression: r.When}, {field: "observed", expression: r.Observed}, {field: "hidesUpdates", expression: r.HidesUpdates}}
	for _, t := range append(others, r.states()...) {
		if _, err := t.program(); err != nil {
			return fmt.Errorf("%s: %w", t.field, err)
		}
	}
	if _, err := r.Message.program(); err != nil {
		return fmt.Errorf("message: %w", err)
	}
	return nil
}

// judge applies the rule. usual is what the conventions make of the status, which stands if the rule leaves it open.
func (r *rule) judge(s *status, usual fact.Health) fact.Health {
	for _, state := range r.states() {
		holds, err := state.of(s)
		if r.own && err != nil {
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
			h.Busy, _ = r.Busy.of(s)
		}
		return r.withGrace(h)
	}
	// A shipped rule adds to the conventions, which still recognise an empty status and a final failure.
	isSilentOrBroken := usual.State == fact.Silent || usual.State == fact.Broken
	usualStands := !r.own && isSilentOrBroken
	if r.Current == "" || usualStands {
		return r.withGrace(usual)
	}
	return pending(r.explain(s, usual, `the expression "current" of its health rule is false`))
}

// explain finds the best message for a state that is not healthy. The rule's own sees the status only, since anything
// else could be confidential.
func (r *rule) explain(s *status, usual fact.Health, fallback string) string {
	// If it reads a field that is not set yet, one of the other messages will do.
	own, _ := r.Message.evaluate(map[string]any{"status": withGeneration(map[string]any(s.fields), s.object.GetGeneration())})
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
