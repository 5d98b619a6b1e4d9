package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Leftovers are the fields of a live pod template that the manifest lacks, although whoever set the image set
// them too. So they are not injected: the manifest removes them, and has not been applied yet.
type Leftovers struct {
	// Settings are paths within the manifest's own containers, or of the pod as a whole.
	Settings []string
	// Additions are whole containers, volumes, labels and annotations, which a deploy tool may have added on purpose,
	// and further tolerations and the like, which admission may have.
	Additions []string
}

// search collects what one field manager has left over.
type search struct {
	*Leftovers
	// verbatim says that it looks at what was applied, and not at what admission has made of that.
	verbatim bool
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
	wanted := mapAt(Adjusted(manifest, live).Object, "spec", "template")
	containers, _ := mapAt(wanted, "spec")["containers"].([]any)
	if len(containers) == 0 {
		return leftovers
	}
	for _, entry := range live.GetManagedFields() {
		fields := ManagedBy(entry)
		owned := mapAt(fields, "f:spec", "f:template")
		if mapAt(owned, "f:spec", "f:containers", `k:{"name":"`+nameOf(containers[0])+`"}`, "f:image") != nil {
			present, verbatim := appliedBy(fields, live)
			s := search{&leftovers, verbatim}
			s.inMetadata(mapAt(owned, "f:metadata"), mapAt(wanted, "metadata"))
			s.inMap(Path{"spec", "template", "spec"}, mapAt(owned, "f:spec"), mapAt(wanted, "spec"), mapAt(present, "spec", "template", "spec"))
		}
	}
	return leftovers
}

// appliedBy is the last-applied annotation if the owner of these fields keeps it, and otherwise the live object.
func appliedBy(fields map[string]any, live *unstructured.Unstructured) (applied map[string]any, verbatim bool) {
	const annotation = corev1.LastAppliedConfigAnnotation
	if mapAt(fields, "f:metadata", "f:annotations", "f:"+annotation) == nil || json.Unmarshal([]byte(live.GetAnnotations()[annotation]), &applied) != nil {
		return live.Object, false
	}
	return applied, true
}

// noteExtra notes a part of a value that is owned as a whole, and so covers what admission has added to it.
func (s search) noteExtra(at Path) {
	if s.verbatim {
		s.Settings = append(s.Settings, at.String())
	} else {
		s.Additions = append(s.Additions, at.String())
	}
}

func (s search) inMetadata(owned, wanted map[string]any) {
	for _, field := range []string{"labels", "annotations"} {
		for _, key := range slices.Sorted(maps.Keys(mapAt(owned, "f:"+field))) {
			name, isField := strings.CutPrefix(key, "f:")
			// A Job is given labels of its own, and a restart outlasts the next apply.
			given := strings.HasSuffix(name, "job-name") || strings.HasSuffix(name, "controller-uid") || strings.HasSuffix(name, "/restartedAt")
			if isField && !given && mapAt(wanted, field)[name] == nil {
				s.Additions = append(s.Additions, Path{"spec", "template", "metadata", field, name}.String())
			}
		}
	}
}

// inMap looks at the live fields that are owned. A nil owned stands for all, within a value that is owned as a whole.
func (s search) inMap(at Path, owned, wanted, live map[string]any) {
	for _, field := range slices.Sorted(maps.Keys(live)) {
		inside := mapAt(owned, "f:"+field)
		here := at.with(field)
		if owned != nil && inside == nil {
			continue
		}
		switch value := live[field].(type) {
		case map[string]any:
			switch {
			case wanted[field] == nil && !slices.Contains([]string{"resources", "limits", "requests", "securityContext"}, field):
				s.Settings = append(s.Settings, here.String())
			case slices.Contains([]string{"nodeSelector", "secretKeyRef", "configMapKeyRef", "requiredDuringSchedulingIgnoredDuringExecution"}, field):
				s.inMap(here, nil, mapAt(wanted, field), value)
			default:
				s.inMap(here, inside, mapAt(wanted, field), value)
			}
		case []any:
			items, _ := wanted[field].([]any)
			if len(inside) == 0 {
				s.inAtomicList(here, items, value)
			} else {
				s.inKeyedList(here, inside, items, value)
			}
		default:
			switch {
			case wanted[field] != nil || isFilledIn(field, value, wanted):
			case at.last() == "nodeSelector":
				s.noteExtra(here)
			default:
				s.Settings = append(s.Settings, here.String())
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
	_, isNull := wanted[field]
	nullMadeEmpty := isNull && value == ""
	isDefault := hasDefault && fmt.Sprint(value) == fallback
	return value == nil || nullMadeEmpty || isDefault
}

func (s search) inAtomicList(at Path, wanted, live []any) {
	switch {
	case len(live) <= len(wanted):
		for i, item := range live {
			liveFields, _ := item.(map[string]any)
			wantedFields, _ := wanted[i].(map[string]any)
			s.inMap(at.item(strconv.Itoa(i)), nil, wantedFields, liveFields)
		}
	case len(wanted) == 0:
		s.Settings = append(s.Settings, at.String())
	default:
		s.noteExtra(at)
	}
}

func (s search) inKeyedList(at Path, owned map[string]any, wanted, live []any) {
	for identity, below := range managedItems(owned) {
		here := at.item(fmt.Sprint(identity[slices.Min(slices.Collect(maps.Keys(identity)))]))
		switch item := itemWith(identity, wanted); {
		case item == nil && slices.Contains([]string{"containers", "initContainers", "volumes"}, at.last()):
			s.Additions = append(s.Additions, here.String())
		case item == nil:
			s.Settings = append(s.Settings, here.String())
		case at.last() != "volumes":
			s.inMap(here, below, item, itemWith(identity, live))
		}
	}
}

// itemWith finds the item of a list that has these key fields, or whose defaults give it them.
func itemWith(identity map[string]any, items []any) map[string]any {
	for _, fields := range mapsIn(items) {
		matches := true
		for field, value := range identity {
			isDefaulted := fields[field] == nil && podDefaults[field] == value
			if !isDefaulted && fmt.Sprint(fields[field]) != fmt.Sprint(value) {
				matches = false
			}
		}
		if matches {
			return fields
		}
	}
	return nil
}
