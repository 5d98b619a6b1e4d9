package verdict

import (
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// subject is one target under judgement.
type subject struct {
	*Judge
	position int
	target   *Target
	settings Settings
	workload *workload
	began    time.Time

	// pin is the state whose template is being judged.
	pin        *fact.Workload
	formerPins []*fact.Template
	// declared is the latest manifest that gave the workload that template.
	declared string

	// What the latest look showed.
	reading reading
	census  census
	hold    *progress.Hold
	ending  *ending

	stall stallClock
	// progressedAt is the last real progress, blindAtProgress the judge's blind time by then,
	// and earned the default deadline that this progress has earned.
	progressedAt, earned time.Time
	blindAtProgress      time.Duration
	// firstSeen holds the clocks of the present symptoms. lastSymptoms outlives them, for a stall to cite.
	firstSeen    map[symptomKey]time.Time
	lastSymptoms []*Symptom
	// everAvailable says that a target pod has been available, and proven with how many it has succeeded.
	everAvailable bool
	proven        int
	// freeingQuota says that its own pods are about to leave, and quotaFreed when they last had.
	freeingQuota bool
	quotaFreed   time.Time
	// These say since when it is gone, its generation is unobserved, and its status and pods disagree.
	goneSince, unobservedSince, doubtedSince time.Time
	// timer is the latest moment that a timer contributed to its success.
	timer    time.Time
	warnings []string

	// promising says that it is on its way up, and delivered when it last got there: another subject may need it.
	promising, wasDown bool
	delivered          time.Time
	// needsHelp says that its verdict depends on the others, and retrying that it is having its last try.
	needsHelp, retrying bool

	// Bookkeeping for the judge. A final ending stays; an unexplained one waits for its log.
	dirty, onAgenda, final, unexplained bool
	wake, ended                         time.Time
}

func (e *ending) succeeded() bool {
	return e.outcome == progress.Succeeded || e.outcome == progress.Unchecked
}

// reached reports whether a moment has come, and otherwise asks to be woken then.
func (s *subject) reached(moment time.Time) bool {
	if s.now.Before(moment) {
		s.wake = sooner(s.wake, moment)
		return false
	}
	return true
}

// warn notes something about the workload that is said once. The text follows its title.
func (s *subject) warn(text string) {
	if text = s.workload.Ref.Title() + " " + text; !slices.Contains(s.warnings, text) {
		s.warnings = append(s.warnings, text)
	}
}

// look brings the subject up to date with the world. It decides nothing, since that depends on the other subjects.
func (s *subject) look() {
	s.wake, s.needsHelp = time.Time{}, false
	if s.world.gone[s.workload.UID] && s.goneSince.IsZero() {
		s.goneSince = s.now
	}
	s.followRevision()
	s.noteServingRevisions()
	wasBusy := s.reading.busy || s.ending != nil
	s.reading = s.read()
	s.census = s.takeCensus()
	s.everAvailable = s.everAvailable || s.census.replicas.Available > 0
	s.trackSymptoms()
	s.trackProgress(wasBusy)
	s.trackQuota()
	s.trackPromise()
}

// trackSymptoms starts the clocks of new symptoms, and drops those of symptoms that have cleared.
func (s *subject) trackSymptoms() {
	symptoms := s.census.symptoms
	if len(symptoms) == 0 {
		s.firstSeen = nil
		return
	}
	firstSeen := make(map[symptomKey]time.Time, len(symptoms))
	for _, symptom := range symptoms {
		if symptom.prognosis <= mayHeal {
			continue
		}
		since, known := s.firstSeen[symptom.key()]
		if !known {
			since = s.now
		}
		firstSeen[symptom.key()] = since
	}
	s.firstSeen = firstSeen
	// A pod that is being stopped ends in whatever way; that must not replace the story of why.
	if worst := symptoms[0]; worst.Remarkable() && (worst.Pod == nil || !worst.Pod.Deleting || s.lastSymptoms == nil) {
		s.lastSymptoms = sameAs(worst, symptoms)
		if worst.Run.Finished != 0 {
			// The pod may be gone a second later.
			s.log(worst.Run)
		}
	} else if s.reading.busy && !worst.Remarkable() && s.lastSymptoms != nil && s.lastSymptoms[0].Run.Finished == 0 {
		// What delayed a task's start is not why it fails later.
		s.lastSymptoms = nil
	}
}
