// Command kubectl-rollout-watch is the kubectl and Helm plugin. kubectl finds it as kubectl-rollout_watch,
// and its tab completion as kubectl_complete-rollout_watch, which is a link to the same file.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the kubeconfig auth providers that kubectl has
	"k8s.io/klog/v2"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/plugin"
)

func main() {
	// What the Kubernetes libraries log is either reported in our own words, or noise.
	klog.SetLogger(logr.Discard())

	// A closed stdout must not kill an apply half way. Unlike signal.Ignore, this is not inherited by check commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)

	args := os.Args[1:]
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}

	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	os.Exit(plugin.Run(context.Background(), args, streams, signals))
}
