package plugin

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const parentPollInterval = 200 * time.Millisecond

// parentHelm is the Helm program that runs us as its plugin, if one does.
func parentHelm() string {
	if os.Getenv("HELM_PLUGIN_NAME") == "" {
		return ""
	}
	return os.Getenv("HELM_BIN")
}

// parentHelmArgs is the command line of that Helm, which keeps its global flags from a plugin. Only Linux shows it.
func parentHelmArgs() []string {
	if parentHelm() == "" {
		return nil
	}
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")[1:]
}

// skipVerifyFlag is a boolean, but before it starts a plugin, Helm removes it together with the word that follows.
const skipVerifyFlag = "--kube-insecure-skip-tls-verify"

// helmArgs gives the command line of the Helm form as it was typed, in the spelling that our flags take.
func helmArgs(args, parentArgs []string) []string {
	if len(args) == 0 || args[0] != "helm" {
		return args
	}
	// Our commands have Helm's global flags too, so they can take its whole command line.
	if at := slices.Index(parentArgs, os.Getenv("HELM_PLUGIN_NAME")); at >= 0 && slices.Contains(parentArgs, skipVerifyFlag) {
		args = slices.Concat([]string{"helm"}, parentArgs[:at], parentArgs[at+1:])
	}
	// Helm's --server-side needs a value. Ours may stand alone, so pflag takes a value only after "=".
	if at := slices.Index(args[:len(args)-1], "--server-side"); at >= 0 && slices.Contains([]string{"true", "false", "auto"}, args[at+1]) {
		args = slices.Concat(args[:at], []string{args[at] + "=" + args[at+1]}, args[at+2:])
	}
	return args
}

// mayHaveLostAWord is true where Helm may have removed a word after skipVerifyFlag, and its command line cannot be read.
func mayHaveLostAWord() bool {
	return parentHelm() != "" && os.Getenv("HELM_KUBEINSECURE_SKIP_TLS_VERIFY") == "true" && parentHelmArgs() == nil
}

// whileAttended ends the context when the terminal hangs up, or when the helm that started us dies. Helm forwards
// no signal to a plugin, so either would otherwise leave a release pending, or an upgrade running unseen.
func whileAttended(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	hangUps := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		select {
		case <-hangUps:
			cancel()
		case <-ctx.Done():
		}
	}()
	if os.Getenv("HELM_PLUGIN_NAME") != "" {
		go onExitOf(ctx, os.Getppid(), cancel)
	}
	return ctx, func() {
		signal.Stop(hangUps)
		cancel()
	}
}

func onExitOf(ctx context.Context, parent int, then func()) {
	if runtime.GOOS == "windows" {
		// An orphan keeps its parent's ID there, but any process can be waited for.
		if process, err := os.FindProcess(parent); err == nil {
			if _, err := process.Wait(); err == nil {
				then()
			}
		}
		return
	}
	for os.Getppid() == parent {
		select {
		case <-ctx.Done():
			return
		case <-time.After(parentPollInterval):
		}
	}
	then()
}
