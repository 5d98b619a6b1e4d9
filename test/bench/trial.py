"""Single measurements of one tool."""

import contextlib
import http.client
import random
import shlex
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import api
from fake_nodes import ON_FAKE_NODES
from model import V1, V2, Obj, container, deployment, obj
from tools import TOOLS
from workspace import TEST, Workspace

STEPS = {"install": V1, "update": V2, "unchanged": V2}
GATED: Obj = {"schedulingGates": [{"name": "lab/held"}]}


class Sample(NamedTuple):
    seconds: float
    cpu: float
    mib: float
    requests: float
    watches: float
    left: float  # Deployments that had not finished when the tool reported success


def median(samples: list[Sample]) -> Sample:
    """The median of each column, except that one run which left work unfinished counts."""
    middle = Sample(*map(statistics.median, zip(*samples, strict=True)))
    return middle._replace(left=max(s.left for s in samples))


def rolled_out(deployed: Obj) -> bool:
    status = deployed["status"]
    counts = {status.get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    observed = status.get("observedGeneration") == deployed["metadata"]["generation"]
    return bool(observed and counts == {deployed["spec"]["replicas"]})


class Trials:
    """One tool in one namespace."""

    def __init__(self, tool: str, out: Path) -> None:
        self.tool = tool
        self.space = Workspace(Path(tempfile.mkdtemp(dir=out)) / tool, user="audited")
        self.space.env["T"] = "900s"
        if tool.startswith("helm"):  # at its best, without its client-side rate limit
            self.space.env |= {"HELM_QPS": "1000", "HELM_BURST_LIMIT": "2000"}
        self.core = f"/api/v1/namespaces/{self.space.namespace}"
        self.apps = f"/apis/apps/v1/namespaces/{self.space.namespace}"

    def time(self, script: str) -> Sample:
        audit = api.AuditLog()
        stopwatch = [sys.executable, "-IS", str(TEST / "bench/stopwatch.py"), "usage", "bash", "-c", script]
        self.space.start(shlex.join(stopwatch), "output.log").wait()
        left = self.unfinished()
        code, seconds, cpu, mib = map(float, (self.space.folder / "usage").read_text().split())
        if code:
            raise RuntimeError(f"{self.tool}: exit {code:.0f}; see {self.space.folder}")
        verbs = audit.verbs()
        return Sample(seconds, cpu, mib, len(verbs), verbs.count("watch"), left)

    def steps(self, deployments: int, replicas: int) -> dict[str, Sample]:
        samples = {}
        for step, image in STEPS.items():
            self.write(deployments, container(image), replicas=replicas, pod=ON_FAKE_NODES)
            samples[step] = self.time(TOOLS[self.tool].deploy)
            api.wait_until("the rollouts end", lambda: not self.unfinished())
            time.sleep(5)  # for the controllers' queues to empty
        self.clear()
        return samples

    def reaction(self) -> float:
        """Seconds from the status that completes a rollout, as another watcher sees it, to the tool's exit."""
        self.write(1, container(), pod=ON_FAKE_NODES | GATED)
        process = self.space.start(TOOLS[self.tool].deploy, "output.log")
        api.wait_until("the pod exists", self.pods)
        with ThreadPoolExecutor() as pool:
            completed = pool.submit(lambda: next(time.monotonic() for d in self.watch() if rolled_out(d)))
            time.sleep(random.uniform(1, 3))  # at any phase of a tool that polls
            name = self.pods()[0]["metadata"]["name"]
            api.request("PATCH", f"{self.core}/pods/{name}", {"spec": {"schedulingGates": None}})
            code, ended = process.wait(), time.monotonic()
        if code:
            raise RuntimeError(f"{self.tool}: exit {code}; see {self.space.folder}")
        self.clear()
        return ended - completed.result()

    def idle_requests(self, seconds: float) -> int:
        """Requests made while a rollout stands still."""
        self.write(1, container(), pod=ON_FAKE_NODES | GATED)
        process = self.space.start(TOOLS[self.tool].deploy, "output.log")
        api.wait_until("the pod exists", self.pods)
        time.sleep(3)
        audit = api.AuditLog()
        time.sleep(seconds)
        requests = len(audit.verbs())
        if process.poll() is not None:
            raise RuntimeError(f"{self.tool} did not wait; see {self.space.folder}")
        process.send_signal(signal.SIGINT)
        process.wait()
        self.clear()
        return requests

    def write(self, count: int, main: Obj, pod: Obj, replicas: int = 1) -> None:
        self.space.write_app([deployment(main, name=f"app-{i}", replicas=replicas, pod=pod) for i in range(count)])

    def watch(self) -> Iterator[Obj]:
        return api.watch(f"{self.apps}/deployments")

    def pods(self) -> list[Obj]:
        return api.items(f"{self.core}/pods?labelSelector=app")

    def unfinished(self) -> int:
        return sum(not rolled_out(d) for d in api.items(f"{self.apps}/deployments"))

    def clear(self) -> None:
        """Removes all but the unrelated pods."""
        for path in (f"{self.apps}/deployments", f"{self.apps}/replicasets", f"{self.core}/secrets"):
            purge(path)
        purge(f"{self.core}/pods?labelSelector=app")
        purge(f"{self.core}/events")


def purge(collection: str) -> None:
    def empty() -> bool:
        with contextlib.suppress(http.client.HTTPException):  # a large collection outlasts one request
            api.request("DELETE", collection, {"gracePeriodSeconds": 0})
        return not api.items(collection)

    api.wait_until(f"{collection} is empty", empty)


@contextlib.contextmanager
def trials(tool: str, out: Path, noise: int = 0) -> Iterator[Trials]:
    """Trials in a new namespace, beside a number of unrelated pods."""
    created = Trials(tool, out)
    created.space.create()
    try:
        pods = (obj("v1", "Pod", f"noise-{i}", spec=GATED | {"containers": [container()]}) for i in range(noise))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda pod: api.request("POST", f"{created.core}/pods", pod), pods))
        yield created
    finally:
        created.space.run("kubectl delete ns $NS --timeout=900s")
