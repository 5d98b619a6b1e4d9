package apply

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

func widget(number int) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget",
		"metadata": map[string]any{"name": fmt.Sprint("w", number)},
		"spec":     map[string]any{"number": int64(number)},
	}}
}

// widgetServer lists the widgets from 0 up to its count, in pages.
type widgetServer struct {
	dynamic.NamespaceableResourceInterface
	count, pages int
}

func (s *widgetServer) Resource(schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return s
}

func (s *widgetServer) Namespace(string) dynamic.ResourceInterface { return s }

func (s *widgetServer) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	s.pages++
	page := &unstructured.UnstructuredList{}
	next, _ := strconv.Atoi(options.Continue)
	for ; next < s.count && len(page.Items) < int(options.Limit); next++ {
		page.Items = append(page.Items, *widget(next))
	}
	if next < s.count {
		page.SetContinue(strconv.Itoa(next))
	}
	return page, nil
}

// patientRun makes each request once, and has no end.
type patientRun struct{ Run }

func (patientRun) Redactor() *redact.Redactor { return new(redact.Redactor) }

func (patientRun) Context() context.Context { return context.Background() }

func (r patientRun) Retry(request func(context.Context) error) error { return request(r.Context()) }

func TestReadingAheadInPages(t *testing.T) {
	const wanted = 2 * pageSize
	for name, test := range map[string]struct{ first, stored, pages, present, absent int }{
		"all exist, among more":        {first: 0, stored: 10 * wanted, pages: 2, present: wanted},
		"some are new":                 {first: 0, stored: wanted - 10, pages: 2, present: wanted - 10, absent: 10},
		"some are beyond what is read": {first: listSlack*wanted - 10, stored: 10 * wanted, pages: 2 * listSlack, present: 10},
	} {
		t.Run(name, func(t *testing.T) {
			objects := make([]manifest.Object, wanted)
			for i := range objects {
				objects[i] = manifest.Object{Unstructured: widget(test.first + i), Mapping: &meta.RESTMapping{}}
			}
			server := &widgetServer{count: test.stored}
			reader := NewWriter(patientRun{}, &kube.Cluster{Dynamic: server}, Options{}).ReadingAhead(objects)
			present, absent := 0, 0
			for _, object := range objects {
				switch live, known := reader.ahead[placeOf(object)]()[object.GetName()]; {
				case live != nil && live.GetName() == object.GetName():
					present++
				case known:
					absent++
				}
			}
			if server.pages != test.pages || present != test.present || absent != test.absent {
				t.Errorf("%d pages found %d present and %d absent, want %+v", server.pages, present, absent, test)
			}
		})
	}
}
