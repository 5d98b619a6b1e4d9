package manifest

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestDenseInputIsNotKeptAsTrees(t *testing.T) {
	for name, value := range map[string]string{"numbers": "1,", "small maps": "{a: 1},", "empty lists": "[],"} {
		t.Run(name, func(t *testing.T) {
			var text strings.Builder
			for i := range 20 {
				fmt.Fprintf(&text, "---\napiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w%d}\nspec: [%s]\n", i, strings.Repeat(value, 20_000/len(value)))
			}
			mustRead(t, stdin(clean)) // The libraries fill their caches.
			before := liveHeap()
			objects := mustRead(t, stdin(text.String()))
			for _, object := range objects {
				if problem := object.invalid(path{"spec"}, "wrong"); !strings.Contains(problem.Error(), "stdin:") {
					t.Fatalf("the problem has no line: %v", problem)
				}
			}
			if kept := liveHeap() - before; kept > 4*text.Len() {
				t.Errorf("%d bytes are kept of %d bytes of input", kept, text.Len())
			}
			runtime.KeepAlive(objects)
		})
	}
}
