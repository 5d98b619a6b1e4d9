package printers_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func wantCount(t *testing.T, output, text string, want int) {
	t.Helper()
	if got := strings.Count(output, text); got != want {
		t.Errorf("%q appears %d times, want %d, in:\n%s", text, got, want, output)
	}
}

func TestOnlyWarningsAndErrorsGoToStandardError(t *testing.T) {
	stdout, stderr := brokenStory().print(t, printers.Options{})
	for _, text := range []string{"Warning: ", "error: ", "FATAL"} {
		wantCount(t, stdout, text, 0)
		wantCount(t, stderr, text, 1)
	}
	wantCount(t, stderr, "Waiting", 0)
}

func TestLargeRolloutStaysShort(t *testing.T) {
	const replicas = 500
	events := begin()
	for i := 1; i <= replicas; i++ {
		pod := fmt.Sprintf("web-%03d", i)
		events = events.then(counts(web, replicas, i, i-1, replicas-i+1),
			step(web, pod, progress.PodScheduled, "scheduled"), step(web, pod, progress.PodStarted, "started"),
			step(web, pod, progress.PodTroubled, fmt.Sprintf("probe of 10.0.0.%d failed", i)),
			step(web, pod, progress.PodRecovered, "recovered"), step(web, pod, progress.PodReady, "ready"),
			counts(web, replicas, i, i, replicas-i), progress.Event{Type: progress.EventWaiting, Message: "Still waiting"})
	}
	stdout, stderr := events.print(t, printers.Options{})
	if lines := strings.Count(stdout, "new replicas"); lines < 10 || lines > 20 {
		t.Errorf("%d progress lines:\n%s", lines, stdout)
	}
	wantCount(t, stdout, "pod/", 9)
	wantCount(t, stderr, "Warning", 3)

	stdout, stderr = events.print(t, printers.Options{Verbose: true})
	if strings.Count(stdout, ": ready") != replicas || strings.Count(stderr, "Warning") != replicas {
		t.Error("-v does not show every pod")
	}
}

func TestAStatusThatRunsAheadOfThePodsIsThinnedToo(t *testing.T) {
	events := begin()
	for i := range 100 {
		event := counts(web, 500, 500, 0, 0)
		event.Message = fmt.Sprintf("%d of 500 updated replicas are available", i)
		events = events.then(event)
	}
	stdout, _ := events.print(t, printers.Options{})
	wantCount(t, stdout, "are available", 1)
}

func TestIdenticalTroublesAreMerged(t *testing.T) {
	_, stderr := begin().then(
		step(web, "web-a", progress.PodTroubled, "exit 1"), step(web, "web-b", progress.PodTroubled, "exit 1"),
		step(web, "web-b", progress.PodTroubled, "exit 2"), step(db, "db-0", progress.PodTroubled, "exit 1"),
	).print(t, printers.Options{})
	if want := "Warning: pod/web-a: exit 1\nWarning: pod/web-b: exit 2\nWarning: pod/db-0: exit 1\n"; stderr != want {
		t.Errorf("got:\n%swant:\n%s", stderr, want)
	}
}

func TestHeartbeatFollowsThirtySilentSeconds(t *testing.T) {
	events := begin()
	for second := 1; second <= 100; second++ {
		if second == 40 {
			events = events.then(changed(web, "created"))
		} else {
			events = events.then(progress.Event{Type: progress.EventWaiting, Message: fmt.Sprintf("beat %d.", second)})
		}
	}
	for _, format := range []string{"plain", "json"} {
		stdout, _ := events.print(t, printers.Options{Format: format})
		wantCount(t, stdout, "beat", 3)
		for _, beat := range []string{"beat 30.", "beat 70.", "beat 100."} {
			wantCount(t, stdout, beat, 1)
		}
	}
}

func TestNamesakesAreToldApart(t *testing.T) {
	other := web
	other.Namespace = "staging"
	first, second := crashed(), crashed()
	second.Object = other
	stdout, stderr := begin().then(changed(web, "created"), changed(other, "created"), counts(web, 1, 0, 0, 0), counts(other, 1, 0, 0, 0),
		verdict(first), end(failedBy(first, second))).print(t, printers.Options{})
	for _, namespace := range []string{"(namespace shop)", "(namespace staging)"} {
		wantCount(t, stdout, "updated... "+namespace, 1)
		wantCount(t, stderr, "(CrashLoop) "+namespace, 1)
	}
}

func TestAnObjectInAnotherNamespaceSaysSo(t *testing.T) {
	failure := crashed()
	failure.Object.Namespace = "staging"
	stdout, stderr := begin().then(changed(failure.Object, "created"), verdict(failure), end(failedBy(failure))).print(t, printers.Options{})
	wantCount(t, stdout, "created (namespace staging)", 1)
	wantCount(t, stderr, "(CrashLoop) (namespace staging)", 1)
}

func TestAProgressLineDoesNotFlap(t *testing.T) {
	none, one := counts(web, 1, 0, 0, 0), counts(web, 1, 1, 0, 0)
	flapping := begin().then(none, one, none, one)
	stdout, _ := flapping.print(t, printers.Options{})
	wantCount(t, stdout, "Waiting for", 2)
	stdout, _ = flapping.print(t, printers.Options{Verbose: true})
	wantCount(t, stdout, "Waiting for", 4)
}

func TestSummaryOfManyListsTheFailedAndTheSlowest(t *testing.T) {
	var others []progress.Workload
	for i := range 200 {
		others = append(others, rolledOut(progress.Ref{Kind: "Pod", Name: fmt.Sprint("p", i)}, float64(i)))
	}
	stdout, _ := story{}.then(end(failedBy(crashed(), others...))).print(t, printers.Options{})
	wantCount(t, stdout, "\n", 23)
	for _, text := range []string{"failed (CrashLoop)", "pod/p199 ", "and 190 more succeeded, in 3m9s or less"} {
		wantCount(t, stdout, text, 1)
	}
}

func TestALongNameDoesNotWidenTheSummary(t *testing.T) {
	long := web
	long.Name = "a-very-long-name-for-a-deployment-of-payments-eu-west"
	without, _ := story{}.then(end(failedBy(crashed(), rolledOut(db, 2)))).print(t, printers.Options{})
	with, _ := story{}.then(end(failedBy(crashed(), rolledOut(db, 2), rolledOut(long, 1)))).print(t, printers.Options{})
	added, othersAsBefore := strings.CutPrefix(with, without)
	if !othersAsBefore || !strings.HasPrefix(added, "  "+long.String()+"\n"+strings.Repeat(" ", len(db.String())+4)+"succeeded ") {
		t.Errorf("without the long name:\n%swith it:\n%s", without, with)
	}
}

func TestDryRunsAreMarkedAsByKubectl(t *testing.T) {
	client, server := changed(web, "created"), changed(db, "configured")
	client.Change.DryRun, server.Change.DryRun = "client", "server"
	stdout, _ := story{}.then(client, server).print(t, printers.Options{})
	if want := "deployment.apps/web created (dry run)\nstatefulset.apps/db configured (server dry run)\n"; stdout != want {
		t.Errorf("got:\n%swant:\n%s", stdout, want)
	}
}

func TestLongErrorKeepsItsCause(t *testing.T) {
	failure := crashed()
	failure.Detail = "failed to pull: " + strings.Repeat("wrapped: ", 500) + "not found"
	_, stderr := story{}.then(verdict(failure)).print(t, printers.Options{})
	for _, text := range []string{"failed to pull: ", "characters cut", "wrapped: not found\n"} {
		wantCount(t, stderr, text, 1)
	}
}

func TestLogColoursAreDropped(t *testing.T) {
	stdout, _ := story{}.then(logLine("\x1b[1;31mERROR\x1b[0m\tdisk full\r")).print(t, printers.Options{})
	wantCount(t, stdout, "[pod/web-b/app] ERROR    disk full\n", 1)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostOutput(t *testing.T) {
	for _, format := range []string{"plain", "json"} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_ = reader.Close()
		var stderr strings.Builder
		printer := newPrinter(t, printers.Options{Format: format, Out: writer, ErrOut: &stderr})
		brokenStory().tell(printer)
		mustClose(t, printer)
		_ = writer.Close()
		wantCount(t, stderr.String(), "keeps crashing", 1)

		printer = newPrinter(t, printers.Options{Format: format, Out: fullDisk{}})
		brokenStory().tell(printer)
		if err := printer.Close(); err == nil || !strings.Contains(err.Error(), "no space left") {
			t.Errorf("%s: Close returned %v on a full disk", format, err)
		}
	}
}

func TestUnknownFormatIsInvalid(t *testing.T) {
	if _, err := printers.New(printers.Options{Format: "yaml"}); progress.OutcomeOf(err) != progress.Invalid {
		t.Errorf("got %v", err)
	}
}
