package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/getter"
	loader4 "helm.sh/helm/v4/pkg/chart/v2/loader"
	cli4 "helm.sh/helm/v4/pkg/cli"
	values4 "helm.sh/helm/v4/pkg/cli/values"
	getter4 "helm.sh/helm/v4/pkg/getter"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
)

// What is no file is passed to Helm under a scheme of our own. It would read "-" itself, without a limit.
const (
	stdinName  = "stdin:"
	jsonScheme = "set-json:"
)

var setFromStdin = regexp.MustCompile(`=-(,|$)`)

// mergeValues has Helm 4's code read and merge the values, or Helm 3's if that runs us.
func mergeValues(ctx context.Context, options values.Options, settings *cli.EnvSettings, helm Helm) (map[string]any, error) {
	options.ValueFiles = slices.Clone(options.ValueFiles)
	for i, name := range options.ValueFiles {
		if strings.TrimSpace(name) == "-" {
			options.ValueFiles[i] = stdinName
		}
	}
	options.FileValues = slices.Clone(options.FileValues)
	for i, setting := range options.FileValues {
		options.FileValues[i] = setFromStdin.ReplaceAllString(setting, "="+stdinName+"$1")
	}

	files := &valueFiles{ctx: ctx, yaml: options.ValueFiles, helm: helm}
	schemes := []string{"", "stdin", "set-json", "http", "https"}
	if helm.Major == 3 {
		// Helm 3 takes no JSON object for --set-json, but it takes one as a file.
		isObject := func(setting string) bool { return strings.HasPrefix(strings.TrimSpace(setting), "{") }
		for _, setting := range options.JSONValues {
			if isObject(setting) {
				options.ValueFiles = append(options.ValueFiles, fmt.Sprint(jsonScheme, len(files.jsonObjects)))
				files.jsonObjects = append(files.jsonObjects, setting)
			}
		}
		options.JSONValues = slices.DeleteFunc(slices.Clone(options.JSONValues), isObject)
		own := getter.Provider{Schemes: schemes, New: func(...getter.Option) (getter.Getter, error) { return fileGetter[getter.Option]{files}, nil }}
		return options.MergeValues(append(getter.Providers{own}, getter.All(settings)...))
	}
	own := getter4.Provider{Schemes: schemes, New: func(...getter4.Option) (getter4.Getter, error) { return fileGetter[getter4.Option]{files}, nil }}
	return (*values4.Options)(&options).MergeValues(append(getter4.Providers{own}, getter4.All(cli4.New())...))
}

// valueFiles reads the files of --values and --set-file for Helm, within the limits on input.
type valueFiles struct {
	yamlfile.Reader
	ctx  context.Context
	helm Helm
	// yaml names the files that Helm will parse.
	yaml        []string
	jsonObjects []string
}

// fileGetter is a getter of either Helm, which differ only in the type of their options.
type fileGetter[Option any] struct{ *valueFiles }

func (g fileGetter[Option]) Get(name string, _ ...Option) (*bytes.Buffer, error) {
	file, err := g.read(name)
	if err != nil || !slices.Contains(g.yaml, name) {
		return bytes.NewBuffer(file.Content), err
	}
	if g.helm.Major == 3 {
		if documents, _ := new(yamlfile.Reader).Documents(file); len(documents) > 1 {
			log.Printf("Helm 3 reads only the first document of %s, so the others are ignored", file.Name)
		}
	}
	return bytes.NewBuffer(file.Content), g.CheckLimits(file)
}

func (f *valueFiles) read(name string) (yamlfile.File, error) {
	if name == stdinName {
		return f.ReadStream("stdin", os.Stdin)
	}
	if number, isJSON := strings.CutPrefix(name, jsonScheme); isJSON {
		i, _ := strconv.Atoi(number)
		return yamlfile.File{Name: name, Content: []byte(f.jsonObjects[i])}, nil
	}
	if address, err := url.Parse(name); err == nil && address.Scheme != "" {
		return f.ReadURL(f.ctx, name)
	}
	return f.ReadFile(name)
}

// loadWithinLimits loads a chart, unless its values.yaml or a subchart's is past the limits on input.
func loadWithinLimits(path string) (*chart.Chart, error) {
	root, _ := filepath.EvalSymlinks(path)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		isPackage := name == root || filepath.Base(filepath.Dir(name)) == chartutil.ChartsDir
		mayHoldValues := isPackage || filepath.Base(name) == chartutil.ValuesfileName
		if err != nil || !entry.Type().IsRegular() || !mayHoldValues {
			return nil // Helm reports what it cannot read.
		}
		file, err := new(yamlfile.Reader).ReadFile(name)
		return errors.Join(err, checkDefaults(file))
	})
	if err != nil {
		return nil, err
	}
	return loader.Load(path)
}

// checkDefaults takes a values.yaml or a packaged chart.
func checkDefaults(file yamlfile.File) error {
	if filepath.Base(file.Name) == chartutil.ValuesfileName {
		return new(yamlfile.Reader).CheckLimits(file)
	}
	packaged, _ := loader.LoadArchiveFiles(bytes.NewReader(file.Content))
	for _, inner := range packaged {
		if err := checkDefaults(yamlfile.File{Name: filepath.Join(file.Name, inner.Name), Content: inner.Data}); err != nil {
			return err
		}
	}
	return nil
}

// readAllDefaults reads the values.yaml of a chart and of its subcharts as Helm 4 does, which merges all documents.
func readAllDefaults(loaded *chart.Chart) (err error) {
	for _, file := range loaded.Raw {
		if file.Name != chartutil.ValuesfileName {
			continue
		}
		if loaded.Values, err = loader4.LoadValues(bytes.NewReader(file.Data)); err != nil {
			return fmt.Errorf("cannot load the %s of %s: %w", file.Name, loaded.Name(), err)
		}
	}
	for _, subchart := range loaded.Dependencies() {
		if err := readAllDefaults(subchart); err != nil {
			return err
		}
	}
	return nil
}
