package manifest

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

const parallelChecks = 8

// checker finds the unknown fields and wrong types of an object.
type checker func(object map[string]any) []complaint

// standard is what the objects of one kind are checked against.
type standard struct {
	// check is nil if only the server knows the kind's fields.
	check checker
	// compiled says that the check uses this program's types, which may be older than the server's.
	compiled bool
}

// findings are the complaints about one object.
type findings struct {
	complaints []complaint
	// unconfirmed says that the server, which has the last word, could not be asked.
	unconfirmed bool
	// undecodable says that the server confirmed a wrong type.
	undecodable bool
}

// checkFields looks for unknown fields and wrong types. A sound object of a known type or schema costs no request.
func (r *resolver) checkFields(ctx context.Context, objects []Object) error {
	standards := map[schema.GroupVersionKind]standard{}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if _, known := standards[kind]; !known {
			var err error
			if standards[kind], err = r.standardOf(ctx, object); err != nil {
				return err
			}
		}
	}

	found := make([]findings, len(objects))
	var refused atomic.Int32
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelChecks)
	for i, object := range objects {
		if refused.Load() > maxProblems {
			break
		}
		group.Go(func() (err error) {
			found[i], err = r.examine(ctx, object, standards[object.GroupVersionKind()])
			if len(found[i].complaints) > 0 && r.Validate == Strict && !found[i].unconfirmed {
				refused.Add(1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, object := range objects {
		r.report(object, found[i])
	}
	return nil
}

func (r *resolver) standardOf(ctx context.Context, object Object) (standard, error) {
	kind := object.GroupVersionKind()
	if compiled := builtInChecker(kind); compiled != nil {
		return standard{check: compiled, compiled: true}, nil
	}
	if r.Validate == Ignore {
		return standard{}, nil
	}
	// A CRD in the input replaces the server's before any of its objects is written.
	crd := r.catalog.defined[kind.GroupKind()]
	if crd == nil {
		live, err := r.cluster.Dynamic.Resource(crdResource).Get(ctx, object.Mapping.Resource.GroupResource().String(), metav1.GetOptions{})
		if kube.Transient(err) || ctx.Err() != nil {
			return standard{}, err
		}
		if err != nil { // It is an aggregated API, or we may not read CRDs.
			return standard{}, nil
		}
		if crd = definitionOf(live); crd == nil {
			return standard{}, nil
		}
	}
	return standard{check: crd.checker(kind.Version)}, nil
}

func (r *resolver) examine(ctx context.Context, object Object, against standard) (findings, error) {
	var complaints []complaint
	if against.check != nil {
		complaints = against.check(object.Object)
	}
	serverWillWarn := r.Validate == Warn && !r.ReadOnly
	if r.Validate == Ignore || serverWillWarn {
		complaints = slices.DeleteFunc(complaints, func(c complaint) bool { return c.unknown })
	}
	doubtful := against.compiled && len(complaints) > 0
	unseen := against.check == nil && !object.AwaitsCRD && r.Validate == Strict && !r.ReadOnly
	if !doubtful && !unseen {
		return findings{complaints: complaints}, nil
	}

	opinion, err := askServer(ctx, r.cluster, object)
	if err != nil || opinion.refusedToSay {
		return findings{complaints: complaints, unconfirmed: true}, err
	}
	complaints = slices.DeleteFunc(complaints, func(c complaint) bool {
		if c.unknown {
			// The server does not get as far as unknown fields in an object that it cannot decode.
			return !opinion.undecodable && !slices.Contains(opinion.unknown, c.field.String())
		}
		return !opinion.undecodable && !strings.HasSuffix(c.text, unrenderedTemplate)
	})
	for _, field := range opinion.unknown {
		if r.Validate == Strict && !slices.ContainsFunc(complaints, func(c complaint) bool { return c.field.String() == field }) {
			complaints = append(complaints, unknownField(parsePath(field), nil))
		}
	}
	return findings{complaints: complaints, undecodable: opinion.undecodable}, nil
}

func (r *resolver) report(object Object, found findings) {
	for _, complaint := range found.complaints {
		switch problem := object.invalid(complaint.field, "%s", complaint.text); {
		case found.unconfirmed && r.ReadOnly:
			r.warnings = append(r.warnings, problem)
		case found.undecodable && !complaint.unknown: // No level of validation makes the server take it.
			r.problems = append(r.problems, problem)
		default:
			r.doubt(problem)
		}
	}
}
