package annotation

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// Expression is a test of an object, written like the --for of `kubectl wait`.
type Expression struct {
	// Either condition or path is set. An empty want accepts any value of a path.
	condition, path, want string
}

var errSyntax = errors.New("is neither condition=TYPE[=STATUS] nor jsonpath={PATH}[=VALUE]")

// ParseExpression reads `condition=Ready`, `condition=Ready=False`, `jsonpath={.status.phase}=Running`
// or `jsonpath={.status.url}`.
func ParseExpression(text string) (*Expression, error) {
	form, rest, _ := strings.Cut(text, "=")
	switch strings.ToLower(form) {
	case "condition":
		condition, want, hasStatus := strings.Cut(rest, "=")
		if !hasStatus {
			want = "True"
		}
		if condition == "" || want == "" {
			return nil, errSyntax
		}
		return &Expression{condition: condition, want: want}, nil
	case "jsonpath":
		return parsePath(rest)
	}
	return nil, errSyntax
}

func parsePath(text string) (*Expression, error) {
	// People copy the quotes along with an argument of kubectl wait.
	text = strings.TrimLeft(text, `'"`)
	end := strings.Index(text, "}")
	if !strings.HasPrefix(text, "{") || end < 2 {
		return nil, errSyntax
	}
	e := &Expression{path: text[:end+1]}
	if rest := strings.TrimLeft(text[end+1:], `'"`); rest != "" {
		want, ok := strings.CutPrefix(rest, "=")
		if e.want = strings.Trim(want, `'"`); !ok || e.want == "" || strings.HasPrefix(want, "=") {
			return nil, errSyntax
		}
	}
	if _, err := jsonpath.Parse("", e.path); err != nil {
		return nil, fmt.Errorf("has a bad path: %w", err)
	}
	return e, nil
}

// Test reports whether the object passes, and describes what was found. An expression with several results
// passes if all of them do. A condition that describes an earlier generation never passes.
func (e *Expression) Test(object *unstructured.Unstructured) (passes bool, found string) {
	return e.test(object, false)
}

// TestAny is Test for a sign of failure, of which one among several results is enough.
func (e *Expression) TestAny(object *unstructured.Unstructured) (passes bool, found string) {
	return e.test(object, true)
}

func (e *Expression) test(object *unstructured.Unstructured, oneIsEnough bool) (passes bool, found string) {
	if e.condition != "" {
		return e.testCondition(object)
	}
	values := e.evaluate(object)
	if len(values) == 0 {
		return false, e.path + " is not set"
	}
	matches := 0
	for _, value := range values {
		if e.want == "" || value == e.want {
			matches++
		}
	}
	oneMatches := oneIsEnough && matches > 0
	passes = oneMatches || matches == len(values)
	// Anything outside the status could be confidential.
	found = e.path + " has another value"
	switch {
	case strings.HasPrefix(e.path, "{.status.") && e.want != "" && !strings.HasPrefix(values[0], "map["):
		found = fmt.Sprintf("%s is %.100q", e.path, strings.Join(values, " "))
	case passes:
		found = e.path + " matches"
	}
	return passes, found
}

func (e *Expression) evaluate(object *unstructured.Unstructured) (values []string) {
	path := jsonpath.New("").AllowMissingKeys(true)
	if path.Parse(e.path) != nil {
		return nil
	}
	results, err := path.FindResults(object.Object)
	if err != nil {
		return nil
	}
	for _, result := range results {
		for _, value := range result {
			if value.IsValid() && value.Interface() != nil {
				values = append(values, strings.TrimSpace(fmt.Sprint(value.Interface())))
			}
		}
	}
	return values
}

func (e *Expression) testCondition(object *unstructured.Unstructured) (passes bool, found string) {
	for _, c := range kube.ConditionsOf(object) {
		if strings.EqualFold(c.Type, e.condition) {
			return !c.Stale && strings.EqualFold(c.Status, e.want), c.String()
		}
	}
	return false, "it has no condition " + e.condition
}
