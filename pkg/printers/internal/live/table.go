package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/plain"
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

// columns are the widths of a table's parts.
type columns struct {
	name, bar, counts, digits int
	// brief leaves out the updated and the old pods.
	brief bool
}

// fit shares out the width. Short of it, the bar shrinks, then the names, then the counts, and then the bar goes.
func (c columns) fit(width int) columns {
	c.counts = max(len(c.format(progress.Replicas{}, false)), len(c.format(progress.Replicas{}, true)))
	flexible := width - len("x ") - c.counts - elapsedWidth - 3*len(gap)
	c.bar = min(max(flexible-c.name, minBar), maxBar)
	if flexible-c.bar < min(c.name, minName) {
		if !c.brief {
			c.brief = true
			return c.fit(width)
		}
		c.bar = 0
	}
	c.name = min(c.name, max(flexible-c.bar, minName))
	return c
}

func (c columns) format(n progress.Replicas, isJob bool) string {
	share := func(part int) string { return fmt.Sprintf("%*s", 2*c.digits+1, fmt.Sprintf("%d/%d", part, n.Desired)) }
	switch {
	case isJob:
		return share(n.Available) + " completed"
	case c.brief:
		return share(n.Ready) + " ready"
	default:
		return fmt.Sprintf("%s ready  %*d updated  %*d old", share(n.Ready), c.digits, n.Updated, c.digits, n.Old)
	}
}

// table gives one aligned line for each row.
func (b *board) table(rows []*row, width int, now time.Time) []string {
	var c columns
	for _, row := range rows {
		c.name = max(c.name, lipgloss.Width(b.name(row)))
		c.digits = max(c.digits, len(fmt.Sprint(max(row.replicas.Desired, row.replicas.Updated, row.replicas.Old))))
	}
	c = c.fit(width)

	var lines []string
	for _, row := range rows {
		middle, middleWidth := c.format(row.replicas, explain.IsJob(row.object)), c.counts
		if c.bar > 0 {
			middle = row.bar(c.bar) + gap + middle
			middleWidth += c.bar + len(gap)
		}
		if row.replicas == (progress.Replicas{}) {
			middle = shorten(row.words(), middleWidth)
		}
		line := row.mark(now) + " " + pad(shorten(b.name(row), c.name), c.name) + gap + pad(middle, middleWidth) +
			gap + faint.Render(fmt.Sprintf("%*s", elapsedWidth, row.elapsed(now)))
		lines = append(lines, ansi.Truncate(line, width, ""))
	}
	return lines
}

func (b *board) name(row *row) string {
	name := strings.ToLower(row.object.Kind) + "/" + row.object.Name
	if b.names.NeedsNamespace(row.object) {
		name += " (" + row.object.Namespace + ")"
	}
	if row.isOwned() {
		name = "└ " + name
	}
	return safe.Line(name)
}

func (r *row) mark(now time.Time) string {
	frames := []rune(spinner)
	turning := string(frames[now.Sub(r.since).Abs()/frameInterval%time.Duration(len(frames))])
	switch r.state() {
	case troubled:
		return yellow.Render("!")
	case failed:
		return red.Render("✗")
	case done:
		if r.verdict.Outcome != progress.Succeeded {
			return faint.Render("-")
		}
		return green.Render("✓")
	default:
		return cyan.Render(turning)
	}
}

// bar has a shade each for the available pods, the other new pods and those still to come, and so needs no colour.
func (r *row) bar(width int) string {
	cells := func(pods int) int { return min(max(pods, 0)*width/max(r.replicas.Desired, 1), width) }
	available := cells(r.replicas.Available)
	updated := max(cells(r.replicas.Updated), available)
	starting := [...]lipgloss.Style{troubled: yellow, failed: red, underWay: cyan, done: cyan}[r.state()]
	return green.Render(strings.Repeat("█", available)) + starting.Render(strings.Repeat("▒", updated-available)) +
		faint.Render(strings.Repeat("·", width-updated))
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

// These are the terminal's own colours, which suit its background whatever that is.
var (
	faint  = lipgloss.NewStyle().Faint(true)
	red    = lipgloss.NewStyle().Foreground(lipgloss.Red)
	green  = lipgloss.NewStyle().Foreground(lipgloss.Green)
	yellow = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	cyan   = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
)

// colourProfile honours any value of NO_COLOR, where colorprofile takes only one that reads as true.
func colourProfile(environ []string) colorprofile.Profile {
	if slices.ContainsFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, "NO_COLOR=") && entry != "NO_COLOR=" }) {
		return colorprofile.NoTTY
	}
	return colorprofile.Env(environ)
}

// markColours colour the lines of a diff by their marks.
var markColours = map[byte]lipgloss.Style{'+': green, '-': red, '~': yellow, '!': red, '?': yellow, '=': faint}

// coloured marks the first line of a verdict or a warning, and each marked line of a diff.
func coloured(block plain.Block) plain.Block {
	if colour, ok := map[plain.Kind]lipgloss.Style{plain.Success: green, plain.Warning: yellow, plain.Failure: red, plain.Debug: faint}[block.Kind]; ok {
		block.Lines[0] = colour.Render(block.Lines[0])
	}
	if block.Kind == plain.Changes {
		for i, line := range block.Lines {
			if colour, ok := markColours[line[0]]; ok {
				block.Lines[i] = colour.Render(line)
			}
		}
	}
	return block
}
