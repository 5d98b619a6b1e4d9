package change

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// autoscalers holds the HorizontalPodAutoscalers of the namespaces that have been looked at.
type autoscalers map[string][]unstructured.Unstructured

// warnOfAutoscalers warns of writes that are about to take pods away from an autoscaler.
func (p *pipeline) warnOfAutoscalers(items []*Item) {
	for _, item := range items {
		if item.live == nil || item.replicas == nil {
			continue
		}
		current := number(item.live, "spec", "replicas")
		if wanted, sets := item.replicas(item.live); sets && wanted < current {
			if name := p.autoscalerOf(item); name != "" {
				p.run.Warnf("%s is about to shrink from %d to %d replicas, although horizontalpodautoscaler %q manages its replica count",
					item.ref().Title(), current, wanted, name)
			}
		}
	}
}

func (p *pipeline) autoscalerOf(item *Item) string {
	namespace := item.GetNamespace()
	if _, read := p.autoscalers[namespace]; !read {
		p.autoscalers[namespace] = nil
		// A warning is not worth a permission, so an error only means that there is none.
		if list, err := p.writer.List(autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"), namespace, metav1.ListOptions{}); err == nil {
			p.autoscalers[namespace] = list.Items
		}
	}
	for _, autoscaler := range p.autoscalers[namespace] {
		target, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
		if target["kind"] == item.GetKind() && target["name"] == item.GetName() {
			return autoscaler.GetName()
		}
	}
	return ""
}
