package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gate"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// A gate is asked every second until it passes, and then about asksWhileSteady times in all.
const (
	shortestGatePause = time.Second
	longestGatePause  = 10 * time.Second
	asksWhileSteady   = 30
)

// parseGates checks what can be checked of the gates without a connection.
func (s *Session) parseGates() (err error) {
	options, timeout := s.config.Gates, s.config.Settings.Timeout
	if s.gates, err = gate.Parse(options); err != nil {
		return progress.Errorf(progress.Invalid, "%w", err)
	}
	if timeout == nil || *timeout == 0 {
		return nil
	}
	if *timeout <= options.For {
		return progress.Errorf(progress.Invalid, "--timeout %s leaves no time for --gate-for %s", progress.Duration(*timeout), progress.Duration(options.For))
	}
	for _, g := range s.gates {
		if needed := g.Delay + options.For; *timeout <= needed {
			return progress.Errorf(progress.Invalid, "--timeout %s leaves no time for gate %s, which needs %s of samples from after the rollout",
				progress.Duration(*timeout), g.Name, progress.Duration(needed))
		}
	}
	return nil
}

// PrepareGates settles which namespace each gate asks, and refuses one that cannot be asked. Call it before the first
// write, with the objects that the run will write and their namespaces filled in.
func (s *Session) PrepareGates(objects []*unstructured.Unstructured, canary bool) error {
	if len(s.gates) == 0 {
		return nil
	}
	deploy := gate.Deploy{Pending: true, Canary: canary}
	ofWorkloads, ofAll := sets.New[string](), sets.New[string]()
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if namespace := object.GetNamespace(); namespace != "" {
			ofAll.Insert(namespace)
			if kinds.Of(kind.GroupKind()).Rolls() {
				ofWorkloads.Insert(namespace)
			}
		}
		if kind == corev1.SchemeGroupVersion.WithKind("Service") {
			deploy.Services = append(deploy.Services, kinds.As[corev1.Service](object))
		}
		deploy.MayAddServices = deploy.MayAddServices || s.Operated(kind)
		isBinding := kind.Group == rbacv1.GroupName && strings.HasSuffix(kind.Kind, "Binding")
		deploy.MayAddAccess = deploy.MayAddAccess || isBinding
	}
	if deploy.Namespaces = sets.List(ofWorkloads); len(ofWorkloads) == 0 {
		deploy.Namespaces = sets.List(ofAll)
	}
	s.gatesPrepared = true
	return s.prepareGates(deploy)
}

func (s *Session) prepareGates(deploy gate.Deploy) error {
	env := gate.Environment{
		Cluster:   s.cluster.Config,
		Context:   s.config.Run.Context,
		Namespace: s.config.Run.Namespace,
		Deploy:    deploy,
		OnOutput:  func(line string) { s.Emit(progress.Event{Type: progress.EventOutput, Message: line}) },
		OnNote:    func(message string) { s.Notef("%s", message) },
		OnWarning: func(message string) { s.Warnf("%s", message) },
	}
	var refusals []error
	for _, g := range s.gates {
		if err := g.Prepare(s.Context(), env); err != nil {
			refusals = append(refusals, fmt.Errorf("--gate %s: %w", g.Name, err))
		}
	}
	switch {
	case len(s.gates) > 0 && s.Context().Err() != nil:
		return context.Cause(s.Context())
	case len(refusals) > 0:
		return progress.Errorf(progress.Invalid, "%w", errors.Join(refusals...))
	}
	return nil
}

// Listens reports whether a pod accepts connections on a port. The error is set if the pod cannot be asked.
func (s *Session) Listens(namespace, pod string, port int32) (bool, error) {
	return gate.Listens(s.Context(), s.cluster.Config, namespace, pod, port)
}

// AwaitGates asks the run's gates until all have passed or one has not. Meanwhile the workloads that have rolled out
// are watched again, and can still fail. Call it once, after the last Await. The error is a *progress.Error.
func (s *Session) AwaitGates() error {
	if len(s.gates) == 0 {
		return nil
	}
	if !s.gatesPrepared {
		// A run that only watches has what it has watched for its deploy.
		s.mu.Lock()
		namespaces := s.engine.Namespaces()
		s.mu.Unlock()
		if err := s.prepareGates(gate.Deploy{Namespaces: namespaces}); err != nil {
			return err
		}
	}
	return s.ask(s.gates, nil)
}

// AskCanaries is AwaitGates for the canaries that have just become ready, and the gates that lead to them.
func (s *Session) AskCanaries(canaries []gate.Canary) error {
	leading := slices.DeleteFunc(slices.Clone(s.gates), func(g gate.Gate) bool { return !g.LeadsTo(s.Context(), canaries) })
	if len(leading) == 0 {
		return nil
	}
	return s.ask(leading, canaries)
}

func (s *Session) ask(asked []gate.Gate, canaries []gate.Canary) error {
	rollout := gate.Rollout{Ended: time.Now(), Canaries: canaries}
	gates := fact.Gates{For: s.config.Gates.For, OfTrials: len(canaries) > 0}
	for _, g := range asked {
		gates.List = append(gates.List, fact.Gate{Name: g.Name, PassesNeeded: g.PassesNeeded, Delay: g.Delay})
	}
	_, err := s.runBatch(recording.Batch{Gates: &gates}, func(ctx context.Context) error {
		var asking sync.WaitGroup
		for position, g := range asked {
			asking.Go(func() {
				defer crash.Recover(ctx)
				s.askGate(ctx, g, position, rollout)
			})
		}
		asking.Wait()
		return nil
	})
	return err
}

// SkipGates says, if there are gates, that a dry run does not ask them.
func (s *Session) SkipGates() {
	if len(s.gates) > 0 {
		s.Notef("The gates are not asked in a dry run")
	}
}

// askGate brings one gate's answers for as long as the engine wants them.
func (s *Session) askGate(ctx context.Context, g gate.Gate, position int, rollout gate.Rollout) {
	for {
		rollout.NewPods = s.newPods()
		answer := g.Ask(ctx, rollout)
		if ctx.Err() != nil {
			return
		}
		answer.Gate = position
		s.submit(recording.Entry{GateAnswer: &answer})
		if pause, again := s.nextAsk(position); !again || kube.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (s *Session) newPods() sets.Set[types.NamespacedName] {
	s.mu.Lock()
	defer s.mu.Unlock()
	pods := sets.New[types.NamespacedName]()
	for _, pod := range s.engine.NewPods() {
		pods.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	}
	return pods
}

func (s *Session) nextAsk(position int) (pause time.Duration, again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	again, steady := s.engine.AsksGate(position)
	if !steady {
		return shortestGatePause, again
	}
	return min(max(s.config.Gates.For/asksWhileSteady, shortestGatePause), longestGatePause), again
}
