package health

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// costLimit is what the API server allows one validation rule: about a tenth of a second.
	costLimit = 1_000_000
	// generationField is added to each map that has conditions, so that the functions can tell a stale one.
	generationField = "rollout-watch/generation"
)

// environment has the libraries that Flux offers, and our functions for conditions.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.DefaultUTCTimeZone(true), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(),
		ext.Strings(), ext.Sets(), ext.Encoders(),
		conditionFunction("isTrue", cel.BoolType, func(c condition) ref.Val { return types.Bool(c.Status == "True") }),
		conditionFunction("isFalse", cel.BoolType, func(c condition) ref.Val { return types.Bool(c.Status == "False") }),
		conditionFunction("reason", cel.StringType, func(c condition) ref.Val { return types.String(c.Reason) }),
		cel.Function("equivalent", cel.Overload("equivalent", []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType,
			cel.BinaryBinding(func(a, b ref.Val) ref.Val {
				return types.Bool(reflect.DeepEqual(omitEmpty(a.Value()), omitEmpty(b.Value())))
			}))),
	}
	for _, name := range []string{"self", "apiVersion", "kind", "metadata", "spec", "status", "data"} {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// conditionFunction declares a function such as status.isTrue('Ready'). It treats a stale condition as absent.
func conditionFunction(name string, result *cel.Type, read func(condition) ref.Val) cel.EnvOption {
	call := func(holder, conditionType ref.Val) ref.Val {
		fields, _ := holder.Value().(map[string]any)
		generation, _ := fields[generationField].(int64)
		object := &unstructured.Unstructured{}
		object.SetGeneration(generation)
		wanted, _ := conditionType.Value().(string)
		if c := partOf(object, fields).find(wanted); !c.Stale {
			return read(c)
		}
		return read(condition{})
	}
	return cel.Function(name, cel.MemberOverload(name+"_condition", []*cel.Type{cel.DynType, cel.StringType}, result, cel.BinaryBinding(call)))
}

// omitEmpty drops the fields that an operator drops when it copies a part of the spec to the status through its Go types.
func omitEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, field := range value {
			field = omitEmpty(field)
			isZero := isEmpty(field) || field == false || field == int64(0)
			if !isZero && name != generationField {
				kept[name] = field
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = omitEmpty(item)
		}
		return kept
	}
	return value
}

// expression is CEL that gives a T. An empty one gives the zero value.
type expression[T bool | string] string

// programs maps expressions to what they compile to. Each is compiled on first use, so that the rules for kinds which
// a run does not meet cost nothing.
var programs sync.Map

// program is nil for an empty expression.
func (e expression[T]) program() (cel.Program, error) {
	if e == "" {
		return nil, nil
	}
	compiled, _ := programs.LoadOrStore(e, sync.OnceValues(e.compile))
	return compiled.(func() (cel.Program, error))()
}

func (e expression[T]) compile() (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(string(e))
	if err := issues.Err(); err != nil {
		return nil, err
	}
	// CEL and Go have the same names for both types.
	if got, want := ast.OutputType(), reflect.TypeFor[T]().Name(); got.String() != want && !got.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a value of type %s, but must give a %s", got, want)
	}
	return env.Program(ast, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
}

// of runs the expression, which may read the object as self, and each of its top-level fields.
func (e expression[T]) of(s *status) (result T, err error) {
	if e == "" {
		return result, nil
	}
	self := maps.Clone(s.object.Object)
	self["status"] = withGeneration(map[string]any(s.fields), s.object.GetGeneration())
	variables := maps.Clone(self)
	variables["self"] = self
	return e.evaluate(variables)
}

// evaluate has errors that quote nothing from the object, since CEL's own can hold any value.
func (e expression[T]) evaluate(variables map[string]any) (result T, err error) {
	program, err := e.program()
	if program == nil {
		return result, err
	}
	value, _, err := program.Eval(variables)
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped {
		return result, errors.New("exceeds the cost limit")
	}
	if err != nil {
		if field, isAbsent := strings.CutPrefix(err.Error(), "no such key: "); isAbsent && strings.Contains(string(e), field) {
			return result, fmt.Errorf("reads the field %q, which is not set", field)
		}
		return result, errors.New("does not fit the object's fields")
	}
	result, ok := value.Value().(T)
	if !ok {
		return result, fmt.Errorf("gives a value of type %s, but must give a %T", value.Type().TypeName(), result)
	}
	return result, nil
}

// withGeneration copies a part of a status, and notes the object's generation beside each list of conditions.
func withGeneration(value any, generation int64) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, field := range value {
			fields[name] = withGeneration(field, generation)
		}
		if _, ok := fields["conditions"].([]any); ok {
			fields[generationField] = generation
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withGeneration(item, generation)
		}
		return items
	}
	return value
}
