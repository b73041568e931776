"""`orslot simulate` on jobs that all differ, and come twice as fast as they can run."""

import json
import random
import subprocess
import time
from pathlib import Path

from deploy.local import objects
from deploy.local.objects import GPU
from deploy.local.server import orslot_binary
from tests.bench.measure import Settings, report, require

_NODES = 20
_GPUS = 8


def run(settings: Settings) -> None:
    cluster = settings.folder / "cluster.json"
    nodes = [objects.node(f"n{i}", cpu=64, memory="512Gi", gpus=_GPUS) for i in range(_NODES)]
    cluster.write_text(json.dumps({"kind": "List", "items": nodes}))
    seconds: dict[int, list[float]] = {settings.scaled(2000): [], settings.scaled(20_000): []}
    for _ in range(settings.rounds):
        for count, each in seconds.items():
            each.append(_simulate(cluster, count))
    few, many = (report(f"{count:,} jobs", each, "s") for count, each in seconds.items())
    report("ten times as many jobs, over the baseline", [many / few])


def _simulate(cluster: Path, count: int) -> float:
    draw = random.Random(1)
    workload = cluster.with_name("jobs.jsonl")
    mean_gpu_seconds = 2.5 * 3600
    with workload.open("w") as lines:
        for i in range(count):
            resources = {
                "cpu": 4,
                "memory": f"{draw.randint(1024, 32768)}Mi",
                GPU: draw.randint(1, 4),
            }
            job = {
                "name": f"job-{i}",
                "namespace": f"team-{i % 10}",
                "arrival": round(i * mean_gpu_seconds / (2 * _NODES * _GPUS)),
                "or_slot": [
                    objects.shape("gpu", resources, duration=f"{draw.randint(600, 6600)}s")
                ],
            }
            print(json.dumps(job), file=lines)
    flags = [f"--cluster={cluster}", f"--workload={workload}", "--output=json"]
    began = time.perf_counter()
    done = subprocess.run([orslot_binary(), "simulate", *flags], capture_output=True, check=True)
    took = time.perf_counter() - began
    require(json.loads(done.stdout)["runs"][0]["finished"] == count, "a job has not run")
    return took
