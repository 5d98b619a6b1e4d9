// Package diff compares objects. It is pure, and answers three questions:
//
//   - what has changed between two states of an object: [Changes];
//   - whether a live object has all that a manifest asks for: [Difference], and [Holds] for short;
//   - whether it has more, which a write would remove: [LeftoversOf], [Written] and [Undrifted].
//
// What it reports are field paths, never values, since those may be secret.
package diff

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

// Difference is the path of the first field of the manifest that the live object does not hold, or "" if it holds
// them all. The live object may have more, as defaults and injected sidecars make it. With autoscaled, the
// replica count does not matter. What the platform rewrites is allowed for; see [Adjusted].
func Difference(manifest, live *unstructured.Unstructured, autoscaled bool) string {
	wanted := wantedFields(Adjusted(manifest, live))
	if autoscaled {
		unstructured.RemoveNestedField(wanted, "spec", "replicas")
	}
	return walkerFor(manifest).inMap(nil, wanted, live.Object)
}

// DifferenceAt is Difference for one field and all that is under it. The path must lead through maps only.
func DifferenceAt(field Path, wanted, live *unstructured.Unstructured) string {
	return walkerFor(wanted).in(field, field.In(wanted), field.In(live))
}

// wantedFields leaves out what the server and its controllers write, and spells the rest as it is stored.
func wantedFields(manifest *unstructured.Unstructured) map[string]any {
	wanted := asStored(manifest.DeepCopy())
	metadata := mapAt(wanted, "metadata")
	wanted["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	delete(wanted, "apiVersion")
	delete(wanted, "status")
	for _, annotation := range append(controllerAnnotations, corev1.LastAppliedConfigAnnotation) {
		delete(mapAt(metadata, "annotations"), annotation)
	}
	return wanted
}

// asStored folds a Secret's stringData into its data. It does not change the object.
func asStored(object *unstructured.Unstructured) map[string]any {
	if kinds.GroupKindOf(object) != kinds.Secret {
		return object.Object
	}
	data := map[string]any{}
	for key, value := range mapAt(object.Object, "data") {
		data[key] = value
		if text, ok := value.(string); ok {
			// Decoding drops the line breaks that base64(1) puts in.
			if raw, err := base64.StdEncoding.DecodeString(text); err == nil {
				data[key] = base64.StdEncoding.EncodeToString(raw)
			}
		}
	}
	for key, value := range mapAt(object.Object, "stringData") {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	stored := maps.Clone(object.Object)
	stored["data"] = data
	delete(stored, "stringData")
	return stored
}

// walker descends through a manifest and a live object together.
type walker struct {
	// custom is set for a custom resource, about whose fields we know nothing.
	custom bool
	// ordered wants every list to have the same items in the same order.
	ordered bool
}

func walkerFor(object *unstructured.Unstructured) walker {
	return walker{custom: !scheme.Scheme.IsGroupRegistered(object.GroupVersionKind().Group)}
}

func (w walker) in(at Path, wanted, live any) string {
	switch wanted := wanted.(type) {
	case nil:
		return ""
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		return w.inMap(at, wanted, liveMap)
	case []any:
		liveList, _ := live.([]any)
		return w.inList(at, wanted, liveList)
	}
	if w.sameScalar(at, wanted, live) {
		return ""
	}
	return at.String()
}

func (w walker) inMap(at Path, wanted, live map[string]any) string {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, present := live[key]; !present && wanted[key] == "" && at.keepsEmptyValues() {
			return at.with(key).String()
		}
		if difference := w.in(at.with(key), wanted[key], live[key]); difference != "" {
			return difference
		}
	}
	return ""
}

// inList wants a list of plain values, such as a command, to be equal. A list of objects may have gained
// more, anywhere.
func (w walker) inList(at Path, wanted, live []any) string {
	isPlain := !slices.ContainsFunc(wanted, isMap) && !slices.ContainsFunc(live, isMap)
	if isPlain || w.ordered {
		filledIn := len(wanted) == 0 && serverFills(at.last())
		if filledIn || slices.EqualFunc(wanted, live, func(wanted, live any) bool { return w.in(at, wanted, live) == "" }) {
			return ""
		}
		return at.String()
	}
	for i, item := range wanted {
		if difference := w.inItems(at, i, item, live); difference != "" {
			return difference
		}
	}
	return ""
}

// inItems looks for a live item that holds the wanted one. If none does, the item of the same name tells where they differ.
func (w walker) inItems(at Path, index int, wanted any, live []any) string {
	name := nameOf(wanted)
	at = at.item(cmp.Or(name, strconv.Itoa(index)))
	// Most lists keep their order, and searching a long one for each of its items takes quadratic time.
	if index < len(live) && w.in(at, wanted, live[index]) == "" {
		return ""
	}
	closest := at.String()
	for _, item := range live {
		difference := w.in(at, wanted, item)
		if difference == "" {
			return ""
		}
		hasSameName := name != "" && nameOf(item) == name
		isOnlyCandidate := name == "" && len(live) == 1
		if hasSameName || isOnlyCandidate {
			closest = difference
		}
	}
	return closest
}

func isMap(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, named := fields["name"].(string)
	if !named {
		// A claim template is a whole object.
		name, _ = mapAt(fields, "metadata")["name"].(string)
	}
	return name
}

// keepsEmptyValues is true of the maps whose keys are the user's. Elsewhere the server drops an empty string.
func (p Path) keepsEmptyValues() bool {
	return slices.Contains([]string{"labels", "annotations", "data", "binaryData", "nodeSelector", "matchLabels"}, p.last())
}

func (p Path) holdsQuantity() bool {
	quantityMaps := []string{"limits", "requests", "overhead", "hard", "capacity", "min", "max", "default", "defaultRequest", "maxLimitRequestRatio", "target"}
	return slices.Contains(quantityMaps, p.fromEnd(2)) || p.last() == "sizeLimit" || p.last() == "divisor"
}

// serverFills is true of the fields that get a default or an allocated value where a manifest leaves them empty.
func serverFills(field string) bool {
	return slices.Contains([]string{
		// pods and containers
		"dnsPolicy", "restartPolicy", "schedulerName", "serviceAccount", "terminationGracePeriodSeconds", "enableServiceLinks",
		"imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy", "protocol", "divisor",
		// probes
		"timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold", "scheme",
		// Services, claims and webhooks
		"clusterIP", "clusterIPs", "ipFamilies", "nodePort", "targetPort", "healthCheckNodePort", "sessionAffinity", "volumeName", "caBundle",
	}, field)
}

func (w walker) sameScalar(at Path, wanted, live any) bool {
	wantsUnset := isZero(wanted) && !zeroCounts(at.last())
	unsetOrDefaulted := live == nil || serverFills(at.last())
	if wantsUnset && unsetOrDefaulted {
		return true
	}
	if a, ok := asNumber(wanted); ok {
		if b, ok := asNumber(live); ok {
			return a == b
		}
	}
	if wanted == live {
		return true
	}
	a, b := fmt.Sprint(wanted), fmt.Sprint(live)
	switch {
	case at.holdsQuantity():
		return sameQuantity(a, b)
	case at.last() == "image":
		return SameImage(a, b)
	case w.custom && at.last() != "value":
		return sameDuration(a, b)
	}
	return false
}

// zeroCounts is true of the fields in which false or 0 means something other than unset. Others do not store it.
func zeroCounts(field string) bool {
	return slices.Contains([]string{
		"allowPrivilegeEscalation", "automountServiceAccountToken", "enableServiceLinks", "hostUsers",
		"runAsUser", "runAsGroup", "fsGroup", "terminationGracePeriodSeconds",
	}, field)
}

func isZero(value any) bool {
	if number, isNumber := asNumber(value); isNumber {
		return number == 0
	}
	return value == "" || value == false
}

func asNumber(value any) (float64, bool) {
	switch number := value.(type) {
	case int64:
		return float64(number), true
	case float64:
		return number, true
	}
	return 0, false
}

func sameQuantity(a, b string) bool {
	first, firstErr := resource.ParseQuantity(a)
	second, secondErr := resource.ParseQuantity(b)
	return firstErr == nil && secondErr == nil && first.Cmp(second) == 0
}

// sameDuration allows for an operator that writes "1h" back as "1h0m0s".
func sameDuration(a, b string) bool {
	first, firstErr := time.ParseDuration(a)
	second, secondErr := time.ParseDuration(b)
	return firstErr == nil && secondErr == nil && first == second
}
