"""What the record of runs asks of a real API server, while runs end in many namespaces."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from deploy.local import kubelet, objects
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.server import Ports, Server, sum_of_metric
from deploy.local.waiting import wait_until
from tests.bench.client import create_all
from tests.bench.measure import CONFIG, Settings, report, require

_RUNS_A_SECOND = 50
_SECONDS = 60


def run(settings: Settings) -> None:
    names = [f"team-{i}" for i in range(settings.scaled(1000))]
    print(f"{len(names):,} namespaces, and {_RUNS_A_SECOND} runs a second for {_SECONDS} s")
    with ControlPlane(settings.folder) as plane:
        api = plane.api
        Installation(plane).set_webhooks(False)
        api.create(objects.node("n", gpus=1000))
        create_all(api, [objects.make("Namespace", name) for name in names])
        wait_until(lambda: len(api.list("ServiceAccount")) > len(names), "the accounts", 300)
        flags = [f"--kubeconfig={plane.kubeconfig}"]
        server = Server(settings.folder, flags, ports=Ports(), config=CONFIG)
        server.start()
        began = time.perf_counter()

        def one_run(i: int) -> None:
            time.sleep(max(began + i / _RUNS_A_SECOND - time.perf_counter(), 0))
            pod = objects.pod(f"run-{i}", namespace=names[i % len(names)], nodeName="n")
            pod["spec"]["containers"] = [objects.container("main", {objects.GPU: 1})]
            started = kubelet.run(api, api.create(pod))
            time.sleep(0.1)
            api.delete(started)

        try:
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(one_run, range(_RUNS_A_SECOND * _SECONDS)))
            seconds = time.perf_counter() - began
            scrape = plane.kubectl("get", "--raw", "/metrics").stdout
            time.sleep(2)
        finally:
            server.kill()
        histories = api.list("History")

    writes = sum(
        sum_of_metric(scrape, "apiserver_request_total", resource="histories", verb=verb)
        for verb in ("APPLY", "DELETE")
    )
    stored = {line.split("\t")[4] for it in histories for line in it["runs"].splitlines()}
    require(len(stored) == _RUNS_A_SECOND * _SECONDS, f"only {len(stored)} runs are stored")
    report("runs a second", [len(stored) / seconds])
    report("writes a second", [writes / seconds])
    report("largest object", [max(len(json.dumps(it)) for it in histories) / 1024], "KiB")
