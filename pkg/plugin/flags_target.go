package plugin

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

const groupTargets = "Choosing objects"

// targetFlags choose objects, together with a command's TYPE/NAME arguments.
type targetFlags struct {
	files     []string
	recursive bool
	kustomize string
	selector  string
}

func (f *targetFlags) addTo(cmd *cobra.Command) {
	addFlagGroup(cmd, groupTargets, func(flags *pflag.FlagSet) {
		flags.StringSliceVarP(&f.files, "filename", "f", nil, "A manifest: a `FILE`, a directory, a URL, or - for stdin. May be repeated.")
		flags.BoolVarP(&f.recursive, "recursive", "R", false, "Also read the directories inside those given to -f.")
		flags.StringVarP(&f.kustomize, "kustomize", "k", "", "Build the manifest from the kustomization in `DIR`.")
		flags.StringVarP(&f.selector, "selector", "l", "", "Only the objects whose labels match `SELECTOR`, as in tier=web,env!=test.")
		// Marking fails only for a flag that is not there.
		_ = cobra.MarkFlagFilename(flags, "filename", "yaml", "yml", "json")
		_ = cobra.MarkFlagDirname(flags, "kustomize")
	})
}

func (f *targetFlags) hasManifest() bool { return len(f.files) > 0 || f.kustomize != "" }

func (f *targetFlags) toManifest(stdin io.Reader, c connection) rollout.Manifest {
	return rollout.Manifest{
		Files:            f.files,
		Recursive:        f.recursive,
		Kustomize:        f.kustomize,
		Stdin:            stdin,
		Selector:         f.selector,
		EnforceNamespace: c.namespaceGiven,
	}
}

func (f *targetFlags) toSelection(args []string, stdin io.Reader, c connection) rollout.Selection {
	if f.hasManifest() {
		return rollout.Selection{Resources: args, Manifest: f.toManifest(stdin, c)}
	}
	return rollout.Selection{Resources: args, Selector: f.selector}
}
