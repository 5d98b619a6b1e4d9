// Package plain turns events into append-only lines in kubectl's style. It reads no clock, so that a replay
// prints what the run did.
package plain

import (
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Options say how much to print.
type Options struct {
	Quiet, Verbose, Timestamps bool
}

// Printer decides which events deserve a line, and words them.
type Printer struct {
	options Options
	sink    Sink

	now       time.Time
	silence   Silence
	names     explain.Names
	workloads map[progress.Ref]*workload
	gates     map[string]progress.Gate
	// followedPods counts the pods, of all workloads, whose steps are shown.
	followedPods int
	// printed holds the verdicts and warnings that were printed.
	printed map[printedLine]bool
}

type printedLine struct {
	object  progress.Ref
	message string
}

// aGate stands in a printedLine for any gate.
var aGate = progress.Ref{Kind: "gate"}

// New returns a printer that hands its lines to sink.
func New(options Options, sink Sink) *Printer {
	return &Printer{options: options, sink: sink, workloads: map[progress.Ref]*workload{}, gates: map[string]progress.Gate{}, printed: map[printedLine]bool{}}
}

// Print prints what is new in the event, which may be nothing.
func (p *Printer) Print(event progress.Event) {
	p.now = event.Time
	p.names.Add(event.Object)
	if event.Run != nil {
		p.names.Namespace = event.Run.Namespace
	}
	if p.options.Quiet && event.Type != progress.EventResult {
		return
	}
	switch event.Type {
	case progress.EventStarted, progress.EventNote:
		p.say(Info, event)
	case progress.EventChanged:
		p.emit(Info, safe.Line(p.names.Qualify(event.Object, changeLine(event.Object, event.Change))))
	case progress.EventProgress:
		if p.workload(event.Object).recordProgress(event, p.options.Verbose) {
			p.say(Progress, event)
		}
	case progress.EventPod:
		p.printPod(event)
	case progress.EventHolding:
		if p.workload(event.Object).recordHold(event) {
			p.say(Progress, event)
		}
	case progress.EventWaiting:
		if p.silence.TooLong(event.Time) {
			p.say(Progress, event)
		}
	case progress.EventLog:
		p.emit(Info, safe.Line("["+p.names.Qualify(event.Object, logSource(event.Pod))+"] "+event.Message))
	case progress.EventOutput:
		p.printOutput(event)
	case progress.EventWarning:
		if p.isFirstMention(event.Object, event.Message) {
			p.say(Warning, event)
		}
	case progress.EventDebug:
		if p.options.Verbose {
			p.say(Debug, event)
		}
	case progress.EventVerdict:
		p.printVerdict(*event.Workload)
	case progress.EventGate:
		p.printGate(event)
	case progress.EventResult:
		p.printResult(event.Result)
	}
}

func (p *Printer) printOutput(event progress.Event) {
	prefix := "    "
	if event.Object != (progress.Ref{}) {
		prefix = "[" + p.names.Of(event.Object) + "] "
	}
	p.emit(Info, strings.TrimRight(prefix+safe.Line(event.Message), " "))
}

func (p *Printer) printVerdict(verdict progress.Workload) {
	// The workload may be watched again, as in a rollback, and its lines are then printed afresh.
	delete(p.workloads, verdict.Object)
	p.printed[printedLine{verdict.Object, verdict.Message}] = true
	if explain.IsFailure(verdict.Outcome) {
		p.emit(Failure, explain.Failure(verdict, &p.names)...)
		return
	}
	kind := Info
	if verdict.Outcome == progress.Succeeded {
		kind = Success
	}
	headline := explain.Sentence("", p.names.Qualify(verdict.Object, verdict.Message))
	p.emit(kind, append(headline, explain.Details(verdict)...)...)
}

func (p *Printer) printResult(result *progress.Result) {
	if result.Diff != nil {
		p.printDiff(result)
		return
	}
	messagePrinted := false
	for _, workload := range result.Workloads {
		p.names.Add(workload.Object)
		messagePrinted = messagePrinted || p.printed[printedLine{workload.Object, result.Message}]
	}
	for _, failure := range explain.Failures(result) {
		if p.isFirstMention(failure.Object, failure.Message) {
			p.emit(Failure, explain.Failure(failure, &p.names)...)
		}
	}
	if explain.Unexplained(result) && !p.printed[printedLine{aGate, result.Message}] {
		p.emit(Failure, explain.Sentence("error: ", result.Message)...)
	}
	if result.Outcome == progress.Succeeded && !messagePrinted {
		message := explain.Sentence("", result.Message)
		if len(result.Caveats) > 0 {
			// Whoever reads only the last line must not miss them.
			defer p.emit(Summary, message...)
		} else {
			p.emit(Summary, message...)
		}
	}
	// A single failure has been explained already, so a summary would only repeat it.
	loneFailure := len(result.Workloads) == 1 && explain.IsFailure(result.Workloads[0].Outcome) && result.Workloads[0].Timing == nil
	if !p.options.Quiet && !loneFailure {
		p.emit(Summary, explain.Summary(result, p.options.Verbose)...)
	}
	p.emit(Summary, explain.FinalState(result)...)
}

func (p *Printer) isFirstMention(object progress.Ref, message string) bool {
	return addIfNew(p.printed, printedLine{object, message})
}

// say prints the event's own message.
func (p *Printer) say(kind Kind, event progress.Event) {
	prefix := map[Kind]string{Warning: "Warning: ", Debug: "debug: "}[kind]
	p.emit(kind, explain.Sentence(prefix, p.names.Qualify(event.Object, event.Message))...)
}

func (p *Printer) emit(kind Kind, lines ...string) {
	if len(lines) == 0 {
		return
	}
	if p.options.Timestamps {
		stamp := p.now.UTC().Format("2006-01-02T15:04:05.000Z ")
		for i := range lines {
			lines[i] = stamp + lines[i]
		}
	}
	// Debug lines do not count as a sign of life: they differ in a replay, whose heartbeats must not.
	if kind != Debug {
		p.silence.Break(p.now)
	}
	p.sink(Block{Kind: kind, Lines: lines})
}

func changeLine(object progress.Ref, change *progress.Change) string {
	line := object.String() + " " + change.Action
	switch change.DryRun {
	case "":
		return line
	case "server":
		return line + " (server dry run)"
	default:
		return line + " (dry run)"
	}
}

// logSource is spelled as by kubectl logs --prefix.
func logSource(pod *progress.Pod) string { return "pod/" + pod.Name + "/" + pod.Container }

// printGate prints a gate's verdict, and before that only the answers that turn from good to bad or back.
func (p *Printer) printGate(event progress.Event) {
	gate := *event.Gate
	last, known := p.gates[gate.Name]
	p.gates[gate.Name] = gate
	turned := !known || last.Answer == "" || last.Passing != gate.Passing
	switch {
	case gate.Outcome == progress.Succeeded:
		p.emit(Success, explain.Sentence("", gate.Message)...)
	case gate.Outcome != progress.Unfinished:
		p.printed[printedLine{aGate, gate.Message}] = true
		p.emit(Failure, explain.Sentence("error: ", gate.Message)...)
	case turned || p.options.Verbose:
		p.say(Progress, event)
	}
}

// Kind says what a [Block] is about, so that a [Sink] can route, colour or fold it.
type Kind int

// The kinds of block.
const (
	Info     Kind = iota // changes, notes, logs and other output
	Progress             // where a workload or a pod stands, which the live view shows in its own way
	Success              // one workload's good verdict
	Debug
	Warning
	Failure
	Summary // the end of the run
	Changes // the objects and fields of a diff, each line with a mark at its start
)

// Block is a few lines that belong together. They are safe to display.
type Block struct {
	Kind  Kind
	Lines []string
}

// Sink shows blocks.
type Sink func(Block)

// IsDiagnostic reports whether the block belongs on standard error.
func (b Block) IsDiagnostic() bool { return b.Kind == Debug || b.Kind == Warning || b.Kind == Failure }

// String gives the lines, each with its line end.
func (b Block) String() string { return strings.Join(b.Lines, "\n") + "\n" }

// quietLimit is how long a run may print nothing. CI systems take a long silence for a hang.
const quietLimit = 30 * time.Second

// Silence measures how long nothing has been printed, on the clock of the events.
type Silence struct{ since time.Time }

// Break records that something was printed.
func (s *Silence) Break(now time.Time) { s.since = now }

// TooLong reports whether it is time for a sign of life. The first call starts the clock if nothing has.
func (s *Silence) TooLong(now time.Time) bool {
	if s.since.IsZero() {
		s.since = now
	}
	return now.Sub(s.since) >= quietLimit
}

// printDiff prints the result of a diff. The findings come last, where they are seen.
func (p *Printer) printDiff(result *progress.Result) {
	d := result.Diff
	names := explain.NamesOf(result)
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
