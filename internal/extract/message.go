package extract

import (
	"regexp"
	"strings"
)

var (
	urlCredentials = regexp.MustCompile(`(\w+://)[^/\s@"]+@`)
	// A probe's or a registry's URL can carry a token in its query.
	urlQuery = regexp.MustCompile(`(\w+://[^\s?"]+)\?[^\s"]*[^\s":]`)
)

// message bounds a text from the cluster, and takes out what its URLs could give away.
func message(text string) string {
	if strings.Contains(text, "://") {
		text = urlQuery.ReplaceAllString(urlCredentials.ReplaceAllString(text, "$1"), "$1")
	}
	if len(text) > maxMessage {
		text = text[:maxMessage/2] + " ... " + text[len(text)-maxMessage/2:]
	}
	return strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
}
