package scenario

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func suites(t *testing.T) []*Suite {
	t.Helper()
	all, err := LoadAll("../scenarios")
	if err != nil {
		t.Fatal(err)
	}
	if len(all) == 0 {
		t.Fatal("there are no suites")
	}
	return all
}

func TestNamesAreUnique(t *testing.T) {
	all := suites(t)
	if err := CheckNames(all); err != nil {
		t.Error(err)
	}
	if CheckNames(append(all, all[0])) == nil {
		t.Error("a suite that is there twice was accepted")
	}
}

func TestObjectsHaveOnlyKnownFields(t *testing.T) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme,
		corev1.AddToScheme, networkingv1.AddToScheme, storagev1.AddToScheme, apiextensionsv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	check := func(object Object) error {
		text, err := Manifest{object}.Render("test")
		if err != nil {
			return err
		}
		_, _, err = decoder.Decode([]byte(strings.TrimPrefix(text, "---\n")), nil, nil)
		if _, common := apiVersions[object.Kind]; !common && runtime.IsNotRegisteredError(err) {
			return nil
		}
		return err
	}

	if check(manifest(t, "Deployment/web: {container: {imag: x}}")[0]) == nil {
		t.Error("a mistyped field was accepted")
	}
	for _, suite := range suites(t) {
		for _, s := range suite.Scenarios {
			manifests := slices.Concat([]Manifest{s.Given, s.Deploy}, s.Previous, slices.Collect(maps.Values(s.Files)))
			for _, object := range slices.Concat(manifests...) {
				if err := check(object); err != nil {
					t.Errorf("%s: %s/%s: %v", s.Name, object.Kind, object.Name, err)
				}
			}
		}
	}
}

func TestScriptsParse(t *testing.T) {
	for _, suite := range suites(t) {
		for _, s := range suite.Scenarios {
			for _, script := range []string{s.Before, s.During, s.After} {
				if script == "" {
					continue
				}
				if out, err := exec.Command("bash", "-n", "-c", suite.Shell+"\n"+script).CombinedOutput(); err != nil {
					t.Errorf("%s: %v: %s", s.Name, err, out)
				}
			}
		}
	}
}

func TestRecordingsHaveTheirScenarios(t *testing.T) {
	answers := map[string]Answer{}
	for _, suite := range suites(t) {
		for _, s := range suite.Scenarios {
			answers[s.Name] = s.Want
		}
	}
	recordings, _ := filepath.Glob("../replay/testdata/*.jsonl.gz")
	if len(recordings) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, recording := range recordings {
		path := strings.TrimSuffix(recording, ".jsonl.gz")
		// These come from the tests against real GitOps controllers, which check their exit codes as they record them.
		if strings.HasPrefix(filepath.Base(path), "gitops-") {
			continue
		}
		answer, exists := answers[filepath.Base(path)]
		if !exists {
			t.Errorf("%s has no scenario", recording)
			continue
		}
		golden, err := os.ReadFile(path + ".golden")
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(string(golden), fmt.Sprintf("exit %d\n", answer.ExitCode())) {
			t.Errorf("%s.golden does not end with the exit code for %q", path, answer.Outcome)
		}
	}
}
