package verdict

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// lookups remembers the questions put to the cluster, and the latest answer to each.
type lookups struct {
	answers map[fact.Lookup]*fact.Answer
	open    map[fact.Lookup]bool
	// unsent are the questions of the present assessment.
	unsent []fact.Lookup
}

func newLookups() lookups {
	return lookups{answers: map[fact.Lookup]*fact.Answer{}, open: map[fact.Lookup]bool{}}
}

func (l *lookups) put(answer *fact.Answer) {
	question := answer.Lookup
	question.Asked = time.Time{}
	delete(l.open, question)
	if known := l.answers[question]; known == nil || !answer.Asked.Before(known.Asked) {
		l.answers[question] = answer
	}
}

// ask returns an answer that is no older than since, or else puts the question, unless it is already out.
func (j *Judge) ask(question fact.Lookup, since time.Time) *fact.Answer {
	if answer := j.lookups.answers[question]; answer != nil && !answer.Asked.Before(since) {
		return answer
	}
	if !j.lookups.open[question] {
		j.lookups.open[question] = true
		question.Asked = j.now
		j.lookups.unsent = append(j.lookups.unsent, question)
	}
	return nil
}

// fresh reports whether the namespace has been read again since that moment, and otherwise asks for that.
func (j *Judge) fresh(namespace string, since time.Time) bool {
	return since.IsZero() || j.ask(fact.Lookup{Namespace: namespace}, since) != nil
}

func (s *subject) lookUp(config fact.Config, since time.Time) *fact.Answer {
	return s.ask(fact.Lookup{Namespace: s.workload.Ref.Namespace, Config: config}, since)
}

func (s *subject) log(run fact.Run) *fact.Answer {
	return s.ask(fact.Lookup{Namespace: s.workload.Ref.Namespace, Log: run}, time.Time{})
}

// Answered reports whether a question has had an answer at any time.
func (j *Judge) Answered(question fact.Lookup) bool {
	question.Asked = time.Time{}
	return j.lookups.answers[question] != nil
}
