// Package explain puts verdicts and results into words, for every printer that people read.
// All that it returns has been through package safe.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const labelWidth = len("  Changed:  ")

// IsFailure reports whether a workload with this outcome needs explaining.
func IsFailure(outcome progress.Outcome) bool {
	return outcome != progress.Succeeded && outcome != progress.Unfinished && outcome != progress.Unchecked
}

// Sentence is a message behind a prefix. Its further lines are indented, so that none passes for one of ours.
func Sentence(prefix, message string) []string {
	return hangingIndent(prefix, max(len(prefix), 4), safe.Lines(message))
}

// Failure is the whole block about a workload: an "error:" line and its [Details].
func Failure(workload progress.Workload, names *Names) []string {
	return append(Sentence("error: ", names.Qualify(workload.Object, workload.Message)), Details(workload)...)
}

// Details lists what is known about a verdict, under labels.
func Details(workload progress.Workload) []string {
	var log progress.Log
	if workload.Log != nil {
		log = *workload.Log
	}
	// With FallbackToLogsOnError, the termination message is the log's end again.
	if strings.Contains(strings.Join(log.Lines, "\n"), strings.TrimSpace(log.TerminationMessage)) {
		log.TerminationMessage = ""
	}
	return slices.Concat(
		field("Chain", chain(workload.Chain)),
		field("Detail", workload.Detail),
		field("Awaited", workload.Awaited),
		field("Pods", pods(workload)),
		field("Changed", changed(workload)),
		field("Log", LogLines(&log)...),
		field("Message", log.TerminationMessage),
		field("Events", workload.Events...),
		field("Notes", workload.Notes...),
		field("Next", workload.Next...),
	)
}

// LogLines lists the lines of a log, with a mark where some are left out.
func LogLines(log *progress.Log) []string {
	if len(log.FirstLines) == 0 {
		return log.Lines
	}
	return slices.Concat(log.FirstLines, []string{"[...]"}, log.Lines)
}

// Failures lists the workloads of a result that need explaining, those of its rollback last.
func Failures(result *progress.Result) []progress.Workload {
	workloads := slices.Clone(result.Workloads)
	if result.Rollback != nil {
		workloads = append(workloads, result.Rollback.Workloads...)
	}
	return slices.DeleteFunc(workloads, func(w progress.Workload) bool { return !IsFailure(w.Outcome) })
}

// Unexplained reports whether a run failed for a reason that none of its workloads' failures gives.
func Unexplained(result *progress.Result) bool {
	return result.Outcome != progress.Succeeded && !slices.ContainsFunc(result.Workloads, func(w progress.Workload) bool {
		return IsFailure(w.Outcome) && w.Message == result.Message
	})
}

func field(label string, values ...string) []string {
	var lines []string
	for _, value := range values {
		lines = append(lines, safe.Lines(value)...)
	}
	return hangingIndent(fmt.Sprintf("%-*s", labelWidth, "  "+label+":"), labelWidth, lines)
}

func hangingIndent(prefix string, indent int, lines []string) []string {
	for i, line := range lines {
		lines[i] = strings.TrimRight(prefix+line, " ")
		prefix = strings.Repeat(" ", indent)
	}
	return lines
}

func chain(objects []progress.Ref) string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = strings.ToLower(object.Kind) + "/" + object.Name
	}
	return strings.Join(names, " -> ")
}

func pods(workload progress.Workload) string {
	pods := workload.Pods
	if pods == nil {
		return ""
	}
	var parts []string
	if pods.Affected > 0 {
		affected := fmt.Sprintf("%d of %d new pods", pods.Affected, pods.Total)
		if len(pods.Names) > 0 {
			affected += " (" + list(pods.Names, pods.Affected) + ")"
		}
		if pods.Node != "" {
			affected += ", only on node " + pods.Node
		}
		parts = append(parts, affected)
	}
	switch {
	case pods.Down:
		parts = append(parts, "no pod is serving, so "+workload.Object.Name+" is down")
	case pods.OldServing == 1:
		parts = append(parts, "1 old pod is still serving")
	case pods.OldServing > 1:
		parts = append(parts, fmt.Sprintf("%d old pods are still serving", pods.OldServing))
	}
	return strings.Join(parts, "; ")
}

func changed(workload progress.Workload) string {
	text := strings.Join(workload.Changed, "; ")
	switch {
	case text == "":
	case workload.ChangedSinceRelease > 0:
		text += fmt.Sprintf("  (since revision %d of the release)", workload.ChangedSinceRelease)
	case workload.ChangedSince > 0:
		text += fmt.Sprintf("  (since revision %d)", workload.ChangedSince)
	}
	return text
}

// list joins the first few of total names.
func list(names []string, total int) string {
	text := strings.Join(names, ", ")
	if total > len(names) {
		text += fmt.Sprintf(" and %d more", total-len(names))
	}
	return text
}

// Names adds the namespace, which kubectl's lines leave out, to an object that is not in the run's namespace or that
// shares its name with another. The zero value knows no object.
type Names struct {
	// Namespace is the run's, or empty.
	Namespace string
	// seenIn has the namespaces of each name, which is a Ref without one.
	seenIn map[progress.Ref][]string
}

// NamesOf knows the workloads of a result, and the objects of its diff.
func NamesOf(result *progress.Result) *Names {
	names := &Names{Namespace: result.Namespace}
	for _, workload := range result.Workloads {
		names.Add(workload.Object)
	}
	if result.Diff != nil {
		for _, object := range result.Diff.Objects {
			names.Add(object.Object)
		}
	}
	return names
}

// Add makes an object known.
func (n *Names) Add(object progress.Ref) {
	if n.seenIn == nil {
		n.seenIn = map[progress.Ref][]string{}
	}
	if name := withoutNamespace(object); !slices.Contains(n.seenIn[name], object.Namespace) {
		n.seenIn[name] = append(n.seenIn[name], object.Namespace)
	}
}

// NeedsNamespace reports whether the object's kind and name alone would mislead.
func (n *Names) NeedsNamespace(object progress.Ref) bool {
	isElsewhere := n.Namespace != "" && object.Namespace != "" && object.Namespace != n.Namespace
	return isElsewhere || len(n.seenIn[withoutNamespace(object)]) > 1
}

// Qualify adds the object's namespace to a message about it, if it needs one. It does not escape.
func (n *Names) Qualify(object progress.Ref, message string) string {
	if message == "" || !n.NeedsNamespace(object) {
		return message
	}
	return message + " (namespace " + object.Namespace + ")"
}

// Of spells an object as kubectl does, with its namespace if it needs one.
func (n *Names) Of(object progress.Ref) string { return safe.Line(n.Qualify(object, object.String())) }

func withoutNamespace(object progress.Ref) progress.Ref {
	object.Namespace = ""
	return object
}
