"""Other forms of each rule, beyond the forty of the scoreboard. Most serve the unit tests as recordings."""

import json

from model import (
    CRASH,
    CRASH_LOG,
    FAILED,
    NEEDS_SECRET,
    OK,
    ROLLED_OUT,
    SERVE,
    SHARED_MOUNT,
    SHARED_POD,
    STALLED,
    SUPERSEDED,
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

NO_TAG = container("registry.lab/app:nope")
IDLE = "trap exit TERM; sleep 9999 & wait"
SLOW = container(V2, run=f"sleep 12; {SERVE}")
STS_READY = "kubectl rollout status sts/web --timeout=90s"
DS_READY = "kubectl rollout status ds/web --timeout=90s"
ON_DELETE = {"type": "OnDelete"}
SITE_MOUNT = container(volumeMounts=[{"name": "c", "mountPath": "/c"}])
SITE_KEY = {"configMap": {"name": "site", "items": [{"key": "a", "path": "a"}]}}
CLAIM = {"storageClassName": "nope", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
THIRD_EXIT = """
kubectl wait pod -l app=web --for=create
kubectl wait pod -l app=web --for='jsonpath={.status.containerStatuses[0].restartCount}=2' --timeout=90s
sleep 3
"""
PRIVATE = deployment(
    container("private.lab/app:v3", imagePullPolicy="Always"), pod={"imagePullSecrets": [{"name": "registry"}]}
)
CANARY = {"rollingUpdate": {"partition": 2}}
PROXY = container(name="proxy")
DROP_CRD = "kubectl delete crd widgets.$NS.lab --wait=false"


def annotated(target: Obj, name: str, value: str) -> Obj:
    return {**target, "metadata": {**target["metadata"], "annotations": {f"rollout-watch/{name}": value}}}


def applying(target: Obj) -> str:
    return f"echo '{json.dumps(target)}' | kubectl apply -f -"


def bare_pod(main: Obj, **spec: object) -> Obj:
    return obj("v1", "Pod", "web", spec={"terminationGracePeriodSeconds": 1, "containers": [main], **spec})


def sidecar(run: str, **fields: Obj) -> Obj:
    return {"initContainers": [{**container(run=run, probe=False, name="proxy", restartPolicy="Always"), **fields}]}


def widget_crd() -> Obj:
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    status = {**anything, "properties": {"conditions": {"type": "array", "items": anything}}}
    schema = {"type": "object", "properties": {"status": status}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": "$NS.lab", "scope": "Namespaced", "names": names, "versions": [version]}
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$NS.lab", spec=spec)


def widget_status(status: str) -> str:
    return f"""kubectl patch widgets.$NS.lab one --type=merge -p '{{"status":{status}}}'"""


def widget_condition(kind: str, status: str) -> str:
    return widget_status(f'{{"conditions":[{{"type":"{kind}","status":"{status}","message":"disk 7 is full"}}]}}')


WIDGET = obj("$NS.lab/v1", "Widget", "one")
WIDGET_EXISTS = "until kubectl get widgets.$NS.lab one; do sleep 1; done"

HEALTHY = [
    Scenario("no-probe", OK, [deployment(container(probe=False))], earliest=5, within=25, names="no readiness probe"),
    Scenario(
        "recreate",
        OK,
        [deployment(container(V2), replicas=2, strategy={"type": "Recreate"})],
        within=25,
        previous=[[deployment(replicas=2, strategy={"type": "Recreate"})]],
        before=ROLLED_OUT,
    ),
    Scenario("min-ready-seconds", OK, [deployment(minReadySeconds=8)], earliest=8, within=30),
    Scenario("paused-on-purpose", OK, [deployment(paused=True)], within=8, names="paused"),
    Scenario("job-suspended-on-purpose", OK, [job("true", suspend=True)], within=8, names="suspended"),
    Scenario(
        "statefulset-on-delete",
        OK,
        [workload("StatefulSet", container(V2), updateStrategy=ON_DELETE)],
        within=10,
        names="1 of 1 pod outdated",
        previous=[[workload("StatefulSet", updateStrategy=ON_DELETE)]],
        before="kubectl wait sts/web --for=jsonpath={.status.readyReplicas}=1 --timeout=90s",
    ),
    Scenario(
        "statefulset-update",
        OK,
        [workload("StatefulSet", container(V2), replicas=2)],
        within=35,
        previous=[[workload("StatefulSet", replicas=2)]],
        before=STS_READY,
    ),
    Scenario(
        "daemonset-reverted",
        OK,
        [workload("DaemonSet")],
        within=25,
        previous=[[workload("DaemonSet")], [workload("DaemonSet", NO_TAG)]],
        before=f"[ $STEP = 0 ] && {DS_READY} || sleep 6",
    ),
    Scenario(
        "daemonset-matches-no-node",
        OK,
        [workload("DaemonSet", pod={"nodeSelector": {"no": "such"}})],
        within=8,
        names="no node",
    ),
    Scenario(
        "reverted-over-bad-image",
        OK,
        [deployment()],
        within=15,
        previous=[[deployment()], [deployment(NO_TAG)]],
        before=f"[ $STEP = 0 ] && {ROLLED_OUT} || sleep 4",
    ),
    Scenario(
        "look-alike-crashes",
        OK,
        [deployment(SLOW)],
        earliest=12,
        within=35,
        given=[{**bare_pod(NO_TAG), "metadata": {"name": "web-stray", "labels": {"app": "web"}}}],
    ),
    Scenario(
        "restarted-by-someone-else",
        OK,
        [deployment(SLOW)],
        earliest=17,
        within=45,
        names="following",
        during="sleep 6; kubectl rollout restart deploy/web",
    ),
    Scenario(
        "scaled-by-someone-else",
        OK,
        [deployment(SLOW)],
        earliest=17,
        within=45,
        during="sleep 6; kubectl scale deploy/web --replicas=2; kubectl annotate deploy/web note=hello",
    ),
    Scenario(
        "pod-deleted-by-someone-else",
        OK,
        [deployment(SLOW)],
        earliest=17,
        within=45,
        during="sleep 6; kubectl delete pod -l app=web",
    ),
    Scenario(
        "quota-refuses-the-surge",
        OK,
        [deployment(SLOW, replicas=2, strategy={"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}})],
        earliest=40,
        within=70,
        names="the controller's next try",
        # Its back-off has grown to minutes by then. Any change to the ReplicaSet makes it try again.
        during="sleep 40; kubectl annotate replicaset -l app=web nudge=yes",
        given=[quota(2)],
        previous=[[deployment(replicas=2)]],
        before=ROLLED_OUT,
    ),
    Scenario(
        "late-volume",
        OK,
        [deployment(SITE_MOUNT, pod={"volumes": [{"name": "c", "configMap": {"name": "site"}}]})],
        earliest=20,
        within=50,
        during="sleep 20; kubectl create configmap site",
    ),
    Scenario(
        "late-pull-secret",
        OK,
        [PRIVATE],
        earliest=27,
        within=70,
        names='secret "registry"',
        during="sleep 27; kubectl create secret docker-registry registry "
        "--docker-server=private.lab --docker-username=lab --docker-password=lab",
    ),
    Scenario(
        "secret-from-a-job",
        OK,
        [deployment(NEEDS_SECRET), job("sleep 40")],
        earliest=40,
        within=70,
        names='job "migrate", which it may need',
        during="sleep 38; kubectl create secret generic db-login --from-literal=password=x",
    ),
    Scenario(
        "crash-until-migration",
        OK,
        [
            deployment(container(run=f"[ -e /shared/db ] || exit 1; {SERVE}", **SHARED_MOUNT), pod=SHARED_POD),
            job("sleep 25; touch /shared/db", pod=SHARED_POD, main=SHARED_MOUNT),
        ],
        earliest=25,
        within=70,
    ),
    Scenario(
        "crash-loop-fixed-by-config",
        OK,
        [
            obj("v1", "ConfigMap", "settings", data={"MODE": "good"}),
            picky := deployment(
                container(run=f"[ $MODE = good ] || exit 1; {SERVE}", envFrom=[{"configMapRef": {"name": "settings"}}])
            ),
        ],
        within=50,
        previous=[[obj("v1", "ConfigMap", "settings", data={"MODE": "bad"}), picky]],
        before=THIRD_EXIT,
    ),
    Scenario(
        "job-succeeds-on-retry",
        OK,
        [
            job(
                "[ -e /shared/ran ] || { touch /shared/ran; exit 1; }",
                pod=SHARED_POD,
                main=SHARED_MOUNT,
                backoffLimit=1,
            )
        ],
        earliest=10,
        within=40,
    ),
    Scenario(
        "canary-reverted",
        OK,
        [workload("StatefulSet", container(run=f"sleep 6; {SERVE}"), replicas=3, updateStrategy=CANARY)],
        earliest=6,
        within=30,
        previous=[
            [workload("StatefulSet", container(run=f"sleep 6; {SERVE}"), replicas=3)],
            [workload("StatefulSet", container(V2), replicas=3, updateStrategy=CANARY)],
        ],
        before=f"sleep 2; {STS_READY}",
    ),
    Scenario(
        "task-beside-a-proxy",
        OK,
        [bare_pod(PROXY, restartPolicy="Never", containers=[PROXY, container(run="sleep 8", probe=False)])],
        earliest=8,
        within=25,
    ),
    Scenario(
        "quota-raised-by-the-run",
        OK,
        [quota(1), deployment()],
        within=50,
        names='changed resourcequota "team"',
        previous=[[quota(0)], [quota(0), deployment()]],
        before="sleep $((2 + 21 * STEP))",
    ),
    Scenario(
        "quota-raised-by-someone-else",
        OK,
        [deployment()],
        within=50,
        names='quota "team" has room',
        given=[quota(0)],
        previous=[[obj("v1", "ConfigMap", "pause")], [deployment()]],
        before=f"sleep $((2 + 21 * STEP)); [ $STEP = 0 ] || {applying(quota(1))}",
    ),
    Scenario(
        "jobs-share-a-quota",
        OK,
        [job("sleep 14"), job("sleep 14", name="seed")],
        earliest=28,
        within=70,
        names="to free some quota",
        given=[quota(1)],
        before="sleep 2",
    ),
    Scenario("job-with-sidecar", OK, [job("sleep 3", pod=sidecar(IDLE))], earliest=3, within=25),
    Scenario(
        "job-outlasts-stall-limit", OK, [annotated(job("sleep 20"), "stall-timeout", "12s")], earliest=20, within=40
    ),
    Scenario("replicaset", OK, [workload("ReplicaSet", replicas=2)], within=20),
    Scenario(
        "replicaset-found-outdated",
        OK,
        [workload("ReplicaSet", container(V2))],
        within=8,
        names="1 of 1 pod outdated",
        previous=[[workload("ReplicaSet")], [workload("ReplicaSet", container(V2))]],
        before="kubectl wait rs/web --for=jsonpath={.status.readyReplicas}=1 --timeout=90s",
    ),
    Scenario(
        "pod-runs-to-its-end",
        OK,
        [bare_pod(container(run="sleep 8", probe=False), restartPolicy="Never")],
        earliest=8,
        within=25,
    ),
    Scenario(
        "pod-image-fixed", OK, [bare_pod(container(V2))], within=35, previous=[[bare_pod(NO_TAG)]], before="sleep 5"
    ),
    Scenario("skipped", OK, [annotated(deployment(NO_TAG), "skip", "true")], within=8, names="unchecked"),
    Scenario(
        "one-pod-is-enough",
        OK,
        [
            annotated(
                deployment(
                    container(run=f"mkdir /shared/lock || exit 1; sleep 20; {SERVE}", **SHARED_MOUNT),
                    replicas=2,
                    pod=SHARED_POD,
                ),
                "min-ready",
                "50%",
            )
        ],
        earliest=20,
        within=40,
    ),
    Scenario(
        "custom-becomes-ready",
        OK,
        [widget_crd(), WIDGET],
        earliest=8,
        within=25,
        during=f"{WIDGET_EXISTS}; {widget_condition('Ready', 'False')}; sleep 8; {widget_condition('Ready', 'True')}",
        after=DROP_CRD,
    ),
    Scenario(
        "custom-ready-when",
        OK,
        [widget_crd(), annotated(WIDGET, "ready-when", "jsonpath={.status.phase}=Bound")],
        earliest=5,
        within=25,
        during=f"{WIDGET_EXISTS}; sleep 5; " + widget_status('{"phase":"Bound"}'),
        after=DROP_CRD,
    ),
    Scenario(
        "custom-without-controller",
        OK,
        [widget_crd(), WIDGET],
        earliest=30,
        within=42,
        names="unchecked",
        after=DROP_CRD,
    ),
]

BROKEN = [
    Scenario(
        "invalid-image-name",
        FAILED,
        [deployment(container("registry.lab/App::v1"))],
        within=12,
        names="InvalidImageName",
    ),
    Scenario("exits-with-zero", FAILED, [deployment(container(run="true", probe=False))], within=32, names="code 0"),
    Scenario(
        "no-such-command",
        FAILED,
        [deployment(container(command=["/nope"]))],
        within=32,
        names="no such file or directory",
    ),
    Scenario("sidecar-crash", FAILED, [deployment(pod=sidecar(f"sleep 1; {CRASH}"))], within=45, names=CRASH_LOG),
    Scenario(
        "unprobed-beside-probed",
        FAILED,
        [deployment(pod={"containers": [container(), container(run=f"sleep 2; {CRASH}", probe=False, name="worker")]})],
        within=42,
        names=CRASH_LOG,
    ),
    Scenario(
        "liveness-kills",
        FAILED,
        [
            deployment(
                container(
                    run=IDLE,
                    livenessProbe={
                        "httpGet": {"port": 8080, "path": "/alive"},
                        "periodSeconds": 1,
                        "failureThreshold": 2,
                    },
                )
            )
        ],
        within=45,
        names=r"liveness probe \[GET :8080/alive\].*connection refused",
    ),
    Scenario(
        "liveness-kills-the-unprobed",
        FAILED,
        [deployment(container(probe=False, livenessProbe={"tcpSocket": {"port": 9}, "periodSeconds": 3}))],
        within=60,
        names=r"liveness probe \[TCP :9\]",
    ),
    Scenario(
        "crash-after-update",
        FAILED,
        [
            deployment(
                container(V2, run=CRASH, env=[{"name": "DB_URL", "value": "postgres://shop:hunter2@db"}]), replicas=3
            )
        ],
        within=32,
        names="env DB_URL added",
        previous=[[deployment(replicas=3)]],
        before=ROLLED_OUT,
    ),
    Scenario(
        "found-in-crash-loop",
        FAILED,
        [deployment(container(run=CRASH))],
        within=6,
        names=CRASH_LOG,
        previous=[[deployment(container(run=CRASH))]],
        before=THIRD_EXIT,
    ),
    Scenario(
        "found-without-its-image",
        FAILED,
        [deployment(NO_TAG)],
        within=6,
        names="not found",
        previous=[[deployment(NO_TAG)]],
        before="sleep 5",
    ),
    Scenario(
        "two-crash-loops",
        FAILED,
        [deployment(container(run=CRASH)), deployment(container(run=CRASH), name="api")],
        within=32,
        names=CRASH_LOG,
    ),
    Scenario(
        "crash-after-database",
        FAILED,
        [deployment(container(run=CRASH)), workload("StatefulSet", container(run=f"sleep 22; {SERVE}"), name="db")],
        earliest=30,
        within=60,
        names="one more try",
    ),
    Scenario(
        "missing-key",
        FAILED,
        [deployment(NEEDS_SECRET), obj("v1", "Secret", "db-login", stringData={"user": "x"})],
        earliest=30,
        within=42,
        names='key "password" of secret',
    ),
    Scenario("missing-pull-secret", FAILED, [PRIVATE], earliest=30, within=42, names='secret "registry"'),
    Scenario(
        "missing-volume-key",
        FAILED,
        [
            obj("v1", "ConfigMap", "site"),
            deployment(
                SITE_MOUNT,
                pod={"volumes": [{"name": "c", **SITE_KEY}]},
            ),
        ],
        earliest=30,
        within=42,
        names='key "a" of configmap "site"',
    ),
    Scenario(
        "missing-claim",
        FAILED,
        [deployment(SITE_MOUNT, pod={"volumes": [{"name": "c", "persistentVolumeClaim": {"claimName": "data"}}]})],
        earliest=30,
        within=42,
        names='"data" not found',
    ),
    Scenario(
        "missing-projected-key",
        FAILED,
        [
            obj("v1", "ConfigMap", "site"),
            deployment(SITE_MOUNT, pod={"volumes": [{"name": "c", "projected": {"sources": [SITE_KEY]}}]}),
        ],
        earliest=30,
        within=42,
        names='key "a" of configmap "site"',
    ),
    Scenario(
        "found-without-its-volume",
        FAILED,
        [unmounted := deployment(SITE_MOUNT, pod={"volumes": [{"name": "c", "configMap": {"name": "site"}}]})],
        earliest=30,
        within=42,
        names='"site" not found',
        previous=[[unmounted]],
        # By then the kubelet pauses for a minute between its tries.
        before="sleep 70",
    ),
    Scenario(
        "claim-stays-unbound",
        STALLED,
        [
            obj("v1", "PersistentVolumeClaim", "data", spec=CLAIM),
            deployment(
                SITE_MOUNT,
                pod={"volumes": [{"name": "c", "persistentVolumeClaim": {"claimName": "data"}}]},
                progressDeadlineSeconds=10,
            ),
        ],
        earliest=10,
        within=20,
        names='"nope" not found',
    ),
    Scenario(
        "must-not-be-root",
        FAILED,
        [annotated(deployment(container(securityContext={"runAsNonRoot": True})), "grace", "5s")],
        earliest=5,
        within=20,
        names="runAsNonRoot",
    ),
    Scenario(
        "quota-takes-some",
        FAILED,
        [deployment(replicas=3)],
        earliest=11,
        within=22,
        names="exceeded quota",
        given=[quota(2)],
        before="sleep 2",
    ),
    Scenario(
        "quota-refuses-every-surge",
        FAILED,
        [deployment(container(V2))],
        earliest=11,
        within=16,
        names="exceeded quota",
        given=[quota(1)],
        previous=[[deployment()]],
        before=ROLLED_OUT,
    ),
    Scenario(
        "too-big-for-the-quota",
        FAILED,
        [
            deployment(container(resources={"requests": {"memory": "200Mi"}})),
            job(IDLE, main={"resources": {"requests": {"memory": "10Mi"}}}),
        ],
        earliest=11,
        within=16,
        names="exceeded quota",
        given=[obj("v1", "ResourceQuota", "team", spec={"hard": {"requests.memory": "100Mi"}})],
        before="sleep 2",
    ),
    Scenario(
        "replicaset-refused",
        FAILED,
        [deployment()],
        earliest=11,
        within=16,
        names="exceeded quota",
        given=[obj("v1", "ResourceQuota", "team", spec={"hard": {"count/replicasets.apps": "0"}})],
        before="sleep 2",
    ),
    Scenario(
        "daemonset-refused",
        FAILED,
        [workload("DaemonSet", pod={"serviceAccountName": "runner"})],
        within=16,
        names="runner",
    ),
    Scenario("job-refused", FAILED, [job("true", pod={"serviceAccountName": "runner"})], within=16, names="runner"),
    Scenario(
        "job-no-such-tag", FAILED, [job("true", main={"image": NO_TAG["image"]})], within=12, names="nope.*not found"
    ),
    Scenario(
        "job-restarts-in-place",
        FAILED,
        [job(CRASH, pod={"restartPolicy": "OnFailure"}, backoffLimit=2)],
        within=40,
        names=CRASH_LOG,
    ),
    Scenario(
        "job-past-its-deadline",
        FAILED,
        [job(IDLE, activeDeadlineSeconds=6)],
        earliest=5,
        within=20,
        names="DeadlineExceeded",
    ),
    Scenario(
        "pod-fails-late",
        FAILED,
        [bare_pod(container(run=f"sleep 8; {CRASH}", probe=False), restartPolicy="Never")],
        earliest=8,
        within=25,
        names=CRASH_LOG,
    ),
    Scenario(
        "task-fails-beside-a-proxy",
        FAILED,
        [bare_pod(PROXY, restartPolicy="Never", containers=[PROXY, container(run=f"sleep 8; {CRASH}", probe=False)])],
        earliest=8,
        within=25,
        names=CRASH_LOG,
    ),
    Scenario(
        "job-fails-beside-a-proxy",
        FAILED,
        [job("", pod={"containers": [PROXY, container(run=f"sleep 5; {CRASH}", probe=False)]})],
        earliest=5,
        within=22,
        names=CRASH_LOG,
    ),
    Scenario(
        "job-held-up-by-its-sidecar",
        FAILED,
        [job("true", pod=sidecar(f"sleep 1; {CRASH}", startupProbe={"httpGet": {"port": 8080}}))],
        within=50,
        names=CRASH_LOG,
    ),
    Scenario(
        "pod-image-broken",
        FAILED,
        [bare_pod(NO_TAG)],
        within=20,
        names="nope.*not found",
        previous=[[bare_pod(container())]],
        before="kubectl wait pod/web --for=condition=Ready --timeout=90s",
    ),
    Scenario(
        "statefulset-bad-update",
        FAILED,
        [workload("StatefulSet", NO_TAG, replicas=2)],
        within=20,
        names="image registry.lab/app:v1 -> registry.lab/app:nope",
        previous=[[workload("StatefulSet", replicas=2)]],
        before=STS_READY,
    ),
    Scenario(
        "statefulset-behind-old-pod",
        STALLED,
        [workload("StatefulSet", container(V2))],
        within=16,
        names="kubectl delete pod web-0",
        previous=[[workload("StatefulSet", NO_TAG)]],
        before="sleep 6",
    ),
    Scenario(
        "paused-by-someone-else",
        STALLED,
        [deployment(container(V2))],
        within=8,
        names="rollout resume",
        previous=[[deployment()]],
        before=f"{ROLLED_OUT}; kubectl rollout pause deploy/web",
    ),
    Scenario(
        "registry-stays-down",
        STALLED,
        [deployment(container("127.0.0.9/app:v1"), progressDeadlineSeconds=15)],
        earliest=15,
        within=28,
        names="connection refused",
    ),
    Scenario(
        "readiness-flaps",
        STALLED,
        [
            deployment(
                container(
                    readinessProbe={
                        "exec": {"command": ["sh", "-c", "[ $(($(date +%s) % 4)) -lt 2 ]"]},
                        "periodSeconds": 1,
                        "failureThreshold": 1,
                    },
                    probe=False,
                ),
                minReadySeconds=10,
                progressDeadlineSeconds=15,
            )
        ],
        earliest=15,
        within=35,
        names="readiness probe",
    ),
    Scenario(
        "init-never-ends",
        STALLED,
        [
            annotated(
                workload(
                    "StatefulSet",
                    pod={
                        "initContainers": [
                            container(run=f"echo waiting for $((6*7)); {IDLE}", probe=False, name="setup")
                        ]
                    },
                ),
                "stall-timeout",
                "12s",
            )
        ],
        earliest=12,
        within=25,
        names="waiting for 42",
    ),
    Scenario(
        "replaced-by-someone-else",
        SUPERSEDED,
        [deployment(container(run=IDLE))],
        earliest=6,
        within=12,
        names="app:v3",
        during="sleep 6; kubectl set image deploy/web app=registry.lab/app:v3",
    ),
    Scenario(
        "added-to-by-another-deploy",
        SUPERSEDED,
        [deployment(container(run=IDLE))],
        earliest=6,
        within=12,
        names="env FIX added",
        during="sleep 6; " + applying(deployment(container(run=IDLE, env=[{"name": "FIX"}]))),
    ),
    Scenario(
        "scaled-to-zero-by-someone-else",
        SUPERSEDED,
        [deployment(container(run=IDLE))],
        earliest=6,
        within=12,
        during="sleep 6; kubectl scale deploy/web --replicas=0",
    ),
    Scenario(
        "job-deleted-by-someone-else",
        SUPERSEDED,
        [job(IDLE, ttlSecondsAfterFinished=0)],
        earliest=6,
        within=12,
        during="sleep 6; kubectl delete job migrate",
    ),
    Scenario(
        "custom-stalls",
        FAILED,
        [widget_crd(), WIDGET],
        within=20,
        names="disk 7 is full",
        during=f"{WIDGET_EXISTS}; {widget_condition('Stalled', 'True')}",
        after=DROP_CRD,
    ),
    Scenario(
        "custom-never-available",
        STALLED,
        [widget_crd(), annotated(WIDGET, "stall-timeout", "10s")],
        earliest=10,
        within=25,
        names="disk 7 is full",
        during=f"{WIDGET_EXISTS}; {widget_condition('Available', 'False')}",
        after=DROP_CRD,
    ),
]

SCENARIOS = HEALTHY + BROKEN
