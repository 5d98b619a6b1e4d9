package gate

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

var operators = map[string]func(value, limit float64) bool{
	"<":  func(value, limit float64) bool { return value < limit },
	"<=": func(value, limit float64) bool { return value <= limit },
	">":  func(value, limit float64) bool { return value > limit },
	">=": func(value, limit float64) bool { return value >= limit },
	"==": func(value, limit float64) bool { return value == limit },
	"!=": func(value, limit float64) bool { return value != limit },
}

// The pieces of PromQL that are passed over as a whole.
const (
	quoted     = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"
	comment    = `#.*`
	identifier = `[a-zA-Z_:][\w:]*`
	matchers   = `\{(?:` + quoted + `|[^}])*\}`
	grouping   = `(?i:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)`
)

// token finds what matters for splitting a query: strings and comments, to pass over them, brackets and comparisons.
var token = regexp.MustCompile(quoted + "|" + comment + `|[()\[\]{}]|[<>=!]=|[<>]`)

// comparison is the end of a gate's query. It is not left to Prometheus, which would drop the samples that do not
// meet it, so that a bad value could not be told from no data.
type comparison struct {
	operator string
	limit    float64
}

// splitComparison takes the closing comparison off a query.
func splitComparison(text string) (query string, closing comparison, err error) {
	var found [][]int
	depth := 0
	for _, span := range token.FindAllStringIndex(text, -1) {
		switch word := text[span[0]:span[1]]; word {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		default:
			if depth == 0 && operators[word] != nil {
				found = append(found, span)
			}
		}
	}
	errNoComparison := errors.New("end the query with a comparison and a number, such as < 0.01")
	switch {
	case depth != 0:
		return "", closing, errors.New("the query's brackets do not match")
	case len(found) == 0:
		return "", closing, errNoComparison
	case len(found) > 1:
		return "", closing, errors.New("the query has more than one comparison outside parentheses; give each a --gate of its own")
	}
	start, end := found[0][0], found[0][1]
	query = strings.TrimSpace(text[:start])
	closing.operator = text[start:end]
	closing.limit, err = strconv.ParseFloat(strings.TrimSpace(text[end:]), 64)
	if err != nil || math.IsNaN(closing.limit) || query == "" {
		return "", closing, errNoComparison
	}
	return query, closing, nil
}

// metBy is false for NaN, whatever the operator.
func (c comparison) metBy(value float64) bool {
	return !math.IsNaN(value) && operators[c.operator](value, c.limit)
}

func (c comparison) String() string {
	return c.operator + " " + strconv.FormatFloat(c.limit, 'f', -1, 64)
}

// A selector whose offset is longer than this is taken for a baseline, which is meant to be from before the rollout.
const longestDelay = 5 * time.Minute

// operand finds what a query reads, in its groups: an offset, a range, a parenthesis and a selector. Prometheus' own
// parser is a large dependency, and would refuse the functions that other servers add.
var operand = regexp.MustCompile(strings.Join([]string{
	quoted, comment, grouping, `\.?\d[\w.]*`,
	`(?i:and|or|unless|bool|atan2|group_left|group_right|inf|nan)\b`,
	`(?i:offset)\s+(?P<offset>-?\w+)`,
	`\[\s*(?P<range>[^\]:\s]+)[^\]]*\]`,
	`(?:` + identifier + `\s*(?:(?i:by|without)\s*\([^)]*\)\s*)?)?(?P<open>\()`,
	`(?P<close>\))`,
	`(?P<selector>` + identifier + `(?:\s*` + matchers + `)?|` + matchers + `)`,
}, "|"))

// ruleWindow is the range that a recording rule has in its name by convention, as in job:errors:rate5m.
var ruleWindow = regexp.MustCompile(`^[\w:]*:[a-z_]+(\d+[smh])\b`)

// read is one selector of a query.
type read struct {
	selector string
	// instant says that it takes the latest sample, however old that is.
	instant bool
	// window is how far back its ranges and those of the subqueries around it reach.
	window, offset time.Duration
}

// lookback is how far into the past a query reaches.
type lookback struct {
	// instant lists the selectors that take the latest sample.
	instant []string
	window  time.Duration
}

func lookbackOf(query string) (l lookback, err error) {
	reads, err := readsOf(query)
	if err != nil {
		return l, err
	}
	current := slices.DeleteFunc(slices.Clone(reads), func(r read) bool { return r.offset > longestDelay })
	if len(current) == 0 && len(reads) > 0 {
		return l, errors.New("its offset makes the query read only samples from before the rollout")
	}
	for _, r := range current {
		l.window = max(l.window, r.window+r.offset)
		if r.instant && !slices.Contains(l.instant, r.selector) {
			l.instant = append(l.instant, r.selector)
		}
	}
	return l, nil
}

func readsOf(query string) (reads []read, err error) {
	// A range or an offset applies to the reads from last on. opened has that position for each open parenthesis.
	var opened []int
	last := 0
	for _, match := range operand.FindAllStringSubmatch(query, -1) {
		group := func(name string) string { return match[operand.SubexpIndex(name)] }
		switch {
		case group("selector") != "":
			r := read{selector: group("selector"), instant: true}
			if named := ruleWindow.FindStringSubmatch(r.selector); named != nil {
				r.window, _ = parseDuration(named[1])
			}
			last, reads = len(reads), append(reads, r)
		case group("open") != "":
			opened = append(opened, len(reads))
		case group("close") != "" && len(opened) > 0:
			last, opened = opened[len(opened)-1], opened[:len(opened)-1]
		case group("range") != "":
			window, err := parseDuration(group("range"))
			if err != nil {
				return nil, err
			}
			isSubquery := strings.Contains(match[0], ":")
			for i := last; i < len(reads); i++ {
				reads[i].window += window
				reads[i].instant = reads[i].instant && isSubquery
			}
		case group("offset") != "" && !strings.HasPrefix(group("offset"), "-"):
			offset, err := parseDuration(group("offset"))
			if err != nil {
				return nil, err
			}
			for i := last; i < len(reads); i++ {
				reads[i].offset += offset
			}
		}
	}
	return reads, nil
}

// parseDuration also takes a number of seconds, as PromQL does.
func parseDuration(text string) (time.Duration, error) {
	if duration, err := model.ParseDuration(text); err == nil {
		return time.Duration(duration), nil
	}
	if duration, err := time.ParseDuration(text + "s"); err == nil {
		return duration, nil
	}
	return 0, fmt.Errorf("%q is not a duration, such as 1m", text)
}
