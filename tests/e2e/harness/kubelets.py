"""Kubelets that act by themselves, for a test that only types commands."""

import threading
from contextlib import suppress
from pathlib import Path

from deploy.local import Json, demo, kubelet
from deploy.local.api import ApiError, path_to
from deploy.local.control_plane import ControlPlane
from deploy.local.manifests import NAMESPACE
from deploy.local.objects import name_of, node_of
from tests.e2e.harness.local_pod import LocalPod, LocalService


class Kubelets:
    """orslot's own pods really run, on the node `home`. Other pods are only marked as running."""

    def __init__(self, plane: ControlPlane, folder: Path, home: str) -> None:
        self._plane = plane
        self._folder = folder
        self._home = home
        self._replicas: list[LocalPod] = []
        self._service: LocalService | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self) -> None:
        self._done.set()
        self._thread.join()
        for replica in self._replicas:
            replica.kill()
        if self._service:
            self._service.close()

    def _run(self) -> None:
        while not self._done.wait(0.3):
            for pod in self._plane.api.list("Pod"):
                with suppress(ApiError):  # It may have gone meanwhile.
                    if pod["metadata"]["namespace"] == NAMESPACE:
                        self._tend_replica(pod)
                    elif node_of(pod):
                        demo.play_kubelet(self._plane.api, pod)

    def _tend_replica(self, pod: Json) -> None:
        api = self._plane.api
        replica = next((each for each in self._replicas if name_of(each.pod) == name_of(pod)), None)
        if "deletionTimestamp" in pod["metadata"]:
            if replica:
                for process in replica.containers.values():
                    process.stop()
                self._replicas.remove(replica)
            api.delete(pod)
        elif not replica:
            if not self._service:
                service = api.get("Service", "orslot", NAMESPACE)
                self._service = LocalService(service, "webhook", self._replicas)
            binding = {"metadata": {"name": name_of(pod)}, "target": {"name": self._home}}
            api.request("POST", path_to(pod, "binding"), binding)
            self._replicas.append(LocalPod(self._plane, pod, self._folder))
        elif pod["status"]["phase"] == "Pending" and replica.passes_probes():
            kubelet.run(api, pod)
