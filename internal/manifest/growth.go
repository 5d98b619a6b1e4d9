package manifest

import (
	"sync/atomic"

	yaml "go.yaml.in/yaml/v3"
)

// nodeBytes is what a value counts for besides its text, so that empty values are not free.
const nodeBytes = 16

// extent is the size of a value once its aliases are expanded.
type extent struct {
	bytes int64
	depth int
}

// checkGrowth applies the limits on aliases and nesting without expanding anything.
func (d *document) checkGrowth(root *yaml.Node, aliasBytes *atomic.Int64) error {
	_, err := d.measure(root, map[*yaml.Node]extent{}, aliasBytes)
	return err
}

// measure visits each node once. An anchor comes before its aliases, so it is measured by then unless it contains them.
func (d *document) measure(node *yaml.Node, anchors map[*yaml.Node]extent, aliasBytes *atomic.Int64) (extent, error) {
	if node.Kind == yaml.AliasNode {
		target, complete := anchors[node.Alias]
		if !complete {
			return extent{}, invalid(d.at(node.Line), "an alias refers to the value that it is part of")
		}
		if aliasBytes.Add(target.bytes) > maxAliasBytes {
			return extent{}, invalid(d.at(node.Line), "the input's aliases expand to more than the limit of %d MiB", maxAliasBytes/mebibyte)
		}
		return target, nil
	}
	total := extent{bytes: nodeBytes + int64(len(node.Value))}
	for _, inner := range node.Content {
		part, err := d.measure(inner, anchors, aliasBytes)
		if err != nil {
			return extent{}, err
		}
		total = extent{total.bytes + part.bytes, max(total.depth, part.depth+1)}
	}
	if total.depth > maxDepth {
		return extent{}, tooDeep(d.at(node.Line))
	}
	if node.Anchor != "" {
		anchors[node] = total
	}
	return total, nil
}
