package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// connectionFlags are kubectl's. Each command adds its own, since the Helm commands must not inherit them.
type connectionFlags struct {
	config *genericclioptions.ConfigFlags
	// contextFlag is "context", or Helm's name for that flag.
	contextFlag string
}

func (f *connectionFlags) addTo(cmd *cobra.Command) {
	f.contextFlag = "context"
	f.config = genericclioptions.NewConfigFlags(true)
	addFlagGroup(cmd, groupConnection, f.config.AddFlags)
	f.complete(cmd)
	cmd.ValidArgsFunction = f.completeWorkloads(everyKind)
}

// connection is the cluster that the flags, the kubeconfig or the surrounding pod lead to.
type connection struct {
	config    *rest.Config
	context   string
	namespace string
	// namespaceGiven says that the namespace comes from -n, so that a manifest must not name another.
	namespaceGiven bool
}

func (f *connectionFlags) toConnection() (connection, error) {
	loader := f.config.ToRawKubeConfigLoader()
	kubeconfig, err := loader.RawConfig()
	if err != nil {
		return connection{}, invalidf("cannot read the kubeconfig: %s", kube.Reason(err))
	}
	c := connection{context: cmp.Or(*f.config.Context, kubeconfig.CurrentContext)}
	if c.context != "" && kubeconfig.Contexts[c.context] == nil {
		return connection{}, invalidf("the kubeconfig has no context %q%s", c.context, listContexts(kubeconfig))
	}
	if c.config, err = loader.ClientConfig(); err != nil && !clientcmd.IsEmptyConfig(err) {
		return connection{}, invalidf("cannot use the kubeconfig: %s", kube.Reason(err))
	}
	if err != nil || !f.namesServer(kubeconfig, c.context) {
		if c.config, err = f.withoutServer(c.config, kubeconfig, c.context); err != nil {
			return connection{}, err
		}
	}
	if c.namespace, c.namespaceGiven, err = loader.Namespace(); err != nil {
		return connection{}, invalidf("cannot use the kubeconfig: %s", kube.Reason(err))
	}
	return c, nil
}

// connect is for a question that comes before a run, or without one. It also returns the namespace.
func (f *connectionFlags) connect(ctx context.Context) (*kube.Cluster, string, error) {
	to, err := f.toConnection()
	if err != nil {
		return nil, "", err
	}
	c, err := kube.Connect(func() context.Context { return ctx }, to.config, func(string) {})
	return c, to.namespace, err
}

func (f *connectionFlags) namesServer(kubeconfig clientcmdapi.Config, contextName string) bool {
	name := *f.config.ClusterName
	if context := kubeconfig.Contexts[contextName]; context != nil {
		name = cmp.Or(name, context.Cluster)
	}
	cluster := kubeconfig.Clusters[name]
	inKubeconfig := cluster != nil && cluster.Server != ""
	return inKubeconfig || *f.config.APIServer != ""
}

// withoutServer uses the pod's credentials or fails, where client-go would try localhost:8080. It does that
// even in a pod, as soon as a flag such as --as or --request-timeout is given.
func (f *connectionFlags) withoutServer(fromFlags *rest.Config, kubeconfig clientcmdapi.Config, contextName string) (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	switch {
	case err == nil:
		fromFlags = cmp.Or(fromFlags, &rest.Config{})
		config.Timeout = fromFlags.Timeout
		config.Impersonate = fromFlags.Impersonate
		if fromFlags.BearerToken != "" {
			config.BearerToken = fromFlags.BearerToken
			config.BearerTokenFile = fromFlags.BearerTokenFile
		}
		return config, nil
	case contextName != "":
		return nil, invalidf("the kubeconfig names no server for context %q", contextName)
	case len(kubeconfig.Contexts) > 0:
		return nil, invalidf("the kubeconfig has no current context, so pass --%s%s", f.contextFlag, listContexts(kubeconfig))
	default:
		return nil, &progress.Error{Outcome: progress.Errored, Cause: progress.ClusterUnreachable, Err: errNoKubeconfig}
	}
}

var errNoKubeconfig = fmt.Errorf("no cluster is configured: set %s, pass --kubeconfig, or create ~/.kube/config", clientcmd.RecommendedConfigPathEnvVar)

func listContexts(kubeconfig clientcmdapi.Config) string {
	const most = 8
	names := slices.Sorted(maps.Keys(kubeconfig.Contexts))
	if len(names) == 0 {
		return ""
	}
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return " (it has " + strings.Join(names, ", ") + ")"
}

// repeatedContextWarning is empty unless the command line names several contexts, which looks like several deploys.
// The last one wins, as in kubectl.
func repeatedContextWarning(cmd *cobra.Command, args []string) string {
	contextFlag := cmp.Or(cmd.Flags().Lookup("kube-context"), cmd.Flags().Lookup("context"))
	flags := lenientFlags()
	flags.AddFlagSet(cmd.Flags())
	var ignored []string
	// ParseAll sets no flag. What it has found before a mistake still counts.
	_ = flags.ParseAll(slices.Concat(parentHelmArgs(), args), func(flag *pflag.Flag, name string) error {
		if flag == contextFlag && name != flag.Value.String() && !slices.Contains(ignored, strconv.Quote(name)) {
			ignored = append(ignored, strconv.Quote(name))
		}
		return nil
	})
	if len(ignored) == 0 {
		return ""
	}
	return fmt.Sprintf("--%s is given more than once, and only %q is used, not %s; run the command once for each context",
		contextFlag.Name, contextFlag.Value, strings.Join(ignored, " or "))
}
