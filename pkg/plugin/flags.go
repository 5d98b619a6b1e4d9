package plugin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// groupAnnotation holds the heading under which help shows a flag.
const groupAnnotation = "rollout-watch/group"

// The headings that several commands share. Help shows a command's own headings first, then these.
const (
	groupTolerance  = "Tolerance"
	groupOutput     = "Output"
	groupConnection = "Connection"
)

// addFlagGroup adds the flags that define makes, under a heading of the help. Help keeps the order of definition.
// As pflag has it, a `WORD` in a flag's usage names its value.
func addFlagGroup(cmd *cobra.Command, heading string, define func(*pflag.FlagSet)) {
	group := pflag.NewFlagSet(heading, pflag.ContinueOnError)
	group.SortFlags, cmd.Flags().SortFlags = false, false
	define(group)
	group.VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations == nil {
			flag.Annotations = map[string][]string{}
		}
		flag.Annotations[groupAnnotation] = []string{heading}
	})
	cmd.Flags().AddFlagSet(group)
}

// optional is a flag that leaves its target nil unless it is given, so that the library's default applies.
type optional[T time.Duration | int] struct {
	target   **T
	parse    func(string) (T, error)
	typeName string
}

func optionalDuration(target **time.Duration) pflag.Value {
	return optional[time.Duration]{target, parseDuration, "duration"}
}

func optionalCount(target **int) pflag.Value {
	return optional[int]{target, parseCount, "int"}
}

func (o optional[T]) Set(text string) error {
	value, err := o.parse(text)
	if err == nil {
		*o.target = &value
	}
	return err
}

func (o optional[T]) String() string {
	if *o.target == nil {
		return ""
	}
	return fmt.Sprint(**o.target)
}

func (o optional[T]) Type() string { return o.typeName }

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil {
		if _, err := time.ParseDuration(text + "s"); err == nil && text != "" && text[len(text)-1] <= '9' {
			return 0, fmt.Errorf("it needs a unit: write %ss for seconds, or use m or h", text)
		}
		return 0, errors.New("write a duration such as 90s, 5m or 1h30m")
	}
	if duration < 0 {
		return 0, errors.New("it must not be negative")
	}
	return duration, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, errors.New("write a whole number, 0 or more")
	}
	return count, nil
}

// choice is a flag that takes one of a few words.
type choice[T comparable] struct {
	target  *T
	options []option[T]
}

type option[T comparable] struct {
	word  string
	value T
}

func (c choice[T]) Set(text string) error {
	for _, option := range c.options {
		if option.word == text {
			*c.target = option.value
			return nil
		}
	}
	return fmt.Errorf("use one of %s", strings.Join(c.words(), ", "))
}

func (c choice[T]) String() string {
	for _, option := range c.options {
		if option.value == *c.target {
			return option.word
		}
	}
	return ""
}

func (c choice[T]) Type() string { return "string" }

func (c choice[T]) words() []string {
	words := make([]string, len(c.options))
	for i, option := range c.options {
		words[i] = option.word
	}
	return words
}

// switchOrWord is a boolean flag that takes one more word, as in --preflight=strict.
type switchOrWord struct {
	pflag.Value
	word   string
	isWord *bool
}

func (s switchOrWord) Set(text string) error {
	if *s.isWord = text == s.word; *s.isWord {
		return nil
	}
	if s.Value.Set(text) != nil {
		return errors.New("use true, false or " + s.word)
	}
	return nil
}

func (s switchOrWord) words() []string { return []string{s.word, "true", "false"} }
