package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// maxRows is how many workloads of one outcome a summary lists.
	maxRows = 10
	// maxObjects is how many objects one line names.
	maxObjects = 8
	// screenWidth is what a summary tries to fit. It is fixed, so that a log or a replay reads as the terminal did.
	screenWidth = 80
	// ordinaryName is the width up to which a name always shares its row.
	ordinaryName = 30
)

// Summary says where each workload ended and where its time went. Unless all is set, it lists only the
// slowest few of each outcome.
func Summary(result *progress.Result, all bool) []string {
	if len(result.Workloads) == 0 && len(result.Gates) == 0 {
		return nil
	}
	workloads := Ranked(result.Workloads)
	omitted := map[progress.Outcome][]progress.Workload{}
	if !all {
		seen := map[progress.Outcome]int{}
		workloads = slices.DeleteFunc(workloads, func(w progress.Workload) bool {
			if seen[w.Outcome]++; seen[w.Outcome] <= maxRows {
				return false
			}
			omitted[w.Outcome] = append(omitted[w.Outcome], w)
			return true
		})
	}

	lines := []string{"Summary: " + Headline(result)}
	for i, row := range table(workloads, NamesOf(result)) {
		workload := workloads[i]
		lines = append(lines, row...)
		if workload.Timing != nil {
			lines = append(lines, "    slowest pod "+Timing(workload.Timing))
		}
		lastOfOutcome := i+1 == len(workloads) || workloads[i+1].Outcome != workload.Outcome
		if rest := omitted[workload.Outcome]; lastOfOutcome && len(rest) > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more %s, in %s or less", len(rest), workload.Outcome, rest[0].Duration))
		}
	}
	for _, gate := range result.Gates {
		lines = append(lines, fmt.Sprintf("  gate %s  %s  %s", safe.Line(gate.Name), Status(AsWorkload(gate)), gate.Duration))
	}
	return lines
}

// AsWorkload is a gate's verdict in the form that the reports know.
func AsWorkload(gate progress.Gate) progress.Workload {
	return progress.Workload{Outcome: gate.Outcome, Cause: gate.Cause, Message: gate.Message, Duration: gate.Duration}
}

// Headline is a run's outcome and duration: "succeeded in 14s".
func Headline(result *progress.Result) string {
	if result.Outcome != progress.Succeeded {
		return fmt.Sprintf("%s after %s (exit code %d)", result.Outcome, result.Duration, result.ExitCode)
	}
	headline := fmt.Sprintf("succeeded in %s", result.Duration)
	isChecked := func(w progress.Workload) bool { return w.Outcome != progress.Unchecked }
	if len(result.Workloads) > 0 && !slices.ContainsFunc(result.Workloads, isChecked) {
		headline += ", but nothing was checked"
	}
	return headline
}

// Ranked sorts a copy of workloads by outcome, failures first, and then the slowest first.
func Ranked(workloads []progress.Workload) []progress.Workload {
	rank := func(w progress.Workload) int {
		return slices.Index([]progress.Outcome{progress.Unfinished, progress.Unchecked, progress.Succeeded}, w.Outcome)
	}
	return slices.SortedStableFunc(slices.Values(workloads), func(a, b progress.Workload) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(b.Duration, a.Duration))
	})
}

// Status is a workload's outcome with its cause: "failed (CrashLoop)".
func Status(workload progress.Workload) string {
	if workload.Cause == "" {
		return string(workload.Outcome)
	}
	return safe.Line(fmt.Sprintf("%s (%s)", workload.Outcome, workload.Cause))
}

// Counts says where a workload's pods stood. It is empty for a bare Pod, and for an object without pods.
func Counts(workload progress.Workload) string {
	replicas := workload.Replicas
	switch {
	case replicas == progress.Replicas{}, workload.Object.Group == "" && workload.Object.Kind == "Pod":
		return ""
	case IsJob(workload.Object):
		return fmt.Sprintf("%d/%d completed", replicas.Available, replicas.Desired)
	}
	text := fmt.Sprintf("%d/%d available", replicas.Available, replicas.Desired)
	if replicas.Updated != replicas.Available {
		text += fmt.Sprintf(", %d updated", replicas.Updated)
	}
	if replicas.Old > 0 {
		text += fmt.Sprintf(", %d old", replicas.Old)
	}
	return text
}

// IsJob reports whether the object's replicas count completions.
func IsJob(object progress.Ref) bool { return object.Group == "batch" && object.Kind == "Job" }

// Phase is a part of a pod's start.
type Phase struct {
	Name string
	Took progress.Duration
}

// Phases lists those of a timing, which may be nil, in order.
func Phases(t *progress.Timing) []Phase {
	if t == nil {
		return nil
	}
	return []Phase{{"scheduling", t.Scheduling}, {"image pull", t.ImagePull}, {"init", t.Init}, {"start", t.Start}, {"readiness", t.Readiness}}
}

// Timing names a pod and says where its time went. It leaves out the phases that took none.
func Timing(timing *progress.Timing) string {
	var phases []string
	for _, phase := range Phases(timing) {
		if phase.Took.String() != "0s" {
			phases = append(phases, phase.Name+" "+phase.Took.String())
		}
	}
	return safe.Line(timing.Pod) + ": " + cmp.Or(strings.Join(phases, ", "), "ready at once")
}

// FinalState says what a run that did not succeed leaves behind: what was applied, and how a rollback went.
func FinalState(result *progress.Result) []string {
	var lines []string
	if len(result.NotApplied) > 0 {
		var applied []progress.Ref
		for _, change := range result.Changes {
			// An object that was deleted to be recreated has a change, and may yet not be applied.
			if change.DryRun == "" && !slices.Contains(result.NotApplied, change.Object) {
				applied = append(applied, change.Object)
			}
		}
		if len(applied) > 0 {
			lines = append(lines, "Applied:     "+objects(applied), "Not applied: "+objects(result.NotApplied))
		} else if result.Outcome != progress.Invalid && len(result.Workloads) > 0 {
			lines = append(lines, "Not applied: "+objects(result.NotApplied))
		}
	}
	if rollback := result.Rollback; rollback != nil {
		headline := fmt.Sprintf("Rollback: %s after %s", rollback.Outcome, rollback.Duration)
		if rollback.Message != "" {
			headline += ": " + rollback.Message
		}
		lines = append(lines, Sentence("", headline)...)
	}
	return lines
}

func objects(refs []progress.Ref) string {
	var names []string
	for _, ref := range refs[:min(len(refs), maxObjects)] {
		names = append(names, ref.String())
	}
	return safe.Line(list(names, len(refs)))
}

// table gives one aligned row for each workload. A name that would push the rows off the screen gets a line of its
// own, above the rest of its row.
func table(workloads []progress.Workload, names *Names) [][]string {
	const gap = "  "
	statusColumns := statusColumns(workloads)
	room := screenWidth
	for _, status := range statusColumns {
		room = min(room, screenWidth-2*len(gap)-len(status))
	}
	column := 0
	for _, w := range workloads {
		if width := len(names.Of(w.Object)); width <= max(room, ordinaryName) {
			column = max(column, width)
		}
	}
	rows := make([][]string, len(workloads))
	for i, w := range workloads {
		name := names.Of(w.Object)
		if len(name) > column {
			rows[i] = []string{gap + name}
			name = ""
		}
		rows[i] = append(rows[i], fmt.Sprintf("%s%-*s%s%s", gap, column, name, gap, statusColumns[i]))
	}
	return rows
}

// statusColumns aligns the workloads' outcomes, durations and counts.
func statusColumns(workloads []progress.Workload) []string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, w := range workloads {
		_, _ = fmt.Fprintf(columns, "%s\t%s\t%s\n", Status(w), w.Duration, Counts(w))
	}
	_ = columns.Flush() // a Builder cannot fail
	var rows []string
	for row := range strings.Lines(text.String()) {
		rows = append(rows, strings.TrimRight(row, " \n"))
	}
	return rows
}
