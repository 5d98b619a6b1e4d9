package manifest

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Read reads all of the input, in order. It returns at least one object, or an error.
func Read(ctx context.Context, input Input) ([]Object, error) {
	type result struct {
		objects []Object
		err     error
	}
	// Neither a read from a pipe nor Kustomize can be cancelled, so they are left behind to end by themselves.
	done := make(chan result, 1)
	go func() {
		objects, err := read(ctx, input)
		done <- result{objects, err}
	}()
	select {
	case read := <-done:
		if ctx.Err() == nil {
			return read.objects, read.err
		}
	case <-ctx.Done():
	}
	return nil, kube.During(ctx, context.Cause(ctx), "reading the input")
}

func read(ctx context.Context, input Input) ([]Object, error) {
	if err := input.check(); err != nil {
		return nil, err
	}
	selector, err := labels.Parse(input.Selector)
	if err != nil {
		return nil, progress.Errorf(progress.Invalid, "the selector %q is malformed: %v", input.Selector, err)
	}
	documents, err := input.documents(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := parseAll(ctx, documents)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, progress.Errorf(progress.Invalid, "no objects in %s", input.describe())
	}
	selects := resource.FilterByLabelSelector(selector)
	objects = slices.DeleteFunc(objects, func(object Object) bool {
		selected, _ := selects(&resource.Info{Object: object.Unstructured}, nil) // It fails only for what has no metadata.
		return !selected
	})
	if len(objects) == 0 {
		return nil, progress.Errorf(progress.Invalid, "no objects in %s match the selector %q", input.describe(), input.Selector)
	}
	return objects, nil
}

func (input Input) check() error {
	firstStdin := slices.Index(input.Files, "-")
	switch {
	case len(input.Files) == 0 && input.Kustomize == "" && len(input.Objects) == 0:
		return progress.Errorf(progress.Invalid, "no input: give -f or -k")
	case input.Kustomize != "" && len(input.Files) > 0, input.Kustomize != "" && input.Recursive:
		return progress.Errorf(progress.Invalid, "-k cannot be used with -f or -R")
	case firstStdin >= 0 && slices.Contains(input.Files[firstStdin+1:], "-"):
		return progress.Errorf(progress.Invalid, "standard input can be read only once, but -f - is given twice")
	}
	return nil
}

func (input Input) describe() string {
	var names []string
	for _, name := range input.Files {
		if name == "-" {
			name = "stdin"
		}
		names = append(names, redact.URLs(name))
	}
	if len(names) == 0 && input.Kustomize == "" {
		return "the input"
	}
	return strings.Join(names, ", ") + redact.URLs(input.Kustomize)
}

func (input Input) documents(ctx context.Context) ([]*document, error) {
	var loaded loader
	for _, name := range input.Files {
		if err := loaded.load(ctx, name, input); err != nil {
			return nil, err
		}
	}
	if input.Kustomize != "" {
		if err := loaded.kustomize(input.Kustomize); err != nil {
			return nil, err
		}
	}
	var documents []*document
	count := 0
	for _, file := range loaded.files {
		found, err := split(file, &count)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	// Going through JSON copies them, and accepts the ints and typed slices that a DeepCopy would panic on.
	for i, object := range input.Objects {
		at := progress.Source{File: "Objects", Document: i + 1}
		if object == nil || object.Object == nil {
			return nil, invalid(at, "the object is nil")
		}
		text, err := json.Marshal(object.Object)
		if err != nil {
			return nil, invalid(at, "the object has no JSON form: %v", err)
		}
		documents = append(documents, &document{section: section{text: text, isJSON: true}, source: at, generated: true})
	}
	return documents, nil
}

func parseAll(ctx context.Context, documents []*document) ([]Object, error) {
	parsed := make([][]Object, len(documents))
	problems := make([]error, len(documents))
	var aliasBytes atomic.Int64
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(documents), func(i int) {
		if aliasBytes.Load() <= maxAliasBytes {
			parsed[i], problems[i] = documents[i].parse(&aliasBytes)
		}
	})
	if err := refuse(problems); err != nil {
		return nil, err
	}
	objects := slices.Concat(parsed...)
	if len(objects) > maxObjects {
		return nil, tooMany(objects[maxObjects].Source.File)
	}
	return objects, nil
}
