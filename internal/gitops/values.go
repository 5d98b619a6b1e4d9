package gitops

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	yamlv2 "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// ValuesSources names the ConfigMaps and Secrets in the valuesFrom of a HelmRelease.
func ValuesSources(release *unstructured.Unstructured) (sources []progress.Ref) {
	for _, from := range kinds.FieldsOf(release).List("spec", "valuesFrom") {
		sources = append(sources, progress.Ref{Kind: from.Text("kind"), Namespace: release.GetNamespace(), Name: from.Text("name")})
	}
	return sources
}

// An Attempt identifies the last time that Flux put the values of a HelmRelease together.
type Attempt struct {
	generation int64
	digest     string
	failed     bool
}

// LastAttempt reads that from a HelmRelease.
func LastAttempt(release *unstructured.Unstructured) Attempt {
	return Attempt{
		generation: release.GetGeneration(),
		digest:     kinds.FieldsOf(release).Text("status", "lastAttemptedConfigDigest"),
		failed:     conditionOf(release, "Ready").Reason == "ValuesError",
	}
}

// ValuesReadAfter is a time after which Flux has read the values of a HelmRelease, or zero.
func ValuesReadAfter(release *unstructured.Unstructured) time.Time {
	// Flux reads them before it fetches the chart, and its clock is not the API server's.
	const margin = time.Minute
	history := kinds.FieldsOf(release).List("status", "history")
	if len(history) == 0 {
		return time.Time{}
	}
	deployed, _ := time.Parse(time.RFC3339, history[0].Text("lastDeployed"))
	return deployed.Add(-margin)
}

// HasOlderValues reports whether the last attempt of a HelmRelease was with other values than its sources hold now.
// A source that does not exist is not in the map. The error says why there is no telling.
func HasOlderValues(release *unstructured.Unstructured, sources map[progress.Ref]*unstructured.Unstructured) (bool, error) {
	spec, last := kinds.FieldsOf(release).Part("spec"), LastAttempt(release)
	if !last.failed && !strings.HasPrefix(last.digest, "sha256:") {
		return false, errors.New("its status has no SHA-256 digest of them")
	}
	values, refs := map[string]any{}, ValuesSources(release)
	for i, from := range spec.List("valuesFrom") {
		if from.Text("targetPath") != "" {
			return false, errors.New("it has a targetPath")
		}
		var more map[string]any
		content, found := contentOf(sources[refs[i]], cmp.Or(from.Text("valuesKey"), "values.yaml"))
		isMissing := !found && !from.Is("optional")
		isMalformed := yaml.Unmarshal(content, &more) != nil
		if isMissing || isMalformed {
			// Flux has caught up once it reports that too.
			return !last.failed, nil
		}
		values = overlay(values, more)
	}
	digest, err := digestOf(overlay(values, spec.Part("values")))
	return last.failed || digest != last.digest, err
}

// contentOf reads a key of a ConfigMap or Secret, which may be nil.
func contentOf(source *unstructured.Unstructured, key string) (content []byte, found bool) {
	switch {
	case source == nil:
		return nil, false
	case source.GetKind() == kinds.Secret.Kind:
		return kinds.Decode[[]byte](source, "data", key)
	}
	text, found := kinds.Decode[string](source, "data", key)
	return []byte(text), found
}

// overlay merges values as Flux does. Unlike in Helm, a null stays.
func overlay(below, above map[string]any) map[string]any {
	merged := maps.Clone(below)
	for key, value := range above {
		lower, isMap := below[key].(map[string]any)
		if upper, ok := value.(map[string]any); ok && isMap {
			value = overlay(lower, upper)
		}
		merged[key] = value
	}
	return merged
}

// digestOf hashes values as Flux does: as YAML whose keys are in byte order, and as nothing if there are none.
func digestOf(values map[string]any) (string, error) {
	var text []byte
	if len(values) > 0 {
		// JSON has that order, which the YAML library keeps only in a MapSlice.
		var ordered yamlv2.MapSlice
		sorted, err := json.Marshal(values)
		if err == nil && yamlv2.Unmarshal(sorted, &ordered) == nil {
			text, _ = yamlv2.Marshal(ordered)
		}
		if text == nil {
			// The libraries' errors can quote a Secret.
			return "", errors.New("they have no form in YAML")
		}
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text)), nil
}
