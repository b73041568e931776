"""A waiting pod takes whichever of its shapes frees first."""

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import GPU, annotation, is_gated, name_of, requests_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU
from tests.e2e.harness.volumes import SOLE_DISK

WORKLOADS = {
    "job": lambda pod: workloads.job(pod, backoffLimit=0),
    "indexed-job": lambda pod: workloads.job(
        pod, backoffLimit=0, completionMode="Indexed", completions=1
    ),
    "deployment": workloads.deployment,
    "stateful-set": workloads.stateful_set,
}


def assert_completes(cluster, job, pod):
    cluster.run(pod)
    cluster.end(pod)
    wait_until(lambda: objects.condition(cluster.api.refresh(job), "Complete"), "the Job to end")
    status = cluster.api.refresh(job)["status"]
    assert (status["succeeded"], status.get("failed", 0)) == (1, 0)
    assert len(cluster.pods(labels="app=work")) == 1


@pytest.mark.parametrize("freed", ["gpu", "cpu"])
@pytest.mark.parametrize("kind", WORKLOADS)
def test_a_workload_takes_the_shape_that_frees_first(full, start_orslot, kind, freed):
    orslot = start_orslot()
    workload = full.create(WORKLOADS[kind](objects.pod("work", GPU_OR_CPU)))
    waited = full.one_waiting()

    full.end(freed)

    pod = full.one_bound()
    assert shape_of(pod) == freed
    assert requests_of(pod) == ({"cpu": "8", GPU: "1"} if freed == "gpu" else {"cpu": "10"})
    replaced = pod["metadata"]["uid"] != waited["metadata"]["uid"]
    assert replaced == (freed == "cpu")
    assert orslot.metric("orslot_replacements_total") == replaced
    if workload["kind"] == "Job":
        assert_completes(full, workload, pod)


@pytest.mark.parametrize("annotations", [{}, {"orslot.io/replace": "true"}])
def test_a_bare_pod_is_never_deleted(full, start_orslot, annotations):
    orslot = start_orslot()
    bare = full.submit("bare", GPU_OR_CPU, annotations=annotations)
    (warning,) = full.api.warnings
    assert "only gpu" in warning

    full.end("cpu")
    wait_until(lambda: orslot.metric("orslot_resource_allocated", resource="cpu") == 8)
    full.submit("later", GPU_OR_CPU)
    assert shape_of(full.wait_bound("later")) == "cpu"
    assert "cpu: it takes a new pod" in full.wait_reason("bare", "Capacity")
    full.end("gpu")

    assert full.wait_bound("bare")["metadata"]["uid"] == bare["metadata"]["uid"]


def test_a_gated_pod_changes_in_place(cluster, start_orslot):
    taint = {"key": "spare", "effect": "NoSchedule"}
    cluster.add_node("fast", cpu=4, labels={"tier": "fast"})
    cluster.add_node("slow", cpu=8, labels={"tier": "slow"}, taints=[taint])
    for node, cores in [("fast", 4), ("slow", 8)]:
        cluster.submit(f"on-{node}", requests={"cpu": cores}, nodeName=node)
    start_orslot()
    toleration = {"key": "spare", "operator": "Exists"}
    request = [
        shape("fast", {"cpu": 4, "memory": "1Gi"}, nodeSelector={"tier": "fast"}, image="a/fast"),
        shape("slow", {"cpu": 8, "memory": "2Gi"}, nodeSelector={"tier": "slow"})
        | {"tolerations": [toleration]},
    ]
    created = cluster.submit("work", request)
    assert "nodeSelector" not in created["spec"]
    assert created["spec"]["containers"][0]["image"] == "a/fast"

    cluster.end("on-slow")

    pod = cluster.wait_bound("work")
    assert pod["metadata"]["uid"] == created["metadata"]["uid"]
    assert requests_of(pod) == {"cpu": "8", "memory": "2Gi"}
    assert pod["spec"]["nodeSelector"] == {"tier": "slow"}
    assert toleration in pod["spec"]["tolerations"]
    assert pod["spec"]["containers"][0]["image"] == "example.com/worker"
    admitted = lambda: objects.condition(cluster.pod("work"), "orslot.io/Admitted")  # noqa: E731
    wait_until(lambda: (admitted() or {"status": "True"})["status"] == "True")


@pytest.mark.parametrize(
    ("verb", "moment"),
    [
        ("PATCH", "pause_before"),
        ("PATCH", "pause_after"),
        ("DELETE", "pause_before"),
        ("DELETE", "pause_after"),
        ("POST", "pause_before"),
        ("POST", "pause_after"),
    ],
)
def test_a_crash_at_any_step_loses_no_work_and_runs_nothing_twice(
    full, start_orslot, proxy, verb, moment
):
    orslot = start_orslot(proxy=proxy)
    job = full.create(WORKLOADS["job"](objects.pod("work", GPU_OR_CPU)))
    full.one_waiting()
    path = "/binding$" if verb == "POST" else "/pods/work-[^/]+$"
    step = getattr(proxy.on(verb, path), moment)()

    full.end("cpu")
    step.wait()
    orslot.kill()
    if moment == "pause_before":
        step.discard()
    step.release()
    orslot.start()

    pod = full.one_bound()
    assert shape_of(pod) == "cpu"
    assert annotation(pod, "orslot.io/replacing") is None
    assert_completes(full, job, pod)


def test_a_sibling_with_the_right_shape_goes_first(cluster, start_orslot):
    cluster.add_node("cpu-node", cpu=10)
    cluster.submit("cpu", requests={"cpu": 10}, nodeName="cpu-node")
    gpu_node = cluster.add_node("gpu-node", cpu=8, gpus=1, unschedulable=True)
    orslot = start_orslot()
    deployment = cluster.create(workloads.deployment(objects.pod("work", GPU_OR_CPU)))
    assert GPU in requests_of(cluster.one_waiting())
    cluster.api.delete(gpu_node)  # So the next pod is written with the cpu shape.
    wait_until(lambda: orslot.metric("orslot_resource_capacity", resource=GPU) == 0)
    cluster.api.patch(deployment, {"spec": {"replicas": 2}})
    cluster.wait_counts(bound=1, waiting=2)

    cluster.end("cpu")

    assert shape_of(cluster.one_bound()) == "cpu"
    assert orslot.metric("orslot_replacements_total") == 0


def test_a_shape_with_after_is_taken_only_then(full, start_orslot):
    full.end("cpu")
    start_orslot()
    request = [GPU_OR_CPU[0], GPU_OR_CPU[1] | {"after": "2s"}]
    full.create(workloads.deployment(objects.pod("work", request)))
    waiting = full.one_waiting()
    assert "cpu: only after waiting 2s" in objects.why_waiting(waiting)["message"]

    assert shape_of(full.one_bound()) == "cpu"


def test_the_next_shape_gets_a_turn_when_kube_scheduler_refuses_one(cluster, start_orslot):
    cluster.add_node("gpu-node", cpu=9, gpus=1)
    cluster.add_node("cpu-node", cpu=10)
    cluster.submit("rival", nodeName="gpu-node", volumes=SOLE_DISK)
    orslot = start_orslot()
    cluster.create(workloads.deployment(objects.pod("work", GPU_OR_CPU, volumes=SOLE_DISK)))

    assert shape_of(cluster.one_bound()) == "cpu"
    assert orslot.metric("orslot_replacements_total") == 1
    assert orslot.metric("orslot_resource_allocated", resource=GPU) == 0


def test_a_pod_that_is_refused_in_every_shape_is_replaced_once_and_holds_nothing(
    cluster, start_orslot
):
    cluster.add_node("n1", gpus=1, taints=[])
    orslot = start_orslot()
    cluster.submit("rival", nodeName="n1", volumes=SOLE_DISK)
    cluster.create(workloads.deployment(objects.pod("work", GPU_OR_CPU, volumes=SOLE_DISK)))

    def has_tried_both():
        return any(
            "gpu: kube-scheduler has refused it. cpu: kube-scheduler refuses"
            in objects.why_waiting(pod)["message"]
            for pod in cluster.waiting()
        )

    wait_until(has_tried_both, "both shapes to be refused")
    assert orslot.metric("orslot_replacements_total") == 1
    assert orslot.metric("orslot_tickets") == 0


def test_a_copy_of_a_shaped_pod_starts_afresh(cluster, start_orslot):
    cluster.add_node("gpu-node", cpu=8, gpus=1, labels={"kind": "gpu"})
    cluster.add_node("cpu-node", cpu=10)
    start_orslot()
    request = [GPU_OR_CPU[0] | {"nodeSelector": {"kind": "gpu"}, "env": {"DEVICE": "cuda"}}]
    cluster.submit("original", [*request, GPU_OR_CPU[1]])
    original = cluster.wait_bound("original")
    del original["spec"]["nodeName"]
    metadata = {"name": "copy", "annotations": original["metadata"]["annotations"]}

    created = cluster.create(objects.pod("copy") | {"metadata": metadata, "spec": original["spec"]})

    assert not is_gated(created)
    assert annotation(created, "orslot.io/grant") is None
    copy = cluster.wait_bound("copy")
    assert (name_of(copy), shape_of(copy), requests_of(copy)) == ("copy", "cpu", {"cpu": "10"})
    env = {entry["name"]: entry.get("value") for entry in copy["spec"]["containers"][0]["env"]}
    assert env == {"ORSLOT_SHAPE": None, "NVIDIA_VISIBLE_DEVICES": "void"}
