package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// namesShown bounds each line of a difference.
const namesShown = 20

// Rendered is a revision with the objects of its manifest.
type Rendered struct {
	*release.Release
	Objects []*unstructured.Unstructured
	// Kept lists those of them that stay in the cluster if the next revision drops them.
	Kept []progress.Ref
}

// An Aspect is one way in which two revisions differ. It holds names and keys, never values.
type Aspect struct {
	Name    string
	Changes []string
}

// Objects names the aspect that lists the objects which differ.
const Objects = "objects"

func (a Aspect) String() string {
	line := a.Name + ": " + strings.Join(a.Changes[:min(len(a.Changes), namesShown)], ", ")
	if len(a.Changes) > namesShown {
		line += fmt.Sprintf(" and %d more", len(a.Changes)-namesShown)
	}
	return line
}

// Difference says how two revisions differ. Comments and formatting make no difference.
func Difference(old, next Rendered) []Aspect {
	var aspects []Aspect
	if before, after := chartTitle(old.Chart.Metadata), chartTitle(next.Chart.Metadata); before != after {
		aspects = With(aspects, "chart", []string{before + " -> " + after})
	}
	aspects = With(aspects, "values", diff.Entries(leaves(old.Config), leaves(next.Config), sameJSON))
	aspects = With(aspects, "chart defaults", defaultChanges(old, next))
	aspects = With(aspects, Objects, objectChanges(old, next))
	aspects = With(aspects, "hooks", diff.Entries(hooksByName(old), hooksByName(next), reflect.DeepEqual))
	return With(aspects, "release labels", diff.Entries(OwnLabels(old.Release), OwnLabels(next.Release), reflect.DeepEqual))
}

// With adds an aspect, unless it has no changes.
func With(aspects []Aspect, name string, changes []string) []Aspect {
	if len(changes) == 0 {
		return aspects
	}
	return append(aspects, Aspect{name, changes})
}

func chartTitle(metadata *chart.Metadata) string {
	if metadata.AppVersion == "" {
		return metadata.Name + "-" + metadata.Version
	}
	return fmt.Sprintf("%s-%s (app %s)", metadata.Name, metadata.Version, metadata.AppVersion)
}

// sameJSON allows for storage, which turns the integers of --set into floats.
func sameJSON(a, b any) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// leaves flattens values into the keys that --set takes. A list is one leaf.
func leaves(values map[string]any) map[string]any {
	flat := map[string]any{}
	for key, value := range values {
		key = strings.ReplaceAll(key, ".", `\.`)
		table, _ := value.(map[string]any)
		if len(table) == 0 {
			flat[key] = value
		}
		for inner, leaf := range leaves(table) {
			flat[key+"."+inner] = leaf
		}
	}
	return flat
}

// defaultChanges has one entry for a subchart that is switched on or off, since all of its defaults come or go with it.
func defaultChanges(old, next Rendered) []string {
	changes := diff.Entries(defaultsInEffect(old, next), defaultsInEffect(next, old), sameJSON)
	for _, name := range sets.List(subcharts(old).SymmetricDifference(subcharts(next))) {
		count := len(changes)
		changes = slices.DeleteFunc(changes, func(change string) bool { return strings.HasPrefix(change, name+".") })
		if len(changes) == count {
			continue
		}
		if subcharts(next).Has(name) {
			changes = append(changes, "subchart "+name+" added")
		} else {
			changes = append(changes, "subchart "+name+" removed")
		}
	}
	return changes
}

// subcharts names the enabled dependencies, which are the only ones that Helm stores.
func subcharts(r Rendered) sets.Set[string] {
	names := sets.New[string]()
	for _, dependency := range r.Chart.Metadata.Dependencies {
		names.Insert(cmp.Or(dependency.Alias, dependency.Name))
	}
	return names
}

// defaultsInEffect lists the stored defaults that a later --reuse-values would start from, whether or not they
// render to anything today. A key that either revision sets counts among the values instead.
func defaultsInEffect(r, other Rendered) map[string]any {
	set := leaves(r.Config)
	maps.Copy(set, leaves(other.Config))
	defaults := leaves(r.Chart.Values)
	maps.DeleteFunc(defaults, func(key string, value any) bool {
		// The Helms differ in whether they store what is empty, and copy the globals into each subchart's values.
		table, isTable := value.(map[string]any)
		isEmptyTable := isTable && len(table) == 0
		return value == nil || isEmptyTable || strings.Contains(key, ".global.") || overrides(set, key)
	})
	return defaults
}

// overrides reports whether the values have a key, or replace a table above it.
func overrides(values map[string]any, key string) bool {
	if _, found := values[key]; found {
		return true
	}
	for i, char := range key {
		if char != '.' {
			continue
		}
		value, found := values[key[:i]]
		if _, isTable := value.(map[string]any); found && !isTable {
			return true
		}
	}
	return false
}

func objectChanges(old, next Rendered) []string {
	changes := diff.Entries(objectsByName(old), objectsByName(next), reflect.DeepEqual)
	for _, ref := range old.Kept {
		name := nameOf(ref, old.Namespace)
		if i := slices.Index(changes, name+" removed"); i >= 0 {
			changes[i] = name + " leaves the release but is kept"
		}
	}
	return changes
}

func nameOf(ref progress.Ref, home string) string {
	if ref.Namespace != "" && ref.Namespace != home {
		return ref.String() + " in " + ref.Namespace
	}
	return ref.String()
}

func objectsByName(r Rendered) map[string][]*unstructured.Unstructured {
	objects := map[string][]*unstructured.Unstructured{}
	for _, object := range r.Objects {
		name := nameOf(kube.RefOf(object), r.Namespace)
		objects[name] = append(objects[name], object)
	}
	return objects
}

func hooksByName(r Rendered) map[string][]string {
	hooks := map[string][]string{}
	for _, hook := range r.Hooks {
		content, err := yaml.YAMLToJSON([]byte(hook.Manifest))
		if err != nil {
			content = []byte(hook.Manifest)
		}
		name := strings.ToLower(hook.Kind) + "/" + hook.Name
		if isOnlyATest(hook) {
			// Charts give tests random names, so that one run does not collide with the next.
			name = "test " + path.Base(hook.Path)
			content = bytes.ReplaceAll(content, []byte(hook.Name), nil)
		}
		hooks[name] = append(hooks[name], string(content))
	}
	return hooks
}

func isOnlyATest(hook *release.Hook) bool {
	return !slices.ContainsFunc(hook.Events, func(event release.HookEvent) bool { return event != release.HookTest }) && len(hook.Events) > 0
}

// OwnLabels are the labels of a release's record that the user has set.
func OwnLabels(r *release.Release) map[string]string {
	labels := maps.Clone(r.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(driver.GetSystemLabels(), key) })
	return labels
}
