"""Steady churn on a real control plane. Memory must level off, and nothing may stay held."""

import itertools
import random
import time
from contextlib import suppress
from functools import partial

from deploy.local import Json, audit, kubelet, objects
from deploy.local.api import Api, ApiError, path_of
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.server import Server
from deploy.local.waiting import wait_until
from tests.bench import sides
from tests.bench.client import create_all
from tests.bench.measure import Settings, megabytes, report, require

_NAMESPACES = ["funded", "unfunded"]
_PODS_A_SECOND = 10
_MOST_PODS = 100
_SAMPLES = 10


class _Churn:
    """Keeps more pods than fit. Requests keep changing, so that no cache of them can fill up."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._draw = random.Random(1)
        self._serials = itertools.count()
        self._pods: list[Json] = []

    def step(self) -> None:
        serial = next(self._serials)
        memory = f"{self._draw.randint(1, 1024)}Mi"
        namespace, cores = self._draw.choice(_NAMESPACES), self._draw.randint(1, 4)
        pod = sides.pod(sides.ORSLOT, f"pod-{serial}", namespace, cores, memory)
        self._pods.append(self._api.create(pod))
        if serial % 20 == 0:
            with suppress(ApiError):  # The name is taken, so the creation fails after the webhook.
                self._api.create(pod)
        if len(self._pods) > _MOST_PODS:
            self._remove(self._pods.pop(self._draw.randrange(len(self._pods))))

    def _remove(self, pod: Json) -> None:
        """Half of the bound pods run and end first. The others go from whatever state they have."""
        if objects.node_of(self._api.refresh(pod)) and self._draw.random() < 0.5:
            kubelet.run(self._api, pod)
            kubelet.end(self._api, pod, exit_code=self._draw.randint(0, 1))
        self._api.delete(pod)


def run(settings: Settings) -> None:
    with ControlPlane(settings.folder) as plane:
        installation = Installation(plane)
        nodes = [objects.node(f"node-{i}", cpu=16, gpus=2) for i in range(10)]
        create_all(plane.api, nodes + [objects.make("Namespace", name) for name in _NAMESPACES])
        plane.api.create(objects.allocation("funded", initial=10**6, rate=1000))
        server = sides.orslot(installation)
        server.start()
        try:
            installation.set_webhooks(True)
            installation.start_scheduler()
            _soak(settings, plane.api, server, nodes)
        finally:
            server.kill()


def _soak(settings: Settings, api: Api, server: Server, nodes: list[Json]) -> None:
    churn, began, resident = _Churn(api), time.monotonic(), []
    for sample in range(1, _SAMPLES + 1):
        minutes = settings.minutes * sample / _SAMPLES
        while (now := time.monotonic()) < began + minutes * 60:
            churn.step()
            time.sleep(max(0, now + 1 / _PODS_A_SECOND - time.monotonic()))
        require(not audit.overbooked(nodes, api.list("Pod")), "a node is overbooked")
        binds = server.metric("orslot_grants_total")
        resident.append(megabytes(server.process.pid, "VmRSS"))
        report(f"resident after {minutes:g} min and {binds:,.0f} binds", resident[-1:], "MB")
    report("growth in the second half", [resident[-1] - resident[_SAMPLES // 2 - 1]], "MB")

    for namespace in _NAMESPACES:
        api.request("DELETE", path_of("Pod", namespace=namespace), {"gracePeriodSeconds": 0})
    held = ["tickets", "pods_waiting", "resource_allocated", "reserved", "reserved_nodes"]
    for gauge in held:
        wait_until(partial(_is_zero, server, gauge), f"orslot_{gauge} to return to 0")
    print(f"  with every pod deleted, these are 0: {', '.join(held)}")


def _is_zero(server: Server, gauge: str) -> bool:
    return server.metric(f"orslot_{gauge}") == 0
