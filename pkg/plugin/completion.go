package plugin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

// completionLimit is how long a press of Tab may wait for the cluster.
const completionLimit = 3 * time.Second

var workloadKinds = kinds.Where((*kinds.Kind).IsListed)

// workloadKind finds a built-in workload by its singular, plural or short name. It is nil for any other word.
func workloadKind(word string) *kinds.Kind {
	for _, kind := range workloadKinds {
		if word != "" && slices.Contains([]string{strings.ToLower(kind.Kind), kind.Resource.Resource, kind.ShortName}, strings.ToLower(word)) {
			return kind
		}
	}
	return nil
}

// kindFilter says which kinds a command works on.
type kindFilter func(schema.GroupKind) bool

func everyKind(schema.GroupKind) bool { return true }

// takes reports whether the command works on a type as it was typed, which may have a group.
func (covers kindFilter) takes(typeName string) bool {
	word, _, _ := strings.Cut(typeName, ".")
	if kind := workloadKind(word); kind != nil {
		return covers(kind.GroupKind)
	}
	return covers(schema.GroupKind{Kind: typeName})
}

// completeFlag offers those of the candidates that begin with what has been typed.
func completeFlag(cmd *cobra.Command, name string, candidates func(context.Context) []string) {
	// This fails only for a flag that is not there or has a completion already, and neither matters.
	_ = cmd.RegisterFlagCompletionFunc(name, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return beginningWith(typed, candidates(cmd.Context())), cobra.ShellCompDirectiveNoFileComp
	})
}

func beginningWith(typed string, candidates []string) []string {
	return slices.DeleteFunc(slices.Clone(candidates), func(candidate string) bool { return !strings.HasPrefix(candidate, typed) })
}

// complete offers the kubeconfig's names and the cluster's namespaces for those of the flags that the command has.
func (f *connectionFlags) complete(cmd *cobra.Command) {
	kubeconfig := func() clientcmdapi.Config {
		config, _ := f.config.ToRawKubeConfigLoader().RawConfig()
		return config
	}
	completeFlag(cmd, f.contextFlag, func(context.Context) []string { return slices.Sorted(maps.Keys(kubeconfig().Contexts)) })
	completeFlag(cmd, "cluster", func(context.Context) []string { return slices.Sorted(maps.Keys(kubeconfig().Clusters)) })
	completeFlag(cmd, "user", func(context.Context) []string { return slices.Sorted(maps.Keys(kubeconfig().AuthInfos)) })
	completeFlag(cmd, "namespace", func(ctx context.Context) []string { return f.namesOf(ctx, "namespaces") })
}

func (f *connectionFlags) completeWorkloads(covers kindFilter) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var candidates []string
		directive := cobra.ShellCompDirectiveNoFileComp
		typeName, _, paired := strings.Cut(typed, "/")
		switch {
		case cmd.Flags().Changed("filename") || cmd.Flags().Changed("kustomize"):
		case len(args) > 0 && !strings.Contains(args[0], "/"):
			if covers.takes(args[0]) {
				candidates = f.namesOf(cmd.Context(), args[0])
			}
		case paired && covers.takes(typeName):
			for _, name := range f.namesOf(cmd.Context(), typeName) {
				candidates = append(candidates, typeName+"/"+name)
			}
		default:
			for _, kind := range workloadKinds {
				if covers(kind.GroupKind) {
					candidates = append(candidates, strings.ToLower(kind.Kind)+"/")
				}
			}
			if candidates = beginningWith(typed, candidates); len(candidates) > 0 {
				directive |= cobra.ShellCompDirectiveNoSpace
			}
		}
		return slices.DeleteFunc(beginningWith(typed, candidates), func(candidate string) bool { return slices.Contains(args, candidate) }), directive
	}
}

func (f *connectionFlags) namesOf(ctx context.Context, typeName string) (names []string) {
	for _, object := range f.list(ctx, typeName, "") {
		names = append(names, object.Name)
	}
	return names
}

// list finds nothing if anything goes wrong: there is no place for an error in the middle of a command line.
func (f *connectionFlags) list(ctx context.Context, typeName, selector string) []metav1.PartialObjectMetadata {
	ctx, cancel := context.WithTimeout(ctx, completionLimit)
	defer cancel()
	c, namespace, err := f.connect(ctx)
	if err != nil {
		return nil
	}
	defer c.Close()
	mapping, err := c.MappingOf(typeName)
	if err != nil {
		return nil
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	client, err := metadata.NewForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return nil
	}
	list, err := client.Resource(mapping.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil
	}
	return list.Items
}
