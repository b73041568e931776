"""What the operators' tests share: GPU nodes, younger work that wants them, and kubelets."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import yaml

from deploy.local import REPOSITORY, Json, kubelet, objects, workloads
from deploy.local.api import ApiError, path_to
from deploy.local.objects import GPU, GPU_MODEL, holds_room, name_of, node_of, shape, uid_of
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.operators.operator import is_leaving

H100_OR_A100 = [
    shape("h100", {GPU: 1}, nodeSelector={GPU_MODEL: "H100"}),
    shape("a100", {GPU: 2}, nodeSelector={GPU_MODEL: "A100"}),
]
_RIVALS = "role=rival"
_SECONDS_BETWEEN_ROUNDS = 0.05
_SECONDS_BETWEEN_STOPS = 0.3


def examples(name: str) -> list[Json]:
    text = (REPOSITORY / f"deploy/examples/operators/{name}.yaml").read_text()
    return list(yaml.safe_load_all(text))


def example(name: str) -> Json:
    (item,) = examples(name)
    return item


def shapes_of(pods: list[Json]) -> list[str]:
    """Of those that have a GPU."""
    return sorted(str(objects.shape_of(pod)) for pod in pods if GPU in objects.requests_of(pod))


class Stage:
    """The group is in the cluster's namespace. Its rivals are in another, or `beside` it."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.seen: set[str] = set()  # The uids of the group's pods, while kubelets run.
        self._others = cluster.add_namespace("others")
        self._rivals = 0
        cluster.add_node("plain")  # For launchers and heads, which do not tolerate the GPU taint.

    def add_gpus(self, name: str, model: str, gpus: int) -> None:
        self.cluster.add_node(name, cpu=32, memory="128Gi", gpus=gpus, labels={GPU_MODEL: model})

    def add_busy_gpus(self, name: str, model: str, gpus: int) -> Json:
        """Returns the pod that holds them all."""
        self.add_gpus(name, model, gpus)
        return self.cluster.submit(
            name, namespace=self._others, requests={GPU: gpus}, nodeName=name
        )

    def add_rivals(self, count: int = 2, node: str = "", *, beside: bool = False) -> None:
        """One-GPU Jobs. Returns once they wait."""
        selector = {"kubernetes.io/hostname": node} if node else {}
        namespace = self.cluster.namespace if beside else self._others
        waiting = partial(self.cluster.waiting, namespace, _RIVALS)
        before = len(waiting())
        for _ in range(count):
            self._rivals += 1
            pod = objects.pod(
                f"rival-{self._rivals}",
                workloads.ONE_GPU,
                namespace=namespace,
                labels={"role": "rival"},
                nodeSelector=selector,
            )
            self.cluster.create(workloads.job(pod))
        wait_until(lambda: len(waiting()) == before + count, "the rivals")

    def rivals_bound(self) -> list[Json]:
        return list(filter(holds_room, self.cluster.api.list("Pod", labels=_RIVALS)))

    def free(self, busy: Json) -> None:
        """Ends the pod, once younger work waits for its room too."""
        self.add_rivals(node=str(node_of(busy)))
        self.cluster.end(busy)

    def pass_through(self) -> None:
        """Runs a pod on an idle GPU, which shows that the queue has been offered that."""
        pod = self.cluster.submit("passing", workloads.ONE_GPU, namespace=self._others)
        self.cluster.end(self.cluster.wait_bound(pod))

    def lose_node(self, name: str) -> None:
        """Its pods go too, as the pod garbage collector would have it."""
        self.cluster.api.delete(self.cluster.api.get("Node", name))
        for pod in self.cluster.api.list("Pod", fields=f"spec.nodeName={name}"):
            with suppress(ApiError):
                kubelet.lose(self.cluster.api, pod)
                self.cluster.api.delete(pod)

    def whole(self, size: int, without: list[Json] | None = None) -> list[Json]:
        """Waits until the group has just so many pods, all running and none among `without`."""
        gone = set(map(uid_of, without or []))

        def found() -> list[Json]:
            pods = [
                pod
                for pod in self.cluster.pods(labels="role!=rival")
                if pod["status"]["phase"] != "Failed"
            ]
            states = [(name_of(pod), pod["status"]["phase"], is_leaving(pod)) for pod in pods]
            assert [state[1:] for state in states] == [("Running", False)] * size, states
            assert not gone & set(map(uid_of, pods))
            return pods

        return wait_until(found, "the group to be whole")

    @contextmanager
    def kubelets(self) -> Iterator[None]:
        """The group's pods start when bound. They stop one by one, so room frees piece by piece."""
        stopping = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self._run_kubelets, stopping)
            try:
                yield
            finally:
                stopping.set()
                running.result()

    def _run_kubelets(self, stopping: threading.Event) -> None:
        api, stops = self.cluster.api, dict[str, float]()
        while not stopping.wait(_SECONDS_BETWEEN_ROUNDS):
            pods = self.cluster.pods()
            self.seen |= set(map(uid_of, pods))
            for pod in filter(node_of, pods):
                with suppress(ApiError):  # It may have gone since the list.
                    if not is_leaving(pod):
                        if pod["status"]["phase"] == "Pending":
                            kubelet.run(api, pod)
                        continue
                    turn = max([time.monotonic(), *stops.values()]) + _SECONDS_BETWEEN_STOPS
                    if not holds_room(pod):
                        _remove(self.cluster, pod)
                    elif time.monotonic() >= stops.setdefault(uid_of(pod), turn):
                        kubelet.end(api, pod, exit_code=143 * (len(stops) % 2))


def _remove(cluster: Cluster, pod: Json) -> None:
    """Spares a successor of the same name."""
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid_of(pod)}}
    cluster.api.request("DELETE", path_to(pod), options)
