"""Round trips to /mutate and /filter on a large cluster, beside a server that echoes the body."""

import base64
import itertools
import json
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing
from typing import Any

from deploy.local import Json
from deploy.local.server import Ports, Server
from tests.bench import generated, sides
from tests.bench.client import Connection, encode
from tests.bench.measure import CONFIG, Settings, megabytes, percentile, report, require
from tests.bench.replay import Replay

Samples = defaultdict[str, list[float]]


class _Caller:
    """Takes pods through admission, filter and bind, and sends each body to the echo as well."""

    def __init__(self, replay: Replay, ours: Ports, echo: Ports, running: ExitStack) -> None:
        self._webhooks = [Connection(ports.webhook, replay.api) for ports in (ours, echo)]
        self._verbs = [Connection(ports.verbs) for ports in (ours, echo)]
        for connection in self._webhooks + self._verbs:
            running.enter_context(closing(connection))
        self._names = [generated.node_name(i) for i in range(replay.nodes)]
        self._serials = itertools.count()

    def schedule(self, samples: Samples) -> None:
        serial = next(self._serials)
        name, namespace, uid = f"new-{serial}", generated.NAMESPACES[0], str(uuid.UUID(int=serial))
        pod = generated.new_pod(name, namespace, generated.FOUR_SHAPES, "1", "1Gi")
        review = {"request": {"uid": uid, "namespace": namespace, "object": pod}}
        answer = _timed(self._webhooks, "/mutate", "", review, samples)["response"]
        _apply(json.loads(base64.b64decode(answer["patch"])), pod)
        require("schedulingGates" not in pod["spec"], f"{name} got no ticket")
        pod["metadata"]["uid"] = uid

        # kube-scheduler offers a sample of the nodes, from a start that rotates.
        count = len(self._names) // (10 if serial % 2 else 1)
        start = serial * count % len(self._names)
        offered = (self._names[start:] + self._names[:start])[:count]
        arguments = {"Pod": pod, "Nodes": None, "NodeNames": offered}
        filtered = _timed(self._verbs, "/filter", f", {count:,} names", arguments, samples)
        if not filtered["NodeNames"]:  # The sample was full. kube-scheduler would try again.
            everywhere = encode(arguments | {"NodeNames": self._names})
            filtered = json.loads(self._verbs[0].call("/filter", everywhere))
        require(filtered["NodeNames"], f"filter passed no node for {name}")
        bind = {"PodName": name, "PodNamespace": namespace, "PodUID": uid}
        bound = self._verbs[0].call("/bind", encode(bind | {"Node": filtered["NodeNames"][0]}))
        require(not json.loads(bound)["Error"], f"bind answered {bound.decode()}")


def run(settings: Settings) -> None:
    replay = Replay(settings.folder, max(settings.scaled(5000), 100))
    with ExitStack() as running:
        running.enter_context(replay.running())
        flags = [f"--kubeconfig={replay.kubeconfig}"]
        server = Server(
            settings.folder, flags, ports=Ports(), config=CONFIG, serving=replay.serving
        )
        server.start()
        running.callback(server.kill)
        echo = Ports()
        running.callback(sides.start_idle_pair(replay.kubeconfig, echo, replay.serving).kill)
        caller = _Caller(replay, server.ports, echo, running)

        print(f"{replay.nodes:,} nodes, {replay.nodes * generated.PODS_PER_NODE:,} pods")
        rounds = [Samples(list) for _ in range(settings.rounds)]
        for samples in rounds:
            for _ in range(replay.nodes // settings.rounds + 2):
                caller.schedule(samples)
        _report(rounds, [50, 99])
        for port, path in [
            (server.ports.metrics, "/metrics"),
            (server.ports.verbs, "/status.json"),
        ]:
            with closing(Connection(port)) as connection:
                report(path, [_milliseconds(connection, path) for _ in range(20)], "ms")

        print("while all pods are listed again and /metrics is scraped")
        samples = Samples(list)
        with closing(Connection(server.ports.metrics)) as metrics:
            replay.relisting.set()
            while replay.relisting.is_set():
                caller.schedule(samples)
                samples["/metrics"].append(_milliseconds(metrics, "/metrics"))
        _report([samples], [99, 100])
        report("peak resident memory", [megabytes(server.process.pid, "VmHWM")], "MB")


def _milliseconds(connection: Connection, path: str) -> float:
    connection.call(path)
    return connection.seconds * 1000


def _timed(pair: list[Connection], path: str, detail: str, body: Json, samples: Samples) -> Json:
    ours, echo = pair
    text = encode(body)
    reply: Json = json.loads(ours.call(path, text))
    echo.call("/echo", text)
    samples[path + detail].append(ours.seconds * 1000)
    samples[f"{path}{detail}: echo"].append(echo.seconds * 1000)
    return reply


def _report(rounds: list[Samples], percents: list[int]) -> None:
    for call in sorted(rounds[0]):
        for percent in percents:
            report(f"{call}: p{percent}", [percentile(r[call], percent) for r in rounds], "ms")


def _apply(patch: list[Json], target: Json) -> None:
    """As much of JSON Patch as a new pod needs: adding a member, or appending to a list."""
    for operation in patch:
        steps = [s.replace("~1", "/").replace("~0", "~") for s in operation["path"].split("/")[1:]]
        parent: Any = target
        for step in steps[:-1]:
            parent = parent[int(step) if isinstance(parent, list) else step]
        if steps[-1] == "-":
            parent.append(operation["value"])
        else:
            parent[steps[-1]] = operation["value"]
