package plain

import (
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// printDiff prints the result of a diff. The findings come last, where they are seen.
func (p *Printer) printDiff(result *progress.Result) {
	d := result.Diff
	names := explain.DiffNames(result)
	if !p.options.Quiet {
		p.emit(Changes, explain.Changes(d, names, p.options.Verbose)...)
		if len(d.Effects) > 0 {
			p.emit(Summary, append([]string{"What it means:"}, explain.Effects(d, names)...)...)
		}
		for _, gap := range d.NotChecked {
			p.emit(Summary, explain.Finding("Not checked: ", gap, names)...)
		}
		for _, warning := range d.Warnings {
			p.emit(Warning, explain.Finding("Warning: ", warning, names)...)
		}
	}
	for _, failure := range d.Failures {
		p.emit(Failure, explain.Finding("error: ", failure, names)...)
	}
	p.emit(Summary, explain.Sentence("", result.Message)...)
}
