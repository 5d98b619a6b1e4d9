package preview

import (
	"strings"
	"testing"
)

func TestLineDiff(t *testing.T) {
	for _, c := range []struct{ old, next, want string }{
		{"a\nb\n", "a\nc\n", " a|-b|+c"},
		{"", "a\nb\n", "+a|+b"},
		{"1\n2\n3\n4\n5\n6\n7\n", "1\n2\n3\nx\n5\n6\n7\n", "@@ line 2| 2| 3|-4|+x| 5| 6"},
	} {
		if got := strings.Join(lineDiff(c.old, c.next), "|"); got != c.want {
			t.Errorf("%q to %q: got %q, want %q", c.old, c.next, got, c.want)
		}
	}
}
