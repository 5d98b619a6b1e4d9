package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	longestQueryResult = 4 << 20
	shownSamples       = 3
)

// promqlProbe passes if a query has samples, and each meets a comparison. It waits until the query reads nothing from
// before the rollout.
type promqlProbe struct {
	prometheus *address
	name       string
	query      string
	closing    comparison
	lookback   lookback
	// scraped is when every series that the query reads had a sample from after the rollout, or zero.
	scraped time.Time
}

// queryResponse is what /api/v1/query answers.
type queryResponse struct {
	Status    string `json:"status"`
	ErrorType string `json:"errorType"`
	Error     string `json:"error"`
	// Warnings is how Thanos and Mimir say that a store is missing from the answer, and IsPartial how VictoriaMetrics does.
	Warnings  []string `json:"warnings"`
	IsPartial bool     `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

// badQuery is what is wrong with the query itself.
type badQuery string

func (b badQuery) Error() string { return string(b) }

func promqlGate(spec, prometheus string) (Gate, error) {
	if prometheus == "" {
		return Gate{}, errors.New("promql needs --prometheus, with a URL or service/NAME.NAMESPACE:PORT")
	}
	p := &promqlProbe{name: "promql=" + strings.Join(strings.Fields(spec), " ")}
	var err error
	if p.prometheus, err = parseAddress(prometheus); err != nil {
		return Gate{}, err
	}
	if p.query, p.closing, err = splitComparison(spec); err == nil {
		p.lookback, err = lookbackOf(p.query)
	}
	if err != nil {
		return Gate{}, fmt.Errorf("promql: %w", err)
	}
	return Gate{Name: p.name, PassesNeeded: 1, Delay: p.lookback.window, Probe: p}, nil
}

// Prepare tries the query. That Prometheus does not answer is only a warning, since it may come with this very run.
func (p *promqlProbe) Prepare(ctx context.Context, env Environment) error {
	if err := p.prometheus.prepare(ctx, env); err != nil {
		return err
	}
	_, err := p.samples(ctx, p.query)
	if _, bad := errors.AsType[badQuery](err); bad {
		return err
	}
	if err == nil || !env.Deploy.Pending || ctx.Err() != nil {
		return nil
	}
	if resultOf(err) == fact.GateRefused && !env.Deploy.MayAddAccess {
		return err
	}
	if service := p.prometheus.service; service != nil {
		if err := service.checkExists(ctx, env); err != nil {
			return err
		}
	}
	env.OnWarning(fmt.Sprintf("gate %s cannot be asked yet: %v", p.name, err))
	return nil
}

func (p *promqlProbe) ask(ctx context.Context, rollout Rollout) (string, error) {
	if err := p.awaitNewSamples(ctx, rollout.Ended); err != nil {
		return "", err
	}
	samples, err := p.samples(ctx, p.query)
	if err != nil {
		return "", err
	}
	failing := slices.DeleteFunc(slices.Clone(samples), func(s *model.Sample) bool { return p.closing.metBy(float64(s.Value)) })
	switch {
	case len(samples) == 0:
		return "", errorf(fact.GateFailed, "the query has no data")
	case len(failing) == 0:
		return listSamples(samples), nil
	case len(samples) == 1:
		return "", errorf(fact.GateFailed, "%s is not %s", listSamples(failing), p.closing)
	}
	return "", errorf(fact.GateFailed, "not %s for %d of %d samples: %s", p.closing, len(failing), len(samples), listSamples(failing))
}

// awaitNewSamples is nil once the query reads only samples from after the rollout. It compares ages and not times,
// since the server's clock may differ from ours.
func (p *promqlProbe) awaitNewSamples(ctx context.Context, rolledOut time.Time) error {
	window := progress.Duration(p.lookback.window)
	if len(p.lookback.instant) == 0 {
		p.scraped = rolledOut
	}
	if p.scraped.IsZero() {
		for _, selector := range p.lookback.instant {
			elapsed := time.Since(rolledOut).Seconds()
			ages, err := p.samples(ctx, fmt.Sprintf("max(time() - timestamp(%s))", selector))
			switch {
			case err != nil:
				return err
			case len(ages) == 0 || float64(ages[0].Value) <= elapsed:
			case window > 0:
				return errorf(fact.GateTooEarly, "until the next scrape, and then %s", window)
			default:
				return errorf(fact.GateTooEarly, "until the next scrape")
			}
		}
		p.scraped = time.Now()
	}
	if time.Since(p.scraped) < p.lookback.window {
		return errorf(fact.GateTooEarly, "%s, as far as its query looks back", window)
	}
	return nil
}

// overloaded picks the errors of VictoriaMetrics that are not about the query, since all have the same type.
var overloaded = regexp.MustCompile(`(?i)timeout|deadline|storage|memory|concurrent`)

// samples runs a query. No error of it counts against the release.
func (p *promqlProbe) samples(ctx context.Context, query string) (model.Vector, error) {
	target := p.prometheus.target().JoinPath("api/v1/query")
	parameters := target.Query()
	parameters.Set("query", query)
	target.RawQuery = parameters.Encode()

	subject := "Prometheus at " + p.prometheus.name
	got, err := p.prometheus.get(ctx, target, longestQueryResult)
	var response queryResponse
	switch {
	case errors.Is(err, errForbidden):
		return nil, fmt.Errorf("%s: %w", subject, err)
	case err != nil:
		return nil, errors.New(subject + ": " + err.Error())
	case got.code == http.StatusUnauthorized || got.code == http.StatusForbidden:
		return nil, errorf(fact.GateRefused, "%s answers %s", subject, p.prometheus.describe(got))
	case got.succeeded() && got.incomplete:
		return nil, fmt.Errorf("the answer of %s breaks off, or is larger than %d MiB", subject, longestQueryResult>>20)
	case json.Unmarshal(got.body, &response) != nil || response.Status == "":
		return nil, errors.New(subject + " gives no query result, but " + p.prometheus.describe(got))
	}

	// The warnings that start with "PromQL" are Prometheus' advice on the query.
	gaps := slices.DeleteFunc(response.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "PromQL ") })
	hasStatusAsType := response.ErrorType == "400" || response.ErrorType == "422"
	switch {
	case response.ErrorType == "bad_data", hasStatusAsType && !overloaded.MatchString(strings.ReplaceAll(response.Error, strconv.Quote(query), "")):
		return nil, refuseQuery(withExcerpt("Prometheus refuses the query", p.prometheus.clean(response.Error)))
	case response.Status != "success":
		return nil, errors.New(withExcerpt(subject+" answers "+got.status(), p.prometheus.clean(response.Error)))
	case len(gaps) > 0 || response.IsPartial:
		return nil, errors.New(withExcerpt(subject+" gives only a partial answer", p.prometheus.clean(strings.Join(gaps, "; "))))
	}
	return response.samples()
}

func refuseQuery(why string) error { return probeError{fact.GateRefused, badQuery(why)} }

func (r queryResponse) samples() (samples model.Vector, err error) {
	switch r.Data.ResultType {
	case "vector":
		err = json.Unmarshal(r.Data.Result, &samples)
	case "scalar":
		var scalar model.Scalar
		err = json.Unmarshal(r.Data.Result, &scalar)
		samples = model.Vector{{Value: scalar.Value}}
	default:
		return nil, refuseQuery(fmt.Sprintf("the query gives a %s, and a gate needs an instant vector or a scalar", excerpt(r.Data.ResultType)))
	}
	switch {
	case err != nil || slices.Contains(samples, nil):
		return nil, errors.New("the query's result is malformed")
	case slices.ContainsFunc(samples, func(s *model.Sample) bool { return s.Histogram != nil }):
		return nil, refuseQuery("the query gives histograms, and a gate needs numbers")
	}
	return samples, nil
}

// listSamples shows the first few values, each with its labels.
func listSamples(samples model.Vector) string {
	var shown []string
	for _, sample := range samples[:min(len(samples), shownSamples)] {
		value := strconv.FormatFloat(float64(sample.Value), 'g', 7, 64)
		if len(sample.Metric) > 0 {
			value = excerpt(sample.Metric.String()) + " = " + value
		}
		shown = append(shown, value)
	}
	if rest := len(samples) - len(shown); rest > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(shown, ", ")
}
