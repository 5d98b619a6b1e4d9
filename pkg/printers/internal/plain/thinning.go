package plain

import (
	"strings"
	"unicode"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// smallRollout is the most pods for which every progress line is shown.
	smallRollout = 10
	// strides is how many lines a larger rollout gets for each count that it takes from none to all.
	strides = 5
	// samplePods is how many pods of a workload are followed step by step, and heard about each trouble.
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
	podLines map[string]bool
}

func (p *Printer) workload(object progress.Ref) *workload {
	if p.workloads[object] == nil {
		p.workloads[object] = &workload{
			followed: map[string]bool{},
			troubled: map[progress.Cause]map[string]bool{},
			podLines: map[string]bool{},
		}
	}
	return p.workloads[object]
}

// advances reports whether a progress event is worth a line.
func (w *workload) advances(event progress.Event, all bool) bool {
	var now progress.Replicas
	if event.Replicas != nil {
		now = *event.Replicas
	}
	w.size = max(w.size, now.Desired, now.Updated, now.Old)
	moved := distance(now.Updated, w.printed.Updated) + distance(now.Available, w.printed.Available) + distance(now.Old, w.printed.Old)
	newPhase := now == w.latest && wording(event.Message) != wording(w.line) || now.Desired != w.printed.Desired || w.line == ""
	w.latest = now
	if event.Message == "" || event.Message == w.line {
		return false
	}
	if !all && !newPhase && w.size > smallRollout && moved*strides < w.size {
		return false
	}
	w.line, w.printed = event.Message, now
	return true
}

// wording is a line without its numbers. Those are the controller's, and can move while our counts stand still.
func wording(line string) string { return strings.Join(strings.FieldsFunc(line, unicode.IsDigit), "") }

// holds reports whether a holding event says something new.
func (w *workload) holds(event progress.Event) bool {
	isNew := event.Message != w.hold
	w.hold = event.Message
	return isNew
}

func (p *Printer) printPod(event progress.Event) {
	w, pod := p.workload(event.Object), event.Pod
	switch {
	case pod.Step == progress.PodTroubled:
		if p.options.Verbose || w.isNewTrouble(event) {
			p.say(Warning, event)
		}
	case p.options.Verbose:
		p.say(Progress, event)
	case pod.Step == progress.PodGone || pod.Step == progress.PodRecovered:
	case p.follows(w, pod.Name) && firstTime(w.podLines, event.Message):
		p.say(Progress, event)
	}
}

func (p *Printer) follows(w *workload, pod string) bool {
	if !w.followed[pod] && len(w.followed) < samplePods && p.followedPods < maxFollowedPods {
		w.followed[pod] = true
		p.followedPods++
	}
	return w.followed[pod]
}

// isNewTrouble merges the troubles that read alike but for the pod's name. Others differ only by an address
// or an ID, so no more than a sample of the pods is heard on each cause.
func (w *workload) isNewTrouble(event progress.Event) bool {
	pod := event.Pod
	if w.troubled[pod.Cause] == nil {
		w.troubled[pod.Cause] = map[string]bool{}
	}
	heard := w.troubled[pod.Cause]
	if !heard[pod.Name] && len(heard) == samplePods {
		return false
	}
	heard[pod.Name] = true
	return firstTime(w.podLines, strings.ReplaceAll(event.Message, pod.Name, ""))
}

func firstTime[K comparable](seen map[K]bool, key K) bool {
	first := !seen[key]
	seen[key] = true
	return first
}

func distance(a, b int) int { return max(a-b, b-a) }
