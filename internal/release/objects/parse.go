package objects

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Build never validates on the client. Helm would download the OpenAPI documents, only to learn from them that
// the server validates fields itself. It waits for a kind whose CRD is not established yet.
func (c *Client) Build(reader io.Reader, _ bool) (helmkube.ResourceList, error) {
	text, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	awaited := sets.New[schema.GroupVersionKind]()
	for {
		list, err := c.Parse(string(text))
		kind, unknown := unknownKind(err)
		if !unknown || awaited.Has(kind) {
			return list, err
		}
		awaited.Insert(kind)
		served, waitErr := c.scope.Cluster.AwaitDefinition(c.scope.Session.Context(), kind, func(note string) { c.scope.Session.Notef("%s", note) })
		if !served {
			return list, cmp.Or(waitErr, err)
		}
	}
}

// unknownKind finds the first kind for which a manifest could not be built.
func unknownKind(err error) (schema.GroupVersionKind, bool) {
	all := []error{err}
	if aggregate, several := errors.AsType[utilerrors.Aggregate](err); several {
		all = utilerrors.Flatten(aggregate).Errors()
	}
	for _, err := range all {
		if unknown, found := errors.AsType[*meta.NoKindMatchError](err); found && len(unknown.SearchedVersions) > 0 {
			return unknown.GroupKind.WithVersion(unknown.SearchedVersions[0]), true
		}
	}
	return schema.GroupVersionKind{}, false
}

// Parse builds the objects of a manifest.
func (c *Client) Parse(text string) (helmkube.ResourceList, error) {
	key := manifestKey{c.scope.Namespace, sha256.Sum256([]byte(text))}
	if list := c.scope.Parsed.recall(key); list != nil && c.servesAll(list) {
		return list, nil
	}
	list, err := c.Client.Build(strings.NewReader(text), false)
	if err == nil {
		c.scope.Parsed.remember(key, list)
	}
	for _, info := range list {
		c.scope.Redactor.AddObject(objectOf(info))
	}
	if c.SkipUnknownKinds {
		err = utilerrors.FilterOut(err, meta.IsNoMatchError)
	}
	return list, err
}

// servesAll reports whether the cluster still has the objects' kinds, which the run may have removed.
func (c *Client) servesAll(list helmkube.ResourceList) bool {
	used := sets.New[schema.GroupVersionKind]()
	for _, info := range list {
		used.Insert(info.Mapping.GroupVersionKind)
	}
	return !slices.ContainsFunc(used.UnsortedList(), func(kind schema.GroupVersionKind) bool {
		_, err := c.scope.Cluster.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
		return err != nil
	})
}

// Parsed keeps the manifests that a run has parsed. One upgrade asks for the same one up to five times, and parsing
// is most of its work if nothing has changed. The zero value is ready for concurrent use.
type Parsed struct {
	mu    sync.Mutex
	lists map[manifestKey]helmkube.ResourceList
}

type manifestKey struct {
	namespace string
	digest    [sha256.Size]byte
}

func (p *Parsed) remember(key manifestKey, list helmkube.ResourceList) {
	kept := make(helmkube.ResourceList, len(list))
	for i, info := range list {
		kept[i] = new(*info)
		kept[i].Object = objectOf(info).DeepCopy()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lists == nil {
		p.lists = map[manifestKey]helmkube.ResourceList{}
	}
	p.lists[key] = kept
}

// recall gives copies, since Helm changes the objects that it gets. They are nil for an unknown manifest.
func (p *Parsed) recall(key manifestKey) (copies helmkube.ResourceList) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, info := range p.lists[key] {
		fresh := *info
		fresh.Object = objectOf(info).DeepCopy()
		copies = append(copies, &fresh)
	}
	return copies
}
