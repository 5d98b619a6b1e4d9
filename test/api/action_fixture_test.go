//go:build e2e

package api

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// actionFile is the part of action.yml that a runner acts on.
type actionFile struct {
	Inputs  map[string]struct{ Default string }
	Outputs map[string]struct{ Value string }
	Runs    struct{ Steps []actionStep }
}

type actionStep struct {
	ID, If, Run      string
	WorkingDirectory string `json:"working-directory"`
	Env              map[string]string
}

// job runs the steps of action.yml as GitHub's runner would, but against a loopback server in place of GitHub.
type job struct {
	*lab.Namespace
	t *testing.T
	// checkout, repository and ref are what "uses" names.
	checkout, server, repository, ref string
	env                               []string
	action                            actionFile
	// values are those of the expressions, such as "inputs.args".
	values map[string]string
	// latest is the step that was started last.
	latest *lab.Command
}

func newJob(t *testing.T, server, repository string) *job {
	return &job{Namespace: lab.New(t), t: t, checkout: lab.Path(), server: server, repository: repository, ref: "v" + releaseVersion}
}

// use runs the Action with these inputs, each written NAME=value.
func (j *job) use(inputs ...string) *lab.Result {
	j.t.Helper()
	return j.finish(j.start(inputs...))
}

func (j *job) start(inputs ...string) *lab.Process {
	j.t.Helper()
	content, err := os.ReadFile(filepath.Join(j.checkout, "action.yml"))
	installCheck(j.t, err)
	installCheck(j.t, yaml.Unmarshal(content, &j.action))
	j.values = map[string]string{"github.action_ref": j.ref, "github.action_repository": j.repository}
	for name, input := range j.action.Inputs {
		j.values["inputs."+name] = input.Default
	}
	for _, input := range inputs {
		name, value, _ := strings.Cut(input, "=")
		j.values["inputs."+name] = value
	}
	return j.startStep(j.action.Runs.Steps[0])
}

// finish waits for the first step, runs the others, and returns how the first ended.
func (j *job) finish(first *lab.Process) *lab.Result {
	j.t.Helper()
	result := first.Wait()
	j.readOutputs(j.action.Runs.Steps[0])
	for _, step := range j.action.Runs.Steps[1:] {
		if result.Code == 0 || step.If == "always()" {
			j.startStep(step).Wait().WantExit(0)
			j.readOutputs(step)
		}
	}
	return result
}

func (j *job) startStep(step actionStep) *lab.Process {
	j.t.Helper()
	if strings.Contains(step.Run, "${{") {
		j.t.Fatalf("the step %q turns an expression into shell code", step.ID)
	}
	output := j.Write("runner's files/"+step.ID+".output", "")
	command := j.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", j.Write("runner's files/step", step.Run)).Env(j.env...).Env(
		"GITHUB_ACTIONS=true", "GITHUB_ACTION_PATH="+j.checkout, "GITHUB_SERVER_URL="+j.server, "GITHUB_WORKSPACE="+j.Dir,
		"GITHUB_OUTPUT="+output, "GITHUB_PATH="+filepath.Join(j.Dir, "path"), "RUNNER_TEMP="+filepath.Dir(output))
	for name, value := range step.Env {
		command.Env(name + "=" + j.evaluate(value))
	}
	command.Cmd.Dir = filepath.Join(j.Dir, j.evaluate(step.WorkingDirectory))
	j.latest = command
	return command.Start()
}

func (j *job) readOutputs(step actionStep) {
	j.t.Helper()
	for line := range strings.Lines(j.Read("runner's files/" + step.ID + ".output")) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		key := "steps." + step.ID + ".outputs." + name
		_, declared := j.action.Outputs[name]
		if _, repeated := j.values[key]; repeated || !declared {
			j.t.Fatalf("the step %q wrote the stray output %q", step.ID, line)
		}
		j.values[key] = value
	}
}

var actionExpression = regexp.MustCompile(`\$\{\{ (.+?) \}\}`)

// evaluate knows names and "||", which is all that action.yml uses.
func (j *job) evaluate(text string) string {
	return actionExpression.ReplaceAllStringFunc(text, func(expression string) string {
		for name := range strings.SplitSeq(actionExpression.FindStringSubmatch(expression)[1], " || ") {
			if value := j.values[name]; value != "" {
				return value
			}
		}
		return ""
	})
}

func (j *job) output(name string) string { return j.evaluate(j.action.Outputs[name].Value) }

func (j *job) wantOutputs(outcome, cause, exitCode string) {
	j.t.Helper()
	got := [...]string{j.output("outcome"), j.output("cause"), j.output("exit-code")}
	if want := [...]string{outcome, cause, exitCode}; got != want {
		j.t.Fatalf("the outcome, cause and exit code are %q, want %q", got, want)
	}
}

// serveScriptReleases has a repository for each case. Their binaries are scripts, which spares the tests a link.
func serveScriptReleases(t *testing.T) (url string) {
	plugin := scriptArchive(t, `exec '`+lab.Binary()+`' "$@"`)
	echo := scriptArchive(t, `printf '<%s>' "$@"`)
	routes := http.NewServeMux()
	for repository, release := range map[string]struct{ listed, served []byte }{
		"shop/plugin": {plugin, plugin}, "shop/echo": {echo, echo}, "shop/tampered": {plugin, echo}, "shop/incomplete": {plugin, nil},
	} {
		for _, folder := range []string{"/releases/download/v" + releaseVersion + "/", "/releases/latest/download/"} {
			routes.HandleFunc("/"+repository+folder+"checksums.txt", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(release.listed), kubectlArchive)
			})
			if release.served != nil {
				routes.HandleFunc("/"+repository+folder+kubectlArchive, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(release.served) })
			}
		}
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func scriptArchive(t *testing.T, line string) []byte {
	script := []byte("#!/bin/sh\n" + line + "\n")
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	installCheck(t, files.WriteHeader(&tar.Header{Name: "kubectl-rollout_watch", Mode: 0o755, Size: int64(len(script))}))
	_, err := files.Write(script)
	installCheck(t, err)
	installCheck(t, files.Close())
	installCheck(t, compressed.Close())
	return archive.Bytes()
}
