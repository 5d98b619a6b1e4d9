package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEachCommandOfAPageGetsARunner(t *testing.T) {
	page := strings.ReplaceAll(`# Gates

~~~sh
# A comment
kubectl rollout-watch -f app.yaml \
  --strict   # another
~~~

~~~text
done
~~~

## More

~helm rollout-watch upgrade~ is a name, and ~helm rollout-watch check
shop~ a command. So are ~make bench~ and ~args: deploy/db~.

~~~sh
make install
true &&
  unheard-of
~~~

~~~yaml
args: status app/shop --revision ${{ github.sha }}
~~~
`, "~", "`")
	more := func(script string, runner Runner) Step {
		return Step{Page: "gates.md", Section: "More", Script: script, runner: runner}
	}
	want := []Step{
		{Page: "gates.md", Script: "kubectl rollout-watch -f app.yaml \\\n  --strict", ShownOutput: "done\n", runner: Cluster},
		more("helm rollout-watch check shop", ControlPlane),
		more("make bench", NameCheck),
		more("kubectl rollout-watch deploy/db", ControlPlane),
		more("make install", Installer),
		more("true &&\n  unheard-of", ControlPlane),
		more("kubectl rollout-watch status app/shop --revision $GITHUB_SHA", ControlPlane),
	}
	if diff := cmp.Diff(want, stepsIn("gates.md", page), cmp.AllowUnexported(Step{})); diff != "" {
		t.Errorf("the steps differ (-want +got):\n%s", diff)
	}
}

// The commands in a block of another language, such as bash, or in an indented one would never run.
func TestBlocksHaveAKnownLanguage(t *testing.T) {
	for _, page := range Pages(t, root) {
		for _, block := range codeBlock.FindAllString(read(t, page), -1) {
			opening, _, _ := strings.Cut(block, "\n")
			if !slices.Contains([]string{"```sh", "```text", "```yaml", "```go"}, opening) {
				t.Errorf("%s has a block that starts with %q", page, opening)
			}
		}
	}
}

func TestWhatContributorsAreToldToRunExists(t *testing.T) {
	var (
		target     = regexp.MustCompile(`\bmake ([a-z-]+)`)
		subcommand = regexp.MustCompile(`test/cluster ([a-z-]+)`)
		goTest     = regexp.MustCompile(`go test .*?\./(\S+)(?: -run (\w+))?`)
	)
	for _, step := range Steps(t, root, NameCheck) {
		var files, definition string
		if match := target.FindStringSubmatch(step.Script); match != nil {
			files, definition = "Makefile", "\n"+match[1]+":"
		} else if match := subcommand.FindStringSubmatch(step.Script); match != nil {
			files, definition = "test/cluster", "\n#   cluster "+match[1]+" "
		} else if match := goTest.FindStringSubmatch(step.Script); match != nil {
			files, definition = match[1]+"/*_test.go", "\nfunc "+match[2]
		}
		paths, _ := filepath.Glob(filepath.Join(root, files))
		defines := func(path string) bool {
			content, _ := os.ReadFile(path)
			return definition != "" && strings.Contains(string(content), definition)
		}
		if !slices.ContainsFunc(paths, defines) {
			t.Errorf("%s: %q names nothing that exists", step.Page, step.Script)
		}
	}
}

func TestThereIsOneVersionAndOneRepository(t *testing.T) {
	version := Version(t, root)
	if latest := anchorsOf(t, filepath.Join(root, "CHANGELOG.md"))[1]; latest != strings.ReplaceAll(version, ".", "") {
		t.Errorf("plugin.yaml has the version %s, and the changelog starts with another", version)
	}
	module := strings.Fields(read(t, filepath.Join(root, "go.mod")))[1]
	repository := regexp.MustCompile(`(?:github\.com/|uses: )([\w-]+/[\w-]+)`)
	for _, page := range Pages(t, root) {
		for _, match := range repository.FindAllStringSubmatch(read(t, page), -1) {
			if "github.com/"+match[1] != module {
				t.Errorf("%s names the repository %s, and go.mod %s", page, match[1], module)
			}
		}
	}
}
