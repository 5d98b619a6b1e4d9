package verdict

import (
	"cmp"
	"slices"
	"time"
)

// agenda holds the subjects that an assessment has to consider, so that news of one costs the same among thousands.
type agenda struct {
	// listed are the touched subjects, and those that wait for a log or for another subject.
	listed []*subject
	// alarm is no later than any subject's wake.
	alarm time.Time
}

// touch marks the subject as in need of another look.
func (s *subject) touch() {
	s.dirty = true
	if !s.onAgenda {
		s.onAgenda = true
		s.agenda.listed = append(s.agenda.listed, s)
	}
}

// touchDue touches the subjects whose time has come.
func (j *Judge) touchDue() {
	if j.agenda.alarm.IsZero() || j.now.Before(j.agenda.alarm) {
		return
	}
	j.agenda.alarm = time.Time{}
	for _, s := range j.subjects {
		switch {
		case s.final || s.wake.IsZero():
		case j.now.Before(s.wake):
			j.agenda.alarm = sooner(j.agenda.alarm, s.wake)
		default:
			s.touch()
		}
	}
}

// subjects lists the agenda in the order of the targets.
func (a *agenda) subjects() []*subject {
	slices.SortFunc(a.listed, func(s, other *subject) int { return cmp.Compare(s.position, other.position) })
	return a.listed
}

// tidy sets the alarm, and strikes off the subjects that only news or the time can change.
func (a *agenda) tidy() {
	a.listed = slices.DeleteFunc(a.listed, func(s *subject) bool {
		if !s.final {
			a.alarm = sooner(a.alarm, s.wake)
		}
		s.onAgenda = s.dirty || s.unexplained || s.needsHelp && !s.final
		return !s.onAgenda
	})
}
