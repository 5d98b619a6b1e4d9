package recording

import (
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording/format"
)

// quotaKind marks the Config of an answer as a quota's.
const quotaKind = "ResourceQuota"

func encodeHeader(h Header) format.Header {
	return format.Header{
		Format:    format.Name,
		Version:   format.Version,
		Start:     h.Start,
		Run:       h.Run,
		Settings:  format.Settings(h.Limits.Set),
		Defaults:  new(format.Defaults(h.Limits.Default)),
		RollsBack: h.RollsBack,
	}
}

func encodeEntry(e Entry) format.Entry {
	return format.Entry{
		At:            e.At,
		Updates:       each(e.Updates, encodeObservation),
		Said:          e.Said,
		Outage:        e.Outage,
		Begin:         pointer(e.Begin, encodeBatch),
		Join:          pointer(e.Join, encodeJoin),
		GateAnswer:    pointer(e.GateAnswer, encodeGateAnswer),
		Stop:          (*format.Ending)(e.Stop),
		Ended:         e.Ended,
		BeginRollback: e.BeginRollback,
		EndRollback:   (*format.Ending)(e.EndRollback),
		Finish:        pointer(e.Finish, encodeFinish),
	}
}

func encodeBatch(b Batch) format.Batch {
	return format.Batch{Targets: each(b.Targets, encodeTarget), AtOnce: b.AtOnce, Missing: b.Missing, Aside: b.Aside, Gates: pointer(b.Gates, encodeGates)}
}

func encodeGates(g fact.Gates) format.Gates {
	return format.Gates{List: each(g.List, func(gate fact.Gate) format.Gate { return format.Gate(gate) }), For: g.For}
}

func encodeGateAnswer(a fact.GateAnswer) format.GateAnswer {
	return format.GateAnswer{Gate: a.Gate, Result: string(a.Result), Detail: a.Detail}
}

func encodeJoin(j fact.Join) format.Join {
	return format.Join{Targets: each(j.Targets, encodeTarget), Missing: j.Missing}
}

func encodeFinish(f Finish) format.Finish {
	return format.Finish{
		Ending: format.Ending(f.Ending), ByRules: f.ByRules, NothingToWatch: f.NothingToWatch, NotApplied: f.NotApplied, Release: f.Release,
	}
}

func encodeObservation(o fact.Observation) format.Observation {
	encoded := format.Observation{
		Workload:   pointer(o.Workload, encodeWorkload),
		Pod:        pointer(o.Pod, encodePod),
		Event:      pointer(o.Event, encodeEvent),
		Gone:       string(o.Gone),
		Unreadable: (*format.Unreadable)(o.Unreadable),
		Answer:     pointer(o.Answer, encodeAnswer),
		Found:      o.Found,
		ServerTime: o.ServerTime,
	}
	switch c := o.Connectivity; {
	case c == nil:
	case c.Feed == fact.Feed{}:
		encoded.Connectivity = &format.Connectivity{Outage: c.Outage}
	default:
		encoded.FeedOutage = &format.FeedOutage{Group: c.Feed.Group, Kind: c.Feed.Kind, Namespace: c.Feed.Namespace, Why: c.Outage}
	}
	return encoded
}

func encodeAnswer(a fact.Answer) format.Answer {
	encoded := format.Answer{
		Namespace: a.Namespace, Asked: a.Asked, Config: encodeConfig(a.Config), Log: encodeContainerRun(a.Log),
		Exists: a.Exists, Lines: a.Lines, Empty: a.Empty, Failure: a.Failure, Denied: a.Denied,
		Node: a.Node, NodeTrouble: a.NodeTrouble, FirstLines: a.FirstLines,
	}
	if a.Quota.Name != "" {
		encoded.Config = format.Config{Kind: quotaKind, Name: a.Quota.Name, Key: string(a.Quota.Requested)}
	}
	return encoded
}

func encodeTarget(t fact.Target) format.Target {
	return format.Target{
		Workload:           pointer(t.Workload, encodeWorkload),
		Source:             t.Source,
		Goal:               string(t.Goal),
		Applied:            t.Applied,
		WantsPause:         t.WantsPause,
		EveryPod:           t.EveryPod,
		ConfigChanged:      t.ConfigChanged,
		DeclaresConditions: t.DeclaresConditions,
		Skip:               t.Skip,
		SkipByName:         t.SkipByName,
		Overrides:          format.Settings(t.Overrides),
		MinReplicas:        t.MinReplicas,
		Fleeting:           t.Fleeting,
		MayIdle:            t.MayIdle,
		Triggered:          t.Triggered,
		ChangedConfig:      t.ChangedConfig,
		Children:           string(t.Children),
	}
}

func encodeEvent(e fact.Event) format.Event {
	return format.Event{
		About:     string(e.About),
		Container: e.Container,
		Version:   e.Version,
		Reason:    e.Reason,
		Message:   e.Message,
		Warning:   e.Warning,
		Last:      e.Last,
		Fresh:     e.Fresh,
		Count:     e.Count,
	}
}

func encodeContainerRun(r fact.ContainerRun) format.ContainerRun {
	return format.ContainerRun{
		Pod:       r.Pod,
		PodUID:    string(r.PodUID),
		Container: r.Container,
		Number:    r.Number,
		Started:   r.Started,
		Finished:  r.Finished,
	}
}

func encodeMeta(m fact.Meta) format.Meta {
	return format.Meta{
		Ref:        m.Ref,
		UID:        string(m.UID),
		Version:    m.Version,
		Owner:      string(m.Owner),
		Created:    m.Created,
		Deleting:   m.Deleting,
		Finalizers: m.Finalizers,
	}
}

func encodeWorkload(w fact.Workload) format.Workload {
	return format.Workload{
		Meta:             encodeMeta(w.Meta),
		Generation:       w.Generation,
		Template:         (*format.Template)(w.Template),
		Declared:         w.Declared,
		Desired:          w.Desired,
		Parallelism:      w.Parallelism,
		LastTry:          w.LastTry,
		Paused:           w.Paused,
		OnDelete:         w.OnDelete,
		Ordered:          w.Ordered,
		Partition:        w.Partition,
		FirstOrdinal:     w.FirstOrdinal,
		TTL:              w.TTL,
		MinReady:         w.MinReady,
		ProgressDeadline: w.ProgressDeadline,
		Revision:         w.Revision,
		PodLabel:         w.PodLabel,
		Manager:          format.Manager(w.Manager),
		Delivery:         (*format.Delivery)(w.Delivery),
		Status:           encodeStatus(w.Status),
		Health:           pointer(w.Health, encodeHealth),
		Queue:            w.Queue,
	}
}

func encodeStatus(s fact.Status) format.Status {
	return format.Status{
		ObservedGeneration: s.ObservedGeneration,
		Replicas:           s.Replicas,
		Updated:            s.Updated,
		Ready:              s.Ready,
		Available:          s.Available,
		Failed:             s.Failed,
		Conditions:         each(s.Conditions, encodeCondition),
	}
}

func encodeHealth(h fact.Health) format.Health {
	return format.Health{
		State:   string(h.State),
		Message: h.Message,
		Undated: h.Undated,
		Busy:    h.Busy,
		Grace:   h.Grace,
	}
}

func encodePod(p fact.Pod) format.Pod {
	return format.Pod{
		Meta:               encodeMeta(p.Meta),
		RevisionLabel:      p.RevisionLabel,
		TemplateGeneration: p.TemplateGeneration,
		Node:               p.Node,
		MayEnd:             p.MayEnd,
		NeverRestarts:      p.NeverRestarts,
		Phase:              p.Phase,
		Message:            p.Message,
		Initialized:        p.Initialized,
		Ready:              p.Ready,
		ReadySince:         p.ReadySince,
		UnreadySince:       p.UnreadySince,
		Containers:         each(p.Containers, encodeContainer),
		Volumes:            values(p.Volumes, encodeConfig),
		SchedulingGates:    p.SchedulingGates,
		Scheduler:          p.Scheduler,
		ResourceClaims:     p.ResourceClaims,
		VolumeImages:       p.VolumeImages,
		HostPorts:          p.HostPorts,
	}
}

func encodeContainer(c fact.Container) format.Container {
	return format.Container{
		Name:            c.Name,
		Image:           c.Image,
		Init:            c.Init,
		Sidecar:         c.Sidecar,
		MemoryLimit:     c.MemoryLimit,
		Readiness:       c.Readiness,
		Liveness:        c.Liveness,
		Startup:         c.Startup,
		LivenessRound:   c.LivenessRound,
		LivenessTries:   c.LivenessTries,
		Restarts:        c.Restarts,
		Ready:           c.Ready,
		Running:         c.Running,
		Started:         c.Started,
		Waiting:         c.Waiting,
		WaitingMessage:  c.WaitingMessage,
		Exit:            (*format.Exit)(c.Exit),
		LivenessDelay:   c.LivenessDelay,
		LivenessShared:  c.LivenessShared,
		UndeclaredPorts: c.UndeclaredPorts,
		PostStart:       c.PostStart,
		PreStop:         c.PreStop,
		LivenessDue:     c.LivenessDue,
	}
}

func encodeCondition(c fact.Condition) format.Condition { return format.Condition(c) }

func encodeConfig(c fact.Config) format.Config { return format.Config(c) }
