package compare

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ScaledByAutoscaler reports whether a HorizontalPodAutoscaler was the last to set the replica count.
func ScaledByAutoscaler(live *unstructured.Unstructured) bool {
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "scale" && entry.Manager == "kube-controller-manager" {
			return true
		}
	}
	return false
}

// Leftovers are the fields of a live pod template that the manifest lacks, although whoever set the image set
// them too. So they are neither defaults nor injected: the manifest removes them, and has not been applied yet.
type Leftovers struct {
	// Settings are paths within the manifest's own containers, or of the pod as a whole.
	Settings []string
	// Additions are whole containers and volumes, which a deploy tool may also have added on purpose.
	Additions []string
}

// LeftoversOf reads the live object's managed fields. It finds nothing in a kind without a pod template.
func LeftoversOf(manifest, live *unstructured.Unstructured) Leftovers {
	var leftovers Leftovers
	spec := mapAt(manifest.Object, "spec", "template", "spec")
	containers, _ := spec["containers"].([]any)
	if len(containers) == 0 {
		return leftovers
	}
	for _, entry := range live.GetManagedFields() {
		var fields map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		owned := mapAt(fields, "f:spec", "f:template", "f:spec")
		if mapAt(owned, "f:containers", `k:{"name":"`+nameOf(containers[0])+`"}`, "f:image") != nil {
			leftovers.inMap(path{"spec", "template", "spec"}, owned, spec)
		}
	}
	return leftovers
}

// inMap looks at a pod spec or a container, and no deeper than what is known to have no defaults, since a
// client-side apply owns the defaults of whatever it sets.
func (l *Leftovers) inMap(at path, owned, wanted map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(owned)) {
		field, isField := strings.CutPrefix(key, "f:")
		inside := mapAt(owned, key)
		switch {
		case !isField || serverFills(field) || field == "serviceAccountName" && wanted["serviceAccount"] != nil:
		case slices.Contains([]string{"containers", "initContainers", "volumes", "env"}, field):
			items, _ := wanted[field].([]any)
			l.inNamedList(at.with(field), inside, items)
		case slices.Contains([]string{"resources", "limits", "requests", "securityContext", "nodeSelector"}, field):
			l.inMap(at.with(field), inside, mapAt(wanted, field))
		case wanted[field] == nil:
			l.Settings = append(l.Settings, at.with(field).String())
		}
	}
}

func (l *Leftovers) inNamedList(at path, owned map[string]any, wanted []any) {
	for _, key := range slices.Sorted(maps.Keys(owned)) {
		var item struct {
			Name string `json:"name"`
		}
		if encoded, isItem := strings.CutPrefix(key, "k:"); !isItem || json.Unmarshal([]byte(encoded), &item) != nil {
			continue
		}
		here := at.with("[" + item.Name + "]")
		index := slices.IndexFunc(wanted, func(candidate any) bool { return nameOf(candidate) == item.Name })
		switch {
		case index < 0 && at.last() == "env":
			l.Settings = append(l.Settings, here.String())
		case index < 0:
			l.Additions = append(l.Additions, here.String())
		case at.last() == "containers" || at.last() == "initContainers":
			container, _ := wanted[index].(map[string]any)
			l.inMap(here, mapAt(owned, key), container)
		}
	}
}

// mapAt is nil if there is no map at that path.
func mapAt(fields map[string]any, steps ...string) map[string]any {
	for _, step := range steps {
		fields, _ = fields[step].(map[string]any)
	}
	return fields
}
