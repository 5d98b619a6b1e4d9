package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
)

// autopilotAnnotation is where GKE Autopilot records the resources that it was given, and those that it stored.
const autopilotAnnotation = "autopilot.gke.io/resource-adjustment"

// Adjusted is a manifest as the platform rewrites it: with the resources that GKE Autopilot has made of those that
// it asks for, and with the images that it leaves to an OpenShift image trigger. It does not change the manifest.
func Adjusted(manifest, live *unstructured.Unstructured) *unstructured.Unstructured {
	triggered := extract.TriggeredImages(manifest)
	record, _ := Path{"metadata", "annotations", autopilotAnnotation}.In(live).(string)
	if len(triggered) == 0 && record == "" {
		return manifest
	}
	adjusted := manifest.DeepCopy()
	spec := podSpecIn(adjusted)
	for _, image := range triggered {
		wanted := named(image.Container, spec[image.List])
		if stored := named(image.Container, podSpecIn(live)[image.List]); wanted != nil && stored != nil {
			wanted["image"] = stored["image"]
		}
	}
	var adjustment struct{ Input, Output map[string]any }
	if json.Unmarshal([]byte(record), &adjustment) != nil {
		return adjusted
	}
	for _, list := range []string{"initContainers", "containers"} {
		for _, container := range mapsIn(spec[list]) {
			input := named(nameOf(container), adjustment.Input[list])
			if output := named(nameOf(container), adjustment.Output[list]); input != nil && output != nil {
				adjustResources(container, input, output)
			}
		}
	}
	return adjusted
}

// adjustResources replaces only the amounts that Autopilot was given. Any other amount has yet to be applied.
func adjustResources(container, input, output map[string]any) {
	for _, field := range []string{"requests", "limits"} {
		wanted, given, stored := mapAt(container, "resources", field), mapAt(input, field), mapAt(output, field)
		for _, name := range keysOfBoth(given, stored) {
			neitherAsks := wanted[name] == nil && given[name] == nil
			if !neitherAsks && !sameQuantity(fmt.Sprint(wanted[name]), fmt.Sprint(given[name])) {
				continue
			}
			if amount, kept := stored[name].(string); kept {
				_ = unstructured.SetNestedField(container, amount, "resources", field, name) // a null in the way asks for nothing
			} else {
				delete(wanted, name)
			}
		}
	}
}

// podSpecIn finds the pod spec of a workload, a CronJob or a Pod, without copying it.
func podSpecIn(object *unstructured.Unstructured) map[string]any {
	for _, path := range []Path{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}} {
		if spec := mapAt(object.Object, path...); spec != nil {
			return spec
		}
	}
	return mapAt(object.Object, "spec")
}

// blankBundle is a line break in base64, which manifests use where the server once demanded a value.
const blankBundle = "Cg=="

// WithFilledBundles copies a manifest, with the live certificates in each caBundle that it leaves blank for a
// controller to fill in.
func WithFilledBundles(manifest, live *unstructured.Unstructured) *unstructured.Unstructured {
	filled := manifest.DeepCopy()
	fillBundles(filled.Object, live.Object)
	return filled
}

func fillBundles(wanted, live any) {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, value := range wanted {
			isBlank := value == nil || value == "" || value == blankBundle
			if name == "caBundle" && isBlank && fields[name] != nil {
				wanted[name] = fields[name]
			} else {
				fillBundles(value, fields[name])
			}
		}
	case []any:
		items, _ := live.([]any)
		for i := range min(len(wanted), len(items)) {
			fillBundles(wanted[i], items[i])
		}
	}
}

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
	if walkerFor(manifest).custom {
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
				path := here.item(identity(item)).String()
				arrived := slices.ContainsFunc(storedItems, func(other map[string]any) bool { return identity(other) == identity(item) })
				if !arrived && !slices.Contains(lost, path) {
					lost = append(lost, path)
				}
			}
		case field == "containers" || field == "initContainers":
			for _, container := range wantedItems {
				if sameName := named(nameOf(container), stored[field]); sameName != nil {
					lost = append(lost, lostUnder(here.item(nameOf(container)), container, sameName)...)
				}
			}
		}
	}
	return lost
}
