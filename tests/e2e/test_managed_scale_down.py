"""Which nodes an autoscaler may take away from under orslot's pods."""

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import GPU, annotation, node_of, shape, uid_of
from deploy.local.workloads import group_job, worker
from tests.e2e.harness.scale_down import ClusterAutoscalerScaleDown, KarpenterScaleDown

POOL = {"pool": "elastic"}
GPU_POOL = POOL | {"cloud.google.com/gke-accelerator": "nvidia-l4"}
QUARTER = [shape("quarter", {"cpu": 1, GPU: 0.25})]
CORE = [shape("core", {"cpu": 1})]

both = pytest.mark.parametrize(
    "autoscaler", [ClusterAutoscalerScaleDown, KarpenterScaleDown], ids=["cluster", "karpenter"]
)


def job_of(pod, size):
    return workloads.job(pod, parallelism=size, completions=size, backoffLimit=0)


def run_all(cluster, count):
    return [cluster.run(pod) for pod in cluster.wait_counts(bound=count)]


def places(pods):
    return {uid_of(pod): node_of(pod) for pod in pods}


@both
@pytest.mark.parametrize("workload", [job_of, workloads.deployment], ids=["job", "deployment"])
def test_nodes_whose_shared_cards_are_full_stay(cluster, start_orslot, autoscaler, workload):
    """By their requests, the pods use no GPU and would all fit on either node."""
    cluster.add_nodes(2, shared_gpus=2, labels=GPU_POOL)
    start_orslot({"autoscaling": True})
    cluster.create(workload(objects.pod("work", QUARTER), 16))
    running = run_all(cluster, 16)
    cluster.create(job_of(objects.pod("younger", QUARTER), 2))
    cluster.wait_counts(bound=16, waiting=2)
    cluster.add_node("empty", labels=POOL)

    assert autoscaler(cluster).remove_unneeded() == ["empty"]

    assert places(cluster.wait_counts(bound=16, waiting=2)) == places(running)
    assert cluster.evicted() == []


@both
def test_a_group_on_underused_nodes_loses_no_member(cluster, start_orslot, autoscaler):
    """Others filled the nodes when it started. The younger pod wants the room of one member."""
    cluster.add_nodes(3, cpu=10, labels=POOL)
    others = [cluster.submit(f"on-n{i}", requests={"cpu": 6}, nodeName=f"n{i}") for i in (1, 2, 3)]
    start_orslot({"autoscaling": True})
    cluster.create(group_job(worker("train", [shape("part", {"cpu": 4})], 3), backoffLimit=0))
    cluster.wait_counts(bound=6)
    for pod in others:
        cluster.delete(pod)
    members = run_all(cluster, 3)
    assert set(map(node_of, members)) == {"n1", "n2", "n3"}
    cluster.create(job_of(objects.pod("younger", [shape("wide", {"cpu": 8})]), 1))
    cluster.one_waiting("younger")
    cluster.add_node("empty", cpu=4, labels=POOL)

    assert autoscaler(cluster).remove_unneeded() == ["empty"]

    assert places(cluster.wait_counts(bound=3, waiting=1)) == places(members)
    assert cluster.evicted() == []


@both
def test_a_lone_pod_is_moved_and_its_node_removed(cluster, start_orslot, autoscaler):
    cluster.add_node("underused", labels=POOL)
    start_orslot({"autoscaling": True})
    cluster.create(workloads.deployment(objects.pod("work", CORE)))
    first = cluster.run(cluster.one_bound())
    assert autoscaler(cluster).remove_unneeded() == []  # It has nowhere to go yet.
    cluster.add_node("fixed")

    assert autoscaler(cluster).remove_unneeded() == ["underused"]

    assert node_of(cluster.one_bound()) == "fixed"
    assert not cluster.has(first)


@both
def test_a_pod_on_a_shared_card_is_moved_if_its_user_allows_it(cluster, start_orslot, autoscaler):
    cluster.add_node("underused", shared_gpus=1, labels=GPU_POOL)
    start_orslot({"autoscaling": True})
    allowed = {autoscaler.ANNOTATION: autoscaler.ALLOWS}
    cluster.create(workloads.deployment(objects.pod("work", QUARTER, annotations=allowed)))
    first = cluster.run(cluster.one_bound())
    cluster.add_node("fixed", shared_gpus=1)

    assert autoscaler(cluster).remove_unneeded() == ["underused"]

    second = cluster.one_bound()
    assert node_of(second) == "fixed"
    assert not cluster.has(first)
    for pod in (first, second):
        assert annotation(pod, autoscaler.ANNOTATION) == autoscaler.ALLOWS


def test_only_karpenter_takes_a_busy_node_or_a_pod_with_no_controller(cluster, start_orslot):
    cluster.add_node("busy", cpu=10, labels=POOL)
    start_orslot({"autoscaling": True})
    cluster.create(workloads.deployment(objects.pod("work", [shape("wide", {"cpu": 10})])))
    cluster.run(cluster.one_bound())
    cluster.add_node("idle", cpu=4, labels=POOL)
    cluster.run(cluster.submit("bare", CORE))
    cluster.add_node("fixed", cpu=32)

    assert ClusterAutoscalerScaleDown(cluster).remove_unneeded() == []
    assert sorted(KarpenterScaleDown(cluster).remove_unneeded()) == ["busy", "idle"]

    assert node_of(cluster.one_bound()) == "fixed"
