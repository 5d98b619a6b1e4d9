// Package registry asks image registries whether a pull would succeed. It reads manifests, and never a layer.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// patience bounds the questions about one image with one login.
const patience = 15 * time.Second

var manifestPath = regexp.MustCompile(`/manifests/[^/]+$`)

// Answer is what a registry says of an image.
type Answer struct {
	// Cause is empty if the image can be pulled, and ImagePullFailing if the registry gave no clear answer.
	Cause  progress.Cause
	Detail string
	// Platforms are those that the image is built for, as "linux/amd64". It is empty if the image does not say.
	Platforms []string
	// UsedSecret says that a pull Secret had a login for the registry.
	UsedSecret bool
}

// Ask tries each login that the pull Secrets have for an image, as the kubelet does. If they have none, it uses
// those of this machine.
func Ask(ctx context.Context, image string, secrets []corev1.Secret) (answer Answer) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return Answer{Cause: progress.ImagePullFailing, Detail: err.Error()}
	}
	logins := loginsFor(reference.Context(), secrets)
	if len(logins) == 0 {
		return ask(ctx, reference, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	for _, login := range logins {
		if answer = ask(ctx, reference, remote.WithAuth(authn.FromConfig(login))); answer.Cause != progress.ImagePullDenied {
			break
		}
	}
	answer.UsedSecret = true
	return answer
}

func ask(ctx context.Context, reference name.Reference, login remote.Option) Answer {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	descriptor, err := remote.Get(reference, login, remote.WithContext(ctx), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	if err != nil {
		return answerOf(err)
	}
	platforms, err := platformsOf(descriptor)
	if err != nil {
		return Answer{Cause: progress.ImagePullFailing, Detail: "its platform cannot be read: " + answerOf(err).Detail}
	}
	return Answer{Platforms: platforms}
}

// answerOf keeps only the status of a reply, since a registry's own words may quote the login.
func answerOf(err error) Answer {
	reply, answered := errors.AsType[*transport.Error](err)
	if !answered {
		if errors.Is(err, io.EOF) {
			return Answer{Cause: progress.ImagePullFailing, Detail: "it closed the connection"}
		}
		return Answer{Cause: progress.ImagePullFailing, Detail: redact.URLs(kube.Reason(err))}
	}
	answer := Answer{Cause: progress.ImagePullFailing, Detail: http.StatusText(reply.StatusCode)}
	aboutManifest := reply.Request != nil && manifestPath.MatchString(reply.Request.URL.Path)
	switch reply.StatusCode {
	case http.StatusUnauthorized:
		answer.Cause = progress.ImagePullDenied
	case http.StatusForbidden:
		// Without a registry's error code, it may be a proxy that refuses.
		if len(reply.Errors) > 0 {
			answer.Cause = progress.ImagePullDenied
		}
	case http.StatusNotFound:
		if aboutManifest {
			answer.Cause = progress.ImageNotFound
		}
	}
	return answer
}

func platformsOf(descriptor *remote.Descriptor) (platforms []string, err error) {
	if descriptor.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(descriptor.Manifest))
		if err != nil {
			return nil, err
		}
		for _, entry := range index.Manifests {
			switch {
			case entry.Platform == nil:
				// A runtime takes it for any platform.
				return nil, nil
			case entry.Platform.OS != "unknown": // that is an attestation
				platforms = append(platforms, entry.Platform.OS+"/"+entry.Platform.Architecture)
			}
		}
		return platforms, nil
	}
	image, err := descriptor.Image()
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err != nil || config.OS == "" || config.Architecture == "" {
		return nil, err
	}
	return []string{config.OS + "/" + config.Architecture}, nil
}

// loginsFor picks a repository's logins from pull Secrets. Like the kubelet, it finds nothing in one that is malformed.
func loginsFor(repository name.Repository, secrets []corev1.Secret) (logins []authn.AuthConfig) {
	for _, secret := range secrets {
		var file struct{ Auths map[string]authn.AuthConfig }
		content := func(key string) []byte { return []byte(cmp.Or(secret.StringData[key], string(secret.Data[key]))) }
		if json.Unmarshal(content(corev1.DockerConfigJsonKey), &file) != nil && json.Unmarshal(content(corev1.DockerConfigKey), &file.Auths) != nil {
			continue
		}
		for _, scope := range slices.Sorted(maps.Keys(file.Auths)) {
			if covers(scope, repository) {
				logins = append(logins, file.Auths[scope])
			}
		}
	}
	return logins
}

// covers matches a login's scope, which is a host and perhaps the start of a path.
func covers(scope string, repository name.Repository) bool {
	scope = strings.TrimPrefix(strings.TrimPrefix(scope, "https://"), "http://")
	host, prefix, _ := strings.Cut(scope, "/")
	if version, rest, _ := strings.Cut(prefix, "/"); version == "v1" || version == "v2" {
		prefix = rest
	}
	if host == "docker.io" {
		host = name.DefaultRegistry
	}
	// A wildcard stands for one label of the host.
	asPath := strings.NewReplacer(".", "/")
	sameHost, _ := path.Match(asPath.Replace(host), asPath.Replace(repository.RegistryStr()))
	return sameHost && strings.HasPrefix(repository.RepositoryStr(), prefix)
}
