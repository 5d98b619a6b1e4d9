package manifest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Read reads all of the input, in order. It returns at least one object, or an error.
func Read(ctx context.Context, input Input) ([]Object, error) {
	// Neither a read from a pipe nor Kustomize can be cancelled.
	return kube.Abandonable(ctx, "reading the input", func() ([]Object, error) { return read(ctx, input) })
}

func read(ctx context.Context, input Input) ([]Object, error) {
	if err := input.check(); err != nil {
		return nil, err
	}
	selector, err := labels.Parse(input.Selector)
	if err != nil {
		return nil, progress.Errorf(progress.Invalid, "the selector %q is malformed: %v", input.Selector, err)
	}
	var l loader
	if err := l.load(ctx, input); err != nil {
		return nil, err
	}
	objects, err := l.decodeAll(ctx)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, progress.Errorf(progress.Invalid, "no objects in %s", input.describe())
	}
	objects = slices.DeleteFunc(objects, func(object Object) bool { return !selector.Matches(labels.Set(object.GetLabels())) })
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
	case firstStdin >= 0 && input.Stdin == nil:
		return progress.Errorf(progress.Invalid, `there is no standard input for "-" to read`)
	}
	return nil
}

func (input Input) describe() string {
	names := slices.Clone(input.Files)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = "stdin"
	}
	if len(names) == 0 && input.Kustomize == "" {
		return "the input"
	}
	return redact.URLs(strings.Join(names, ", ") + input.Kustomize)
}

// loader gathers the documents of the input. The builder could open the files itself, but it would parse them before
// any limit applied, wait for a URL for ever, and read no other standard input than the process's own.
type loader struct {
	yamlfile.Reader
	documents []*yamlfile.Document
}

func (l *loader) load(ctx context.Context, input Input) (err error) {
	for _, name := range input.Files {
		switch {
		case name == "-":
			err = l.add(l.ReadStream("stdin", input.Stdin))
		case strings.Contains(name, "://"):
			err = l.add(l.ReadURL(ctx, name))
		default:
			err = l.addPattern(name, input.Recursive)
		}
		if err != nil {
			return err
		}
	}
	if input.Kustomize != "" {
		if err := l.addKustomization(input.Kustomize); err != nil {
			return err
		}
	}
	// Going through JSON copies the objects, and accepts the ints and typed slices that a DeepCopy would panic on.
	for i, object := range input.Objects {
		at := progress.Source{File: "Objects", Document: i + 1}
		if object == nil || object.Object == nil {
			return yamlfile.Errorf(at, "the object is nil")
		}
		text, err := json.Marshal(object.Object)
		if err != nil {
			return yamlfile.Errorf(at, "the object has no JSON form: %v", err)
		}
		if err := l.addGenerated(at, text); err != nil {
			return err
		}
	}
	return nil
}

// add takes the result of one of the reader's methods.
func (l *loader) add(file yamlfile.File, err error) error {
	if err != nil {
		return err
	}
	documents, err := l.Documents(file)
	l.documents = append(l.documents, documents...)
	return err
}

// addGenerated adds the text of one object that a program has made. Its mistakes are reported at source.
func (l *loader) addGenerated(source progress.Source, text []byte) error {
	earlier := len(l.documents)
	err := l.add(l.ReadStream(source.File, bytes.NewReader(text)))
	for _, document := range l.documents[earlier:] {
		document.Source, document.Generated = source, true
	}
	return err
}

// addPattern takes a path, or else a pattern that the shell has not expanded.
func (l *loader) addPattern(pattern string, recursive bool) error {
	paths := []string{pattern}
	if _, err := os.Stat(pattern); err != nil {
		if paths, _ = filepath.Glob(pattern); len(paths) == 0 {
			return yamlfile.Unreadable(pattern, err)
		}
	}
	for _, path := range paths {
		files, err := filesAt(path, recursive)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := l.add(l.ReadFile(file)); err != nil {
				return err
			}
		}
	}
	return nil
}

// filesAt lists the manifests in a directory. Any other path stands for itself.
func filesAt(path string, recursive bool) (files []string, _ error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	// The separator at the end makes the walk follow a link to a directory.
	visitors, err := resource.ExpandPathsToFileVisitors(nil, path+string(filepath.Separator), recursive, nil, nil)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, yamlfile.Unreadable(filepath.Clean(failure.Path), err)
	}
	for _, visitor := range visitors {
		if file := visitor.(*resource.FileVisitor).Path; isManifestName(filepath.Base(file)) {
			files = append(files, file)
		}
	}
	return files, err
}

// isManifestName is false for the companions that macOS ("._") and Emacs (".#") leave beside a file.
func isManifestName(name string) bool {
	return slices.Contains(resource.FileExtensions, strings.ToLower(filepath.Ext(name))) &&
		!strings.HasPrefix(name, "._") && !strings.HasPrefix(name, ".#")
}

func (l *loader) decodeAll(ctx context.Context) ([]Object, error) {
	decoded := make([][]Object, len(l.documents))
	problems := make([]error, len(l.documents))
	crash.Parallel(runtime.GOMAXPROCS(0), len(l.documents), func(i int) {
		if ctx.Err() == nil {
			decoded[i], problems[i] = l.decode(l.documents[i])
		}
	})
	objects := slices.Concat(decoded...)
	if len(objects) > yamlfile.MaxObjects {
		return nil, yamlfile.TooManyObjects(objects[yamlfile.MaxObjects].Source.File)
	}
	return objects, joinProblems(problems)
}

// objectsAt reads what it can of a file, or of a folder and its subfolders. It only serves to improve a message.
func objectsAt(ctx context.Context, path string) []Object {
	var l loader
	_ = l.addPattern(path, true)
	objects, _ := l.decodeAll(ctx)
	return objects
}
