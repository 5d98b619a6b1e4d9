package gate

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func replying(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// ask asks one gate once, with the API server at an address.
func ask(t *testing.T, apiServer string, options Options) fact.GateAnswer {
	t.Helper()
	gates, err := Parse(options)
	if err != nil {
		t.Fatal(err)
	}
	// A mistake that Prepare finds is found again by Ask.
	_ = gates[0].Prepare(t.Context(), environment(apiServer, Deploy{}))
	return gates[0].Ask(t.Context(), Rollout{Ended: time.Now().Add(-time.Hour)})
}

func environment(apiServer string, deploy Deploy) Environment {
	return Environment{
		Cluster: &rest.Config{Host: apiServer, BearerToken: "cluster-token"}, Namespace: "shop", Deploy: deploy,
		OnOutput: func(string) {}, OnNote: func(string) {}, OnWarning: func(string) {},
	}
}

// failing is an error as the API server itself gives it.
func failing(code int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		replying(code, fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"message":%q}`, code, message))(w, r)
	}
}

// onlyProxying is an API server that allows nothing but its proxy.
func onlyProxying(t *testing.T, proxy http.HandlerFunc) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/proxy") {
			proxy(w, r)
		} else {
			failing(http.StatusForbidden, "forbidden")(w, r)
		}
	})
}

func wantAnswer(t *testing.T, got fact.GateAnswer, result fact.GateResult, detail string) {
	t.Helper()
	if got.Result != result || !strings.Contains(got.Detail, detail) {
		t.Errorf("got %s %q, want %s %q", got.Result, got.Detail, result, detail)
	}
}

func TestBadOptionsAreExplainedWithoutCredentials(t *testing.T) {
	one := func(spec string) Options {
		return Options{Specs: []string{spec}, Prometheus: "service/prometheus:9090"}
	}
	for _, test := range []struct {
		options Options
		want    string
	}{
		{one("https://me:hunter2@shop.test"), "write exec=COMMAND"},
		{one("exec= "), "write exec=COMMAND"},
		{one("http=service/web/healthz"), "write service/NAME:PORT"},
		{one("http=ftp://me:hunter2@shop.test"), "starts with http://"},
		{one("http=https://me:hunter2%zz@shop.test"), "malformed"},
		{one("http=http://"), "malformed"},
		{one("http=service/web:80/a/../b"), `".."`},
		{one("http=service/web:80/%2e%2e/b"), `".."`},
		{one("promql=up"), "end the query with a comparison"},
		{one("promql=< 1"), "end the query with a comparison"},
		{one("promql=a < b"), "end the query with a comparison"},
		{one("promql=a < bool 1"), "end the query with a comparison"},
		{one("promql=a != NaN"), "end the query with a comparison"},
		{one("promql=a < 1 and b < 2"), "more than one comparison"},
		{one("promql=sum(a < 1"), "brackets"},
		{one("promql=rate(a[$window]) < 1"), "not a duration"},
		{one("promql=rate(a[1m] offset 1h) < 1"), "only samples from before"},
		{Options{Specs: []string{"exec=true", "promql=up > 0"}}, "--gate number 2: promql needs --prometheus"},
		{Options{Prometheus: "prometheus:9090"}, "--prometheus: write"},
		{Options{For: time.Minute}, "--gate-for needs a --gate"},
		{Options{Specs: []string{"exec=true"}, For: -time.Minute}, "negative"},
	} {
		_, err := Parse(test.options)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v: got %v, want %q", test.options, err, test.want)
		}
	}
}

func TestNamesAreUniqueAndHoldNoCredentials(t *testing.T) {
	tests := [][2]string{
		{"exec=./smoke.sh --token hunter2", "exec=./smoke.sh"},
		{"exec=./smoke.sh --other", "exec=./smoke.sh (2)"},
		{"exec=TOKEN=hunter2 ./smoke.sh", "exec"},
		{"http=https://me:hunter2@shop.test/healthz?token=hunter2#hunter2", "http=https://shop.test/healthz"},
		{"http=svc/web.shop:http/healthz?token=hunter2", "http=svc/web.shop:http/healthz"},
	}
	var options Options
	for _, test := range tests {
		options.Specs = append(options.Specs, test[0])
	}
	gates, err := Parse(options)
	if err != nil {
		t.Fatal(err)
	}
	for i, test := range tests {
		if gates[i].Name != test[1] {
			t.Errorf("%s is named %q, want %q", test[0], gates[i].Name, test[1])
		}
	}
}

func TestSplitComparison(t *testing.T) {
	for text, want := range map[string]string{
		"up==1":                           "up | == 1",
		`rate(a{b!="<",c='}'}[1m]) <1e-2`: `rate(a{b!="<",c='}'}[1m]) | < 0.01`,
		"count(a > 5) or vector(0) <= 0":  "count(a > 5) or vector(0) | <= 0",
		"a # not > 3\n >= -1":             "a # not > 3 | >= -1",
	} {
		query, closing, err := splitComparison(text)
		if got := fmt.Sprintf("%s | %s", query, closing); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
	}
	for operator := range operators {
		if (comparison{operator: operator}).metBy(math.NaN()) {
			t.Errorf("NaN meets %s 0", operator)
		}
	}
}

func TestHTTPAnswers(t *testing.T) {
	for _, test := range []struct {
		code   int
		body   string
		result fact.GateResult
		detail string
	}{
		{http.StatusNoContent, "", fact.GatePassed, "204 No Content"},
		{http.StatusFound, "", fact.GateFailed, "302 Found, and a gate follows no redirect"},
		{http.StatusInternalServerError, "no\x1b\x00\r\ndatabase\xff", fact.GateFailed, "500 Internal Server Error: no database?"},
		{http.StatusBadGateway, strings.Repeat("x", 1<<20), fact.GateFailed, ": " + strings.Repeat("x", longestExcerpt) + "..."},
	} {
		wantAnswer(t, ask(t, "", Options{Specs: []string{"http=" + serve(t, replying(test.code, test.body))}}), test.result, test.detail)
	}
}

func TestAURLGetsOnlyItsOwnCredentialsAndNoAnswerRepeatsThem(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		replying(http.StatusForbidden, fmt.Sprintln(r.Header.Get("Authorization"), password, r.URL))(w, r)
	})
	wantAnswer(t, ask(t, address, Options{Specs: []string{"http=" + address + "/"}}), fact.GateFailed, "403 Forbidden: /")
	withLogin := strings.Replace(address, "//", "//me:hunter2@", 1) + "/?token=s3cr3t%2Bx"
	wantAnswer(t, ask(t, address, Options{Specs: []string{"http=" + withLogin}}), fact.GateFailed, "Basic [redacted] [redacted] /?token=[redacted]")
}

func TestAServiceIsReachedThroughTheAPIServerAndNoFurther(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	apiServer := onlyProxying(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("away") {
			http.Redirect(w, r, elsewhere, http.StatusFound)
			return
		}
		replying(http.StatusTeapot, r.Header.Get("Authorization")+" "+r.URL.String())(w, r)
	}) + "/prefix"
	for spec, want := range map[string]string{
		"service/web:80":                     "Bearer cluster-token /prefix/api/v1/namespaces/shop/services/web:80/proxy/",
		"service/https:web.other:tls/a/?b=c": "/prefix/api/v1/namespaces/other/services/https:web:tls/proxy/a/?b=c",
		"service/web:80/?away":               "302 Found",
	} {
		wantAnswer(t, ask(t, apiServer, Options{Specs: []string{"http=" + spec}}), fact.GateFailed, want)
	}
}

func TestALostServerFailsOnlyTheGateThatIsAboutIt(t *testing.T) {
	lost := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantAnswer(t, ask(t, "", Options{Specs: []string{"http=" + lost}}), fact.GateFailed, "EOF")
	wantAnswer(t, ask(t, lost, Options{Specs: []string{"http=service/web:80"}}), fact.GateUnanswered, "cannot reach the API server")
	wantAnswer(t, ask(t, "", Options{Specs: []string{"promql=up > 0"}, Prometheus: lost}), fact.GateUnanswered, "Prometheus at "+lost)
}

func TestPromQLAnswers(t *testing.T) {
	result := func(kind, result string) http.HandlerFunc {
		return replying(http.StatusOK, fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, kind, result))
	}
	with := func(field string) http.HandlerFunc {
		return replying(http.StatusOK, `{"status":"success","data":{"resultType":"scalar","result":[1,"0"]},`+field+"}")
	}
	for _, test := range []struct {
		prometheus http.HandlerFunc
		result     fact.GateResult
		detail     string
	}{
		{result("vector", `[{"metric":{"pod":"a"},"value":[1,"0.001"]}]`), fact.GatePassed, `{pod="a"} = 0.001`},
		{result("scalar", `[1,"0.5"]`), fact.GateFailed, "0.5 is not < 0.01"},
		{result("vector", `[{"metric":{"pod":"a"},"value":[1,"0"]},{"metric":{"pod":"b"},"value":[1,"+Inf"]}]`), fact.GateFailed, `1 of 2 samples: {pod="b"} = +Inf`},
		{result("vector", `[{"metric":{},"value":[1,"NaN"]}]`), fact.GateFailed, "NaN is not"},
		{result("vector", `[]`), fact.GateFailed, "no data"},
		{result("vector", `[null]`), fact.GateUnanswered, "malformed"},
		{result("matrix", `[]`), fact.GateRefused, "gives a matrix"},
		{result("vector", strings.Repeat(" ", longestQueryResult)+"[]"), fact.GateUnanswered, "larger than 4 MiB"},
		{replying(http.StatusOK, "<html>"), fact.GateUnanswered, "no query result, but 200 OK: <html>"},
		{replying(http.StatusUnauthorized, ""), fact.GateRefused, "401"},
		{replying(http.StatusServiceUnavailable, `{"status":"error","errorType":"timeout","error":"too slow"}`), fact.GateUnanswered, "too slow"},
		{with(`"warnings":["store b is down"]`), fact.GateUnanswered, "partial answer: store b is down"},
		{with(`"isPartial":true`), fact.GateUnanswered, "partial answer"},
		{with(`"warnings":["PromQL info: metric might not be a counter"]`), fact.GatePassed, "0"},
		{replying(http.StatusUnprocessableEntity, `{"status":"error","errorType":"422","error":"unparsed data"}`), fact.GateRefused, "refuses the query"},
		{replying(http.StatusUnprocessableEntity, `{"status":"error","errorType":"422","error":"timeout exceeded"}`), fact.GateUnanswered, "timeout"},
	} {
		wantAnswer(t, ask(t, "", Options{Specs: []string{"promql=rate(errors[1m]) < 0.01"}, Prometheus: serve(t, test.prometheus)}), test.result, test.detail)
	}
}

func TestLookback(t *testing.T) {
	for query, want := range map[string]string{
		`up`: "[up] 0s",
		`sum by (job) (rate(a{b="[5h]",c="}"}[1m])) / on(job) group_left sum(rate(d[90s])) without (x)`: "[] 1m30s",
		`max_over_time(rate(a[1m])[5m:30s])`:                 "[] 6m0s",
		`avg_over_time(a[2m:]) + rate(b[1m])`:                "[a] 2m0s",
		`rate(a[1m] offset 30s)`:                             "[] 1m30s",
		`rate(a[1m]) / rate(a[10m] offset 1d)`:               "[] 1m0s",
		`a / (b + c) offset 1w`:                              "[a] 0s",
		`job:errors:rate5m{job="web"} * 1e2`:                 `[job:errors:rate5m{job="web"}] 5m0s`,
		`order_count or {__name__="x"} or vector(0)`:         `[order_count {__name__="x"}] 0s`,
		"label_replace(a, \"b\", \"c\", \"\", \"\") # d[1h]": "[a] 0s",
		`rate(a[90])`: "[] 1m30s",
	} {
		l, err := lookbackOf(query)
		if got := fmt.Sprint(l.instant, l.window); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", query, got, err, want)
		}
	}
}

func TestPromQLWaitsForSamplesFromAfterTheRollout(t *testing.T) {
	// The latest sample is 10 minutes old, and its value is 0.
	prometheus := serve(t, func(w http.ResponseWriter, r *http.Request) {
		value := "0"
		if strings.Contains(r.FormValue("query"), "timestamp(errors)") {
			value = "600"
		}
		replying(http.StatusOK, `{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[1,"`+value+`"]}]}}`)(w, r)
	})
	for _, test := range []struct {
		query  string
		since  time.Duration
		result fact.GateResult
		detail string
	}{
		{"rate(errors[10m])", 5 * time.Minute, fact.GateTooEarly, "10m"},
		{"rate(errors[10m])", 11 * time.Minute, fact.GatePassed, "0"},
		{"errors", 5 * time.Minute, fact.GateTooEarly, "next scrape"},
		{"errors", 11 * time.Minute, fact.GatePassed, "0"},
		{"max_over_time(errors[5m:])", time.Hour, fact.GateTooEarly, "5m"},
	} {
		gate, err := promqlGate(test.query+" < 1", prometheus)
		if err == nil {
			err = gate.Prepare(t.Context(), environment("", Deploy{}))
		}
		if err != nil {
			t.Fatal(err)
		}
		wantAnswer(t, gate.Ask(t.Context(), Rollout{Ended: time.Now().Add(-test.since)}), test.result, test.detail)
	}
}

func TestABrokenPathToThePodsIsNoVerdict(t *testing.T) {
	for cause, want := range map[string]fact.GateResult{
		"dial tcp 10.1.1.1:80: i/o timeout":                 fact.GateUnanswered,
		"dial tcp 10.1.1.1:80: connect: no route to host":   fact.GateUnanswered,
		"No agent available":                                fact.GateUnanswered,
		"dial tcp 10.1.1.1:80: connect: connection refused": fact.GateFailed,
		"EOF": fact.GateFailed,
	} {
		apiServer := onlyProxying(t, failing(http.StatusServiceUnavailable, "error trying to reach service: "+cause))
		wantAnswer(t, ask(t, apiServer, Options{Specs: []string{"http=service/web:80"}}), want, "")
	}
}

func TestTheNamespaceIsTheDeploys(t *testing.T) {
	apiServer := onlyProxying(t, func(w http.ResponseWriter, r *http.Request) { replying(http.StatusTeapot, r.URL.Path)(w, r) })
	web := func(namespace string) corev1.Service {
		return corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: namespace}}
	}
	const service, echo = "http=service/web:80", "exec=echo in $ROLLOUT_WATCH_NAMESPACE; false"
	one, two := []string{"prod"}, []string{"prod", "shop"}
	for _, test := range []struct {
		spec   string
		deploy Deploy
		want   string
	}{
		{service, Deploy{}, "/namespaces/shop/"},
		{service, Deploy{Namespaces: one}, "/namespaces/prod/"},
		{service, Deploy{Namespaces: two, Services: []corev1.Service{web("prod")}}, "/namespaces/prod/"},
		{service, Deploy{Namespaces: two, Services: []corev1.Service{web("prod"), web("shop")}}, "write service/web.NAMESPACE:80"},
		{"http=service/web.edge:80", Deploy{Namespaces: one}, "/namespaces/edge/"},
		{echo, Deploy{Namespaces: one}, "in prod"},
		{echo, Deploy{Namespaces: two}, "to choose one"},
		{"exec=export ROLLOUT_WATCH_NAMESPACE=prod; env | grep WATCH_NAME; false", Deploy{Namespaces: two}, "NAMESPACE=prod"},
		{"exec=env | grep WATCH_NAME; false", Deploy{Namespaces: two}, "NAMESPACE=shop"},
		{"exec=./smoke.sh", Deploy{Namespaces: []string{"a", "b"}}, "to choose one"},
	} {
		gate, err := parseGate(test.spec, "")
		if err == nil {
			err = gate.Prepare(t.Context(), environment(apiServer, test.deploy))
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = gate.Ask(t.Context(), Rollout{}).Detail
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s with %+v: got %q, want %q", test.spec, test.deploy.Namespaces, got, test.want)
		}
	}
}
