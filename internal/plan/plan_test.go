package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1", "Widget": "example.com/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "StorageClass": "storage.k8s.io/v1",
	"Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}

// object builds KIND/NAME or KIND/NAME/WAVE, which YAML fields may follow after a space. Its UID is its name.
func object(text string) manifest.Object {
	id, fields, _ := strings.Cut(text, " ")
	parts := strings.Split(id, "/")
	built := &unstructured.Unstructured{}
	head := fmt.Sprintf("{apiVersion: %s, kind: %s, ", cmp.Or(apiVersions[parts[0]], "v1"), parts[0])
	if err := yaml.Unmarshal([]byte(head+strings.Join(strings.Fields(fields), " ")+"}"), built); err != nil {
		panic(err)
	}
	built.SetName(parts[1])
	built.SetUID(types.UID(parts[1]))
	if !slices.Contains([]string{"Namespace", "CustomResourceDefinition", "StorageClass", "PersistentVolume"}, parts[0]) {
		built.SetNamespace(cmp.Or(built.GetNamespace(), "shop"))
	}
	if len(parts) > 2 {
		built.SetAnnotations(map[string]string{"rollout-watch/wave": parts[2]})
	}
	plural, _ := meta.UnsafeGuessKindToResource(built.GroupVersionKind())
	return manifest.Object{Unstructured: built, Mapping: &meta.RESTMapping{Resource: plural}}
}

func objects(texts ...string) (all []manifest.Object) {
	for _, text := range texts {
		all = append(all, object(text))
	}
	return all
}

func listed(list string) []manifest.Object { return objects(strings.Fields(list)...) }

// existing gives the steps live objects that are like their own.
func existing(steps ...*Step) []*Step {
	for _, step := range steps {
		step.Live = step.DeepCopy()
	}
	return steps
}

func join[T any](elements []T, separator string, spell func(T) string) string {
	words := make([]string, len(elements))
	for i, element := range elements {
		words[i] = spell(element)
	}
	return strings.Join(words, separator)
}

// spell has "," between batches. A deletion has a "-" before its name.
func spell(steps []*Step) string {
	return join(Batches(steps), ",", func(batch []*Step) string {
		return join(batch, " ", func(step *Step) string {
			if step.Deletes() {
				return "-" + step.GetName()
			}
			return step.GetName()
		})
	})
}

// outline gives each stage's name, what it writes in brackets, and a "?" if it awaits something.
func outline(stages []*Stage) string {
	return join(stages, " | ", func(stage *Stage) string {
		text := stage.Name
		if len(stage.Writes) > 0 {
			text += "[" + spell(stage.Writes) + "]"
		}
		if len(stage.Awaits) > 0 {
			text += "?"
		}
		return text
	})
}

func TestStagesOfAManifest(t *testing.T) {
	for name, test := range map[string]struct {
		objects             string
		sequential, deletes bool
		want                string
	}{
		"one wave":           {objects: "Deployment/a ConfigMap/c Deployment/b", want: "c,a b"},
		"waves are numbers":  {objects: "Deployment/a/10 Deployment/b/9 ConfigMap/c", want: "c|b|a"},
		"namespace is first": {objects: "Deployment/a Job/j/-1 Namespace/n", want: "n,j|a"},
		"an object twice":    {objects: "ConfigMap/c ConfigMap/d ConfigMap/c", want: "c d,c"},
		"sequential keeps the input's order": {
			sequential: true, objects: "ValidatingWebhookConfiguration/v Widget/w Deployment/a ConfigMap/c Deployment/b", want: "c,w|a|b,v",
		},
		"deleting goes backwards": {deletes: true, objects: "Namespace/n ConfigMap/c Deployment/a Deployment/b/1", want: "-b|-a,-c,-n"},
	} {
		steps := Applying(listed(test.objects))
		for i, step := range steps {
			if test.deletes {
				steps[i] = Deleting(step.Object)
			}
		}
		stages := ForObjects(steps, test.sequential).Stages
		waves, last := stages[:len(stages)-1], stages[len(stages)-1]
		if got := join(waves, "|", func(stage *Stage) string { return spell(stage.Writes) }); got != test.want || !last.AsksGates {
			t.Errorf("%s: got %s and then %q, want %s and then the gates", name, got, last.Name, test.want)
		}
	}
}

func TestWhatAnEarlyWaveNeedsGoesWithIt(t *testing.T) {
	waves := wavesOf(Applying(objects(
		`Job/job/-1 spec: {template: {spec: {serviceAccountName: account, volumes: [{persistentVolumeClaim: {claimName: claim}}],
			containers: [{envFrom: [{configMapRef: {name: used}}, {secretRef: {name: earlier}}]}]}}}`,
		"ConfigMap/used", "ConfigMap/unused", "Secret/earlier/-2", "ServiceAccount/account imagePullSecrets: [{name: pull}]", "Secret/pull",
		"RoleBinding/binding roleRef: {kind: Role, name: role}, subjects: [{kind: ServiceAccount, name: account}]", "Role/role",
		"PersistentVolumeClaim/claim spec: {storageClassName: class}", "StorageClass/class",
	)))
	got := join([]int{-2, -1, 0}, "|", func(wave int) string {
		return join(waves[wave], " ", func(step *Step) string { return step.GetName() })
	})
	if want := "earlier|job used account pull binding role claim class|unused"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func hook(event, text string, weight int) *Hook {
	built := object(text)
	return &Hook{Event: event, Name: built.GetName(), Weight: weight, Objects: []manifest.Object{built}, DeleteBefore: true}
}

func nothing() error { return nil }

func TestStagesOfARevision(t *testing.T) {
	const opening = "CRDs[crd] | pending | hook account[account] | hook migrate[migrate]? | "
	const closing = " | gates | deployed | hook smoke[smoke]? | prune[-data]"
	for name, test := range map[string]struct {
		edit func(*Revision)
		want string
	}{
		"waves lie between the hooks": {func(*Revision) {}, "wave -1[db]? | wave 0[settings,web,-old]? | hook seed[seed]?"},
		"hooks before the wait": {
			func(r *Revision) { r.HooksBeforeWait = true }, "wave -1[db]? | wave 0[settings,web,-old] | hook seed[seed]? | wait?",
		},
		"no wait": {func(r *Revision) { r.NoWait = true }, "wave -1[db] | wave 0[settings,web,-old] | hook seed[seed]?"},
	} {
		r := Revision{
			Foundations: []*Step{{Object: object("CustomResourceDefinition/crd"), Action: Ensure}}, Begin: nothing, Finish: nothing,
			Pre:  []*Hook{hook("pre-upgrade", "Job/migrate", 0), hook("pre-upgrade", "ServiceAccount/account", -5)},
			Post: []*Hook{hook("post-upgrade", "Job/seed", 0)}, Tests: Hooks([]*Hook{hook(TestEvent, "Pod/smoke", 0)}),
		}
		r.Objects, r.Dropped = Upgrading(listed("Deployment/web StatefulSet/db/-1 ConfigMap/settings"),
			listed("Deployment/web Deployment/old"), listed("Deployment/old PersistentVolumeClaim/data"))
		test.edit(&r)
		if got := outline(r.Stages()); got != opening+test.want+closing {
			t.Errorf("%s:\n got %s\nwant %s", name, got, opening+test.want+closing)
		}
	}
}

func TestStagesOfAnUninstall(t *testing.T) {
	u := Uninstall{Begin: nothing, Finish: nothing, Pre: []*Hook{hook("pre-delete", "Job/backup", 0)}, Cascade: metav1.DeletePropagationBackground}
	_, u.Objects = Upgrading(nil, listed("Deployment/web StatefulSet/db/-1 Secret/login"))
	if got, want := outline(u.Stages()), "uninstalling | hook backup[backup]? | wave 0[-web,-login]? | wave -1[-db]? | uninstalled"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// A Secret is polled for, so that it stays out of the recording.
	got := join(u.Objects, " ", func(step *Step) string { return fmt.Sprint(step.Goal, ":", step.Cascade) })
	if want := "vanish:Foreground vanish:Foreground :Background"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUndoingTheJournal(t *testing.T) {
	for name, test := range map[string]struct {
		back  Back
		want  string
		notes int
	}{
		"restore": {Back{Restore: true}, "settings,web", 4},
		"cleanup": {Back{Cleanup: true}, "-new", 2},
		"both":    {Back{Restore: true, Cleanup: true}, "settings,web,-new", 3},
	} {
		changed := existing(Applying(listed("Deployment/web ConfigMap/settings PersistentVolumeClaim/grown"))...)
		journal := slices.Concat(changed, existing(Applying(listed("Deployment/new Job/migrate PersistentVolumeClaim/data"))...))
		for i, step := range journal {
			if step.Result.After = step.Live; i < len(changed) {
				step.Result.Before = step.Unstructured
			}
		}
		p := ForObjects(journal, false)
		p.Back = test.back
		back, notes := p.Undoing(journal)
		if got := spell(back.Writes()); got != test.want || len(notes) != test.notes {
			t.Errorf("%s: got %s with the notes %q, want %s with %d", name, got, notes, test.want, test.notes)
		}
	}
}

func TestBatches(t *testing.T) {
	var steps []*Step
	for _, kind := range strings.Fields(`admissionregistration.k8s.io/v1:ValidatingWebhookConfiguration example.com/v1:Deployment
		autoscaling/v2:HorizontalPodAutoscaler batch/v1:Job apps/v1:Deployment v1:Service v1:Secret v1:Secret networking.k8s.io/v1:Ingress
		rbac.authorization.k8s.io/v1:RoleBinding rbac.authorization.k8s.io/v1:Role v1:ServiceAccount v1:ResourceQuota
		apiextensions.k8s.io/v1:CustomResourceDefinition v1:Namespace`) {
		version, kind, _ := strings.Cut(kind, ":")
		steps = append(steps, &Step{Object: manifest.Object{Unstructured: parsed(t, "{apiVersion: "+version+", kind: "+kind+"}")}})
	}
	got := join(Batches(steps), " | ", func(batch []*Step) string { return join(batch, " ", (*Step).GetKind) })
	want := "Namespace | CustomResourceDefinition | Role ServiceAccount ResourceQuota | RoleBinding | Service Secret Ingress | Secret | " +
		"Job Deployment | Deployment HorizontalPodAutoscaler | ValidatingWebhookConfiguration"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
