package selection

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestParse(t *testing.T) {
	for _, test := range []struct {
		args, selector string
		want           []item
	}{
		{"deploy/web sts/db", "", []item{{"deploy", "web"}, {"sts", "db"}}},
		{"deploy web api", "", []item{{"deploy", "web"}, {"deploy", "api"}}},
		{"deploy,sts", "tier=web", []item{{"deploy", ""}, {"sts", ""}}},
		{"configmap/app.yaml", "", []item{{"configmap", "app.yaml"}}},
		{"", "tier=web", nil},
	} {
		query, err := Parse(strings.Fields(test.args), test.selector)
		if diff := cmp.Diff(test.want, query.items, cmp.AllowUnexported(item{})); err != nil || diff != "" || query.Everything() {
			t.Errorf("%q -l %q: %v, everything: %t\n%s", test.args, test.selector, err, query.Everything(), diff)
		}
	}
	if query, err := Parse([]string{"deploy"}, " "); err != nil || !query.Everything() {
		t.Errorf("a blank selector must not pass for a narrow one: %+v, %v", query, err)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, test := range []struct {
		args           []string
		selector, want string
	}{
		{nil, " ", "nothing is selected"},
		{nil, "a in (", "not a label selector"},
		{[]string{"deploy/"}, "", "not TYPE/NAME"},
		{[]string{"deploy/a/b"}, "", "not TYPE/NAME"},
		{[]string{"deploy/web", "api"}, "", "not TYPE/NAME"},
		{[]string{"deploy", ""}, "", "not a name"},
		{[]string{"deploy", "sts/db"}, "", "not a name"},
		{[]string{""}, "", "a type is empty"},
		{[]string{"deploy/web"}, "a=b", "either names or -l"},
		{[]string{"app.yaml"}, "", "pass it with -f"},
		{[]string{"./k8s"}, "", "pass it with -f"},
	} {
		_, err := Parse(test.args, test.selector)
		if progress.OutcomeOf(err) != progress.Invalid || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q -l %q: got %v, want %q", test.args, test.selector, err, test.want)
		}
	}
}
