"""A cluster whose GPUs are lent out, for tests of who is evicted."""

import time
from typing import Any

from deploy.local import Json, objects, workloads
from deploy.local.objects import GPU, name_of, node_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.volumes import ZONE


def on(node: str) -> Json:
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


class Lent:
    """The test's namespace borrows, and the namespace `owner` has the guarantee."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.owner = cluster.add_namespace("owner")

    def build(self, nodes: int, gpus: int, guaranteed: Json, **options: Any) -> None:
        """Nodes n1, n2 and so on, each in a zone of its name."""
        for name in (f"n{i + 1}" for i in range(nodes)):
            self.cluster.add_node(name, gpus=gpus, labels={ZONE: name}, **options)
        self.cluster.create(objects.allocation(self.owner, guaranteed=guaranteed))

    def borrow(
        self, name: str, pods: int = 1, job: Json | None = None, **options: Any
    ) -> list[Json]:
        """Returns the running pods of a Job. Each has a GPU, unless `options` has a request."""
        pod = objects.pod(name, **{"request": ONE_GPU, **options})
        self.cluster.create(workloads.indexed_job(pod, pods, backoffLimit=0, **(job or {})))
        return [self.cluster.run(each) for each in self.bound(name, pods)]

    def compete(self, gpus: int = 1, **options: Any) -> None:
        """A Job that waits for any room that frees."""
        request = [objects.shape("gpu", {GPU: gpus})]
        self.cluster.create(workloads.job(objects.pod("rival", request, **options)))
        self.cluster.one_waiting("rival")

    def claim(self, pods: int = 1, **options: Any) -> Json:
        """The owner's Job, "own"."""
        pod = objects.pod("own", **{"request": ONE_GPU, "namespace": self.owner, **options})
        if pods > 1:
            pod["metadata"]["annotations"]["orslot.io/workers"] = str(pods)
        return self.cluster.create(workloads.indexed_job(pod, pods))

    def bound(self, name: str, pods: int = 1, namespace: str = "") -> list[Json]:
        def found() -> list[Json]:
            bound = self.cluster.bound(namespace, f"app={name}")
            live = [pod for pod in bound if "deletionTimestamp" not in pod["metadata"]]
            return live if len(live) == pods else []

        return wait_until(found, f"{pods} bound pods of {name}")

    def victims(self, count: int) -> list[Json]:
        """Waits until exactly so many have been told to stop."""
        wait_until(lambda: len(self.cluster.evicted()) == count, f"{count} victims")
        return [self.cluster.pod(name) for name in self.cluster.evicted()]

    def end(self, victims: list[Json], exit_code: int = 143) -> None:
        for pod in victims:
            self.cluster.delete(self.cluster.end(pod, exit_code))

    def owner_starts(self, pods: int = 1) -> list[str | None]:
        """Returns its nodes. Nobody more may have been evicted."""
        bound = self.bound("own", pods, self.owner)
        assert self.cluster.evicted() == []
        return sorted(map(node_of, bound), key=str)

    def why_owner_waits(self, words: str = "") -> Json:
        def said() -> Json | None:
            reason = objects.why_waiting(self.cluster.waiting(self.owner)[0])
            return reason if reason and words in reason["message"] else None

        return wait_until(said, f"the owner to wait for {words}")


def apps(pods: list[Json]) -> list[str]:
    return sorted(pod["metadata"]["labels"].get("app", name_of(pod)) for pod in pods)


def next_second() -> None:
    """Start times are in whole seconds, so a pod that starts after this is the younger."""
    began = int(time.time())
    wait_until(lambda: time.time() > began + 1)
