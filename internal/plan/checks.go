package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// A Need is a permission without which a plan would stop part way.
type Need struct {
	Verb            string
	Resource        schema.GroupResource
	Namespace, Name string
	// For says why it is needed, if not for a plain write: "for the pre-upgrade hooks", "to go back".
	For string
	// Step is set if the need lapses when that step turns out to change nothing.
	Step *Step
}

func (n Need) String() string {
	text := fmt.Sprintf("cannot %s resource %q", n.Verb, n.Resource)
	if n.Namespace != "" {
		text += fmt.Sprintf(" in the namespace %q", n.Namespace)
	}
	if n.For != "" {
		text += ", " + n.For
	}
	return text
}

const toGoBack = "to go back"

// Needs lists the permissions that the plan's writes take, and those for going back. The steps must have been read.
func (p *Plan) Needs(serverSide bool) []Need {
	needs := slices.Clone(p.OtherNeeds)
	for _, step := range p.Writes() {
		need := func(purpose string, verbs ...string) {
			for _, verb := range verbs {
				needs = append(needs, step.need(verb, purpose))
			}
		}
		isNew := step.Live == nil || p.DeletesFirst(step)
		switch {
		case step.Hook != nil:
			needs = append(needs, step.HookNeeds(serverSide)...)
		case step.Action == Ensure && !isNew:
		case step.Deletes() && step.Removes() && !step.Optional:
			need("", "delete")
		case step.Deletes():
			// Helm only warns of an object that it cannot delete, which going back then need not create.
		case isNew:
			need("", creating(serverSide && step.Action != Ensure && step.Action != Create)...)
			if p.DeletesIfCreated(step) {
				need(toGoBack, "delete")
			}
		case p.Replace && !step.MergePatch:
			need("", "update")
		case serverSide:
			// A server-side apply is sent even if it changes nothing.
			need("", "patch")
			needs[len(needs)-1].Step = nil
		case !step.UpToDate:
			need("", "patch")
		}
	}
	return needs
}

// HookNeeds lists the permissions that it takes to run a hook.
func (s *Step) HookNeeds(serverSide bool) (needs []Need) {
	if s.Action == Ensure && s.Live != nil {
		return nil
	}
	verbs := creating(serverSide)
	deleted := s.Hook.DeleteOnSuccess || s.Hook.DeleteBefore
	if deleted && s.Kind() != kinds.CRD {
		verbs = append(verbs, "delete")
	}
	if kinds.Of(s.Kind()).RunsOnce {
		verbs = append(verbs, "list")
	}
	for _, verb := range verbs {
		needs = append(needs, s.need(verb, "for the "+s.Hook.Event+" hooks"))
	}
	return needs
}

// ReadNeed is the permission to read a step's object.
func (s *Step) ReadNeed() Need { return s.need("get", "") }

func creating(serverSide bool) []string {
	if serverSide {
		return []string{"create", "patch"}
	}
	return []string{"create"}
}

func (s *Step) need(verb, purpose string) Need {
	need := Need{Verb: verb, Resource: s.Mapping.Resource.GroupResource(), Namespace: s.GetNamespace(), Name: s.GetName(), For: purpose}
	patchesLive := verb == "patch" && s.Live != nil
	prunes := verb == "delete" && s.Action == Prune
	if patchesLive || prunes {
		need.Step = s
	}
	if s.Kind() == kinds.Namespace && verb != "create" {
		// The server takes a request about a namespace for one in it.
		need.Namespace = s.GetName()
	}
	return need
}

// SelfGrants lists the permissions with which the plan's own roles and bindings could give the user more. If the user
// has one of them, no denial is certain.
func (p *Plan) SelfGrants() (needs []Need) {
	for _, step := range p.Writes() {
		if step.Kind().Group != rbacv1.GroupName || !step.Declared() || step.UpToDate {
			continue
		}
		need := step.need("escalate", "")
		if role, binds := roleOf(step.Unstructured); binds {
			need.Verb, need.Resource.Resource, need.Name = "bind", strings.ToLower(role.Kind)+"s", role.Name
		}
		needs = append(needs, need)
	}
	return needs
}

// DefinitionOf finds the step that writes the CRD of a step's kind, or returns nil.
func (p *Plan) DefinitionOf(step *Step) *Step {
	if !strings.Contains(step.Kind().Group, ".") {
		return nil // the group of every CRD has a dot
	}
	for _, other := range p.Named(step.Mapping.Resource.GroupResource().String()) {
		if other.Kind() == kinds.CRD && other.Declared() {
			return other
		}
	}
	return nil
}

var missingName = regexp.MustCompile(`"([^"]+)" not found|with name (\S+) was found`)

// Prerequisite finds the step whose write may end the server's refusal of another, or returns nil. A dry run needs
// this, because it cannot see the writes before it.
func (p *Plan) Prerequisite(step *Step, refusal error) *Step {
	if crd := p.DefinitionOf(step); crd != nil {
		if redefined := crd.Action != Ensure && !crd.UpToDate; redefined || step.AwaitsCRD {
			return crd
		}
	}
	namespace := p.Find(progress.Ref{Kind: kinds.Namespace.Kind, Name: step.GetNamespace()})
	if namespace != nil && apierrors.HasStatusCause(refusal, corev1.NamespaceTerminatingCause) {
		return namespace
	}
	for _, match := range missingName.FindAllStringSubmatch(refusal.Error(), -1) {
		for _, other := range p.Named(match[1] + match[2]) {
			if other != step && other.Declared() && other.Live == nil && lacks(step, other, refusal) {
				return other
			}
		}
	}
	limits := apply.LimitsBehind(refusal)
	if len(limits) == 0 {
		return nil
	}
	for _, other := range p.Writes() {
		changesLimit := slices.Contains(limits, other.GetKind()) && other.Live != nil && !other.UpToDate
		if changesLimit && other != step && other.GetNamespace() == step.GetNamespace() {
			return other
		}
	}
	return nil
}

// lacks reports whether the server refuses a step for lack of another's object.
func lacks(step, other *Step, refusal error) bool {
	message := strings.ToLower(refusal.Error())
	if role, binds := roleOf(step.Unstructured); binds && role == other.Ref() {
		// Without the verb bind, the server looks up a binding's role, and reports it missing under the binding's resource.
		return apierrors.IsNotFound(refusal)
	}
	return slices.ContainsFunc([]string{strings.ToLower(other.GetKind()), other.Mapping.Resource.GroupResource().String()}, func(kind string) bool {
		return strings.Contains(message, fmt.Sprintf("%s %q not found", kind, other.GetName())) ||
			strings.Contains(message, fmt.Sprintf("no %s with name %s was found", kind, other.GetName()))
	})
}

// AfterPreHooks is the position of the first stage that follows the hooks which come before the waves, or else 0.
// A hook may prepare anything, so a check of the deploy's own objects is not certain before that stage.
func (p *Plan) AfterPreHooks() (position int) {
	for i, stage := range p.Stages {
		if stage.Hook != nil && strings.HasPrefix(stage.Hook.Event, "pre-") {
			position = i + 1
		}
	}
	return position
}

// ServiceChanges estimates what the plan does to the objects that decide which pods a Service reaches.
func (p *Plan) ServiceChanges() (changes []wiring.Change) {
	for _, step := range p.Writes() {
		switch {
		case step.IsConfig():
		case step.Hook != nil && step.Hook.Event == TestEvent:
		case step.Action == Prune && step.Removes() && p.Find(step.Ref()) == nil && !p.Uninstalls:
			changes = append(changes, wiring.Change{Before: step.Live})
		case step.Declared() && step.Live == nil:
			changes = append(changes, wiring.Change{After: step.Unstructured})
		case step.Action == Apply || step.Action == Upgrade:
			changes = append(changes, wiring.Applying(step.Live, step.LastApplied(), step.Unstructured))
		case step.Action == Restore && step.Live != nil:
			changes = append(changes, wiring.Change{Before: step.Live, After: step.Undoes.Before})
		case step.Action == Edit && !diff.SameAt(diff.Path{"spec", "template"}, step.Unstructured, step.Change.Edited):
			changes = append(changes, wiring.Change{Before: step.Unstructured, After: step.Change.Edited})
		}
	}
	return changes
}
