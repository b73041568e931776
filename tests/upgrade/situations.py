"""Pods in every situation that an upgrade can find, for tests/e2e/test_upgrade.py to carry on from.

Each situation has a pool of nodes to itself. The files in stored/ hold what these functions made,
so rename nothing here.
"""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from deploy.local import Json, objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, shape, topology
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU, ONE_GPU, group_job, worker
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.proxy import Fault, FaultProxy

A_SECOND = 3600  # As a rate or a price: a credit a second.
CONFIG = {
    "prices": [
        {"nodeSelector": {"pool": "metered"}, "resources": {"cpu": A_SECOND}},
        {"resources": {"cpu": 0, GPU: 0}},
    ]
}
TAINT = {"key": "spare", "effect": "NoSchedule"}
TOLERATION = {"key": "spare", "operator": "Exists"}


def stage(cluster: Cluster, proxy: FaultProxy) -> list[Fault]:
    """orslot must run with CONFIG, through `proxy`. Returns the writes that it is now stuck in."""
    _balances(cluster)
    _shapes(cluster)
    _groups(cluster)
    _cards(cluster)
    _sockets(cluster)
    _flexible_job(cluster, "flexible")
    _finish_a_run(cluster)
    return [_half_replaced(cluster, proxy), _ticketed(cluster, proxy)]


def add_node(cluster: Cluster, pool: str, suffix: str = "", **options: Any) -> None:
    labels = {"pool": pool, **options.pop("labels", {})}
    # Not every release tolerates the GPU taint.
    cluster.add_node(pool + suffix, labels=labels, **{"taints": [], **options})
    # Until orslot has seen the node, it would refuse the pool's pods.
    probe = objects.pod("probe", [shape("any", {"cpu": 0}, tolerations=[TOLERATION])])
    wait_until(lambda: accepts(cluster, in_pool(pool, probe)), "orslot to see the node")


def accepts(cluster: Cluster, pod: Json) -> bool:
    with suppress(ApiError):
        return bool(cluster.create(pod, dry_run=True))
    return False


def in_pool(pool: str, pod: Json) -> Json:
    return pod | {"spec": pod["spec"] | {"nodeSelector": {"pool": pool}}}


def part_of_a_card(name: str, part: float) -> Json:
    return in_pool("cards", objects.pod(name, [shape("part", {GPU: part})]))


def ring_member(name: str) -> Json:
    return in_pool("groups", worker(name, ONE_GPU, 2, group="ring"))


def _run(cluster: Cluster, pod: Json) -> None:
    cluster.run(cluster.create(pod))


def _hold(cluster: Cluster, pod: Json, reason: str = "Capacity") -> None:
    cluster.wait_reason(cluster.create(pod), reason)


def _balances(cluster: Cluster) -> None:
    def metered(name: str, cores: int, duration: str) -> Json:
        request = [shape("cpu", {"cpu": cores}, duration=duration)]
        return in_pool("metered", objects.pod(name, request))

    add_node(cluster, "metered")
    top_ups = [{"id": "first", "credits": 500}]
    allocation = cluster.create(
        objects.allocation(cluster.namespace, initial=20_000, rate=3 * A_SECOND, topUps=top_ups)
    )
    wait_until(lambda: cluster.api.refresh(allocation)["status"], "the first balance")
    _run(cluster, metered("metered", 1, "1h"))
    _run(cluster, metered("finished", 2, "1h"))
    _hold(cluster, metered("needs-credits", 1, "10h"), "Balance")


def _finish_a_run(cluster: Cluster) -> None:
    """Its timestamps must differ, or to charge it again would cost nothing."""
    started = datetime.fromisoformat(cluster.pod("finished")["status"]["startTime"]).timestamp()
    wait_until(lambda: time.time() >= started + 1, "a new second")
    cluster.end("finished")

    def is_paid() -> bool:
        status = cluster.api.get("Allocation", cluster.namespace)["status"]
        return bool(status["used"] > 0 and status["reserved"] <= A_SECOND)

    wait_until(is_paid, "the charge to be saved")


def _shapes(cluster: Cluster) -> None:
    """The waiting pod's own image and memory are now only in orslot.io/state."""
    add_node(cluster, "fast", cpu=4)
    add_node(cluster, "slow", cpu=8, taints=[TAINT])
    request = [
        shape("fast", {"cpu": 4, "memory": "2Gi"}, nodeSelector={"pool": "fast"}, image="a/fast"),
        shape("slow", {"cpu": 8}, nodeSelector={"pool": "slow"}, tolerations=[TOLERATION]),
    ]
    _run(cluster, objects.pod("on-fast", request))
    _run(cluster, objects.pod("on-slow", request))
    _hold(cluster, objects.pod("needs-cores", request, requests={"memory": "1Gi"}))


def _groups(cluster: Cluster) -> None:
    add_node(cluster, "groups", gpus=3)
    for member in cluster.create_all([ring_member("ring-0"), ring_member("ring-1")]):
        cluster.run(member)
    cluster.create(group_job(in_pool("groups", worker("train", ONE_GPU, 2)), backoffLimit=0))
    wait_until(lambda: len(cluster.waiting(labels="app=train")) == 2, "the group to wait")


def _cards(cluster: Cluster) -> None:
    add_node(cluster, "cards", shared_gpus=2)
    _run(cluster, part_of_a_card("three-quarters", 0.75))
    _run(cluster, part_of_a_card("half", 0.5))
    _hold(cluster, part_of_a_card("needs-a-card", 0.6))


def _sockets(cluster: Cluster) -> None:
    """By amounts alone, these waiting pods would fit. Only `sockets` and `wholeNode` say no."""

    def whole(level: str) -> Json:
        held = {"type": level, "count": 1, "with": [{"type": "core", "count": 2}]}
        slot = {"type": "slot", "count": 1, "label": level, "with": [held]}
        return in_pool(level, objects.pod(f"whole-{level}", {"version": 1, "resources": [slot]}))

    ten = {"within": "socket", "slots": [shape("ten", {"cpu": 10})]}
    add_node(cluster, "socket", cpu=54, annotations=topology(*[{"cpu": "18"}] * 3))
    add_node(cluster, "node")
    _run(cluster, whole("socket"))
    _run(cluster, whole("node"))
    for name in ["ten-0", "ten-1"]:
        _run(cluster, in_pool("socket", objects.pod(name, ten)))
    _hold(cluster, in_pool("socket", objects.pod("needs-a-socket", ten)))
    _hold(cluster, in_pool("node", objects.pod("needs-the-node", [shape("nothing", {"cpu": 0})])))


def _flexible_job(cluster: Cluster, name: str) -> None:
    """Its pod is written for a GPU, and is replaced when the pool gets a node without one."""
    add_node(cluster, name, "-gpu", cpu=8, gpus=1, unschedulable=True)
    cluster.create(workloads.job(in_pool(name, objects.pod(name, GPU_OR_CPU)), backoffLimit=0))
    cluster.one_waiting(name)


def _half_replaced(cluster: Cluster, proxy: FaultProxy) -> Fault:
    _flexible_job(cluster, "marked")
    deletion = proxy.on("DELETE", "/pods/marked-", times=None).pause_before()
    add_node(cluster, "marked", "-cpu", cpu=10)
    deletion.wait()
    return deletion


def _ticketed(cluster: Cluster, proxy: FaultProxy) -> Fault:
    add_node(cluster, "ticket", shared_gpus=1, taints=[TAINT])
    request = [shape("card", {GPU: 1}, nodeSelector={"pool": "ticket"}, tolerations=[TOLERATION])]
    binding = proxy.on("POST", "/ticketed/binding$", times=None).pause_before()
    cluster.submit("ticketed", request)
    binding.wait()
    _hold(cluster, objects.pod("behind-the-ticket", request))
    return binding
