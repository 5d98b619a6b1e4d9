package rollout

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/prune"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Apply applies a manifest as kubectl apply does, and watches its workloads roll out.
func Apply(ctx context.Context, config *rest.Config, m Manifest, options ApplyOptions) (*progress.Result, error) {
	return session.Run(ctx, options.sessionConfig("apply"), func(run *session.Session) session.Ending {
		executor, err := options.plan(run, config, m)
		if err != nil {
			return session.Ending{Err: err}
		}
		return executor.Run()
	})
}

// Diff says what [Apply] would change with the same arguments, and what is foreseen to fail. It stores nothing, and
// runs no checks and no gates.
//
// The result's Diff is set unless the run could not get that far. A foreseen failure has the outcome Failed.
func Diff(ctx context.Context, config *rest.Config, m Manifest, options ApplyOptions) (*progress.Result, error) {
	options.DryRun = DryRunServer
	options.RollbackOnFailure = false
	options.StrictPreflight = true
	options.Gates = Gates{}
	return session.Run(ctx, options.sessionConfig("diff"), func(run *session.Session) session.Ending {
		executor, err := options.plan(run, config, m)
		if err != nil {
			return session.Ending{Err: err}
		}
		return executor.Diff("")
	})
}

// plan reads the manifest, and returns its plan in the hands of an executor.
func (o ApplyOptions) plan(run *session.Session, config *rest.Config, m Manifest) (*execute.Executor, error) {
	if err := cmp.Or(o.ChangeOptions.validate(), o.validate(m)); err != nil {
		return nil, err
	}
	objects, err := m.read(run.Context())
	if err != nil {
		return nil, err
	}
	c, err := run.Connect(config, objects...)
	if err != nil {
		return nil, err
	}
	checks := manifest.Options{Namespace: o.namespace(), Validate: manifest.Validation(o.Validation), ReadOnly: o.DryRun == DryRunClient}
	if objects, err = m.resolve(run, c, objects, checks); err != nil {
		return nil, err
	}

	manager := apply.ClientSideManager
	if o.ServerSide {
		manager = apply.ServerSideManager
	}
	writer := o.writer(run, c, manager)
	writer.ServerSide = o.ServerSide
	writer.ForceConflicts = o.ForceConflicts
	writer.FieldValidation = o.Validation.directive()
	scope, err := o.pruneScope(writer, c, m, objects)
	if err != nil {
		return nil, err
	}

	p := plan.ForObjects(plan.Applying(objects), o.Sequential)
	p.WriteOptions = plan.WriteOptions{Restart: apply.RestartScopeOf(o.Restart, o.RestartChangedConfig), Recreate: o.Recreate, ChangeCause: o.ChangeCause}
	p.Back = plan.Back{Restore: o.RollbackOnFailure, Cleanup: o.CleanupOnFail}
	if scope != nil {
		if err := prune.AddTo(p, scope, writer, run.Warnf); err != nil {
			return nil, err
		}
	}
	options := o.executeOptions()
	options.Strict, options.CheckImages, options.Canary = o.StrictPreflight, o.CheckImages, o.Canary
	return execute.New(run, writer, p, options), nil
}

func (o ApplyOptions) validate(m Manifest) error {
	bySelector := strings.TrimSpace(m.Selector) != ""
	scopesPruning := o.ApplySet != "" || len(o.PruneAllowlist) > 0
	switch {
	case o.Validation.directive() == "":
		return invalidf("--validate must be strict, warn or ignore, but is %q", o.Validation)
	case o.CheckImages && !o.StrictPreflight:
		return invalidf("--check-images needs --preflight=strict, or the diff command")
	case o.StrictPreflight && o.DryRun == DryRunClient:
		return invalidf("--preflight=strict cannot be tried without the server: use --dry-run=server, or the diff command")
	case o.ForceConflicts && !o.ServerSide:
		return invalidf("--force-conflicts needs --server-side")
	case o.ServerSide && o.DryRun == DryRunClient:
		return invalidf("--server-side cannot be tried without the server: use --dry-run=server")
	case scopesPruning && !o.Prune:
		return invalidf("--applyset and --prune-allowlist need --prune")
	case o.ApplySet != "" && bySelector:
		return invalidf("--prune takes --applyset or -l, not both")
	case o.Prune && o.ApplySet == "" && !bySelector:
		return invalidf("--prune needs either --applyset or -l, to know what belongs to the manifest")
	case o.ApplySet != "" && len(o.PruneAllowlist) > 0:
		return invalidf("--prune-allowlist does not go with --applyset, which records its own kinds")
	case o.Prune && bySelector && o.ServerSide:
		return invalidf("--prune with -l cannot recognise objects applied with --server-side: use --applyset")
	}
	return nil
}

func (o ApplyOptions) pruneScope(writer apply.Writer, c *kube.Cluster, m Manifest, objects []manifest.Object) (*prune.Scope, error) {
	switch {
	case !o.Prune:
		return nil, nil
	case o.ApplySet != "":
		return prune.ByApplySet(writer, c.Mapper, objects, o.ApplySet, o.namespace())
	case m.EnforceNamespace:
		return prune.BySelector(c.Mapper, objects, m.Selector, o.PruneAllowlist, o.namespace())
	}
	return prune.BySelector(c.Mapper, objects, m.Selector, o.PruneAllowlist, "")
}

// directive is the server's word for the level, or empty if there is no such level.
func (v Validation) directive() string {
	return map[Validation]string{
		ValidationStrict: metav1.FieldValidationStrict,
		ValidationWarn:   metav1.FieldValidationWarn,
		ValidationIgnore: metav1.FieldValidationIgnore,
	}[cmp.Or(v, ValidationStrict)]
}
