package kinds

import "k8s.io/apimachinery/pkg/runtime/schema"

// The kinds that workloads depend on. They run no pods, so they need no entry in the registry.
var (
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// IsConfig reports whether a kind is ConfigMap or Secret.
func IsConfig(kind schema.GroupKind) bool { return kind == ConfigMap || kind == Secret }
