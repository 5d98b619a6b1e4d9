package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/version"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// recordedLag is how long a replay waits for the recording to answer a lookup or act on a timer, before it does so itself.
const recordedLag = time.Second

// replay feeds a recording to an engine.
type replay struct {
	*Engine
	// mayDiffer says that the settings or the program's version are not those of the recorded run. Timers may then fall
	// due at other moments, and the rules may ask what the recording does not answer.
	mayDiffer bool
	// unanswered are the lookups that no entry has answered yet, and askedAt is when the first of them was asked.
	unanswered []fact.Lookup
	askedAt    time.Duration
	// answers holds the latest recorded answer to each question.
	answers map[fact.Lookup]fact.Answer
	// ended is how the present batch ended here, if it has.
	ended *End
}

// Replay plays a recording through the rules, without waiting. override may change the recorded settings.
// Whatever goes wrong, the last event is the result.
func Replay(ctx context.Context, in io.Reader, override func(*tolerance.Settings), emit func(progress.Event)) *progress.Result {
	reader, err := recording.NewReader(in)
	header := recording.Header{Start: time.Now(), Run: progress.Run{Action: "replay"}}
	if err == nil {
		header = reader.Header
		if override != nil {
			override(&header.Set)
		}
		err = header.Set.Validate()
	}
	r := &replay{Engine: New(header, emit), answers: map[fact.Lookup]fact.Answer{}}
	r.mayDiffer = err == nil && !reflect.DeepEqual(header.Set, reader.Header.Set)
	if err == nil && header.WrittenBy != version.Get().Version {
		r.mayDiffer = true
		r.send(progress.Event{Type: progress.EventNote, Message: fmt.Sprintf(
			"Recorded by another version (%s), and replayed under this version's rules", cmp.Or(header.WrittenBy, "an earlier one"))})
	}
	for err == nil && ctx.Err() == nil {
		var entry recording.Entry
		if entry, err = reader.Read(); err != nil {
			break
		}
		if result := r.play(entry); result != nil {
			return result
		}
	}
	switch {
	case ctx.Err() != nil:
		return r.end(progress.Interrupted, "interrupted")
	case errors.Is(err, io.EOF), errors.Is(err, recording.ErrCutOff):
		return r.cutOff()
	}
	return r.end(progress.Invalid, err.Error())
}

// play returns the result once there is one.
func (r *replay) play(entry recording.Entry) *progress.Result {
	if r.mayDiffer {
		r.catchUp(entry.At - recordedLag)
	}
	for _, o := range entry.Updates {
		if o.Answer != nil {
			r.answers[o.Answer.Question()] = *o.Answer
			r.unanswered = slices.DeleteFunc(r.unanswered, func(asked fact.Lookup) bool { return asked.Question() == o.Answer.Question() })
		}
	}
	switch {
	case entry.Ended != "":
		return r.compare(entry.Ended)
	case entry.Begin != nil:
		r.ended = nil
	case r.ended != nil && r.ended.Err != nil && !r.ended.silent:
		// The live batch went on. It may yet end the same way, and then the rest of the recording applies.
		r.judge.Observe(r.now, entry.Updates)
		return nil
	}
	return r.step(entry).Result
}

// catchUp does what has fallen due before that moment and is not in the recording.
func (r *replay) catchUp(until time.Duration) {
	for r.Judging() {
		switch {
		case len(r.unanswered) > 0 && r.askedAt < until:
			r.answerLookups()
		case r.batch.wake < until:
			r.step(recording.Entry{At: r.batch.wake})
		default:
			return
		}
	}
}

func (r *replay) step(entry recording.Entry) Step {
	step := r.Apply(entry)
	if len(r.unanswered) == 0 {
		r.askedAt = r.elapsed()
	}
	r.unanswered = append(r.unanswered, step.Lookups...)
	if step.End != nil {
		r.ended = step.End
	}
	return step
}

// answerLookups stands in for the cluster, with what has been recorded so far.
func (r *replay) answerLookups() {
	var updates []fact.Observation
	for _, question := range r.unanswered {
		answer, recorded := r.answers[question.Question()]
		answer.Lookup = question
		if !recorded && !question.Log.IsZero() {
			answer.Failure = "the recording does not hold it"
		}
		updates = append(updates, fact.Observation{Answer: &answer})
	}
	r.unanswered = nil
	r.step(recording.Entry{Updates: updates})
}

// settle lets a batch that only lacks answers come to its end.
func (r *replay) settle() {
	for r.Judging() && len(r.unanswered) > 0 {
		r.answerLookups()
	}
}

// compare ends the replay if the batch has gone another way than the live one.
func (r *replay) compare(recorded progress.Outcome) *progress.Result {
	r.settle()
	ended := r.ended
	r.ended = nil
	switch {
	case ended == nil:
		return r.end(progress.Errored, fmt.Sprintf("no verdict: the recorded run ended after %s (%s), and under these rules and settings it would have gone on",
			progress.Duration(r.elapsed()), recorded))
	case ended.silent || ended.Outcome() == recorded:
		return nil
	case r.result.Rollback != nil:
		r.endRollback(&recording.Ending{Outcome: ended.Outcome(), Message: "under these rules and settings, the rollback ends differently"})
	case ended.Err == nil:
		r.send(progress.Event{Type: progress.EventNote, Message: "The recorded run stopped here, so any later steps are unknown"})
	}
	return r.Apply(recording.Entry{Finish: &recording.Finish{Ending: recording.Ending{Outcome: progress.Succeeded}, ByRules: true}}).Result
}

func (r *replay) cutOff() *progress.Result {
	r.settle()
	message := fmt.Sprintf("the recording is cut off after %s", progress.Duration(r.elapsed()))
	if r.failure == nil {
		return r.end(progress.Errored, "no verdict: "+message)
	}
	r.send(progress.Event{Type: progress.EventWarning, Message: message})
	return r.Apply(recording.Entry{Finish: &recording.Finish{ByRules: true}}).Result
}

func (r *replay) end(outcome progress.Outcome, message string) *progress.Result {
	ending := recording.Ending{Outcome: outcome, Message: message}
	if r.Judging() {
		r.Apply(recording.Entry{Stop: &ending})
	}
	return r.Apply(recording.Entry{Finish: &recording.Finish{Ending: ending}}).Result
}
