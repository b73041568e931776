"""A cold start and its memory, beside the time to download the same lists."""

import json
import re
import time
import urllib.parse
from contextlib import closing
from operator import truediv
from pathlib import Path

from deploy.local import objects
from deploy.local.api import Api
from deploy.local.control_plane import ControlPlane
from deploy.local.server import Ports, Server
from tests.bench import generated
from tests.bench.client import Connection, create_all
from tests.bench.measure import CONFIG, Settings, cpu_seconds, megabytes, report, require
from tests.bench.replay import PAGE_SIZE, Replay


def replayed(settings: Settings) -> None:
    for nodes in (settings.scaled(500), settings.scaled(5000)):
        replay = Replay(settings.folder, nodes)
        with replay.running():
            _compare(settings, replay.api, replay.kubeconfig, nodes)


def real(settings: Settings) -> None:
    nodes = settings.scaled(250)
    with ControlPlane(settings.folder) as plane:
        create_all(plane.api, [objects.make("Namespace", name) for name in generated.NAMESPACES])
        create_all(plane.api, [generated.node(i) for i in range(nodes)])
        pods = [json.loads(text) for text in generated.running_pods(nodes)]
        for pod in pods:
            del pod["metadata"]["ownerReferences"]  # The garbage collector would delete it.
        create_all(plane.api, pods)
        _compare(settings, plane.api, plane.kubeconfig, nodes)


def _compare(settings: Settings, api: Api, kubeconfig: Path, nodes: int) -> None:
    pods = nodes * generated.PODS_PER_NODE
    downloads, starts, cpu, peaks = [], [], [], []
    for _ in range(settings.rounds):
        began = time.perf_counter()
        sizes = [_download(api, kind) for kind in ("nodes", "pods")]
        downloads.append(time.perf_counter() - began)

        flags = [f"--kubeconfig={kubeconfig}"]
        server = Server(settings.folder, flags, ports=Ports(), config=CONFIG)
        began = time.perf_counter()
        server.start()
        starts.append(time.perf_counter() - began)
        try:
            loaded = server.metric("orslot_resource_allocated", resource="pods")
            require(loaded == pods, f"orslot has loaded {loaded:g} of {pods} pods")
            cpu.append(cpu_seconds(server.process.pid))
            peaks.append(megabytes(server.process.pid, "VmHWM"))
        finally:
            server.kill()

    print(f"{nodes:,} nodes, and {pods:,} pods of {sizes[1] // pods:,} bytes")
    report("download of the lists", downloads, "s")
    report("start to ready", starts, "s")
    report("start to ready, over the download", list(map(truediv, starts, downloads)))
    report("orslot's processor time", cpu, "s")
    report("peak resident memory", peaks, "MB")


def _download(api: Api, kind: str) -> int:
    """Reads each page of a list, parsing nothing but the way to the next. Returns its size."""
    size, token = 0, ""
    with closing(Connection(api.port, api)) as connection:
        while token or not size:
            query = urllib.parse.urlencode({"limit": PAGE_SIZE, "continue": token})
            page = connection.call(f"/api/v1/{kind}?{query}")
            size += len(page)
            found = re.search(rb'"continue":"([^"]*)"', page[:4096])
            token = found[1].decode() if found else ""
    return size
