package health

import (
	"slices"
	"strings"
	"unicode"
)

// phrase is a name or a sentence as lower-case words, so that "ApplyFailed", "APPLY_FAILED" and "apply failed" are alike.
type phrase []string

func phraseOf(text string) phrase {
	var spaced strings.Builder
	letters := []rune(text)
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) {
			endsAcronym := i+1 < len(letters) && unicode.IsLower(letters[i+1])
			if unicode.IsLower(letters[i-1]) || endsAcronym {
				spaced.WriteByte(' ')
			}
		}
		spaced.WriteRune(unicode.ToLower(letter))
	}
	words := strings.FieldsFunc(spaced.String(), func(letter rune) bool { return !unicode.IsLetter(letter) })
	return strings.Fields(compounds.Replace(" " + strings.Join(words, " ")))
}

// compounds joins the words that mean something else together than apart. Each begins at the start of a word.
var compounds = strings.NewReplacer(
	" not found", " notfound", " up to date", " uptodate", " out of sync", " outofsync", " in sync", " insync", " in progress", " inprogress",
	" timed out", " timeout", " back off", " backoff", " fail over", " failover", " failing over", " failover", " no errors", " ok", " no error", " ok",
	" not required", " disabled", " not enabled", " disabled", " not configured", " disabled", " not applicable", " disabled",
	" could not", " cannot", " rolling out", " inprogress", " scaled to zero", " paused",
)

// vocabulary is a set of words that mean the same to us.
type vocabulary []string

var (
	errorWords vocabulary = strings.Fields(`abort aborted bad broken cannot conflict conflicted crash crashed crashing denied err error
		errored errors exceeded exception fail failed failing failure failures fatal faulted forbidden illegal incompatible invalid
		malformed misconfigured misconfiguration refused rejected terminal unable unauthorized unrecoverable unsuccessful unsupported`)
	// troubleWords are those for errors that operators also use while all is merely starting.
	troubleWords vocabulary = strings.Fields(`backoff critical degraded expired lost missing notfound red stalled stuck timeout
		unhealthy unreachable`)
	progressWords vocabulary = strings.Fields(`applying awaiting binding bootstrapping building cloning configuring connecting creating
		deleting deploying downloading draining failover finalising finalizing importing init initialising initializing inprogress installing issuing launching
		loading migrating modifying new outofsync pending preparing processing progressing promoting provisioning queued rebalancing
		reconciling reconfiguring recovering requested resizing restarting restoring resuming retrying rolling scaling scheduling starting
		stopping submitted syncing terminating unavailable uninitialized unready updating upgrading uploading validating verifying
		wait waiting`)
	// readyWords say that something works, and doneWords that a step has been taken, which need not be the last.
	readyWords vocabulary = strings.Fields(`available complete completed healthy insync ready reconciled succeeded success successful
		synced synchronized uptodate`)
	doneWords vocabulary = strings.Fields(`accepted active admitted applied bound configured connected created deployed done enabled
		established finished green installed issued ok online operational programmed provisioned resolved running serving stable
		up valid validated`)
	// idleWords say that something is not meant to work now.
	idleWords     vocabulary = strings.Fields(`disabled hibernated hibernating paused skipped stopped suspended`)
	pauseWords    vocabulary = strings.Fields(`hibernate hibernated hibernation pause paused suspend suspended`)
	negationWords vocabulary = strings.Fields(`no non not partial partially without`)
)

// has reports whether any of the phrase's words is in one of the vocabularies.
func (p phrase) has(vocabularies ...vocabulary) bool {
	return slices.ContainsFunc(vocabularies, func(v vocabulary) bool {
		return slices.ContainsFunc(p, func(word string) bool { return slices.Contains(v, word) })
	})
}

// hasOnly reports whether each of the phrase's words is in one of the vocabularies.
func (p phrase) hasOnly(vocabularies ...vocabulary) bool {
	return !slices.ContainsFunc(p, func(word string) bool { return !phrase{word}.has(vocabularies...) })
}

// deniesReadiness reports whether the phrase is one such as "not ready" or "partially available".
func (p phrase) deniesReadiness() bool { return p.has(negationWords) && p.has(readyWords) }

// hasActivity reports whether a word names something that is going on, as in "setting up".
func (p phrase) hasActivity() bool {
	return slices.ContainsFunc(p, func(word string) bool { return strings.HasSuffix(word, "ing") && !slices.Contains(doneWords, word) })
}

// last is the phrase's last word, which in a name such as "DatabaseReady" says what is claimed.
func (p phrase) last() phrase { return p[max(0, len(p)-1):] }
