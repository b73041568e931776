"""What a large cluster costs while nothing happens, and `orslot queue` and `running` on it."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from deploy.local.server import Ports, Server, orslot_binary
from deploy.local.waiting import wait_until
from tests.bench import generated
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
        _time_command(settings, replay, "queue", waiting)
        _watch(replay, pid, 30)


def running(settings: Settings) -> None:
    nodes = settings.scaled(5000)
    pods = nodes * generated.PODS_PER_NODE
    print(f"{pods:,} running pods")
    with _serving(settings, Replay(settings.folder, nodes)) as (replay, pid):
        _time_command(settings, replay, "running", pods)
        report("peak resident memory", [megabytes(pid, "VmHWM")], "MB")


def _time_command(settings: Settings, replay: Replay, name: str, rows: int) -> None:
    command = [str(orslot_binary()), name, "-A", f"--kubeconfig={replay.kubeconfig}"]

    def is_whole() -> bool:
        done = subprocess.run([*command, "-ojson"], capture_output=True, check=False)
        return done.returncode == 0 and len(json.loads(done.stdout)["workloads"]) == rows

    began = time.perf_counter()
    wait_until(is_whole, "all to be reported", timeout=600)
    report("until all is reported", [time.perf_counter() - began], "s")
    for output in ("table", "json"):
        seconds = []
        for _ in range(settings.rounds):
            began = time.perf_counter()
            done = subprocess.run([*command, "-o", output], capture_output=True, check=True)
            seconds.append(time.perf_counter() - began)
            require(output == "json" or done.stdout.count(b"\n") > rows, "a workload is missing")
        report(f"orslot {name} -A -o {output}", seconds, "s")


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
