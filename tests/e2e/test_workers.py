"""Groups that start together, and requests that fail fast."""

import json

import pytest

from deploy.local import objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, is_gated, name_of, node_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU, ONE_GPU, group_job, worker
from tests.e2e.harness.volumes import SOLE_DISK


def test_four_workers_bind_together_in_mixed_shapes(cluster, start_orslot):
    cluster.add_nodes(2, "gpu", cpu=8, gpus=1)
    cluster.add_nodes(2, "cpu", cpu=10)
    cluster.submit("busy", requests={"cpu": 10}, nodeName="cpu2")
    orslot = start_orslot()
    created = cluster.create(group_job(worker("train", GPU_OR_CPU, 4), backoffLimit=0))

    cluster.wait_counts(bound=1, waiting=4)
    assert "4 pods at once; 3 would fit" in wait_until(
        lambda: "at once" in (text := cluster.wait_reason(cluster.waiting()[0], "Group")) and text
    )
    assert orslot.metric("orslot_tickets") == 0
    cluster.end("busy")

    assert sorted(map(shape_of, cluster.wait_counts(bound=4))) == ["cpu", "cpu", "gpu", "gpu"]
    assert cluster.api.refresh(created)["status"].get("failed", 0) == 0


def test_a_group_that_fits_at_once_is_created_in_its_shapes(cluster, start_orslot):
    cluster.add_nodes(2, gpus=1, taints=[])
    orslot = start_orslot()

    cluster.create_all([worker(f"w{i}", GPU_OR_CPU, 4, group="bare") for i in range(4)])

    assert sorted(map(shape_of, cluster.wait_counts(bound=4))) == ["cpu", "cpu", "gpu", "gpu"]
    assert orslot.metric("orslot_replacements_total") == 0


def test_two_groups_that_each_need_most_of_the_cluster_take_turns(cluster, start_orslot):
    cluster.add_nodes(5, gpus=1)
    start_orslot()
    cluster.create_all([group_job(worker(name, ONE_GPU, 3)) for name in ["a", "b"]])

    first = cluster.wait_counts(bound=3, waiting=3)
    (winner,) = {pod["metadata"]["labels"]["app"] for pod in first}
    for pod in first:
        cluster.end(pod)

    wait_until(lambda: len(cluster.bound(labels=f"app!={winner}")) == 3, "the second group")


def test_a_failed_workers_successor_starts_alone(cluster, start_orslot):
    cluster.add_nodes(3, gpus=1)
    start_orslot()
    cluster.create(workloads.stateful_set(worker("ring", ONE_GPU, 3), 3))
    failed = cluster.wait_counts(bound=3)[0]

    cluster.delete(failed)

    def uids():
        return {pod["metadata"]["uid"] for pod in cluster.bound()}

    wait_until(lambda: len(uids() - {failed["metadata"]["uid"]}) == 3, "the successor")


def test_no_member_binds_while_kube_scheduler_refuses_one(cluster, start_orslot):
    cluster.add_nodes(3, gpus=1)
    orslot = start_orslot()
    members = [worker(f"w{i}", ONE_GPU, 3, group="g") for i in range(3)]
    members[2]["spec"]["volumes"] = SOLE_DISK
    for node in ("n1", "n2", "n3"):
        cluster.submit(f"on-{node}", nodeName=node, volumes=SOLE_DISK)
    cluster.create_all(members)

    wait_until(lambda: "gave its room back" in orslot.log.read_text(), "the group to give up")
    cluster.submit("other", ONE_GPU)

    cluster.wait_bound("other")
    assert list(map(name_of, cluster.bound())) == ["on-n1", "on-n2", "on-n3", "other"]


def test_members_that_exclude_each_other_bind_none(cluster, start_orslot):
    cluster.add_node("n1", gpus=2)
    start_orslot()
    pod = worker("train", ONE_GPU, 2)
    pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    cluster.create(group_job(pod))

    cluster.wait_counts(bound=0, waiting=2)
    cluster.add_node("n2", gpus=1)
    assert sorted(map(node_of, cluster.wait_counts(bound=2))) == ["n1", "n2"]


def test_an_incomplete_group_gives_its_room_back_and_says_what_it_waits_for(cluster, start_orslot):
    cluster.add_nodes(3, gpus=1)
    start_orslot({"groupTimeout": "2s"})
    cluster.create(worker("w0", ONE_GPU, 3, group="g"))

    assert is_gated(cluster.submit("other", ONE_GPU))
    cluster.wait_bound("other")
    wait_until(lambda: "waits for 2 more" in cluster.wait_reason("w0", "Group"))

    cluster.end("other")
    cluster.create_all([worker(f"w{i}", ONE_GPU, 3, group="g") for i in (1, 2)])
    cluster.wait_counts(bound=3)


def test_a_group_keeps_to_one_rack_and_one_shape(cluster, start_orslot):
    for name, rack, gpus in [("a1", "a", 1), ("b1", "b", 1), ("b2", "b", 0), ("c1", "c", 1)]:
        cluster.add_node(name, cpu=10, gpus=gpus, labels={"orslot.io/rack": rack}, taints=[])
    start_orslot()

    cluster.create(
        group_job(worker("train", GPU_OR_CPU, 2, group_within="rack", group_mix="false"))
    )

    placed = sorted((node_of(pod), shape_of(pod)) for pod in cluster.wait_counts(bound=2))
    assert placed == [("b1", "cpu"), ("b2", "cpu")]


def test_a_starving_group_reserves_what_it_needs(cluster, start_orslot):
    cluster.add_nodes(3, gpus=1)
    orslot = start_orslot({"starvationAfter": "1s"})
    running = cluster.create_all([objects.pod(f"small-{i}", ONE_GPU) for i in range(3)])
    cluster.wait_counts(bound=3)
    cluster.create(group_job(worker("train", ONE_GPU, 3)))
    wait_until(lambda: orslot.metric("orslot_reserved_nodes") == 3, "the reservation")

    for i, pod in enumerate(running):
        cluster.submit(f"late-{i}", ONE_GPU)
        cluster.end(pod)

    wait_until(lambda: len(cluster.bound(labels="app=train")) == 3, "the group")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda pod: pod,
        workloads.job,
        workloads.cron_job,
        workloads.deployment,
        workloads.stateful_set,
    ],
    ids=["Pod", "Job", "CronJob", "Deployment", "StatefulSet"],
)
def test_never_is_refused_at_apply_and_not_now_is_not(cluster, start_orslot, wrap):
    cluster.add_node("n1", gpus=8, unschedulable=True)
    start_orslot()
    never = [shape("gpu", {GPU: 16}), shape("cpu", {"cpu": 100})]

    def apply(request):
        manifest = json.dumps(wrap(objects.pod("work", request, namespace=cluster.namespace)))
        return cluster.plane.kubectl("apply", "-f", "-", stdin=manifest)

    refused = apply(never)
    assert refused.returncode != 0
    assert "gpu: needs 16 GPUs on one node; the largest has 8" in refused.stderr
    assert "cpu: needs 100 cores on one node; the largest has 18" in refused.stderr
    assert apply([*never, shape("small", {GPU: 8})]).returncode == 0


def test_a_group_that_can_never_be_together_is_refused(cluster, start_orslot):
    cluster.add_nodes(2, gpus=2)
    start_orslot()
    ordered = {"podManagementPolicy": "OrderedReady"}
    for workload, cause in [
        (group_job(worker("a", ONE_GPU, 5)), "needs 5 workers at once; today's nodes could hold 4"),
        (group_job(worker("b", ONE_GPU, 4), parallelism=2), "parallelism is 2"),
        (workloads.deployment(worker("c", ONE_GPU, 4), 3), "replicas is 3"),
        (workloads.stateful_set(worker("d", ONE_GPU, 2), 2, **ordered), "OrderedReady"),
        (worker("e", ONE_GPU, 2), "needs orslot.io/group"),
    ]:
        with pytest.raises(ApiError, match=cause):
            cluster.create(workload)


def test_a_pod_whose_nodes_have_gone_says_so_and_recovers(cluster, start_orslot):
    cluster.add_node("cpu-node")
    node = cluster.add_node("gpu-node", gpus=1, unschedulable=True)
    start_orslot()
    deployment = cluster.create(workloads.deployment(objects.pod("work", ONE_GPU)))
    (pod,) = wait_until(cluster.waiting)
    assert "cordoned" in cluster.wait_reason(pod, "Capacity")

    cluster.api.delete(node)
    cluster.wait_reason(pod, "Unsatisfiable")
    cluster.api.patch(deployment, {"metadata": {"labels": {"an": "update"}}})  # Not checked.
    cluster.add_node("gpu-node", gpus=1)

    cluster.wait_bound(pod)


def test_use_gpu_gives_each_worker_a_gpu_and_fractions_share_cards(cluster, start_orslot):
    cluster.add_node("n1", shared_gpus=3, annotations={"orslot.io/resources": "{licence: 1}"})
    start_orslot()

    cluster.create(group_job(worker("whole", [shape("w", {"cpu": 1})], 2, use_gpu="true")))
    cluster.create(group_job(worker("half", [shape("h", {GPU: 0.5, "licence": 0.5})], 2)))

    cards = {}
    for pod in cluster.wait_counts(bound=4):
        cards.setdefault(shape_of(pod), set()).add(objects.annotation(pod, "orslot.io/gpus"))
    assert (len(cards["w"]), len(cards["h"]), len(cards["w"] | cards["h"])) == (2, 1, 3)


def test_bare_members_wait_in_a_mix_that_can_run(cluster, start_orslot):
    cluster.add_node("n1", gpus=1, taints=[])
    cluster.submit("busy", requests={"cpu": 18}, nodeName="n1")
    start_orslot()
    cluster.create_all([worker(f"w{i}", GPU_OR_CPU, 2, group="bare") for i in range(2)])

    cluster.end("busy")

    assert sorted(map(shape_of, cluster.wait_counts(bound=2))) == ["cpu", "gpu"]


def test_any_annotation_of_ours_brings_a_pod_to_us(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot()

    cluster.submit("plain", annotations={"orslot.io/use-gpu": "true"})
    timed = cluster.submit("timed", annotations={"orslot.io/duration": "1h"})

    assert objects.requests_of(cluster.wait_bound("plain")) == {GPU: "1"}
    assert timed["spec"]["schedulerName"] == "default-scheduler"
    with pytest.raises(ApiError, match=r"did you mean .orslot\.io/or_slot"):
        cluster.submit("slip", annotations={"orslot.io/or-slot": "[]"})
