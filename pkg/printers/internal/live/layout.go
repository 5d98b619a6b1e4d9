package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	maxTroubles  = 3
	detailIndent = "    "
)

// render draws the board in at most height lines of at most width cells.
func (b *board) render(width, height int, now time.Time) []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	now = now.Add(b.skew)

	var footer []string
	// The footer tells the time left until the run's timeout. That would mislead while a failure is due sooner.
	counting := slices.ContainsFunc(b.rows, func(r *row) bool { return r.hold != nil && r.hold.Until.After(now) })
	hasRoom := height > 2 || len(b.rows) == 0
	if len(b.gates) > 0 {
		footer = b.gateLines(width, height-min(len(b.rows), 2))
	} else if b.awaited != "" && !counting && hasRoom {
		footer = []string{faint.Render(shorten(safe.Line(b.awaited), width))}
	}
	shown, details, rest := b.choose(width, height-len(footer), now)
	var lines []string
	for i, line := range b.table(shown, width, now) {
		lines = append(append(lines, line), details[i]...)
	}
	if len(rest) > 0 {
		lines = append(lines, shorten(tally(rest), width))
	}
	return append(lines, footer...)
}

// choose picks the rows that fit, and the lines beneath each. Short of room, it first drops what healthy rows
// say about themselves, and then the rows that need least attention.
func (b *board) choose(width, height int, now time.Time) (shown []*row, details [][]string, rest []*row) {
	for _, detailed := range []bool{true, false} {
		if len(b.rows) > height {
			break
		}
		used := 0
		details = nil
		for _, row := range b.rows {
			details = append(details, row.details(width, detailed, now))
			used += 1 + len(details[len(details)-1])
		}
		if used <= height {
			return b.rows, details, nil
		}
	}

	rest = slices.SortedStableFunc(slices.Values(b.rows), func(a, b *row) int { return cmp.Compare(a.state(), b.state()) })
	details = nil
	for room := height - 1; room > 0 && len(rest) > 0; rest = rest[1:] {
		beneath := rest[0].details(width, false, now)
		beneath = beneath[:min(len(beneath), 2, room-1)]
		shown = append(shown, rest[0])
		details = append(details, beneath)
		room -= 1 + len(beneath)
	}
	return shown, details, rest
}

// details are the lines beneath a row: its held failure and its troubled pods, or else, if detailed, its latest update.
func (r *row) details(width int, detailed bool, now time.Time) []string {
	if r.verdict != nil {
		return nil
	}
	var lines []string
	add := func(colour lipgloss.Style, text string) {
		if text != "" && width > len(detailIndent) {
			lines = append(lines, detailIndent+colour.Render(shorten(safe.Line(text), width-len(detailIndent))))
		}
	}
	if r.hold != nil {
		add(red, countdown(r.hold, now))
	}
	for _, trouble := range r.troubles() {
		add(yellow, trouble)
	}
	switch {
	case len(lines) > 0 || !detailed:
	case len(r.pods) > 0:
		add(faint, r.pods[len(r.pods)-1].message)
	case r.replicas.Desired > 0 && r.replicas.Available >= r.replicas.Desired && r.replicas.Old == 0:
		add(faint, r.message) // the counts look complete, so only the message tells what is awaited
	}
	return lines
}

// troubles merges the pods whose trouble reads alike.
func (r *row) troubles() []string {
	var firsts []pod
	alike := map[string]int{}
	wording := func(p pod) string { return strings.ReplaceAll(p.message, p.name, "") }
	for _, pod := range r.pods {
		if !pod.troubled {
			continue
		}
		alike[wording(pod)]++
		if alike[wording(pod)] == 1 {
			firsts = append(firsts, pod)
		}
	}
	var lines []string
	unlisted := 0
	for i, pod := range firsts {
		switch count := alike[wording(pod)]; {
		case i >= maxTroubles:
			unlisted += count
		case count > 1:
			lines = append(lines, fmt.Sprintf("%d× %s", count, pod.message))
		default:
			lines = append(lines, pod.message)
		}
	}
	if unlisted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more in trouble", unlisted))
	}
	return lines
}

func countdown(hold *progress.Hold, now time.Time) string {
	if hold.Until.IsZero() {
		return fmt.Sprintf("%s: waiting for %s", hold.Cause, hold.For)
	}
	left := max(hold.Until.Sub(now)+time.Second-1, 0).Truncate(time.Second)
	return fmt.Sprintf("fails in %s: waiting for %s", left, hold.For)
}

// tally sums up the rows that are not shown.
func tally(rows []*row) string {
	var counts [done + 1]int
	for _, row := range rows {
		counts[row.state()]++
	}
	var parts []string
	for state, word := range [...]string{troubled: "troubled", failed: "failed", underWay: "under way", done: "done"} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], word))
		}
	}
	return fmt.Sprintf("  and %d more: %s", len(rows), strings.Join(parts, ", "))
}
