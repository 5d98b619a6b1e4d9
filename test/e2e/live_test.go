//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/term"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
	"github.com/rollout-watch/kubectl-rollout-watch/test/terminal"
)

// onTerminal is a command whose controlling terminal is a pseudo-terminal.
type onTerminal struct {
	*terminal.Terminal
	t       *testing.T
	command *lab.Command
	modes   term.State
}

func startOnTerminal(t *testing.T, command *lab.Command, environment ...string) onTerminal {
	t.Helper()
	run := onTerminal{Terminal: terminal.New(t, 80, 24), t: t, command: command.Env("TERM=xterm-256color").Env(environment...)}
	run.modes = run.currentModes()
	cmd := command.Cmd
	cmd.Stdout, cmd.Stderr = run.TTY, run.TTY
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return run
}

func (r onTerminal) currentModes() term.State {
	modes, err := term.GetState(int(r.TTY.Fd()))
	if err != nil {
		r.t.Fatal(err)
	}
	return *modes
}

// end waits for the exit code, and checks that the terminal is as it was found, with no frame left on it.
func (r onTerminal) end(code int, texts ...string) (raw string) {
	r.t.Helper()
	cmd := r.command.Cmd
	defer time.AfterFunc(lab.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the exit code tells
	if r.currentModes() != r.modes {
		r.t.Error("the terminal's modes were left changed")
	}
	text, raw := r.Finish()
	if got := cmd.ProcessState.ExitCode(); got != code || strings.Contains(text, " ready  ") {
		r.t.Errorf("want exit %d and no frame, got exit %d and:\n%s", code, got, text)
	}
	for _, want := range texts {
		if !strings.Contains(strings.ReplaceAll(text, "\n", ""), want) {
			r.t.Errorf("the terminal lacks %q:\n%s", want, text)
		}
	}
	return raw
}

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]+m`)

func TestLiveViewOfAManifestOnStdin(t *testing.T) {
	ns := lab.New(t)
	ns.Write("app.yaml", lab.YAML(lab.Deployment("web", lab.Gated(lab.Serve))))
	run := startOnTerminal(t, ns.Plugin("-f", "-").Stdin(ns.Read("app.yaml")))
	run.WaitFor("deployment.apps/web created", "deployment/web  "+strings.Repeat("▒", 24)+"  0/1 ready  1 updated  0 old")

	run.Resize(60, 12)
	run.WaitFor("deployment/web  " + strings.Repeat("▒", 18) + "  0/1 ready")
	run.Type("\r")
	run.Resize(100, 30)
	run.WaitFor("deployment/web  " + strings.Repeat("▒", 24) + "  0/1 ready")

	ns.OpenGate()
	if raw := run.end(0, `deployment "web" successfully rolled out`, "slowest pod web-"); !colourCode.MatchString(raw) {
		t.Error("there was no colour")
	}
}

func TestLiveViewOfAHeldFailureUntilCtrlC(t *testing.T) {
	ns := lab.New(t)
	web := lab.Deployment("web")
	web.Spec.Template.Spec.ServiceAccountName = "missing"
	run := startOnTerminal(t, ns.Plugin("-f", ns.Manifest(web), "--grace=10m"), "NO_COLOR=1")
	run.WaitFor("! deployment/web", "fails in 9m")
	run.Type("\x03")
	if raw := run.end(130, "interrupted"); colourCode.MatchString(raw) {
		t.Errorf("colour despite NO_COLOR: %q", raw)
	}
}

func TestLiveViewLeavesTheFailure(t *testing.T) {
	ns := lab.New(t)
	app := ns.Manifest(lab.Deployment("web", lab.Image(lab.NoSuchTag)))
	startOnTerminal(t, ns.Plugin("-f", app)).end(1, `error: deployment "web" failed`, "Next:")
	if raw := startOnTerminal(t, ns.Plugin("deploy/web"), "TERM=dumb").end(1, "Next:"); strings.Contains(raw, "\x1b") {
		t.Errorf("escape codes on a dumb terminal: %q", raw)
	}
}
