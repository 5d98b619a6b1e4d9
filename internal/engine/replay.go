package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// replay feeds a recording to an engine. With the recorded settings, it gives the engine exactly what the live
// run did. With others, timers fall due at other moments, and it also stands in for the cluster.
type replay struct {
	*Engine
	whatIf bool
	at     time.Duration
	wake   time.Duration
	// unanswered are the lookups that no entry has answered yet, and answers the last one about each object or quota.
	unanswered []fact.Lookup
	answers    map[fact.Lookup]fact.Answer
	// ended is how the present batch ended here, if it has, and aside says that this does not count.
	ended *End
	aside bool
}

// Replay plays a recording through the rules, without waiting. override may change the recorded settings.
// Whatever goes wrong, the last event is the result.
func Replay(ctx context.Context, in io.Reader, override func(*tolerance.Settings), emit func(progress.Event)) *progress.Result {
	reader, err := recording.NewReader(in)
	header := recording.Header{Start: time.Now(), Run: progress.Run{Action: "replay"}}
	if err == nil {
		header = reader.Header
		if override != nil {
			override(&header.Limits.Set)
		}
		err = header.Limits.Set.Validate()
	}
	r := &replay{Engine: New(header, emit), answers: map[fact.Lookup]fact.Answer{}}
	if err != nil && ctx.Err() == nil {
		return r.end(progress.Invalid, err.Error())
	} else if err != nil {
		return r.end(progress.Interrupted, "interrupted")
	}
	r.whatIf = !reflect.DeepEqual(header.Limits.Set, reader.Header.Limits.Set)
	for ctx.Err() == nil {
		entry, err := reader.Read()
		switch {
		case ctx.Err() != nil:
			continue
		case errors.Is(err, io.EOF) || errors.Is(err, recording.ErrCutOff):
			return r.cutOff()
		case err != nil:
			return r.end(progress.Invalid, err.Error())
		}
		if result := r.play(entry); result != nil {
			return result
		}
	}
	return r.end(progress.Interrupted, "interrupted")
}

// play returns the result once there is one.
func (r *replay) play(entry recording.Entry) *progress.Result {
	for _, o := range entry.Updates {
		if o.Answer != nil && o.Answer.Log.IsZero() {
			r.answers[o.Answer.Question()] = *o.Answer
		}
	}
	for r.whatIf && r.Judging() && r.wake != 0 && r.wake < entry.At {
		r.step(recording.Entry{At: r.wake})
	}
	switch {
	case entry.Ended != "":
		return r.compare(entry.Ended)
	case entry.Begin != nil:
		r.ended = nil
		r.aside = entry.Begin.Aside
	case r.ended != nil && r.ended.Err != nil && !r.aside:
		// The live batch went on. It may yet end the same way, and then the rest of the recording applies.
		r.judge.Observe(r.now, entry.Updates)
		return nil
	}
	return r.step(entry).Result
}

func (r *replay) step(entry recording.Entry) Step {
	r.at = max(r.at, entry.At)
	step := r.Apply(entry)
	r.wake = step.Wake
	r.unanswered = append(r.unanswered, step.Lookups...)
	if step.End != nil {
		r.ended = step.End
	}
	if r.whatIf {
		r.standIn(false)
	}
	return step
}

// standIn answers the open lookups from what has been recorded so far. A log may still be further on in the file.
func (r *replay) standIn(logsToo bool) {
	var updates []fact.Observation
	var left []fact.Lookup
	for _, question := range r.unanswered {
		answer := r.answers[question.Question()]
		answer.Lookup = question
		switch {
		case question.Log.IsZero():
		case logsToo && !r.judge.Answered(question):
			answer.Failure = "the recording does not hold it"
		default:
			left = append(left, question)
			continue
		}
		updates = append(updates, fact.Observation{Answer: &answer})
	}
	if r.unanswered = left; len(updates) > 0 {
		r.step(recording.Entry{At: r.at, Updates: updates})
	}
}

// settle lets a batch that only lacks answers come to its end.
func (r *replay) settle() {
	const freshReadThenConfigThenLog = 4
	for range freshReadThenConfigThenLog {
		if r.Judging() {
			r.standIn(true)
		}
	}
}

// compare ends the replay if the batch has gone another way than the live one.
func (r *replay) compare(recorded progress.Outcome) *progress.Result {
	r.settle()
	ended := r.ended
	r.ended = nil
	switch {
	case ended == nil:
		return r.end(progress.Errored, fmt.Sprintf("no verdict: the recorded run ended after %s (%s), and with these settings it would have gone on",
			progress.Duration(r.at), recorded))
	case r.aside || ended.Outcome() == recorded:
		return nil
	case r.tally.rollback != nil:
		r.tally.endRollback(r.now, &recording.Ending{Outcome: ended.Outcome(), Message: "with these settings, the rollback ends differently"})
	case ended.Err == nil:
		r.say(progress.Event{Type: progress.EventNote, Message: "The recorded run stopped here, so any later steps are unknown"})
	}
	return r.Apply(recording.Entry{At: r.at, Finish: &recording.Finish{Ending: recording.Ending{Outcome: progress.Succeeded}, ByRules: true}}).Result
}

func (r *replay) cutOff() *progress.Result {
	r.settle()
	message := fmt.Sprintf("the recording is cut off after %s", progress.Duration(r.at))
	if r.Failure() == nil {
		return r.end(progress.Errored, "no verdict: "+message)
	}
	r.say(progress.Event{Type: progress.EventWarning, Message: message})
	return r.Apply(recording.Entry{At: r.at, Finish: &recording.Finish{ByRules: true}}).Result
}

func (r *replay) end(outcome progress.Outcome, message string) *progress.Result {
	ending := recording.Ending{Outcome: outcome, Message: message}
	if r.Judging() {
		r.Apply(recording.Entry{At: r.at, Stop: &ending})
	}
	return r.Apply(recording.Entry{At: r.at, Finish: &recording.Finish{Ending: ending}}).Result
}
