//go:build e2e

package api

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// These tests play Flux and Argo CD. No pod starts here, so a broken Deployment is one whose pods are refused.
const (
	oldCommit   = "1111111111111111111111111111111111111111"
	myCommit    = "2222222222222222222222222222222222222222"
	otherCommit = "3333333333333333333333333333333333333333"

	fluxApp   = "kustomization/shop"
	argoApp   = "application/shop"
	appliesTo = "web_apps_Deployment"
)

func addKustomization(ns *lab.Namespace, name, spec string) {
	ns.Apply(lab.Object("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name +
		"}, spec: {sourceRef: {kind: GitRepository, name: shop}, " + spec + "}}"))
}

// withFlux makes a Kustomization that has applied the old commit.
func withFlux(t *testing.T, spec string, objects ...string) *lab.Namespace {
	ns := lab.New(t)
	ns.ServeGitOpsKinds()
	ns.Apply(lab.Object("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: shop}}"))
	addKustomization(ns, "shop", spec)
	fetched(ns, oldCommit)
	ns.SetStatus(fluxApp, lab.FluxApplied(oldCommit, objects...))
	return ns
}

func fetched(ns *lab.Namespace, commit string) {
	ns.SetStatus("gitrepository/shop", "artifact: {revision: 'main@sha1:"+commit+"'}")
}

func attempted(ns *lab.Namespace, commit, ready string) {
	ns.SetStatus(fluxApp, "lastAttemptedRevision: 'main@sha1:"+commit+"', conditions: [{type: Ready, observedGeneration: 1, "+ready+"}]")
}

func awaitCommit(ns *lab.Namespace, app, commit string, flags ...string) *lab.Process {
	return ns.Start(append([]string{"status", app, "--revision", commit, "--grace=0"}, flags...)...)
}

func TestFluxCommit(t *testing.T) {
	t.Parallel()
	const buildFails, working = "status: 'False', reason: BuildFailed, message: patch.yaml is missing", "status: Unknown, reason: Progressing"

	t.Run("what an earlier commit broke is not mine", func(t *testing.T) {
		ns := withFlux(t, "", appliesTo)
		ns.Apply(lab.Deployment("web", lab.PodsRefused()))
		attempted(ns, otherCommit, buildFails)
		run := awaitCommit(ns, fluxApp, myCommit[:8]).WaitFor(`gitrepository "shop" to fetch commit 2222222: it is at 1111111`)
		fetched(ns, myCommit)
		attempted(ns, myCommit, working)
		run.WaitFor(`kustomization "shop" to be ready`)
		ns.Apply(lab.Deployment("web", lab.Idle()))
		ns.SetStatus(fluxApp, lab.FluxApplied(myCommit, appliesTo))
		run.Wait().WantExit(0)
	})
	t.Run("a workload fails while Flux waits", func(t *testing.T) {
		ns := withFlux(t, "wait: true", appliesTo)
		ns.Apply(lab.Deployment("web", lab.Idle()))
		attempted(ns, myCommit, working)
		run := awaitCommit(ns, fluxApp, myCommit).WaitFor(`kustomization "shop" to be ready`)
		ns.Apply(lab.Deployment("web", lab.PodsRefused()))
		run.Wait().WantExit(1).WantStderr("ReplicaFailure")
	})
	t.Run("it does not build", func(t *testing.T) {
		ns := withFlux(t, "")
		attempted(ns, myCommit, buildFails)
		ns.Run("status", fluxApp, "--revision", myCommit).WantExit(1).WantStderr("patch.yaml is missing")
	})
	t.Run("it never arrives", func(t *testing.T) {
		ns := withFlux(t, "")
		awaitCommit(ns, fluxApp, myCommit, "--timeout=3s").Wait().WantExit(4).WantStderr("it is at 1111111")
		awaitCommit(ns, fluxApp, myCommit, "--watch=false").Wait().WantExit(4)
	})
	t.Run("it is suspended", func(t *testing.T) {
		awaitCommit(withFlux(t, "suspend: true"), fluxApp, myCommit).Wait().WantExit(3).WantStderr("is suspended")
	})
	t.Run("it is overtaken", func(t *testing.T) {
		ns := withFlux(t, "")
		fetched(ns, myCommit)
		run := awaitCommit(ns, fluxApp, myCommit).WaitFor("to take up commit")
		fetched(ns, otherCommit)
		ns.SetStatus(fluxApp, lab.FluxApplied(otherCommit))
		run.Wait().WantExit(6).WantStderr("overtaken: it is at 3333333")
	})
	t.Run("a later commit contains it", func(t *testing.T) {
		ns := withFlux(t, "")
		ns.Command("git", "init").Run().WantExit(0)
		var commits []string
		for range 3 {
			ns.Command("git", "-c", "user.name=lab", "-c", "user.email=lab@example.com", "commit", "--allow-empty", "-m", "next").Run().WantExit(0)
			commits = append(commits, strings.TrimSpace(ns.Command("git", "rev-parse", "HEAD").Run().Stdout))
		}
		ns.SetStatus(fluxApp, lab.FluxApplied(commits[1]))
		awaitCommit(ns, fluxApp, commits[0]).Wait().WantExit(0).WantOutput("is at " + commits[1][:7] + ", which contains")
		awaitCommit(ns, fluxApp, commits[2], "--watch=false").Wait().WantExit(4)
	})
	t.Run("an OCI artifact names it", func(t *testing.T) {
		ns := withFlux(t, "")
		digest := "'latest@sha256:" + strings.Repeat("ab", 32) + "'"
		ns.SetStatus("gitrepository/shop", "artifact: {revision: "+digest+", metadata: {org.opencontainers.image.revision: 'main@sha1:"+myCommit+"'}}")
		ns.SetStatus(fluxApp, "lastAttemptedRevision: "+digest+", conditions: [{type: Ready, "+buildFails+"}]")
		awaitCommit(ns, fluxApp, myCommit).Wait().WantExit(1).WantStderr("patch.yaml is missing")
	})
	t.Run("a child must reach it too", func(t *testing.T) {
		const child = "apps_kustomize.toolkit.fluxcd.io_Kustomization"
		ns := withFlux(t, "")
		addKustomization(ns, "apps", "")
		ns.SetStatus("kustomization/apps", lab.FluxApplied(oldCommit))
		ns.SetStatus(fluxApp, lab.FluxApplied(myCommit, child, "shop_kustomize.toolkit.fluxcd.io_Kustomization"))
		run := awaitCommit(ns, fluxApp, myCommit).WaitFor(`kustomization "apps" to take up the commit`)
		ns.Apply(lab.Job("migrate", "true", lab.PodsRefused()))
		ns.SetStatus("kustomization/apps", lab.FluxApplied(myCommit, "migrate_batch_Job"))
		run.Wait().WantExit(1).WantStderr(`apps.*migrate`)
	})
	t.Run("a number is for workloads", func(t *testing.T) {
		ns := withFlux(t, "")
		ns.Apply(lab.Deployment("web", lab.Idle()))
		awaitCommit(ns, fluxApp, "3").Wait().WantExit(2).WantStderr("must be a commit")
		awaitCommit(ns, fluxApp, "").Wait().WantExit(2)
		awaitCommit(ns, "deploy/web", "abcdef12").Wait().WantExit(2).WantStderr("must be a number")
	})
}

func TestAHelmReleaseMustTakeUpTheChartOfTheCommit(t *testing.T) {
	t.Parallel()
	const release, ready = "db_helm.toolkit.fluxcd.io_HelmRelease", "conditions: [{type: Ready, status: 'True'}]"
	packaged := func(commit, version string) string {
		return "observedSourceArtifactRevision: 'main@sha1:" + commit + "', artifact: {revision: " + version + "}, "
	}
	// The Kustomization has applied the commit, and nothing else has noticed it.
	withChartFrom := func(t *testing.T, source string) *lab.Namespace {
		ns := withFlux(t, "", release)
		ns.Apply(lab.Object("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db}, spec: {}}"),
			lab.Object("{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: db}, spec: {sourceRef: {kind: GitRepository, name: "+source+"}}}"))
		ns.SetStatus("helmrelease/db", "observedGeneration: 1, helmChart: $NS/db, lastAttemptedRevision: 1.0.0, "+ready)
		ns.SetStatus("helmchart/db", packaged(oldCommit, "1.0.0")+ready)
		fetched(ns, myCommit)
		ns.SetStatus(fluxApp, lab.FluxApplied(myCommit, release))
		return ns
	}
	t.Run("a new version fails", func(t *testing.T) {
		ns := withChartFrom(t, "shop")
		run := awaitCommit(ns.As(lab.ExampleRules("watch", "gitops")...), fluxApp, myCommit).WaitFor("has not been packaged yet")
		ns.SetStatus("helmchart/db", packaged(myCommit, "2.0.0")+ready)
		run.WaitFor("has not tried version 2.0.0")
		ns.SetStatus("helmrelease/db", "lastAttemptedRevision: 2.0.0, conditions: [{type: Ready, status: 'False'}, {type: Stalled, status: 'True', message: no retries left}]")
		run.Wait().WantExit(1)
	})
	t.Run("the version stays", func(t *testing.T) {
		ns := withChartFrom(t, "shop")
		awaitCommit(ns, fluxApp, myCommit, "--watch=false").Wait().WantExit(4)
		ns.SetStatus("helmchart/db", packaged(myCommit, "1.0.0")+"conditions: [{type: Ready, status: Unknown}]")
		awaitCommit(ns, fluxApp, myCommit, "--watch=false").Wait().WantExit(4)
		ns.SetStatus("helmchart/db", ready)
		awaitCommit(ns, fluxApp, myCommit).Wait().WantExit(0)
	})
	t.Run("it cannot be packaged", func(t *testing.T) {
		ns := withChartFrom(t, "shop")
		ns.SetStatus("helmchart/db", packaged(myCommit, "1.0.0")+"conditions: [{type: Ready, status: 'False', message: Chart.yaml is missing}, {type: Stalled, status: 'True'}]")
		awaitCommit(ns, fluxApp, myCommit).Wait().WantExit(1).WantStderr("Chart.yaml is missing")
		awaitCommit(ns, fluxApp, myCommit, "--skip=helmrelease/db").Wait().WantExit(0)
	})
	t.Run("it has another source", func(t *testing.T) {
		awaitCommit(withChartFrom(t, "charts"), fluxApp, myCommit).Wait().WantExit(0)
	})
}

func TestAHelmReleaseMustTakeUpTheValuesOfTheCommit(t *testing.T) {
	t.Parallel()
	const release = "db_helm.toolkit.fluxcd.io_HelmRelease"
	attemptWith := func(values string) string {
		return fmt.Sprintf("lastAttemptedConfigDigest: 'sha256:%x', ", sha256.Sum256([]byte(values)))
	}
	// The release has deployed "size: 1", and the commit has left these values in its source.
	withValues := func(t *testing.T, kind, values string, others ...string) *lab.Namespace {
		ns := withFlux(t, "")
		ns.Apply(lab.ConfigMap("db", "values.yaml", values), lab.Secret("db", "values.yaml", values),
			lab.Object("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db}, spec: {interval: 1h, valuesFrom: [{name: db, kind: "+kind+"}]}}"))
		ns.SetStatus("helmrelease/db", attemptWith("size: 1\n")+"observedGeneration: 1, history: [{lastDeployed: '2020-01-01T00:00:00Z'}], conditions: [{type: Ready, status: 'True'}]")
		ns.SetStatus(fluxApp, lab.FluxApplied(myCommit, append(others, release, "db__"+kind)...))
		return ns
	}
	t.Run("new values fail", func(t *testing.T) {
		ns := withValues(t, "ConfigMap", "size: 2")
		awaitCommit(ns, fluxApp, myCommit, "--watch=false").Wait().WantExit(4)
		awaitCommit(ns, fluxApp, myCommit, "--skip=helmrelease/db").Wait().WantExit(0)
		run := awaitCommit(ns.As(lab.ExampleRules("watch", "gitops")...), fluxApp, myCommit).WaitFor("changed valuesFrom: Flux looks every 1h")
		ns.SetStatus("helmrelease/db", attemptWith("size: 2\n")+"conditions: [{type: Ready, status: 'False'}, {type: Stalled, status: 'True', message: no retries left}]")
		run.Wait().WantExit(1).WantStderr("no retries left")
	})
	t.Run("only a comment is new", func(t *testing.T) {
		awaitCommit(withValues(t, "Secret", "size: 1 # for now"), fluxApp, myCommit).Wait().WantExit(0)
	})
	t.Run("the wait delays no failure", func(t *testing.T) {
		ns := withValues(t, "ConfigMap", "size: 2", appliesTo)
		ns.Apply(lab.Deployment("web", lab.PodsRefused()))
		awaitCommit(ns, fluxApp, myCommit).Wait().WantExit(1).WantStderr("ReplicaFailure")
	})
	t.Run("they may not be read", func(t *testing.T) {
		ns := withValues(t, "Secret", "size: 2")
		awaitCommit(ns, fluxApp, myCommit, "--watch=false").Wait().WantExit(4)
		awaitCommit(ns.As(lab.ExampleRules("watch", "gitops")...), fluxApp, myCommit).Wait().WantExit(0).WantStderr("decides alone: secret/db cannot be read")
	})
}

func TestWhatFluxHasAppliedIsJudged(t *testing.T) {
	const release = "db_helm.toolkit.fluxcd.io_HelmRelease"
	ns := withFlux(t, "", release)
	elsewhere := lab.NewSerial(t)
	ns.Apply(lab.Object("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db}, spec: {targetNamespace: " + elsewhere.Name + "}}"))
	ns.SetStatus("helmrelease/db", "observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]")
	db := lab.Deployment("db", lab.PodsRefused())
	db.Labels = map[string]string{"helm.toolkit.fluxcd.io/name": "db", "helm.toolkit.fluxcd.io/namespace": ns.Name}
	elsewhere.Apply(db)

	result := lab.FinalResult(ns.Run("status", fluxApp, "--grace=0", "-o", "json").WantExit(1))
	if chain := result.Workloads[0].Chain; len(chain) != 3 || chain[2].Namespace != elsewhere.Name {
		t.Errorf("the chain does not lead through the release to its deployment: %v", chain)
	}
	ns.As(lab.Allow("get list watch", "kustomize.toolkit.fluxcd.io", "kustomizations")).
		Run("status", fluxApp, "--revision", oldCommit).WantExit(0).WantStderr("status may have to decide alone")
	ns.As(lab.ExampleRules("watch", "gitops")...).Run("status", fluxApp, "--revision", oldCommit, "--watch=false").WantExit(0)

	// Without pruning, what has left the repository stays in the cluster.
	ns.SetStatus(fluxApp, "conditions: [{type: Ready, status: Unknown, reason: Progressing}]")
	run := ns.Start("status", fluxApp, "--grace=0").WaitFor("to be ready")
	ns.SetStatus(fluxApp, lab.FluxApplied(myCommit))
	run.Wait().WantExit(0)
}

func TestArgoCommit(t *testing.T) {
	t.Parallel()
	const (
		sources = "sources: [{repoURL: 'https://charts.example', chart: shop}, {repoURL: 'https://git.example/shop', targetRevision: main}]"
		local   = "https://kubernetes.default.svc"
	)
	compared := func(ns *lab.Namespace, commit, state string) {
		ns.SetStatus(argoApp, fmt.Sprintf(`sync: {revisions: [1.0.0, '%s'], status: %s, comparedTo: {%s}}, health: {status: Healthy},
			resources: [{group: apps, kind: Deployment, namespace: $NS, name: web, status: %[2]s}]`, commit, state, sources))
	}
	synced := func(ns *lab.Namespace, commit, phase string) {
		ns.SetStatus(argoApp, "operationState: {"+phase+", syncResult: {revisions: [1.0.0, '"+commit+"']}}")
	}
	withArgo := func(t *testing.T, server, policy string, web lab.Option) *lab.Namespace {
		ns := lab.New(t)
		ns.ServeGitOpsKinds()
		ns.Apply(lab.Deployment("web", web), lab.Object("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {"+
			sources+", destination: {server: '"+server+"'}, syncPolicy: {"+policy+"}}}"))
		compared(ns, oldCommit, "Synced")
		synced(ns, oldCommit, "phase: Succeeded")
		return ns
	}

	t.Run("it changes nothing", func(t *testing.T) {
		ns := withArgo(t, local, "automated: {}", lab.Idle())
		run := awaitCommit(ns, argoApp, myCommit).WaitFor("to take up commit 2222222: it is at 1111111")
		compared(ns, myCommit, "Synced")
		run.Wait().WantExit(0)
	})
	t.Run("it only leaves something to prune", func(t *testing.T) {
		ns := withArgo(t, local, "automated: {}", lab.PodsRefused())
		compared(ns, myCommit, "OutOfSync")
		ns.SetStatus(argoApp, "resources: [{group: apps, kind: Deployment, namespace: $NS, name: web, status: OutOfSync, requiresPruning: true}]")
		awaitCommit(ns, argoApp, myCommit).Wait().WantExit(0).WantStderr(`no deployment "web" in the repository`)
	})
	t.Run("a workload fails after a manual sync", func(t *testing.T) {
		ns := withArgo(t, local, "", lab.Idle())
		compared(ns, myCommit, "OutOfSync")
		run := awaitCommit(ns, argoApp, myCommit).WaitFor("needs a manual sync")
		ns.Apply(lab.Deployment("web", lab.PodsRefused()))
		synced(ns, myCommit, "phase: Succeeded")
		run.Wait().WantExit(1).WantStderr("ReplicaFailure")
	})
	t.Run("a hook fails after all is healthy", func(t *testing.T) {
		ns := withArgo(t, local, "automated: {}", lab.Idle())
		synced(ns, myCommit, "phase: Running")
		compared(ns, myCommit, "Synced")
		run := awaitCommit(ns, argoApp, myCommit).WaitFor("to be ready")
		synced(ns, myCommit, "phase: Failed, message: the smoke test failed")
		run.Wait().WantExit(1).WantStderr("the smoke test failed")
	})
	t.Run("only a new error without a commit is mine", func(t *testing.T) {
		ns := withArgo(t, local, "automated: {}", lab.Idle())
		compared(ns, "main", "Unknown")
		ns.SetStatus(argoApp, "conditions: [{type: ComparisonError, message: a.yaml is missing}]")
		run := awaitCommit(ns, argoApp, myCommit).WaitFor("Waiting for .*a.yaml is missing")
		ns.SetStatus(argoApp, "conditions: [{type: ComparisonError, message: b.yaml is missing}]")
		run.Wait().WantExit(1).WantStderr("b.yaml is missing")
	})
	t.Run("it deploys to another cluster", func(t *testing.T) {
		ns := withArgo(t, "https://prod.example", "automated: {}", lab.PodsRefused())
		awaitCommit(ns, argoApp, oldCommit).Wait().WantExit(0).WantStderr("prod.example, so its status decides alone")
	})
}
