// Package tolerance says how patient the rules are: what the user has set, and the defaults for the rest.
package tolerance

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"
)

// Settings are what flags and annotations ask for. The zero value gives the defaults.
type Settings struct {
	// Timeout is the hard deadline, with 0 for none. Nil is 15m, moved on by progress.
	Timeout *time.Duration `json:"timeout,omitempty"`
	// StallTimeout is how long a workload may go without progress, with 0 for no limit.
	StallTimeout *time.Duration `json:"stallTimeout,omitempty"`
	// Settle is how long every container must stay up. Nil is 5s, for containers without a readiness probe only.
	Settle *time.Duration `json:"settle,omitempty"`
	// Grace replaces the time that symptoms get to heal. With 0 they fail on first sight, with no hold.
	Grace *time.Duration `json:"grace,omitempty"`
	// MaxRestarts is how many exits of one container are tolerated. Nil is 2.
	MaxRestarts *int `json:"maxRestarts,omitempty"`
	// MinReady is how many pods are enough, as a number or a percentage. Empty is all of them.
	MinReady string `json:"minReady,omitempty"`
	// NoFailFast leaves only stall and timeout.
	NoFailFast bool `json:"noFailFast,omitempty"`
	// AcceptPaused takes a canary that awaits its promotion for a success.
	AcceptPaused bool `json:"acceptPaused,omitempty"`
	// KeepGoing waits for every workload's own verdict.
	KeepGoing bool `json:"keepGoing,omitempty"`
	// Strict fails what could not be verified.
	Strict bool `json:"strict,omitempty"`
}

// Validate names the first setting that is out of range, by its flag.
func (s Settings) Validate() error {
	durations := []struct {
		flag  string
		value *time.Duration
	}{{"timeout", s.Timeout}, {"stall-timeout", s.StallTimeout}, {"settle", s.Settle}, {"grace", s.Grace}}
	for _, d := range durations {
		if d.value != nil && *d.value < 0 {
			return fmt.Errorf("--%s must not be negative, but is %s", d.flag, *d.value)
		}
	}
	if s.MaxRestarts != nil && *s.MaxRestarts < 0 {
		return fmt.Errorf("--max-restarts must not be negative, but is %d", *s.MaxRestarts)
	}
	if _, err := requiredPods(s.MinReady, 1); err != nil {
		return fmt.Errorf("--min-ready %w", err)
	}
	return nil
}

// OverriddenBy returns the settings for an object whose annotations ask for own.
func (s Settings) OverriddenBy(own Settings) Settings {
	s.StallTimeout = cmp.Or(own.StallTimeout, s.StallTimeout)
	s.Grace = cmp.Or(own.Grace, s.Grace)
	s.MaxRestarts = cmp.Or(own.MaxRestarts, s.MaxRestarts)
	s.MinReady = cmp.Or(own.MinReady, s.MinReady)
	return s
}

// requiredPods resolves a MinReady value against the desired count. Percentages round up.
func requiredPods(minReady string, desired int) (int, error) {
	if minReady == "" {
		return desired, nil
	}
	digits, isPercentage := strings.CutSuffix(minReady, "%")
	n, err := strconv.Atoi(digits)
	overHundredPercent := isPercentage && n > 100
	if err != nil || n < 1 || overHundredPercent {
		return desired, fmt.Errorf("must be a number of pods from 1, or a percentage from 1%% to 100%%, but is %q", minReady)
	}
	if isPercentage {
		n = (n*desired + 99) / 100
	}
	return min(n, desired), nil
}

// Defaults are the figures that the rules go by where the user has set nothing. A recording stores them and replays
// with its own.
type Defaults struct {
	// Deadline ends a run that makes no progress.
	Deadline time.Duration `json:"deadline"`
	// StallLimit is for a workload that has no progress deadline of its own.
	StallLimit time.Duration `json:"stallLimit"`
	// Settle is how long a container without a readiness probe must stay up.
	Settle time.Duration `json:"settle"`
	// MaxRestarts is how many exits of one container are tolerated.
	MaxRestarts int `json:"maxRestarts"`
	// RefusalGrace outlasts a controller's retries of a refused pod, at about 5s and 10s.
	RefusalGrace time.Duration `json:"refusalGrace"`
	// ConfigGrace leaves time for whatever supplies a Secret, and for the kubelet to notice.
	ConfigGrace time.Duration `json:"configGrace"`
	// KubeletRetry is a little longer than the kubelet takes to try a failed pod again.
	KubeletRetry time.Duration `json:"kubeletRetry"`
	// ControllerGrace is how long a new custom resource waits for its first conditions.
	ControllerGrace time.Duration `json:"controllerGrace"`
	// OperatorGrace is how long an operator may retry after an error.
	OperatorGrace time.Duration `json:"operatorGrace"`
	// PullAllowance is the most that image pulls in flight add to the stall limit.
	PullAllowance time.Duration `json:"pullAllowance"`
	// CrashMemory is how long a container must run before the kubelet forgets its earlier crashes.
	CrashMemory time.Duration `json:"crashMemory"`
	// CrashRelevance is how far into a container's next run a tolerated crash says anything about it.
	CrashRelevance time.Duration `json:"crashRelevance"`
	// ReportingLag is how late the report of a start or a freed quota can be.
	ReportingLag time.Duration `json:"reportingLag"`
	// FailedPulls is how many pulls must answer "not found" to fail a run.
	FailedPulls int `json:"failedPulls"`
	// DefectGrace is the time to heal for what is almost surely a mistake in the manifest or the image.
	DefectGrace time.Duration `json:"defectGrace"`
	// LivenessProof is how far into a container's life the first answer of a new liveness probe is waited for.
	LivenessProof time.Duration `json:"livenessProof"`
	// LivenessRecheck is LivenessProof for an unchanged probe in a container that runs something new.
	LivenessRecheck time.Duration `json:"livenessRecheck"`
	// TaskGrace is how long a container that may be a second task gets to end, after a Job's first task has failed.
	TaskGrace time.Duration `json:"taskGrace"`
	// GateGrace is how long a gate may take to start passing, or to answer at all.
	GateGrace time.Duration `json:"gateGrace"`
}

// Current returns the defaults of this release.
func Current() Defaults {
	return Defaults{
		Deadline:        15 * time.Minute,
		StallLimit:      10 * time.Minute,
		Settle:          5 * time.Second,
		MaxRestarts:     2,
		RefusalGrace:    11 * time.Second,
		ConfigGrace:     30 * time.Second,
		KubeletRetry:    15 * time.Second,
		ControllerGrace: 30 * time.Second,
		OperatorGrace:   time.Minute,
		PullAllowance:   10 * time.Minute,
		CrashMemory:     10 * time.Minute,
		CrashRelevance:  time.Minute,
		ReportingLag:    3 * time.Second,
		FailedPulls:     2,
		DefectGrace:     15 * time.Second,
		LivenessProof:   time.Minute,
		LivenessRecheck: 30 * time.Second,
		TaskGrace:       time.Minute,
		GateGrace:       30 * time.Second,
	}
}

// Limits are the settings together with the defaults. The settings must be valid.
type Limits struct {
	Set     Settings `json:"settings"`
	Default Defaults `json:"defaults"`
}

// Timeout is how long the run may take, with 0 for no limit.
func (l *Limits) Timeout() time.Duration { return ptr.Deref(l.Set.Timeout, l.Default.Deadline) }

// Settle is how long a container must stay up, if it has no readiness probe or the user has set a time.
func (l *Limits) Settle() time.Duration { return ptr.Deref(l.Set.Settle, l.Default.Settle) }

// Soaks reports whether the user has set a time that every container must stay up.
func (l *Limits) Soaks() bool { return l.Set.Settle != nil }

// MaxRestarts is how many exits of one container are tolerated.
func (l *Limits) MaxRestarts() int { return ptr.Deref(l.Set.MaxRestarts, l.Default.MaxRestarts) }

// Grace is the time to heal for a symptom that gets the usual time by default.
func (l *Limits) Grace(usual time.Duration) time.Duration { return ptr.Deref(l.Set.Grace, usual) }

// NoHolds reports whether the user wants symptoms to fail on first sight.
func (l *Limits) NoHolds() bool { return l.Set.Grace != nil && *l.Set.Grace == 0 }

// StallLimit is how long a workload with that limit of its own may go without progress, with 0 for no limit.
func (l *Limits) StallLimit(own time.Duration) time.Duration {
	return ptr.Deref(l.Set.StallTimeout, own)
}

// RequiredPods is how many of the desired pods must be available for a success.
func (l *Limits) RequiredPods(desired int) int {
	required, _ := requiredPods(l.Set.MinReady, desired)
	return required
}
