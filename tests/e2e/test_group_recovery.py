"""Running groups that lose a member."""

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import name_of, node_of, uid_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU, group_job, worker

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")


def lose(cluster, pod):
    """The pod goes, and its Job neither counts that nor pauses for it."""
    cluster.api.patch(pod, {"metadata": {"finalizers": None}})
    cluster.delete(pod)


def drain(cluster, pod):
    cluster.api.patch(cluster.api.get("Node", node_of(pod)), {"spec": {"unschedulable": True}})
    taints = ["node.kubernetes.io/unschedulable"]
    wait_until(
        lambda: set(taints) <= set(objects.taint_keys(cluster.api.get("Node", node_of(pod))))
    )
    lose(cluster, pod)


def test_a_job_that_meets_its_success_policy_keeps_no_room(cluster, start_orslot):
    cluster.add_nodes(3, gpus=1)
    start_orslot()
    policy = {"rules": [{"succeededIndexes": "0"}]}
    member = worker("train", ONE_GPU, 3)
    cluster.create(workloads.indexed_job(member, 3, successPolicy=policy))
    leader, *others = sorted(map(cluster.run, cluster.wait_counts(bound=3)), key=name_of)
    cluster.create(group_job(worker("next", ONE_GPU, 3)))
    cluster.wait_counts(bound=3, waiting=3)

    cluster.end(leader)

    wait_until(lambda: len(cluster.evicted()) == 2, "the Job to stop the rest")
    for pod in others:
        cluster.end(pod, 143)
    wait_until(lambda: len(cluster.bound(labels="app=next")) == 3, "the next group", 10)


@pytest.mark.parametrize("restart", [False, True], ids=["", "restart"])
@pytest.mark.parametrize("owner", ["bare", "job"])
def test_a_member_that_succeeded_stays_counted_when_it_goes(cluster, start_orslot, owner, restart):
    cluster.add_nodes(3, gpus=1)
    orslot = start_orslot()
    if owner == "job":
        job = cluster.create(group_job(worker("train", ONE_GPU, 3)))
    else:
        cluster.create_all([worker(f"w{i}", ONE_GPU, 3, group="g") for i in range(3)])
    done, evicted, _ = cluster.wait_counts(bound=3)
    cluster.end(done)
    if owner == "job":
        wait_until(lambda: cluster.api.refresh(job)["status"].get("succeeded"), "the count")
    cluster.delete(done)
    cluster.api.delete(cluster.api.get("Node", node_of(done)))
    if restart:
        orslot.restart()

    lose(cluster, evicted)
    if owner == "bare":
        cluster.create(worker("again", ONE_GPU, 3, group="g"))

    wait_until(lambda: len(set(map(uid_of, cluster.bound())) - {uid_of(evicted)}) == 2)


def test_a_job_remembers_its_successes_when_all_its_pods_have_gone(cluster, start_orslot):
    cluster.add_nodes(2, gpus=1)
    orslot = start_orslot()
    job = cluster.create(group_job(worker("train", ONE_GPU, 2)))
    done, lost = cluster.wait_counts(bound=2)
    orslot.kill()
    cluster.end(done)
    wait_until(lambda: cluster.api.refresh(job)["status"].get("succeeded"), "the count")
    cluster.delete(done)
    lose(cluster, lost)

    orslot.start()

    cluster.wait_counts(bound=1)


def test_a_successor_gets_the_room_before_older_work(cluster, start_orslot):
    cluster.add_nodes(2, gpus=1)
    start_orslot()
    cluster.create(group_job(worker("train", ONE_GPU, 2)))
    lost = cluster.wait_counts(bound=2)[0]
    cluster.wait_reason(cluster.submit("older", ONE_GPU), "Capacity")

    lose(cluster, lost)

    wait_until(lambda: len(set(map(uid_of, cluster.bound())) - {uid_of(lost)}) == 2)
    assert "older" not in map(name_of, cluster.bound())


def test_a_successor_that_is_tied_to_a_rack_names_it(cluster, start_orslot):
    for rack in ["r1", "r2"]:
        cluster.add_nodes(2, f"{rack}-", gpus=1, labels={"orslot.io/rack": rack})
    start_orslot()
    cluster.create(group_job(worker("train", ONE_GPU, 2, group_within="rack")))
    lost = cluster.wait_counts(bound=2)[0]

    drain(cluster, lost)

    message = objects.why_waiting(cluster.one_waiting("train"))["message"]
    assert message.startswith(f"Its group runs in rack {node_of(lost)[:2]}")


@pytest.fixture
def running(cluster):
    """Starts a Job of three on three nodes, and returns it, one of its pods, and the rest."""

    def start():
        job = cluster.create(workloads.indexed_job(worker("train", ONE_GPU, 3), 3, backoffLimit=0))
        lost, *rest = (cluster.run(pod) for pod in cluster.wait_counts(bound=3))
        return job, lost, rest

    cluster.add_nodes(3, gpus=1)
    return start


def assert_starts_again(cluster, job, victims):
    wait_until(lambda: len(cluster.evicted()) == 2, "the eviction")
    for pod in victims:
        cluster.delete(pod)
    cluster.wait_counts(bound=0, waiting=3)
    cluster.add_node("spare", gpus=1)
    cluster.wait_counts(bound=3)
    assert cluster.api.refresh(job)["status"].get("failed", 0) == 0


def test_a_group_that_does_not_recover_in_time_waits_again_whole(cluster, start_orslot, running):
    start_orslot({"groupRecoveryTimeout": "1s"})
    job, lost, rest = running()

    drain(cluster, lost)

    assert_starts_again(cluster, job, rest)
    wait_until(lambda: len(cluster.events("GroupRecoveryTimeout")) == 3, "the pods' and the Job's")


def test_the_next_leader_finishes_an_eviction(cluster, start_orslot, running, proxy):
    first = start_orslot({"groupRecoveryTimeout": "1s"}, proxy=proxy)
    job, lost, rest = running()
    eviction = proxy.on(
        "POST", "/eviction$", when=lambda it: b"dryRun" not in it.body
    ).pause_after()
    drain(cluster, lost)
    eviction.wait()
    first.kill()
    eviction.discard()

    start_orslot({"groupRecoveryTimeout": "1h"})

    assert_starts_again(cluster, job, rest)


@pytest.mark.parametrize("least", [[1], [0, 0]], ids=["too few", "two budgets"])
def test_a_budget_that_forbids_it_spares_the_group(cluster, start_orslot, running, least):
    start_orslot({"groupRecoveryTimeout": "1s"})
    _, lost, rest = running()
    for i, count in enumerate(least):
        cluster.add_disruption_budget(f"budget-{i}", "train", minAvailable=count)

    drain(cluster, lost)

    (event, *_) = wait_until(lambda: cluster.events("EvictionRefused"), "the Event")
    assert f"PodDisruptionBudget budget-{len(least) - 1} forbids it" in event["message"]
    assert cluster.evicted() == []
    assert all(cluster.pod(pod)["metadata"]["finalizers"] for pod in rest)
