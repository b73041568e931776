"""A second set of situations, for what orslot keeps besides pods and balances.

They are a profile, usage, a hold, a bump, claims, an eviction's mark and a recording. As in
situations.py, each has a pool of nodes to itself, and nothing here may be renamed.
"""

import time
from datetime import datetime
from pathlib import Path

from deploy.local import Json, LocalError, devices, objects, workloads
from deploy.local.objects import GPU, GPU_MODEL, shape
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.proxy import Fault, FaultProxy
from tests.upgrade.situations import A_SECOND, accepts, add_node, in_pool

CONFIG = {
    "prices": [
        {"nodeSelector": {"pool": "usage"}, "resources": {GPU: A_SECOND}},
        {"resources": {"cpu": 0, GPU: 0}},
    ],
    "usageLabels": ["user"],
}
PROFILE = "orslot.io/profile"
WHOLE_NODE = [shape("whole", {"cpu": 4})]


def stage(cluster: Cluster, proxy: FaultProxy, binary: Path, folder: Path) -> list[Fault]:
    """orslot must run with CONFIG, through `proxy`. Returns the writes that it is now stuck in.

    The cluster must have its DeviceClasses. `binary` gives the commands, and records to `folder`.
    """
    _start_usage(cluster)
    _profile(cluster)
    _hold_and_bump(cluster, binary)
    _claim(cluster)
    _victim(cluster)
    _end_usage(cluster)
    _command(cluster, binary, "record", "--duration=1s", *recording_flags(folder))
    return [_claim_written(cluster, proxy), _marked_for_eviction(cluster, proxy)]


def recording_flags(folder: Path) -> list[str]:
    return [f"--cluster={folder / 'cluster.json'}", f"--workload={folder / 'workload.jsonl'}"]


def one_device(name: str) -> Json:
    return in_pool("devices", objects.pod(name, ONE_GPU))


def _command(cluster: Cluster, binary: Path, *words: str) -> None:
    result = cluster.plane.run_client(binary, *words)
    if result.returncode != 0:
        raise LocalError(f"orslot {words[0]} failed: {result.stderr}")


def _start_usage(cluster: Cluster) -> None:
    """Each user's pod is named after what becomes of it."""
    add_node(cluster, "usage", gpus=3, labels={GPU_MODEL: "T4"})
    cluster.add_allocation(initial=100_000)
    for user in ["running", "ended", "deleted"]:
        pod = objects.pod(user, ONE_GPU, labels={"user": user})
        cluster.run(cluster.create(in_pool("usage", pod)))


def _end_usage(cluster: Cluster) -> None:
    """One pod could be counted again, and of the other only the record is left."""
    started = datetime.fromisoformat(cluster.pod("deleted")["status"]["startTime"]).timestamp()
    wait_until(lambda: time.time() >= started + 1, "a new second")
    cluster.end("ended")
    cluster.delete(cluster.end("deleted"))
    ended = time.time()

    def is_saved() -> bool:
        records = cluster.api.list("UsageRecord")
        return any(datetime.fromisoformat(it["asOf"]).timestamp() > ended for it in records)

    wait_until(is_saved, "the usage to be saved")


def _profile(cluster: Cluster) -> None:
    add_node(cluster, "profile", cpu=10)
    request = [shape("large", {"cpu": 8}), shape("small", {"cpu": 2}, env={"SIZE": "small"})]
    spec = {"request": request, "match": {"podSelector": {"matchLabels": {"tool": "render"}}}}
    profile = cluster.create(objects.make("ShapeProfile", "sizes", spec=spec))
    wait_until(lambda: cluster.api.refresh(profile)["status"], "the profile to be judged")
    pod = objects.pod("profiled", annotations={PROFILE: "sizes"})
    cluster.run(cluster.create(in_pool("profile", pod)))


def _hold_and_bump(cluster: Cluster, binary: Path) -> None:
    """By age they would start in the opposite order."""
    add_node(cluster, "queue", cpu=4)
    cluster.run(cluster.create(in_pool("queue", objects.pod("busy", WHOLE_NODE))))
    for name in ["held", "plain", "bumped"]:
        cluster.create(_job(name, "queue"))
        cluster.one_waiting(name)
    _command(cluster, binary, "hold", "job/held", f"--namespace={cluster.namespace}")
    _command(cluster, binary, "bump", "job/bumped", f"--namespace={cluster.namespace}")
    cluster.wait_reason(cluster.one_waiting("held"), "Held")


def _job(name: str, pool: str) -> Json:
    return workloads.job(in_pool(pool, objects.pod(name, WHOLE_NODE)), backoffLimit=0)


def _claim(cluster: Cluster) -> None:
    add_node(cluster, "devices")
    cluster.create(devices.resource_slice("devices", devices.gpus(2)))
    wait_until(lambda: accepts(cluster, one_device("probe")), "orslot to see the devices")
    cluster.run(cluster.create(one_device("has-a-device")))


def _claim_written(cluster: Cluster, proxy: FaultProxy) -> Fault:
    """The pod is still gated, so only the digest says that its claim will serve."""
    ungating = proxy.on(
        "PATCH", "/pods/has-a-claim$", times=None, when=lambda it: b"schedulingGates" in it.body
    ).pause_before()
    cluster.create(one_device("has-a-claim"))
    ungating.wait()
    return ungating


def _victim(cluster: Cluster) -> None:
    add_node(cluster, "eviction", cpu=4)
    cluster.create(_job("victim", "eviction"))
    cluster.run(cluster.one_bound("victim"))


def _marked_for_eviction(cluster: Cluster, proxy: FaultProxy) -> Fault:
    """The pod that wanted the room is deleted, so only the mark says that the victim must go."""
    eviction = proxy.on(
        "POST", "/victim-[^/]+/eviction$", times=None, when=lambda it: b"dryRun" not in it.body
    ).pause_before()
    pod = objects.pod("urgent", WHOLE_NODE, priorityClassName=cluster.add_priority_class())
    urgent = cluster.create(in_pool("eviction", pod))
    eviction.wait()
    cluster.delete(urgent)
    return eviction
