"""etcd, the API server, the controllers and kube-scheduler, as child processes."""

import json
import os
import secrets
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from deploy.local import Json, binaries
from deploy.local.api import Api, ApiError, path_of
from deploy.local.certificates import Authority
from deploy.local.process import Process, free_port

CONTROLLERS = [
    "clusterrole-aggregation",  # Fills in the `edit` role.
    "daemonset",
    "deployment",
    "disruption",
    "garbagecollector",
    "job",
    "nodelifecycle",  # Keeps the taints that stand for a node's conditions.
    "replicaset",
    "resource-claim-controller",  # Makes claims of templates, and frees them.
    "resourcequota",
    "serviceaccount",
    "statefulset",
]
# What managed clusters add to the default admission plugins.
MANAGED_PLUGINS = ("ExtendedResourceToleration",)
# Alpha in 1.34. The tests of shared and tainted devices need them.
_DEVICE_GATES = ["DRAConsumableCapacity", "DRADeviceTaints"]
# With those, all that 1.34 has of the gates that are on by default by 1.37.
_LATER_GATES = [
    "ClearingNominatedNodeNameAfterBinding",
    "ContainerRestartRules",
    "DRADeviceBindingConditions",
    "DRAExtendedResource",
    "DRAPartitionableDevices",
    "NominatedNodeNameForExpectation",
    "PodTopologyLabelsAdmission",
    "ResourceHealthStatus",
]


def has_dra() -> bool:
    """Whether the release has Dynamic Resource Allocation."""
    return not (binaries.chosen_version() or "").startswith("1.33.")


def is_next() -> bool:
    """Whether the cluster stands for the releases after 1.34."""
    return os.environ.get("ORSLOT_KUBERNETES") == "next"


def _feature_gates() -> list[str]:
    gates = _DEVICE_GATES + (_LATER_GATES if is_next() else [])
    return ["--feature-gates=" + ",".join(f"{gate}=true" for gate in gates)] if has_dra() else []


class ControlPlane:
    """Runs inside a `with` block, and keeps its state and logs in `folder`."""

    def __init__(
        self,
        folder: Path,
        extra_plugins: Sequence[str] = MANAGED_PLUGINS,
        extra_controllers: Sequence[str] = (),
    ) -> None:
        self._controller_names = [*CONTROLLERS, *extra_controllers]
        self.folder = folder
        self._extra_plugins = extra_plugins
        self.authority = Authority(folder / "pki")
        self.serving = self.authority.issue("localhost")
        self._signing = self.authority.issue("service-accounts")
        self.api = Api(free_port(), self.authority.certificate, secrets.token_hex())
        self.kubeconfig = self.api.write_kubeconfig(folder / "kubeconfig")
        self._running = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._etcd_url = self._start_etcd()
            self._start_api_server()
            self._controllers = self._start(
                "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig}",
                f"--controllers={','.join(self._controller_names)}",
                "--secure-port=0",
                "--leader-elect=false",
                "--use-service-account-credentials",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
                "--node-monitor-grace-period=720h",  # No kubelet sends heartbeats.
                *_feature_gates(),
            )
            # Until a namespace has its default account, its pods are refused.
            self._controllers.wait_until_ready(lambda: self.api.list("ServiceAccount", "default"))
        except BaseException:
            self._running.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @contextmanager
    def controllers_paused(self) -> Iterator[None]:
        """No controller acts inside this block, not even the garbage collector."""
        os.kill(self._controllers.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self._controllers.pid, signal.SIGCONT)

    def restart_api_server(self) -> None:
        """kill -9, then a fresh start on the same store."""
        self._api_server.kill()
        self._start_api_server()

    def start_scheduler(self, name: str, **settings: object) -> Process:
        """Starts a kube-scheduler. `settings` are fields of its KubeSchedulerConfiguration."""
        config: Json = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [{"schedulerName": name}],
            **settings,
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
        }
        path = self.folder / f"kube-scheduler-{name}.json"
        path.write_text(json.dumps(config))
        return self._start(
            "kube-scheduler",
            f"--config={path}",
            "--secure-port=0",
            *_feature_gates(),
            log=path.stem,
        )

    def as_service_account(self, namespace: str, name: str) -> Api:
        path = path_of("ServiceAccount", name, namespace, "token")
        reply = self.api.request("POST", path, {"spec": {"expirationSeconds": 30 * 24 * 3600}})
        return Api(self.api.port, self.api.authority, reply["status"]["token"])

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return self.run_client(binaries.find("kubectl"), *arguments, stdin=stdin)

    def run_client(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs a program that finds its cluster through KUBECONFIG, and may call kubectl."""
        env = os.environ | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "client-cache"),
            "PATH": f"{binaries.find('kubectl').parent}{os.pathsep}{os.environ['PATH']}",
        }
        return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)

    def _start(self, program: str, *flags: str, log: str = "") -> Process:
        process = Process([binaries.find(program), *flags], self.folder / f"{log or program}.log")
        self._running.callback(process.kill)
        return process

    def _start_etcd(self) -> str:
        # With client certificates, other users of this machine cannot read or write the store.
        url, peer_url = f"https://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            f"--cert-file={self.serving.certificate}",
            f"--key-file={self.serving.key}",
            f"--trusted-ca-file={self.authority.certificate}",
            "--client-cert-auth",
            "--unsafe-no-fsync",
            "--heartbeat-interval=10",
            "--election-timeout=100",
        )
        return url

    def _start_api_server(self) -> None:
        tokens = self.folder / "tokens.csv"
        tokens.touch(mode=0o600)
        tokens.write_text(f"{self.api.token},admin,admin,system:masters\n")
        self._api_server = self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--etcd-cafile={self.authority.certificate}",
            f"--etcd-certfile={self.serving.certificate}",
            f"--etcd-keyfile={self.serving.key}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.api.port}",
            "--endpoint-reconciler-type=none",
            # The API server dials a webhook at its Service's address, so those are loopback too.
            "--service-cluster-ip-range=127.77.0.0/16",
            f"--tls-cert-file={self.serving.certificate}",
            f"--tls-private-key-file={self.serving.key}",
            f"--client-ca-file={self.authority.certificate}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={self._signing.certificate}",
            f"--service-account-signing-key-file={self._signing.key}",
            f"--enable-admission-plugins={','.join(self._extra_plugins)}",
            *_feature_gates(),
            # With DRADeviceTaints, kube-scheduler waits for its DeviceTaintRules.
            *(["--runtime-config=resource.k8s.io/v1alpha3=true"] if has_dra() else []),
        )
        self._api_server.wait_until_ready(self._is_ready)

    def _is_ready(self) -> bool:
        try:
            self.api.request("GET", "/readyz")
            self.api.get("Namespace", "default")
        except (OSError, ApiError):
            return False
        return True
