"""LeaderWorkerSet, which makes a whole group again under the same names."""

from contextlib import suppress

import pytest

from deploy.local import objects
from deploy.local.api import ApiError, path_to
from deploy.local.objects import GPU, name_of, node_of, requests_of
from deploy.local.waiting import wait_until
from tests.e2e.harness.operators.leader_worker_set import PREFIX, LeaderWorkerSetController
from tests.e2e.harness.operators.stage import example, shapes_of

PLAIN = {"spec": {"containers": [objects.container("main", {"cpu": 1})]}}


@pytest.fixture
def operator(stage, start_operator, start_orslot):
    started = start_operator(LeaderWorkerSetController)
    start_orslot()
    return started


def serve(replicas=1, spec=None, **group):
    item = example("leaderworkerset")
    item["spec"] |= {"replicas": replicas, **(spec or {})}
    item["spec"]["leaderWorkerTemplate"] |= group
    return item


def workers_notes(item):
    return item["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"]["annotations"]


def test_each_group_starts_by_itself(cluster, stage, operator):
    stage.add_gpus("idle", "H100", 3)  # Enough for one group and a half.
    busy = stage.add_busy_gpus("busy", "H100", 1)
    operator.submit(serve(2))

    bound = cluster.wait_counts(bound=2, waiting=2)
    assert len({pod["metadata"]["labels"][f"{PREFIX}group-index"] for pod in bound}) == 1
    stage.add_rivals(node="busy", beside=True)
    cluster.end(busy)

    assert sorted(map(name_of, stage.whole(4))) == ["serve-0", "serve-0-1", "serve-1", "serve-1-1"]
    assert operator.refusals == []


def test_a_new_leader_does_not_run_alone(cluster, stage, operator):
    stage.add_gpus("a", "H100", 1)
    stage.add_gpus("b", "H100", 1)
    operator.submit(serve())
    first = leader, worker = stage.whole(2)
    stage.add_rivals()
    node = cluster.api.get("Node", node_of(worker))
    cluster.api.patch(node, {"spec": {"unschedulable": True}})

    cluster.api.request("DELETE", path_to(leader))

    cluster.wait_counts(bound=0, waiting=2)
    cluster.api.patch(node, {"spec": {"unschedulable": False}})
    stage.whole(2, without=first)
    assert stage.rivals_bound() == []


@pytest.mark.parametrize("lost", ["serve-0", "serve-0-1"])
def test_a_group_that_loses_a_pod_starts_again_whole(cluster, stage, operator, lost):
    stage.add_gpus("h100", "H100", 3)
    operator.submit(serve(size=3))
    first = stage.whole(3)
    stage.add_rivals()
    operator.wait_for_pass()

    cluster.api.request("DELETE", path_to(cluster.pod(lost)))

    stage.whole(3, without=first)
    assert stage.rivals_bound() == []


@pytest.mark.parametrize("policy", ["RecreateGroupOnPodRestart", "RecreateGroupAfterStart"])
def test_a_leader_and_its_workers_change_shape_together(cluster, stage, operator, policy):
    stage.add_busy_gpus("h100", "H100", 3)
    busy = stage.add_busy_gpus("a100", "A100", 6)
    operator.submit(serve(size=3, restartPolicy=policy))
    cluster.wait_counts(bound=0, waiting=3)

    stage.free(busy)

    assert shapes_of(stage.whole(3)) == ["a100"] * 3
    assert stage.rivals_bound() == []


def test_workers_whose_leader_has_no_gpu_are_replaced_once_at_most(cluster, stage, operator):
    stage.add_busy_gpus("h100", "H100", 2)
    stage.add_gpus("a100", "A100", 4)
    stage.add_rivals(node="h100")
    leader = PLAIN | {"metadata": {"annotations": {"orslot.io/workers": "auto"}}}

    operator.submit(serve(size=3, leaderTemplate=leader))

    assert shapes_of(stage.whole(3)) == ["a100", "a100"]
    assert len(stage.seen) <= 2 * 3


def test_a_rollout_keeps_each_groups_room(cluster, stage, operator):
    stage.add_gpus("h100", "H100", 4)
    operator.submit(item := serve(2))
    first = stage.whole(4)
    stage.add_rivals()
    group = item["spec"]["leaderWorkerTemplate"]
    group["workerTemplate"]["spec"]["containers"][0]["image"] = "busybox:1.38"

    operator.edit("serve", {"leaderWorkerTemplate": group})

    second = stage.whole(4, without=first)
    assert {pod["spec"]["containers"][0]["image"] for pod in second} == {"busybox:1.38"}
    assert stage.rivals_bound() == []


def test_a_group_that_is_deleted_keeps_no_room(cluster, stage, operator):
    stage.add_gpus("h100", "H100", 2)
    operator.submit(serve())
    stage.whole(2)
    stage.add_rivals()

    operator.KIND.delete(cluster, "serve")
    with suppress(ApiError):  # The garbage collector takes up to 30 s to learn of a new kind.
        cluster.api.delete(cluster.api.get("StatefulSet", "serve", cluster.namespace))

    wait_until(lambda: len(stage.rivals_bound()) == 2, "the rivals to start", timeout=10)


def test_workers_that_wait_for_a_ready_leader_are_a_group_of_their_own(cluster, stage, operator):
    stage.add_busy_gpus("h100", "H100", 2)
    busy = stage.add_busy_gpus("a100", "A100", 4)
    item = serve(spec={"startupPolicy": "LeaderReady"}, size=3, leaderTemplate=PLAIN)
    workers_notes(item)["orslot.io/workers"] = "2"
    with pytest.raises(ApiError, match="set restartPolicy: RecreateGroupAfterStart, and give"):
        operator.submit(item)
    item["spec"]["leaderWorkerTemplate"]["restartPolicy"] = "RecreateGroupAfterStart"
    workers_notes(item)["orslot.io/replace"] = "true"
    operator.submit(item)
    (leader,) = cluster.wait_counts(bound=1, waiting=2)

    stage.free(busy)

    first = stage.whole(3)
    assert shapes_of(first) == ["a100", "a100"]
    assert cluster.has(leader)
    operator.wait_for_pass()
    cluster.api.request("DELETE", path_to(first[-1]))
    assert [requests_of(pod).get(GPU) for pod in stage.whole(3, without=first)] == [None, "2", "2"]
    assert stage.rivals_bound() == []


@pytest.mark.parametrize(
    ("policy", "workers", "own_leader", "advice"),
    [
        ("LeaderReady", "auto", False, 'the workerTemplate orslot.io/workers: "1"'),
        ("LeaderReady", "auto", True, 'the workerTemplate orslot.io/workers: "1"'),
        ("LeaderCreated", "auto", True, "auto on both templates"),
        ("LeaderCreated", "2", False, "auto on both templates"),
    ],
)
def test_one_that_could_never_be_whole_is_refused(operator, policy, workers, own_leader, advice):
    item = serve(
        spec={"startupPolicy": policy}, **({"leaderTemplate": PLAIN} if own_leader else {})
    )
    workers_notes(item)["orslot.io/workers"] = workers

    with pytest.raises(ApiError) as refusal:
        operator.submit(item)

    assert advice in refusal.value.message
