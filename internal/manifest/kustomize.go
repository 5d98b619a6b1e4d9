package manifest

import (
	"bytes"
	"cmp"
	"os"
	"sync/atomic"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// kustomize builds a directory as the builder does, but on a disk that applies the limits, and with the origin of each object.
func (l *loader) kustomize(directory string) error {
	tracer := newOriginTracer(directory)
	built, err := buildKustomization(directory, tracer)
	if err == nil && tracer.leakedInto(built.content) {
		built, err = buildKustomization(directory, &originTracer{kustomization: tracer.kustomization})
	}
	if err != nil {
		return err
	}
	return l.keep(built)
}

func buildKustomization(directory string, tracer *originTracer) (file, error) {
	built := file{name: redact.URLs(directory), generated: true}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	disk := &limitedDisk{FileSystem: filesys.MakeFsOnDisk()}
	tracer.FileSystem = disk
	resources, err := krusty.MakeKustomizer(options).Run(tracer, directory)
	if disk.refusal != nil {
		return file{}, disk.refusal
	}
	if err == nil {
		built.origins, err = tracer.takeOrigins(resources)
	}
	if err == nil {
		built.content, err = resources.AsYaml()
	}
	if err != nil {
		at := progress.Source{File: cmp.Or(tracer.kustomization, built.name)}
		return file{}, invalid(at, "kustomize: %s", redact.Kustomize(err.Error()))
	}
	return built, nil
}

// limitedDisk applies the limits to the files that Kustomize reads, before it expands them.
type limitedDisk struct {
	filesys.FileSystem
	aliasBytes atomic.Int64
	refusal    error
}

func (d *limitedDisk) ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxInputBytes {
		d.refusal = tooLarge(path)
		return nil, d.refusal
	}
	content, err := d.FileSystem.ReadFile(path)
	if err != nil || !bytes.Contains(content, []byte("*")) {
		return content, err
	}
	// Only aliases count here: as a generator's input, a file may hold anything.
	documents, _ := split(file{name: path, content: content}, new(int))
	for _, document := range documents {
		if root, err := document.tree(); err == nil {
			if err := document.checkGrowth(root, &d.aliasBytes); err != nil {
				d.refusal = err
				return nil, err
			}
		}
	}
	return content, nil
}
