package manifest

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func edited(before, after string) string { return strings.Replace(deployment, before, after, 1) }

func secretWith(value string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: " + value + "\n"
}

var mistakes = []struct{ name, text, place, cause string }{
	{"nothing", "# only this\n---\n", "stdin", "no objects"},
	{"tab", edited("  replicas", "\treplicas"), ":7 ", "tab"},
	{"tab after a value", edited("  selector", "\tselector"), ":8 ", "tab"},
	{"tab in a later document", settings + "---\n" + edited("        image", "    \timage"), ":25 (document 2)", "tab"},
	{"no-break spaces", edited("  replicas: 2\n  selector:\n    matchLabels", "\u00a0\u00a0replicas: 2\n\u00a0\u00a0selector:\n    matchLabels"), ":7 ", "no-break"},
	{"no-break space after a colon", edited("replicas: 2", "replicas:\u00a02"), ":7 ", "no-break space follows"},
	{"code fence", "```yaml\n" + deployment + "```\n", ":1 ", "code fence"},
	{"too little indentation", edited("        image", "       image"), ":16 ", "indentation"},
	{"too much indentation", edited("        image", "          image"), ":16 ", "indentation"},
	{"no colon", edited("  selector:", "  selector\n  x:"), ":8 ", "expected ':'"},
	{"open quote", edited("fast", `"fast`), ":19 ", "never closed"},
	{"open bracket", "kind: [a\n", ":1 ", "expected ',' or ']'"},
	{"dedented rest", "  apiVersion: v1\n  kind: Pod\n  metadata: {name: a}\nspec: {}\n", ":4 ", "outside the object"},
	{"template as a value", edited("app:v1", "{{ .Values.image }}"), ":16 ", "unrendered template"},
	{"template with a suffix", edited("app:v1", "{{ .Values.image }}:v1"), ":16 ", "unrendered template"},
	{"template as a line", "{{- if .Values.on }}\n" + deployment + "{{- end }}\n", ":1 ", "unrendered template"},
	{"template indented", edited("  replicas: 2", "  {{- with .Values.x }}\n  replicas: 2"), ":7 ", "unrendered template"},
	{"template in the name", edited("name: web", "name: web-{{ .Release.Name }}"), ":4 ", "unrendered template"},
	{"merge conflict", edited("  replicas: 2", "<<<<<<< HEAD\n  replicas: 2\n=======\n  replicas: 3\n>>>>>>> x"), ":7 ", "merge conflict"},
	{"colour codes", edited("spec:", "\x1b[36mspec\x1b[0m:"), ":6 ", "control character"},
	{"no separator", deployment + settings, ":22 ", `duplicate key "apiVersion" (first on line 1); is a "---" missing`},
	{"Latin-1", edited("fast", "m\xfcde"), ":19 ", "not valid UTF-8"},
	{"binary", "\x1f\x8b\x08\x00\x00\x00", "stdin:", "binary"},
	{"UTF-16 without a mark", "k\x00i\x00n\x00d\x00", "stdin:", "save it as UTF-8"},
	{"UTF-32", "\xff\xfe\x00\x00k\x00\x00\x00", "stdin:", "save it as UTF-8"},
	{"Ctrl-Z", deployment + "\x1a", ":22 ", "save the file as UTF-8"},
	{"items that are none", configMap("a") + "items:\n", ":5 ", "for a List"},
	{"items in a map", configMap("a") + "items: {a: " + secret + "}\n", ":5 ", "for a List"},
	{"item of a typed List", "apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- " + secret + "\n", ":5 ", "but found a string"},
	{"dashes in a quoted value", secretWith("\"a\n-----" + secret + "\""), ":6 ", "indent it"},
	{"HTML", "<html>\n<head><title>a: b</title>", "stdin:", "HTML page"},
	{"plain text", "Error " + secret, ":1 ", "but found a string"},
	{"bare list", "[" + settingsJSON + "]", ":1 ", "but found a list"},
	{"item of a List", "apiVersion: v1\nkind: List\nitems:\n" + item(settings) + "- kind: Pod\n", ":12 ", "apiVersion is missing"},
	{"label in a List", "apiVersion: v1\nkind: List\nitems:\n" + item(edited("{app: web}", "{app: 1}")), ":8 ", "must be a string"},
	{"broken JSON", "{\n\"kind\": \"Secret\"\n\"data\": \"" + secret + "\"\n}", ":3 ", "invalid JSON"},
	{"comment in JSON", "{\n  // why\n  \"kind\": \"Pod\"\n}", ":2 ", "cannot hold comments"},
	{"cut JSON", settingsJSON + "\n{\n\"kind\": \"Pod\"", ":3 (document 2)", "ends too early"},
	{"no kind", edited("kind: Deployment\n", ""), ":1 ", "kind is missing"},
	{"wrongly cased kind field", edited("kind:", "Kind:"), ":2 ", `"kind" where it says "Kind"`},
	{"wrongly cased apiVersion", edited("apiVersion", "apiversion"), ":1 ", `where it says "apiversion"`},
	{"malformed apiVersion", edited("apps/v1", "apps/v1/x"), ":1 ", "malformed"},
	{"no name", edited("  name: web\n", ""), ":3 ", "metadata.name is missing"},
	{"slash in the name", edited("name: web", "name: a/b"), ":4 ", "may not contain '/'"},
	{"number as a name", edited("name: web", "name: 123"), ":4 ", "metadata.name must be a string, but is a number; put it in quotes"},
	{"yes as a label", edited("{app: web}", "\n    public: yes"), ":6 ", "metadata.labels.public must be a string, but is a boolean"},
	{"Kustomization", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", ":1 ", "-k"},
	{"bare Kustomization", "resources:\n- a.yaml\n", ":1 ", "-k"},
	{"password like an alias", secretWith("*" + secret), ":5 ", "in quotes"},
	{"password like a template", secretWith("{{" + secret + "}}"), ":5 ", "unrendered"},
	{"password with a tag", secretWith("!!int " + secret), "(document 1)", "tag"},
	{"password under no key", secretWith("{~: " + secret + "}"), "(document 1)", "a key is empty"},
	{"password with a colon", secretWith(secret + ": " + secret), ":5 ", "in quotes"},
	{"infinity", secretWith(".inf"), "(document 1)", "no form for .inf"},
	{"alias inside its anchor", secretWith("&a [*a]"), ":5 ", "part of"},
	{"many mistakes", strings.Repeat("a: b\n---\n", 50), "(document 10)", "\nand more"},
}

func TestMistakes(t *testing.T) {
	for _, mistake := range mistakes {
		t.Run(mistake.name, func(t *testing.T) { wantRefusal(t, stdin(mistake.text), mistake.place, mistake.cause) })
	}
}

func TestKustomizationOfAnotherGroupIsAnObject(t *testing.T) {
	mustRead(t, stdin("apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\n"))
}

func aliasBomb() string {
	text := configMap("a") + "l0: &l0 [x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 9))
	}
	return text
}

const mebibyte = 1 << 20

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	longAliases := configMap("a") + "x: &x " + strings.Repeat("x", mebibyte/8) + "\nz: [" + strings.Repeat("*x,", 80) + "]\n---\n"
	for name, test := range map[string]struct{ text, want string }{
		"documents":                 {strings.Repeat("a: b\n---\n", yamlfile.MaxObjects+1), "50000 objects"},
		"items":                     {"kind: List\nitems:\n" + strings.Repeat("- a: b\n  c:\n  - d\n", yamlfile.MaxObjects+1), "50000 objects"},
		"JSON items":                {`{"items": [` + strings.Repeat("{},", yamlfile.MaxObjects) + "{}]}", "50000 objects"},
		"JSON values":               {strings.Repeat("{}\n", yamlfile.MaxObjects+5), "50000 objects"},
		"values":                    {configMap("a") + "x: [" + strings.Repeat("1,", 1_200_000) + "]", "lines, commas and brackets"},
		"one object":                {configMap("a") + "x: " + strings.Repeat("x", 8*mebibyte), "8 MiB for one object"},
		"an object that says items": {configMap("a") + "data: {items: " + strings.Repeat("x", 8*mebibyte) + "}", "8 MiB for one object"},
		"one item of a List":        {"apiVersion: v1\nkind: List\nitems:\n" + item(settings) + item(configMap("a")+"x: "+strings.Repeat("x", 8*mebibyte)), "8 MiB for one object"},
		"aliases":                   {aliasBomb(), "aliases expand to more than the limit of 16 MiB"},
		"aliases across documents":  {strings.Repeat(longAliases, 3), "aliases expand"},
		"nesting":                   {configMap("a") + "x: " + nested(501), "500 levels"},
		"nesting through aliases":   {configMap("a") + "x: &x " + nested(400) + "\nz: " + strings.Replace(nested(400), "[]", "*x", 1), "500 levels"},
		"nesting past the parser":   {`{"x": ` + nested(20_000) + "}", "500 levels"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, stdin(test.text), test.want) })
	}
	t.Run("stream", func(t *testing.T) {
		wantRefusal(t, Input{Files: []string{"-"}, Stdin: endless{}}, "stdin: ", "64 MiB")
	})
	t.Run("file", func(t *testing.T) {
		inDirectory(t, map[string]string{"a.yaml": configMap("a"), "b.yaml": ""})
		if err := os.Truncate("b.yaml", yamlfile.MaxBytes); err != nil {
			t.Fatal(err)
		}
		wantRefusal(t, Input{Files: []string{"."}}, "b.yaml: ", "64 MiB")
	})
	t.Run("at the limit", func(t *testing.T) {
		mustRead(t, stdin(configMap("a")+"data:\n  table: |\n    "+strings.Repeat(",", mebibyte)))
		if got := len(mustRead(t, stdin(strings.Repeat(configMap("a")+"---\n---\n", yamlfile.MaxObjects)))); got != yamlfile.MaxObjects {
			t.Errorf("read %d objects", got)
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, text := range savedForms(f) {
		f.Add(text)
	}
	for _, mistake := range mistakes {
		f.Add(mistake.text)
	}
	f.Add(aliasBomb())
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := Read(t.Context(), stdin(text))
		if (err == nil) == (len(objects) == 0) || err != nil && progress.OutcomeOf(err) != progress.Invalid {
			t.Fatalf("got %d objects and the error %v", len(objects), err)
		}
		for _, object := range objects {
			if object.GetKind() == "" || object.GetName()+object.GetGenerateName() == "" || object.Source.Line < 1 {
				t.Fatalf("read %v at %+v", object.Object, object.Source)
			}
			for _, complaint := range checkSchema(cmp.Or(builtInSchema(object.GroupVersionKind()), header), object.Object, nil, false) {
				if line := object.document.Locate(object.within.Then(complaint.field...)).Line; line < 1 || line > len(text) {
					t.Fatalf("%s is placed on line %d", complaint.field, line)
				}
			}
			stripExport(object.Unstructured)
		}
	})
}
