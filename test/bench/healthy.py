"""Deploys that must succeed, though many look broken for a while."""

from model import (
    CRASH,
    NEEDS_SECRET,
    OK,
    ONE_BY_ONE,
    ROLLED_OUT,
    SERVE,
    SHARED_MOUNT,
    SHARED_POD,
    V2,
    Obj,
    Scenario,
    container,
    deployment,
    job,
    obj,
    quota,
    workload,
)

DRAINS: Obj = {"lifecycle": {"preStop": {"exec": {"command": ["sleep", "15"]}}}}
STS_READY = "kubectl rollout status sts/web --timeout=90s"

SCENARIOS = [
    Scenario("fresh", OK, [deployment(replicas=3)], within=20),
    Scenario(
        "update",
        OK,
        [deployment(container(V2), replicas=2)],
        within=25,
        previous=[[deployment(replicas=2)]],
        before=ROLLED_OUT,
    ),
    Scenario("unchanged", OK, [deployment()], within=4, previous=[[deployment()]], before=ROLLED_OUT),
    Scenario("zero-replicas", OK, [deployment(replicas=0)], within=5),
    Scenario("slow-start", OK, [deployment(container(run=f"sleep 25; {SERVE}"))], earliest=25, within=45),
    Scenario(
        "whole-app",
        OK,
        [
            deployment(),
            workload("StatefulSet", name="db"),
            workload("DaemonSet", name="agent"),
            job("sleep 8"),
            obj("v1", "ConfigMap", "settings", data={"a": "b"}),
            obj("v1", "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 8080}]}),
            obj(
                "networking.k8s.io/v1",
                "Ingress",
                "web",
                spec={"defaultBackend": {"service": {"name": "web", "port": {"number": 8080}}}},
            ),
        ],
        earliest=8,
        within=30,
    ),
    Scenario(
        "unused-claim",
        OK,
        [
            deployment(),
            obj(
                "v1",
                "PersistentVolumeClaim",
                "backups",
                spec={
                    "storageClassName": "$NS",
                    "accessModes": ["ReadWriteOnce"],
                    "resources": {"requests": {"storage": "1Gi"}},
                },
            ),
        ],
        within=20,
        after="kubectl delete storageclass $NS",
        given=[
            obj(
                "storage.k8s.io/v1",
                "StorageClass",
                "$NS",
                provisioner="lab/none",
                volumeBindingMode="WaitForFirstConsumer",
            )
        ],
    ),
    Scenario(
        "crd-with-instance",
        OK,
        [
            obj("$NS.lab/v1", "Widget", "one"),
            deployment(),
            obj(
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                "widgets.$NS.lab",
                spec={
                    "group": "$NS.lab",
                    "scope": "Namespaced",
                    "names": {"kind": "Widget", "plural": "widgets"},
                    "versions": [
                        {
                            "name": "v1",
                            "served": True,
                            "storage": True,
                            "schema": {"openAPIV3Schema": {"type": "object"}},
                        }
                    ],
                },
            ),
        ],
        within=25,
        after="kubectl delete crd widgets.$NS.lab --wait=false",
    ),
    Scenario(
        "fix-over-crash-loop",
        OK,
        [deployment(container(V2, run=f"sleep 15; {SERVE}"))],
        earliest=15,
        within=35,
        previous=[[deployment(container(run=CRASH))]],
        before="sleep 20",
    ),
    Scenario(
        "retry-after-deadline",
        OK,
        [
            retried := deployment(
                container(run=f"until [ -e /shared/go ]; do sleep 1; done; {SERVE}", **SHARED_MOUNT),
                pod=SHARED_POD,
                progressDeadlineSeconds=20,
            )
        ],
        earliest=6,
        within=25,
        previous=[[retried]],
        during="sleep 6; $CLUSTER exec touch /run/$NS/go",
        before="kubectl wait deploy/web --for=condition=Progressing=false --timeout=90s",
    ),
    Scenario(
        "late-secret",
        OK,
        [deployment(NEEDS_SECRET)],
        earliest=20,
        within=50,
        during="sleep 20; kubectl create secret generic db-login --from-literal=password=x",
    ),
    Scenario(
        "late-service-account",
        OK,
        [deployment(pod={"serviceAccountName": "runner"})],
        earliest=4,
        within=25,
        during="sleep 4; kubectl create serviceaccount runner",
    ),
    Scenario(
        "late-node",
        OK,
        [deployment(pod={"nodeSelector": {"$NS": "yes"}})],
        earliest=35,
        within=55,
        during="sleep 35; kubectl label node lab $NS=yes",
        after="kubectl label node lab $NS-",
    ),
    Scenario(
        "registry-outage",
        OK,
        [deployment(container("offline.lab/app:v1", imagePullPolicy="Always"))],
        earliest=22,
        within=70,
        during="sleep 22; $CLUSTER exec timeout 45 "
        "socat TCP-LISTEN:443,bind=127.0.0.3,fork,reuseaddr TCP:127.0.0.1:443",
    ),
    Scenario(
        "two-crashes-then-up",
        OK,
        [
            deployment(
                container(run=f"echo >>/shared/n; [ $(wc -l </shared/n) -gt 2 ] || exit 1; {SERVE}", **SHARED_MOUNT),
                pod=SHARED_POD,
            )
        ],
        earliest=10,
        within=40,
    ),
    Scenario(
        "crash-until-database",
        OK,
        [
            deployment(container(run=f"[ -e /shared/db ] || exit 1; {SERVE}", **SHARED_MOUNT), pod=SHARED_POD),
            workload(
                "StatefulSet",
                container(run=f"sleep 25; touch /shared/db; {SERVE}", **SHARED_MOUNT),
                name="db",
                pod=SHARED_POD,
            ),
        ],
        earliest=25,
        within=70,
    ),
    Scenario(
        "quota-while-draining",
        OK,
        [deployment(container(V2), strategy=ONE_BY_ONE)],
        earliest=15,
        within=60,
        given=[quota(1)],
        before=ROLLED_OUT,
        previous=[[deployment(container(**DRAINS), strategy=ONE_BY_ONE, pod={"terminationGracePeriodSeconds": 30})]],
    ),
    Scenario(
        "partitioned-statefulset",
        OK,
        [workload("StatefulSet", container(V2), replicas=2, updateStrategy={"rollingUpdate": {"partition": 1}})],
        within=25,
        previous=[[workload("StatefulSet", replicas=2)]],
        before=STS_READY,
    ),
    Scenario("job-removed-on-success", OK, [job("sleep 5", ttlSecondsAfterFinished=0)], earliest=5, within=25),
]
