package source

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"
)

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
