package fact

import (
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
