package release

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// crdsFolder is what a deployment does with the chart's crds folder. Helm creates its objects on an install, and
// otherwise leaves them as they are.
type crdsFolder struct {
	steps []*plan.Step
	// written and names are the objects of the steps.
	written []manifest.Object
	names   []string
	// outdated are the CRDs that differ from the cluster's, or are not there, and that no step writes.
	outdated map[schema.GroupKind]crdChange
}

// crdChange is a CRD of the folder, and the cluster's. That is nil if the cluster lacks it.
type crdChange struct {
	ref          progress.Ref
	wanted, live *apiextensionsv1.CustomResourceDefinition
}

func (c crdChange) kind() schema.GroupKind {
	return schema.GroupKind{Group: c.wanted.Spec.Group, Kind: c.wanted.Spec.Names.Kind}
}

// readCRDs compares the crds folder with the cluster, and plans its writes.
func (d *deployment) readCRDs(files []*chart.File) error {
	if d.SkipCRDs {
		return nil
	}
	var objects []manifest.Object
	for _, file := range files {
		built, err := d.parse(string(file.Data))
		// An upgrade only warns of the folder, which is worth neither a permission nor a failure.
		if writes := d.installs || d.UpgradeCRDs; err != nil && writes {
			return fmt.Errorf("cannot read %s: %w", file.Name, err)
		}
		objects = append(objects, built...)
	}
	var refusals []error
	d.crds.outdated = map[schema.GroupKind]crdChange{}
	for _, step := range d.watching(objects) {
		change, field, err := compareCRD(step)
		lacked := step.Live == nil && step.Unreadable == nil
		switch mayDiffer := lacked || field != "" || err != nil; {
		case d.UpgradeCRDs && step.Kind() == kinds.CRD && mayDiffer:
			refusals = append(refusals, cmp.Or(err, d.vet(change)))
			step.Action, step.MergePatch = plan.Upgrade, true
		case d.installs && step.Live == nil:
			step.Action, step.Unreadable = plan.Ensure, nil
		case err != nil || step.Kind() != kinds.CRD:
		case lacked:
			d.session.Warnf("%s of the chart's crds folder is not in the cluster, and an upgrade does not add it; --upgrade-crds does", change.ref)
			d.crds.outdated[change.kind()] = change
		case field != "":
			d.session.Warnf("%s differs from the chart's crds folder at %s; --upgrade-crds updates it", change.ref, field)
			d.crds.outdated[change.kind()] = change
		}
		if step.Action != plan.Watch {
			d.crds.steps = append(d.crds.steps, step)
			d.crds.written = append(d.crds.written, step.Object)
			d.crds.names = append(d.crds.names, step.Ref().String())
		}
	}
	return errors.Join(refusals...)
}

// compareCRD names the first field that differs, of those that decide which objects a CRD accepts. Controllers fill in
// parts of the rest.
func compareCRD(step *plan.Step) (change crdChange, field string, err error) {
	if change.ref = step.Ref(); step.Kind() != kinds.CRD {
		return change, "", nil
	}
	if change.wanted, err = typedCRD(step.Unstructured); err != nil || step.Live == nil {
		return change, "", cmp.Or(step.Unreadable, err)
	}
	if change.live, err = typedCRD(step.Live); err != nil {
		return change, "", err
	}
	if fields := diff.Changes(definition(change.live), definition(change.wanted)); len(fields) > 0 {
		field = fields[0].String()
	}
	return change, field, nil
}

func typedCRD(object *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", kube.RefOf(object), err)
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	return crd, nil
}

// definition lists the versions by name, so that a difference is named down to the field.
func definition(crd *apiextensionsv1.CustomResourceDefinition) *unstructured.Unstructured {
	// A value that has just been converted the other way can be converted back.
	names, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&crd.Spec.Names)
	versions := map[string]any{}
	for _, version := range crd.Spec.Versions {
		versions[version.Name], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&version)
	}
	return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"names": names, "scope": string(crd.Spec.Scope), "versions": versions}}}
}

// adviseOn names the way out if a kind is unknown only because its CRD is outdated.
func (f crdsFolder) adviseOn(err error) error {
	unknown, isUnknown := errors.AsType[*meta.NoKindMatchError](err)
	if isUnknown && f.outdated[unknown.GroupKind].wanted != nil {
		return fmt.Errorf("%w; the chart's crds folder has it, and --upgrade-crds writes that", err)
	}
	return err
}

// refuseDroppedFields stops a revision that sets a field which the chart's CRD has and the cluster's lacks. The server
// would drop it without a word.
func (f crdsFolder) refuseDroppedFields(objects []manifest.Object) error {
	for _, object := range objects {
		kind := object.GroupVersionKind()
		change := f.outdated[kind.GroupKind()]
		if change.live == nil {
			continue
		}
		// What the chart's own CRD drops is a mistake of another kind.
		content := object.DeepCopy()
		prune(content, schemaOf(change.wanted, kind.Version))
		if lost := prune(content, schemaOf(change.live, kind.Version)); len(lost) > 0 {
			return fmt.Errorf("%s would lose %s, which %s in the cluster does not have yet; --upgrade-crds updates that from the chart's crds folder",
				kube.RefOf(object.Unstructured), strings.Join(lost, ", "), change.ref)
		}
	}
	return nil
}

// vet refuses a change that would put stored objects, or parts of them, out of reach.
func (d *deployment) vet(change crdChange) error {
	if change.live == nil {
		return nil
	}
	strands := func(format string, args ...any) error {
		return fmt.Errorf("--upgrade-crds would strand the stored objects of %s: %s", change.ref, fmt.Sprintf(format, args...))
	}
	for _, stored := range change.live.Status.StoredVersions {
		if versionOf(change.wanted, stored) == nil {
			return strands("it drops version %s, which is among status.storedVersions; migrate the objects first", stored)
		}
	}
	servesAny := slices.ContainsFunc(change.wanted.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return version.Served })
	for _, old := range change.live.Spec.Versions {
		next := versionOf(change.wanted, old.Name)
		schemaChanges := next != nil && !reflect.DeepEqual(old.Schema, next.Schema)
		if mayLose := schemaChanges || !servesAny; !old.Served || !mayLose {
			continue
		}
		stored, err := d.writer.Labelled(schema.GroupVersionResource{Group: change.live.Spec.Group, Version: old.Name, Resource: change.live.Spec.Names.Plural}, "", "")
		switch {
		case err != nil:
			return fmt.Errorf("cannot list the objects of %s: %w", change.ref, err)
		case !servesAny && len(stored) > 0:
			return strands("it serves no version")
		}
		wanted := schemaOf(change.wanted, old.Name)
		for _, object := range stored {
			if lost := prune(object, wanted); len(lost) > 0 {
				return strands("%s would lose %s", strings.TrimSuffix(kube.RefOf(object).String()+" in "+object.GetNamespace(), " in "), lost[0])
			}
		}
	}
	return nil
}

func versionOf(crd *apiextensionsv1.CustomResourceDefinition, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i, version := range crd.Spec.Versions {
		if version.Name == name {
			return &crd.Spec.Versions[i]
		}
	}
	return nil
}

// schemaOf is nil if a version has no schema, or a malformed one, which the server's dry run refuses.
func schemaOf(crd *apiextensionsv1.CustomResourceDefinition, name string) *structuralschema.Structural {
	version := versionOf(crd, name)
	if version == nil || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil || crd.Spec.PreserveUnknownFields {
		return nil
	}
	var internal apiextensions.JSONSchemaProps
	if apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &internal, nil) != nil {
		return nil
	}
	structural, _ := structuralschema.NewStructural(&internal)
	return structural
}

// prune removes the fields that a schema does not have, as the server would, and names them.
func prune(object *unstructured.Unstructured, structural *structuralschema.Structural) []string {
	if structural == nil {
		return nil
	}
	return pruning.PruneWithOptions(object.Object, structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
}
