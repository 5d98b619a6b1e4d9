package report

import (
	"cmp"
	"encoding/xml"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

type testSuites struct {
	XMLName xml.Name    `xml:"testsuites"`
	Suites  []testSuite `xml:"testsuite"`
}

type testSuite struct {
	Name      string     `xml:"name,attr"`
	Tests     int        `xml:"tests,attr"`
	Failures  int        `xml:"failures,attr"`
	Errors    int        `xml:"errors,attr"`
	Skipped   int        `xml:"skipped,attr"`
	Time      string     `xml:"time,attr"`
	Timestamp string     `xml:"timestamp,attr,omitempty"`
	Cases     []testCase `xml:"testcase"`
}

type testCase struct {
	Name      string   `xml:"name,attr"`
	Class     string   `xml:"classname,attr"`
	Time      string   `xml:"time,attr"`
	File      string   `xml:"file,attr,omitempty"`
	Line      int      `xml:"line,attr,omitempty"`
	Failure   *finding `xml:"failure"`
	Error     *finding `xml:"error"`
	Skipped   *finding `xml:"skipped"`
	SystemOut string   `xml:"system-out,omitempty"`
}

type finding struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// asJUnit has a test case for each workload and gate. It has a failing one exactly if the run did not succeed.
func asJUnit(result *progress.Result, ended time.Time) ([]byte, error) {
	name := safe.Line(strings.TrimSpace("rollout-watch " + result.Action))
	suite := suiteOf(name, result.Duration, result.Workloads)
	suite.Timestamp = ended.Add(-time.Duration(result.Duration)).UTC().Format("2006-01-02T15:04:05")
	explained := !explain.Unexplained(result)
	for _, gate := range result.Gates {
		suite.add(testCase{Name: safe.Line("gate " + gate.Name), Class: name}, explain.AsWorkload(gate))
		explained = explained || gate.Message == result.Message
	}
	if !explained || suite.Tests == 0 || hasCaveats(result) {
		run := progress.Workload{Outcome: result.Outcome, Cause: result.Cause, Message: result.Message, Duration: result.Duration}
		suite.add(testCase{Name: "run", Class: name, SystemOut: safe.Line(strings.Join(result.Caveats, "; "))}, run)
	}
	suites := testSuites{Suites: []testSuite{suite}}

	if rollback := result.Rollback; rollback != nil {
		suite := suiteOf("rollout-watch rollback", rollback.Duration, rollback.Workloads)
		whole := progress.Workload{Outcome: rollback.Outcome, Message: rollback.Message, Duration: rollback.Duration}
		suite.add(testCase{Name: "run", Class: suite.Name}, whole)
		suites.Suites = append(suites.Suites, suite)
	}
	content, err := xml.MarshalIndent(suites, "", "  ")
	return []byte(xml.Header + string(content) + "\n"), err
}

func suiteOf(name string, duration progress.Duration, workloads []progress.Workload) testSuite {
	suite := testSuite{Name: name, Time: seconds(duration)}
	for _, workload := range workloads {
		// GitLab keeps only one of the cases with the same class and name.
		test := testCase{
			Name:  safe.Line(path.Join(workload.Object.Namespace, workload.Object.String())),
			Class: name,
			File:  safe.Line(workload.Source.File),
			Line:  workload.Source.Line,
		}
		if workload.Timing != nil {
			test.SystemOut = "slowest pod " + explain.Timing(workload.Timing)
		}
		suite.add(test, workload)
	}
	return suite
}

func (s *testSuite) add(test testCase, verdict progress.Workload) {
	test.Time = seconds(verdict.Duration)
	found := &finding{
		Message: safe.Line(verdict.Message),
		Type:    safe.Line(cmp.Or(string(verdict.Cause), string(verdict.Outcome))),
		Text:    strings.Join(explain.Failure(verdict, &explain.Names{}), "\n"),
	}
	switch verdict.Outcome {
	case progress.Succeeded:
	case progress.Unfinished, progress.Unchecked:
		test.Skipped = &finding{Message: found.Message}
		s.Skipped++
	case progress.Invalid, progress.Errored, progress.Interrupted:
		test.Error = found
		s.Errors++
	default:
		test.Failure = found
		s.Failures++
	}
	s.Tests++
	s.Cases = append(s.Cases, test)
}

func seconds(duration progress.Duration) string {
	return strconv.FormatFloat(time.Duration(duration).Seconds(), 'f', 3, 64)
}

// hasCaveats reports whether a success has a message that no workload's verdict gives.
func hasCaveats(result *progress.Result) bool {
	return result.Outcome == progress.Succeeded && len(result.Caveats) > 0
}
