"""Stand-ins for Cluster Autoscaler and Karpenter, after their source. scale_down.py removes nodes.

Both act on the pods that a kube-scheduler has called Unschedulable, so never on gated ones. They
drop those that seem to fit on a node that exists or is coming, and pack the rest into new nodes.
What takes the real ones minutes takes these a scan.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, Self

from deploy.local import Json, nodes, objects
from deploy.local.api import ApiError
from deploy.local.objects import GPU, GPU_TAINT, Strings, holds_room, name_of, node_of, uid_of
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.packing import Bin

_SECONDS_BETWEEN_SCANS = 0.15


@dataclass
class Pool:
    """Nodes of one kind, which have the label `pool`. A test may change the last two as it runs."""

    name: str
    cpu: int = 18
    gpus: int = 0
    tainted: bool = True  # If it has GPUs.
    in_stock: bool = True
    has_drivers: bool = True  # Until then its nodes are Ready without their GPUs.


class _Stage(Enum):
    ORDERED = auto()
    REGISTERED = auto()
    READY = auto()
    COMPLETE = auto()


@dataclass
class _Machine:
    pool: Pool
    template: Json
    stage: _Stage = _Stage.ORDERED


def is_unschedulable(pod: Json) -> bool:
    scheduled = objects.condition(pod, "PodScheduled") or {}
    leaving = "deletionTimestamp" in pod["metadata"]
    return scheduled.get("reason") == "Unschedulable" and not node_of(pod) and not leaving


def is_daemon(pod: Json) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", []))


class Autoscaler(ABC):
    """Scans inside a `with` block. Of the pools that would serve, it takes the first."""

    STARTUP_TAINT: ClassVar[Strings]
    READY_LABELS: ClassVar[Strings] = {}
    COMPLETE_LABELS: ClassVar[Strings] = {}

    def __init__(self, cluster: Cluster, pools: Sequence[Pool]) -> None:
        self.asked: list[str] = []  # The pools that it has tried, without repeats in a row.
        self._cluster = cluster
        self._api = cluster.api
        self._pools = pools
        self._machines: list[_Machine] = []
        self._seen: set[str] = set()
        self._scans = 0
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        self._running = self._thread.submit(self._run)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.shutdown()
        self._running.result()

    def sizes(self) -> dict[str, int]:
        """The nodes that it has ordered, for each pool that has any."""
        names = [machine.pool.name for machine in self._machines]
        return {name: names.count(name) for name in names}

    def watch_for(self, seconds: float) -> None:
        """Lets it scan for at least so long, for a test of what must not happen."""
        goal = self._scans + seconds / _SECONDS_BETWEEN_SCANS
        wait_until(lambda: self._scans > goal or self._running.done(), "scans", 30 + 5 * seconds)

    @abstractmethod
    def _labels(self, pool: Pool) -> Strings:
        """What the platform writes on the pool's nodes from the start."""

    def _helps(self, pod: Json) -> bool:
        preempting = "nominatedNodeName" in pod["status"]
        return is_unschedulable(pod) and not preempting and not is_daemon(pod)

    def _coming(self, machine: _Machine, pods: list[Json]) -> Bin:
        """The room that it expects on an incomplete node, which has these pods already."""
        return self._empty(machine.template)

    def _run(self) -> None:
        while not self._stopping.wait(_SECONDS_BETWEEN_SCANS):
            for machine in self._machines:
                self._advance(machine)
            self._order_for(self._pods_without_room())
            self._scans += 1

    def _pods_without_room(self) -> list[Json]:
        pods = self._api.list("Pod")

        def pods_on(node: Json) -> list[Json]:
            return [pod for pod in pods if holds_room(pod) and node_of(pod) == name_of(node)]

        coming = {name_of(m.template): m for m in self._machines if m.stage != _Stage.COMPLETE}
        bins = [Bin(n, pods_on(n)) for n in self._api.list("Node") if name_of(n) not in coming]
        bins += [self._coming(machine, pods_on(machine.template)) for machine in coming.values()]
        wanted = sorted(filter(self._helps, pods), key=lambda pod: -pod["spec"]["priority"])
        # Both let a batch gather, so a pod that is only shown for a moment is missed.
        earlier, self._seen = self._seen, set(map(uid_of, wanted))
        lasting = [pod for pod in wanted if uid_of(pod) in earlier]
        return [pod for pod in lasting if not any(room.take(pod) for room in bins)]

    def _order_for(self, pods: list[Json]) -> None:
        ordered: list[Bin] = []
        for pod in pods:
            if any(room.take(pod) for room in ordered):
                continue
            for pool in self._pools:
                template = self._template(pool)
                if not (room := self._empty(template)).take(pod):
                    continue
                if self.asked[-1:] != [pool.name]:
                    self.asked.append(pool.name)
                if pool.in_stock:
                    self._machines.append(_Machine(pool, template))
                    ordered.append(room)
                    break

    def _template(self, pool: Pool) -> Json:
        return objects.node(
            f"{pool.name}-{len(self._machines) + 1}",
            cpu=pool.cpu,
            gpus=pool.gpus,
            labels={"pool": pool.name, **self._labels(pool)},
            taints=[GPU_TAINT] if pool.gpus and pool.tainted else [],
        )

    def _empty(self, template: Json) -> Bin:
        """A new node has only its daemons."""
        room = Bin(template)
        for daemon_set in self._api.list("DaemonSet"):
            room.take(daemon_set["spec"]["template"])
        return room

    def _advance(self, machine: _Machine) -> None:
        node, pool = machine.template, machine.pool
        if machine.stage == _Stage.ORDERED:
            self._cluster.create(self._as_it_registers(machine))
            machine.stage = _Stage.REGISTERED
        elif machine.stage == _Stage.REGISTERED and self._lift_startup_taint(node):
            nodes.report_conditions(self._api, node, Ready="True")
            machine.stage = _Stage.READY
        elif machine.stage == _Stage.READY and pool.has_drivers and self._is_open(node):
            if pool.gpus:
                nodes.report_devices(self._api, node, GPU, present=pool.gpus, healthy=pool.gpus)
            self._api.patch(node, {"metadata": {"labels": dict(self.COMPLETE_LABELS)}})
            machine.stage = _Stage.COMPLETE

    def _is_open(self, node: Json) -> bool:
        return nodes.NOT_READY not in objects.taint_keys(self._api.refresh(node))

    def _as_it_registers(self, machine: _Machine) -> Json:
        template = machine.template
        node = objects.node(
            name_of(template),
            cpu=machine.pool.cpu,
            labels=template["metadata"]["labels"],
            taints=[*template["spec"]["taints"], dict(self.STARTUP_TAINT)],
        )
        node["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
        return node

    def _lift_startup_taint(self, template: Json) -> bool:
        """False if the node controller wrote the node meanwhile."""
        node = self._api.refresh(template)
        taints = [t for t in node["spec"]["taints"] if t["key"] != self.STARTUP_TAINT["key"]]
        version = node["metadata"]["resourceVersion"]
        metadata = {"resourceVersion": version, "labels": dict(self.READY_LABELS)}
        try:
            self._api.patch(node, {"metadata": metadata, "spec": {"taints": taints}})
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True


class ClusterAutoscaler(Autoscaler):
    """As on GKE. Only the cloud's label tells that a node is to have GPUs."""

    STARTUP_TAINT: ClassVar[Strings] = {
        "key": "startup-taint.cluster-autoscaler.kubernetes.io/network",
        "effect": "NoSchedule",
    }
    _EXPENDABLE_BELOW = -10

    def _labels(self, pool: Pool) -> Strings:
        accelerator = {"cloud.google.com/gke-accelerator": "nvidia-l4"} if pool.gpus else {}
        return {"cloud.google.com/gke-nodepool": pool.name, **accelerator}

    def _helps(self, pod: Json) -> bool:
        return super()._helps(pod) and pod["spec"]["priority"] >= self._EXPENDABLE_BELOW


class Karpenter(Autoscaler):
    """As on EKS. It labels a node as initialized once its devices are there."""

    STARTUP_TAINT: ClassVar[Strings] = {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}
    READY_LABELS: ClassVar[Strings] = {"karpenter.sh/registered": "true"}
    COMPLETE_LABELS: ClassVar[Strings] = {"karpenter.sh/initialized": "true"}

    def _labels(self, pool: Pool) -> Strings:
        count = {"karpenter.k8s.aws/instance-gpu-count": str(pool.gpus)} if pool.gpus else {}
        return {"karpenter.sh/nodepool": pool.name, **count}

    def _coming(self, machine: _Machine, pods: list[Json]) -> Bin:
        room = super()._coming(machine, pods)
        for pod in pods:
            if not is_daemon(pod):  # Those are counted already.
                room.hold(pod)
        return room
