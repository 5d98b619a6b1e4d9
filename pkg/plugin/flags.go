package plugin

import (
	"errors"
	"fmt"
	"slices"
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

// groupOf is the heading of a flag.
func groupOf(flag *pflag.Flag) string { return strings.Join(flag.Annotations[groupAnnotation], "") }

// flagValue is the value of a flag that pflag has no type for.
type flagValue struct {
	typeName string
	// text is the default until the flag is given.
	text string
	set  func(string) error
	// words are what completion offers.
	words []string
}

func (v *flagValue) Set(text string) error {
	v.text = text
	return v.set(text)
}

func (v *flagValue) String() string { return v.text }

func (v *flagValue) Type() string { return v.typeName }

// optional leaves its target nil unless the flag is given, so that the library's default applies.
func optional[T any](target **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*target = &value
		return err
	}
}

func optionalDuration(target **time.Duration) pflag.Value {
	return &flagValue{typeName: "duration", set: optional(target, parseDuration)}
}

func optionalCount(target **int) pflag.Value {
	return &flagValue{typeName: "int", set: optional(target, parseCount)}
}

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

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("use true or false")
	}
	return on, nil
}

type option[T comparable] struct {
	word  string
	value T
}

// choice takes one of a few words. Its default is the first word for what target holds.
func choice[T comparable](target *T, options []option[T]) pflag.Value {
	flag := &flagValue{typeName: "string"}
	for _, option := range options {
		flag.words = append(flag.words, option.word)
		if option.value == *target && flag.text == "" {
			flag.text = option.word
		}
	}
	flag.set = func(text string) error {
		i := slices.Index(flag.words, text)
		if i < 0 {
			return fmt.Errorf("use one of %s", strings.Join(flag.words, ", "))
		}
		*target = options[i].value
		return nil
	}
	return flag
}

// allowWord lets a boolean flag take one more word, as in --preflight=strict.
func allowWord(flag *pflag.Flag, word string, isWord *bool) {
	boolean := flag.Value
	flag.Value = &flagValue{typeName: "bool", words: []string{word, "true", "false"}, set: func(text string) error {
		if *isWord = text == word; !*isWord && boolean.Set(text) != nil {
			return errors.New("use true, false or " + word)
		}
		return nil
	}}
}
