package redact

import (
	"regexp"
	"slices"
	"strings"
)

// quotation is a place where a program's message quotes what it was given. Env values are hidden in this way and
// not by their text, since masking "true" or a namespace's name everywhere would garble a message.
type quotation struct {
	pattern     *regexp.Regexp
	replacement string
}

func quoted(pattern, replacement string) quotation {
	return quotation{regexp.MustCompile(pattern), replacement}
}

type quotations []quotation

func (all quotations) hide(message string) string {
	for _, q := range all {
		message = q.pattern.ReplaceAllString(message, q.replacement)
	}
	return message
}

// style is how one form of the plugin words what it hides.
type style struct {
	mask       string
	quotations quotations
	// standingAlone is the pattern, around %s, in which a very short secret is masked.
	standingAlone string
	// dropsLongValues says that a long value in a refusal is left out, and not masked.
	dropsLongValues bool
}

const (
	kubectlMask = "[redacted]"
	helmMask    = "[hidden]"
)

// kubectlStyle cleans the answer to one write, and so can afford to mask a short secret wherever it is a word.
var kubectlStyle = style{
	mask:            kubectlMask,
	quotations:      inMergeErrors(kubectlMask),
	standingAlone:   `\b%s\b`,
	dropsLongValues: true,
}

// helmStyle cleans every message of a run of every Secret in the chart, so it masks a short secret only in quotes.
var helmStyle = style{
	mask:          helmMask,
	quotations:    slices.Concat(inURLs, inHelmErrors, inMergeErrors(helmMask)),
	standingAlone: `"%[1]s"|'%[1]s'`,
}

// inURLs are the user and the password, and the query, which often holds a token or a signature.
var inURLs = quotations{
	quoted(`://[^/\s]*@`, "://"),
	quoted(`(://[^\s"?]*)\?[^\s"]*[^\s"':]`, "${1}"),
}

// inMergeErrors print the list that does not merge, with its env values.
func inMergeErrors(mask string) quotations {
	return quotations{
		quoted(`(?s)(The order in patch list):.*(doesn't match \$setElementOrder)`, "$1 $2"),
		quoted(`(?s)map\[(?:.* )?value:.*\]`, mask),
		quoted(`(?s)&value\.valueUnstructured\{.*\}`, mask),
	}
}

// inPodRefusals is the diff of two pod specs that follows the refusal of a pod's update.
var inPodRefusals = quoted(`(?s)(pod updates may not change fields[^\n]*)\n.*`, "${1}")

var inHelmErrors = quotations{
	// Helm and the server quote whole objects and patches.
	quoted(`(?s)(is missing in )'.*'`, "${1}an object"),
	quoted(`(Invalid value: )"(?:\{|map\[)(?:[^"\\]|\\.)*"`, "${1}"+helmMask),
	quoted(`(?s)(Invalid value: )[&\w.]*\{.*?\}(: [a-zA-Z])`, "${1}"+helmMask+"${2}"),
	inPodRefusals,
	// A chart's schema quotes the value that it refuses.
	quoted(`(at '[^'\n]*': )'.*'( does not match pattern )`, "${1}"+helmMask+"${2}"),
	quoted(`(at '[^'\n]*': )'.*'( is not valid [\w-]+).*`, "${1}"+helmMask+"${2}"),
	// These quote a part of a value: what follows a leading asterisk in YAML, or a comma in --set.
	quoted(`(unknown anchor )'.*'( referenced)`, "${1}"+helmMask+"${2}"),
	quoted(`(failed parsing --set\S* data: .*?key (?:map )?)".*"( has no value).*`, "${1}"+helmMask+`${2}; write a comma in a value as \,`),
	quoted(`(?s)(failed parsing --set-json data)[^:].*`, "${1}: it must be a JSON object, or KEY=JSON pairs"),
	quoted(`(invalid map key: |unsupported map key of type: |invalid Yaml document separator: ).*`, "${1}"+helmMask),
	// YAML quotes what follows a tag or an ampersand, and the start of a value of the wrong type.
	quoted("(?s)(cannot (?:decode|unmarshal) !\\S* )`.*`", "${1}"+helmMask),
	quoted(`(anchor )'.*'( value contains itself)`, "${1}"+helmMask+"${2}"),
}

// URLs takes the credentials and the query out of each URL in a text.
func URLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return inURLs.hide(text)
}

// The kubelet quotes a probe's command when it times out, and older ones quote a hook's when it fails.
var inKubeletMessages = quotations{
	quoted(`(?s)(command(?: timed out:)?) ".*" (timed out after)|(lifecycle hook) \(\[.*\]\) (for Container)`, "$1$3 $2$4"),
}

// StatusMessage cleans the message of an event, a condition or a container's state of commands and URLs' secrets.
func StatusMessage(message string) string { return URLs(inKubeletMessages.hide(message)) }

var (
	// absentPart is in an object's name, as in "Secret.v1.[noGrp]/s.[noNs]", and must not pass for quoted content.
	absentPart = regexp.MustCompile(`\[(no(?:Grp|Ver|Kind|Name|Ns))\]`)

	// Kustomize quotes patches, objects and a generator's lines, and any of them can be a Secret's.
	inKustomizeErrors = quotations{
		quoted("(?s)`.*`|"+`[{\[].*[}\]]`, "(...)"),
		quoted(`(?s)(literal source |unknown anchor |utf8 bytes ?: ).*?(, expected key=value| referenced|$)`, "$1(...)$2"),
	}
)

// Kustomize cleans an error of Kustomize's, and puts it on one line.
func Kustomize(message string) string {
	message = absentPart.ReplaceAllString(URLs(message), "($1)")
	cut := inKustomizeErrors.hide(message)
	if cut != message {
		cut += `; "kubectl kustomize" shows the rest, which may hold secrets`
	}
	return strings.Join(strings.Fields(cut), " ")
}
