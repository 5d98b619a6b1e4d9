// Package source fetches a chart, merges its values and renders it, as Helm's own commands do.
package source

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/postrender"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

// Options say where a chart and its values come from, and how it is rendered. A field that has no comment is Helm's
// flag of that name.
type Options struct {
	action.ChartPathOptions
	// Chart is a path, a URL, an OCI reference, or REPOSITORY/NAME.
	Chart                   string
	Devel, DependencyUpdate bool
	Values                  values.Options
	PostRenderer            string
	PostRendererArgs        []string

	ResetValues, ReuseValues, ResetThenReuseValues bool
	SubNotes, SkipSchemaValidation, EnableDNS      bool

	// Settings are Helm's environment, and Helm is the one that runs us.
	Settings *cli.EnvSettings
	Helm     Helm
}

// Source is a chart with its values. Rendering changes both, so each takes a copy.
type Source struct {
	Options
	Metadata *chart.Metadata

	ctx      context.Context
	redactor *redact.Redactor
	// postRenderer is nil if there is none. isPlugin says that it is a plugin of Helm 4's, and no program.
	postRenderer postrender.PostRenderer
	isPlugin     bool
	files        []*loader.BufferedFile
	values       map[string]any
}

// Load fetches what the options name. Helm's reports of its downloads go to out.
func Load(ctx context.Context, options Options, redactor *redact.Redactor, out io.Writer) (*Source, error) {
	return within(ctx, func() (s *Source, err error) {
		s = &Source{Options: options, ctx: ctx, redactor: redactor}
		if err := s.findPostRenderer(); err != nil {
			return nil, err
		}
		if s.values, err = mergeValues(ctx, options.Values, options.Settings, options.Helm); err != nil {
			return nil, fmt.Errorf("cannot read the values: %w", err)
		}
		loaded, err := loadChart(options, out)
		if err != nil {
			return nil, fmt.Errorf("cannot load the chart: %w", err)
		}
		redactor.AddHelmValues(s.values)
		s.Metadata = loaded.Metadata
		for _, file := range loaded.Raw {
			s.files = append(s.files, &loader.BufferedFile{Name: file.Name, Data: file.Data})
		}
		return s, nil
	})
}

func loadChart(options Options, out io.Writer) (*chart.Chart, error) {
	settings := options.Settings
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

// preferRepository names the chart by its URL if a local file has its name. Helm 3's SDK would take that file,
// whereas Helm 4 goes by --repo.
func preferRepository(o *Options, settings *cli.EnvSettings) error {
	if _, err := os.Stat(o.Chart); err != nil || o.RepoURL == "" {
		return nil //nolint:nilerr // no file is in the way
	}
	address, err := repo.FindChartInAuthAndTLSAndPassRepoURL(o.RepoURL, o.Username, o.Password, o.Chart, o.Version,
		o.CertFile, o.KeyFile, o.CaFile, o.InsecureSkipTLSverify, o.PassCredentialsAll, getter.All(settings))
	if err != nil {
		return err
	}
	if !o.PassCredentialsAll && !sameOrigin(address, o.RepoURL) {
		o.Username = ""
		o.Password = ""
	}
	o.Chart = address
	o.RepoURL = ""
	return nil
}

func sameOrigin(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && first.Scheme == second.Scheme && first.Host == second.Host
}

// newRegistryClient uses the logins of `helm registry login`. It never logs requests, since they hold credentials.
func newRegistryClient(options action.ChartPathOptions, settings *cli.EnvSettings, out io.Writer) (*registry.Client, error) {
	clientOptions := []registry.ClientOption{
		registry.ClientOptEnableCache(true),
		registry.ClientOptWriter(out),
		registry.ClientOptCredentialsFile(settings.RegistryConfig),
		registry.ClientOptBasicAuth(options.Username, options.Password),
	}
	if options.PlainHTTP {
		clientOptions = append(clientOptions, registry.ClientOptPlainHTTP())
	}
	files := transport.TLSConfig{CertFile: options.CertFile, KeyFile: options.KeyFile, Insecure: options.InsecureSkipTLSverify}
	if !files.Insecure {
		files.CAFile = options.CaFile
	}
	tlsConfig, err := transport.TLSConfigFor(&transport.Config{TLS: files})
	if err != nil {
		return nil, fmt.Errorf("cannot use the TLS files: %w", err)
	}
	if tlsConfig != nil {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig, Proxy: http.ProxyFromEnvironment}}
		clientOptions = append(clientOptions, registry.ClientOptHTTPClient(client))
	}
	return registry.NewClient(clientOptions...)
}

// within stops waiting for work, which Helm offers no way to cancel, when the context ends.
func within[T any](ctx context.Context, work func() (*T, error)) (*T, error) {
	return kube.Abandonable(ctx, "loading the chart and its values", work)
}
