//go:build e2e && soak

package soak

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// story is a rollout with a known outcome.
type story struct {
	name           string
	before, object runtime.Object
	outcome        progress.Outcome
	cause          progress.Cause
}

var (
	slowStart = lab.Script("sleep 4; " + lab.Serve)
	crash     = lab.Script("sleep 2; exit 1")
	noAccount = func(w *lab.Workload) { w.Template.Spec.ServiceAccountName = "missing" }
)

var stories = []story{
	{"install", nil, lab.Deployment("web", slowStart, lab.Replicas(2)), progress.Succeeded, ""},
	{"update", lab.Deployment("web"), lab.Deployment("web", slowStart), progress.Succeeded, ""},
	{"no probe", nil, lab.Deployment("web", lab.NoProbe()), progress.Succeeded, ""},
	{"statefulset", lab.StatefulSet("db"), lab.StatefulSet("db", slowStart), progress.Succeeded, ""},
	{"daemonset", nil, lab.DaemonSet("agent", slowStart), progress.Succeeded, ""},
	{"job", nil, lab.Job("migrate", "sleep 4"), progress.Succeeded, ""},

	{"missing tag", lab.Deployment("web"), lab.Deployment("web", lab.Image(lab.NoSuchTag)), progress.Failed, progress.ImageNotFound},
	{"crash", nil, lab.Deployment("web", crash), progress.Failed, progress.CrashLoop},
	{"ready, then a crash", nil, lab.Deployment("web", crash, lab.NoProbe()), progress.Failed, progress.CrashLoop},
	{"refused pods", nil, lab.StatefulSet("db", noAccount), progress.Failed, progress.ReplicaFailure},
	{"failed job", nil, lab.Job("migrate", "sleep 4; exit 1"), progress.Failed, progress.JobFailed},
	{"never ready", lab.Deployment("web"), lab.Deployment("web", lab.NeverReady()), progress.Stalled, progress.ProbeFailing},
}
