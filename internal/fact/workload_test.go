package fact

import "testing"

func TestAProbeChangesWithThePortThatItNames(t *testing.T) {
	probing := func(port, number string) *Template {
		return &Template{Fields: map[string]string{
			"spec.containers[app].livenessProbe.httpGet.port": port, "spec.containers[app].ports[health].containerPort": number,
		}}
	}
	if !probing("health", "80").ProbeDiffers(probing("health", "81"), "app", "livenessProbe") {
		t.Error("a probe of a renumbered port counts as the same")
	}
	if probing("80", "80").ProbeDiffers(probing("80", "81"), "app", "livenessProbe") {
		t.Error("a probe by number counts as changed")
	}
}
