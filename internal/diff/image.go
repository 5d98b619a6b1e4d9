package diff

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// image is a reference, split up and with its defaults filled in.
type image struct{ repository, tag, digest string }

func parseImage(reference string) image {
	name, digest, _ := strings.Cut(reference, "@")
	parsed := image{repository: name, digest: digest}
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		parsed.repository, parsed.tag = name[:colon], name[colon+1:]
	}
	if digest == "" {
		parsed.tag = cmp.Or(parsed.tag, "latest")
	}
	for _, implied := range []string{"index.docker.io/", "docker.io/", "library/"} {
		parsed.repository = strings.TrimPrefix(parsed.repository, implied)
	}
	return parsed
}

// SameImage reports whether a live image is the wanted one, even if spelled in full or since pinned to a digest.
func SameImage(wanted, live string) bool {
	a, b := parseImage(wanted), parseImage(live)
	if a.digest != "" {
		return a.repository == b.repository && a.digest == b.digest
	}
	return a.repository == b.repository && a.tag == b.tag
}

// ExpectedImage is an image that a workload should run, in the named container if there is one.
type ExpectedImage struct{ Container, Image string }

// ParseExpectedImage reads [CONTAINER=]IMAGE.
func ParseExpectedImage(text string) (ExpectedImage, error) {
	container, reference, named := strings.Cut(text, "=")
	if !named {
		container, reference = "", text
	}
	lacksContainer := named && container == ""
	malformed := parseImage(reference).repository == "" || strings.ContainsAny(reference, "= \t\n")
	// A trailing colon is what an unset $TAG leaves, and must not pass for "latest".
	cutShort := strings.HasSuffix(reference, ":") || strings.HasSuffix(reference, "@")
	if lacksContainer || malformed || cutShort {
		return ExpectedImage{}, fmt.Errorf("%q is not [CONTAINER=]IMAGE, as in app=registry.example.com/shop:v2", text)
	}
	return ExpectedImage{container, reference}, nil
}

// Unmet says why a workload does not run the image, or is "" if it does. Without a container's name, some container
// must have the image, and none another version of it. Init containers count.
func (e ExpectedImage) Unmet(workload *unstructured.Unstructured) string {
	var found bool
	var others []string
	for _, container := range containersOf(workload) {
		name := nameOf(container)
		live, _ := container["image"].(string)
		meantByRepository := e.Container == "" && parseImage(live).repository == parseImage(e.Image).repository
		meant := name == e.Container || meantByRepository
		if meant && !SameImage(e.Image, live) {
			return fmt.Sprintf("container %q has %s", name, live)
		}
		found = found || meant
		others = append(others, live)
	}
	switch {
	case found:
		return ""
	case len(others) == 0:
		return "it has no pod template"
	case e.Container != "":
		return fmt.Sprintf("it has no container %q", e.Container)
	}
	return "it has " + strings.Join(others, ", ")
}

func containersOf(workload *unstructured.Unstructured) []map[string]any {
	spec := podSpecIn(workload)
	return append(mapsIn(spec["initContainers"]), mapsIn(spec["containers"])...)
}
