// Package kinds names the built-in kinds that get special treatment.
package kinds

import "k8s.io/apimachinery/pkg/runtime/schema"

// The kinds that run pods.
var (
	Deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	ReplicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	Job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	ReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	Pod                   = schema.GroupKind{Kind: "Pod"}
)

// The kinds that others depend on.
var (
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)
