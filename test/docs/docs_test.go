package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan  = regexp.MustCompile("`[^`]+`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub leaves these characters of a heading out of its anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

	longFlag = regexp.MustCompile(`(?:^|\s)(--[a-z][a-z-]*)`)
	// ourArguments ends at a pipe, a comment, or a quotation that may hold another program's flags.
	ourArguments = regexp.MustCompile("(?:kubectl|helm) rollout-watch ([^|;&#`'\"(\n]*)")
)

// otherFlags belong to cobra, git, install.sh, the benchmark and the scoreboard.
var otherFlags = []string{"--help", "--depth", "--uninstall", "--only", "--peers", "--repeats", "--tools", "--suites"}

func TestLinksResolve(t *testing.T) {
	for _, page := range pages(t) {
		prose := codeSpan.ReplaceAllString(withoutCodeBlocks(t, page), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s: no such heading", page, match[1])
			}
		}
	}
}

// A flag counts as ours if it follows our command, or starts a code span.
func TestFlagsExist(t *testing.T) {
	known := append(flagsIn(read(t, filepath.Join(root, "pkg/plugin/testdata/commands.txt"))), otherFlags...)
	for _, page := range pages(t) {
		var named []string
		for _, match := range ourArguments.FindAllStringSubmatch(strings.ReplaceAll(read(t, page), "\\\n", " "), -1) {
			named = append(named, flagsIn(match[1])...)
		}
		for _, span := range codeSpan.FindAllString(withoutCodeBlocks(t, page), -1) {
			if strings.HasPrefix(span, "`--") {
				named = append(named, flagsIn(strings.Trim(span, "`"))...)
			}
		}
		for _, flag := range named {
			if !slices.Contains(known, flag) {
				t.Errorf("%s names %s, which no command has", page, flag)
			}
		}
	}
}

func pages(t *testing.T) []string {
	t.Helper()
	return append(Pages(t, root), filepath.Join(root, "CHANGELOG.md"))
}

func withoutCodeBlocks(t *testing.T, page string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(read(t, page), "")
}

func anchorsOf(t *testing.T, page string) []string {
	t.Helper()
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(withoutCodeBlocks(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func flagsIn(text string) []string {
	var flags []string
	for _, match := range longFlag.FindAllStringSubmatch(text, -1) {
		flags = append(flags, match[1])
	}
	return flags
}
