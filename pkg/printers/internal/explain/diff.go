package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var actionMarks = map[progress.DiffAction]string{
	progress.DiffCreated: "+", progress.DiffChanged: "~", progress.DiffRecreated: "!", progress.DiffPruned: "-",
	progress.DiffKept: "=", progress.DiffUnchanged: "=", progress.DiffUnknown: "?",
}

// Changes lists a diff's objects with their fields. Each line starts with a mark, as in a unified diff. Unchanged
// objects and the content of new ones are left out unless all are asked for.
func Changes(d *progress.Diff, names *Names, all bool) (lines []string) {
	for _, object := range d.Objects {
		if object.Action == progress.DiffUnchanged && !all {
			continue
		}
		heading := fmt.Sprintf("%s %s %s", actionMarks[object.Action], names.Of(object.Object), object.Action)
		if object.Reason != "" {
			heading += ": " + object.Reason
		}
		if object.Replaces.Name != "" {
			heading += " in place of " + object.Replaces.Name
		}
		lines = append(lines, safe.Line(heading))
		isAllNew := object.Action == progress.DiffCreated && object.Replaces.Name == ""
		if isAllNew && !all {
			continue
		}
		for _, field := range object.Fields {
			for _, line := range fieldLines(field) {
				lines = append(lines, safe.Line(line))
			}
		}
	}
	return lines
}

func fieldLines(field progress.FieldDiff) []string {
	mark := cmp.Or(map[progress.FieldAction]string{progress.FieldAdded: "+", progress.FieldRemoved: "-"}[field.Action], " ")
	start := mark + "     " + field.Path
	switch {
	case field.Hidden:
		return []string{fmt.Sprintf("%s %s (value hidden)", start, field.Action)}
	case len(field.Lines) > 0:
		lines := []string{start + ":"}
		for _, line := range field.Lines {
			if gap, isGap := strings.CutPrefix(line, "@@"); isGap || line == "" {
				lines = append(lines, "        ..."+gap)
			} else {
				lines = append(lines, line[:1]+"       "+line[1:])
			}
		}
		return lines
	case field.Action == progress.FieldReordered:
		return []string{fmt.Sprintf("%s reordered: %s -> %s", start, field.Old, field.New)}
	case field.Old != "" && field.New != "":
		return []string{fmt.Sprintf("%s: %s -> %s", start, field.Old, field.New)}
	case field.Old != "" || field.New != "":
		return []string{start + ": " + field.Old + field.New}
	}
	return []string{start + " " + string(field.Action)}
}

// Effects lists what a diff's changes mean.
func Effects(d *progress.Diff, names *Names) (lines []string) {
	for _, effect := range d.Effects {
		lines = append(lines, Sentence("  ", names.Qualify(effect.Object, effect.Message))...)
	}
	return lines
}

// Finding words one finding of a diff, with the place in the input if that is known.
func Finding(prefix string, finding progress.Finding, names *Names) []string {
	message := names.Qualify(finding.Object, finding.Message)
	if source := finding.Source; source.Line > 0 {
		message = fmt.Sprintf("%s:%d: %s", source.File, source.Line, message)
	}
	return Sentence(prefix, message)
}
