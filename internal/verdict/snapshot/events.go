package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

const (
	maxEventsPerObject = 32
	// maxUnknownObjects bounds the objects whose events are kept only because their own update may be on its way.
	maxUnknownObjects = 2000
)

// Probe is one of a container's probes.
type Probe string

// The probes, as the kubelet's messages name them.
const (
	Readiness Probe = "readiness"
	Liveness  Probe = "liveness"
	Startup   Probe = "startup"
)

// Event is a Kubernetes event, and when its latest occurrence was seen.
type Event struct {
	*fact.Event
	Seen time.Time
}

// Events keeps each object's latest event per reason and container.
type Events struct {
	about map[fact.UID][]Event
	// unknown lists, oldest first, the objects that were not known when their first event came.
	unknown []fact.UID
}

func (l *Events) put(event *fact.Event, now time.Time, known func(fact.UID) bool) {
	if isSummaryEvent(event) {
		return
	}
	events, listed := l.about[event.About]
	if !listed && !known(event.About) {
		l.trackUnknown(event.About, known)
	}
	at := slices.IndexFunc(events, func(e Event) bool {
		return e.Reason == event.Reason && e.Container == event.Container && probeOf(e.Event) == probeOf(event)
	})
	switch {
	case at >= 0 && events[at].Version < event.Version:
		events[at] = Event{event, now}
	case at < 0 && len(events) < maxEventsPerObject:
		l.about[event.About] = append(events, Event{event, now})
	}
}

// isSummaryEvent recognises events that share their reason with a more detailed one, and must not replace it.
func isSummaryEvent(e *fact.Event) bool {
	switch e.Reason {
	case "Failed":
		return strings.HasPrefix(e.Message, "Error: ")
	case "FailedMount":
		return strings.HasPrefix(e.Message, "Unable to attach or mount volumes")
	case "Synced":
		// Flagger gives all of its events this reason.
		return strings.HasPrefix(e.Message, "Canary failed!") || strings.Contains(e.Message, "failed checks threshold reached")
	}
	return false
}

func (l *Events) trackUnknown(uid fact.UID, known func(fact.UID) bool) {
	l.unknown = append(l.unknown, uid)
	if len(l.unknown) > maxUnknownObjects {
		if oldest := l.unknown[0]; !known(oldest) {
			delete(l.about, oldest)
		}
		l.unknown = l.unknown[1:]
	}
}

// AnyContainer matches the events of every container, and those of the whole object.
const AnyContainer = ""

// Latest finds an object's most recent event with one of the reasons.
func (l *Events) Latest(uid fact.UID, container string, reasons ...string) (Event, bool) {
	return l.latestWhere(uid, func(e *fact.Event) bool {
		aboutContainer := container == AnyContainer || e.Container == container
		return aboutContainer && slices.Contains(reasons, e.Reason)
	})
}

// ProbeFailure finds the most recent failure of a container's probe.
func (l *Events) ProbeFailure(pod fact.UID, container string, probe Probe) (Event, bool) {
	return l.latestWhere(pod, func(e *fact.Event) bool { return e.Container == container && probeOf(e) == probe })
}

func (l *Events) latestWhere(uid fact.UID, matches func(*fact.Event) bool) (latest Event, ok bool) {
	for _, e := range l.about[uid] {
		isNewer := !ok || e.Version > latest.Version
		if isNewer && matches(e.Event) {
			latest, ok = e, true
		}
	}
	return latest, ok
}

// Warnings lists the warnings about the objects, oldest first.
func (l *Events) Warnings(uids ...fact.UID) []*fact.Event {
	var found []*fact.Event
	for _, uid := range uids {
		for _, e := range l.about[uid] {
			if e.Warning && !slices.Contains(found, e.Event) {
				found = append(found, e.Event)
			}
		}
	}
	slices.SortFunc(found, func(a, b *fact.Event) int { return cmp.Compare(a.Version, b.Version) })
	return found
}

// probeOf tells which probe an event is about, since all three share one reason. It is empty for other events.
func probeOf(e *fact.Event) Probe {
	if e.Reason != "Unhealthy" {
		return ""
	}
	probe, _, _ := strings.Cut(e.Message, " ")
	return Probe(strings.ToLower(probe))
}
