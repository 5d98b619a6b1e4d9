package plain

import (
	"strings"
	"unicode"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// smallRollout is the most pods for which every progress line is shown.
	smallRollout = 10
	// linesPerCount is how many lines a larger rollout gets for each count that it takes from none to all.
	linesPerCount = 5
	// samplePods is how many pods of a workload are followed step by step, and warned about for each cause.
	samplePods = 3
	// maxFollowedPods keeps a run with many workloads readable.
	maxFollowedPods = 12
)

// workload remembers what has been printed about one workload.
type workload struct {
	line, hold string
	// printed are the counts behind line, latest those of the last event.
	printed, latest progress.Replicas
	size            int

	followed map[string]bool
	troubled map[progress.Cause]map[string]bool
	// lines holds the progress and pod lines that were printed.
	lines map[string]bool
}

func (p *Printer) workload(object progress.Ref) *workload {
	if p.workloads[object] == nil {
		p.workloads[object] = &workload{
			followed: map[string]bool{},
			troubled: map[progress.Cause]map[string]bool{},
			lines:    map[string]bool{},
		}
	}
	return p.workloads[object]
}

// recordProgress takes note of a progress event, and reports whether it is worth a line.
func (w *workload) recordProgress(event progress.Event, all bool) bool {
	var now progress.Replicas
	if event.Replicas != nil {
		now = *event.Replicas
	}
	w.size = max(w.size, now.Desired, now.Updated, now.Old)
	moved := distance(now.Updated, w.printed.Updated) + distance(now.Available, w.printed.Available) + distance(now.Old, w.printed.Old)
	onlyWordingChanged := now == w.latest && wording(event.Message) != wording(w.line)
	rescaled := now.Desired != w.printed.Desired
	newPhase := onlyWordingChanged || rescaled || w.line == ""
	w.latest = now
	if event.Message == "" || event.Message == w.line {
		return false
	}
	if !all && !newPhase && w.size > smallRollout && moved*linesPerCount < w.size {
		return false
	}
	// Pods that crash or are replaced take a rollout back and forth between the same lines.
	if !addIfNew(w.lines, event.Message) && !all {
		return false
	}
	w.line = event.Message
	w.printed = now
	return true
}

// wording is a line without its numbers. Those are the controller's, and can move while our counts stand still.
func wording(line string) string { return strings.Join(strings.FieldsFunc(line, unicode.IsDigit), "") }

// recordHold takes note of a holding event, and reports whether it says something new.
func (w *workload) recordHold(event progress.Event) bool {
	isNew := event.Message != w.hold
	w.hold = event.Message
	return isNew
}

func (p *Printer) printPod(event progress.Event) {
	w := p.workload(event.Object)
	pod := event.Pod
	switch {
	case pod.Step == progress.PodTroubled:
		if p.options.Verbose || w.recordTrouble(event) {
			p.say(Warning, event)
		}
	case p.options.Verbose:
		p.say(Progress, event)
	case pod.Step == progress.PodGone || pod.Step == progress.PodRecovered:
	case p.follow(w, pod.Name) && addIfNew(w.lines, event.Message):
		p.say(Progress, event)
	}
}

// follow follows a pod if there is room for it, and reports whether it is followed.
func (p *Printer) follow(w *workload, pod string) bool {
	if !w.followed[pod] && len(w.followed) < samplePods && p.followedPods < maxFollowedPods {
		w.followed[pod] = true
		p.followedPods++
	}
	return w.followed[pod]
}

// recordTrouble takes note of a pod's trouble, and reports whether it is worth a line. Messages that differ only in the
// pod's name count as one. Others may differ only in an address or an ID, so each cause is shown for a few pods at most.
func (w *workload) recordTrouble(event progress.Event) bool {
	pod := event.Pod
	if w.troubled[pod.Cause] == nil {
		w.troubled[pod.Cause] = map[string]bool{}
	}
	shown := w.troubled[pod.Cause]
	if !shown[pod.Name] && len(shown) == samplePods {
		return false
	}
	shown[pod.Name] = true
	return addIfNew(w.lines, strings.ReplaceAll(event.Message, pod.Name, ""))
}

func addIfNew[K comparable](seen map[K]bool, key K) bool {
	first := !seen[key]
	seen[key] = true
	return first
}

func distance(a, b int) int { return max(a-b, b-a) }
