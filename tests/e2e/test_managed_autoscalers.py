"""What an autoscaler is shown, and what becomes of the nodes that it brings."""

import pytest

from deploy.local import nodes, objects, workloads
from deploy.local.objects import GPU, is_gated, node_of, shape, shape_of, taint_keys
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU, ONE_GPU, group_job, worker
from tests.e2e.harness.autoscaler import ClusterAutoscaler, Karpenter, Pool, is_unschedulable

PATIENT = {"autoscaling": True}
HASTY = {"autoscaling": True, "provisionTimeout": 3}
SPOT_OR_ON_DEMAND = [
    shape(name, {"cpu": 8}, nodeSelector={"pool": name}) for name in ("spot", "on-demand")
]

both = pytest.mark.parametrize("autoscaler", [ClusterAutoscaler, Karpenter])


def gpu_else_cpu_after(wait):
    return [GPU_OR_CPU[0], GPU_OR_CPU[1] | {"after": wait}]


def submit_job(cluster, request, name="work", **spec):
    return cluster.create(workloads.job(objects.pod(name, request), backoffLimit=0, **spec))


def failures(cluster, job):
    return cluster.api.refresh(job)["status"].get("failed", 0)


@both
@pytest.mark.parametrize("has_a_cpu_node", [False, True])
def test_a_pool_at_zero_grows_for_the_best_shape(cluster, start_orslot, autoscaler, has_a_cpu_node):
    if has_a_cpu_node:
        cluster.add_node("idle")
    start_orslot(PATIENT)

    with autoscaler(cluster, [Pool("cpu"), Pool("gpu", gpus=1)]) as scaler:
        submit_job(cluster, gpu_else_cpu_after("10m"), parallelism=2, completions=2)

        assert list(map(shape_of, cluster.wait_counts(bound=2))) == ["gpu"] * 2
        assert scaler.sizes() == {"gpu": 2}


def test_a_shape_is_not_shown_before_its_time(cluster, start_orslot):
    start_orslot(PATIENT | {"provisionTimeout": 1})
    gpu = Pool("gpu", gpus=1, in_stock=False)

    with ClusterAutoscaler(cluster, [Pool("cpu"), gpu]) as scaler:
        submit_job(cluster, gpu_else_cpu_after("10m"))
        wait_until(lambda: scaler.asked, "a node to be wanted")
        scaler.watch_for(2)
        assert scaler.asked == ["gpu"]
        gpu.in_stock = True

        assert shape_of(cluster.one_bound()) == "gpu"


@pytest.mark.parametrize(
    ("autoscaler", "request_", "first", "second"),
    [
        (Karpenter, SPOT_OR_ON_DEMAND, "spot", "on-demand"),
        (ClusterAutoscaler, gpu_else_cpu_after("1s"), "gpu", "cpu"),
    ],
    ids=["spot", "gpu"],
)
def test_the_next_shape_is_shown_when_no_node_comes(
    cluster, start_orslot, autoscaler, request_, first, second
):
    start_orslot(HASTY)
    pools = [Pool(second), Pool(first, gpus=int(first == "gpu"), in_stock=False)]

    with autoscaler(cluster, pools) as scaler:
        job = submit_job(cluster, request_)

        assert shape_of(cluster.one_bound()) == second
        assert scaler.asked[:2] == [first, second]
    assert failures(cluster, job) == 0


def test_the_next_shape_is_not_shown_before_the_timeout(cluster, start_orslot):
    start_orslot(PATIENT)
    spot = Pool("spot", in_stock=False)

    with Karpenter(cluster, [Pool("on-demand"), spot]) as scaler:
        submit_job(cluster, SPOT_OR_ON_DEMAND)
        wait_until(lambda: scaler.asked, "a node to be wanted")
        scaler.watch_for(2)
        spot.in_stock = True

        assert shape_of(cluster.one_bound()) == "spot"
        assert scaler.asked == ["spot"]


def test_the_shapes_are_shown_round_and_round(cluster, start_orslot):
    """For longer than a pod's usual number of replacements would last."""
    start_orslot(PATIENT | {"provisionTimeout": 2})
    pools = [Pool("spot", in_stock=False), Pool("on-demand", in_stock=False)]

    with Karpenter(cluster, pools) as scaler:
        job = submit_job(cluster, SPOT_OR_ON_DEMAND)
        wait_until(lambda: len(scaler.asked) >= 6, "three rounds", timeout=60)
        pools[0].in_stock = True

        assert shape_of(cluster.one_bound()) == "spot"
        assert scaler.asked[:6] == ["spot", "on-demand"] * 3
    assert failures(cluster, job) == 0


def test_a_pod_that_is_shown_still_takes_another_shape_that_frees(full, start_orslot):
    start_orslot(PATIENT)
    job = submit_job(full, GPU_OR_CPU)
    wait_until(lambda: any(map(is_unschedulable, full.pods())), "the pod to be shown")

    full.end("cpu")

    assert shape_of(full.one_bound()) == "cpu"
    assert failures(full, job) == 0


@both
def test_a_group_above_the_limit_is_shown_whole(cluster, start_orslot, autoscaler):
    start_orslot(PATIENT | {"autoscalingPods": 2})

    with autoscaler(cluster, [Pool("gpu", gpus=2)]) as scaler:
        cluster.create(group_job(worker("train", ONE_GPU, 6), backoffLimit=0))

        cluster.wait_counts(bound=6)
        assert scaler.sizes() == {"gpu": 3}


def test_a_group_for_which_no_node_comes_keeps_nobody_else_unseen(cluster, start_orslot):
    start_orslot(HASTY | {"autoscalingPods": 2})

    with ClusterAutoscaler(cluster, [Pool("cpu"), Pool("gpu", gpus=1, in_stock=False)]) as scaler:
        cluster.create(group_job(worker("train", ONE_GPU, 4), backoffLimit=0))
        wait_until(lambda: scaler.asked, "a node to be wanted")
        submit_job(cluster, [shape("cpu", {"cpu": 10})])

        assert node_of(cluster.one_bound()).startswith("cpu")


def test_a_group_moves_on_to_its_next_shape_as_a_whole(cluster, start_orslot):
    start_orslot(HASTY)

    with Karpenter(cluster, [Pool("spot", in_stock=False), Pool("on-demand")]) as scaler:
        job = cluster.create(group_job(worker("train", SPOT_OR_ON_DEMAND, 4), backoffLimit=0))

        assert list(map(shape_of, cluster.wait_counts(bound=4))) == ["on-demand"] * 4
        assert scaler.sizes() == {"on-demand": 2}
    assert failures(cluster, job) == 0


@both
def test_a_new_gpu_node_is_not_used_before_its_devices_register(cluster, start_orslot, autoscaler):
    start_orslot(PATIENT)
    pool = Pool("gpu", gpus=1, tainted=False, has_drivers=False)

    with autoscaler(cluster, [pool]) as scaler:
        submit_job(cluster, GPU_OR_CPU)
        wait_until(lambda: not taint_keys(cluster.api.list("Node")[0]), "a ready node")
        scaler.watch_for(2)
        assert cluster.bound() == []
        pool.has_drivers = True

        assert shape_of(cluster.one_bound()) == "gpu"
        assert scaler.sizes() == {"gpu": 1}


@pytest.mark.parametrize(
    "labels",
    [
        {"cloud.google.com/gke-accelerator": "nvidia-l4"},
        {"k8s.amazonaws.com/accelerator": "nvidia-a10g"},
        {"kubernetes.azure.com/accelerator": "nvidia"},
        {"karpenter.sh/nodepool": "gpu", "karpenter.k8s.aws/instance-gpu-count": "1"},
        {"nvidia.com/gpu.present": "true"},
    ],
    ids=["gke", "eks", "aks", "karpenter", "gpu-operator"],
)
def test_each_platforms_label_tells_of_gpus_to_come(cluster, start_orslot, labels):
    node = cluster.add_node("new", labels=labels)
    start_orslot(PATIENT)
    submit_job(cluster, GPU_OR_CPU)
    wait_until(lambda: cluster.waiting() or cluster.bound(), "a decision")

    nodes.report_devices(cluster.api, node, GPU, present=1, healthy=1)
    if "karpenter.sh/nodepool" in labels:
        cluster.api.patch(node, {"metadata": {"labels": Karpenter.COMPLETE_LABELS}})

    assert shape_of(cluster.one_bound()) == "gpu"


def test_a_node_that_shares_its_cards_is_ready_without_a_plugin(cluster, start_orslot):
    cluster.add_node("shared", shared_gpus=1, labels={"cloud.google.com/gke-accelerator": "l4"})
    start_orslot(PATIENT)

    submit_job(cluster, [shape("half", {GPU: 0.5})])

    assert node_of(cluster.one_bound()) == "shared"


def test_the_shape_that_is_shown_is_one_that_can_be_paid_for(cluster, start_orslot):
    start_orslot(PATIENT)
    cluster.add_allocation(initial=15, max=1000)  # An hour costs 28 with a GPU, and 10 without.

    with Karpenter(cluster, [Pool("gpu", gpus=1), Pool("cpu")]) as scaler:
        submit_job(cluster, [entry | {"duration": "1h"} for entry in GPU_OR_CPU])

        assert shape_of(cluster.one_bound()) == "cpu"
        assert scaler.asked == ["cpu"]


@pytest.mark.parametrize(
    ("node", "request_"),
    [
        ({"shared_gpus": 1}, [shape("part", {GPU: 0.6})]),
        (
            {"annotations": {"orslot.io/resources": '{"example.com/licence": 1}'}},
            [shape("licensed", {"cpu": 1, "example.com/licence": 1})],
        ),
    ],
    ids=["shared cards", "custom resource"],
)
def test_a_shortage_that_an_autoscaler_cannot_see_is_not_shown(
    cluster, start_orslot, node, request_
):
    cluster.add_node("n1", **node)
    start_orslot(PATIENT | {"autoscalingPods": 1})
    cluster.wait_bound(cluster.submit("holder", request_))
    submit_job(cluster, request_, "unseen")
    unseen = cluster.one_waiting("unseen")

    with ClusterAutoscaler(cluster, [Pool("large", cpu=64)]):
        submit_job(cluster, [shape("wide", {"cpu": 32})])

        cluster.one_bound()
    assert is_gated(cluster.pod(unseen))


def test_autoscalers_are_told_to_leave_groups_and_shared_cards(cluster, start_orslot):
    karpenter, other = (
        "karpenter.sh/do-not-disrupt",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
    )
    cluster.add_node("cores")
    cluster.add_node("shared", shared_gpus=1)
    cluster.add_node("plugin", gpus=1, labels={"pool": "plugin"})
    start_orslot()
    quarter, core = [shape("quarter", {GPU: 0.25})], [shape("core", {"cpu": 1})]

    def told(pod):
        bound = cluster.wait_bound(pod)
        return [objects.annotation(bound, key) for key in (karpenter, other)]

    members = [cluster.create(worker(name, core, 2, group="g")) for name in "ab"]
    assert list(map(told, members)) == [["true", "false"]] * 2
    assert told(cluster.submit("shares", quarter)) == ["true", "false"]
    assert told(cluster.submit("own", quarter, annotations={karpenter: "5m"})) == ["5m", "false"]
    assert told(cluster.submit("whole", ONE_GPU, nodeSelector={"pool": "plugin"})) == [None, None]
