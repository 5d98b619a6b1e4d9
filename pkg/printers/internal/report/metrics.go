package report

import (
	"bytes"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// asMetrics renders gauges in the Prometheus text format, for a textfile collector or a Pushgateway.
func asMetrics(result *progress.Result, ended time.Time) ([]byte, error) {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) series {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "rollout_watch", Name: name, Help: help}, labels)
		registry.MustRegister(vector)
		return series{vector}
	}
	var release progress.Release
	if result.Release != nil {
		release = *result.Release
	}

	runs := gauge("run_duration_seconds", "How long the run, and its rollback if any, took.", "action", "namespace", "release", "outcome", "cause")
	runs.addSeconds(result.Duration, result.Action, result.Namespace, release.Name, string(result.Outcome), string(result.Cause))
	gauge("run_exit_code", "The run's exit code.", "action", "namespace", "release").
		add(float64(result.ExitCode), result.Action, result.Namespace, release.Name)
	gauge("run_end_timestamp_seconds", "When the run ended, in Unix time.", "action", "namespace", "release").
		add(float64(ended.Unix()), result.Action, result.Namespace, release.Name)

	steps := gauge("release_duration_seconds", "How long an operation on a Helm release took.", "action", "namespace", "release", "outcome")
	for _, step := range release.Steps {
		steps.addSeconds(step.Duration, step.Action, release.Namespace, release.Name, string(step.Outcome))
	}

	gates := gauge("gate_duration_seconds", "How long a gate took to reach its outcome.", "action", "namespace", "release", "gate", "outcome")
	for _, gate := range result.Gates {
		gates.addSeconds(gate.Duration, result.Action, result.Namespace, release.Name, gate.Name, string(gate.Outcome))
	}

	durations := gauge("workload_duration_seconds", "How long a workload took to reach its outcome.",
		"action", "namespace", "group", "kind", "name", "outcome", "cause")
	phases := gauge("slowest_pod_phase_seconds", "How long a workload's slowest pod spent in each phase.",
		"action", "namespace", "group", "kind", "name", "phase")
	addWorkloads := func(action string, workloads []progress.Workload) {
		for _, w := range workloads {
			o := w.Object
			durations.addSeconds(w.Duration, action, o.Namespace, o.Group, o.Kind, o.Name, string(w.Outcome), string(w.Cause))
			for _, phase := range explain.Phases(w.Timing) {
				phases.addSeconds(phase.Took, action, o.Namespace, o.Group, o.Kind, o.Name, strings.ReplaceAll(phase.Name, " ", "_"))
			}
		}
	}
	addWorkloads(result.Action, result.Workloads)
	if rollback := result.Rollback; rollback != nil {
		runs.addSeconds(rollback.Duration, "rollback", result.Namespace, release.Name, string(rollback.Outcome), "")
		addWorkloads("rollback", rollback.Workloads)
	}
	return encode(registry)
}

type series struct{ *prometheus.GaugeVec }

// add sums up what happened twice, such as a hook that ran both before and after an upgrade.
func (s series) add(value float64, labels ...string) {
	for i := range labels {
		labels[i] = safe.Line(labels[i]) // the client panics on invalid UTF-8
	}
	s.WithLabelValues(labels...).Add(value)
}

func (s series) addSeconds(duration progress.Duration, labels ...string) {
	s.add(float64(time.Duration(duration).Milliseconds())/1000, labels...)
}

func encode(registry *prometheus.Registry) ([]byte, error) {
	families, err := registry.Gather()
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&content, family); err != nil {
			return nil, err
		}
	}
	return content.Bytes(), nil
}
