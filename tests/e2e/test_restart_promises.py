"""A restart changes no promise: of reserved nodes, of cleared room, or of a victim's age."""

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import GPU, GRANT, shape, stored
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU, worker
from tests.e2e.harness.lent import Lent, apps, next_second

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")


@pytest.fixture
def lent(cluster):
    return Lent(cluster)


def assert_it_returns_first_with_its_age(cluster, lent, victim):
    name = apps([victim])[0]
    cluster.one_waiting(name)
    cluster.end(lent.bound("own", 1, lent.owner)[0])
    (successor,) = lent.bound(name)
    assert stored(successor, GRANT)["since"] == stored(victim, GRANT)["since"]


@pytest.mark.parametrize("workers", ["4", "auto"])
def test_a_starving_group_keeps_the_nodes_that_have_been_drained(
    cluster, lent, start_orslot, workers
):
    cluster.add_nodes(4, gpus=1)
    orslot = start_orslot({"starvationAfter": "1s"})
    old = lent.borrow("old", 4)
    cluster.create(workloads.indexed_job(worker("large", ONE_GPU, workers), 4))
    wait_until(lambda: orslot.metric("orslot_reserved_nodes") == 4, "the reservation")
    day = [shape("gpu", {GPU: 1}, duration="24h")]
    cluster.create(workloads.job(objects.pod("young", day), parallelism=3))
    for pod in old[:3]:
        cluster.end(pod)
    cluster.wait_counts(bound=1, waiting=7)

    orslot.restart()
    cluster.end(old[3])

    lent.bound("large", 4)


def test_a_victim_that_goes_while_orslot_is_down_is_the_only_one(cluster, lent, start_orslot):
    cluster.add_nodes(2, gpus=1)
    high = cluster.add_priority_class()
    orslot = start_orslot()
    lent.borrow("old")
    next_second()
    lent.borrow("young")
    # It is older than the urgent pod and as urgent, but evicts nobody.
    meek = {"value": 1000, "preemptionPolicy": "Never"}
    cluster.create(objects.make("PriorityClass", f"meek-{cluster.namespace}", **meek))
    lent.compete(priorityClassName=f"meek-{cluster.namespace}")
    lent.claim(priorityClassName=high)
    victims = lent.victims(1)

    orslot.kill()
    lent.end(victims)
    orslot.start()

    lent.owner_starts()


def test_a_victims_age_outlasts_a_restart_before_its_successor_exists(cluster, lent, start_orslot):
    lent.build(1, 1, {GPU: 1})
    orslot = start_orslot()
    lent.borrow("guest")
    lent.compete()

    with cluster.plane.controllers_paused():
        cluster.submit("own", ONE_GPU, namespace=lent.owner, labels={"app": "own"})
        victims = lent.victims(1)
        orslot.kill()
        lent.end(victims)
        orslot.start()

    assert_it_returns_first_with_its_age(cluster, lent, victims[0])


def test_a_successor_that_a_quota_refuses_at_first_keeps_its_age(cluster, lent, start_orslot):
    lent.build(1, 1, {GPU: 1})
    start_orslot()
    cluster.add_quota({"pods": "2"})
    lent.borrow("guest")
    lent.compete()
    lent.claim()
    victims = lent.victims(1)
    wait_until(lambda: cluster.events("FailedCreate"), "the quota to refuse its successor")

    lent.end(victims)

    assert_it_returns_first_with_its_age(cluster, lent, victims[0])


def test_a_member_that_exits_with_0_for_its_eviction_has_not_succeeded(cluster, lent, start_orslot):
    lent.build(2, 1, {GPU: 1})
    orslot = start_orslot()
    lent.borrow("guest", 2, annotations={"orslot.io/workers": "2"})
    lent.claim()
    victims = lent.victims(2)
    wait_until(lambda: len(cluster.waiting()) == 2, "the successors")

    orslot.kill()
    cluster.end(victims[0], 0)  # And it lingers.
    lent.end(victims[1:])
    orslot.start()

    (own,) = lent.bound("own", 1, lent.owner)
    rival = cluster.wait_bound(
        cluster.submit("rival", ONE_GPU, annotations={"orslot.io/preemptible": "true"})
    )
    assert cluster.bound(labels="app=guest") == []
    for pod in (own, rival):
        cluster.end(pod)
    lent.bound("guest", 2)
