package kinds

import "testing"

func TestAdmissionDoesNotMakeAnImageDiffer(t *testing.T) {
	for images, want := range map[[2]string]bool{
		{"app:v1", "mirror.example/library/app:v1"}: false, {"app:v1", "app@sha256:1"}: false, {"app", "app:latest@sha256:1"}: false,
		{"app:v2", "app:v1"}: true, {"app:v2", "app"}: true, {"app@sha256:2", "app@sha256:1"}: true,
	} {
		if got := imageDiffers(images[0], images[1]); got != want {
			t.Errorf("%q: got %t", images, got)
		}
	}
}
