package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A Step is one or more commands of a page, which run in one shell.
type Step struct {
	// Page is the file's name, and Section the second-level heading above the step, if there is one.
	Page, Section string
	Script        string
	// ShownOutput is the text block that directly follows the step, if there is one.
	ShownOutput string

	runner Runner
}

// A Runner is the test that answers for a step. Each fails if it leaves out one of its steps.
type Runner int

const (
	// ControlPlane is TestManual in test/api. It gets every step that no other runner takes, and so any new one.
	ControlPlane Runner = iota
	// Cluster is test/e2e, for the steps in which a container must run.
	Cluster
	// Installer is TestInstall in test/api. Each of its steps is one command.
	Installer
	// NameCheck is for the commands that start a cluster, the tests, a benchmark or an image's build.
	// This package checks that the targets and tests that they name exist.
	NameCheck
)

var (
	installs = regexp.MustCompile(`^(git clone|make (install|uninstall|dist)\b|go install|ln -s|repository=|curl |helm plugin |kubectl krew )`)
	develops = regexp.MustCompile(`^(\w+=\S+ )?(go test |(eval )?\S*test/cluster |` +
		`make (demo|test|lint|recordings|scoreboard|operators|bench|lost-requests|image)\b)`)

	// Walkthroughs are the pages whose blocks a test of their own follows on the cluster.
	Walkthroughs = []string{"ci.md", "guide.md", "library.md", "recipes.md"}
	// firstOnCluster are the other pages whose first block needs running pods.
	firstOnCluster = []string{
		"canary.md", "custom-resources.md", "gates.md", "helm.md", "input.md", "operating.md", "output.md",
		"reliability.md", "services.md", "verdicts.md", "watching.md",
	}
)

var (
	// element matches a heading, a fenced block with the text block after it, or a code span.
	element = regexp.MustCompile("(?ms)^## (?P<heading>[^\n]*)" +
		"|^```(?P<language>\\w*)\n(?P<block>.*?)^```$(?:\n\n```text\n(?P<output>.*?)^```$)?" +
		"|`(?P<span>[^`]+)`")
	// commandSpan tells a command in the prose from the mere name of one, such as `helm rollout-watch upgrade`.
	commandSpan = regexp.MustCompile(`^((kubectl|helm) rollout-watch \S+ |helm plugin \S+ |(\w+=\S+ )?(make|go|\S*test/cluster) \S)`)
	actionArgs  = regexp.MustCompile(`\bargs: (.+)`)
	// command matches a line, with those that a backslash or && joins to it.
	command = regexp.MustCompile(`(?:.*(?:\\|&&)\n)*.+`)
	comment = regexp.MustCompile(`(?m)(^| +)# .*$`)
)

// Pages returns the paths of the manual's pages in a checkout.
func Pages(t *testing.T, root string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(root, "docs/*.md"))
	if err != nil || len(found) == 0 {
		t.Fatalf("found no manual: %v", err)
	}
	return append(found, filepath.Join(root, "README.md"))
}

// Steps returns all the steps of one runner, in the order of their pages.
func Steps(t *testing.T, root string, runner Runner) []Step {
	t.Helper()
	var steps []Step
	for _, page := range Pages(t, root) {
		steps = append(steps, stepsIn(filepath.Base(page), read(t, page))...)
	}
	return slices.DeleteFunc(steps, func(step Step) bool { return step.runner != runner })
}

// stepsIn finds the commands in sh blocks, in code spans, and in the arguments of the GitHub Action.
func stepsIn(page, text string) []Step {
	var steps []Step
	var section string
	firstBlock := true
	for _, match := range element.FindAllStringSubmatch(text, -1) {
		part := func(name string) string { return match[element.SubexpIndex(name)] }
		step := Step{Page: page, Section: section, ShownOutput: part("output")}
		args := actionArgs.FindStringSubmatch(match[0])
		span := strings.ReplaceAll(part("span"), "\n", " ")
		switch {
		case part("heading") != "":
			section = part("heading")
			continue
		case part("language") == "sh":
			step.Script = comment.ReplaceAllString(part("block"), "")
			if needsCluster(step, firstBlock) {
				step.runner = Cluster
			}
			firstBlock = false
		case args != nil:
			step.Script = "kubectl rollout-watch " + strings.NewReplacer("${{ github.sha }}", "$GITHUB_SHA", "`", "").Replace(args[1])
		case commandSpan.MatchString(span):
			step.Script = span
		}
		steps = append(steps, step.byRunner()...)
	}
	return steps
}

func needsCluster(step Step, firstBlock bool) bool {
	// The guide's introduction sets up the namespace, which test/e2e provides itself.
	if step.Page == "guide.md" && step.Section == "" {
		return false
	}
	return slices.Contains(Walkthroughs, step.Page) || firstBlock && slices.Contains(firstOnCluster, step.Page)
}

// byRunner makes a step of each command that installs the plugin or develops it. The others stay together.
func (s Step) byRunner() []Step {
	var steps []Step
	var others []string
	for _, line := range command.FindAllString(s.Script, -1) {
		switch {
		case installs.MatchString(line):
			steps = append(steps, Step{Page: s.Page, Section: s.Section, Script: line, runner: Installer})
		case develops.MatchString(line):
			steps = append(steps, Step{Page: s.Page, Section: s.Section, Script: line, runner: NameCheck})
		default:
			others = append(others, line)
		}
	}
	if s.Script = strings.Join(others, "\n"); s.Script != "" {
		steps = append(steps, s)
	}
	return steps
}

// NotPrinted returns the lines that the page shows and the output lacks.
func (s Step) NotPrinted(output string) []string {
	printed := stableLines(output)
	return slices.DeleteFunc(stableLines(s.ShownOutput), func(line string) bool {
		return line == "" || line == "..." || slices.Contains(printed, line)
	})
}

// varying matches the generated part of a pod's name, a duration, and the name of the context.
var varying = regexp.MustCompile(`-[a-z0-9]{6,10}-[a-z0-9]{5}\b|\b(\d+m)?[\d.]+m?s\b|context \S+`)

// stableLines drops what differs from one run to the next, and the padding that depends on it.
func stableLines(output string) []string {
	var lines []string
	for line := range strings.Lines(varying.ReplaceAllString(output, "*")) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

// Version is the release that the manual describes, as plugin.yaml gives it.
func Version(t *testing.T, root string) string {
	t.Helper()
	_, rest, _ := strings.Cut(read(t, filepath.Join(root, "plugin.yaml")), "\nversion: ")
	version, _, _ := strings.Cut(rest, "\n")
	return version
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
