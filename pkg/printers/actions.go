package printers

import (
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/github"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/plain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/report"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// actionsPrinter adds annotations and a job summary to another printer's output.
type actionsPrinter struct {
	Printer
	fold                   *github.Fold
	workspace, summaryFile string
}

func (p actionsPrinter) Print(event progress.Event) {
	p.Printer.Print(event)
	if event.Type != progress.EventResult {
		return
	}
	p.fold.End()
	// The runner takes commands from standard error too, where they do not spoil -o json.
	if annotations := github.Annotations(event.Result, p.workspace); len(annotations) > 0 {
		p.fold.Show(plain.Block{Kind: plain.Failure, Lines: annotations})
	}
	if p.summaryFile == "" {
		return
	}
	summary, err := report.Markdown(event.Result, event.Time)
	if err == nil {
		err = report.Append(p.summaryFile, fmt.Appendf(nil, "\n%s", summary))
	}
	// Nobody asked for the summary, so its loss must not fail the command.
	if err != nil {
		p.fold.Show(plain.Block{Kind: plain.Warning, Lines: explain.Sentence("Warning: ", "cannot write the job summary: "+err.Error())})
	}
}
