package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

const maxChanges = 10

var (
	containerPath = regexp.MustCompile(`^spec\.(?:initContainers|containers)\[([^\]]+)\]\.`)
	// topField is a field of a pod or container, with the name of the list item if it has one.
	topField = regexp.MustCompile(`^(\w+)(?:\[([^\]]*)\])?`)
)

// templateChanges says how one template differs from another: images first, and for env only the names.
func templateChanges(before, after *fact.Template) []string {
	if before == nil || after == nil {
		return nil
	}
	d := difference{before.Fields, after.Fields}
	all := maps.Clone(d.before)
	maps.Copy(all, d.after)
	containers := map[string]bool{}
	for path := range all {
		if match := containerPath.FindStringSubmatch(path); match != nil {
			containers[match[1]] = true
		}
	}
	var images, others []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if d.before[path] == d.after[path] {
			continue
		}
		switch change := d.describe(path, len(containers) > 1); {
		case containerPath.ReplaceAllString(path, "") == "image" && d.action(path) == changed:
			images = append(images, change)
		case !slices.Contains(others, change):
			others = append(others, change)
		}
	}
	changes := slices.Concat(images, others)
	if extra := len(changes) - maxChanges; extra > 1 {
		changes = append(changes[:maxChanges], fmt.Sprintf("%d more", extra))
	}
	return changes
}

type difference struct{ before, after map[string]string }

// describe says what happened at a path, in terms of the largest part that came or went as a whole.
func (d difference) describe(path string, nameContainer bool) string {
	if key, ok := strings.CutPrefix(path, "metadata."); ok {
		kind, name, _ := strings.Cut(key, ".")
		return strings.TrimSuffix(kind, "s") + " " + name + " " + string(d.action(path))
	}
	parent, where := "spec.", ""
	if match := containerPath.FindStringSubmatch(path); match != nil {
		parent = match[0]
		if action := d.action(strings.TrimSuffix(parent, ".")); action != changed {
			return fmt.Sprintf("container %s %s", match[1], action)
		}
		if nameContainer {
			where = " in " + match[1]
		}
	}
	field := strings.TrimPrefix(path, parent)
	top := topField.FindStringSubmatch(field)
	if top == nil {
		return path + " changed"
	}
	name := strings.TrimSpace(top[1] + " " + top[2])
	old, now := d.before[path], d.after[path]
	action := d.action(parent + top[0])
	isHidden := top[1] == "env" || strings.HasPrefix(old, fact.DigestPrefix) || strings.HasPrefix(now, fact.DigestPrefix)
	showsEachValue := field == top[0] || top[1] == "resources" || top[1] == "nodeSelector"
	switch {
	case isHidden, action != changed && !showsEachValue:
		return name + " " + string(action) + where
	case old == "":
		return field + " set to " + now + where
	case now == "":
		return field + " removed" + where
	}
	return field + " " + old + " -> " + now + where
}

type changeType string

const (
	added   changeType = "added"
	removed changeType = "removed"
	changed changeType = "changed"
)

// action says what happened to a path and all below it.
func (d difference) action(path string) changeType {
	has := func(fields map[string]string) bool {
		for other := range fields {
			if other == path || strings.HasPrefix(other, path+".") {
				return true
			}
		}
		return false
	}
	switch {
	case !has(d.before):
		return added
	case !has(d.after):
		return removed
	}
	return changed
}
