package extract

import (
	"regexp"
	"strings"
)

var (
	// The kubelet quotes a probe's command when it times out, and older ones quote a hook's when it fails.
	quotedCommand  = regexp.MustCompile(`(?s)(command(?: timed out:)?) ".*" (timed out after)|(lifecycle hook) \(\[.*\]\) (for Container)`)
	urlCredentials = regexp.MustCompile(`(\w+://)[^/\s@"]+@`)
	// A probe's or a registry's URL can carry a token in its query.
	urlQuery = regexp.MustCompile(`(\w+://[^\s?"]+)\?[^\s"]*[^\s":]`)
)

// message bounds a text from the cluster, and takes out what its URLs and commands could give away.
func message(text string) string {
	text = quotedCommand.ReplaceAllString(text, "$1$3 $2$4")
	if strings.Contains(text, "://") {
		text = urlQuery.ReplaceAllString(urlCredentials.ReplaceAllString(text, "$1"), "$1")
	}
	if len(text) > maxMessage {
		text = text[:maxMessage/2] + " ... " + text[len(text)-maxMessage/2:]
	}
	return strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
}
