package redact

import (
	"maps"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v3/pkg/releaseutil"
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

// Manifest replaces every document that holds a Secret, or cannot be parsed, with a comment. Helm's own
// --hide-secret misses hooks, Lists and whatever a post-renderer adds.
func Manifest(manifest string) string {
	documents := releaseutil.SplitManifests(manifest)
	order := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(order))
	var shown strings.Builder
	for _, key := range order {
		text := documents[key]
		var parsed document
		if yaml.Unmarshal([]byte(text), &parsed) != nil || parsed.holdsSecret() {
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
