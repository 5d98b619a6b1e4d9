// Command bench measures speed and scale against kubectl and Helm on the test cluster, and checks the project's targets.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/test/workspace"
)

const usage = `Measures speed and scale against kubectl and Helm on the test cluster, and checks the project's targets.

    make bench ARGS='--only peers,startup --repeats 1'

Prints Markdown. The controllers are real and share the CPUs with the tools, so compare within one run, on a
quiet machine. Each figure is a median. Exits 1 if a target is missed.

`

var errMissed = errors.New("a target was missed")

type options struct {
	only        []string
	peers       []string
	plugin      string
	repeats     int
	deployments int
	unrelated   int
	replicas    int
	nodes       int
}

func main() {
	err := dispatch()
	if errors.Is(err, errMissed) {
		os.Exit(1)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
}

func dispatch() error {
	if len(os.Args) == 3 && os.Args[1] == stopwatchCommand {
		return stopwatch(os.Args[2])
	}
	if len(os.Args) == 2 && os.Args[1] == floorCommand {
		return deployBare(context.Background())
	}
	var o options
	pflag.StringSliceVar(&o.only, "only", partNames(), "the parts to run")
	pflag.StringSliceVar(&o.peers, "peers", []string{"kubectl", "helm3", "helm4"}, "the tools to compare with")
	pflag.StringVar(&o.plugin, "plugin", "", "the binary to measure (default: kubectl-rollout_watch on PATH)")
	pflag.IntVar(&o.repeats, "repeats", 3, "runs behind each median; short ones get more")
	pflag.IntVar(&o.deployments, "deployments", 200, "Deployments in one deploy; growth also runs ten times as many")
	pflag.IntVar(&o.unrelated, "noise", 5000, "unrelated pods")
	pflag.IntVar(&o.replicas, "replicas", 500, "pods of the large Deployment")
	pflag.IntVar(&o.nodes, "nodes", 20, "fake nodes, with room for 1,000 pods each")
	pflag.Usage = func() { fmt.Fprint(os.Stderr, usage, pflag.CommandLine.FlagUsages()) }
	pflag.Parse()
	if err := o.validate(pflag.Args()); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return o.run(ctx)
}

func (o options) validate(args []string) error {
	for _, name := range o.only {
		if !slices.Contains(partNames(), name) {
			return fmt.Errorf("no part is named %q; there are %s", name, strings.Join(partNames(), ", "))
		}
	}
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; choose parts with --only", args[0])
	case len(o.only) == 0:
		return errors.New("--only names no part")
	case slices.Contains(o.peers, ours.Name), slices.Contains(o.peers, oursForHelm.Name):
		return fmt.Errorf("both forms of %s are always measured, and are no peers", ours.Name)
	case min(o.repeats, o.deployments, o.unrelated, o.nodes) < 1:
		return errors.New("--repeats, --deployments, --noise and --nodes must be at least 1")
	case o.replicas < 10:
		return errors.New("--replicas must be at least 10, since a tenth is measured too")
	}
	return nil
}

func (o options) run(ctx context.Context) error {
	b, err := o.newBench(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%d cores; median of %d; output in %s\n\n", runtime.NumCPU(), o.repeats, b.out)
	printSampleHeader()
	runParts := func() error {
		for _, name := range o.only {
			began := time.Now()
			if err := parts[slices.Index(partNames(), name)].run(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Fprintf(os.Stderr, "bench: %s took %s\n", name, time.Since(began).Round(time.Second))
		}
		return nil
	}
	if slices.ContainsFunc(o.only, func(name string) bool { return name != "distant" && name != "objects" }) {
		err = b.withFakeNodes(ctx, runParts)
	} else {
		err = runParts()
	}
	// What was measured before an error is still worth having.
	b.targets.print()
	if err == nil && b.targets.missed() {
		return errMissed
	}
	return err
}

func (o options) newBench(ctx context.Context) (*bench, error) {
	b := &bench{options: o, measured: map[measurement]steps{}}
	var err error
	if b.rivals, err = workspace.Tools(o.peers); err != nil {
		return nil, err
	}
	if b.cluster, err = workspace.FindCluster(ctx); err != nil {
		return nil, err
	}
	if b.api, err = connect(b.cluster.Server, b.cluster.CAFile, b.cluster.Token(workspace.Admin)); err != nil {
		return nil, err
	}
	if b.out, err = os.MkdirTemp("", "bench-"); err != nil {
		return nil, err
	}
	return b, b.cluster.UsePlugin(o.plugin, b.out)
}
