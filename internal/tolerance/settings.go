// Package tolerance says how patient the rules are: what the user has set, and the defaults for the rest.
package tolerance

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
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
