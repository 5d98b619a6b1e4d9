package extract

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

func (x *Extractor) template(original *corev1.PodTemplateSpec) *fact.Template {
	// Controllers add these labels to their copies of the template.
	template := *original
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(template.Labels, kinds.ArgoPodHashLabel)

	// A workload, its revision and each of their generations share one fact. A typed template always encodes.
	encoded, _ := template.Marshal()
	key := sha256.Sum256(encoded)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.templates[key] == nil {
		x.templates[key] = x.flattened(&template)
	}
	return x.templates[key]
}

func (x *Extractor) flattened(template *corev1.PodTemplateSpec) *fact.Template {
	tree, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	t := &fact.Template{Hash: x.digest(tree), Fields: map[string]string{}}
	for name, value := range tree {
		x.flatten(t.Fields, name, value)
	}
	for _, c := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		t.Startup = max(t.Startup, startupAllowance(&c))
	}
	return t
}

// flatten adds the leaves of a JSON value to fields. Items of a list are told apart by name, if they have one.
func (x *Extractor) flatten(fields map[string]string, path string, value any) {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for name, child := range v {
			x.flatten(fields, path+"."+name, child)
		}
	case []any:
		if slices.ContainsFunc(v, func(item any) bool { return nameOf(item) == "" }) {
			fields[path] = x.digest(v)
			return
		}
		for _, item := range v {
			x.flatten(fields, path+"["+nameOf(item)+"]", item)
		}
	case string:
		if !isSafeToShow(path, v) {
			v = x.digest(v)
		}
		fields[path] = v
	default:
		fields[path] = fmt.Sprint(v)
	}
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// isSafeToShow reports whether the text at a path is a name, a quantity or the like, which may be shown and stored.
func isSafeToShow(path, text string) bool {
	if fact.IsAnnotation(path) || strings.HasSuffix(path, "].value") || strings.Contains(path, "ttributes.") || strings.Contains(path, ".options.") {
		return false
	}
	if strings.Contains(path, ".resources.") || strings.HasPrefix(path, "spec.nodeSelector.") {
		return true
	}
	if strings.HasSuffix(path, "Probe.httpGet.path") {
		// A query can carry a token.
		return !strings.Contains(text, "?")
	}
	switch path[strings.LastIndex(path, ".")+1:] {
	case "image", "imagePullPolicy", "name", "key", "port", "scheme", "secretName", "claimName", "mountPath", "serviceAccountName",
		"priorityClassName", "schedulerName", "runtimeClassName", "storageClassName", "nodeName", "reference":
		return true
	}
	return false
}

func (x *Extractor) digest(value any) string {
	mac := hmac.New(sha256.New, x.key)
	// Neither a tree of JSON values nor a hash can fail here.
	_ = json.NewEncoder(mac).Encode(value)
	return fact.DigestPrefix + hex.EncodeToString(mac.Sum(nil)[:8])
}

// startupAllowance is how long a container's probes let it take before it must be ready.
func startupAllowance(c *corev1.Container) (allowance time.Duration) {
	if probe := c.StartupProbe; probe != nil {
		allowance = seconds(probe.InitialDelaySeconds) + seconds(cmp.Or(probe.PeriodSeconds, 10))*time.Duration(cmp.Or(probe.FailureThreshold, 3))
	}
	if probe := c.ReadinessProbe; probe != nil {
		allowance += seconds(probe.InitialDelaySeconds)
	}
	return allowance
}

// triggerField matches the field path of an OpenShift image trigger that selects a container by its name.
var triggerField = regexp.MustCompile(`spec\.(containers|initContainers)\[\?\(@\.name==\\?"([^"\\]+)\\?"\)\]\.image$`)

// TriggeredImage is a container whose image an OpenShift image trigger rewrites.
type TriggeredImage struct {
	// List is "containers" or "initContainers".
	List, Container string
}

// TemplatePath is the image's key among the fields of a fact.Template.
func (t TriggeredImage) TemplatePath() string {
	return "spec." + t.List + "[" + t.Container + "].image"
}

// TriggeredImages reads the triggers that an object asks for in its annotation.
func TriggeredImages(object metav1.Object) (images []TriggeredImage) {
	var triggers []struct {
		FieldPath string
		Paused    bool
	}
	// OpenShift ignores an annotation that does not parse.
	_ = json.Unmarshal([]byte(object.GetAnnotations()["image.openshift.io/triggers"]), &triggers)
	for _, trigger := range triggers {
		if match := triggerField.FindStringSubmatch(trigger.FieldPath); match != nil && !trigger.Paused {
			images = append(images, TriggeredImage{List: match[1], Container: match[2]})
		}
	}
	return images
}
