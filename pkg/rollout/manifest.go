package rollout

import (
	"context"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
)

// Manifest says which objects a run is about. All of its sources are read and checked before the first write.
type Manifest struct {
	// Files are as for kubectl's -f: files, directories, patterns, URLs, or "-" for Stdin.
	Files []string
	// Recursive also reads the directories inside the directories in Files.
	Recursive bool
	// Kustomize is a directory with a kustomization, as for kubectl's -k. It excludes Files.
	Kustomize string
	// Stdin is what "-" in Files reads. It can be any YAML or JSON in memory.
	Stdin io.Reader
	// Objects are used as well as any files. The run does not change them.
	Objects []*unstructured.Unstructured
	// Selector keeps only the objects whose labels match, as in "tier=web,env!=test".
	Selector string
	// EnforceNamespace refuses objects that name a namespace other than the run's, as kubectl does when -n is given.
	EnforceNamespace bool
}

// empty reports whether the manifest names no input at all.
func (m Manifest) empty() bool {
	return len(m.Files) == 0 && m.Kustomize == "" && len(m.Objects) == 0
}

// read needs no cluster, so it comes before connecting: bad input is then reported as that, wherever the cluster is.
func (m Manifest) read(ctx context.Context) ([]manifest.Object, error) {
	return manifest.Read(ctx, manifest.Input{
		Files:     m.Files,
		Recursive: m.Recursive,
		Kustomize: m.Kustomize,
		Stdin:     m.Stdin,
		Objects:   m.Objects,
		Selector:  m.Selector,
	})
}

// resolve checks what read returned against the cluster. Of options, the caller sets Namespace and how much to check.
func (m Manifest) resolve(run *session.Session, c *kube.Cluster, objects []manifest.Object, options manifest.Options) ([]manifest.Object, error) {
	options.EnforceNamespace = m.EnforceNamespace
	options.Warn = func(warning string) { run.Warnf("%s", warning) }
	options.Note = func(note string) { run.Notef("%s", note) }
	for _, object := range objects {
		run.Redactor().AddObject(object.Unstructured)
	}
	var resolved []manifest.Object
	err := run.Retry(func(ctx context.Context) (err error) {
		resolved, err = manifest.Resolve(ctx, c, objects, options)
		return err
	})
	return resolved, c.Explain(kube.During(run.Context(), err, "checking the input against the cluster"))
}
