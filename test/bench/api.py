"""The test cluster's API, without the cost of starting kubectl."""

import functools
import http.client
import json
import re
import ssl
import time
from collections.abc import Callable, Iterator

from model import Obj
from workspace import cluster_state


@functools.cache
def _access() -> tuple[str, str, ssl.SSLContext]:
    config = (cluster_state() / "kubeconfig").read_text()
    address, token = re.findall(r'"https://(.*?)"', config)[0], re.findall(r'token: "(.*?)"', config)[0]
    return address, token, ssl.create_default_context(cafile=cluster_state() / "tls.crt")


def _open(method: str, path: str, body: Obj | None = None) -> http.client.HTTPResponse:
    address, token, tls = _access()
    media = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": media, "Connection": "close"}
    connection = http.client.HTTPSConnection(address, context=tls, timeout=300)
    connection.request(method, path, json.dumps(body) if body else None, headers)
    reply = connection.getresponse()
    if reply.status >= 400:
        raise http.client.HTTPException(f"{method} {path}: {reply.read().decode()}")
    return reply


def request(method: str, path: str, body: Obj | None = None) -> Obj:
    with _open(method, path, body) as reply:
        result: Obj = json.load(reply)
        return result


def items(path: str) -> list[Obj]:
    return list(request("GET", path)["items"])


def watch(path: str) -> Iterator[Obj]:
    with _open("GET", f"{path}?watch=true") as reply:
        for line in reply:
            yield json.loads(line)["object"]


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 900
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(1)


class AuditLog:
    """The requests that the user "audited" makes from now on."""

    def __init__(self) -> None:
        self.path = cluster_state() / "log/audit.jsonl"
        self.start = self.path.stat()

    def verbs(self) -> list[str]:
        if self.path.stat().st_ino != self.start.st_ino:
            raise RuntimeError("the audit log was rotated during a measurement: start a fresh cluster")
        with self.path.open("rb") as log:
            log.seek(self.start.st_size)
            return [json.loads(line)["verb"] for line in log]
