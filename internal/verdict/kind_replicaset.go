package verdict

import (
	"fmt"
	"path"
	"strings"
)

// readReplicaSet also reads a ReplicationController. Neither replaces its pods when its template changes.
func (s *subject) readReplicaSet() reading {
	set := s.workload
	r, current := s.newReading(strings.ToLower(set.Ref.Kind))
	if !r.known {
		return r
	}
	r.pods = s.world.podsOf[set.UID]
	r.updated, r.available = set.Status.Replicas, set.Status.Available
	if current {
		r.line, r.complete = "", r.available >= set.Desired
		if !r.complete {
			r.line = fmt.Sprintf("Waiting for %s to be ready: %d of %d replicas are available...", set.Ref.Title(), r.available, set.Desired)
		}
	}
	if set.Status.Replicas < set.Desired {
		r.trouble = s.refusal(set)
	}
	changed := set.found != nil && !set.found.Template.Same(set.Template)
	if outdated := count(r.pods, func(p *pod) bool {
		return p.found && p.active() && (changed || p.hasOtherImage(set.Template, plainlyDiffers))
	}); outdated > 0 {
		r.caveat = fmt.Sprintf("does not replace its pods when its template changes: %d of %s outdated", outdated, plural(set.Desired, "pod"))
		r.unproven = outdated >= set.Desired
	}
	return r
}

// plainlyDiffers allows for admission, which may move an image to another registry or pin it to a digest.
func plainlyDiffers(wanted, running string) bool {
	wanted, wantedDigest, _ := strings.Cut(path.Base(wanted), "@")
	running, digest, pinned := strings.Cut(path.Base(running), "@")
	if wantedDigest != "" || pinned && !strings.Contains(running, ":") {
		return wantedDigest != "" && wantedDigest != digest
	}
	return strings.TrimSuffix(wanted, ":latest") != strings.TrimSuffix(running, ":latest")
}
