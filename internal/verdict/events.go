package verdict

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

const (
	maxEventsPerObject = 32
	// maxStrangers bounds the objects whose events are kept only because their own news may be on its way.
	maxStrangers = 2000
)

// event is a Kubernetes event and when its latest occurrence was seen.
type event struct {
	*fact.Event
	seen time.Time
}

// eventLog keeps each object's latest event per reason and container.
type eventLog struct {
	about     map[fact.UID][]event
	strangers []fact.UID
}

func newEventLog() eventLog { return eventLog{about: map[fact.UID][]event{}} }

func (l *eventLog) put(news *fact.Event, now time.Time, known func(fact.UID) bool) {
	// These only sum up, and would displace the event that explains.
	if news.Reason == "Failed" && strings.HasPrefix(news.Message, "Error: ") ||
		news.Reason == "FailedMount" && strings.HasPrefix(news.Message, "Unable to attach or mount volumes") {
		return
	}
	events, listed := l.about[news.About]
	if !listed && !known(news.About) {
		l.admitStranger(news.About, known)
	}
	at := slices.IndexFunc(events, func(e event) bool {
		return e.Reason == news.Reason && e.Container == news.Container && probeOf(e.Event) == probeOf(news)
	})
	switch {
	case at >= 0 && events[at].Version < news.Version:
		events[at] = event{news, now}
	case at < 0 && len(events) < maxEventsPerObject:
		l.about[news.About] = append(events, event{news, now})
	}
}

func (l *eventLog) admitStranger(uid fact.UID, known func(fact.UID) bool) {
	l.strangers = append(l.strangers, uid)
	if len(l.strangers) > maxStrangers {
		if oldest := l.strangers[0]; !known(oldest) {
			l.forget(oldest)
		}
		l.strangers = l.strangers[1:]
	}
}

func (l *eventLog) forget(uid fact.UID) { delete(l.about, uid) }

// latest finds the most recent event with one of the reasons. An empty container matches any.
func (l *eventLog) latest(uid fact.UID, container string, reasons ...string) (event, bool) {
	return l.latestWhere(uid, func(e *fact.Event) bool {
		return slices.Contains(reasons, e.Reason) && (container == "" || e.Container == container)
	})
}

func (l *eventLog) latestWhere(uid fact.UID, matches func(*fact.Event) bool) (latest event, ok bool) {
	for _, e := range l.about[uid] {
		if matches(e.Event) && (!ok || e.Version > latest.Version) {
			latest, ok = e, true
		}
	}
	return latest, ok
}

// warnings lists the warnings about the objects, oldest first.
func (l *eventLog) warnings(uids ...fact.UID) []*fact.Event {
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

// probeOf is "Readiness", "Liveness" or "Startup" for a probe's failure, since all three share one reason.
func probeOf(e *fact.Event) string {
	if e.Reason != "Unhealthy" {
		return ""
	}
	probe, _, _ := strings.Cut(e.Message, " ")
	return probe
}
