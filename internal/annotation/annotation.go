// Package annotation reads the rollout-watch/ annotations, with which an object overrides the flags.
package annotation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
)

// Prefix starts the name of every annotation of ours.
const Prefix = "rollout-watch/"

// ReadyWhen says what ready means for an object.
const ReadyWhen = Prefix + "ready-when"

// ConfigDigests is written by --restart=changed-config, not by users. It says which configuration a workload's pods have.
const ConfigDigests = Prefix + "config-digests"

// Policy is what an object's annotations ask for.
type Policy struct {
	Skip      bool
	Wave      int
	Overrides tolerance.Settings
	// ReadyWhen and FailedWhen are nil if not set.
	ReadyWhen, FailedWhen *Expression
	// Warnings are about names that are not known.
	Warnings []string
}

// Of is an object's policy, without the bad values. The input's check reports those.
func Of(object metav1.Object) Policy {
	policy, _ := Parse(object.GetAnnotations())
	return policy
}

// Parse reads the annotations. It reports each bad value, and returns what the good ones say all the same.
func Parse(annotations map[string]string) (Policy, error) {
	var policy Policy
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		name, ours := strings.CutPrefix(key, Prefix)
		if !ours || key == ConfigDigests {
			continue
		}
		next := policy
		if err := next.set(name, strings.TrimSpace(annotations[key])); err != nil {
			errs = append(errs, fmt.Errorf("annotation %s: %q %w", key, annotations[key], err))
			continue
		}
		policy = next
	}
	return policy, errors.Join(errs...)
}

func (p *Policy) set(name, value string) (err error) {
	switch name {
	case "skip":
		if p.Skip, err = strconv.ParseBool(value); err != nil {
			return errors.New(`is neither "true" nor "false"`)
		}
	case "wave":
		if p.Wave, err = strconv.Atoi(value); err != nil {
			return errors.New("is not a whole number")
		}
	case "stall-timeout":
		p.Overrides.StallTimeout, err = parseDuration(value)
	case "grace":
		p.Overrides.Grace, err = parseDuration(value)
	case "max-restarts":
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return errors.New("is not a whole number from 0")
		}
		p.Overrides.MaxRestarts = &n
	case "min-ready":
		p.Overrides.MinReady = value
		if value == "" || p.Overrides.Validate() != nil {
			return errors.New("is neither a number of pods from 1 nor a percentage from 1% to 100%")
		}
	case "ready-when":
		p.ReadyWhen, err = ParseExpression(value)
	case "failed-when":
		p.FailedWhen, err = ParseExpression(value)
	default:
		p.Warnings = append(p.Warnings, fmt.Sprintf("annotation %s%s is unknown and has no effect; known are "+
			"skip, stall-timeout, grace, max-restarts, min-ready, wave, ready-when and failed-when", Prefix, name))
	}
	return err
}

func parseDuration(value string) (*time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return nil, errors.New("is not a duration; write it with a unit, as in 30s or 5m")
	}
	return &d, nil
}
