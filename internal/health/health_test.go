package health

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// object makes one at generation 2. kind is GROUP/KIND, and fields are the top-level ones after the metadata.
func object(t *testing.T, kind, annotations, fields string) *unstructured.Unstructured {
	t.Helper()
	group, kind, _ := strings.Cut(kind, "/")
	document := "{apiVersion: " + group + "/v1, kind: " + kind + ", metadata: {name: one, namespace: shop, generation: 2, annotations: {" + annotations + "}}, " + fields + "}"
	decoded := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), decoded); err != nil {
		t.Fatalf("%s: %v", document, err)
	}
	return decoded
}

// conditions writes a list of them from words such as Ready=False/Reason.
func conditions(words string) string {
	var list []string
	for word := range strings.FieldsSeq(words) {
		conditionType, rest, _ := strings.Cut(word, "=")
		status, reason, _ := strings.Cut(rest, "/")
		list = append(list, "{type: "+conditionType+`, status: "`+status+`", reason: "`+reason+`"}`)
	}
	return "conditions: [" + strings.Join(list, ", ") + "]"
}

func shipped(object *unstructured.Unstructured) fact.Health { return new(Rules).Of(object) }

func TestConditions(t *testing.T) {
	for want, cases := range map[fact.HealthState][]string{
		fact.Healthy: {
			"Ready=True", "Ready=true", "Reconciling=False", "Available=True Progressing=False", "Ready=True Degraded=False",
			"Available=True Progressing=True/NewReplicaSetAvailable", "Ready=True NoErrors=True", "DatabaseReady=True CacheReady=False/Disabled",
			"Valid=True", "Ready=True Active=False", "Ready=True Upgradeable=False", "Ready=True/NoErrorsFound Stalled=False/ErrorResolved",
			"Ready=True Paused=False", "Ready=True NoWarnings=True", "Ready=True Progressing=True/AsExpected", "Ready=True Scaling=False/NotScaling",
		},
		fact.Mixed: {
			"Ready=True Progressing=True/Progressing", "Ready=True Failed=True", "Ready=True BackupFailed=True", "Creating=True Running=True",
			"Ready=True BackupSucceeded=False/Failed", "Ready=True CacheReady=False", "Ready=True DNSReady=Unknown", "Ready=True/PartialFailure",
			"Ready=True Certificate=False/Expired", "Ready=True Warning=True", "Ready=True Upgrading=True", "Ready=True Initialized=False",
			"Ready=True Storage=Degraded", "Available=True Progressing=True/ControllerUpdated",
		},
		fact.Pending: {
			"Ready=Unknown", "Available=False/MinimumReplicasUnavailable", "Ready=False/Creating", "Ready=False/WaitingForFailedNode",
			"Ready=True Reconciling=True", "Accepted=True Programmed=False", "Ready=True Synced=False", "NotReady=True",
			"Available=True Progressing=True/ReplicaSetUpdated", "DatabaseReady=True CacheReady=False", "Reconciled=True PodsReady=False",
			"Provisioning=True", "Available=True Progressing=True/Progressing", "Ready=Unknown/RevisionMissing",
		},
		fact.Retrying: {
			"Ready=False/ReconcileError", "Ready=False/SECRET_NOT_FOUND", "Ready=True Synced=False/ApplyFailed", "Available=True Degraded=True",
			"Available=True Progressing=False/ProgressDeadlineExceeded", "HasErrors=True", "NotReady=True/InvalidResourceException",
			"Ready=False DatabaseReady=False/ConnectionRefused", "ComparisonError=",
		},
		fact.Broken:  {"Ready=False Stalled=True", "Succeeded=False", "Failed=True"},
		fact.Unclear: {"Polished=True", "Initialized=True", "Degraded=False"},
	} {
		for _, words := range cases {
			if got := shipped(object(t, "example.com/Widget", "", "status: {"+conditions(words)+"}")); got.State != want {
				t.Errorf("%s: got %+v, want %s", words, got, want)
			}
		}
	}
}

func TestStatusFields(t *testing.T) {
	const early, late = `lastTransitionTime: "2026-01-01T10:00:00Z"`, `lastTransitionTime: "2026-01-01T11:00:00Z"`
	for want, cases := range map[fact.HealthState][]string{
		fact.Silent: {``, `parents: []`, `loadBalancer: {}`},
		fact.Healthy: {
			`phase: Running`, `state: READY`, `health: {status: Healthy}`, `widgetStatus: up-to-date`, `ready: true`, `replicas: 2, readyReplicas: 2`,
			`conditions: [{type: Ready, status: true}]`,
			`observedGeneration: "2", phase: Ready`, `observedGeneration: 7bcdbf7bd9, phase: Ready`,
			`conditions: [{type: Ready, status: "True"}, {type: Issued, status: "True", observedGeneration: 1}]`,
			`conditions: [{type: Ready, status: "False", ` + early + `}, {type: Ready, status: "True", ` + late + `}]`,
			`conditions: [{type: Creating, status: "True", ` + early + `}, {type: Ready, status: "True", ` + late + `}]`,
			`phase: Ready, failed: 0, errors: [], error: "", lastFailureTime: "2026-01-01T10:00:00Z", failureDomains: [a], degraded: false`,
			`phase: Ready, history: [{phase: Failed}], config: {onError: fail}, url: "https://error.example.com", serviceName: pending`,
			`phase: Ready, nodes: 3, readyNodes: 3, shards: 9, ready: 3/3, parts: [{name: a, phase: Running, ready: true}]`,
		},
		fact.Mixed: {
			`phase: Ready, error: an old one`, `phase: Ready, lastBackupStatus: Failed`, `phase: Ready, lastError: {message: no route}`,
			`phase: Running, ` + conditions("BackupFailed=True BackupSucceeded=False/Error"),
			`replicas: 3, updatedReplicas: 1, ` + conditions("Ready=True"),
			`conditions: [{type: Error, status: "True", ` + early + `}, {type: Ready, status: "True", ` + late + `}]`,
			`phase: Ready, listeners: [{name: tls, ` + conditions("Accepted=False") + `}]`, `phase: Ready, cache: {state: Provisioning}`,
			`phase: Ready, components: {api: Running, db: Failed}`, `phase: Ready, components: {db: NotReady}`, `phase: Ready, db: {ready: false}`,
			`phase: Ready, nodes: 3, readyNodes: 2`, `phase: Ready, workers: {desired: 3, available: 1}`, `phase: Ready, ready: 1/3`,
			`phase: Ready, failedTargets: [a]`, `phase: Ready, failed: 2`, `phase: Ready, unhealthyMembers: 1`, `phase: Ready, notReadyPods: 1`,
			`state: Offline, ` + conditions("Ready=True"), `phase: Ready, errors: [{code: 3}]`,
			`phase: Ready, currentVersion: "1.0", targetVersion: "2.0"`, `phase: Ready, lastObservedGeneration: 1`,
		},
		fact.Pending: {
			`replicas: 3, readyReplicas: 1, ` + conditions("Ready=True"),
			`phase: Creating`, `state: NotReady`, `ready: false`, `phase: Running, replicas: 3, readyReplicas: 1`,
			`phase: Running, ` + conditions("PodsReady=False"), `phase: Creating, health: red`,
			`phase: Ready, conditions: [{type: Valid, status: "True", observedGeneration: 1}]`,
			`phase: Upgrading, conditions: [{type: Ready, status: "True"}]`,
			`observedGeneration: 1, phase: Failed`, `observedGeneration: "1", phase: Ready`,
			`observedGeneration: 1, conditions: [{type: Stalled, status: "True"}]`,
			`observedGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 2}]`,
			`conditions: [{type: Ready, status: "True", observedGeneration: 1}]`,
			`conditions: [{type: Stalled, status: "True", observedGeneration: 1}]`,
			`conditions: [{type: Ready, status: "True"}, {type: Synced, status: "True", observedGeneration: 1}]`,
			`conditions: [{type: Ready, status: "True", ` + early + `}, {type: Upgrading, status: "True", ` + late + `}]`,
			`conditions: [{type: Ready, status: "False", reason: CloneFailed, severity: Info}]`,
		},
		fact.Retrying: {
			`phase: Failed`, `phase: Ready, health: red`, `error: {message: no such class}`,
			`ancestors: [{conditions: [{type: Accepted, status: "False", reason: Conflicted}]}]`,
			`observedGeneration: -1, conditions: [{type: Ready, status: "False", reason: BuildFailed, observedGeneration: 2}]`,
			`conditions: [{type: Ready, status: "False", message: could not connect}]`,
		},
		fact.Background: {`phase: Ready, health: yellow`},
		fact.Unclear: {
			`conditions: none`, `url: example.com`, `phase: Setting up`, `phase: Created`, `phase: Polishing, replicas: 1, readyReplicas: 1`,
			`phase: Paused, replicas: 1, readyReplicas: 0`,
		},
	} {
		for _, status := range cases {
			if got := shipped(object(t, "example.com/Widget", "", "status: {"+status+"}")); got.State != want {
				t.Errorf("%s: got %+v, want %s", status, got, want)
			}
		}
	}
}

func TestWhatGoesWithAState(t *testing.T) {
	for _, c := range []struct {
		kind, status string
		want         fact.Health
	}{
		{"Widget", "phase: Failed, message: no such class", fact.Health{State: fact.Retrying, Message: "its phase is Failed: no such class", Undated: true}},
		{"Widget", "phase: Degraded, observedGeneration: 2", fact.Health{State: fact.Retrying, Message: "its phase is Degraded", Grace: 5 * time.Minute}},
		{"TrainingJob", "phase: Running, observedGeneration: 2", fact.Health{State: fact.Pending, Message: "its phase is Running", Busy: true}},
		{"ScheduledBackup", "phase: Running, observedGeneration: 2", fact.Health{State: fact.Healthy}},
	} {
		if got := shipped(object(t, "example.com/"+c.kind, "", "status: {"+c.status+"}")); got != c.want {
			t.Errorf("%s with %s: got %+v, want %+v", c.kind, c.status, got, c.want)
		}
	}
}

func TestWhatPausesAnObject(t *testing.T) {
	for _, c := range []struct {
		kind, annotations, fields string
		want                      bool
	}{
		{"db.example.com/Widget", "", "spec: {suspend: true}", true},
		{"db.example.com/Widget", "", "spec: {pauseReconciliation: true}", true},
		{"db.example.com/Widget", `example.com/paused: ""`, "", true},
		{"db.example.com/Widget", "", "spec: {paused: false, pauseOnError: true, backup: {suspend: true}}", false},
		{"db.example.com/Widget", `example.com/paused: "false"`, "", false},
		{"db.example.com/Widget", `other.io/paused: "true"`, "", false},
		{"db.example.com/Widget", `rollout-watch/ready-when: condition=Paused`, "spec: {paused: true}", false},
		{"db.example.com/ScheduledBackup", "", "spec: {suspend: true}, status: {phase: Ready}", false},
	} {
		o := object(t, c.kind, c.annotations, c.fields)
		if got := IsPaused(o, shipped(o)); got != c.want {
			t.Errorf("%s with %s %s: got %t", c.kind, c.annotations, c.fields, got)
		}
	}
}

func TestAnnotationsWin(t *testing.T) {
	const ready, failed = `rollout-watch/ready-when: "jsonpath={.status.phase}=Up"`, `rollout-watch/failed-when: "jsonpath={.status.phase}=Down"`
	const both = ready + ", " + failed
	rules := load(t, `[{apiVersion: example.com/v1, kind: Widget, failed: "status.phase == 'Up'", retrying: "status.phase == 'Odd'", current: "true"}]`)
	for _, c := range []struct {
		annotations, status string
		want                fact.HealthState
	}{
		{both, `phase: Up`, fact.Healthy},
		{ready, `phase: Failed`, fact.Pending},
		{ready, conditions("Stalled=True"), fact.Broken},
		{failed, `phase: Down`, fact.Broken},
		{failed, `phase: Odd`, fact.Pending},
		{`rollout-watch/failed-when: "jsonpath={.status.shards[*]}=Down"`, `shards: [Up, Down], ` + conditions("Ready=True"), fact.Broken},
		{both, `phase: Up, conditions: [{type: A, observedGeneration: 1}]`, fact.Pending},
		{both, `phase: Down, conditions: [{type: A, observedGeneration: 1}]`, fact.Pending},
		{both, `phase: Down, conditions: [{type: A, observedGeneration: 1}, {type: B, observedGeneration: 2}]`, fact.Broken},
	} {
		if got := rules.Of(object(t, "example.com/Widget", c.annotations, "status: {"+c.status+"}")); got.State != c.want {
			t.Errorf("%s with %s: got %+v, want %s", c.annotations, c.status, got, c.want)
		}
	}
}
