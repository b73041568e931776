"""Groups of unlike members, and what can keep a group from starting."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from deploy.local import objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, GPU_MODEL, name_of, node_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU, group_job, worker
from tests.e2e.harness.by_hand import BY_HAND, bind, passing

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

LAUNCHER = [shape("launcher", {"cpu": 1})]
MODELS = [shape(model, {GPU: 1}, nodeSelector={GPU_MODEL: model}) for model in ["h100", "a100"]]
ZONE = "topology.kubernetes.io/zone"


def beside(labels):
    term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": labels}}
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


@pytest.mark.parametrize("launcher_at", [0, 1, 2])
def test_a_launcher_and_its_workers_run_in_any_order(cluster, start_orslot, launcher_at):
    cluster.add_node("n1", gpus=2, taints=[])
    start_orslot()
    pods = [worker(f"w{i}", ONE_GPU, 3, group="g") for i in range(2)]
    pods.insert(launcher_at, worker("launcher", LAUNCHER, 3, group="g"))

    for pod in pods:
        cluster.create(pod)

    cluster.wait_counts(bound=3)


@pytest.mark.parametrize("launcher_at", [0, 2])
def test_an_unmixed_group_is_alike_within_each_role(cluster, start_orslot, launcher_at):
    cluster.add_node("h100", gpus=1, labels={GPU_MODEL: "h100"}, taints=[])
    cluster.add_node("a100", gpus=2, labels={GPU_MODEL: "a100"})
    start_orslot()
    pods = [worker(f"w{i}", MODELS, 3, group="g", group_mix="false") for i in range(2)]
    pods.insert(launcher_at, worker("launcher", LAUNCHER, 3, group="g"))

    for pod in pods:
        cluster.create(pod)

    assert sorted(map(shape_of, cluster.wait_counts(bound=3))) == ["a100", "a100", "launcher"]


def test_never_is_said_by_the_member_that_makes_it_certain(cluster, start_orslot):
    cluster.add_node("n1", gpus=2, taints=[])
    start_orslot()
    for i in range(2):
        cluster.create(worker(f"w{i}", ONE_GPU, 3, group="g"))

    with pytest.raises(ApiError, match="can never run: needs 3 workers at once"):
        cluster.create(worker("w2", ONE_GPU, 3, group="g"))


@pytest.mark.parametrize("size", ["4", "auto"])
def test_two_groups_do_not_split_a_quota(cluster, start_orslot, size):
    cluster.add_node("n1", gpus=8)
    cluster.add_quota({f"requests.{GPU}": "4"})
    start_orslot()
    pods = [objects.pod(name, ONE_GPU, annotations={"orslot.io/workers": size}) for name in "ab"]

    cluster.create_all([workloads.job(p, parallelism=4, completions=4) for p in pods])

    first = cluster.wait_counts(bound=4)
    (winner,) = {pod["metadata"]["labels"]["app"] for pod in first}
    for pod in first:
        cluster.end(pod)
    wait_until(lambda: len(cluster.bound(labels=f"app!={winner}")) == 4, "the second group", 60)


def test_an_abandoned_group_keeps_no_other_from_the_quota(cluster, start_orslot):
    cluster.add_node("n1", gpus=4, taints=[])
    cluster.add_quota({f"requests.{GPU}": "2"})
    start_orslot()
    cluster.create(worker("abandoned", LAUNCHER, 2, group="old"))

    for name, request in [("w0", ONE_GPU), ("w1", ONE_GPU), ("launcher", LAUNCHER)]:
        cluster.create(worker(name, request, 3, group="g"))

    wait_until(lambda: len(cluster.bound()) == 3, "the group")


def test_a_split_that_a_lowered_quota_has_left_is_undone(cluster, start_orslot):
    cluster.add_node("n1", gpus=8)
    start_orslot({"groupTimeout": "1s"})  # So that neither holds room when the rest come.
    halves = [
        cluster.create(workloads.replica_set(worker(name, ONE_GPU, 4, group=name), 2))
        for name in "ab"
    ]
    cluster.wait_counts(bound=0, waiting=4)
    cluster.add_quota({f"requests.{GPU}": "4"})

    for half in halves:
        cluster.api.patch(half, {"spec": {"replicas": 4}})

    bound = cluster.wait_counts(bound=4)
    assert len({pod["metadata"]["labels"]["app"] for pod in bound}) == 1


@pytest.mark.parametrize("leader_at", [0, 3])
def test_workers_with_an_affinity_to_their_leader_all_start(cluster, start_orslot, leader_at):
    for zone, i in itertools.product(range(8), range(2)):
        cluster.add_node(f"n{i}-{zone}", gpus=2, labels={ZONE: f"z{zone}"})
    start_orslot()

    for group in map(str, range(8)):
        pods = [worker(f"g{group}-w{i}", ONE_GPU, 4, group=group) for i in range(4)]
        for i, pod in enumerate(pods):
            if i == leader_at:
                pod["metadata"]["labels"]["leads"] = group
            else:
                pod["spec"]["affinity"] = beside({"leads": group})
            cluster.create(pod)

    bound = cluster.wait_counts(bound=32)
    assert len({(name_of(pod)[:2], node_of(pod)[-1]) for pod in bound}) == 8


@pytest.mark.parametrize(("first_needs", "bound"), [(None, 3), ("nobody", 0)])
def test_a_chain_of_affinities_starts_whole_or_not_at_all(
    cluster, start_orslot, first_needs, bound
):
    """No patch to a pod makes kube-scheduler try it again once its affinity has failed."""
    cluster.add_node("n1", gpus=4, labels={ZONE: "z"})
    start_orslot()
    pods = [worker(f"w{i}", ONE_GPU, 3, group="g") for i in range(3)]
    for i, pod in enumerate(pods):
        pod["metadata"]["labels"]["link"] = str(i)
    pods[1]["spec"]["affinity"] = beside({"link": "0"})
    pods[2]["spec"]["affinity"] = beside({"link": first_needs or "1"})

    for pod in reversed(pods):
        cluster.create(pod)

    if not bound:
        wait_until(lambda: "affinit" in objects.why_waiting(cluster.waiting()[0])["message"])
    wait_until(lambda: len(cluster.bound()) == bound, f"{bound} bound pods")


def test_a_group_outlasts_its_timeouts_behind_a_slow_scheduler(cluster, start_orslot):
    """kube-scheduler manages ten pods a second, and gives a bind five seconds."""
    cluster.add_node("n1", gpus=64)
    orslot = start_orslot(BY_HAND | {"ticketTimeout": "2s"})
    cluster.create(group_job(worker("train", ONE_GPU, 64)))
    pods = wait_until(
        lambda: len(out := [p for p in cluster.pods() if not objects.is_gated(p)]) == 64 and out
    )

    binds = []
    with ThreadPoolExecutor(len(pods)) as pool:
        for pod in pods:
            assert passing(orslot, pod) == ["n1"]
            binds.append(pool.submit(bind, orslot, pod))
            time.sleep(0.1)  # The pace under test.

    assert {answer.result() for answer in binds} == {""}
    cluster.wait_counts(bound=64)


def test_an_update_to_an_impossible_size_is_refused_as_at_creation(cluster, start_orslot):
    cluster.add_node("n1", gpus=4, unschedulable=True)
    start_orslot()
    auto = objects.pod("auto", ONE_GPU, annotations={"orslot.io/workers": "auto"})
    job = cluster.create(group_job(worker("job", ONE_GPU, 4)))
    fixed = cluster.create(workloads.deployment(worker("fixed", ONE_GPU, 4), 4))
    follows = cluster.create(workloads.stateful_set(auto, 2))

    for owner, spec, cause in [
        (job, {"parallelism": 2}, "parallelism is 2"),
        (fixed, {"replicas": 3}, "replicas is 3"),
        (follows, {"replicas": 5}, "needs 5 workers at once"),
    ]:
        with pytest.raises(ApiError, match=cause):
            cluster.api.patch(owner, {"spec": spec})
        if "replicas" in spec:
            target = f"{owner['kind']}/{name_of(owner)}"
            flags = [f"--namespace={cluster.namespace}", f"--replicas={spec['replicas']}"]
            assert cause in cluster.plane.kubectl("scale", target, *flags).stderr
    cluster.api.patch(fixed, {"spec": {"replicas": 0}})


def test_select_weighs_the_whole_group(cluster, start_orslot):
    cluster.add_node("n1", cpu=64, gpus=4, taints=[])
    start_orslot()
    slots = [
        shape("many", {"cpu": 8}, workers=4, duration="2h"),  # 64 credits
        shape("few", {"cpu": 12}, workers=2, duration="150m"),  # 60, though each costs more.
        shape("gpu", {GPU: 1}, workers=4, duration="1h"),  # 80
    ]

    for select, wanted in [("cheapest", "few"), ("fastest", "gpu"), ("preferred", "many")]:
        request = json.dumps({"slots": slots, "select": select})
        cluster.create(workloads.indexed_job(objects.pod(select, request)))
        bound = wait_until(lambda select=select: cluster.bound(labels=f"app={select}"), select)
        assert shape_of(bound[0]) == wanted
