package live

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	minBar, maxBar = 8, 24
	minName        = 16
	gap            = "  "
	elapsedWidth   = len("59m59s")
	spinner        = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
)

// table gives one aligned line for each row. Short of width, the bar shrinks, then the names, and then the bar goes.
func (b *board) table(rows []*row, width int, now time.Time) []string {
	nameWidth, digits := 0, 1
	for _, row := range rows {
		nameWidth = max(nameWidth, lipgloss.Width(b.name(row)))
		digits = max(digits, len(fmt.Sprint(max(row.replicas.Desired, row.replicas.Updated, row.replicas.Old))))
	}
	countsWidth := len((&row{}).counts(digits))
	flexible := width - len("x ") - countsWidth - elapsedWidth - 3*len(gap)
	barWidth := min(max(flexible-nameWidth, minBar), maxBar)
	if flexible-barWidth < min(nameWidth, minName) {
		barWidth = 0
	}
	nameWidth = min(nameWidth, max(flexible-barWidth, minName))

	var lines []string
	for _, row := range rows {
		middle := row.counts(digits)
		middleWidth := countsWidth
		if barWidth > 0 {
			middle = row.bar(barWidth) + gap + middle
			middleWidth += barWidth + len(gap)
		}
		if row.replicas == (progress.Replicas{}) {
			middle = shorten(row.words(), middleWidth)
		}
		line := row.mark(now) + " " + pad(shorten(b.name(row), nameWidth), nameWidth) + gap + pad(middle, middleWidth) +
			gap + faint.paint(fmt.Sprintf("%*s", elapsedWidth, row.elapsed(now)))
		lines = append(lines, ansi.Truncate(line, width, ""))
	}
	return lines
}

func (b *board) name(row *row) string {
	name := strings.ToLower(row.object.Kind) + "/" + row.object.Name
	if b.names.Shared(row.object) {
		name += " (" + row.object.Namespace + ")"
	}
	return safe.Line(name)
}

func (r *row) mark(now time.Time) string {
	frames := []rune(spinner)
	turning := string(frames[now.Sub(r.since).Abs()/frameInterval%time.Duration(len(frames))])
	switch r.state() {
	case troubled:
		return yellow.paint("!")
	case failed:
		return red.paint("✗")
	case done:
		if r.verdict.Outcome != progress.Succeeded {
			return faint.paint("-")
		}
		return green.paint("✓")
	default:
		return cyan.paint(turning)
	}
}

// bar has a shade each for the available pods, the other new pods and those still to come, and so needs no colour.
func (r *row) bar(width int) string {
	cells := func(pods int) int { return min(max(pods, 0)*width/max(r.replicas.Desired, 1), width) }
	available := cells(r.replicas.Available)
	updated := max(cells(r.replicas.Updated), available)
	starting := [...]ink{troubled: yellow, failed: red, underWay: cyan, done: cyan}[r.state()]
	return green.paint(strings.Repeat("█", available)) + starting.paint(strings.Repeat("▒", updated-available)) +
		faint.paint(strings.Repeat("·", width-updated))
}

func (r *row) counts(digits int) string {
	n := r.replicas
	if explain.IsJob(r.object) {
		return fmt.Sprintf("%*s completed", 2*digits+1, fmt.Sprintf("%d/%d", n.Available, n.Desired))
	}
	return fmt.Sprintf("%*s ready  %*d updated  %*d old", 2*digits+1, fmt.Sprintf("%d/%d", n.Ready, n.Desired), digits, n.Updated, digits, n.Old)
}

// words stand in for the counts of an object that has no pods.
func (r *row) words() string {
	if r.verdict != nil {
		return explain.Status(*r.verdict)
	}
	// The row names the object already.
	if _, rest, ok := strings.Cut(r.message, r.object.Title()); ok {
		return safe.Line("waiting" + rest)
	}
	return safe.Line(r.message)
}

func (r *row) elapsed(now time.Time) string {
	if r.verdict != nil {
		return r.verdict.Duration.String()
	}
	return max(now.Sub(r.since), 0).Truncate(time.Second).String()
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-lipgloss.Width(text), 0))
}

// shorten cuts out the middle, because both names and errors differ most at their ends.
func shorten(text string, width int) string {
	excess := lipgloss.Width(text) - width
	if excess <= 0 {
		return text
	}
	head := width / 2
	return ansi.Truncate(ansi.Truncate(text, head, "")+"…"+ansi.TruncateLeft(text, head+excess+1, ""), width, "")
}
