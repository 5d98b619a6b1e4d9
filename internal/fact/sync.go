package fact

import (
	"strings"
	"time"
)

// Sync is how far a Kustomization, HelmRelease or Application has come in applying what its sources hold.
type Sync struct {
	// Commits maps a digest of each source's name to the commit that the status is about.
	Commits map[string]string `json:"commits,omitempty"`
	// Applying says that some objects may still be as an earlier commit left them. Began is when the controller
	// started on them, or zero if it has not.
	Applying bool      `json:"applying,omitempty"`
	Began    time.Time `json:"began,omitzero"`
	// Failed says that the error in the status comes from what the sources hold, and not from fetching that.
	Failed bool `json:"failed,omitempty"`
}

// Differs reports whether the two follow the same source, and are at different commits of it. other may be nil.
func (s *Sync) Differs(other *Sync) bool {
	if other == nil {
		return false
	}
	for source, commit := range s.Commits {
		if theirs := other.Commits[source]; theirs != "" && !SameCommit(commit, theirs) {
			return true
		}
	}
	return false
}

// SameCommit compares two commits, either of which may be abbreviated.
func SameCommit(a, b string) bool {
	startAlike := strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	return a != "" && b != "" && startAlike
}
