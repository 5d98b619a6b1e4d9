//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// In these tests, the pods of a workload that has its verdict go while another workload still starts.

func TestAFinishedJobExpiresWhileTheAppStarts(t *testing.T) {
	ns := lab.New(t)
	job := lab.Job("migrate", "true")
	job.Spec.TTLSecondsAfterFinished = new(int32(2))
	run := ns.Start("-f", ns.Manifest(job, lab.Deployment("web", lab.Gated(lab.Serve))), "--report", "json=result.json")
	run.WaitFor(`job "migrate" completed`)
	openGateOnceGone(ns, "migrate")
	run.Wait().WantExit(0)
	if ns.Read("result.json") == "" {
		t.Error("the report is empty")
	}
}

func TestKeepGoingOutlivesAScaleToZero(t *testing.T) {
	ns := lab.New(t)
	run := ns.Start("-f", ns.Manifest(lab.Deployment("web", lab.NeverReady()), lab.Deployment("slow", lab.Gated(lab.Serve))), "--keep-going")
	run.WaitFor(`pod/web-.*started`)
	ns.Kubectl("scale", "deploy/web", "--replicas=0")
	openGateOnceGone(ns, "web")
	run.Wait().WantExit(6).WantStdout(`deployment "slow" successfully rolled out`)
}

func TestKeepGoingOutlivesAJobPastItsDeadline(t *testing.T) {
	ns := lab.New(t)
	job := lab.Job("migrate", "sleep 3600")
	job.Spec.ActiveDeadlineSeconds = new(int64(3))
	run := ns.Start("-f", ns.Manifest(job, lab.Deployment("slow", lab.Gated(lab.Serve))), "--keep-going")
	run.WaitFor(`job "migrate" failed`)
	openGateOnceGone(ns, "migrate")
	run.Wait().WantExit(1).WantStdout(`deployment "slow" successfully rolled out`)
}

func openGateOnceGone(ns *lab.Namespace, app string) {
	ns.Eventually("the pods of "+app+" to be gone", func() bool { return ns.Kubectl("get", "pods", "-l", "app="+app, "-o", "name") == "" })
	ns.OpenGate()
}
