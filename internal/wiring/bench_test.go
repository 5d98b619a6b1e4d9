package wiring

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

// BenchmarkReview updates applications that have a Service each. Its time should grow as their count does.
func BenchmarkReview(b *testing.B) {
	for _, count := range []int{500, 5000} {
		var changes []Change
		state := State{Read: map[List]bool{Services: true, EndpointSlices: true}, Skips: byAnnotation}
		for i := range count {
			name := fmt.Sprintf("app-%05d", i)
			labels := "tier: front, app: " + name
			service := svc(labels, "")
			service.SetName(name)
			changes = append(changes, Change{Before: service, After: service},
				Change{Before: app{name: name, labels: labels}.object(), After: app{name: name, labels: labels, image: "v2"}.object()})
			slice := discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{{TargetRef: &corev1.ObjectReference{Name: name + "-abc-1"}}}}
			slice.Labels = map[string]string{discoveryv1.LabelServiceName: name}
			state.Services = append(state.Services, kinds.As[corev1.Service](service))
			state.Slices = append(state.Slices, slice)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if report := Review(changes, state); len(report.Links) != count {
					b.Fatalf("%d of %d Services have a link", len(report.Links), count)
				}
			}
		})
	}
}
