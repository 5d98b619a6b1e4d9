package health

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

var (
	// warningWords are too vague to wait or fail on, but do not go with being ready.
	warningWords vocabulary = strings.Fields(`blocked canceled cancelled dead disconnected down drifted inactive incomplete insufficient
		offline outdated partial partially stale terminated unbound unknown unschedulable unsynced warn warning warnings`)
	// lackingWords name a count or a list of what does not work.
	lackingWords = vocabulary{"degraded", "unhealthy", "unavailable", "unready", "pending", "outofsync"}
	// settingWords mark a field that holds a setting or the past, and not the present state.
	settingWords vocabulary = strings.Fields(`config configuration spec template history previous events limit threshold policy max domain domains`)

	fraction = regexp.MustCompile(`^(\d+) ?/ ?(\d+)$`)
)

// checkForTrouble is the health of a status that the conventions call ready. Any sign against that, at any depth, makes it
// Mixed. Such a sign may be about a side job or the past, so it is no reason to wait or to fail.
func checkForTrouble(s *status) fact.Health {
	if sign := troubleIn(s, ""); sign != "" {
		return fact.Health{State: fact.Mixed, Message: sign}
	}
	return healthy
}

// troubleIn describes the first sign of trouble in a part of a status, or is empty. path leads to that part.
func troubleIn(s *status, path string) string {
	for _, c := range s.conditions {
		if c == s.find(c.Type) && showsTrouble(c, s.find(summaryTypes...)) {
			return path + c.String()
		}
	}
	if ready, wanted := readyCounts(s.fields); ready < wanted {
		return fmt.Sprintf("%s%d of %d are ready", path, ready, wanted)
	}
	for _, name := range slices.Sorted(maps.Keys(s.fields)) {
		if goal := unmetGoal(s.fields, name); goal != "" {
			return fmt.Sprintf("%s%s differs from %s", path, name, goal)
		}
		if words := phraseOf(name); name != "conditions" && !words.has(settingWords) {
			if sign := troubleAt(s, path+name, words, s.fields[name]); sign != "" {
				return sign
			}
		}
	}
	return ""
}

// troubleAt is troubleIn for the value of a field with that name.
func troubleAt(s *status, path string, name phrase, value any) string {
	namesTrouble := name.has(errorWords, lackingWords) || name.deniesReadiness()
	namesReadiness := isPositive(name) && name.last().has(readyWords) && !namesTrouble
	var isTrouble bool
	switch value := value.(type) {
	case map[string]any:
		if message := text(value, messageFields...); namesTrouble && message != "" {
			return path + ": " + message
		}
		return troubleIn(partOf(s.object, value), path+".")
	case []any:
		for i, item := range value {
			fields, _ := item.(map[string]any)
			label := cmp.Or(text(fields, "name", "type"), strconv.Itoa(i))
			if sign := troubleAt(s, path+"["+label+"]", name, item); sign != "" {
				return sign
			}
		}
		if namesTrouble && len(value) > 0 {
			return path + " is not empty"
		}
	case bool:
		isTrouble = namesReadiness
		if value {
			isTrouble = namesTrouble
		}
	case int64:
		isTrouble = value > 0 && namesTrouble
		if path == "lastObservedGeneration" {
			isTrouble = value < s.object.GetGeneration()
		}
	case string:
		isNotReady := value == "False" && namesReadiness
		isTrouble = isNotReady || textShowsTrouble(name, value)
	}
	if isTrouble {
		return fmt.Sprintf("%s is %v", path, value)
	}
	return ""
}

// showsTrouble reports whether a condition speaks against the summary, which may be itself or the zero value.
func showsTrouble(c, summary condition) bool {
	name, reason := phraseOf(c.Type), phraseOf(c.Reason)
	saysAllClear := reason.has(vocabulary{"no", "not", "without"}) || reason.last().has(readyWords, doneWords)
	reasonIsBad := reason.has(errorWords, degradedWords, warningWords) && !saysAllClear
	switch {
	case c.Stale, c.Severity == "Info", reason.has(idleWords):
		return false
	case phraseOf(c.Status).has(errorWords, degradedWords, progressWords):
		return true
	case isNegative(name), name.has(warningWords) && !isPositive(name) && !name.has(vocabulary{"no"}):
		return c.Status == "True" || c.Status == ""
	case c.Status == "True" && isActivity(name):
		// Some operators only add conditions. Others leave Progressing true when they are done, as a Deployment does.
		isEarlier := c.Changed.Before(summary.Changed) && c.Type != "Progressing"
		return !isEarlier && !reason.has(readyWords, doneWords, vocabulary{"expected"})
	case c.Status == "True":
		return reasonIsBad
	}
	// Active and Enabled are false for what is merely not in use.
	isStep := name.last().has(vocabulary{"initialized", "launched", "registered", "scheduled", "started", "attached"})
	shouldBeTrue := isPositive(name) && !name.last().has(vocabulary{"active", "enabled"})
	return isStep || shouldBeTrue || reasonIsBad
}

// textShowsTrouble reports whether a field's text is an error, a bad phase, or a count such as "1/3".
func textShowsTrouble(name phrase, value string) bool {
	words := phraseOf(value)
	if counts := fraction.FindStringSubmatch(value); counts != nil && name.has(readyWords, vocabulary{"replicas", "status"}) {
		return counts[1] != counts[2]
	}
	switch {
	case len(words) == 0, words.hasOnly(readyWords, doneWords, idleWords, vocabulary{"none", "false"}):
		return false
	case name.has(errorWords):
		return name.last().has(errorWords, vocabulary{"message", "reason"})
	case name.last().has(vocabulary{"phase", "state", "status", "health", "result"}):
		return words.has(errorWords, degradedWords, progressWords, warningWords) || words.deniesReadiness()
	}
	// A field of any name, as in a map of components, can hold a phase.
	isName := name.last().has(vocabulary{"name", "namespace", "type", "kind", "mode", "id", "color", "colour"})
	saysNotReady := len(words) == 2 && words.deniesReadiness()
	isBadPhase := words.hasOnly(errorWords, degradedWords, lackingWords) || saysNotReady
	return isBadPhase && !isName
}

// unmetGoal names the field that a field such as currentVersion has yet to catch up with, such as targetVersion.
func unmetGoal(fields map[string]any, name string) string {
	subject, isCurrent := strings.CutPrefix(name, "current")
	current := text(fields, name)
	if !isCurrent || current == "" || !phraseOf(subject).last().has(vocabulary{"version", "revision", "state", "image", "hash"}) {
		return ""
	}
	for _, prefix := range []string{"desired", "target", "update"} {
		if goal := text(fields, prefix+subject); goal != "" && goal != current {
			return prefix + subject
		}
	}
	return ""
}

// readyCounts finds a count of what is ready or updated beside the count of all, as in readyNodes and nodes. If there
// are several such pairs, it gives one that falls short.
func readyCounts(fields map[string]any) (ready, wanted int64) {
	partWords := vocabulary{"ready", "available", "healthy", "updated", "uptodate"}
	totalWords := vocabulary{"desired", "total", "expected", "wanted", "replicas", "count", "number", "num", "current"}
	subject := func(name phrase) phrase {
		return slices.DeleteFunc(slices.Clone(name), func(word string) bool { return phrase{word}.has(partWords, totalWords) })
	}
	counts := map[string]phrase{}
	for name, value := range fields {
		if _, isCount := value.(int64); isCount {
			counts[name] = phraseOf(name)
		}
	}
	names := slices.Sorted(maps.Keys(counts))
	for _, part := range names {
		for _, total := range names {
			isPair := counts[part].has(partWords) && !counts[part].deniesReadiness() && !counts[total].has(partWords) && slices.Equal(subject(counts[part]), subject(counts[total]))
			ready, _ = count(fields, part)
			wanted, _ = count(fields, total)
			if isPair && ready < wanted {
				return ready, wanted
			}
		}
	}
	return 0, 0
}
