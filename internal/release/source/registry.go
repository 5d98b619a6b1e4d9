package source

import (
	"fmt"
	"io"
	"net/http"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"
	"k8s.io/client-go/transport"
)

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
