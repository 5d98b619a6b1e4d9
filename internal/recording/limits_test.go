package recording

import (
	"bytes"
	"strings"
	"testing"
)

func TestALineWithTooManyValuesIsRefused(t *testing.T) {
	var file bytes.Buffer
	if _, err := NewWriter(&file, Header{}); err != nil {
		t.Fatal(err)
	}
	file.WriteString(`{"at":1,"news":[` + strings.Repeat("{},", maxCommas) + "{}]}\n")
	reader, err := NewReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := reader.Read(); err == nil || !strings.Contains(err.Error(), "line 2 of the recording has more than the limit") {
		t.Errorf("got %v", err)
	}
}
