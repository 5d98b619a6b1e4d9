package diff

import "testing"

func TestWrittenOver(t *testing.T) {
	const kind = "apiVersion: v1, kind: ConfigMap, data: "
	previous, manifest := object(t, kind+"{mode: bad, dropped: x}"), object(t, kind+"{mode: good}")
	for data, want := range map[string]bool{
		"{mode: bad}":              false,
		"{mode: good, dropped: x}": false,
		"{mode: good}":             true,
		"{mode: good, added: x}":   true,
	} {
		if got := WrittenOver(previous, object(t, kind+data), manifest); got != want {
			t.Errorf("%s: got %t", data, got)
		}
	}
}
