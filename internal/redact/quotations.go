package redact

import (
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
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

var (
	// login runs to the last "@" of a URL, since people leave "/", "?" and "@" in a password unescaped.
	login = regexp.MustCompile(`^(?:[^/\s:"\[]*:[^\s"]*|[^/\s"]*)@`)
	// portAndPath looks like the start of a login, as in registry:5000/@scope/name.
	portAndPath = regexp.MustCompile(`^[^/@]*:\d+/(?:[^@]*/)?@$`)
	query       = regexp.MustCompile(`^([^\s"?]*)\?[^\s"]*[^\s"':]`)

	inConnectionStrings = quotations{
		quoted(`(?i)((?:password|passwd|pwd|token|[_-]secret|clientsecret|(?:api|access|account|secret)[_-]?key)=)`+
			`(?:\{[^}]*\}|'[^']*'|\\?"[^"\s,][^"]*"|[^\s;&"']*[^\s;&"'\\])`, "${1}"+mask),
		quoted(`([\w.-]+:)[^\s"]+(@(?:tcp|unix)\()`, "${1}"+mask+"${2}"),
	}
)

// URLs takes the login and the query out of each URL in a text, and masks the passwords of connection strings.
func URLs(text string) string {
	if !strings.ContainsAny(text, "@?=") {
		return text
	}
	urls := strings.Split(text, "://")
	for i := 1; i < len(urls); i++ {
		beforeDigest, _, _ := strings.Cut(urls[i], "@sha256:")
		found := login.FindString(beforeDigest)
		switch {
		case found == mask+"@":
		case !strings.ContainsAny(found, "/?#"):
			urls[i] = urls[i][len(found):]
		case !portAndPath.MatchString(found):
			// It may have been a host and a path, so the reader must see that something is missing.
			urls[i] = mask + "@" + urls[i][len(found):]
		}
		urls[i] = query.ReplaceAllString(urls[i], "${1}")
	}
	return inConnectionStrings.hide(strings.Join(urls, "://"))
}

// inPodRefusals is the diff of two pod specs that follows the refusal of a pod's update.
var inPodRefusals = quoted(`(?s)(pod updates may not change fields[^\n]*)\n.*`, "${1}")

var inErrors = quotations{
	// A list that does not merge is printed with its env values.
	quoted(`(?s)(The order in patch list):.*(doesn't match \$setElementOrder)`, "$1 $2"),
	quoted(`(?s)map\[(?:.* )?value:.*\]`, mask),
	quoted(`(?s)&value\.valueUnstructured\{.*\}`, mask),
	// A URL does not parse if its password has a special character, and the error then quotes a part of it.
	quoted(`parse "[^"]*://.*": (?:invalid |net/url: ).*`, "a URL is malformed; escape any special characters in its password"),
	// Helm and the server quote whole objects and patches.
	quoted(`(?s)(is missing in )'.*'`, "${1}an object"),
	quoted(`(Invalid value: )"(?:\{|map\[)(?:[^"\\]|\\.)*"`, "${1}"+mask),
	quoted(`(?s)(Invalid value: )[&\w.]*\{.*?(?i:value|env|data).*?\}(: [a-zA-Z])`, "${1}"+mask+"${2}"),
	inPodRefusals,
	// A chart's schema quotes the value that it refuses.
	quoted(`(at '[^'\n]*': )'.*'( does not match pattern )`, "${1}"+mask+"${2}"),
	quoted(`(at '[^'\n]*': )'.*'( is not valid [\w-]+).*`, "${1}"+mask+"${2}"),
	// These quote a part of a value: what follows a leading asterisk in YAML, or a comma in --set.
	quoted(`(unknown anchor )'.*'( referenced)`, "${1}"+mask+"${2}"),
	quoted(`(failed parsing --set\S* data: .*?key (?:map )?)".*"( has no value).*`, "${1}"+mask+`${2}; write a comma in a value as \,`),
	quoted(`(?s)(failed parsing --set-json data)[^:].*`, "${1}: it must be a JSON object, or KEY=JSON pairs"),
	quoted(`(invalid map key: |unsupported map key of type: |invalid Yaml document separator: ).*`, "${1}"+mask),
	// YAML quotes what follows a tag or an ampersand, and the start of a value of the wrong type.
	quoted("(?s)(cannot (?:decode|unmarshal) !\\S* )`.*`", "${1}"+mask),
	quoted(`(anchor )'.*'( value contains itself)`, "${1}"+mask+"${2}"),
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

// Status cleans the server's answer to a request. The server and its webhooks quote what they refuse.
func (r *Redactor) Status(answer metav1.Status) metav1.Status {
	status := *answer.DeepCopy()
	if status.Details != nil {
		for i, cause := range status.Details.Causes {
			short := cause.Message
			if short != "" {
				short = quotations{inPodRefusals}.hide(withoutLongValue(short))
				status.Message = strings.Replace(status.Message, cause.Message, short, 1)
			}
			status.Details.Causes[i].Message = r.Text(short)
		}
	}
	status.Message = r.Text(status.Message)
	return status
}

var structuredValue = regexp.MustCompile(`(?s)^.*[}\]]: `)

// withoutLongValue shortens "Invalid value: VALUE: why", where the value can be a whole pod template or patch.
// A short one goes too if it may hold an env variable's value.
func withoutLongValue(message string) string {
	const prefix, longest = "Invalid value: ", 100
	rest, quotes := strings.CutPrefix(message, prefix)
	if !quotes {
		return message
	}
	value, err := strconv.QuotedPrefix(rest)
	if err != nil {
		value = strings.TrimSuffix(structuredValue.FindString(rest), ": ")
	}
	if len(value) <= longest && !strings.Contains(value, "value") {
		return message
	}
	return "Invalid value" + rest[len(value):]
}

// Warnings cleans the server's warnings on their way to next.
func (r *Redactor) Warnings(next rest.WarningHandler) rest.WarningHandler { return warnings{r, next} }

type warnings struct {
	redactor *Redactor
	next     rest.WarningHandler
}

func (w warnings) HandleWarningHeader(code int, agent, message string) {
	w.next.HandleWarningHeader(code, agent, w.redactor.Text(message))
}
