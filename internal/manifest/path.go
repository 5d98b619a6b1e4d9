package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// path leads to a value through keys, and through list positions written as "[0]".
type path []string

func position(index int) string { return "[" + strconv.Itoa(index) + "]" }

func indexOf(step string) (index int, ok bool) {
	digits, bracketed := strings.CutPrefix(step, "[")
	index, err := strconv.Atoi(strings.TrimSuffix(digits, "]"))
	return index, bracketed && err == nil && index >= 0
}

// parsePath reads the API server's spelling of a path.
func parsePath(text string) path { return strings.Split(strings.ReplaceAll(text, "[", ".["), ".") }

// String spells the path as the API server does: "spec.containers[0].image".
func (p path) String() string { return strings.ReplaceAll(strings.Join(p, "."), ".[", "[") }

func (p path) clone() path { return slices.Clone(p) }
