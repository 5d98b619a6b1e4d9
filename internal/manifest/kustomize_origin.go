package manifest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const originAnnotation = "config.kubernetes.io/origin"

// originTracer finds the file and line that each object of a build comes from. Kustomize notes the file only if the
// kustomization asks for that, so the tracer is a disk on which it does.
type originTracer struct {
	filesys.FileSystem
	// kustomization is the path of the top kustomization file. It is empty for a remote one.
	kustomization string
	// toEdit is that file until it has been read, so that a generator which reads it too gets the real text.
	toEdit os.FileInfo
	// edited says that the origin annotations are ours, and not the user's.
	edited bool
}

func newOriginTracer(directory string) *originTracer {
	tracer := &originTracer{}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		path := filepath.Join(directory, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			tracer.kustomization, tracer.toEdit = path, info
		}
	}
	return tracer
}

func (t *originTracer) ReadFile(path string) ([]byte, error) {
	content, err := t.FileSystem.ReadFile(path)
	if err != nil || t.toEdit == nil {
		return content, err
	}
	if info, err := os.Stat(path); err == nil && os.SameFile(info, t.toEdit) {
		t.toEdit = nil
		content, t.edited = askingForOrigins(content)
	}
	return content, nil
}

// askingForOrigins leaves a kustomization alone if it asks already, or if the edit would change anything else.
func askingForOrigins(content []byte) (_ []byte, edited bool) {
	var want, got types.Kustomization
	var fields map[string]any
	readable := want.Unmarshal(content) == nil && kubeyaml.Unmarshal(content, &fields) == nil && len(fields) > 0
	if !readable || slices.Contains(want.BuildMetadata, types.OriginAnnotations) {
		return content, false
	}
	want.BuildMetadata = append(want.BuildMetadata, types.OriginAnnotations)
	fields["buildMetadata"] = want.BuildMetadata
	asking, err := json.Marshal(fields)
	if err != nil || got.Unmarshal(asking) != nil || !reflect.DeepEqual(want, got) {
		return content, false
	}
	return asking, true
}

// leakedInto reports whether the build has copied our annotation to where it is not removed, as a replacement can.
func (t *originTracer) leakedInto(built []byte) bool {
	return t.edited && bytes.Contains(built, []byte(originAnnotation))
}

// takeOrigins gives each object's place, and removes the annotations that the user did not ask for.
func (t *originTracer) takeOrigins(resources resmap.ResMap) ([]progress.Source, error) {
	if t.kustomization == "" {
		return nil, nil
	}
	var origins []progress.Source
	writtenIn := map[string][]writtenObject{}
	for _, object := range resources.Resources() {
		path := t.fileOf(object)
		if _, known := writtenIn[path]; !known {
			writtenIn[path] = writtenObjectsIn(path)
		}
		at, found := findWritten(writtenIn[path], object.GetKind(), object.GetName())
		if !found {
			at = progress.Source{File: path}
		}
		origins = append(origins, at)
	}
	if t.edited {
		return origins, resources.RemoveOriginAnnotations()
	}
	return origins, nil
}

// fileOf is an object's own file, or else the local file that generates it, or else the top kustomization.
func (t *originTracer) fileOf(object *resource.Resource) string {
	origin, err := object.GetOrigin()
	if err != nil || origin == nil || origin.Repo != "" {
		return t.kustomization
	}
	for _, relative := range []string{origin.Path, origin.ConfiguredIn} {
		path := filepath.Join(filepath.Dir(t.kustomization), relative)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return t.kustomization
}

// writtenObject is an object as its file has it, before Kustomize renames it.
type writtenObject struct {
	kind, name string
	at         progress.Source
}

// writtenObjectsIn passes over errors. Kustomize has accepted the file, and they would cost only a line number.
func writtenObjectsIn(path string) (written []writtenObject) {
	content, _ := os.ReadFile(path)
	documents, _ := split(file{name: path, content: content}, new(int))
	for _, document := range documents {
		root, _ := document.tree()
		places, _ := placesOf(root, nil)
		for _, place := range places {
			written = append(written, writtenObject{
				kind: scalarAt(root, place.within.then("kind")),
				name: scalarAt(root, place.within.then("metadata", "name")),
				at:   document.at(place.line),
			})
		}
	}
	return written
}

func scalarAt(node *yaml.Node, field path) string {
	for _, step := range field {
		if _, node = child(node, step); node == nil {
			return ""
		}
	}
	return node.Value
}

// findWritten allows for prefixes and suffixes: "prod-web-api" comes from "web-api" rather than from "web".
// It finds nothing if two names fit equally well.
func findWritten(written []writtenObject, kind, name string) (at progress.Source, found bool) {
	var fitting []writtenObject
	for _, candidate := range written {
		if candidate.kind == kind && strings.Contains(name, candidate.name) {
			fitting = append(fitting, candidate)
		}
	}
	if len(fitting) == 0 {
		return at, false
	}
	slices.SortFunc(fitting, func(a, b writtenObject) int { return len(b.name) - len(a.name) })
	longest := fitting[0]
	hasRival := slices.ContainsFunc(fitting[1:], func(other writtenObject) bool {
		return other.name == longest.name || !strings.Contains(longest.name, other.name)
	})
	return longest.at, !hasRival
}
