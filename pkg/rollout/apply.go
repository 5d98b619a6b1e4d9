package rollout

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/change"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/prune"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Apply applies a manifest as kubectl apply does, and watches its workloads roll out.
func Apply(ctx context.Context, config *rest.Config, m Manifest, options ApplyOptions) (*progress.Result, error) {
	run := session.Start(ctx, options.sessionConfig("apply"))
	return run.Finish(options.apply(run, config, m, change.Run))
}

// carrier carries a planned change out, or only says what it would do.
type carrier func(*session.Session, apply.Writer, []*change.Item, change.Options) session.Ending

func (o ApplyOptions) apply(run *session.Session, config *rest.Config, m Manifest, carry carrier) session.Ending {
	if err := cmp.Or(o.ChangeOptions.validate(), o.validate(m)); err != nil {
		return session.Ending{Err: err}
	}
	objects, err := m.read(run.Context())
	if err != nil {
		return session.Ending{Err: err}
	}
	c, err := run.Connect(config, objects...)
	if err != nil {
		return session.Ending{Err: err}
	}
	checks := manifest.Options{Namespace: o.namespace(), Validate: manifest.Validation(o.Validation), ReadOnly: o.DryRun == DryRunClient}
	if objects, err = m.resolve(run, c, objects, checks); err != nil {
		return session.Ending{Err: err}
	}

	manager := apply.ClientSideManager
	if o.ServerSide {
		manager = apply.ServerSideManager
	}
	writer := o.writer(run, c, manager)
	writer.ServerSide = o.ServerSide
	writer.ForceConflicts = o.ForceConflicts
	writer.FieldValidation = o.Validation.directive()
	pipeline := o.pipeline()
	pipeline.Cleanup = o.CleanupOnFail
	pipeline.Strict = o.StrictPreflight
	pipeline.CheckImages = o.CheckImages
	if pipeline.Prune, err = o.pruneScope(writer, c, m, objects); err != nil {
		return session.Ending{Err: err}
	}
	items := change.Applying{Restart: apply.RestartScopeOf(o.Restart, o.RestartChangedConfig), Recreate: o.Recreate, Cause: o.ChangeCause}.Items(objects)
	return carry(run, writer, items, pipeline)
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

func (o ApplyOptions) pruneScope(writer apply.Writer, c *kube.Cluster, m Manifest, objects []manifest.Object) (prune.Scope, error) {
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
