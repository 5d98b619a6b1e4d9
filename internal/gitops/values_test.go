package gitops

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var parsed unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return &parsed
}

func TestHasOlderValues(t *testing.T) {
	const (
		plain  = "{kind: ConfigMap, name: db}"
		secret = "{kind: Secret, name: db, valuesKey: more}"
	)
	sources := map[progress.Ref]*unstructured.Unstructured{
		{Kind: "ConfigMap", Name: "db"}: object(t, `{kind: ConfigMap, data: {values.yaml: '{b9: {a: 1, b: null}, b10: 1000000}', broken: '{', empty: ''}}`),
		{Kind: "Secret", Name: "db"}:    object(t, "{kind: Secret, data: {more: "+base64.StdEncoding.EncodeToString([]byte("b9: {a: 2}"))+"}}"),
	}
	valuesOf := func(a int) string { return fmt.Sprintf("b10: 1000000\nb9:\n  a: %d\n  b: null\n", a) }
	for name, c := range map[string]struct {
		from, inline, attempted, reason string
		older, unknown                  bool
	}{
		"the same values":          {from: plain, attempted: valuesOf(1)},
		"other values":             {from: plain, attempted: valuesOf(2), older: true},
		"a later source wins":      {from: plain + "," + secret, attempted: valuesOf(2)},
		"inline values win":        {from: plain + "," + secret, inline: "b9: {a: 3}", attempted: valuesOf(3)},
		"no values":                {from: "{kind: ConfigMap, name: db, valuesKey: empty}"},
		"an optional source":       {from: plain + ", {kind: Secret, name: absent, optional: true}", attempted: valuesOf(1)},
		"a source has gone":        {from: plain + ", {kind: Secret, name: absent}", attempted: valuesOf(1), older: true},
		"newly broken":             {from: "{kind: ConfigMap, name: db, valuesKey: broken}", older: true},
		"known to be broken":       {from: "{kind: ConfigMap, name: db, valuesKey: broken}", reason: "ValuesError"},
		"mended by a revert":       {from: plain, attempted: valuesOf(1), reason: "ValuesError", older: true},
		"a value for a targetPath": {from: "{kind: ConfigMap, name: db, targetPath: a.b}", unknown: true},
	} {
		release := object(t, fmt.Sprintf(`{kind: HelmRelease, spec: {valuesFrom: [%s], values: {%s}},
			status: {lastAttemptedConfigDigest: 'sha256:%x', conditions: [{type: Ready, reason: '%s'}]}}`,
			c.from, c.inline, sha256.Sum256([]byte(c.attempted)), c.reason))
		if older, err := HasOlderValues(release, sources); older != c.older || (err != nil) != c.unknown {
			t.Errorf("%s: got %t, %v", name, older, err)
		}
	}
}
