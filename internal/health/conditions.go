package health

import (
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

var (
	// summaryTypes are conditions that describe the whole object. The first of these that it has is its summary.
	summaryTypes = []string{"Ready", "Available", "Succeeded", "Complete", "Completed", "Healthy", "Programmed",
		"Established", "Reconciled", "Synced", "Accepted", "Admitted", "ReconcileSuccess", "Successful", "Success"}
	// specTypes are conditions that a controller updates for each new spec, even while an earlier one still serves.
	specTypes = []string{"Healthy", "Programmed", "Reconciled", "Synced", "Accepted", "ReconcileSuccess", "ResolvedRefs"}
	// rollingReasons are those that a Deployment's Progressing condition has during a rollout.
	rollingReasons = []string{"NewReplicaSetCreated", "FoundNewReplicaSet", "ReplicaSetUpdated"}
	// outcomeWords end the type of a condition that tells how a job went, such as BackupSucceeded.
	outcomeWords = vocabulary{"complete", "completed", "succeeded", "success", "successful"}
	// wholeObjectWords are those in the type of a condition that is about the whole object, and not about a side job such as a backup.
	wholeObjectWords = vocabulary{"has", "is", "occurred", "reconcile", "reconciliation", "sync", "spec", "config", "configuration", "replica",
		"resource", "cluster", "deployment", "rollout", "update", "upgrade", "install", "apply", "validation"}
)

func isAboutSpec(c condition) bool { return slices.Contains(specTypes, c.Type) }

// byConditions reads the conditions, both those that should be true, such as Ready, and those that should not.
func byConditions(s *status) fact.Health {
	summary := s.find(summaryTypes...)
	if summary.Stale {
		return pending(summary.String())
	}
	h := worst(byFinalConditions(s, summary), bySummary(summary))
	overall := summary
	if summary.Type == "" && phaseOf(s).health == healthy {
		// A healthy phase counts as a true summary, so that a failed backup is not taken for a failure of the object.
		overall.Status = "True"
	}
	for _, c := range s.conditions {
		if c != summary && c == s.find(c.Type) {
			h = worst(h, byOtherCondition(overall, c))
		}
	}
	if h != nothing {
		return h
	}
	return withoutSummary(s)
}

// byFinalConditions reads the conditions by which a controller says that it has given up.
func byFinalConditions(s *status, summary condition) fact.Health {
	stalled, failed := s.find("Stalled"), s.find("Failed")
	switch {
	case stalled.Status == "True" && stalled.Stale:
		return pending(stalled.String())
	case stalled.Status == "True":
		return broken(stalled.String())
	case failed.Status == "True" && !failed.Stale && summary.Status != "True":
		return broken(failed.String())
	case summary.Type == "Succeeded" && summary.Status == "False":
		return broken(summary.String())
	}
	return nothing
}

func bySummary(summary condition) fact.Health {
	switch {
	case summary.Type == "":
		return nothing
	case summary.Status == "True":
		return healthy
	}
	return byFalseCondition(summary)
}

// byFalseCondition reads a condition that should be true and is not: an error if it sounds like one, and otherwise work to do.
func byFalseCondition(c condition) fact.Health {
	reason, waiting := phraseOf(c.Reason), pending(c.String())
	switch {
	case c.Severity == "Info", reason.has(vocabulary{"waiting", "awaiting"}):
		return waiting
	case c.Status == "Unknown" && reason.has(errorWords):
		return withStartupGrace(retrying(c.String()))
	case c.Status == "Unknown":
		return waiting
	case c.Severity == "Error":
		return retrying(c.String())
	case reason.has(errorWords, degradedWords):
		return byWording(reason, c.String())
	case reason.has(progressWords):
		return waiting
	}
	if message := phraseOf(c.Message); message.has(errorWords) && !message.has(vocabulary{"waiting"}) {
		return withStartupGrace(retrying(c.String()))
	}
	return waiting
}

// byOtherCondition reads what a condition adds to the summary, which is the zero value if there is none. The result is never Healthy.
func byOtherCondition(summary, c condition) fact.Health {
	name := phraseOf(c.Type)
	switch {
	case c.Type == "Reconciling" && c.Status == "True":
		return pending(c.String())
	case c.Stale:
		return nothing
	case c.Type == "Progressing":
		return byProgressing(summary, c)
	case isNegative(name):
		return byNegative(summary, c)
	case c.Status == "True":
		return byActivity(summary, c)
	case c.Status != "False":
		return nothing
	case isAboutSpec(c), c.Reason == "ProgressDeadlineExceeded":
		return byFalseCondition(c)
	case onlyAcceptsSpec(summary) && isAboutServing(name) && !phraseOf(c.Reason).has(idleWords):
		return byFalseCondition(c)
	}
	// A part that has failed explains why the whole is not ready.
	if h := byFalseCondition(c); summary.Status != "True" && isPositive(name) && h.IsError() {
		return withStartupGrace(h)
	}
	return nothing
}

// onlyAcceptsSpec reports whether a summary says no more than that the controller has done its part.
func onlyAcceptsSpec(summary condition) bool {
	return slices.Contains([]string{"Reconciled", "Synced", "Accepted", "Admitted", "ReconcileSuccess"}, summary.Type)
}

func isAboutServing(name phrase) bool {
	return isPositive(name) && name.last().has(vocabulary{"ready", "available", "healthy"})
}

// isNegative reports whether a condition of this type is bad if it is true: Degraded or NotReady, but not NoErrors.
func isNegative(name phrase) bool {
	if name.has(negationWords) {
		return name.last().has(readyWords)
	}
	return name.has(errorWords, degradedWords) && !name.last().has(readyWords, doneWords)
}

// isPositive reports whether a condition of this type is good if it is true.
func isPositive(name phrase) bool {
	return !name.has(negationWords) && name.last().has(readyWords, doneWords)
}

func byNegative(summary, c condition) fact.Health {
	// Some operators list only what is wrong, and give it no status.
	if c.Status != "True" && c.Status != "" {
		return nothing
	}
	name := phraseOf(c.Type)
	isAboutWhole := name.hasOnly(errorWords, degradedWords, wholeObjectWords)
	if summary.Status == "True" {
		if !isAboutWhole || isEarlierError(summary, c) {
			return nothing
		}
	}
	switch {
	case name.has(negationWords):
		return byFalseCondition(c)
	case isAboutWhole:
		return byWording(name, c.String())
	}
	return withStartupGrace(retrying(c.String()))
}

// isEarlierError reports whether an error is from before a true summary, as in a list to which conditions are only added.
func isEarlierError(summary, c condition) bool {
	switch c.Type {
	case "Degraded":
		return false
	case "Failed":
		return !c.Changed.After(summary.Changed)
	}
	return !c.Changed.IsZero() && c.Changed.Before(summary.Changed)
}

// byProgressing goes by the reason, since operators that follow the Deployment leave Progressing true when they are done.
func byProgressing(summary, c condition) fact.Health {
	reason := phraseOf(c.Reason)
	switch {
	case c.Status == "False":
		return byWording(reason, c.String())
	case c.Status == "True" && slices.Contains(rollingReasons, c.Reason):
		return pending(c.String())
	case c.Status != "True", reason.has(readyWords, doneWords, idleWords):
		return nothing
	case summary.Type == "Ready" && summary.Status == "True" && c.Reason == c.Type:
		return nothing
	case reason.has(progressWords):
		return pending(c.String())
	}
	return nothing
}

// byActivity reads a true condition such as Upgrading. One that is no later than a true summary may be history.
func byActivity(summary, c condition) fact.Health {
	if isActivity(phraseOf(c.Type)) && summary.Type != "" && c.Changed.After(summary.Changed) {
		return pending(c.String())
	}
	return nothing
}

func isActivity(name phrase) bool {
	return name.has(progressWords) && name.hasOnly(progressWords, wholeObjectWords)
}

// withoutSummary reads conditions of which none sums the object up, and none reports an error.
func withoutSummary(s *status) fact.Health {
	h := nothing
	if s.find("Reconciling", "Stalled").Type != "" {
		// By kstatus' convention, an object that is neither has been reconciled.
		h = healthy
	}
	phase, activity := phaseOf(s).health, nothing
	for _, c := range s.conditions {
		name := phraseOf(c.Type)
		mustHold := isPositive(name) && name.last().has(readyWords, vocabulary{"valid", "deployed", "installed", "applied", "provisioned"})
		switch {
		case c != s.find(c.Type), phraseOf(c.Reason).has(idleWords):
		case phase == healthy && name.last().has(outcomeWords):
		case mustHold && c.Stale:
			h = worst(h, pending(c.String()))
		case mustHold && c.Status != "True":
			h = worst(h, byFalseCondition(c))
		case mustHold:
			h = worst(h, healthy)
		case c.Status != "True", c.Stale:
		case c.Type == "Running" && s.isTask():
			h = worst(h, busy(c.String()))
		case c.Type == "Running", c.Type == "Active":
			h = worst(h, healthy)
		case c.Type != "Progressing" && isActivity(name):
			activity = pending(c.String())
		}
	}
	if h == nothing && phase == nothing {
		return activity
	}
	return h
}
