package spelling

import "testing"

func TestClosest(t *testing.T) {
	names := []string{"replicas", "image", "images", "env", "id"}
	for word, want := range map[string]string{
		"replcias": "replicas", "REPLICAS": "replicas", "rplica": "replicas", "imag": "image", "evn": "env", "ID": "id",
		"ip": "", "colour": "", "": "", "rep": "",
	} {
		if got := Closest(word, names); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
