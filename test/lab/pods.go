//go:build e2e

package lab

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AwaitPod waits until one of the namespace's pods matches.
func (ns *Namespace) AwaitPod(what string, matches func(corev1.Pod) bool) {
	ns.t.Helper()
	pods := ns.Client().CoreV1().Pods(ns.Name)
	ns.Eventually("a pod "+what, func() bool {
		list, err := pods.List(ns.t.Context(), metav1.ListOptions{})
		return err == nil && slices.ContainsFunc(list.Items, matches)
	})
}

// AwaitRunningPod waits until a pod's containers have started. A test with a short stall limit calls it first, so
// that the limit does not cover the start of a pod on a busy machine.
func (ns *Namespace) AwaitRunningPod() {
	ns.t.Helper()
	ns.AwaitPod("is running", func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
}
