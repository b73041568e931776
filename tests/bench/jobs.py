"""Pods that a controller makes, from its object's creation to the last bind."""

import json
import time
from collections import Counter
from collections.abc import Callable
from operator import truediv

from deploy.local import Json, audit, objects, workloads
from deploy.local.api import Api, path_of
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.server import Server, exchange
from deploy.local.waiting import wait_until
from tests.bench import sides
from tests.bench.client import create_all
from tests.bench.measure import (
    Settings,
    cpu_by_program,
    megabytes,
    report,
    requests_by_kind,
    require,
    wait_until_quiet,
)

_NAMESPACE = "default"
_PODS = path_of("Pod", namespace=_NAMESPACE)


def group(settings: Settings) -> None:
    """One Job, all of whose workers start together."""
    count = settings.scaled(256)

    def job(side: str) -> list[Json]:
        pod = sides.pod(side, "train", _NAMESPACE, cpu=1)
        pod["metadata"]["annotations"]["orslot.io/workers"] = str(count)
        return [workloads.group_job(pod)]

    _compare(settings, [sides.ORSLOT], settings.scaled(100), count, job)


def one_pod_jobs(settings: Settings) -> None:
    count = settings.scaled(500)

    def jobs(side: str) -> list[Json]:
        return [workloads.job(sides.pod(side, f"job-{i}", _NAMESPACE, cpu=1)) for i in range(count)]

    _compare(settings, [sides.ORSLOT], settings.scaled(100), count, jobs)


def pinned(settings: Settings) -> None:
    count = settings.scaled(1000)

    def replicas(side: str) -> list[Json]:
        return [workloads.replica_set(sides.pod(side, "serve", _NAMESPACE, cpu=1), count)]

    _compare(settings, [sides.ORSLOT, sides.PINNED], settings.scaled(1000), count, replicas)


def waiting(settings: Settings) -> None:
    """orslot's memory while equal Jobs wait for the one node, until all have expected starts."""
    count = settings.scaled(2000)

    def job(i: int) -> Json:
        pod = sides.pod(sides.ORSLOT, f"job-{i}", _NAMESPACE, cpu=32)
        pod["metadata"]["annotations"]["orslot.io/duration"] = "1h"
        return workloads.job(pod)

    peaks = []
    for turn in range(settings.rounds):
        with ControlPlane(settings.folder / str(turn)) as plane:
            installation = Installation(plane)
            create_all(plane.api, [objects.node("node", cpu=32)])
            installation.set_webhooks(True)
            installation.start_scheduler()
            server = sides.orslot(installation)
            server.start()
            try:
                create_all(plane.api, [job(i) for i in range(count)])
                _wait_until_told(server, count - 1)
                peaks.append(megabytes(server.process.pid, "VmHWM"))
            finally:
                server.kill()
    print(f"{count:,} Jobs")
    report("peak resident memory", peaks, "MB")


def _wait_until_told(server: Server, count: int) -> None:
    def all_have_starts() -> bool:
        time.sleep(1)
        last = json.loads(exchange(server.ports.verbs, f"/status.json?offset={count - 1}")[1])
        return bool(last["queue"] and last["queue"][-1]["expectedStart"])

    wait_until(all_have_starts, "the expected starts", timeout=600)


def _compare(
    settings: Settings, ours: list[str], size: int, count: int, make: Callable[[str], list[Json]]
) -> None:
    all_sides = [sides.ALONE, *ours]
    seconds: dict[str, list[float]] = {side: [] for side in all_sides}
    costs: dict[str, dict[str, Counter[str]]] = {}
    nodes = [objects.node(f"node-{i}", cpu=32) for i in range(size)]
    with ControlPlane(settings.folder) as plane:
        installation, api = Installation(plane), plane.api
        create_all(api, nodes)
        for turn in range(settings.rounds):
            first = turn % len(all_sides)
            for side in all_sides[first:] + all_sides[:first]:
                items = make(side)
                with sides.scheduling(side, installation):
                    _start(api, [sides.pod(side, "first", _NAMESPACE, cpu=1)], 1)
                    asked = requests_by_kind(api)
                    wait_until_quiet()
                    used, began = cpu_by_program(), time.perf_counter()
                    _start(api, items, count + 1)
                    seconds[side].append(time.perf_counter() - began)
                    costs[side] = {
                        "processor ms": cpu_by_program() - used,
                        "requests": requests_by_kind(api) - asked,
                    }
                    require(not audit.overbooked(nodes, api.list("Pod", _NAMESPACE)), "overbooked")
                    _clear(api, items[0]["kind"])

    print(f"{size:,} nodes, {count:,} pods")
    for side in all_sides:
        report(side, seconds[side], "s")
    for side in ours:
        report(f"time {side}, over alone", list(map(truediv, seconds[side], seconds[sides.ALONE])))
        report(f"rate {side}, over alone", list(map(truediv, seconds[sides.ALONE], seconds[side])))
    for side in all_sides:
        for what, cost in costs[side].items():
            each = (f"{name} {n / count:.2f}" for name, n in cost.most_common() if n > count / 20)
            print(f"  {what} a pod in the last round, {side}: {', '.join(each)}")


def _start(api: Api, items: list[Json], pods: int) -> None:
    def all_are_bound() -> bool:
        page = api.request("GET", _PODS, limit="1")
        if len(page["items"]) + page["metadata"].get("remainingItemCount", 0) < pods:
            return False
        return not api.request("GET", _PODS, fieldSelector="spec.nodeName=", limit="1")["items"]

    create_all(api, items)
    wait_until(all_are_bound, "the pods to be bound", timeout=600)


def _clear(api: Api, kind: str) -> None:
    api.request("DELETE", path_of(kind, namespace=_NAMESPACE), {"propagationPolicy": "Background"})

    def all_have_gone() -> bool:
        return not api.request("DELETE", _PODS, {"gracePeriodSeconds": 0})["items"]

    wait_until(all_have_gone, "the pods to go", timeout=600)
