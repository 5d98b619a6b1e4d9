package compact

import (
	"bytes"
	"context"
	"encoding/json"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Weight is about how many values something has. Working on a value takes hundreds of bytes, however short its text.
type Weight int64

const (
	// MaxWeight is how much is worked on at once. It is that of several hundred ordinary objects.
	MaxWeight Weight = 40_000
	// bytesPerValue is how much of a long string counts as one value.
	bytesPerValue = 100
)

// WeightOfText estimates the weight of YAML or JSON without parsing it.
func WeightOfText(text []byte) Weight {
	return Weight(len(text)/bytesPerValue + Marks(text))
}

// Marks counts the lines, commas, brackets and dashes of YAML or JSON, with which its values begin.
func Marks(text []byte) (count int) {
	for _, mark := range []string{"\n", ",", "[", "{", "- "} {
		count += bytes.Count(text, []byte(mark))
	}
	return count
}

// WeightOf is the weight of an object once it is unpacked. The object may be nil.
func WeightOf(object *unstructured.Unstructured) Weight {
	if object == nil {
		return 0
	}
	return weightOfValue(object.Object)
}

func weightOfValue(value any) Weight {
	weight := Weight(1)
	switch value := value.(type) {
	case json.RawMessage:
		weight += WeightOfText(value)
	case string:
		weight += Weight(len(value) / bytesPerValue)
	case map[string]any:
		for _, field := range value {
			weight += weightOfValue(field)
		}
	case []any:
		for _, item := range value {
			weight += weightOfValue(item)
		}
	}
	return weight
}

// Budget keeps concurrent work within [MaxWeight], so that heavy objects take turns and light ones do not.
type Budget struct{ inUse *semaphore.Weighted }

// NewBudget returns a budget of which nothing is in use.
func NewBudget() Budget { return Budget{semaphore.NewWeighted(int64(MaxWeight))} }

// Take waits until there is room for a weight, and returns the function that gives it back. What is heavier than the
// whole budget goes alone.
func (b Budget) Take(weight Weight) (giveBack func()) {
	share := int64(min(weight, MaxWeight))
	// The wait needs no context, since the work that it waits for ends with the run.
	_ = b.inUse.Acquire(context.Background(), share)
	return func() { b.inUse.Release(share) }
}
