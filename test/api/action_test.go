//go:build e2e

package api

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
	"github.com/rollout-watch/kubectl-rollout-watch/test/schema"
)

func TestActionOutputs(t *testing.T) {
	j := newJob(t, serveScriptReleases(t), "shop/plugin")
	j.Write("deploy/app.yaml", lab.YAML(lab.Deployment("web", lab.Idle())))

	j.use("args=diff -f deploy/app.yaml --exit-code").WantExit(7)
	j.wantOutputs("succeeded", "", "7")

	run := j.use("args=-f app.yaml -o json --report json=own.json --", "working-directory=deploy").WantExit(0)
	j.wantOutputs("succeeded", "", "0")
	lab.FinalResult(run)
	result, err := os.ReadFile(j.output("result-file"))
	installCheck(t, err)
	if string(result) != j.Read("deploy/own.json") || schema.Result(t, string(result)).Action != "apply" {
		t.Errorf("the result file holds %s", result)
	}

	j.Write("base/kustomization.yaml", "resources: [refused.yaml]\n")
	j.Write("base/refused.yaml", "# It starts on the second line.\n"+lab.YAML(lab.Deployment("refused", lab.PodsRefused())))
	j.Write("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-\n")
	j.use("args=-k prod --grace 0").WantExit(1).WantStderr(`^::error file=base/refused.yaml,line=\d,title=deployment.apps/prod-refused`)
	j.wantOutputs("failed", "ReplicaFailure", "1")

	j.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	j.Write("chart/templates/app.yaml", lab.YAML(lab.Deployment("shop", lab.Idle())))
	j.use("args=helm upgrade --install shop ./chart").WantExit(0).WantStdout(`"shop" is unchecked`)
	j.wantOutputs("succeeded", "", "0")

	j.use("args=-f " + j.Manifest(lab.Deployment("slow")) + " --timeout 1s").WantExit(4)
	if outcome := j.output("outcome"); outcome != "timed-out" {
		t.Errorf("the outcome is %q", outcome)
	}

	for args, want := range map[string]string{
		"": "nothing to do", "--no-such-flag": "unknown flag", "-f gone.yaml": "does not exist", "-f deploy -n": "needs an argument", "-f 'a": "never closed",
	} {
		j.use("args=" + args).WantExit(2).WantStderr("^::error .*" + want)
		j.wantOutputs("invalid", "", "2")
	}

	j.use("args=version").WantExit(0).WantStdout("^rollout-watch ")
	j.wantOutputs("", "", "")
	folders := strings.Split(strings.TrimSpace(j.Read("path")), "\n")
	j.Command(filepath.Join(folders[len(folders)-1], "kubectl-rollout_watch"), "version").Run().WantExit(0)
}

func TestActionKeepsHostileTextAsText(t *testing.T) {
	j := newJob(t, serveScriptReleases(t), "shop/plugin")
	const text = "$(touch ran); `touch ran` * $HOME\noutcome=failed\n  \"outcome\": \"failed\",\n::warning::injected"
	app := j.Manifest(lab.Deployment("web", lab.Idle()))

	j.use("args=-f " + app + " --change-cause '" + text + "'").WantExit(0)
	if got := j.Get("deployment/web", `{.metadata.annotations.kubernetes\.io/change-cause}`); got != text {
		t.Errorf("the cluster got %q", got)
	}
	// The message of the result quotes the name of the missing file.
	j.use("args=--health-rules '" + text + "' deploy/web").WantExit(2).WantStderr("injected").WantNoOutput(`^\s*::warning`)
	j.wantOutputs("invalid", "", "2")
	for _, input := range []string{"version", "repository"} {
		j.use("args=version", input+"="+text).WantExit(2).WantStderr("the input " + input + " must be").WantNoOutput("injected")
	}
	if _, err := os.Stat(filepath.Join(j.Dir, "ran")); err == nil {
		t.Error("an input was run")
	}
}

func TestActionSplitsArguments(t *testing.T) {
	j := newJob(t, serveScriptReleases(t), "shop/echo")
	for args, want := range map[string]string{
		"  -f\ta.yaml\r\n-q\n":                "<-f><a.yaml><-q>",
		"-f a \\\n  --set b\\\nc \\":          "<-f><a><--set><bc>",
		`'a b' "c d" e\ f g='h'"i" '' ""`:     "<a b><c d><e f><g=hi><><>",
		`"a\"b\\c\d\$" 'e\' "it's" \'`:        `<a"b\c\d$><e\><it's><'>`,
		"'a\n# b' \"c\nd\\\ne\"":              "<a\n# b><c\nde>",
		"# it's a comment\n-q #1\n  # too\na": "<-q><#1><a>",
		"$(id) `id`;id|id&id >a * ~ {a,b} $A": "<$(id)><`id`;id|id&id><>a><*><~><{a,b}><$A>",
		"Zoë '日本 語' \\é":                      "<Zoë><日本 語><é>",
	} {
		run := j.use("args=" + args).WantExit(0)
		if _, got, _ := strings.Cut(run.Stdout, "result.json>"); got != want {
			t.Errorf("%q became %q, want %q", args, got, want)
		}
	}
}

func TestActionPassesOnACancellation(t *testing.T) {
	j := newJob(t, serveScriptReleases(t), "shop/plugin")
	step := j.start("args=-f " + j.Manifest(lab.Deployment("web"))).WaitFor("Waiting for deployment")
	// The runner signals the step's first process, and not its group.
	installCheck(t, j.latest.Cmd.Process.Signal(syscall.SIGINT))
	j.finish(step).WantExit(130)
	j.wantOutputs("interrupted", "", "130")
}

func TestActionInstallsTheReleaseOrFails(t *testing.T) {
	server := serveScriptReleases(t)
	j := newJob(t, server, "shop/echo")
	j.ref = "main"
	for _, version := range []string{releaseVersion, "v" + releaseVersion, "latest"} {
		j.use("args=version", "version="+version).WantExit(0).WantStderr("downloading " + kubectlArchive).WantStdout("<version>")
	}
	j.ref = "v" + releaseVersion
	for input, want := range map[string]string{
		"repository=" + server + "/shop/tampered":   "checksum mismatch",
		"repository=" + server + "/shop/incomplete": "cannot download",
		"repository=" + server + "/shop/none":       "found no release",
		"version=v9.9.9":                            "found no release",
	} {
		j.use("args=-f app.yaml", input).WantExit(5).WantStderr(want, "^::error ").WantNoOutput("building", "<-f>")
		j.wantOutputs("error", "", "5")
	}
}

// The checkout has a small program in place of the plugin, which TestInstall builds with the same install.sh.
func TestActionBuildsItsCheckout(t *testing.T) {
	j := newJob(t, serveScriptReleases(t), "shop/echo")
	for _, name := range []string{"action.yml", "action/run", "action/outputs", "install.sh"} {
		content, err := os.ReadFile(lab.Path(name))
		installCheck(t, err)
		j.Write("checkout/"+name, string(content))
	}
	j.checkout = filepath.Dir(j.Write("checkout/go.mod", "module small\n"))
	j.Write("checkout/cmd/kubectl-rollout-watch/main.go", "package main\n\nfunc main() { println(\"from the checkout\") }\n")
	j.env = []string{"GOCACHE=" + onHost(t, lab.Path(), "go", "env", "GOCACHE")}

	j.use("args=version", "version=source").WantExit(0).WantCount(2, "^from the checkout").WantNoOutput("downloading")
	j.ref = "main"
	j.use("args=version").WantExit(0).WantCount(2, "^from the checkout").WantNoOutput("downloading")

	j.Write("checkout/cmd/kubectl-rollout-watch/main.go", "broken")
	j.use("args=version").WantExit(5).WantStderr("the build failed")
	j.wantOutputs("error", "", "5")
}

// action installs the real release, with no Go that works.
func (p published) action(t *testing.T) {
	j := newJob(t, p.url, "")
	j.env = []string{"GOROOT=/nowhere"}
	j.use("args=-f "+j.Manifest(lab.Deployment("web", lab.Idle())), "repository="+p.url).WantExit(0).WantStderr("installed rollout-watch v" + releaseVersion)
	j.wantOutputs("succeeded", "", "0")
}
