"""Ways to schedule the same pods on one control plane."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from deploy.local import Json, manifests, objects
from deploy.local.certificates import KeyPair
from deploy.local.installation import Installation
from deploy.local.process import Process
from deploy.local.server import Ports, Server
from tests.bench.measure import CONFIG, program

ALONE = "kube-scheduler alone"
IDLE_PAIR = "with an idle webhook and extender"
ORSLOT = "with orslot"
PINNED = "with pinToNode"
_OURS = (ORSLOT, PINNED)


def pod(side: str, name: str, namespace: str, cpu: int, memory: str = "1Gi") -> Json:
    """A pod that gets these resources on any side: its other shape needs a GPU."""
    plain = {"cpu": cpu, "memory": memory}
    shapes = [objects.shape("cpu", plain), objects.shape("gpu", plain | {objects.GPU: 1})]
    requests = None if side in _OURS else plain
    return objects.pod(name, shapes, namespace=namespace, requests=requests, schedulerName="orslot")


def orslot(installation: Installation, side: str = ORSLOT) -> Server:
    plane = installation.plane
    kubeconfig = installation.api.write_kubeconfig(plane.folder / "orslot.kubeconfig")
    flags = [f"--kubeconfig={kubeconfig}"]
    config = CONFIG | {"pinToNode": side == PINNED}
    return Server(
        plane.folder, flags, ports=installation.ports, config=config, serving=plane.serving
    )


def start_idle_pair(kubeconfig: Path, ports: Ports, serving: KeyPair) -> Process:
    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", ports.verbs)) == 0

    addresses = [f"127.0.0.1:{port}" for port in (ports.verbs, ports.webhook)]
    process = Process(
        [program("orslot_idle_pair"), kubeconfig, *addresses, serving.certificate, serving.key],
        kubeconfig.with_name("idle-pair.log"),
    )
    process.wait_until_ready(is_listening)
    return process


@contextmanager
def scheduling(side: str, installation: Installation) -> Iterator[None]:
    """Runs one side. The admission policy is a cost of orslot's, so the others go without it."""
    plane = installation.plane
    binding = manifests.shipped("ValidatingAdmissionPolicyBinding")[0]
    plane.api.apply(binding)
    if side not in _OURS:
        plane.api.delete(binding)
    installation.set_webhooks(side != ALONE)
    with ExitStack() as running:
        if side in _OURS:
            server = orslot(installation, side)
            server.start()
            running.callback(server.kill)
        elif side == IDLE_PAIR:
            kubeconfig = installation.api.write_kubeconfig(plane.folder / "idle.kubeconfig")
            running.callback(start_idle_pair(kubeconfig, installation.ports, plane.serving).kill)
        alone = side == ALONE
        scheduler = plane.start_scheduler("orslot") if alone else installation.start_scheduler()
        running.callback(scheduler.kill)
        yield
