//go:build e2e

package api

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// TestInstall takes each way in that the manual describes, by its commands. They share one release, since building it is slow.
func TestInstall(t *testing.T) {
	t.Parallel()
	p := publish(t)
	t.Run("reproducible", p.reproducible)
	t.Run("krew", p.krew)
	t.Run("script", p.script)
	t.Run("script without a release", p.scriptWithoutRelease)
	t.Run("action", p.action)
	t.Run("make", p.makeInstall)
	t.Run("go", p.goInstall)
	for helm, flags := range map[string]string{"helm3": "", "helm": "--verify=false"} {
		t.Run(helm+" archive", func(t *testing.T) { p.helmArchive(t, helm, flags) })
		t.Run(helm+" directory", func(t *testing.T) { p.helmDirectory(t, helm) })
		t.Run(helm+" git", func(t *testing.T) { p.helmGit(t, helm, flags) })
	}
}

func (p published) reproducible(t *testing.T) {
	t.Parallel()
	clone := p.clone(t)
	p.makeDist(t, clone, "077")
	onHost(t, clone, "diff", "-r", "dist", p.dist)
}

func (p published) krew(t *testing.T) {
	onHost(t, lab.Path(), "test/tools", "install", "krew")
	n := arrive(t, "~/.krew/bin", onHost(t, lab.Path(), "test/tools", "path", "krew"))
	manifest := filepath.Join(p.dist, "rollout-watch.yaml")
	n.sh(`validate-krew-manifest -manifest "$1"`, manifest).WantExit(0)
	n.sh(`cd "$1"; `+p.manual.command(t, "^kubectl krew install"), p.dist).WantExit(0)
	n.rollOut()
	// Krew uninstalls nothing until it has an index. An empty one spares it the network.
	n.sh(`git init --quiet ~/.krew/index/default; kubectl krew uninstall rollout-watch`).WantExit(0)
	n.wantNoPlugin()
}

func (p published) script(t *testing.T) {
	n := arrive(t, "~/.local/bin")
	script := filepath.Join(p.dist, "install.sh")
	n.sh(p.manual.fromRepository(t, "^curl"), p.url).WantExit(0).WantStderr("downloading " + kubectlArchive).WantNoOutput("PATH")
	n.sh("kubectl __complete rollout-watch rest").WantStdout("^restart")

	binary := filepath.Join(n.home, ".local/bin/kubectl-rollout_watch")
	before, err := os.Stat(binary)
	installCheck(t, err)
	n.sh(`sh "$1" --repository "$2/tampered"`, script, p.url).WantExit(1).WantStderr("checksum mismatch").WantNoOutput("building")
	n.sh(`sh "$1" --version 9.9.9`, script).WantExit(1).WantStderr("found no release", "cannot clone")
	n.sh(`sh "$1" --prefix`, script).WantExit(2).WantStderr("--prefix needs a value")
	uname := n.Write("other/uname", "#!/bin/sh\ncase $1 in -s) echo Darwin ;; -m) echo riscv64 ;; esac\n")
	n.sh(`PATH="$2:$PATH" sh "$1"`, script, filepath.Dir(uname)).WantExit(1).WantStderr("no release for darwin/riscv64")
	if after, err := os.Stat(binary); err != nil || !os.SameFile(before, after) {
		t.Fatalf("a failed install replaced the binary (%v)", err)
	}
	n.wantFiles(".local/bin", "kubectl-rollout_watch", "kubectl_complete-rollout_watch")
	n.rollOut()

	n.sh(`sh "$1" --prefix ~/opt --version "$2"`, script, releaseVersion).WantExit(0).WantStderr("opt/bin is not on PATH")
	n.sh(`sh "$1" --uninstall; sh "$1" --uninstall --prefix ~/opt`, script).WantExit(0)
	n.wantFiles(".local/bin")
	n.wantFiles("opt/bin")
}

func (p published) scriptWithoutRelease(t *testing.T) {
	n := arrive(t, "~/.local/bin")
	n.sh(`sh -s -- --repository "file://$1" <"$1/install.sh"`, p.source).WantExit(0).WantStderr("found no release", "building from source")
	n.rollOut()
	n.sh(`sh "$1/install.sh" --uninstall`, p.source).WantExit(0)
	n.wantFiles(".local/bin")
}

func (p published) makeInstall(t *testing.T) {
	n := arrive(t, "~/.local/bin")
	n.sh(p.manual.command(t, "^git clone")+"\n"+p.manual.command(t, "^make install"), "file://"+p.source).WantExit(0)
	clone := filepath.Join(n.Dir, "kubectl-rollout-watch")
	n.sh(`cd "$1"; echo broken >>cmd/kubectl-rollout-watch/main.go; make install`, clone).WantExit(2).WantStderr("the build failed")
	n.rollOut()
	n.sh(`cd "$1"; `+p.manual.command(t, "^make uninstall"), clone).WantExit(0)
	n.wantFiles(".local/bin")
}

func (p published) goInstall(t *testing.T) {
	n := arrive(t, "~/go/bin")
	n.sh(`cd "$1"; `+p.manual.command(t, "^go install"), p.clone(t)).WantExit(0)
	n.wantVersion("kubectl-rollout-watch", "v"+releaseVersion)
	n.wantNoPlugin()

	n.sh(p.manual.command(t, "^ln -s")).WantExit(0)
	n.rollOut()
	n.sh(`rm ~/go/bin/kubectl-rollout[-_]watch`).WantExit(0)
	n.wantFiles("go/bin")
}

func (p published) helmArchive(t *testing.T, helm, flags string) {
	n := arrive(t)
	n.sh(underHelm(helm, p.manual.fromRepository(t, `^helm plugin install .*\.tgz$`))+" "+flags, p.url).WantExit(0)
	n.sh(helm + " plugin list").WantStdout(`^rollout-watch\s+` + releaseVersion)
	p.useAndUninstall(n, helm)
}

// helmDirectory installs a tagged checkout, for which the hook downloads the release from the checkout's origin.
func (p published) helmDirectory(t *testing.T, helm string) {
	n := arrive(t)
	clone := p.clone(t)
	onHost(t, clone, "git", "remote", "set-url", "origin", p.url)
	n.sh(`cd "$1"; `+underHelm(helm, p.manual.command(t, `^helm plugin install \.$`)), clone).WantExit(0).WantOutput("downloading " + kubectlArchive)
	n.sh(`ROLLOUT_WATCH_HELM=$1 "$($1 rollout-watch helmfile-binary)" upgrade --help`, helm).WantExit(0).WantStdout("helm rollout-watch upgrade")
	p.useAndUninstall(n, helm)

	n.sh(`export HELM_PLUGINS=~/plugins; mkdir "$HELM_PLUGINS"
		$1 plugin install "$2" && $1 rollout-watch version && $1 plugin uninstall rollout-watch`, helm, clone).WantExit(0)
}

// helmGit installs from a repository without releases, for which the hook builds.
func (p published) helmGit(t *testing.T, helm, flags string) {
	n := arrive(t)
	origin := p.clone(t)
	n.sh(underHelm(helm, p.manual.fromRepository(t, `^helm plugin install \$repository$`))+" "+flags, "file://"+origin).
		WantExit(0).WantOutput("building from source")
	n.wantVersion(helm+" rollout-watch", "v"+releaseVersion)
	commitAs(t, origin, "v1.2.4")
	n.sh(helm + " plugin update rollout-watch").WantExit(0)
	n.wantVersion(helm+" rollout-watch", "v1.2.4")
	p.useAndUninstall(n, helm)
}

func (p published) useAndUninstall(n *newcomer, helm string) {
	n.t.Helper()
	n.rollOutChart(helm)
	n.sh(underHelm(helm, p.manual.command(n.t, "^helm plugin uninstall"))).WantExit(0)
	n.sh(helm + " rollout-watch version").WantExit(1).WantStderr("unknown command")
}
