"""How Cluster Autoscaler and Karpenter remove nodes, after their source.

Both pick a node whose pods may be moved and seem to fit elsewhere, taint it, evict its pods and
delete it. The real ones first wait for minutes. These act when a test calls them, and only then.

Not modelled: pending pods, disruption budgets, local storage, a duration in `do-not-disrupt`, and
Karpenter's swap of nodes for a cheaper one.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from fractions import Fraction
from typing import ClassVar

from deploy.local import Json
from deploy.local.api import ApiError, path_to
from deploy.local.audit import pod_requests, quantity
from deploy.local.objects import GPU, annotation, holds_room, name_of, node_of
from deploy.local.waiting import wait_until
from tests.e2e.harness.autoscaler import is_daemon
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.packing import Bin


class ScaleDown(ABC):
    """Removes only nodes that have the label `pool`. Pods may move to any node."""

    TAINT: ClassVar[str]
    ANNOTATION: ClassVar[str]  # By which a pod says whether it may be moved.
    ALLOWS: ClassVar[str]
    FORBIDS: ClassVar[str]

    def __init__(self, cluster: Cluster) -> None:
        self._api = cluster.api

    def remove_unneeded(self) -> list[str]:
        """Removes nodes until each that is left is needed, and returns their names."""
        removed = []
        while node := self._next_unneeded():
            self._remove(node)
            removed.append(name_of(node))
        return removed

    @abstractmethod
    def _may_go(self, node: Json, pods: list[Json]) -> bool:
        """Whether it would remove the node, given room for these pods of it elsewhere."""

    def _next_unneeded(self) -> Json | None:
        nodes = self._api.list("Node")
        pods = {name_of(node): list(filter(holds_room, self._pods_on(node))) for node in nodes}
        pooled = [node for node in nodes if "pool" in node["metadata"]["labels"]]
        for node in sorted(pooled, key=lambda node: len(pods[name_of(node)])):
            own = pods[name_of(node)]
            others = [Bin(other, pods[name_of(other)]) for other in nodes if other is not node]
            fit = all(is_daemon(pod) or any(room.take(pod) for room in others) for pod in own)
            if fit and self._may_go(node, own):
                return node
        return None

    def _pods_on(self, node: Json) -> list[Json]:
        return [pod for pod in self._api.list("Pod") if node_of(pod) == name_of(node)]

    def _remove(self, node: Json) -> None:
        taints = [*node["spec"].get("taints", []), {"key": self.TAINT, "effect": "NoSchedule"}]
        self._api.patch(node, {"spec": {"taints": taints}})
        wait_until(lambda: self._drain(node), f"{name_of(node)} to be drained")
        self._api.delete(node)
        for pod in self._pods_on(node):  # No controller collects the pods of a lost node here.
            with suppress(ApiError):
                self._api.delete(pod)

    def _drain(self, node: Json) -> bool:
        """Returns whether no pod was left to evict."""
        pods = [pod for pod in self._pods_on(node) if holds_room(pod) and not is_daemon(pod)]
        for pod in pods:
            metadata = {"name": name_of(pod)}
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
            try:
                self._api.request("POST", path_to(pod, "eviction"), eviction)
                self._api.delete(pod)  # The kubelet's part.
            except ApiError as error:
                if error.status != 404:
                    raise
        return not pods


class ClusterAutoscalerScaleDown(ScaleDown):
    """Takes a node that is at most half requested, unless a pod on it would not come back."""

    TAINT = "ToBeDeletedByClusterAutoscaler"
    ANNOTATION = "cluster-autoscaler.kubernetes.io/safe-to-evict"
    ALLOWS, FORBIDS = "true", "false"
    _THRESHOLD = Fraction(1, 2)
    _KNOWN_CONTROLLERS = ("Job", "ReplicaSet", "ReplicationController", "StatefulSet")

    def _may_go(self, node: Json, pods: list[Json]) -> bool:
        # A GPU node is judged by its GPUs alone, so one that advertises none is always idle.
        has_gpus = "cloud.google.com/gke-accelerator" in node["metadata"]["labels"]
        resources = [GPU] if has_gpus else ["cpu", "memory"]
        return all(map(self._may_move, pods)) and all(
            sum(pod_requests(pod["spec"]).get(resource, 0) for pod in pods)
            <= self._THRESHOLD * quantity(node["status"]["allocatable"].get(resource, 0))
            for resource in resources
        )

    def _may_move(self, pod: Json) -> bool:
        wish = annotation(pod, self.ANNOTATION)
        if is_daemon(pod) or wish == self.ALLOWS:
            return True
        return wish != self.FORBIDS and any(
            owner.get("controller") and owner["kind"] in self._KNOWN_CONTROLLERS
            for owner in pod["metadata"].get("ownerReferences", [])
        )


class KarpenterScaleDown(ScaleDown):
    """Consolidates a node however full it is, and whether or not its pods have a controller."""

    TAINT = "karpenter.sh/disrupted"
    ANNOTATION = "karpenter.sh/do-not-disrupt"
    ALLOWS, FORBIDS = "false", "true"

    def _may_go(self, node: Json, pods: list[Json]) -> bool:
        return all(annotation(pod, self.ANNOTATION) != self.FORBIDS for pod in pods)
