package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// identities tell apart the items of those lists in which a strategic merge patch takes two items for one.
var identities = map[string]func(item map[string]any) string{
	"env":              func(item map[string]any) string { return nameOf(item) },
	"imagePullSecrets": func(item map[string]any) string { return nameOf(item) },
	"hostAliases":      func(item map[string]any) string { return fmt.Sprint(item["ip"]) },
	"ports": func(item map[string]any) string {
		protocol, _ := item["protocol"].(string)
		number, isContainers := item["containerPort"]
		if !isContainers {
			number = item["port"]
		}
		return fmt.Sprintf("%v/%s", number, cmp.Or(protocol, "TCP"))
	},
	"topologySpreadConstraints": func(item map[string]any) string {
		return fmt.Sprintf("%v/%v", item["topologyKey"], item["whenUnsatisfiable"])
	},
}

// Lost lists the manifest's list items that are missing from the server's reply to a patch.
func Lost(manifest, reply *unstructured.Unstructured) []string {
	if !scheme.Scheme.IsGroupRegistered(manifest.GroupVersionKind().Group) {
		return nil
	}
	return lostUnder(Path{"spec"}, mapAt(manifest.Object, "spec"), mapAt(reply.Object, "spec"))
}

func lostUnder(at Path, wanted, stored map[string]any) (lost []string) {
	for _, field := range slices.Sorted(maps.Keys(wanted)) {
		here := at.with(field)
		wantedItems, storedItems := mapsIn(wanted[field]), mapsIn(stored[field])
		switch identity := identities[field]; {
		case isMap(wanted[field]):
			lost = append(lost, lostUnder(here, mapAt(wanted, field), mapAt(stored, field))...)
		case identity != nil:
			for _, item := range wantedItems {
				path := here.with("[" + identity(item) + "]").String()
				arrived := slices.ContainsFunc(storedItems, func(other map[string]any) bool { return identity(other) == identity(item) })
				if !arrived && !slices.Contains(lost, path) {
					lost = append(lost, path)
				}
			}
		case field == "containers" || field == "initContainers":
			for _, container := range wantedItems {
				if sameName := named(nameOf(container), stored[field]); sameName != nil {
					lost = append(lost, lostUnder(here.with("["+nameOf(container)+"]"), container, sameName)...)
				}
			}
		}
	}
	return lost
}

// mapsIn lists those items of a list that are maps.
func mapsIn(list any) (found []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}

// named finds a list's item by its name. It is nil if there is none.
func named(name string, list any) map[string]any {
	for _, item := range mapsIn(list) {
		if nameOf(item) == name {
			return item
		}
	}
	return nil
}
