package observe

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// maxSelectorLength keeps a request's URL within what proxies accept.
const maxSelectorLength = 4000

// scope is the part of a resource that is watched. It only ever grows.
type scope struct {
	// label is the label whose values select. Without one, values are names.
	label  string
	values map[string]bool
	// prefixes are those of generated names.
	prefixes []string
	// all takes any value of the label, or any name.
	all bool
	// bySubject says that the names are those of the workloads that the canaries target.
	bySubject bool
}

// widen adds to the scope, and reports whether that selects more than before.
func (s *scope) widen(more scope) (widened bool) {
	s.bySubject = more.bySubject
	before := s.options()
	for value := range more.values {
		if s.label == "" && !s.accepts(value) {
			widened = true
		}
		if s.values == nil {
			s.values = map[string]bool{}
		}
		s.values[value] = true
	}
	for _, prefix := range more.prefixes {
		if !slices.Contains(s.prefixes, prefix) {
			s.prefixes = append(s.prefixes, prefix)
			widened = true
		}
	}
	if more.all && !s.all {
		s.all = true
		widened = true
	}
	after := s.options()
	return widened || before.LabelSelector != after.LabelSelector || before.FieldSelector != after.FieldSelector
}

// options has the server do as much of the selecting as it can.
func (s *scope) options() (options metav1.ListOptions) {
	values := s.sorted()
	switch {
	case s.label != "":
		options.LabelSelector = s.label + " in (" + strings.Join(values, ",") + ")"
		if s.all || len(options.LabelSelector) > maxSelectorLength {
			options.LabelSelector = s.label
		}
	case len(values) == 1 && len(s.prefixes) == 0 && !s.all && !s.bySubject:
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, values[0]).String()
	}
	return options
}

func (s *scope) sorted() []string { return slices.Sorted(maps.Keys(s.values)) }

// accepts does the selecting by name that the server cannot.
func (s *scope) accepts(name string) bool {
	return s.label != "" || s.all || s.values[name] ||
		slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
