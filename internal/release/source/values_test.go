package source

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/cli/values"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
)

func valuesFile(t *testing.T, text string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

func merged(t *testing.T, options values.Options, major uint) (string, error) {
	t.Helper()
	result, err := mergeValues(t.Context(), options, cli.New(), Helm{Major: major})
	text, _ := json.Marshal(result)
	return string(text), err
}

func TestValuesAreThoseOfTheHelmThatRunsUs(t *testing.T) {
	for name, test := range map[string]struct {
		options      values.Options
		helm3, helm4 string
	}{
		"a last block without a line end": {values.Options{ValueFiles: valuesFile(t, "a: |\n  x")}, `{"a":"x"}`, `{"a":"x\n"}`},
		"several documents":               {values.Options{ValueFiles: valuesFile(t, "a: 1\nb: 1\n---\na: 2\n")}, `{"a":1,"b":1}`, `{"a":2,"b":1}`},
		"a JSON object": {
			values.Options{ValueFiles: valuesFile(t, "db: {host: h}\n"), JSONValues: []string{` {"db": {"user": "u"}}`, "n=1"}},
			`{"db":{"host":"h","user":"u"},"n":1}`, `{"db":{"host":"h","user":"u"},"n":1}`,
		},
		"a file as a value": {values.Options{FileValues: []string{"a=" + valuesFile(t, "&a [*a]")[0]}}, `{"a":"\u0026a [*a]"}`, `{"a":"\u0026a [*a]"}`},
	} {
		for major, want := range map[uint]string{3: test.helm3, 4: test.helm4} {
			if got, err := merged(t, test.options, major); err != nil || got != want {
				t.Errorf("%s under Helm %d: got %s, %v, want %s", name, major, got, err, want)
			}
		}
	}
}

func TestBrokenJSONIsNotQuoted(t *testing.T) {
	for _, setting := range []string{`{"a": "marker"`, `a={"b": marker}`, `marker`} {
		for _, major := range []uint{3, 4} {
			if _, err := merged(t, values.Options{JSONValues: []string{setting}}, major); err == nil || strings.Contains(new(redact.Redactor).Text(err.Error()), "marker") {
				t.Errorf("%s: got %v", setting, err)
			}
		}
	}
}

func TestValuesPastTheLimits(t *testing.T) {
	wide := "s: &s " + strings.Repeat("x", 1<<20) + "\nl: [" + strings.Repeat("*s,", 5000) + "]\n"
	wantRefusal := func(what string, err error, limit string) {
		if err == nil || !strings.Contains(err.Error(), limit) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	large := valuesFile(t, "")
	if err := os.Truncate(large[0], yamlfile.MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	for _, major := range []uint{3, 4} {
		_, err := merged(t, values.Options{ValueFiles: valuesFile(t, wide)}, major)
		wantRefusal("--values", err, "aliases expand")
		_, err = merged(t, values.Options{FileValues: []string{"a=" + large[0]}}, major)
		wantRefusal("--set-file", err, "64 MiB")
	}

	_, err := loadWithinLimits(filepath.Dir(valuesFile(t, wide)[0]))
	wantRefusal("a chart's defaults", err, "aliases expand")
	packaged, err := chartutil.Save(&chart.Chart{
		Metadata: &chart.Metadata{APIVersion: "v2", Name: "app", Version: "1.0.0"},
		Raw:      []*chart.File{{Name: "values.yaml", Data: []byte(wide)}},
	}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	_, err = loadWithinLimits(packaged)
	wantRefusal("a packaged chart's defaults", err, "aliases expand")
}

func TestChartDefaultsMergeDocuments(t *testing.T) {
	var s Source
	for _, folder := range []string{"", "charts/sub/"} {
		s.files = append(s.files,
			&loader.BufferedFile{Name: folder + "Chart.yaml", Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
			&loader.BufferedFile{Name: folder + "values.yaml", Data: []byte("a: first\n---\na: second\n")})
	}
	loaded, err := s.loadForHelm3()
	if err != nil {
		t.Fatal(err)
	}
	if own, sub := loaded.Values["a"], loaded.Dependencies()[0].Values["a"]; own != "second" || sub != "second" {
		t.Errorf("got %v and %v", own, sub)
	}
}
