//go:build e2e

package lab

import corev1 "k8s.io/api/core/v1"

// Gated holds a workload's pods unready until [Namespace.OpenGate], so that a test can act in the middle of a
// rollout without racing it. The container then runs the script: Serve, for a healthy one.
func Gated(script string) Option {
	return func(w *Workload) {
		Script("trap exit TERM; until [ -e /gate/open ]; do sleep 0.2; done; " + script)(w)
		folder := &corev1.HostPathVolumeSource{Path: "/run/gates/$NS", Type: new(corev1.HostPathDirectoryOrCreate)}
		w.Template.Spec.Volumes = append(w.Template.Spec.Volumes, corev1.Volume{Name: "gate", VolumeSource: corev1.VolumeSource{HostPath: folder}})
		w.Container().VolumeMounts = append(w.Container().VolumeMounts, corev1.VolumeMount{Name: "gate", MountPath: "/gate"})
	}
}

// OpenGate releases the namespace's [Gated] containers, present and future. It makes no API request.
func (ns *Namespace) OpenGate() {
	ns.t.Helper()
	ns.OnNode(`mkdir -p "/run/gates/$NS"; touch "/run/gates/$NS/open"`)
}
