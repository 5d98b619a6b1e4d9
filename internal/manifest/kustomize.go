package manifest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const originAnnotation = "config.kubernetes.io/origin"

// addKustomization builds a directory as the builder does, but within the limits, and with the source of each object.
func (l *loader) addKustomization(directory string) error {
	built, err := kustomize(directory, true)
	// A replacement can copy the annotation that we asked for into an object's content.
	if slices.ContainsFunc(built, func(object kustomized) bool { return bytes.Contains(object.text, []byte(originAnnotation)) }) {
		built, err = kustomize(directory, false)
	}
	for _, object := range built {
		if err := l.addGenerated(object.source, object.text); err != nil {
			return err
		}
	}
	return err
}

// kustomized is one object of a build.
type kustomized struct {
	text   []byte
	source progress.Source
}

func kustomize(directory string, askForOrigins bool) (built []kustomized, _ error) {
	disk := &kustomizeDisk{FileSystem: filesys.MakeFsOnDisk(), directory: directory, objects: map[string][]Object{}}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := os.Stat(filepath.Join(directory, name)); err == nil {
			disk.kustomization = filepath.Join(directory, name)
			if askForOrigins {
				disk.toEdit = info
			}
		}
	}
	failed := func(err error) error {
		return cmp.Or(disk.refusal, yamlfile.Errorf(disk.topSource(), "kustomize: %s", redact.Kustomize(err.Error())))
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(disk, directory)
	if err != nil {
		return nil, failed(err)
	}
	for _, object := range resources.Resources() {
		source := disk.sourceOf(object)
		if disk.edited {
			if err := object.SetOrigin(nil); err != nil {
				return nil, failed(err)
			}
		}
		text, err := object.AsYAML()
		if err != nil {
			return nil, failed(err)
		}
		built = append(built, kustomized{text, source})
	}
	return built, disk.refusal
}

// kustomizeDisk applies the limits to the files that Kustomize reads. It also edits the top kustomization to ask for
// origin annotations, without which Kustomize does not say which file an object comes from.
type kustomizeDisk struct {
	filesys.FileSystem
	directory string
	// kustomization is the path of the top kustomization file. It is empty for a remote one.
	kustomization string
	// toEdit is that file until it has been read, so that a generator which reads it too gets the real text.
	toEdit os.FileInfo
	// edited is true if the origin annotations are ours, and not the user's.
	edited bool
	// refusal is kept because Kustomize buries a read error among its other attempts.
	refusal error
	// objects holds those of each file that an origin has named.
	objects map[string][]Object
}

func (d *kustomizeDisk) ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return d.FileSystem.ReadFile(path)
	}
	// Each file has its own limits, since a base can be read many times.
	var reader yamlfile.Reader
	file, err := reader.ReadFile(path)
	if err == nil && bytes.Contains(file.Content, []byte("*")) {
		err = reader.CheckLimits(file) // Without aliases, the limits on the build's result are enough.
	}
	if err != nil {
		d.refusal = err
		return nil, err
	}
	if d.toEdit != nil && os.SameFile(info, d.toEdit) {
		d.toEdit = nil
		file.Content, d.edited = askingForOrigins(file.Content)
	}
	return file.Content, nil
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

func (d *kustomizeDisk) topSource() progress.Source {
	return progress.Source{File: cmp.Or(d.kustomization, redact.URLs(d.directory))}
}

// sourceOf is an object's place in its own file, or else the local file that generates it, or else the top kustomization.
func (d *kustomizeDisk) sourceOf(object *resource.Resource) progress.Source {
	origin, err := object.GetOrigin()
	if err != nil || origin == nil || origin.Repo != "" {
		return d.topSource()
	}
	file := filepath.Join(d.directory, cmp.Or(origin.Path, origin.ConfiguredIn))
	if _, err := os.Stat(file); err != nil {
		return d.topSource()
	}
	if _, known := d.objects[file]; !known {
		d.objects[file] = objectsAt(context.Background(), file)
	}
	// Prefixes and suffixes are allowed for: "prod-web-api" comes from "web-api" rather than from "web".
	candidates := slices.DeleteFunc(slices.Clone(d.objects[file]), func(written Object) bool {
		return written.GetKind() != object.GetKind() || !strings.Contains(object.GetName(), written.GetName())
	})
	slices.SortFunc(candidates, func(a, b Object) int { return len(b.GetName()) - len(a.GetName()) })
	ambiguous := len(candidates) > 1 && len(candidates[0].GetName()) == len(candidates[1].GetName())
	if len(candidates) == 0 || ambiguous {
		return progress.Source{File: file}
	}
	return candidates[0].Source
}
