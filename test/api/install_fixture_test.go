//go:build e2e

package api

import (
	"flag"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/docs"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

const (
	releaseVersion  = "1.2.3"
	releasePlatform = runtime.GOOS + "-" + runtime.GOARCH
	kubectlArchive  = "kubectl-rollout-watch-" + releaseVersion + "-" + releasePlatform + ".tar.gz"
	helmArchive     = "rollout-watch-" + releaseVersion + "-helm-" + releasePlatform + ".tgz"
)

// published is the project as users find it: a git repository, and a release of it on a loopback server.
type published struct {
	source, dist string
	// url has the layout of a repository on GitHub. Under url/tampered, the archives do not match their checksums.
	url string
	// manual has the commands that the tests type.
	manual *installManual
}

// installManual is the manual's commands for installing, with the test's release in place of the real one.
type installManual struct {
	commands []string
	typed    sync.Map
}

// readInstallManual fails the test at its end if a command was never typed.
func readInstallManual(t *testing.T) *installManual {
	m := &installManual{}
	ours := strings.NewReplacer("https://github.com/rollout-watch/kubectl-rollout-watch", `"$1"`,
		docs.Version(t, lab.Path()), releaseVersion, "linux-amd64", releasePlatform)
	for _, step := range docs.Steps(t, lab.Path(), docs.Installer) {
		command := ours.Replace(step.Script)
		if strings.Contains(command, "://") {
			t.Fatalf("%s: %q would leave this machine", step.Page, command)
		}
		m.commands = append(m.commands, command)
	}
	t.Cleanup(func() {
		filters := flag.Lookup("test.run").Value.String() + flag.Lookup("test.skip").Value.String()
		if someSubtests := strings.Contains(filters, "/"); someSubtests || t.Failed() {
			return
		}
		for _, command := range m.commands {
			if _, typed := m.typed.Load(command); !typed {
				t.Errorf("the test never ran: %s", command)
			}
		}
	})
	return m
}

// command returns the first command that matches a regular expression. In it, $1 is the repository's URL.
func (m *installManual) command(t *testing.T, pattern string) string {
	t.Helper()
	i := slices.IndexFunc(m.commands, regexp.MustCompile(pattern).MatchString)
	if i < 0 {
		t.Fatalf("the manual has no command that matches %q", pattern)
	}
	m.typed.Store(m.commands[i], true)
	return m.commands[i]
}

// fromRepository is a command that needs the variable $repository, after the line that sets it.
func (m *installManual) fromRepository(t *testing.T, pattern string) string {
	t.Helper()
	return m.command(t, "^repository=") + "\n" + m.command(t, pattern)
}

// underHelm makes a script run one of the two Helms.
func underHelm(helm, script string) string {
	return strings.ReplaceAll(script, "helm plugin ", helm+" plugin ")
}

// publish commits a copy of the working tree, and runs `make dist` in it for this machine's platform only.
func publish(t *testing.T) published {
	p := published{source: filepath.Join(t.TempDir(), "kubectl-rollout-watch"), manual: readInstallManual(t)}
	p.dist = filepath.Join(p.source, "dist")
	for name := range strings.SplitSeq(onHost(t, lab.Path(), "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		if info, err := os.Stat(lab.Path(name)); err == nil && info.Mode().IsRegular() {
			content, err := os.ReadFile(lab.Path(name))
			installCheck(t, err)
			installCheck(t, os.MkdirAll(filepath.Dir(filepath.Join(p.source, name)), 0o700))
			installCheck(t, os.WriteFile(filepath.Join(p.source, name), content, info.Mode()))
		}
	}
	onHost(t, p.source, "git", "init", "--quiet")
	commitAs(t, p.source, "v"+releaseVersion)

	routes := http.NewServeMux()
	serve := func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "gz") {
			w.Header().Set("Content-Type", "application/gzip")
		}
		http.ServeFile(w, r, filepath.Join(p.dist, r.PathValue("file")))
	}
	routes.HandleFunc("/releases/download/v"+releaseVersion+"/{file}", serve)
	routes.HandleFunc("/releases/latest/download/{file}", serve)
	routes.HandleFunc("/tampered/releases/latest/download/{file}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("file") == kubectlArchive {
			r.SetPathValue("file", helmArchive) // It unpacks and runs, so only the checksum can tell.
		}
		serve(w, r)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	p.url = server.URL
	p.makeDist(t, p.source, "022")
	return p
}

func (p published) makeDist(t *testing.T, checkout, umask string) {
	onHost(t, checkout, "sh", "-c", `umask "$0"; nice `+p.manual.command(t, "^make dist")+` VERSION= PLATFORMS="$1" REPOSITORY="$2"`,
		umask, runtime.GOOS+"/"+runtime.GOARCH, p.url)
}

// clone is a copy of the repository that a test may change.
func (p published) clone(t *testing.T) string {
	clone := filepath.Join(t.TempDir(), "rollout-watch")
	onHost(t, p.source, "git", "clone", "--quiet", "file://"+p.source, clone)
	return clone
}

func commitAs(t *testing.T, repository, tag string) {
	git := []string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false"}
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--quiet", "--allow-empty", "--message", tag}, {"tag", tag}} {
		onHost(t, repository, "git", append(slices.Clone(git), args...)...)
	}
}

// onHost runs a program as whoever runs the tests, with their tools and caches.
func onHost(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func installCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newcomer is a user with an empty HOME, whose PATH has kubectl, Helm and Go but not the plugin.
type newcomer struct {
	*lab.Namespace
	t    *testing.T
	home string
	env  []string
}

// arrive makes a newcomer with these folders on PATH as well, in which ~ is their HOME.
func arrive(t *testing.T, folders ...string) *newcomer {
	n := &newcomer{Namespace: lab.New(t), t: t, home: filepath.Join(t.TempDir(), "Zoë Doe")}
	installCheck(t, os.Mkdir(n.home, 0o700))
	for i, folder := range folders {
		folders[i] = strings.Replace(folder, "~", n.home, 1)
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if _, err := os.Stat(filepath.Join(folder, "kubectl-rollout_watch")); err != nil {
			folders = append(folders, folder)
		}
	}
	// Go's caches are shared, and the flags are those of `make build`, so that a build is little more than a link.
	caches := strings.Split(onHost(t, lab.Path(), "go", "env", "GOCACHE", "GOMODCACHE"), "\n")
	n.env = []string{
		"HOME=" + n.home, "PATH=" + strings.Join(folders, string(os.PathListSeparator)), "KREW_NO_UPGRADE_CHECK=1", "PREFIX=", "MAKEFLAGS=",
		"GOCACHE=" + caches[0], "GOMODCACHE=" + caches[1], "GOFLAGS=-trimpath", "CGO_ENABLED=0", "GOPATH=", "GOBIN=",
	}
	n.wantNoPlugin()
	return n
}

// sh runs a command line as the newcomer would type it. The arguments are $1 and so on.
// It yields the processor, so that its builds do not starve the other tests' rollouts.
func (n *newcomer) sh(line string, args ...string) *lab.Result {
	n.t.Helper()
	return n.Command("nice", append([]string{"sh", "-ec", line, "sh"}, args...)...).Env(n.env...).Run()
}

func (n *newcomer) wantVersion(command, version string) {
	n.t.Helper()
	var info struct{ Version, Commit string }
	result := n.sh(command + " version -o json").WantExit(0)
	if result.Decode(&info); info.Version != version || !regexp.MustCompile(`^[0-9a-f]{40,}$`).MatchString(info.Commit) {
		result.Fatalf("want version %s and a commit", version)
	}
}

func (n *newcomer) rollOut() {
	n.t.Helper()
	n.wantVersion("kubectl rollout-watch", "v"+releaseVersion)
	n.sh(`kubectl rollout-watch -f "$1"`, n.Manifest(lab.Deployment("web", lab.Idle()))).WantExit(0).WantOutput("deployment.apps/web created", "is unchecked")
}

func (n *newcomer) rollOutChart(helm string) {
	n.t.Helper()
	n.Write("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n")
	n.Write("chart/templates/web.yaml", lab.YAML(lab.Deployment("web", lab.Idle())))
	n.sh(helm + " rollout-watch upgrade --install web ./chart").WantExit(0).WantOutput("is unchecked")
	n.sh(helm + " __complete rollout-watch upgr").WantStdout("^upgrade")
}

func (n *newcomer) wantNoPlugin() {
	n.t.Helper()
	n.sh("kubectl rollout-watch version").WantExit(1).WantStderr("unknown command")
}

// wantFiles checks the names of all files in a folder under HOME, hidden ones too.
func (n *newcomer) wantFiles(folder string, want ...string) {
	n.t.Helper()
	got, err := fs.Glob(os.DirFS(filepath.Join(n.home, folder)), "*")
	if err != nil || !slices.Equal(got, want) {
		n.t.Fatalf("~/%s holds %q (%v), want %q", folder, got, err, want)
	}
}
