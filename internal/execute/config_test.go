package execute

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestStartedBetween(t *testing.T) {
	pod := func(id, waiting string) *corev1.Pod {
		status := corev1.ContainerStatus{ContainerID: id}
		if waiting != "" {
			status.State.Waiting = &corev1.ContainerStateWaiting{Reason: waiting}
		}
		return &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}}
	}
	first, second := pod("first", ""), pod("second", "")
	for name, test := range map[string]struct {
		atWrite, atRestore, now *corev1.Pod
		want                    bool
	}{
		"ran throughout":            {first, first, first, false},
		"new":                       {nil, first, first, true},
		"restarted in between":      {first, second, second, true},
		"restarted after":           {nil, first, second, false},
		"starting at the restore":   {nil, pod("", "ContainerCreating"), first, true},
		"blocked until the restore": {nil, pod("", "CreateContainerConfigError"), first, false},
		"not scheduled by then":     {nil, &corev1.Pod{}, first, false},
		"about to restart":          {nil, first, pod("first", "CrashLoopBackOff"), false},
	} {
		if got := startedBetween(test.atWrite, test.atRestore, test.now); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
