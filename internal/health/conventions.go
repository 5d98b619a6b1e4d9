package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// startupGrace is the grace of an error that may only mean that something is slow to start.
const startupGrace = 5 * time.Minute

// byConventions reads a status of any kind. Of its conditions, its phase and its counts, the worst decides.
func byConventions(s *status) fact.Health {
	if s.isSilent() {
		return fact.Health{State: fact.Silent}
	}
	phase := phaseOf(s)
	h := worst(byConditions(s), byParents(s), phase.health, byFlags(s))

	// A word such as "degraded" is not an error while the phase says that work is under way.
	if h.Grace == startupGrace && phase.inProgress {
		h = pending(h.Message)
	}
	if !phase.idle {
		h = worst(h, byReplicas(s, phase))
	}
	// Not every operator clears its last error once it has succeeded.
	if h.State != fact.Healthy && h.State != fact.Mixed {
		h = worst(h, byErrorField(s))
	}
	if percent, isSet := s.fields["progress"]; h.State == fact.Pending && isSet && s.fields.Part("progress") == nil {
		h.Message += fmt.Sprintf(" (progress %v)", percent)
	}
	return cmp.Or(h, fact.Health{State: fact.Unclear})
}

// parentLists are where the Gateway API's routes and policies keep conditions for each object that they attach to.
var parentLists = []string{"parents", "ancestors"}

func byParents(s *status) fact.Health {
	h := nothing
	for _, list := range parentLists {
		for _, fields := range s.fields.List(list) {
			h = worst(h, byConditions(partOf(s.object, fields)))
		}
	}
	return h
}

// byWording gives an error if a reason or a phase names one, and otherwise nothing.
func byWording(wording phrase, message string) fact.Health {
	switch {
	case wording.has(errorWords):
		return retrying(message)
	case wording.has(degradedWords):
		return withStartupGrace(retrying(message))
	}
	return nothing
}

func withStartupGrace(h fact.Health) fact.Health {
	h.Grace = startupGrace
	return h
}

// isTask reports whether the kind's name says that the object runs to an end, so that running is not yet a success.
func (s *status) isTask() bool {
	return !s.recurs() && phraseOf(s.object.GetKind()).last().has(vocabulary{"job", "run", "workflow", "backup", "restore", "migration", "build"})
}

// recurs reports whether the object starts runs again and again, as a CronJob does.
func (s *status) recurs() bool {
	name := phraseOf(s.object.GetKind())
	return s.spec()["schedule"] != nil || name.has(vocabulary{"cron", "scheduled", "periodic", "recurring"}) || s.object.GetKind() == "ScaledJob"
}

// IsSummaryField reports whether a status field of this name says how an object of the kind is doing as a whole.
func IsSummaryField(kind, field string) bool {
	return slices.Contains(slices.Concat([]string{"conditions"}, parentLists, flagFields), field) || isPhaseField(kind, strings.ToLower(field))
}

// IsDetailField reports whether the conventions read a status field that a healthy object may lack.
func IsDetailField(field string) bool {
	return slices.Contains(readyCountFields, field) || slices.Contains(errorFields, field)
}

var (
	flagFields = []string{"ready", "healthy", "readyToUse"}
	// firstStepWords are the last phase for some operators, and an early one for others.
	firstStepWords   = vocabulary{"accepted", "admitted", "configured", "created", "resolved", "validated"}
	readyCountFields = []string{"availableReplicas", "readyReplicas", "readyInstances", "numberReady"}
	errorFields      = []string{"error", "errorMessage", "failureMessage", "failureReason"}
	messageFields    = []string{"message", "statusMessage", "errorMessage", "failureMessage", "error", "reason", "phaseReason", "description"}
)

// phase is what the fields such as phase, state and health say.
type phase struct {
	health fact.Health
	// text quotes the first of them.
	text string
	// inProgress says that one of them names work that is under way.
	inProgress bool
	// idle says that the object is not meant to work now, and unknown that a field has a word that we do not know.
	idle, unknown bool
}

func phaseOf(s *status) (p phase) {
	for _, field := range slices.Sorted(maps.Keys(s.fields)) {
		if !isPhaseField(s.object.GetKind(), strings.ToLower(field)) {
			continue
		}
		value, detail := text(s.fields, field), text(s.fields, messageFields...)
		if nested, ok := s.fields[field].(map[string]any); ok {
			value = text(nested, "phase", "state", "status")
			detail = text(nested, messageFields...)
		}
		if value == "" {
			continue
		}
		message := fmt.Sprintf("its %s is %s", field, value)
		if detail != "" {
			message += ": " + detail
		}
		words := phraseOf(value)
		h := byPhase(words, message, s.isTask())
		p.health = worst(p.health, h)
		p.inProgress = p.inProgress || h.State == fact.Pending
		p.idle = p.idle || words.has(idleWords)
		p.unknown = p.unknown || h == nothing
		if p.text == "" {
			p.text = message
		}
	}
	return p
}

// isPhaseField reports whether a field, in lower case, sums up the object rather than a part of it.
func isPhaseField(kind, field string) bool {
	subjects := []string{"", "current", "overall", "app", "application", "deployment", "health", "reconcile",
		"reconciliation", "provisioning", "lifecycle", strings.ToLower(kind)}
	return slices.ContainsFunc([]string{"phase", "state", "status", "health"}, func(suffix string) bool {
		subject, ok := strings.CutSuffix(field, suffix)
		isWhole := slices.Contains(subjects, subject) || strings.HasSuffix(subject, "cluster")
		return ok && isWhole
	})
}

func byPhase(words phrase, message string, ofTask bool) fact.Health {
	isGood := words.has(readyWords, doneWords)
	switch {
	case words.has(errorWords, degradedWords):
		return byWording(words, message)
	case words.has(idleWords):
		return nothing
	case ofTask && words.has(vocabulary{"running", "inprogress"}):
		return busy(message)
	case words.has(progressWords):
		return pending(message)
	case isGood && words.has(negationWords):
		return pending(message)
	case words.has(vocabulary{"yellow"}):
		// A search cluster with a single node stays yellow.
		return fact.Health{State: fact.Background, Message: message}
	case words.hasActivity(), words.last().has(firstStepWords):
		return nothing
	case ofTask && !words.has(readyWords, vocabulary{"done", "finished"}):
		return nothing
	case isGood:
		return healthy
	}
	return nothing
}

// byFlags reads fields such as "ready: true".
func byFlags(s *status) fact.Health {
	h := nothing
	for _, field := range flagFields {
		switch s.fields[field] {
		case true, "true", "True":
			h = worst(h, healthy)
		case false, "false", "False":
			h = worst(h, pending(fmt.Sprintf("its status has %s: false", field)))
		}
	}
	return h
}

// byReplicas compares the counts of replicas. They can differ for good, as under an autoscaler or a partition. So they
// only overrule Ready=True if replicas that exist are not ready.
func byReplicas(s *status, phase phase) fact.Health {
	existing, countsExisting := count(s.fields, "replicas", "instances")
	desired, known := count(s.fields, "desiredReplicas", "desiredNumberScheduled")
	if !known {
		desired, known = count(s.spec(), "replicas", "instances")
	}
	if !known {
		desired = existing
	}
	ready, countsReady := count(s.fields, readyCountFields...)
	updated, countsUpdated := count(s.fields, "updatedReplicas", "updatedNumberScheduled")
	unavailable, _ := count(s.fields, "unavailableReplicas")

	var lacking string
	switch {
	case desired == 0:
		return nothing
	case countsReady && ready < desired:
		lacking = fmt.Sprintf("%d of %d replicas are ready", ready, desired)
	case countsUpdated && updated < desired:
		lacking = fmt.Sprintf("%d of %d replicas are updated", updated, desired)
	case unavailable > 0:
		lacking = fmt.Sprintf("%d of %d replicas are unavailable", unavailable, desired)
	case countsReady && !phase.unknown:
		return healthy
	default:
		return nothing
	}
	someAreUnready := countsReady && countsExisting && ready < min(existing, desired)
	if s.find("Ready").Status == "True" && !someAreUnready {
		return fact.Health{State: fact.Mixed, Message: lacking}
	}
	return pending(lacking)
}

func byErrorField(s *status) fact.Health {
	message := text(s.fields, errorFields...)
	if nested, ok := s.fields["error"].(map[string]any); ok {
		message = text(nested, "message")
	}
	if message == "" {
		return nothing
	}
	return retrying(message)
}
