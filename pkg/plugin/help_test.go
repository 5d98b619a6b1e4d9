package plugin

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEveryHelpStartsWithExamplesAsTyped(t *testing.T) {
	withoutCluster(t)
	firstHeading := regexp.MustCompile(`(?m)^[A-Z].*:$`)
	for _, cmd := range allCommands(newRootCommand(&app{})) {
		args := append(strings.Fields(strings.TrimPrefix(cmd.CommandPath(), kubectlName)), "--help")
		code, help, _ := runLine(t, args...)
		if code != 0 || firstHeading.FindString(help) != "Examples:" || !strings.Contains(help, "Usage:\n  "+cmd.CommandPath()+" ") ||
			strings.Contains(help, helmName) || strings.Contains(help, "tls-server-name") {
			t.Errorf("%s: exit %d\n%s", args, code, help)
		}
	}
}

var listedFlag = regexp.MustCompile(`(?m)^  (?:-\w, |    )--[\w-]+`)

func TestHelpShowsADozenFlagsAndHelpAllShowsEveryOne(t *testing.T) {
	for _, pluginName := range []string{"", "rollout-watch"} {
		withoutCluster(t)
		t.Setenv("HELM_PLUGIN_NAME", pluginName)
		for _, cmd := range allCommands(newRootCommand(&app{})) {
			path := subcommandPath(cmd)
			_, short, _ := runLine(t, strings.Fields(path+" --help")...)
			code, full, _ := runLine(t, strings.Fields(path+" --help-all")...)
			shown, all := len(listedFlag.FindAllString(short, -1)), len(listedFlag.FindAllString(full, -1))
			pointer := fmt.Sprintf(`Use "%s --help-all" for these and the %d other flags.`, typedPath(cmd), all-shown)
			if code != 0 || shown < min(1, all) || shown > 12 || strings.Contains(short, pointer) != (shown < all) {
				t.Errorf("%q: exit %d, and %d of %d flags:\n%s", path, code, shown, all, short)
			}
			unwrapped := strings.Join(strings.Fields(full), " ")
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				syntax, meaning := describeFlag(flag)
				if !flag.Hidden && flag.Name != "help" && flag.Name != helpAllFlag && !strings.Contains(unwrapped, syntax+" "+meaning) {
					t.Errorf("%q: --help-all lacks %s", path, syntax)
				}
			})
		}
	}
}

func TestHelpAllShowsNoToken(t *testing.T) {
	withoutCluster(t)
	t.Setenv("HELM_KUBETOKEN", "marker")
	for _, line := range []string{"--token=marker --help-all", "helm upgrade --password=marker --help-all"} {
		if code, help, _ := runLine(t, strings.Fields(line)...); code != 0 || !strings.Contains(help, "token STRING") || strings.Contains(help, "marker") {
			t.Errorf("%s: exit %d\n%s", line, code, help)
		}
	}
}

// The help shows the short description apart from the rest, so a paragraph that holds both would be left ragged.
func TestNoWrappedParagraphStartsWithTheShortDescription(t *testing.T) {
	for _, cmd := range allCommands(newRootCommand(&app{})) {
		if first, _, _ := strings.Cut(cmd.Long, "\n\n"); strings.HasPrefix(first, cmd.Short) && strings.Contains(first, "\n") {
			t.Errorf("%s:\n%s", cmd.CommandPath(), first)
		}
	}
}

func TestCompletionWithoutACluster(t *testing.T) {
	withoutCluster(t)
	for line, want := range map[string]string{
		"stat":                  "status\t",
		"dep":                   "deployment/\n:6\n",
		"status --stall":        "--stall-timeout\t",
		"undo --help-a":         "--help-all\t",
		"-o j":                  "json\n:4\n",
		"-f a.yaml --dry-run=s": "server\n:4\n",
		"restart d":             "deployment/\ndaemonset/\n:6\n",
		"restart j":             ":4\n",
		"scale d":               "deployment/\n:6\n",
		"scale r":               "replicaset/\n:6\n",
		"undo r":                ":4\n",
		"set-image p":           ":4\n",
		"delete j":              "job/\n:6\n",
		"deploy/w":              ":4\n",
	} {
		code, stdout, stderr := runLine(t, strings.Fields("__complete "+line)...)
		if code != 0 || !strings.HasPrefix(stdout, want) || stderr != "" {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; want %q", line, code, stdout, stderr, want)
		}
	}
}
