package compare

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Leftovers are the fields of a live pod template that the manifest lacks, although whoever set the image set
// them too. So they are not injected: the manifest removes them, and has not been applied yet.
type Leftovers struct {
	// Settings are paths within the manifest's own containers, or of the pod as a whole.
	Settings []string
	// Additions are whole containers, volumes, labels and annotations, which a deploy tool may have added on purpose.
	Additions []string
}

// podDefaults are what the server gives a pod spec, its volumes aside. A client-side apply comes to own them.
var podDefaults = map[string]string{
	"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
	"terminationGracePeriodSeconds": "30", "enableServiceLinks": "true",
	"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
	"protocol": "TCP", "apiVersion": "v1", "divisor": "0",
	"timeoutSeconds": "1", "periodSeconds": "10", "successThreshold": "1", "failureThreshold": "3",
	"scheme": "HTTP", "path": "/", "service": "",
}

// LeftoversOf reads the live object's managed fields. It finds nothing in a kind without a pod template.
func LeftoversOf(manifest, live *unstructured.Unstructured) Leftovers {
	var leftovers Leftovers
	wanted, present := mapAt(manifest.Object, "spec", "template"), mapAt(live.Object, "spec", "template")
	containers, _ := mapAt(wanted, "spec")["containers"].([]any)
	if len(containers) == 0 {
		return leftovers
	}
	for _, entry := range live.GetManagedFields() {
		var fields map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		owned := mapAt(fields, "f:spec", "f:template")
		if mapAt(owned, "f:spec", "f:containers", `k:{"name":"`+nameOf(containers[0])+`"}`, "f:image") != nil {
			leftovers.inMetadata(mapAt(owned, "f:metadata"), mapAt(wanted, "metadata"))
			leftovers.inMap(path{"spec", "template", "spec"}, mapAt(owned, "f:spec"), mapAt(wanted, "spec"), mapAt(present, "spec"))
		}
	}
	return leftovers
}

func (l *Leftovers) inMetadata(owned, wanted map[string]any) {
	for _, field := range []string{"labels", "annotations"} {
		for _, key := range slices.Sorted(maps.Keys(mapAt(owned, "f:"+field))) {
			name, isField := strings.CutPrefix(key, "f:")
			// A Job is given labels of its own, and a restart outlasts the next apply.
			given := strings.HasSuffix(name, "job-name") || strings.HasSuffix(name, "controller-uid") || strings.HasSuffix(name, "/restartedAt")
			if isField && !given && mapAt(wanted, field)[name] == nil {
				l.Additions = append(l.Additions, path{"spec", "template", "metadata", field, name}.String())
			}
		}
	}
}

// inMap looks at the live fields that are owned. A nil owned stands for all, within a value that is owned as a whole.
func (l *Leftovers) inMap(at path, owned, wanted, live map[string]any) {
	for _, field := range slices.Sorted(maps.Keys(live)) {
		inside, here := mapAt(owned, "f:"+field), at.with(field)
		if owned != nil && inside == nil {
			continue
		}
		switch value := live[field].(type) {
		case map[string]any:
			switch {
			case wanted[field] == nil && !slices.Contains([]string{"resources", "limits", "requests", "securityContext"}, field):
				l.Settings = append(l.Settings, here.String())
			case slices.Contains([]string{"nodeSelector", "secretKeyRef", "configMapKeyRef", "requiredDuringSchedulingIgnoredDuringExecution"}, field):
				l.inMap(here, nil, mapAt(wanted, field), value)
			default:
				l.inMap(here, inside, mapAt(wanted, field), value)
			}
		case []any:
			items, _ := wanted[field].([]any)
			if len(inside) == 0 {
				l.inAtomicList(here, items, value)
			} else {
				l.inKeyedList(here, inside, items, value)
			}
		default:
			if wanted[field] == nil && !isFilledIn(field, value, wanted) {
				l.Settings = append(l.Settings, here.String())
			}
		}
	}
}

// isFilledIn reports whether the server may have supplied a value that the manifest's map lacks.
func isFilledIn(field string, value any, wanted map[string]any) bool {
	switch field {
	case "imagePullPolicy":
		// Its default follows the first image that the container had.
		return true
	case "serviceAccount", "serviceAccountName":
		return wanted["serviceAccount"] != nil || wanted["serviceAccountName"] != nil
	case "hostPort":
		// Older servers copy it from containerPort on the host's network.
		return fmt.Sprint(value) == fmt.Sprint(wanted["containerPort"])
	}
	fallback, hasDefault := podDefaults[field]
	return value == nil || hasDefault && fmt.Sprint(value) == fallback
}

func (l *Leftovers) inAtomicList(at path, wanted, live []any) {
	if len(live) > len(wanted) {
		l.Settings = append(l.Settings, at.String())
		return
	}
	for i, item := range live {
		liveFields, _ := item.(map[string]any)
		wantedFields, _ := wanted[i].(map[string]any)
		l.inMap(at.with(fmt.Sprintf("[%d]", i)), nil, wantedFields, liveFields)
	}
}

func (l *Leftovers) inKeyedList(at path, owned map[string]any, wanted, live []any) {
	for _, key := range slices.Sorted(maps.Keys(owned)) {
		var identity map[string]any
		if encoded, isItem := strings.CutPrefix(key, "k:"); !isItem || json.Unmarshal([]byte(encoded), &identity) != nil || len(identity) == 0 {
			continue
		}
		here := at.with(fmt.Sprintf("[%v]", identity[slices.Min(slices.Collect(maps.Keys(identity)))]))
		switch item := itemWith(identity, wanted); {
		case item == nil && slices.Contains([]string{"containers", "initContainers", "volumes"}, at.last()):
			l.Additions = append(l.Additions, here.String())
		case item == nil:
			l.Settings = append(l.Settings, here.String())
		case at.last() != "volumes":
			l.inMap(here, mapAt(owned, key), item, itemWith(identity, live))
		}
	}
}

// itemWith finds the item of a list that has these key fields, or whose defaults give it them.
func itemWith(identity map[string]any, items []any) map[string]any {
	for _, item := range items {
		fields, _ := item.(map[string]any)
		matches := true
		for field, value := range identity {
			matches = matches && (fmt.Sprint(fields[field]) == fmt.Sprint(value) || fields[field] == nil && podDefaults[field] == value)
		}
		if matches {
			return fields
		}
	}
	return nil
}

// mapAt is nil if there is no map at that path.
func mapAt(fields map[string]any, steps ...string) map[string]any {
	for _, step := range steps {
		fields, _ = fields[step].(map[string]any)
	}
	return fields
}
