"""Runs a real operator from the folder that ORSLOT_OPERATORS names.

That folder has one for each of jobset, leaderworkerset, kuberay, mpi and trainer. Each holds the
operator's binary as `manager`, and its CRDs and webhook configurations as `manifests/*.yaml`. The
MPI Operator listens on port 8080 of all addresses, so change that to loopback before you build it.
"""

import base64
import json
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from deploy.local import Json
from deploy.local.api import ApiError
from deploy.local.objects import name_of
from deploy.local.process import Process, free_port
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.operators.kinds import Kind


@dataclass(frozen=True)
class Program:
    name: str  # Of its folder.
    flags: Sequence[str] = ()
    config: Json | None = None  # For one with webhooks. Its listeners are added to this.
    names_certificates: bool = False  # Its configuration does, and TMPDIR is not enough.

    @property
    def folder(self) -> Path:
        return Path(os.environ.get("ORSLOT_OPERATORS", os.devnull)) / self.name

    @property
    def is_there(self) -> bool:
        return self.folder.is_dir()


@contextmanager
def run_program(cluster: Cluster, program: Program) -> Iterator[None]:
    manifests = _manifests_in(program.folder / "manifests")
    with ExitStack() as running:
        for item in manifests:
            if item["kind"] == "CustomResourceDefinition":
                kind = _kind_of(item)
                kind.install(cluster, item)
                running.callback(_remove_finalizers, cluster, kind)
        scratch = Path(running.enter_context(tempfile.TemporaryDirectory()))
        port = free_port()
        flags = [*program.flags, *_configure(cluster, program, scratch, port)]
        kubeconfig = cluster.api.write_kubeconfig(scratch / "kubeconfig")
        env = {"KUBECONFIG": str(kubeconfig), "TMPDIR": str(scratch)}
        process = Process(
            [program.folder / "manager", *flags], scratch / f"{program.name}.log", env
        )
        running.callback(process.kill)
        running.callback(lambda: print(process.log_tail(60)))  # Shown if the test has failed.
        if program.config is not None:
            process.wait_until_ready(lambda: _is_open(port))
        for item in manifests:
            if item["kind"].endswith("WebhookConfiguration"):
                created = cluster.api.create(_calling(cluster, item, program.name, port))
                running.callback(cluster.api.delete, created)
        yield


@cache
def _manifests_in(folder: Path) -> list[Json]:
    texts = (path.read_text() for path in sorted(folder.glob("*.yaml")))
    return [item for text in texts for item in yaml.load_all(text, yaml.CSafeLoader) if item]


def _kind_of(definition: Json) -> Kind:
    spec = definition["spec"]
    (version,) = (each["name"] for each in spec["versions"] if each["storage"])
    return Kind(
        spec["group"], version, spec["names"]["kind"], namespaced=spec["scope"] != "Cluster"
    )


def _configure(cluster: Cluster, program: Program, scratch: Path, port: int) -> list[str]:
    """Gives it our certificate, and no listener but its webhook on loopback."""
    if program.config is None:
        return []
    certificates = scratch / "k8s-webhook-server/serving-certs"
    certificates.mkdir(parents=True)
    shutil.copy(cluster.plane.serving.certificate, certificates / "tls.crt")
    shutil.copy(cluster.plane.serving.key, certificates / "tls.key")
    webhook: Json = {"host": "127.0.0.1", "port": port}
    if program.names_certificates:
        webhook["certDir"] = str(certificates)
    config = program.config | {
        "kind": "Configuration",
        "webhook": webhook,
        "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"},
        "leaderElection": {"leaderElect": False},
    }
    (scratch / "config.json").write_text(json.dumps(config))
    return [f"--config={scratch / 'config.json'}"]


def _calling(cluster: Cluster, configuration: Json, name: str, port: int) -> Json:
    bundle = base64.b64encode(cluster.plane.authority.certificate.read_bytes()).decode()
    ours = {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}}
    webhooks = []
    for webhook in configuration["webhooks"]:
        url = f"https://127.0.0.1:{port}{webhook['clientConfig']['service']['path']}"
        webhooks.append(
            webhook | {"clientConfig": {"url": url, "caBundle": bundle}, "namespaceSelector": ours}
        )
    return configuration | {"metadata": {"name": name}, "webhooks": webhooks}


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _remove_finalizers(cluster: Cluster, kind: Kind) -> None:
    for item in kind.items(cluster):
        with suppress(ApiError):
            kind.patch(cluster, name_of(item), {"metadata": {"finalizers": None}})
