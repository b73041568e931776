"""From freed room to a bind, for a small pod behind thousands that do not fit."""

import http.client
import json
import ssl
import time
from contextlib import ExitStack, closing

from deploy.local import Json, LocalError, objects
from deploy.local.api import Api, path_of
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.waiting import wait_until
from tests.bench import sides
from tests.bench.client import create_all
from tests.bench.measure import Settings, report, require, wait_until_quiet

_NAMESPACE = "default"


def run(settings: Settings) -> None:
    nodes, waiting = max(settings.scaled(1000), settings.rounds), settings.scaled(5000)
    seconds: dict[str, list[float]] = {sides.ALONE: [], sides.ORSLOT: []}
    with ExitStack() as running:
        apis = {}
        for index, side in enumerate(seconds):
            plane = running.enter_context(ControlPlane(settings.folder / str(index)))
            apis[side] = plane.api
            # The first nodes have one core, so that only a small pod can use what they free.
            cores = [1 if i < settings.rounds else 8 for i in range(nodes)]
            create_all(plane.api, [objects.node(f"node-{i}", cpu=n) for i, n in enumerate(cores)])
            create_all(plane.api, [_holder(i, n) for i, n in enumerate(cores)])
            running.enter_context(sides.scheduling(side, Installation(plane)))
        for side, api in apis.items():
            create_all(api, [sides.pod(side, f"large-{i}", _NAMESPACE, 8) for i in range(waiting)])
        for turn in range(settings.rounds):
            for side, api in apis.items():
                seconds[side].append(_free_room(side, api, turn))

    print(f"{nodes:,} full nodes, {waiting:,} pods that do not fit")
    alone, ours = (report(side, samples, "s") for side, samples in seconds.items())
    report("times faster", [alone / ours])


def _holder(index: int, cores: int) -> Json:
    return objects.pod(
        f"holder-{index}", namespace=_NAMESPACE, requests={"cpu": cores}, nodeName=f"node-{index}"
    )


def _free_room(side: str, api: Api, turn: int) -> float:
    small = api.create(sides.pod(side, f"small-{turn}", _NAMESPACE, cpu=1))
    wait_until(lambda: objects.condition(api.refresh(small), "PodScheduled"), timeout=900)
    wait_until_quiet()
    require(not objects.node_of(api.refresh(small)), f"{side}: a pod was bound to a full node")

    tls = ssl.create_default_context(cafile=api.authority)
    with closing(http.client.HTTPSConnection("127.0.0.1", api.port, context=tls)) as watch:
        # Without a version, the API server waits in vain for its cache to catch up with etcd.
        query = "watch=true&resourceVersion=0&timeoutSeconds=900"
        query += f"&fieldSelector=metadata.name%3Dsmall-{turn}"
        path = f"{path_of('Pod', namespace=_NAMESPACE)}?{query}"
        watch.request("GET", path, headers={"Authorization": f"Bearer {api.token}"})
        events = watch.getresponse()
        require(json.loads(events.readline())["type"] == "ADDED", f"{side}: the watch failed")
        began = time.perf_counter()
        api.delete(_holder(turn, 1))
        for event in events:
            if node := objects.node_of(json.loads(event)["object"]):
                require(node == f"node-{turn}", f"{side}: a pod was bound to a full node")
                return time.perf_counter() - began
    raise LocalError(f"{side}: the small pod was never bound")
