package plugin

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite docs/flags.md and testdata/commands.txt")

const (
	regenerate         = "go test ./pkg/plugin -run TestFlagReference -update"
	mostReferenceWords = 800
)

func TestFlagReference(t *testing.T) {
	t.Setenv("HELM_PLUGIN_NAME", "rollout-watch")
	page := reference(newRootCommand(&app{}))
	wantCurrent(t, "../../docs/flags.md", page)
	if words := len(strings.Fields(page)); words > mostReferenceWords {
		t.Errorf("the page has %d words, and should have at most %d", words, mostReferenceWords)
	}
}

// The inventory is what test/released holds to the commands and flags that have been released.
func TestFlagReferenceInventory(t *testing.T) {
	// Some defaults come from the environment.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "HELM_") || strings.HasPrefix(name, "XDG_") || strings.HasPrefix(name, "KUBE") {
			t.Setenv(name, "") // so that it is restored
			os.Unsetenv(name)
		}
	}
	t.Setenv("HOME", "/HOME")
	wantCurrent(t, "testdata/commands.txt", strings.Join(inventory(newRootCommand(&app{})), "\n")+"\n")
}

func wantCurrent(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(got), "\r\n", "\n"), want); diff != "" {
		t.Errorf("%s is stale; run %s (-file +commands):\n%s", path, regenerate, diff)
	}
}

// inventory has a line for each thing that a script can rely on, hidden commands and flags included.
// A shorthand has a line of its own, so that giving a flag one is an addition.
func inventory(cmd *cobra.Command) []string {
	path := strings.TrimSpace("rollout-watch" + strings.TrimPrefix(cmd.CommandPath(), cmd.Root().CommandPath()))
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" alias="+alias)
	}
	cmd.InitDefaultHelpFlag()
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s type=%s default=%q bare=%q", path, flag.Name, flag.Value.Type(), flag.DefValue, flag.NoOptDefVal))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s shorthand=%s", path, flag.Name, flag.Shorthand))
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, inventory(sub)...)
	}
	return lines
}

func allCommands(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, sub := range visibleCommands(cmd) {
		commands = append(commands, allCommands(sub)...)
	}
	return commands
}
