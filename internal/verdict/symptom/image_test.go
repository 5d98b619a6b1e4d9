package symptom

import (
	"os"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestRegistryAnswers(t *testing.T) {
	const resolve = `failed to pull and unpack image "r.example/a:1": failed to resolve reference "r.example/a:1": `
	for message, want := range map[string]progress.Cause{
		resolve + "r.example/a:1: not found":                                                                   progress.ImageNotFound,
		"reading manifest 1 in r.example/a: manifest unknown":                                                  progress.ImageNotFound,
		`failed to pull and unpack image "r.example/a:1": no match for platform in manifest: not found`:        progress.WrongPlatform,
		resolve + "pull access denied, repository does not exist or may require authorization":                 progress.ImagePullDenied,
		resolve + "unexpected status from HEAD request to https://r.example/v2/a/manifests/1: 403 Forbidden":   progress.ImagePullDenied,
		resolve + "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized":  progress.ImagePullDenied,
		resolve + "failed to authorize: failed to fetch anonymous token: unexpected status: 503 Unavailable":   progress.ImagePullFailing,
		resolve + `failed to authorize: failed to fetch anonymous token: Get "https://t": dial tcp: timeout`:   progress.ImagePullFailing,
		resolve + "unexpected status from HEAD request to https://r.example/v2/a/manifests/1: 429 Too Many":    progress.ImagePullFailing,
		`failed to pull and unpack image "r.example/a:1": failed to copy: content digest sha256:ab: not found`: progress.ImagePullFailing,
		`Back-off pulling image "r.example/manifest unknown: not found"`:                                       progress.ImagePullFailing,
		"pull QPS exceeded": progress.ImagePullFailing,
	} {
		if got := pullSymptom(message).Cause; got != want {
			t.Errorf("%s: got %s, want %s", message, got, want)
		}
	}
}

func TestPullErrorsOfRealRegistries(t *testing.T) {
	table, err := os.ReadFile("testdata/pull-errors.tsv")
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	if len(rows) == 0 {
		t.Fatal("the table is empty")
	}
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		if got := pullSymptom(cells[3]).Cause; string(got) != cells[0] {
			t.Errorf("%s, %s: got %s, want %s", cells[1], cells[2], got, cells[0])
		}
	}
}
