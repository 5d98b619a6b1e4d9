package manifest

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Read reads all of the input, in order. It returns at least one object, or an error.
func Read(_ context.Context, input Input) ([]Object, error) {
	var objects []Object
	for _, object := range input.Objects {
		objects = append(objects, Object{Unstructured: object.DeepCopy()})
	}
	builder := resource.NewLocalBuilder().Unstructured().Flatten().LabelSelectorParam(input.Selector)
	options := resource.FilenameOptions{Recursive: input.Recursive, Kustomize: input.Kustomize}
	for _, file := range input.Files {
		if file == "-" {
			builder.Stream(input.Stdin, "stdin")
		} else {
			options.Filenames = append(options.Filenames, file)
		}
	}
	if len(input.Files) > 0 || input.Kustomize != "" {
		infos, err := builder.FilenameParam(false, &options).Do().Infos()
		if err != nil {
			return nil, progress.Errorf(progress.Invalid, "%w", err)
		}
		for _, info := range infos {
			if object, ok := info.Object.(*unstructured.Unstructured); ok {
				objects = append(objects, Object{Unstructured: object, Source: progress.Source{File: info.Source}})
			}
		}
	}
	if len(objects) == 0 {
		return nil, progress.Errorf(progress.Invalid, "the input holds no objects")
	}
	return objects, nil
}
