"""`orslot simulate` against the server on a real control plane."""

import json
import subprocess
from functools import partial

from deploy.local import objects, workloads
from deploy.local.objects import GPU, node_of, shape, shape_of
from deploy.local.server import orslot_binary
from deploy.local.waiting import wait_until

MODEL = "nvidia.com/gpu.product"
NODES = [
    objects.node("n1", cpu=16, gpus=2, labels={MODEL: "t4"}),
    objects.node("n2", cpu=16, gpus=1, labels={MODEL: "a100"}),
    objects.node("n3", cpu=12),
]
GPU_OR_CPU = workloads.GPU_OR_CPU
A100_OR_T4S = [
    shape("a100", {"cpu": 4, GPU: 1}, nodeSelector={MODEL: "a100"}),
    shape("t4s", {"cpu": 4, GPU: 2}, nodeSelector={MODEL: "t4"}),
]
SMALL = [shape("small", {"cpu": 2})]
# A job arrives each second, and runs for this many. No two things happen at once.
JOBS = [
    (GPU_OR_CPU, 20.1),
    (A100_OR_T4S, 40.2),
    (GPU_OR_CPU, 22.3),
    (GPU_OR_CPU, 10.4),
    (GPU_OR_CPU, 30.5),
    (A100_OR_T4S, 30.6),
    (GPU_OR_CPU, 30.7),
    (SMALL, 30.8),
]


def simulate(folder):
    (folder / "nodes.json").write_text(json.dumps({"kind": "List", "items": NODES}))
    lines = [
        {"name": f"job-{i}", "arrival": i, "or_slot": request, "runTime": seconds}
        for i, (request, seconds) in enumerate(JOBS)
    ]
    (folder / "jobs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    flags = ["--cluster", "nodes.json", "--workload", "jobs.jsonl", "--log", "log.jsonl"]
    subprocess.run([orslot_binary(), "simulate", *flags], cwd=folder, check=True)
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_the_simulator_and_the_server_make_the_same_grants(cluster, start_orslot, tmp_path):
    log = simulate(tmp_path)
    # A job waits for a GPU and then starts without one, so the scenario covers replacement.
    assert "cpu" in {job["shape"] for job in log if job["start"] > job["arrival"]}
    cluster.join(NODES)
    start_orslot()

    def agrees(now):
        live = [job for job in log if job["arrival"] <= now < job["end"]]
        running = {job["name"]: (job["shape"], job["node"]) for job in live if job["start"] <= now}
        bound = {
            pod["metadata"]["labels"]["app"]: (shape_of(pod), node_of(pod))
            for pod in cluster.bound()
        }
        assert bound == running, f"at {now} s"
        return len(cluster.waiting()) == len(live) - len(running)

    events = sorted(
        (job[what], what, i) for i, job in enumerate(log) for what in ("arrival", "end")
    )
    for now, what, i in events:
        if what == "arrival":
            cluster.create(workloads.job(objects.pod(f"job-{i}", JOBS[i][0])))
        else:
            (pod,) = cluster.bound(labels=f"app=job-{i}")
            cluster.end(pod)
        wait_until(partial(agrees, now), "the server to do as the simulator did")
