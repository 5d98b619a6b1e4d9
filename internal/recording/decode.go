package recording

import (
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording/format"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
)

func decodeHeader(h format.Header) Header {
	defaults := format.FirstDefaults()
	if h.Defaults != nil {
		defaults = *h.Defaults
	}
	return Header{
		Start:     h.Start,
		Run:       h.Run,
		Limits:    tolerance.Limits{Set: tolerance.Settings(h.Settings), Default: tolerance.Defaults(defaults)},
		RollsBack: h.RollsBack,
	}
}

func decodeEntry(e format.Entry) Entry {
	return Entry{
		At:            e.At,
		Updates:       each(e.Updates, decodeObservation),
		Said:          e.Said,
		Outage:        e.Outage,
		Begin:         pointer(e.Begin, decodeBatch),
		Join:          pointer(e.Join, decodeJoin),
		GateAnswer:    pointer(e.GateAnswer, decodeGateAnswer),
		Stop:          (*Ending)(e.Stop),
		Ended:         e.Ended,
		BeginRollback: e.BeginRollback,
		EndRollback:   (*Ending)(e.EndRollback),
		Finish:        pointer(e.Finish, decodeFinish),
	}
}

func decodeBatch(b format.Batch) Batch {
	return Batch{Batch: fact.Batch{Targets: each(b.Targets, decodeTarget), AtOnce: b.AtOnce, Missing: b.Missing}, Aside: b.Aside, Gates: pointer(b.Gates, decodeGates)}
}

func decodeGates(g format.Gates) fact.Gates {
	return fact.Gates{List: each(g.List, func(gate format.Gate) fact.Gate { return fact.Gate(gate) }), For: g.For}
}

func decodeGateAnswer(a format.GateAnswer) fact.GateAnswer {
	return fact.GateAnswer{Gate: a.Gate, Result: fact.GateResult(a.Result), Detail: a.Detail}
}

func decodeJoin(j format.Join) fact.Join {
	return fact.Join{Targets: each(j.Targets, decodeTarget), Missing: j.Missing}
}

func decodeFinish(f format.Finish) Finish {
	return Finish{
		Ending: Ending(f.Ending), ByRules: f.ByRules, NothingToWatch: f.NothingToWatch, NotApplied: f.NotApplied, Release: f.Release,
	}
}

func decodeObservation(o format.Observation) fact.Observation {
	decoded := fact.Observation{
		Workload:   pointer(o.Workload, decodeWorkload),
		Pod:        pointer(o.Pod, decodePod),
		Event:      pointer(o.Event, decodeEvent),
		Gone:       fact.UID(o.Gone),
		Unreadable: (*fact.Unreadable)(o.Unreadable),
		Answer:     pointer(o.Answer, decodeAnswer),
		Found:      o.Found,
		ServerTime: o.ServerTime,
	}
	if o.Connectivity != nil {
		decoded.Connectivity = &fact.Connectivity{Outage: o.Connectivity.Outage}
	}
	if f := o.FeedOutage; f != nil {
		decoded.Connectivity = &fact.Connectivity{Feed: fact.Feed{Group: f.Group, Kind: f.Kind, Namespace: f.Namespace}, Outage: f.Why}
	}
	return decoded
}

func decodeAnswer(a format.Answer) fact.Answer {
	question := fact.Lookup{Namespace: a.Namespace, Asked: a.Asked, Log: decodeContainerRun(a.Log), Node: a.Node}
	if a.Config.Kind == quotaKind {
		question.Quota = fact.QuotaRequest{Name: a.Config.Name, Requested: fact.Amounts(a.Config.Key)}
	} else {
		question.Config = decodeConfig(a.Config)
	}
	return fact.Answer{
		Lookup: question, Exists: a.Exists, Lines: a.Lines, Empty: a.Empty, Failure: a.Failure, Denied: a.Denied,
		NodeTrouble: a.NodeTrouble, FirstLines: a.FirstLines,
	}
}

func decodeTarget(t format.Target) fact.Target {
	return fact.Target{
		Workload:           pointer(t.Workload, decodeWorkload),
		Source:             t.Source,
		Goal:               fact.Goal(t.Goal),
		Applied:            t.Applied,
		WantsPause:         t.WantsPause,
		EveryPod:           t.EveryPod,
		ConfigChanged:      t.ConfigChanged,
		DeclaresConditions: t.DeclaresConditions,
		Skip:               t.Skip,
		SkipByName:         t.SkipByName,
		Overrides:          tolerance.Settings(t.Overrides),
		MinReplicas:        t.MinReplicas,
		Fleeting:           t.Fleeting,
		MayIdle:            t.MayIdle,
		Triggered:          t.Triggered,
		ChangedConfig:      t.ChangedConfig,
		Children:           fact.ChildPolicy(t.Children),
	}
}

func decodeEvent(e format.Event) fact.Event {
	return fact.Event{
		About:     fact.UID(e.About),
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

func decodeContainerRun(r format.ContainerRun) fact.ContainerRun {
	return fact.ContainerRun{
		Pod:       r.Pod,
		PodUID:    fact.UID(r.PodUID),
		Container: r.Container,
		Number:    r.Number,
		Started:   r.Started,
		Finished:  r.Finished,
	}
}

func decodeMeta(m format.Meta) fact.Meta {
	return fact.Meta{
		Ref:        m.Ref,
		UID:        fact.UID(m.UID),
		Version:    m.Version,
		Owner:      fact.UID(m.Owner),
		Created:    m.Created,
		Deleting:   m.Deleting,
		Finalizers: m.Finalizers,
	}
}

func decodeWorkload(w format.Workload) fact.Workload {
	return fact.Workload{
		Meta:             decodeMeta(w.Meta),
		Generation:       w.Generation,
		Template:         (*fact.Template)(w.Template),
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
		Manager:          fact.Manager(w.Manager),
		Delivery:         (*fact.Delivery)(w.Delivery),
		Status:           decodeStatus(w.Status),
		Health:           pointer(w.Health, decodeHealth),
		Queue:            w.Queue,
	}
}

func decodeStatus(s format.Status) fact.Status {
	return fact.Status{
		ObservedGeneration: s.ObservedGeneration,
		Replicas:           s.Replicas,
		Updated:            s.Updated,
		Ready:              s.Ready,
		Available:          s.Available,
		Failed:             s.Failed,
		Conditions:         each(s.Conditions, decodeCondition),
	}
}

func decodeHealth(h format.Health) fact.Health {
	return fact.Health{
		State:   fact.HealthState(h.State),
		Message: h.Message,
		Undated: h.Undated,
		Busy:    h.Busy,
		Grace:   h.Grace,
	}
}

func decodePod(p format.Pod) fact.Pod {
	return fact.Pod{
		Meta:               decodeMeta(p.Meta),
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
		Containers:         each(p.Containers, decodeContainer),
		Volumes:            values(p.Volumes, decodeConfig),
		SchedulingGates:    p.SchedulingGates,
		Scheduler:          p.Scheduler,
		ResourceClaims:     p.ResourceClaims,
		VolumeImages:       p.VolumeImages,
		HostPorts:          p.HostPorts,
	}
}

func decodeContainer(c format.Container) fact.Container {
	return fact.Container{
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
		Exit:            (*fact.Exit)(c.Exit),
		LivenessDelay:   c.LivenessDelay,
		LivenessShared:  c.LivenessShared,
		UndeclaredPorts: c.UndeclaredPorts,
		PostStart:       c.PostStart,
		PreStop:         c.PreStop,
		LivenessDue:     c.LivenessDue,
	}
}

func decodeCondition(c format.Condition) fact.Condition { return fact.Condition(c) }

func decodeConfig(c format.Config) fact.Config { return fact.Config(c) }
