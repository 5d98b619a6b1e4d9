// Package safe turns text from the cluster into text that a terminal or a CI runner only displays.
package safe

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A long line keeps both ends, because a wrapped error names its cause last.
const (
	keptHead = 600
	keptTail = 400
	// MaxLine is the most characters in a line, with room for the mark of a cut.
	MaxLine = keptHead + keptTail + 50
)

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;:]*m`)
	// GitHub's ##[, Azure's ##vso[ and TeamCity's ##teamcity[ are obeyed anywhere in a line.
	runnerCommand = regexp.MustCompile(`(?i)(##(?:vso|teamcity)?)\[`)
)

// Line returns text as one line of valid UTF-8. Colours are dropped, other control characters are spelled
// out, workflow commands are defused with a backslash, and the middle of a long line is cut.
func Line(text string) string {
	text = colour.ReplaceAllString(text, "")
	var visible strings.Builder
	for _, r := range strings.TrimRight(text, "\r\n") { // yields U+FFFD for invalid bytes
		switch {
		case r == '\t':
			visible.WriteString("    ")
		case hidden(r):
			visible.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			visible.WriteRune(r)
		}
	}
	line := visible.String()
	if strings.Contains(line, "##") {
		line = runnerCommand.ReplaceAllString(line, `$1\[`)
	}
	// GitHub trims a line before it looks for "::", so indenting is no protection.
	if rest := strings.TrimLeftFunc(line, isBlank); strings.HasPrefix(rest, "::") {
		line = line[:len(line)-len(rest)] + `\` + rest
	}
	return cut(line)
}

// Lines splits text at its line ends, and makes each a [Line]. Empty text has no lines.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(strings.TrimRight(text, "\r\n")) {
		lines = append(lines, Line(line))
	}
	return lines
}

// JSON encodes a value, with a line end, so that it is as harmless to display as a [Line].
func JSON(value any, indent string) (out []byte, _ error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	var previous rune
	for _, r := range encoded.String() {
		// A raw line end is indentation. Any other such character is inside a string, where it can be escaped.
		actsOnDisplay := hidden(r) && r != '\n'
		startsCICommand := r == '#' && previous == '#'
		if actsOnDisplay || startsCICommand {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
		previous = r
	}
	return out, err
}

// hidden reports whether r acts on the display instead of showing, or is not allowed in XML.
func hidden(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfffe || r == 0xffff
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func cut(line string) string {
	if utf8.RuneCountInString(line) <= MaxLine {
		return line
	}
	runes := []rune(line)
	return fmt.Sprintf("%s [... %d characters cut ...] %s",
		string(runes[:keptHead]), len(runes)-keptHead-keptTail, string(runes[len(runes)-keptTail:]))
}
