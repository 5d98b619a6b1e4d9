package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
)

const (
	// inputBytes is the size of each input, and maxMemoryRatio how many times that a run may add to start-up's memory.
	inputBytes     = 4 << 20
	maxMemoryRatio = 30
	// contentBytes keeps an object within the 256 KiB that the last-applied annotation may have.
	contentBytes = 100_000

	blobCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.bench.example.com}
spec:
  group: bench.example.com
  scope: Namespaced
  names: {kind: Blob, plural: blobs}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`
	blobYAML      = "---\napiVersion: bench.example.com/v1\nkind: Blob\nmetadata: {name: b-%d}\nspec:\n  values:"
	blobJSON      = `{"apiVersion":"bench.example.com/v1","kind":"Blob","metadata":{"name":"b-%d"},"spec":{"values":`
	configMapYAML = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c-%d}\ndata:\n"
	tinyConfigMap = configMapYAML + "  key: value\n"
)

// invocation is one way to run the plugin on app.yaml.
type invocation struct{ name, script string }

var (
	clientDryRun = invocation{"client dry run", ours.Deploy + " --dry-run=client"}
	// lifeOfAManifest must be run in order.
	lifeOfAManifest = []invocation{{"apply", ours.Deploy}, {"unchanged", ours.Deploy}, {"diff", ourDiff}}
)

// shape is a kind of input that takes much memory for its size.
type shape struct {
	name string
	// head comes once, and then object, with a number for its %d, again and again.
	head, object string
	// isWritten says that it is really applied, which takes the server long. The others get a client dry run.
	isWritten bool
	// count is how many objects there are. Zero is as many as fit into inputBytes.
	count int
}

func shapes() []shape {
	nested := strings.Repeat("{a: ", 200) + "1" + strings.Repeat("}", 200)
	return []shape{
		{name: "numbers in flow style", object: blobYAML + " [" + filled("7,") + "]\n", isWritten: true},
		{name: "numbers in block style", object: blobYAML + "\n" + filled("  - 7\n")},
		{name: "numbers in JSON", object: blobJSON + "[" + filled("7,") + "7]}}\n"},
		{name: "small maps", object: blobYAML + " [" + filled("{a: 1},") + "]\n", isWritten: true},
		{name: "empty maps and lists", object: blobYAML + " [" + filled("{},[],") + "]\n"},
		{name: "deep nesting", object: blobYAML + " [" + filled(nested+",") + "]\n"},
		{name: "aliases", object: blobYAML + " [&a {a: 1}," + filled("*a,{b: 2},{c: 3},") + "]\n"},
		{name: "short keys", object: configMapYAML + shortKeys(), isWritten: true},
		{name: "long strings", object: configMapYAML + "  text: " + filled("word ") + "\n", isWritten: true},
		{name: "one List", head: "apiVersion: v1\nkind: List\nitems:\n",
			object: "- apiVersion: bench.example.com/v1\n  kind: Blob\n  metadata: {name: b-%d}\n  spec: [" + strings.Repeat("7,", 2000) + "]\n"},
		{name: "tiny documents", object: tinyConfigMap, count: 5000},
		{name: "one dense document", object: blobYAML + " [" + strings.Repeat("7,", 500_000) + "]\n", count: 1},
	}
}

func filled(unit string) string { return strings.Repeat(unit, contentBytes/len(unit)) }

func shortKeys() string {
	var text strings.Builder
	for i := 0; text.Len() < contentBytes; i++ {
		fmt.Fprintf(&text, "  k%x: v\n", i)
	}
	return text.String()
}

// input measures the memory that dense input takes, as a multiple of its size.
func (b *bench) input(ctx context.Context) error {
	return b.withCRD(ctx, blobCRD, func(t *trial) error {
		startUp, err := t.runStopwatch(ctx, "kubectl-rollout_watch version")
		if err != nil {
			return err
		}
		fmt.Printf("start-up: %d MiB\n", startUp.PeakKiB/1024)
		for _, shape := range shapes() {
			if err := b.measureShape(ctx, t, shape, startUp); err != nil {
				return fmt.Errorf("%s: %w", shape.name, err)
			}
		}
		return nil
	})
}

func (b *bench) measureShape(ctx context.Context, t *trial, s shape, startUp reading) error {
	size, err := t.writeRepeated(s.head, s.object, cmp.Or(s.count, inputBytes/len(s.object)))
	if err != nil {
		return err
	}
	invocations := []invocation{clientDryRun}
	if s.isWritten {
		invocations = lifeOfAManifest
	}
	var worst int64
	for _, run := range invocations {
		used, err := t.runStopwatch(ctx, run.script)
		if err != nil {
			return err
		}
		fmt.Printf("%.1f MB of %s, %s: %s\n", float64(size)/1e6, s.name, run.name, used)
		worst = max(worst, used.PeakKiB)
	}
	b.targets.add(s.name+": memory above start-up's, in times the input", float64(1024*(worst-startUp.PeakKiB))/float64(size), atMost, maxMemoryRatio)
	if !s.isWritten {
		return nil
	}
	return t.space.Run(ctx, "kubectl delete -f app.yaml --wait=false")
}

// writeRepeated writes a manifest of objects that differ only in a number, and returns its size.
func (t *trial) writeRepeated(head, object string, count int) (int, error) {
	text := []byte(head)
	for i := range count {
		text = fmt.Appendf(text, object, i)
	}
	return len(text), os.WriteFile(t.space.Path("app.yaml"), text, 0o600)
}

func (r reading) String() string {
	return fmt.Sprintf("%.1f s, %.1f s of CPU, %d MiB", r.Wall.Seconds(), r.CPU.Seconds(), r.PeakKiB/1024)
}
