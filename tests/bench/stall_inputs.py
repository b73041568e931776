"""The largest legal inputs of one tenant, or of an administrator, as events on the watches."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from deploy.local import Json, objects
from deploy.local.objects import GPU, shape
from tests.bench import generated
from tests.bench.client import encode

_NAMESPACE = "greedy"
_HOSTNAME = "kubernetes.io/hostname"
_HALF = {GPU: 4}  # Of a node that has any.


@dataclass(frozen=True)
class Step:
    what: str
    kind: str
    items: list[Json]
    logged: str = ""  # What orslot's log must come to say, to show that it did the work.


def _stamp(seconds: float = 0) -> str:
    return f"{datetime.now(UTC) + timedelta(seconds=seconds):%FT%TZ}"


def _stored(item: Json) -> Json:
    name = objects.name_of(item)
    item["metadata"] |= {"uid": name, "resourceVersion": "2", "creationTimestamp": _stamp()}
    return item


def _of_job(name: str, request: object, job: str, **fields: object) -> Json:
    pod = _stored(objects.pod(name, request, namespace=_NAMESPACE, labels={"app": name}))
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job, "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    pod["spec"] |= {"schedulerName": "orslot", **fields}
    return pod


def _running(name: str, node: int, resources: Json, job: str = "", **granted: object) -> Json:
    pod = _of_job(name, [shape("s", resources)], job or name, nodeName=generated.node_name(node))
    pod["spec"]["containers"] = [objects.container("main", resources)]
    grant = {"v": 1, "uid": name, "shape": "s", "at": _stamp(), "resources": resources} | granted
    pod["metadata"]["annotations"][objects.GRANT] = encode(grant).decode()
    ready = [{"type": "Ready", "status": "True"}]
    pod["status"] = {"phase": "Running", "startTime": _stamp(), "conditions": ready}
    return pod


def _waiting(name: str, request: list[Json], job: str, workers: int = 0, priority: int = 0) -> Json:
    pod = _of_job(name, request, job, priority=priority, schedulingGates=[{"name": objects.GATE}])
    pod["spec"]["containers"] = [objects.container("main", request[0]["resources"])]
    counts = [1] + [0] * (len(request) - 1)
    state = {"v": 1, "since": _stamp(), "id": name, "counts": counts}
    pod["metadata"]["annotations"][objects.STATE] = encode(state).decode()
    if workers:
        pod["metadata"]["annotations"]["orslot.io/workers"] = str(workers)
    return pod


def _fill_gpus(nodes: int, **granted: object) -> Step:
    halves = [node for node in range(nodes) if node % 4 < 2 for _ in range(2)]
    pods = [_running(f"low-{i}", node, _HALF, "", **granted) for i, node in enumerate(halves)]
    return Step(f"{len(pods):,} pods take every GPU", "pods", pods)


def _budgets(apps: list[str], what: str) -> Step:
    def budget(app: str) -> Json:
        spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}}
        status = {"disruptionsAllowed": 1, "currentHealthy": 1, "expectedPods": 1}
        return _stored(
            objects.make("PodDisruptionBudget", app, _NAMESPACE, spec=spec, status=status)
        )

    return Step(what, "poddisruptionbudgets", [budget(app) for app in apps])


def _urgent() -> Step:
    request = [shape("whole", {GPU: 8})]
    pods = [_waiting(f"urgent-{i}", request, f"urgent-{i}", priority=100) for i in range(3)]
    return Step("3 urgent pods evict", "pods", pods, "(Preempted)")


def a_budget_each(nodes: int) -> Iterator[Step]:
    yield (filled := _fill_gpus(nodes))
    yield _budgets([objects.name_of(pod) for pod in filled.items], "each gets a disruption budget")
    yield _urgent()


def idle_budgets(nodes: int) -> Iterator[Step]:
    yield _budgets([f"none-{i}" for i in range(4 * nodes)], f"{4 * nodes:,} budgets select no pod")
    yield _fill_gpus(nodes)
    yield _urgent()


def named_nodes(nodes: int) -> Iterator[Step]:
    """The first hundred teams have all the running pods."""

    def team(i: int, gpus: int, **dates: str) -> Json:
        rule = {"nodeSelector": {_HOSTNAME: generated.node_name(4 * i)}, "resources": {GPU: gpus}}
        return _stored(objects.allocation(f"team-{i}", guaranteed=[rule | dates]))

    teams = range(nodes // 5)
    yield Step(f"{len(teams):,} Allocations name nodes", "allocations", [team(i, 8) for i in teams])
    yield Step("40 of them are edited", "allocations", [team(i, 4) for i in teams[:40]])
    yield Step("a node joins", "nodes", [_stored(generated.node(nodes))])
    yield Step("a dated rule begins", "allocations", [team(0, 8, start=_stamp(2))])


def shared_namespaces(nodes: int) -> Iterator[Step]:
    names = [f"shared-{i}" for i in range(64)]
    teams = [_stored(objects.allocation(f"a-{i}", namespaces=names)) for i in range(nodes // 5)]
    yield Step(f"{len(teams):,} Allocations share 64 namespaces", "allocations", teams)


def urgent_group(nodes: int) -> Iterator[Step]:
    size = 2 * nodes // 5
    yield _fill_gpus(nodes)
    members = [_waiting(f"w-{i}", [shape("half", _HALF)], "w", size, 100) for i in range(size)]
    yield Step(f"an urgent group of {size:,} evicts", "pods", members, "(Preempted)")


def urgent_range(nodes: int) -> Iterator[Step]:
    yield _fill_gpus(nodes)
    request = [shape("half", _HALF, workers={"min": 2, "max": nodes // 5})]
    pod = _waiting("w-0", request, "w", priority=100)
    yield Step(
        f"an urgent range of up to {nodes // 5:,} workers evicts", "pods", [pod], "(Preempted)"
    )


def group_that_weighs_waiting(nodes: int) -> Iterator[Step]:
    size = 2 * nodes // 5
    yield _fill_gpus(nodes, duration="1h")
    request = [
        shape("gpu", _HALF, duration="1h", speed=1),
        shape("cpu", {"cpu": 1}, duration="99h"),
    ]
    members = [_waiting(f"w-{i}", request, "w", size) for i in range(size)]
    yield Step(f"a group of {size:,} holds out for a faster shape", "pods", members, "waits (")


def time_limit(nodes: int) -> Iterator[Step]:
    size = 2 * nodes
    members = [
        _running(f"w-{i}", i % nodes, {"cpu": "1m"}, "w", workers=size, limit="2s")
        for i in range(size)
    ]
    for member in members:
        member["metadata"]["annotations"]["orslot.io/workers"] = str(size)
    yield Step(f"a group of {size:,} runs into its limit", "pods", members, "time limit of")
    for member in members:
        member["status"]["phase"] = "Failed"
    yield Step("it ends, and enters the history", "pods", members, '"reason"')


def maintenance(nodes: int) -> Iterator[Step]:
    hours = (3600 * i + 2 for i in itertools.count())
    intervals = ",".join(f"{_stamp(next(hours))}/{_stamp(next(hours))}" for _ in range(256))
    booked = [_stored(generated.node(i)) for i in range(nodes // 5)]
    for node in booked:
        node["metadata"]["annotations"]["orslot.io/unavailable"] = intervals
    what = f"{len(booked):,} nodes get 256 maintenances, and one begins"
    yield Step(what, "nodes", booked, "maintenance has begun")


def anti_affinities(nodes: int) -> Iterator[Step]:
    pods = [
        _waiting(f"apart-{i}", [shape("one", {"cpu": 1})], "apart", 2 * nodes // 5)
        for i in range(2 * nodes // 5)
    ]
    for pod in pods:
        pod["metadata"]["labels"] = {"app": "apart"}
        pod["spec"]["affinity"] = objects.apart_from({"app": "apart"})
    yield Step(f"a group of {len(pods):,} keeps its members apart", "pods", pods, "has a ticket")


INPUTS: list[Callable[[int], Iterator[Step]]] = [
    a_budget_each,
    idle_budgets,
    named_nodes,
    shared_namespaces,
    urgent_group,
    urgent_range,
    group_that_weighs_waiting,
    time_limit,
    maintenance,
    anti_affinities,
]
