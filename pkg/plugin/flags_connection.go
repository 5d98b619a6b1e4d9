package plugin

import (
	"cmp"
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
	// contextFlag is set where that flag is not called --context.
	contextFlag string
}

func (f *connectionFlags) addTo(cmd *cobra.Command) {
	f.config = genericclioptions.NewConfigFlags(true)
	addFlagGroup(cmd, groupConnection, f.config.AddFlags)
	rememberContexts(cmd, "context")
	f.complete(cmd)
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
	case err == nil && fromFlags != nil:
		config.Timeout = fromFlags.Timeout
		config.Impersonate = fromFlags.Impersonate
		if fromFlags.BearerToken != "" {
			config.BearerToken = fromFlags.BearerToken
			config.BearerTokenFile = fromFlags.BearerTokenFile
		}
		return config, nil
	case err == nil:
		return config, nil
	case contextName != "":
		return nil, invalidf("the kubeconfig names no server for context %q", contextName)
	case len(kubeconfig.Contexts) > 0:
		return nil, invalidf("the kubeconfig has no current context, so pass %s%s", cmp.Or(f.contextFlag, "--context"), listContexts(kubeconfig))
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

// contextValue is the flag that names a context. The last value wins, as in kubectl, but the others are remembered.
type contextValue struct {
	pflag.Value
	given []string
}

func (v *contextValue) Set(name string) error {
	v.given = append(v.given, name)
	return v.Value.Set(name)
}

func rememberContexts(cmd *cobra.Command, flagName string) {
	flag := cmd.Flags().Lookup(flagName)
	flag.Value = &contextValue{Value: flag.Value}
}

// repeatedContextWarning is empty unless the command line names several contexts, which looks like several deploys.
func repeatedContextWarning(cmd *cobra.Command) (warning string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, isContext := flag.Value.(*contextValue)
		if !isContext {
			return
		}
		used := value.String()
		var ignored []string
		for _, name := range slices.Concat(valuesOf(flag.Name, parentHelmArgs()), value.given) {
			if quoted := strconv.Quote(name); name != used && !slices.Contains(ignored, quoted) {
				ignored = append(ignored, quoted)
			}
		}
		if len(ignored) > 0 {
			warning = fmt.Sprintf("--%s is given more than once, and only %q is used, not %s; run the command once for each context",
				flag.Name, used, strings.Join(ignored, " or "))
		}
	})
	return warning
}

// valuesOf finds a flag's values in another program's command line.
func valuesOf(flagName string, args []string) []string {
	flags := lenientFlags()
	values := flags.StringArray(flagName, nil, "")
	_ = flags.Parse(args) // What was found before a mistake still counts.
	return *values
}
