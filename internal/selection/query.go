package selection

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Query is a checked command line, before the cluster is asked what its types mean.
type Query struct {
	// items is empty for a selector alone.
	items    []item
	selector string
}

// item has no name if it stands for every object of its type that the selector matches.
type item struct{ typeName, name string }

// Parse reads kubectl's forms: TYPE/NAME..., TYPE[,TYPE] NAME..., TYPE[,TYPE] with or without a selector, or
// a selector alone.
func Parse(args []string, selector string) (Query, error) {
	parsed, err := labels.Parse(selector)
	switch {
	case err != nil:
		return Query{}, invalidf("%q is not a label selector: %w", selector, err)
	case len(args) == 0 && parsed.Empty():
		return Query{}, invalidf("nothing is selected: give TYPE/NAME, -l SELECTOR, -f FILE or -k DIR")
	}
	query := Query{selector: parsed.String()}
	if len(args) == 0 {
		return query, nil
	}
	if looksLikeFile(args[0]) {
		return Query{}, invalidf("%q looks like a manifest: pass it with -f", args[0])
	}
	if strings.Contains(args[0], "/") {
		query.items, err = parsePairs(args)
	} else {
		query.items, err = parseTypesAndNames(strings.Split(args[0], ","), args[1:])
	}
	if err != nil {
		return Query{}, err
	}
	if query.selector != "" && query.items[0].name != "" {
		return Query{}, invalidf("give either names or -l, not both")
	}
	return query, nil
}

// Everything reports whether the query is for all objects of a type, with neither names nor a selector.
func (q Query) Everything() bool { return q.selector == "" && q.items[0].name == "" }

// looksLikeFile is true of "app.yaml" and "./k8s/app.yaml", but not of "configmap/app.yaml", which may be a name.
func looksLikeFile(arg string) bool {
	manifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(arg)))
	return strings.HasPrefix(arg, ".") || strings.HasPrefix(arg, "/") || manifest && strings.Count(arg, "/") != 1
}

func parsePairs(args []string) ([]item, error) {
	var items []item
	for _, arg := range args {
		typeName, name, _ := strings.Cut(arg, "/")
		if typeName == "" || strings.Contains(typeName, ",") || !usableName(name) {
			return nil, invalidf("%q is not TYPE/NAME, as in deploy/web", arg)
		}
		items = append(items, item{typeName, name})
	}
	return items, nil
}

func parseTypesAndNames(typeNames, names []string) ([]item, error) {
	var items []item
	for _, typeName := range typeNames {
		if typeName == "" {
			return nil, invalidf("a type is empty: write TYPE/NAME or TYPE NAME, as in deploy/web")
		}
		if len(names) == 0 {
			items = append(items, item{typeName: typeName})
		}
		for _, name := range names {
			if !usableName(name) {
				return nil, invalidf("%q is not a name: write either TYPE NAME... or TYPE/NAME...", name)
			}
			items = append(items, item{typeName, name})
		}
	}
	return items, nil
}

// usableName refuses the empty name too, which an unset shell variable gives, and which would select everything.
func usableName(name string) bool { return name != "" && len(content.IsPathSegmentName(name)) == 0 }

func invalidf(format string, args ...any) error {
	return progress.Errorf(progress.Invalid, format, args...)
}
