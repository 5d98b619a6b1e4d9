package fact

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"
)

// DigestPrefix starts a value that was replaced by its digest.
const DigestPrefix = "#"

// Template is a pod template, flattened for comparing.
type Template struct {
	// Hash is equal for equal templates, within one run.
	Hash string `json:"hash"`
	// Fields maps paths such as "spec.containers[app].image" to values. A value that could be confidential
	// is a keyed digest, comparable within one run only.
	Fields map[string]string `json:"fields,omitempty"`
	// Startup is how long the probes allow the containers to start.
	Startup time.Duration `json:"startup,omitempty"`
}

// Same reports whether both templates exist and are equal.
func (t *Template) Same(other *Template) bool {
	return t != nil && other != nil && t.Hash == other.Hash
}

// IsAnnotation reports whether a path of Fields is one of the pod's annotations.
func IsAnnotation(path string) bool { return strings.HasPrefix(path, "metadata.annotations.") }

// Image is that of the container with this name, or empty.
func (t *Template) Image(container string) string {
	return cmp.Or(t.Fields["spec.containers["+container+"].image"], t.Fields["spec.initContainers["+container+"].image"])
}

// SameLiveness reports whether both templates exist and give a container the same liveness probe. If neither has the
// container, admission adds it, and its probe is not the manifest's to prove.
func (t *Template) SameLiveness(other *Template, container string) bool {
	return t != nil && other != nil && maps.Equal(t.liveness(container), other.liveness(container))
}

func (t *Template) liveness(container string) map[string]string {
	probe, ports := map[string]string{}, map[string]string{}
	namesPort := false
	for path, value := range t.Fields {
		_, field, ofContainer := strings.Cut(path, "ontainers["+container+"].")
		switch {
		case !ofContainer:
		case strings.HasPrefix(field, "livenessProbe."):
			probe[field] = value
			if _, err := strconv.Atoi(value); err != nil && strings.HasSuffix(field, ".port") {
				namesPort = true
			}
		case strings.HasPrefix(field, "ports"):
			ports[field] = value
		}
	}
	if namesPort {
		maps.Copy(probe, ports)
	}
	return probe
}
