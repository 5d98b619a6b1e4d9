"""A namespace on the test cluster, with a folder in which to run deploy tools."""

import functools
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

from model import Obj

TEST = Path(__file__).resolve().parent.parent
CLUSTER = TEST / "cluster"


@functools.cache
def cluster_state() -> Path:
    """The test cluster's folder. KUBECONFIG is ignored, so that no other cluster can be hit."""
    state = subprocess.run([CLUSTER, "state"], stdout=subprocess.PIPE, text=True, check=False)
    if state.returncode:
        sys.exit('the test cluster is not running: use make, or  eval "$(test/cluster up)"')
    return Path(state.stdout.strip())


class Workspace:
    def __init__(self, folder: Path, user: str = "admin") -> None:
        self.namespace = f"s-{secrets.token_hex(4)}"
        self.folder = folder
        folder.mkdir(parents=True)
        kubeconfig = folder / "kubeconfig"
        kubeconfig.touch(0o600)
        original = (cluster_state() / "kubeconfig").read_text()
        kubeconfig.write_text(original.replace("user: admin}", f"user: {user}, namespace: {self.namespace}}}"))
        self.env = {**os.environ, "NS": self.namespace, "KUBECONFIG": str(kubeconfig), "CLUSTER": str(CLUSTER)}

    def create(self) -> None:
        self.run("kubectl create ns $NS && kubectl wait --for=create sa/default")

    def start(self, script: str, log: str, **env: str) -> subprocess.Popen[bytes]:
        with open(self.folder / log, "ab") as out:
            return subprocess.Popen(
                ["bash", "-c", script],
                cwd=self.folder,
                env={**self.env, **env},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )

    def run(self, script: str, **env: str) -> None:
        if self.start(script, "setup.log", **env).wait():
            raise RuntimeError(f"set-up failed: see {self.folder}/setup.log")

    def write(self, name: str, objects: list[Obj]) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"---\n{json.dumps(o, indent=1)}\n" for o in objects).replace("$NS", self.namespace))

    def write_app(self, objects: list[Obj]) -> None:
        """Saves the objects both as app.yaml and as a chart."""
        crds = [o for o in objects if o["kind"] == "CustomResourceDefinition"]
        self.write("app.yaml", objects)
        self.write("chart/templates/app.yaml", [o for o in objects if o not in crds])
        if crds:
            self.write("chart/crds/crds.yaml", crds)
        (self.folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
