package registry

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestAsk(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	const index = `{"schemaVersion": 2, "manifests": [{"platform": {"os": "linux", "architecture": "arm64"}}, {"platform": {"os": "unknown"}}]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v2/team/app/manifests/v1":
			w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
			_, _ = io.WriteString(w, index)
		case r.URL.Path == "/v2/team/app/manifests/busy":
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	login := func(scope, password string) []corev1.Secret {
		file := fmt.Sprintf(`{"auths": {%q: {"username": "u", "password": %q}}}`, scope, password)
		return []corev1.Secret{{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(file)}}}
	}
	right := login("https://"+host+"/v1/", "right")

	for name, c := range map[string]struct {
		tag       string
		logins    []corev1.Secret
		cause     progress.Cause
		platforms string
	}{
		"found":                {"v1", right, "", "linux/arm64"},
		"second login":         {"v1", append(login(host, "wrong"), right...), "", "linux/arm64"},
		"no such tag":          {"v2", right, progress.ImageNotFound, ""},
		"no login":             {"v1", nil, progress.ImagePullDenied, ""},
		"another team's login": {"v1", login(host+"/other", "right"), progress.ImagePullDenied, ""},
		"another host's login": {"v1", login("other.invalid", "right"), progress.ImagePullDenied, ""},
		"rate limit":           {"busy", right, progress.ImagePullFailing, ""},
	} {
		answer := Ask(t.Context(), host+"/team/app:"+c.tag, c.logins)
		if answer.Cause != c.cause || strings.Join(answer.Platforms, " ") != c.platforms {
			t.Errorf("%s: got %+v", name, answer)
		}
	}
}
