"""Pods a second that fit at once, from the first creation to the last bind."""

import time
from collections import Counter
from operator import truediv

from deploy.local import Json, audit, objects
from deploy.local.api import Api, path_of
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.waiting import wait_until
from tests.bench import sides
from tests.bench.client import create_all
from tests.bench.measure import Settings, cpu_by_program, report, require

_NAMESPACE = "default"
_PODS = path_of("Pod", namespace=_NAMESPACE)
_SIDES = [sides.ALONE, sides.IDLE_PAIR, sides.ORSLOT]


def run(settings: Settings) -> None:
    with ControlPlane(settings.folder) as plane:
        installation = Installation(plane)
        nodes = [objects.node(f"node-{i}", cpu=32) for i in range(settings.scaled(5000))]
        few = settings.scaled(1000)
        create_all(plane.api, nodes[:few])
        _compare(settings, installation, nodes[:few])
        create_all(plane.api, nodes[few:])
        _compare(settings, installation, nodes)


def _compare(settings: Settings, installation: Installation, nodes: list[Json]) -> None:
    api, count = installation.plane.api, settings.scaled(2000)
    rates: dict[str, list[float]] = {side: [] for side in _SIDES}
    cpu = {side: Counter[str]() for side in _SIDES}
    for turn in range(settings.rounds):
        for side in _SIDES[turn % 3 :] + _SIDES[: turn % 3]:
            pods = [sides.pod(side, f"pod-{i}", _NAMESPACE, cpu=1) for i in range(count + 50)]
            with sides.scheduling(side, installation):
                _schedule(api, pods[count:])  # These wait for kube-scheduler to start.
                used, began = cpu_by_program(), time.perf_counter()
                _schedule(api, pods[:count])
                rates[side].append(count / (time.perf_counter() - began))
                cpu[side] += cpu_by_program() - used
            bound = api.list("Pod", _NAMESPACE)
            require(not audit.overbooked(nodes, bound), f"{side}: a node is overbooked")
            require(all(map(objects.requests_of, bound)), f"{side}: a pod has no resources")
            api.request("DELETE", _PODS, {"gracePeriodSeconds": 0})

    print(f"{len(nodes):,} nodes, {count:,} pods")
    for side in _SIDES:
        report(side, rates[side], "pods/s")
    for side in _SIDES[:2]:  # Round by round, since the machine's own speed drifts.
        report(f"orslot / {side}", list(map(truediv, rates[sides.ORSLOT], rates[side])))
    for side in _SIDES:
        each = (
            f"{name} {ms / count / settings.rounds:.2f}" for name, ms in cpu[side].most_common()
        )
        print(f"  processor ms a pod, {side}: {', '.join(each)}")


def _schedule(api: Api, pods: list[Json]) -> None:
    def all_are_bound() -> bool:
        return not api.request("GET", _PODS, fieldSelector="spec.nodeName=", limit="1")["items"]

    create_all(api, pods)
    wait_until(all_are_bound, "the pods to be bound", timeout=600)
