"""Shapes that say how many workers there are, and owners that are resized to the choice."""

import json
import subprocess

import pytest

from deploy.local import binaries, objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, GPU_MODEL, env_of, name_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import indexed_job

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

NODES = {"h100": 2, "a100": 4}


def on(model, workers, **resources):
    selector = {GPU_MODEL: model}
    return shape(model, {GPU: 8, **resources}, workers=workers, nodeSelector=selector)


EITHER = [on("h100", 2), on("a100", 4)]
# These differ in what cannot change in place, so each pod is replaced.
EITHER_BY_REPLACEMENT = [EITHER[0], EITHER[1] | {"env": {"PRECISION": "half"}}]


@pytest.fixture
def busy(cluster):
    """Two H100 nodes and four A100 nodes, each filled by a pod of its name."""
    for model, count in NODES.items():
        for node in cluster.add_nodes(count, f"{model}-", gpus=8, labels={GPU_MODEL: model}):
            cluster.submit(name_of(node), requests={GPU: 8}, nodeName=name_of(node))
    return cluster


def free(cluster, model, count=None):
    for i in range(count or NODES[model]):
        cluster.end(f"{model}-{i + 1}")


def workers(cluster, count):
    """Waits until the workload has just so many pods, all bound."""

    def settled():
        pods = cluster.pods(labels="app=train")
        return len(pods) == count and all(map(objects.node_of, pods)) and pods

    return wait_until(settled, f"{count} workers", 60)


def assert_runs(cluster, job, model, count):
    pods = workers(cluster, count)
    assert {(shape_of(pod), env_of(pod)["ORSLOT_WORKERS"]) for pod in pods} == {(model, str(count))}
    spec = cluster.api.refresh(job)["spec"]
    assert (spec["parallelism"], spec["completions"]) == (count, count)
    for pod in pods:
        cluster.end(pod)
    status = wait_until(
        lambda: objects.condition(now := cluster.api.refresh(job), "Complete") and now["status"]
    )
    assert (status["succeeded"], status.get("failed", 0)) == (count, 0)
    assert cluster.overbooked() == []


def submit(cluster, request, size):
    job = cluster.create(indexed_job(objects.pod("train", request), size, backoffLimit=0))
    wait_until(lambda: len(cluster.waiting()) == size, "the Job to wait")
    return job


@pytest.mark.parametrize(
    ("request_", "size", "model"),
    [(EITHER, 2, "a100"), (EITHER, 4, "h100"), (EITHER_BY_REPLACEMENT, 6, "a100")],
)
def test_a_job_takes_the_count_and_shape_that_free_first(busy, start_orslot, request_, size, model):
    start_orslot()
    job = submit(busy, request_, size)
    other = "h100" if model == "a100" else "a100"
    free(busy, other, NODES[other] - 1)
    wanted = f"{other}: needs {NODES[other]} workers at once; there is room for {NODES[other] - 1}"
    wait_until(lambda: wanted in busy.wait_reason(busy.waiting()[0], "Group"), "the explanation")

    free(busy, model)

    assert_runs(busy, job, model, NODES[model])


@pytest.mark.parametrize("moment", ["pause_before", "pause_after"])
@pytest.mark.parametrize(
    ("verb", "path", "text", "size"),
    [
        ("PATCH", "/jobs/train$", "parallelism", 2),
        ("PATCH", "/jobs/train$", "parallelism", 6),
        ("PATCH", "/pods/train-[^/]+$", "replacing", 2),
        ("DELETE", "/pods/train-", "", 2),
        ("PATCH", "/pods/train-[^/]+$", "schedulingGates", 2),
        ("POST", "/binding$", "", 2),
    ],
    ids=["grow", "shrink", "mark", "delete", "ungate", "bind"],
)
def test_a_kill_at_any_step_changes_nothing(
    busy, start_orslot, proxy, verb, path, text, size, moment
):
    orslot = start_orslot(proxy=proxy)
    job = submit(busy, EITHER_BY_REPLACEMENT, size)
    step = proxy.on(verb, path, when=lambda request: text.encode() in request.body)
    getattr(step, moment)()
    free(busy, "a100")

    step.wait()
    orslot.kill()
    step.discard()
    orslot.start()

    assert_runs(busy, job, "a100", 4)


@pytest.mark.parametrize("how", [[], ["--server-side", "--force-conflicts"]])
@pytest.mark.parametrize("kind", ["Job", "StatefulSet"])
def test_a_manifest_that_is_applied_again_leaves_the_group_whole(
    busy, start_orslot, tmp_path, kind, how
):
    start_orslot()
    pod = objects.pod("train", EITHER, namespace=busy.namespace)
    item = indexed_job(pod, 2) if kind == "Job" else workloads.stateful_set(pod, 2)
    (tmp_path / "train.json").write_text(json.dumps(item))
    kubeconfig = busy.api.write_kubeconfig(tmp_path / "kubeconfig")
    command = [
        binaries.find("kubectl"),
        f"--kubeconfig={kubeconfig}",
        "apply",
        *how,
        "-f",
        tmp_path / "train.json",
    ]
    subprocess.run(command, check=True)
    free(busy, "a100")
    first = workers(busy, 4)
    busy.create(workloads.job(objects.pod("rival", workloads.ONE_GPU)))
    busy.one_waiting("rival")

    applied = subprocess.run(command, check=True, capture_output=True, text=True)

    assert "stays 4: the group runs with" in applied.stderr
    spec = busy.api.refresh(item)["spec"]
    assert [spec.get(key, 4) for key in ("parallelism", "completions", "replicas")] == [4, 4, 4]
    assert all(map(busy.has, first))
    assert busy.evicted() == []
    busy.api.patch(item, {"spec": {"suspend": True} if kind == "Job" else {"replicas": 0}})
    wait_until(lambda: len(busy.evicted()) == 4, "the group to be stopped")


def test_a_range_takes_the_most_that_fit_and_then_stays(busy, start_orslot):
    free(busy, "a100", 3)
    orslot = start_orslot()
    request = [on("a100", {"min": 2, "max": 8})]
    job = busy.create(indexed_job(objects.pod("train", request), backoffLimit=0))
    lost = workers(busy, 3)[0]

    busy.end("a100-4")
    orslot.restart()
    busy.api.patch(lost, {"metadata": {"finalizers": None}})
    busy.delete(lost)
    wait_until(lambda: not busy.has(lost), "the pod to go")

    assert_runs(busy, job, "a100", 3)


def test_a_range_keeps_within_the_quota(busy, start_orslot):
    for model in NODES:
        free(busy, model)
    busy.add_quota({f"requests.{GPU}": "24"})
    start_orslot()

    job = busy.create(indexed_job(objects.pod("train", [on("a100", {"min": 2})]), backoffLimit=0))

    assert_runs(busy, job, "a100", 3)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda pod: workloads.stateful_set(pod, 1),
        lambda pod: workloads.deployment(pod, 7, strategy={"type": "Recreate"}),
        lambda pod: workloads.replica_set(pod, 7),
    ],
    ids=["StatefulSet", "Deployment", "ReplicaSet"],
)
def test_a_service_is_scaled_to_the_choice(busy, start_orslot, wrap):
    start_orslot()
    pod = objects.pod("train", EITHER_BY_REPLACEMENT, initContainers=[objects.container("init")])
    owner = busy.create(wrap(pod))
    wait_until(lambda: len(busy.waiting()) == owner["spec"]["replicas"], "the pods to wait")

    free(busy, "a100")

    pods = workers(busy, 4)
    assert busy.api.refresh(owner)["spec"]["replicas"] == 4
    assert [entry["name"] for entry in pods[0]["spec"]["initContainers"][0]["env"]] == [
        "ORSLOT_WORKERS"
    ]


def test_what_cannot_work_is_refused_at_apply_with_the_cause(busy, start_orslot):
    start_orslot()
    pod = objects.pod("train", EITHER)
    unequal = indexed_job(pod, 2)
    unequal["spec"]["completions"] = 10
    owned = objects.pod("train", EITHER)
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "b"}
    owned["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    for workload, cause in [
        (pod, "must be resized, and it has none"),
        (owned, "has no scale subresource"),
        (workloads.job(pod), "only an Indexed Job can be"),
        (workloads.cron_job(pod), "only an Indexed Job can be"),
        (workloads.deployment(pod), "use strategy Recreate"),
        (unequal, "make them equal"),
        (workloads.stateful_set(pod, podManagementPolicy="OrderedReady"), "OrderedReady"),
        (indexed_job(objects.pod("train", [EITHER[0], shape("b", {})])), "only some shapes"),
        (indexed_job(workloads.worker("train", EITHER, 2), 2), "leave it out"),
        (
            indexed_job(objects.pod("train", [on("h100", 3), on("a100", 5)])),
            "never run: h100: needs 3 workers at once; today's nodes could hold 2. a100: needs 5",
        ),
    ]:
        with pytest.raises(ApiError, match=cause):
            busy.create(workload)


def test_a_pod_cannot_have_another_workload_scaled(busy, start_orslot):
    free(busy, "h100")
    orslot = start_orslot()
    # A controller that makes pods itself would soon disown this one.
    victim = busy.create(workloads.deployment(objects.pod("victim"), 0))
    pod = objects.pod("train", EITHER)
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "victim"}
    reference |= {"uid": objects.uid_of(victim), "controller": True}
    pod["metadata"]["ownerReferences"] = [reference]

    busy.create(pod)

    (event, *_) = wait_until(lambda: busy.events("ResizeRefused"), "the refusal")
    assert "its template has no such request" in event["message"]
    assert busy.api.refresh(victim)["spec"]["replicas"] == 0
    wait_until(lambda: orslot.metric("orslot_tickets") == 0, "the room to be given back")


def test_a_jobspec_of_unlike_nodes_is_one_group(cluster, start_orslot):
    cluster.add_nodes(2, "gpu", gpus=1)
    cluster.add_node("cpu", unschedulable=True)
    start_orslot()

    def nodes(count, label, *leaves):
        slot = {"type": "slot", "count": 1, "label": label, "with": leaves}
        return {"type": "node", "count": count, "with": [slot]}

    head = nodes(1, "head", {"type": "core", "count": 2})
    jobspec = {"version": 1, "resources": [head, nodes(2, "gpu", {"type": "gpu", "count": 1})]}
    cluster.create(workloads.group_job(workloads.worker("train", json.dumps(jobspec), 3)))
    cluster.wait_counts(bound=0, waiting=3)

    cluster.api.patch(cluster.api.get("Node", "cpu"), {"spec": {"unschedulable": False}})

    placed = sorted((objects.node_of(pod), shape_of(pod)) for pod in workers(cluster, 3))
    assert placed == [("cpu", "head"), ("gpu1", "gpu"), ("gpu2", "gpu")]
