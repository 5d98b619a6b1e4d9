package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diagnose"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// beginGates opens a batch in which the workloads that have rolled out are watched again while the gates are asked.
func (e *Engine) beginGates(gates fact.Gates) {
	e.batch = &batch{gates: e.judge.BeginGates(e.now, gates), nextHeartbeat: e.now.Add(Heartbeat)}
	e.result.Gates = make([]progress.Gate, len(gates.List))
	for i := range gates.List {
		e.reportGate(i)
	}
}

// AsksGate reports whether the gate at that position needs another answer, and whether it is passing steadily.
func (e *Engine) AsksGate(position int) (asks, steady bool) {
	if e.batch == nil || position < 0 || position >= len(e.batch.gates) {
		return false, false
	}
	gate := e.batch.gates[position]
	return gate.Outcome == progress.Unfinished, gate.HasBegunToPass()
}

// NewPods lists the pods of the new revisions of the workloads that are watched while the gates are asked.
func (e *Engine) NewPods() []progress.Ref { return e.judge.NewPods() }

// Namespaces lists those of the workloads that have been judged so far.
func (e *Engine) Namespaces() (namespaces []string) {
	for _, workload := range e.result.Workloads {
		if namespace := workload.Object.Namespace; namespace != "" && !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// takeAnswer reports whether the answer fails its gate.
func (e *Engine) takeAnswer(answer fact.GateAnswer) (failed bool) {
	if asks, _ := e.AsksGate(answer.Gate); !asks {
		return false
	}
	gate := e.batch.gates[answer.Gate]
	gate.Take(e.now, answer)
	e.reportGate(answer.Gate)
	return gate.Outcome == progress.Failed
}

func (e *Engine) reportGate(position int) {
	gate := diagnose.Gate(e.batch.gates[position], e.now)
	e.result.Gates[position] = gate
	e.send(progress.Event{Type: progress.EventGate, Message: gate.Message, Gate: &gate})
}

// closeGates brings the undecided gates' times up to the end of their batch.
func (e *Engine) closeGates() {
	for position, gate := range e.batch.gates {
		if gate.Outcome == progress.Unfinished {
			e.result.Gates[position] = diagnose.Gate(gate, e.now)
		}
	}
}

// undecidedGate prefers one that is not passing, since that is why the run waits. It is nil if all are decided.
func (e *Engine) undecidedGate() (found *verdict.Gate) {
	for _, gate := range e.batch.gates {
		switch {
		case gate.Outcome != progress.Unfinished:
		case gate.Last.Result != fact.GatePassed:
			return gate
		case found == nil:
			found = gate
		}
	}
	return found
}

// gatesFailure is the error of a batch whose workloads are healthy but whose gates have not passed, or nil.
func (e *Engine) gatesFailure() *progress.Error {
	for _, outcome := range []progress.Outcome{progress.Failed, progress.Errored} {
		for _, gate := range e.result.Gates {
			if gate.Outcome == outcome {
				return &progress.Error{Outcome: outcome, Cause: gate.Cause, Err: errors.New(gate.Message)}
			}
		}
	}
	gate := e.undecidedGate()
	if gate == nil {
		return nil
	}
	awaited := diagnose.GateAwaited(gate, e.now)
	if gate.Last.Result == fact.GateUnanswered {
		return &progress.Error{Outcome: progress.Errored, Cause: progress.GateUnavailable, Err: fmt.Errorf("no verdict: the time ran out while waiting for %s", awaited)}
	}
	return &progress.Error{Outcome: progress.TimedOut, Err: fmt.Errorf("timed out after %s, waiting for %s", progress.Duration(e.elapsed()), awaited)}
}
