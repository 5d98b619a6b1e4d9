package progress

import "strings"

// Ref names an object in the cluster.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String spells the object as kubectl does: "deployment.apps/web".
func (r Ref) String() string {
	kind := strings.ToLower(r.Kind)
	if r.Group != "" {
		kind += "." + r.Group
	}
	return kind + "/" + r.Name
}

// Title spells the object for use in a sentence: `deployment "web"`.
func (r Ref) Title() string {
	return strings.ToLower(r.Kind) + ` "` + r.Name + `"`
}

// Source is the place in the input where an object was defined.
type Source struct {
	// File is a path, a URL without its credentials, or "stdin".
	File string `json:"file"`
	// Document counts the file's YAML documents from 1.
	Document int `json:"document,omitempty"`
	// Line counts from 1. It is 0 when unknown, as for what Kustomize generates.
	Line int `json:"line,omitempty"`
}
