package verdict

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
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
	if outdated := count(r.pods, func(p *pod) bool { return p.found && p.active() && (changed || hasOtherImage(p, set.Template)) }); outdated > 0 {
		r.caveat = fmt.Sprintf("does not replace its pods when its template changes: %d of %s outdated", outdated, plural(set.Desired, "pod"))
		r.unproven = outdated >= set.Desired
	}
	return r
}

// hasOtherImage allows for admission, which may move an image to another registry or pin it to a digest.
func hasOtherImage(p *pod, template *fact.Template) bool {
	nameAndTag := func(image string) string {
		image, _, _ = strings.Cut(image, "@")
		return strings.TrimSuffix(path.Base(image), ":latest")
	}
	return template != nil && slices.ContainsFunc(p.Containers, func(c fact.Container) bool {
		wanted := template.Fields["spec.containers["+c.Name+"].image"]
		return wanted != "" && strings.Contains(nameAndTag(c.Image), ":") && nameAndTag(wanted) != nameAndTag(c.Image)
	})
}
