"""./dev capture: python -m tests.upgrade.capture BINARY NAME.

Writes stored/NAME.jsonl for situations.py, and the folder stored/NAME for records.py.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from deploy.local.api import Api
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.server import Server
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.dra import Dra
from tests.e2e.harness.proxy import FaultProxy
from tests.upgrade import records, situations, snapshot


@contextmanager
def _running(binary: Path, config: Mapping[str, object]) -> Iterator[tuple[Cluster, FaultProxy]]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="orslot-capture-")))
        plane = cleanup.enter_context(ControlPlane(folder))
        installation = Installation(plane)
        installation.start_scheduler()
        installation.set_webhooks(True)
        proxy = FaultProxy(plane)
        cleanup.callback(proxy.close)
        api = Api(proxy.port, plane.api.authority, installation.api.token)
        orslot = Server(
            folder,
            ["--kubeconfig", api.write_kubeconfig(folder / "orslot.kubeconfig")],
            ports=installation.ports,
            config=config,
            serving=plane.serving,
            binary=binary,
        )
        orslot.start()
        cleanup.callback(orslot.kill)
        yield Cluster(plane), proxy


def capture(binary: Path, name: str) -> None:
    """Stores nothing unless both sets could be staged."""
    file, folder = snapshot.STORED / f"{name}.jsonl", snapshot.STORED / name
    if file.exists() or folder.exists():
        sys.exit(f"error: {name} has been captured already, and what is stored must not change")
    with _running(binary, situations.CONFIG) as (cluster, proxy):
        situations.stage(cluster, proxy)
        items = snapshot.take(cluster)
    with (
        tempfile.TemporaryDirectory(prefix="orslot-capture-") as scratch,
        _running(binary, records.CONFIG) as (cluster, proxy),
    ):
        Dra(cluster)
        records.stage(cluster, proxy, binary, Path(scratch))
        snapshot.write(snapshot.take(cluster), Path(scratch, "objects.jsonl"))
        shutil.copytree(scratch, folder)
    snapshot.write(items, file)
    print(f"Wrote {file} and {folder}")


if __name__ == "__main__":
    capture(Path(sys.argv[1]), sys.argv[2])
