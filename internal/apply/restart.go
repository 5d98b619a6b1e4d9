package apply

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// RolloutManager is the field manager of kubectl rollout restart.
	RolloutManager = "kubectl-rollout"
	// Restarted is the action of replacing a workload's pods.
	Restarted = "restarted"
)

const (
	restartedAt = "kubectl.kubernetes.io/restartedAt"
	// ownRestartedAt is for a manifest that sets kubectl's annotation itself.
	ownRestartedAt = "rollout-watch/restartedAt"
)

// RestartScope says which of the workloads whose pod template does not change are rolled anyway.
type RestartScope int

// The scopes of --restart.
const (
	RestartNone RestartScope = iota
	RestartChangedConfig
	RestartAll
)

// RestartScopeOf is the wider of the scopes that are asked for.
func RestartScopeOf(all, changedConfig bool) RestartScope {
	switch {
	case all:
		return RestartAll
	case changedConfig:
		return RestartChangedConfig
	}
	return RestartNone
}

// Restart says which workloads to restart once they have been applied.
type Restart struct {
	Scope RestartScope
	// Config tells what the run did to a ConfigMap or Secret. It reports false for one that the run has not applied.
	Config func(progress.Ref) (Result, bool)
	// ChangeCause, unless empty, is recorded on a workload that is restarted.
	ChangeCause string
}

// Restarting returns the edit that replaces a live workload's pods, as kubectl rollout restart does.
func Restarting(workload *unstructured.Unstructured) func(*unstructured.Unstructured) error {
	return stamping(workload, restartedAt)
}

func stamping(workload *unstructured.Unstructured, annotation string) func(*unstructured.Unstructured) error {
	field := templateAnnotation(annotation)
	now := time.Now()
	stamp := now.Format(time.RFC3339)
	if last, _, _ := unstructured.NestedString(workload.Object, field...); last == stamp {
		stamp = now.Format(time.RFC3339Nano)
	}
	return func(workload *unstructured.Unstructured) error {
		if Paused(workload) {
			return ErrPaused
		}
		return unstructured.SetNestedField(workload.Object, stamp, field...)
	}
}

// ErrPaused refuses to start a rollout that would not move.
var ErrPaused = progress.Errorf(progress.Invalid, "it is paused; run kubectl rollout resume first")

// Paused reports whether a workload's rollouts are paused.
func Paused(workload *unstructured.Unstructured) bool {
	paused, _, _ := unstructured.NestedBool(workload.Object, "spec", "paused")
	return paused
}

func templateAnnotation(name string) []string {
	return []string{"spec", "template", "metadata", "annotations", name}
}

// RestartIsDue reports whether an object that has been applied is a workload whose pods the scope wants replaced.
func (w Writer) RestartIsDue(object manifest.Object, applied Result, how Restart) bool {
	rollsAnyway := applied.ChangedAt("spec", "template")
	if !how.covers(object) || rollsAnyway || Paused(applied.After) {
		return false
	}
	return how.Scope == RestartAll || w.runsOnOldConfig(object, applied.After, how)
}

func (r Restart) covers(object manifest.Object) bool {
	return r.Scope != RestartNone && kinds.Restartable(object.GroupVersionKind().GroupKind())
}

// Restart follows the applying of any object, and returns the result of both. It is a write of its own, under another
// manager, so that the next apply has no reason to undo it.
func (w Writer) Restart(object manifest.Object, applied Result, how Restart) (Result, error) {
	if !how.covers(object) || Paused(applied.After) {
		return applied, nil
	}
	due := w.RestartIsDue(object, applied, how)
	// Recording the configuration is of no interest to a dry run, in which the workload may not even exist.
	records := how.Scope == RestartChangedConfig && w.DryRun == ""
	if !due && !records {
		return applied, nil
	}
	annotation := restartedAt
	if _, declared, _ := unstructured.NestedString(object.Object, templateAnnotation(restartedAt)...); declared {
		annotation = ownRestartedAt
	}
	stamp := stamping(applied.After, annotation)
	w.FieldManager = RolloutManager
	edited, err := w.Edit(object, applied.After, Restarted, func(workload *unstructured.Unstructured) error {
		if records {
			recordConfig(workload, how)
		}
		if !due {
			return nil
		}
		if how.ChangeCause != "" {
			SetChangeCause(workload, how.ChangeCause)
		}
		return stamp(workload)
	})
	switch {
	case err != nil:
		return applied, err
	case !due:
		applied.After = edited.After
		return applied, nil
	case !slices.Equal(applied.Actions, []string{Unchanged}):
		edited.Actions = slices.Concat(applied.Actions, edited.Actions)
		edited.Before = applied.Before
		if w.DryRun != "" {
			// The first write was not stored, so the reply to the second lacks it.
			edited.After = applied.After.DeepCopy()
			err = stamp(edited.After)
		}
	}
	return edited, err
}

// ownsData recognises the managed fields of whoever wrote a ConfigMap's or Secret's content.
var ownsData = regexp.MustCompile(`"f:(data|binaryData|stringData)"`)

// RestartFlag is the remedy for stale configuration in a workload that the run applies.
const RestartFlag = "--restart=changed-config"

// ChangedContent reports whether a write to a ConfigMap or Secret changed what pods read from it.
func (r Result) ChangedContent() bool { return r.ChangedAt("data") || r.ChangedAt("binaryData") }

// StaleConfig names those of the changed ConfigMaps and Secrets that a workload's present pods use, or is empty.
func StaleConfig(workload *unstructured.Unstructured, changed sets.Set[progress.Ref]) string {
	replicas, _, _ := unstructured.NestedInt64(workload.Object, "status", "replicas")
	daemons, _, _ := unstructured.NestedInt64(workload.Object, "status", "currentNumberScheduled")
	var titles []string
	for ref := range kube.ConfigUsed(workload, changed) {
		titles = append(titles, ref.Title())
	}
	if len(titles) == 0 || replicas+daemons == 0 {
		return ""
	}
	slices.Sort(titles)
	return strings.Join(titles, " and ")
}

// config lists what the run did to the ConfigMaps and Secrets that reach a workload's containers, as "secret/db".
func (r Restart) config(workload *unstructured.Unstructured) map[string]Result {
	used := map[string]Result{}
	for _, reference := range kube.References(workload) {
		ref := reference.Object
		isConfig := ref.Kind == "ConfigMap" || ref.Kind == "Secret"
		if _, known := used[ref.String()]; known || !isConfig || reference.KubeletOnly {
			continue
		}
		if result, applied := r.Config(ref); applied {
			used[ref.String()] = result
		}
	}
	return used
}

// runsOnOldConfig reports whether the pods started with other content than the run's configuration has. An earlier run
// may have written that content. Then the workload's record tells, or else the age of its pods.
func (w Writer) runsOnOldConfig(object manifest.Object, workload *unstructured.Unstructured, how Restart) bool {
	recorded := recordedConfig(workload)
	var lastUnrecordedWrite time.Time
	for name, config := range how.config(workload) {
		switch digest, known := recorded[name]; {
		case config.ChangedContent():
			return true
		case known && digest != digestOf(config.After):
			return true
		case !known && ContentWrittenAt(config.Before).After(lastUnrecordedWrite):
			lastUnrecordedWrite = ContentWrittenAt(config.Before)
		}
	}
	if lastUnrecordedWrite.IsZero() {
		return false
	}
	pods, err := w.selected(workload, kinds.Pod)
	if err != nil {
		w.warnOnce(object, fmt.Sprintf("may have pods that are older than their configuration, but they cannot be listed: %v", err))
	}
	return slices.ContainsFunc(pods, func(pod *unstructured.Unstructured) bool {
		return pod.GetDeletionTimestamp() == nil && !Finished(pod) && pod.GetCreationTimestamp().Time.Before(lastUnrecordedWrite)
	})
}

// ContentWrittenAt is the latest moment at which a ConfigMap or Secret can have got its content. The server keeps one time
// for all of a manager's fields, so a change of a label moves it too.
func ContentWrittenAt(config *unstructured.Unstructured) time.Time {
	latest := config.GetCreationTimestamp().Time
	for _, entry := range config.GetManagedFields() {
		if wroteData(entry) && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}
	return latest
}

// Rewritten reports whether a ConfigMap or Secret seems to have got new content since it was created. One whose labels
// change with every release shows nothing by its times.
func Rewritten(config *unstructured.Unstructured) bool {
	labels := config.GetLabels()
	relabelled := labels["helm.sh/chart"] != "" || labels["chart"] != "" || labels["app.kubernetes.io/version"] != ""
	return !relabelled && ContentWrittenAt(config).After(config.GetCreationTimestamp().Time)
}

func wroteData(entry metav1.ManagedFieldsEntry) bool {
	return entry.Time != nil && entry.FieldsV1 != nil && ownsData.Match(entry.FieldsV1.GetRawBytes())
}

// digestOf salts a Secret's digest with its UID, so that whoever may only read the workload cannot test guesses.
func digestOf(config *unstructured.Unstructured) string {
	content := []any{diff.Path{"data"}.In(config), diff.Path{"binaryData"}.In(config)}
	if redact.IsSecret(config) {
		content = append(content, config.GetUID())
	}
	encoded, _ := json.Marshal(content) // it was decoded from JSON
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// recordedConfig takes a damaged record for none.
func recordedConfig(workload *unstructured.Unstructured) (digests map[string]string) {
	if json.Unmarshal([]byte(workload.GetAnnotations()[annotation.ConfigDigests]), &digests) != nil {
		return nil
	}
	return digests
}

// recordConfig notes on the workload, outside its pod template, which content its pods start with. It keeps the
// entries of what another manifest applies.
func recordConfig(workload *unstructured.Unstructured, how Restart) {
	earlier := recordedConfig(workload)
	digests := map[string]string{}
	for _, reference := range kube.References(workload) {
		if digest, known := earlier[reference.Object.String()]; known {
			digests[reference.Object.String()] = digest
		}
	}
	for name, config := range how.config(workload) {
		digests[name] = digestOf(config.After)
	}
	if maps.Equal(digests, earlier) {
		return
	}
	record, _ := json.Marshal(digests) // a map of strings always encodes
	annotations := map[string]string{}
	maps.Copy(annotations, workload.GetAnnotations())
	annotations[annotation.ConfigDigests] = string(record)
	workload.SetAnnotations(annotations)
}
