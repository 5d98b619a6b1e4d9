package plugin

import (
	"regexp"
	"strings"
	"testing"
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
