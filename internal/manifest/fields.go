package manifest

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
)

const parallelChecks = 8

// checkFields looks for unknown fields and wrong types. A sound object of a known type or schema costs no request.
func (r *resolver) checkFields(ctx context.Context, objects []Object) error {
	found := make([][]fieldError, len(objects))
	answers := make([]serverAnswer, len(objects))
	var refused atomic.Int32
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelChecks)
	for i, object := range objects {
		if refused.Load() > maxProblems {
			break
		}
		group.Go(func() (err error) {
			defer crash.AsError(&err)
			found[i], answers[i], err = r.checkObject(ctx, object)
			if len(found[i]) > 0 && r.Validate == Strict && !answers[i].forbidden {
				refused.Add(1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, object := range objects {
		if isBuiltIn(object.GroupVersionKind().Group) {
			found[i] = append(found[i], unrenderedImages(object.Object, nil)...)
		}
		for _, wrong := range found[i] {
			switch problem := object.invalid(wrong.field, "%s", wrong.text); {
			case answers[i].forbidden && r.ReadOnly:
				r.warnings = append(r.warnings, problem)
			case answers[i].undecodable && !wrong.unknown: // No level of validation makes the server take it.
				r.problems = append(r.problems, problem)
			default:
				r.validate(problem)
			}
		}
	}
	return nil
}

// checkObject asks the server if there is no schema, or if a built-in one has objected: the server may be newer.
func (r *resolver) checkObject(ctx context.Context, object Object) ([]fieldError, serverAnswer, error) {
	kind := object.GroupVersionKind()
	found := checkSchema(r.kinds[kind].schema, object.Object, nil, false)
	serverWillWarn := r.Validate == Warn && !r.ReadOnly
	if r.Validate == Ignore || serverWillWarn {
		found = slices.DeleteFunc(found, func(wrong fieldError) bool { return wrong.unknown })
	}
	needsConfirming := len(found) > 0 && builtInSchema(kind) != nil
	unchecked := r.kinds[kind].schema == nil && !object.AwaitsCRD && r.Validate == Strict && !r.ReadOnly
	if !needsConfirming && !unchecked {
		return found, serverAnswer{}, nil
	}

	answer, err := askServer(ctx, r.cluster, object)
	if err != nil || answer.forbidden || answer.undecodable {
		return found, answer, err
	}
	var confirmed []fieldError
	for _, field := range answer.unknown {
		if i := slices.IndexFunc(found, func(wrong fieldError) bool { return wrong.field.String() == field }); i >= 0 {
			confirmed = append(confirmed, found[i])
		} else if r.Validate == Strict {
			confirmed = append(confirmed, unknownField(strings.Split(strings.ReplaceAll(field, "[", ".["), "."), nil))
		}
	}
	return confirmed, answer, nil
}

// unrenderedImages finds a template in a container's image, which the server accepts and only the kubelet refuses.
// In other strings "{{ }}" may be meant for another program, and so may an image in a custom resource.
func unrenderedImages(value any, at path) (found []fieldError) {
	fields, _ := value.(map[string]any)
	if image, _ := fields["image"].(string); strings.Contains(image, "{{") {
		return wrongValue(at.Then("image"), "is no image: "+yamlfile.UnrenderedTemplate)
	}
	for _, name := range []string{"spec", "jobTemplate", "template"} {
		if inner, present := fields[name]; present {
			found = append(found, unrenderedImages(inner, at.Then(name))...)
		}
	}
	for _, name := range []string{"initContainers", "containers"} {
		containers, _ := fields[name].([]any)
		for i, container := range containers {
			found = append(found, unrenderedImages(container, at.Then(name, yamlfile.Item(i)))...)
		}
	}
	return found
}

// serverAnswer is what the server makes of an object's fields. Its message is not kept, since it can quote the object.
type serverAnswer struct {
	unknown     []string
	undecodable bool
	// forbidden is true if the user may not make the dry run.
	forbidden bool
}

var serverUnknownField = regexp.MustCompile(`unknown field "([^"]+)"`)

// askServer has the server decode an object strictly, in a dry run. Decoding comes before admission and storage,
// so any later objection (no such namespace yet, already exists, over quota, a webhook is down) accepts the fields.
func askServer(ctx context.Context, c *kube.Cluster, object Object) (serverAnswer, error) {
	client := c.Dynamic.Resource(object.Mapping.Resource).Namespace(object.GetNamespace())
	dryRun := []string{metav1.DryRunAll}
	_, err := client.Create(ctx, object.Unstructured, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	if unauthorized(err) && object.GetName() != "" {
		// A role may allow changing the object, but not creating one.
		var patch []byte
		if patch, err = object.MarshalJSON(); err != nil {
			return serverAnswer{}, err
		}
		_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch,
			metav1.PatchOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
		if apierrors.IsNotFound(err) {
			return serverAnswer{forbidden: true}, nil
		}
	}
	if err == nil {
		return serverAnswer{}, nil
	}

	_, unknownFields, strict := strings.Cut(err.Error(), "strict decoding error: ")
	switch message := err.Error(); {
	case strings.Contains(message, "failed calling webhook"), strings.HasPrefix(message, "admission webhook"):
		return serverAnswer{}, nil
	case kube.Transient(err), apierrors.IsUnauthorized(err), apierrors.ReasonForError(err) == metav1.StatusReasonUnknown:
		return serverAnswer{}, err
	case strict:
		var found serverAnswer
		for _, match := range serverUnknownField.FindAllStringSubmatch(unknownFields, -1) {
			found.unknown = append(found.unknown, match[1])
		}
		return found, nil
	}
	inPatch := apierrors.IsInvalid(err) && strings.Contains(err.Error(), "patch: Invalid value")
	return serverAnswer{undecodable: apierrors.IsBadRequest(err) || inPatch, forbidden: unauthorized(err)}, nil
}

// unauthorized tells a refusal of the user, which comes before decoding, from a refusal of the object.
func unauthorized(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ") && strings.Contains(err.Error(), " resource ")
}
