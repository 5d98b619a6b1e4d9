//go:build e2e

package lab

import (
	"fmt"
	"strings"
	"sync"
)

// gitOpsKinds keeps two tests from creating the same CRD at once.
var gitOpsKinds sync.Mutex

// ServeGitOpsKinds adds the kinds of Flux and Argo CD without a schema or a controller, so that a test can play those.
// They stay, since tests may share them. It returns the CRDs that it has created.
func (ns *Namespace) ServeGitOpsKinds() (created []string) {
	gitOpsKinds.Lock()
	defer gitOpsKinds.Unlock()
	for _, k := range []struct{ kind, resource, version string }{
		{"GitRepository", "gitrepositories.source.toolkit.fluxcd.io", "v1"},
		{"HelmChart", "helmcharts.source.toolkit.fluxcd.io", "v1"},
		{"Kustomization", "kustomizations.kustomize.toolkit.fluxcd.io", "v1"},
		{"HelmRelease", "helmreleases.helm.toolkit.fluxcd.io", "v2"},
		{"Application", "applications.argoproj.io", "v1alpha1"},
	} {
		if ns.Kubectl("get", "crd", k.resource, "--ignore-not-found") != "" {
			continue
		}
		plural, group, _ := strings.Cut(k.resource, ".")
		ns.Command("kubectl", "create", "-f", "-").Stdin(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			metadata: {name: %s}, spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [{name: %s, served: true,
			storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			k.resource, group, k.kind, plural, k.version)).Run().WantExit(0)
		ns.Eventually("the kind is served", func() bool { return ns.Command("kubectl", "get", k.resource).Run().Code == 0 })
		created = append(created, k.resource)
	}
	return created
}

// SetStatus merges fields, given as YAML, into an object's status. $NS is the namespace.
func (ns *Namespace) SetStatus(object, fields string) {
	ns.Kubectl("patch", object, "--subresource=status", "--type=merge", "-p", "status: {"+strings.ReplaceAll(fields, "$NS", ns.Name)+"}")
}

// FluxApplied is the status of a Kustomization that has applied a commit. Each object is NAME_GROUP_KIND.
func FluxApplied(commit string, objects ...string) string {
	var entries []string
	for _, object := range objects {
		entries = append(entries, "{id: $NS_"+object+", v: v1}")
	}
	return fmt.Sprintf(`observedGeneration: 1, lastAttemptedRevision: 'main@sha1:%[1]s', lastAppliedRevision: 'main@sha1:%[1]s',
		inventory: {entries: [%s]}, conditions: [{type: Ready, status: 'True', reason: ReconciliationSucceeded, observedGeneration: 1}]`,
		commit, strings.Join(entries, ", "))
}
