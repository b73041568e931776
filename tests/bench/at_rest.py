"""What a large cluster costs while nothing happens, and `orslot queue` on it."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from deploy.local.server import Ports, Server, orslot_binary
from deploy.local.waiting import wait_until
from tests.bench.measure import CONFIG, Settings, cpu_seconds, megabytes, report, require
from tests.bench.replay import Replay

_SETTLING = 330  # Idle balances are first saved after five minutes.
_WATCHED = 60


def run(settings: Settings) -> None:
    nodes, allocations = settings.scaled(5000), settings.scaled(1000)
    for waiting in (0, settings.scaled(30_000)):
        print(f"{nodes:,} nodes, {allocations:,} Allocations, {waiting:,} different requests")
        with _serving(settings, Replay(settings.folder, nodes, waiting, allocations)) as (
            replay,
            pid,
        ):
            _watch(replay, pid, _SETTLING * min(settings.scale, 1))
            report("peak resident memory", [megabytes(pid, "VmHWM")], "MB")


def listing(settings: Settings) -> None:
    waiting = settings.scaled(50_000)
    print(f"{waiting:,} waiting workloads")
    with _serving(settings, Replay(settings.folder, 100, waiting)) as (replay, pid):
        command = [str(orslot_binary()), "queue", "-A", f"--kubeconfig={replay.kubeconfig}"]

        def is_whole() -> bool:
            done = subprocess.run([*command, "-ojson"], capture_output=True, check=False)
            return done.returncode == 0 and len(json.loads(done.stdout)["workloads"]) == waiting

        began = time.perf_counter()
        wait_until(is_whole, "the whole queue to be reported", timeout=600)
        report("until the whole queue is reported", [time.perf_counter() - began], "s")
        _watch(replay, pid, 30)
        seconds = []
        for _ in range(settings.rounds):
            began = time.perf_counter()
            done = subprocess.run(command, capture_output=True, check=True)
            seconds.append(time.perf_counter() - began)
            require(done.stdout.count(b"\n") > waiting, "a workload is missing")
        report("orslot queue -A", seconds, "s")


@contextmanager
def _serving(settings: Settings, replay: Replay) -> Iterator[tuple[Replay, int]]:
    with replay.running():
        flags = [f"--kubeconfig={replay.kubeconfig}"]
        server = Server(settings.folder, flags, ports=Ports(), config=CONFIG)
        server.start()
        try:
            yield replay, server.process.pid
        finally:
            server.kill()


def _watch(replay: Replay, pid: int, settling: float) -> None:
    time.sleep(settling)
    writes, cpu = replay.writes.value, cpu_seconds(pid)
    time.sleep(_WATCHED)
    report("writes a second", [(replay.writes.value - writes) / _WATCHED])
    report("processor time", [100 * (cpu_seconds(pid) - cpu) / _WATCHED], "% of a core")
