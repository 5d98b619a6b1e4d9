package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// step is one of the three deploys that make a round.
type step string

const (
	install   step = "install"
	update    step = "update"
	unchanged step = "unchanged"
)

var stepOrder = []step{install, update, unchanged}

// sample is what one deploy cost.
type sample struct {
	seconds  float64
	cpu      float64
	mib      float64
	requests float64
	watches  float64
	// left counts the Deployments that had not finished when the tool reported success.
	left float64
}

type steps map[step]sample

func (s steps) peak() float64 { return max(s[install].mib, s[update].mib, s[unchanged].mib) }

func wallTime(s sample) float64 { return s.seconds }
func cpuTime(s sample) float64  { return s.cpu }
func memory(s sample) float64   { return s.mib }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// medianSteps takes the median of each figure, except that a single round which left work unfinished counts.
func medianSteps(rounds []steps) steps {
	result := steps{}
	for _, step := range stepOrder {
		column := func(figure func(sample) float64) []float64 {
			var values []float64
			for _, round := range rounds {
				values = append(values, figure(round[step]))
			}
			return values
		}
		result[step] = sample{
			seconds:  median(column(wallTime)),
			cpu:      median(column(cpuTime)),
			mib:      median(column(memory)),
			requests: median(column(func(s sample) float64 { return s.requests })),
			watches:  median(column(func(s sample) float64 { return s.watches })),
			left:     slices.Max(column(func(s sample) float64 { return s.left })),
		}
	}
	return result
}

func printSampleHeader() {
	fmt.Println("| Tool | Deployments x pods | Unrelated pods | Step | Wall s | CPU s | MiB | Requests | Watches | Left |")
	fmt.Println(strings.Repeat("|---", 10) + "|")
}

func printSamples(of measurement, samples steps) {
	owned := ""
	if of.size.owned {
		owned = ", owned"
	}
	for _, step := range stepOrder {
		s := samples[step]
		fmt.Printf("| %s | %d x %d%s | %d | %s | %.2f | %.2f | %.0f | %.0f | %.0f | %.0f |\n",
			of.tool, of.size.deployments, of.size.replicas, owned, of.size.unrelated, step, s.seconds, s.cpu, s.mib, s.requests, s.watches, s.left)
	}
}

type comparison struct {
	sign  string
	holds func(value, bound float64) bool
}

var (
	below   = comparison{"<", func(value, bound float64) bool { return value < bound }}
	atMost  = comparison{"<=", func(value, bound float64) bool { return value <= bound }}
	above   = comparison{">", func(value, bound float64) bool { return value > bound }}
	atLeast = comparison{">=", func(value, bound float64) bool { return value >= bound }}
)

// target is a figure, and what the project has promised of it.
type target struct {
	what  string
	value float64
	must  comparison
	bound float64
}

func (t target) missed() bool { return !t.must.holds(t.value, t.bound) }

type targets []target

func (ts *targets) add(what string, value float64, must comparison, bound float64) {
	*ts = append(*ts, target{what, value, must, bound})
}

// addWorstRatio bounds a figure relative to a baseline, in the step where it compares worst.
func (ts *targets) addWorstRatio(what string, figure func(sample) float64, measured, baseline steps, bound float64) {
	ratio := func(s step) float64 { return figure(measured[s]) / figure(baseline[s]) }
	worst := install
	for _, step := range stepOrder {
		if ratio(step) > ratio(worst) {
			worst = step
		}
	}
	ts.add(fmt.Sprintf("%s ratio in the worst step (%s)", what, worst), ratio(worst), atMost, bound)
}

func (ts *targets) missed() bool { return slices.ContainsFunc(*ts, target.missed) }

func (ts *targets) print() {
	fmt.Println("\n| Measure | Result | Target | |\n|---|---|---|---|")
	for _, t := range *ts {
		result := "met"
		if t.missed() {
			result = "MISSED"
		}
		fmt.Printf("| %s | %g | %s %g | %s |\n", t.what, math.Round(100*t.value)/100, t.must.sign, t.bound, result)
	}
}
