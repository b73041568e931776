"""The cluster as its administrator sees it."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from deploy.local import REPOSITORY, Json, LocalError, binaries
from deploy.local.api import Api, path_to
from deploy.local.manifests import NAMESPACE
from deploy.local.objects import name_of
from deploy.local.waiting import wait_until
from tests.node.control_plane import NODE, PORT
from tests.node.network import HOST
from tests.node.pki import REGISTRY

T = TypeVar("T")


def wait(condition: Callable[[], T | None], what: str, timeout: float = 300) -> T:
    """Waits as long as an emulated node may need, and polls slowly to leave it the processor."""

    def unhurried() -> T | None:
        value = None
        try:
            value = condition()
        finally:
            if not value:
                time.sleep(0.4)
        return value

    return wait_until(unhurried, what, timeout)


class Cluster:
    """A client of the cluster whose files are in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._kubeconfig = folder / "admin.kubeconfig"
        token = json.loads(self._kubeconfig.read_text())["users"][0]["user"]["token"]
        self.api = Api(PORT, folder / "pki/ca.crt", token)

    def shell(self, script: str) -> str:
        """Runs commands in the repository, where the manual's registry is this cluster's."""
        hosts = self.folder / "hosts"
        hosts.write_text(f"127.0.0.1 localhost\n{HOST} {REGISTRY}\n")
        tools = [str(binaries.find(name).parent) for name in ("helm", "kubectl")]
        env = os.environ | {
            "PATH": os.pathsep.join([*tools, os.environ["PATH"]]),
            "KUBECONFIG": str(self._kubeconfig),
            "KUBECACHEDIR": str(self.folder / "client-cache"),
            "SSL_CERT_FILE": str(self.api.authority),
        }
        result = subprocess.run(
            ["unshare", "--mount", "bash", "-ec", f'mount --bind "$0" /etc/hosts\n{script}', hosts],
            cwd=REPOSITORY,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if result.returncode != 0:
            raise LocalError(f"{script}\nexited with {result.returncode}:\n{result.stderr}")
        return result.stdout

    def node(self) -> Json:
        return self.api.get("Node", NODE)

    def edit_node(self, patch: Json) -> None:
        self.api.patch(self.node(), patch)

    def output(self, pod: Json, container: str = "") -> str:
        """What the container has printed, fetched from the kubelet."""
        return str(self.api.request("GET", path_to(pod, "log"), container=container)["message"])

    def delete_gracefully(self, pod: Json) -> None:
        self.api.request("DELETE", path_to(pod))

    def replicas(self) -> list[Json]:
        pods = self.api.list("Pod", NAMESPACE, "app.kubernetes.io/name=orslot,!job-name")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def leader(self) -> Json:
        """Waits until both Leases are held, and returns the replica that holds orslot's."""

        def holder() -> Json:
            replicas = {name_of(pod): pod for pod in self.replicas()}
            holders = {
                name_of(lease): replicas[lease["spec"]["holderIdentity"].rpartition("_")[0]]
                for lease in self.api.list("Lease", NAMESPACE)
            }
            return holders["orslot-kube-scheduler"] and holders["orslot"]

        return wait(holder, "a replica to lead")

    def describe(self) -> str:
        """The pods, the latest events and orslot's logs, for a failed test's report."""
        return self.shell(f"""
            kubectl get pods --all-namespaces
            kubectl get events --all-namespaces --sort-by .lastTimestamp | tail -n 40
            kubectl logs --namespace {NAMESPACE} --selector app.kubernetes.io/name=orslot \\
              --prefix --tail 30 || true
        """)
