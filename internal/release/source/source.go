// Package source fetches a chart and merges its values, as Helm's own commands do.
package source

import (
	"context"
	"fmt"
	"io"
	"os"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

// Options say where a chart and its values come from.
type Options struct {
	action.ChartPathOptions
	// Chart is a path, a URL, an OCI reference, or REPOSITORY/NAME.
	Chart            string
	Devel            bool
	DependencyUpdate bool
	Values           values.Options
	PostRenderer     string
	PostRendererArgs []string
	// Helm is the one that runs us.
	Helm Helm
}

// Source is a chart with its values. Rendering changes both, so each takes a copy.
type Source struct {
	Metadata *chart.Metadata

	ctx      context.Context
	helm     Helm
	redactor *redact.Redactor
	// postRenderer is nil if there is none.
	postRenderer *postRenderer
	files        []*loader.BufferedFile
	values       map[string]any
}

// Load fetches what the options name. Helm's reports of its downloads go to out.
func Load(ctx context.Context, options Options, settings *cli.EnvSettings, redactor *redact.Redactor, out io.Writer) (*Source, error) {
	return within(ctx, func() (s *Source, err error) {
		s = &Source{ctx: ctx, helm: options.Helm, redactor: redactor}
		if s.postRenderer, err = newPostRenderer(ctx, options, redactor); err != nil {
			return nil, err
		}
		if s.values, err = mergeValues(ctx, options.Values, settings, options.Helm); err != nil {
			return nil, fmt.Errorf("cannot read the values: %w", err)
		}
		loaded, err := loadChart(options, settings, out)
		if err != nil {
			return nil, fmt.Errorf("cannot load the chart: %w", err)
		}
		s.Metadata = loaded.Metadata
		for _, file := range loaded.Raw {
			s.files = append(s.files, &loader.BufferedFile{Name: file.Name, Data: file.Data})
		}
		return s, nil
	})
}

// Chart is a fresh copy of the chart.
func (s *Source) Chart() (*chart.Chart, error) {
	loaded, err := loader.LoadFiles(s.files)
	if err != nil || s.helm.Major == 3 {
		return loaded, err
	}
	return loaded, readAllDefaults(loaded)
}

// NeedsHelm4 reports whether the post-renderer is a plugin of Helm 4's.
func (s *Source) NeedsHelm4() bool { return s.postRenderer != nil && s.postRenderer.isPlugin }

// Values is a fresh copy of the values that the user gave.
func (s *Source) Values() map[string]any { return runtime.DeepCopyJSON(s.values) }

func loadChart(options Options, settings *cli.EnvSettings, out io.Writer) (*chart.Chart, error) {
	if options.Version == "" && options.Devel {
		options.Version = ">0.0.0-0"
	}
	if options.Helm.Major >= 4 {
		if err := preferRepository(&options, settings); err != nil {
			return nil, err
		}
	}
	// Only an action can give the options a registry client.
	locator := action.Install{ChartPathOptions: options.ChartPathOptions}
	if _, err := os.Stat(options.Chart); err != nil || options.DependencyUpdate {
		client, err := newRegistryClient(options.ChartPathOptions, settings, out)
		if err != nil {
			return nil, err
		}
		locator.SetRegistryClient(client)
	}
	path, err := locator.LocateChart(options.Chart, settings)
	if err != nil {
		return nil, err
	}
	loaded, err := loadWithinLimits(path)
	if err != nil {
		return nil, err
	}
	if kind := loaded.Metadata.Type; kind != "" && kind != "application" {
		return nil, fmt.Errorf("%s charts cannot be installed", kind)
	}
	missing := action.CheckDependencies(loaded, loaded.Metadata.Dependencies)
	if missing == nil {
		return loaded, nil
	}
	if !options.DependencyUpdate {
		return nil, fmt.Errorf("%w; add --dependency-update, or run `helm dependency build`", missing)
	}
	manager := downloader.Manager{
		Out: out, ChartPath: path, Keyring: options.Keyring, Getters: getter.All(settings), RegistryClient: locator.GetRegistryClient(),
		RepositoryConfig: settings.RepositoryConfig, RepositoryCache: settings.RepositoryCache,
	}
	if err := manager.Update(); err != nil {
		return nil, err
	}
	return loadWithinLimits(path)
}

// within stops waiting for work, which Helm offers no way to cancel, when the context ends.
func within[T any](ctx context.Context, work func() (*T, error)) (*T, error) {
	return kube.Abandonable(ctx, "loading the chart and its values", work)
}
