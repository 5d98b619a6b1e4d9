package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v4/pkg/chart/common"
	values4 "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	loader4 "helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil4 "helm.sh/helm/v4/pkg/chart/v2/util"
	engine4 "helm.sh/helm/v4/pkg/engine"
	releaseutil4 "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/runtime"
)

// prepareHelm4 is [Source.Prepare] with Helm 4's packages, which treat nulls in values in their own way.
func (s *Source) prepareHelm4(r *Rendering) error {
	files := make([]*archive.BufferedFile, len(s.files))
	for i, file := range s.files {
		files[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}
	loaded, err := loader4.LoadFiles(files)
	if err != nil {
		return err
	}
	if r.reusesDefaults() {
		old := &chart4.Chart{Metadata: &chart4.Metadata{Name: r.Current.Chart.Name()}, Values: r.Current.Chart.Values}
		if loaded.Values, err = values4.CoalesceValues(old, runtime.DeepCopyJSON(r.Current.Config)); err != nil {
			return err
		}
	}
	r.carryOverValues(values4.CoalesceTables)
	if err := chartutil4.ProcessDependencies(loaded, r.Values); err != nil {
		return err
	}
	for _, crd := range loaded.CRDObjects() {
		r.CRDs = append(r.CRDs, &chart.File{Name: crd.Name, Data: crd.File.Data})
	}
	r.render = func(cluster Cluster, revision *release.Release) error {
		return s.renderHelm4(loaded, r.Request, cluster, revision)
	}
	return convert(loaded, &r.Chart)
}

func (s *Source) renderHelm4(loaded *chart4.Chart, request Request, cluster Cluster, revision *release.Release) error {
	values, err := values4.ToRenderValuesWithSchemaValidation(loaded, revision.Config, common.ReleaseOptions(request.Release),
		s.helm.capabilities4(cluster.Capabilities), request.SkipSchemaValidation)
	if err != nil {
		return err
	}
	var files map[string]string
	switch {
	case cluster.Lookup == nil:
		files, err = engine4.Engine{EnableDNS: request.EnableDNS}.RenderWithContext(s.ctx, loaded, values)
	case request.EnableDNS:
		engine := engine4.New(cluster.Config)
		engine.EnableDNS = true
		files, err = engine.RenderWithContext(s.ctx, loaded, values)
	default:
		files, err = engine4.RenderWithClientProvider(loaded, values, cluster.Lookup)
	}
	if err != nil {
		return err
	}
	revision.Info.Notes = takeNotes(files, loaded.Name(), request.SubNotes)
	documents := s.helm.split(files)
	if s.NeedsHelm4() {
		if files, err = s.postRenderer.runOnFiles(documents); err != nil {
			return fmt.Errorf("error while running post render on files: %w", err)
		}
		documents = s.helm.split(files)
	}
	return sortHelm4(documents, revision)
}

// document is one YAML document of a rendered file.
type document struct{ file, text string }

// Before 4.2.4, Helm took the white space before a separator for a part of it.
var (
	greedySeparator = regexp.MustCompile(`(?:^|\s*\n)---\s*`)
	separator       = regexp.MustCompile(`(?m)^---[ \t]*`)
)

// split lists the documents of the files in order, with the white space that this Helm leaves them.
func (h Helm) split(files map[string]string) (documents []document) {
	between := separator
	if h.olderThan("4.2.4") {
		between = greedySeparator
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, text := range between.Split(strings.TrimLeft(files[name], " \t\r\n"), -1) {
			if strings.TrimSpace(text) != "" && !strings.HasPrefix(path.Base(name), "_") {
				documents = append(documents, document{name, text})
			}
		}
	}
	return documents
}

// sortHelm4 gives a revision its hooks, and the other documents in the order of installation.
func sortHelm4(documents []document, revision *release.Release) error {
	// Helm sorts files, so each document becomes one, under a name that keeps its place.
	files, names := map[string]string{}, map[string]string{}
	for i, d := range documents {
		key := fmt.Sprintf("\x00%08d\x00", i)
		files[key] = d.text
		names[key] = d.file
	}
	hooks, objects, err := releaseutil4.SortManifests(files, nil, releaseutil4.InstallOrder)
	if err != nil {
		return namedError(err, names)
	}
	for _, hook := range hooks {
		hook.Path = names[hook.Path]
	}
	var manifest strings.Builder
	for _, object := range objects {
		fmt.Fprintf(&manifest, documentFormat, names[object.Name], object.Content)
	}
	revision.Manifest = manifest.String()
	return convert(hooks, &revision.Hooks)
}

var documentKey = regexp.MustCompile(`\x00\d+\x00`)

// namedError puts the name of a file in the place of its document's key.
func namedError(err error, names map[string]string) error {
	return errors.New(documentKey.ReplaceAllStringFunc(err.Error(), func(key string) string { return names[key] }))
}

// convert copies one Helm's type into the other's. They share the stored format.
func convert[From, To any](from From, to *To) error {
	stored, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(stored, to)
}
