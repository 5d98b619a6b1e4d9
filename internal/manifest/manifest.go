// Package manifest turns a user's input into checked objects: [Read] needs no cluster, and [Resolve] checks the
// objects against one without changing it.
//
// The objects are decoded by cli-runtime's builder, as kubectl's are. It gets one document at a time, because the limits
// must hold before it parses, and because every object in a result has its line. This package adds what the builder
// lacks: kinds whose CRD is in the same input, and messages.
//
// Whatever is wrong with the input is an error with the outcome Invalid that names file, line and cause.
// No error quotes a Secret's data or a URL's credentials.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/spelling"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Object is one object of the input.
type Object struct {
	*unstructured.Unstructured
	Source progress.Source
	// Mapping is set by Resolve.
	Mapping *meta.RESTMapping
	// AwaitsCRD says that the server does not serve this kind yet: a CRD in the same input defines it.
	AwaitsCRD bool

	document *yamlfile.Document
	// within leads from the document's root to the object, if that is an item of a List.
	within path
}

// Input says where the objects come from.
type Input struct {
	// Files are paths, directories, URLs, or "-" for Stdin.
	Files     []string
	Recursive bool
	Kustomize string
	Stdin     io.Reader
	// Objects are copied, never changed.
	Objects []*unstructured.Unstructured
	// Selector keeps only the objects whose labels match.
	Selector string
}

// Validation says what an unknown or repeated field means. The names are those of kubectl's --validate.
type Validation string

// The kinds of validation. Empty is Strict.
const (
	Strict Validation = "strict"
	Warn   Validation = "warn"
	Ignore Validation = "ignore"
)

// Options say how to resolve objects.
type Options struct {
	// Namespace is for the objects that name none.
	Namespace string
	// EnforceNamespace refuses objects that name another namespace.
	EnforceNamespace bool
	Validate         Validation
	// NamesOnly is for deleting: only kind, namespace and name matter, and custom resources whose CRD is
	// gone are kept, with no Mapping.
	NamesOnly bool
	// ReadOnly is for runs that write nothing, and so may not be allowed a dry run. A doubtful field that
	// the server cannot be asked about is then a warning.
	ReadOnly bool
	// Shallow are the paths that were read without their subfolders, where a missing CRD may lie.
	Shallow []string
	// Warn receives warnings, and Note what is being waited for.
	Warn, Note func(string)
}

type path = yamlfile.Path

// invalid describes a problem with one of the object's fields, or with all of it if the path is empty.
func (o Object) invalid(field path, format string, args ...any) error {
	at := o.Source
	if o.document != nil && len(field) > 0 {
		at = o.document.Locate(o.within.Then(field...))
	}
	if name := cmp.Or(o.GetName(), o.GetGenerateName()); name != "" && o.GetKind() != "" {
		return yamlfile.Errorf(at, "%s %q: %s", o.GetKind(), name, fmt.Sprintf(format, args...))
	}
	return yamlfile.Errorf(at, format, args...)
}

// maxProblems is how many problems one error lists.
const maxProblems = 10

// joinProblems makes one error of the problems that are not nil, a line each, so that one run shows what to mend.
func joinProblems(problems []error) error {
	problems = slices.DeleteFunc(problems, func(problem error) bool { return problem == nil })
	if len(problems) == 0 {
		return nil
	}
	if len(problems) > maxProblems {
		problems = append(problems[:maxProblems], errors.New("and more"))
	}
	return &progress.Error{Outcome: progress.Invalid, Err: errors.Join(problems...)}
}

// didYouMean ends a sentence about an unknown word with the known name closest to it, if any is close.
func didYouMean(word string, names []string) string {
	if name := spelling.Closest(word, names); name != "" {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}
