"""The longest that one tenant's input keeps another's admission, or /healthz, waiting."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

from deploy.local import objects
from deploy.local.server import Ports, Server
from tests.bench import generated
from tests.bench.client import Connection, encode
from tests.bench.measure import CONFIG, Settings, report, require
from tests.bench.replay import Replay
from tests.bench.stall_inputs import INPUTS, Step

_PAUSE = 0.005
_WATCHED = 2.5  # Seconds, after the log has shown the work. Reviews and saves come within that.
_PATIENCE = 60
_serials = itertools.count()


def run(settings: Settings) -> None:
    replay = Replay(settings.folder, max(settings.scaled(5000), 100))
    print(f"{replay.nodes:,} nodes, {replay.nodes * generated.PODS_PER_NODE:,} pods")
    with replay.running():
        for steps in INPUTS:
            longest = defaultdict[str, list[float]](list)
            for _ in range(settings.rounds):
                for what, seconds in _play(settings, replay, steps(replay.nodes)):
                    longest[what].append(1000 * seconds)
            for i, (what, each) in enumerate(longest.items()):
                report(f"  then {what}" if i else what, each, "ms")


def _play(settings: Settings, replay: Replay, steps: Iterator[Step]) -> Iterator[tuple[str, float]]:
    flags = [f"--kubeconfig={replay.kubeconfig}"]
    server = Server(settings.folder, flags, ports=Ports(), config=CONFIG, serving=replay.serving)
    server.start()
    try:
        for step in steps:
            yield step.what, _longest_wait(server, replay, step)
    finally:
        server.kill()


def _longest_wait(server: Server, replay: Replay, step: Step) -> float:
    with (
        closing(Connection(server.ports.webhook, replay.api)) as webhook,
        closing(Connection(server.ports.metrics)) as probes,
        server.log.open() as log,
    ):
        log.read()
        replay.send(step.kind, step.items)
        longest, began, done = 0.0, time.perf_counter(), None
        while done is None or time.perf_counter() < done + _WATCHED:
            require(b'"allowed":true' in webhook.call("/mutate", _review()), "a pod was refused")
            probes.call("/healthz")
            longest = max(longest, webhook.seconds, probes.seconds)
            if done is None and step.logged in log.read():
                done = time.perf_counter()
            require(time.perf_counter() < began + _PATIENCE, f"never happened: {step.what}")
            time.sleep(_PAUSE)
    return longest


def _review() -> bytes:
    name = f"other-{next(_serials)}"
    pod = objects.pod(name, [objects.shape("small", {"cpu": "10m"})], namespace="other")
    return encode({"request": {"uid": name, "namespace": "other", "object": pod}})
