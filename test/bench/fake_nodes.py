"""Extra nodes whose kubelets kwok plays, so that thousands of pods cost nothing but their API objects."""

import contextlib
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import api
from model import Obj, obj
from workspace import TEST, cluster_state

ON_FAKE_NODES: Obj = {"nodeSelector": {"fake": "yes"}, "tolerations": [{"key": "fake", "operator": "Exists"}]}
NODES = "/api/v1/nodes?labelSelector=fake%3Dyes"


def fake_node(index: int) -> Obj:
    room = {"cpu": "64", "memory": "256Gi", "pods": "1000"}
    taints = [{"key": "fake", "effect": "NoSchedule"}]
    node = obj("v1", "Node", f"fake-{index}", spec={"taints": taints}, status={"allocatable": room, "capacity": room})
    node["metadata"]["labels"] = {"fake": "yes"}
    return node


def kwok_command(out: Path) -> list[str]:
    """kwok with its own fast stages, which come with its Go module."""
    kwok = subprocess.check_output([TEST / "tools", "path", "bench"], text=True).strip() + "/kwok"
    version = re.findall(r"\tmod\t\S+\t(\S+)", subprocess.check_output(["go", "version", "-m", kwok], text=True))[0]
    download = ["go", "mod", "download", "-json", f"sigs.k8s.io/kwok@{version}"]
    module = Path(re.findall(r'"Dir": "(.*)"', subprocess.check_output(download, cwd=out, text=True))[0])
    return [
        kwok,
        f"--kubeconfig={cluster_state() / 'kubeconfig'}",
        "--manage-nodes-with-label-selector=fake=yes",
        "--node-lease-duration-seconds=0",
        "--cidr=10.89.0.0/16",
        *(
            f"--config={p}"
            for kind in ("node", "pod")
            for p in sorted(module.glob(f"kustomize/stage/{kind}/fast/*-*.yaml"))
        ),
    ]


@contextlib.contextmanager
def fake_nodes(out: Path, count: int = 20) -> Iterator[None]:
    with open(out / "kwok.log", "w") as log, subprocess.Popen(kwok_command(out), stdout=log, stderr=log) as kwok:
        try:
            for index in range(count):
                api.request("POST", "/api/v1/nodes", fake_node(index))
            # A node keeps a second taint until it is ready.
            api.wait_until("the nodes are ready", lambda: all(len(n["spec"]["taints"]) == 1 for n in api.items(NODES)))
            yield
        finally:
            kwok.terminate()
            api.request("DELETE", NODES)
