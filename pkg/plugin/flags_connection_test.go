package plugin

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/test/schema"
)

const twoContexts = "contexts: [{name: staging, context: {cluster: gone}}, {name: prod, context: {cluster: gone}}]\n"

func TestEveryCommandWarnsOfASecondContext(t *testing.T) {
	withoutCluster(t)
	writeFile(t, os.Getenv("KUBECONFIG"), twoContexts)
	for _, line := range []string{
		"-f a.yaml", "deploy/web", "diff -f a.yaml", "status deploy/web", "restart deploy/web", "scale deploy/web --replicas 1",
		"set-image deploy/web app=a", "undo deploy/web", "delete deploy/web",
		"helm shop", "helm check shop", "helm upgrade shop chart", "helm diff shop chart", "helm rollback shop", "helm uninstall shop",
	} {
		flag := "--context"
		if strings.HasPrefix(line, "helm") {
			flag = "--kube-context"
		}
		_, _, stderr := runLine(t, append(strings.Fields(line), flag, "staging", flag+"=prod")...)
		warned := strings.HasPrefix(stderr, "Warning: "+flag+` is given more than once, and only "prod" is used, not "staging";`)
		if lastWon := strings.Contains(stderr, `no server for context "prod"`); !warned || !lastWon {
			t.Errorf("%s: %q", line, stderr)
		}
	}
}

func TestOnlyDifferentContextsAreWarnedOf(t *testing.T) {
	withoutCluster(t)
	writeFile(t, os.Getenv("KUBECONFIG"), twoContexts)
	for flags, want := range map[string]bool{
		"--context prod":                                  false,
		"--context prod --context prod":                   false,
		"--context prod --skip --context=staging":         false,
		"--context prod --context staging --context prod": true,
	} {
		_, stdout, _ := runLine(t, strings.Fields("deploy/web -o json "+flags)...)
		warned := slices.ContainsFunc(schema.Events(t, stdout), func(event progress.Event) bool { return event.Type == progress.EventWarning })
		if warned != want {
			t.Errorf("%s: %s", flags, stdout)
		}
	}
}
