package plugin

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// asOperation completes a command that changes existing objects, with the flags that all of those share.
func (a *app) asOperation(cmd *cobra.Command, covers kindFilter, options *rollout.ChangeOptions, do operation) *cobra.Command {
	var flags clusterFlags
	flags.targets.addTo(cmd)
	addWriteFlags(cmd, options)
	addGuardFlags(cmd, options)
	flags.addTo(cmd)
	cmd.ValidArgsFunction = flags.connection.completeWorkloads(covers)
	cmd.Args = func(cmd *cobra.Command, _ []string) error {
		// kubectl lets -A win, which changes far more than whoever wrote the -n expects.
		if flags.targets.AllNamespaces && cmd.Flags().Changed("namespace") {
			return invalidf("give either -n or -A, not both")
		}
		return nil
	}
	cmd.RunE = a.onCluster(&flags, &options.Options, do)
	return cmd
}

func newRestartCommand(a *app) *cobra.Command {
	var options rollout.ChangeOptions
	cmd := &cobra.Command{
		Use:   "restart (TYPE/NAME... | [TYPE] -l SELECTOR | TYPE --all | -f FILE)",
		Short: "Replace a workload's pods, and watch the new ones roll out",
		Example: `  # Restart a Deployment
  kubectl rollout-watch restart deploy/web

  # Restart a tier, one workload at a time
  kubectl rollout-watch restart -l tier=web --sequential`,
	}
	addRevisionFlags(cmd, &options)
	return a.asOperation(cmd, kinds.Restartable, &options, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
		return rollout.Restart(ctx, config, selection, options)
	})
}

func newScaleCommand(a *app) *cobra.Command {
	var (
		options  rollout.ChangeOptions
		replicas *int
	)
	cmd := &cobra.Command{
		Use:   "scale (TYPE/NAME... | [TYPE] -l SELECTOR | TYPE --all | -f FILE) --replicas N",
		Short: "Set a workload's replica count, and wait until it has exactly those pods",
		Example: `  # Scale up, and wait until the new pods are available
  kubectl rollout-watch scale deploy/web --replicas 5

  # Stop a StatefulSet, and wait until its pods are gone
  kubectl rollout-watch scale sts/db --replicas 0`,
		PreRunE: func(*cobra.Command, []string) error {
			if replicas == nil {
				return invalidf("scale needs --replicas")
			}
			return nil
		},
	}
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		flags.Var(optionalCount(&replicas), "replicas", "How many pods each workload should have. Required.")
	})
	addRollbackFlag(cmd, &options)
	return a.asOperation(cmd, kinds.Scalable, &options, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
		return rollout.Scale(ctx, config, selection, *replicas, options)
	})
}

func newSetImageCommand(a *app) *cobra.Command {
	var options rollout.ChangeOptions
	cmd := &cobra.Command{
		Use:   "set-image (TYPE/NAME... | [TYPE] -l SELECTOR | TYPE --all | -f FILE) CONTAINER=IMAGE...",
		Short: "Change a workload's images, and watch it roll out",
		Example: `  # Change one container's image, and go back if that fails
  kubectl rollout-watch set-image deploy/web app=registry.example/app:v2 --rollback-on-failure

  # Change every container, init containers included
  kubectl rollout-watch set-image deploy/web '*=registry.example/app:v2'`,
	}
	addRevisionFlags(cmd, &options)
	return a.asOperation(cmd, kinds.Restartable, &options, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
		resources, images, err := splitImages(selection.Resources)
		if err != nil {
			return nil, err
		}
		selection.Resources = resources
		return rollout.SetImage(ctx, config, selection, images, options)
	})
}

// splitImages tells the CONTAINER=IMAGE arguments from those that name workloads.
func splitImages(args []string) (resources []string, images map[string]string, err error) {
	images = map[string]string{}
	for _, arg := range args {
		container, image, assigns := strings.Cut(arg, "=")
		switch earlier, repeated := images[container]; {
		case !assigns:
			resources = append(resources, arg)
		case repeated && earlier != image:
			return nil, nil, invalidf("container %q is given two images: %s and %s", container, earlier, image)
		default:
			images[container] = image
		}
	}
	return resources, images, nil
}

func newUndoCommand(a *app) *cobra.Command {
	var options rollout.UndoOptions
	cmd := &cobra.Command{
		Use:   "undo (TYPE/NAME... | [TYPE] -l SELECTOR | TYPE --all | -f FILE)",
		Short: "Take a workload back to an earlier revision, and watch it roll out",
		Example: `  # Go back to the revision before this one
  kubectl rollout-watch undo deploy/web

  # Go back to one that kubectl rollout history lists
  kubectl rollout-watch undo deploy/web --to-revision 4`,
	}
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		flags.Int64Var(&options.ToRevision, "to-revision", 0, "Go back to revision `N`. Default: the one before the newest.")
		flags.BoolVar(&options.ToLastGood, "to-last-good", false, "Go back to the revision that still has ready pods, however many have failed since.")
	})
	addRevisionFlags(cmd, &options.ChangeOptions)
	return a.asOperation(cmd, kinds.Restartable, &options.ChangeOptions, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
		return rollout.Undo(ctx, config, selection, options)
	})
}

func newDeleteCommand(a *app) *cobra.Command {
	var options rollout.DeleteOptions
	cmd := &cobra.Command{
		Use:   "delete (TYPE/NAME... | [TYPE] -l SELECTOR | TYPE --all | -f FILE | -k DIR)",
		Short: "Delete objects, and wait until they and their pods are gone",
		Example: `  # Delete a Deployment
  kubectl rollout-watch delete deploy/web

  # Delete whatever is left of a manifest
  kubectl rollout-watch delete -f app.yaml --ignore-not-found`,
	}
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		flags.BoolVar(&options.IgnoreNotFound, "ignore-not-found", false, "Count an object that does not exist as deleted. --all implies it.")
	})
	return a.asOperation(cmd, everyKind, &options.ChangeOptions, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
		return rollout.Delete(ctx, config, selection, options)
	})
}
