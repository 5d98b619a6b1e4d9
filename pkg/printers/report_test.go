//go:build unix

package printers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func newReport(t *testing.T, spec string) printers.Printer {
	t.Helper()
	printer, err := printers.NewReport(spec)
	must(t, err)
	return printer
}

func writeReport(t *testing.T, spec string, events story) {
	t.Helper()
	printer := newReport(t, spec)
	events.tell(printer)
	mustClose(t, printer)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadReportsAreRefused(t *testing.T) {
	directory := t.TempDir()
	for spec, want := range map[string]string{
		"junit":                            "KIND=FILE",
		"junit=":                           "KIND=FILE",
		"html=x":                           `unknown kind of report "html"`,
		"json=" + directory:                "is a directory",
		"json=" + directory + "/missing/x": "missing/x: no such file",
		"json=" + directory + "/missing/":  "no such file",
	} {
		_, err := printers.NewReport(spec)
		if progress.OutcomeOf(err) != progress.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestReportReplacesItsFileInOneStep(t *testing.T) {
	directory := t.TempDir()
	path, link := filepath.Join(directory, "a=b"), filepath.Join(directory, "link")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	must(t, os.Symlink("a=b", link))
	reader, err := os.Open(path)
	must(t, err)
	defer reader.Close()

	printer := newReport(t, "text="+link)
	wantCount(t, readFile(t, path), "old", 1)
	brokenStory().tell(printer)
	mustClose(t, printer)

	wantCount(t, readFile(t, path), "keeps crashing", 1)
	if info, _ := reader.Stat(); info.Size() != int64(len("old")) {
		t.Error("the file was changed under its reader")
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode became %s", info.Mode())
	}
	if entries, _ := os.ReadDir(directory); len(entries) != 2 {
		t.Errorf("the directory holds %v", entries)
	}
}

func TestReportToAnOpenDescriptorAppends(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	_, err = log.WriteString("earlier\n")
	must(t, err)
	writeReport(t, fmt.Sprint("text=/dev/fd/", log.Fd()), invalidStory())
	wantCount(t, readFile(t, log.Name()), "earlier\nerror: app.yaml:3: no kind\n", 1)
}

func TestReportInADirectoryThatIsNotWritable(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	directory := t.TempDir()
	path := filepath.Join(directory, "termination-log")
	must(t, os.WriteFile(path, nil, 0o666))
	must(t, os.Chmod(directory, 0o555))
	defer func() { must(t, os.Chmod(directory, 0o755)) }()
	writeReport(t, "text="+path, brokenStory())
	wantCount(t, readFile(t, path), "keeps crashing", 1)
}

func TestCloseTellsOfAReportThatWasLost(t *testing.T) {
	directory := t.TempDir()
	printer := newReport(t, "json="+filepath.Join(directory, "report"))
	must(t, os.Remove(directory))
	healthyStory().tell(printer)
	if err := printer.Close(); err == nil || !strings.Contains(err.Error(), "cannot write the json report") {
		t.Errorf("got %v", err)
	}
}

func TestTextReportFitsATerminationMessage(t *testing.T) {
	failure := crashed()
	failure.Log.Lines = append(strings.Split(strings.Repeat(strings.Repeat("noise ", 100)+"\n", 50), "\n"), "the last words")
	path := filepath.Join(t.TempDir(), "report")
	for _, others := range [][]progress.Workload{nil, {failure, failure, failure, failure, failure, failure, failure, failure, failure}} {
		writeReport(t, "text="+path, story{}.then(end(failedBy(failure, others...))))
		text := readFile(t, path)
		if len(text) > 4096 || !strings.HasPrefix(text, "error: deployment") || !strings.Contains(text, "the last words") || !strings.Contains(text, "Next:") {
			t.Errorf("%d bytes:\n%s", len(text), text)
		}
	}
}

func TestActionsAnnotationNamesAFileOfTheRepository(t *testing.T) {
	workspace := t.TempDir()
	must(t, os.Mkdir(filepath.Join(workspace, "deploy"), 0o755))
	t.Chdir(filepath.Join(workspace, "deploy"))
	for file, want := range map[string]string{
		"a,b.yaml":                     "::error file=deploy/a%2Cb.yaml,line=12,title=",
		workspace + "/app.yaml":        "::error file=app.yaml,line=12,title=",
		"../../elsewhere.yaml":         "::error title=",
		"stdin":                        "::error title=",
		"https://example.com/app.yaml": "::error title=",
	} {
		failure := crashed()
		failure.Source.File = file
		options := printers.Options{Format: "json", Environ: []string{"GITHUB_ACTIONS=true", "GITHUB_WORKSPACE=" + workspace}}
		stdout, stderr := begin().then(end(failedBy(failure))).print(t, options)
		wantCount(t, stderr, want, 1)
		wantCount(t, stdout, "::", 0)
	}
}

func TestActionsSummaryIsAppended(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary")
	options := printers.Options{Environ: []string{"GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=" + path}}
	healthyStory().print(t, options)
	brokenStory().print(t, options)
	wantCount(t, readFile(t, path), "\n### ", 2)
}
