package redact

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// document is as much of an object as it takes to find Secrets, inside Lists too.
type document struct {
	Kind  string     `json:"kind"`
	Items []document `json:"items"`
}

func (d document) holdsSecret() bool {
	return d.Kind == "Secret" || d.Kind == "SecretList" || slices.ContainsFunc(d.Items, document.holdsSecret)
}

func mayHoldSecret(text string) bool {
	var parsed document
	return yaml.Unmarshal([]byte(text), &parsed) != nil || parsed.holdsSecret()
}

// Manifest joins YAML documents. It replaces every document that holds a Secret, or cannot be parsed, with a
// comment. Helm's own --hide-secret misses hooks, Lists and whatever a post-renderer adds.
func Manifest(documents []string) string {
	var shown strings.Builder
	for _, text := range documents {
		if mayHoldSecret(text) {
			first, _, _ := strings.Cut(text, "\n")
			text = "# A Secret is hidden here."
			if strings.HasPrefix(first, "# Source: ") {
				text = first + "\n" + text
			}
		}
		shown.WriteString("---\n" + text + "\n")
	}
	return shown.String()
}

// AddManifest hides the data of a manifest's Secrets, before any of it has been built.
func (r *Redactor) AddManifest(documents []string) {
	for _, text := range documents {
		var object unstructured.Unstructured
		if yaml.Unmarshal([]byte(text), &object) != nil {
			continue
		}
		r.AddObject(&object)
		_ = object.EachListItem(func(item runtime.Object) error { // it fails only for what is no list
			r.AddObject(item.(*unstructured.Unstructured))
			return nil
		})
	}
}

// Echo cleans what a program said about a manifest. It hides whole lines of the Secrets, and so covers the values
// that are too short, or too oddly spelled, for a Redactor to know.
func Echo(message string, documents []string) string {
	var lines Redactor
	for _, text := range documents {
		if !mayHoldSecret(text) {
			continue
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret && !structure.MatchString(line) {
				lines.AddSecrets(line)
			}
		}
	}
	return lines.Text(message)
}

var structure = regexp.MustCompile(`^(# Source: .*|apiVersion: v1|kind: Secret|metadata:|data:|stringData:)$`)

// HidesField reports whether the values of an object's field must not be shown. It goes by where the field is. In
// the path, a list item is a step such as "[app]".
func HidesField(object *unstructured.Unstructured, path []string, values ...any) bool {
	if len(path) == 0 {
		return true
	}
	isAnnotation := slices.Contains(path, "annotations")
	if IsSecret(object) {
		return isAnnotation || !slices.Contains([]string{"metadata", "type", "immutable"}, path[0])
	}
	if isAnnotation {
		return slices.ContainsFunc(values, copiesEnv)
	}
	if path[0] == "data" || path[0] == "binaryData" {
		return false
	}
	// A custom resource can hold the template of a Secret.
	return slices.Contains(path, "stringData") || slices.Contains(path, "httpHeaders") || isEnvValue(path)
}

// isEnvValue allows for custom resources, which spell env as extraEnv or envVars too, and may make it a map.
func isEnvValue(path []string) bool {
	at := slices.IndexFunc(path, func(step string) bool {
		step = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(step), "s"), "var")
		return strings.HasSuffix(step, "env") || step == "environment"
	})
	if at < 0 || slices.Contains(path[:at], "labels") || slices.Contains(path[:at], "matchLabels") {
		return false
	}
	return !slices.Contains(path[at:], "valueFrom")
}

// copiesEnv recognises an annotation in which a deploy tool keeps a copy of the object.
func copiesEnv(value any) bool {
	text, _ := value.(string)
	return strings.Contains(text, `"env"`) || strings.Contains(text, "env:")
}
