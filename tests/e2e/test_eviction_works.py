"""orslot evicts only where the workload can then start."""

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import GPU, node_of, shape, uid_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU, ONE_GPU, indexed_job
from tests.e2e.harness import volumes
from tests.e2e.harness.lent import Lent, apps, next_second, on

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

PROFILE = "orslot.io/profile"


@pytest.fixture
def lent(cluster):
    return Lent(cluster)


def test_the_victim_is_where_the_volume_is(cluster, lent, start_orslot):
    lent.build(3, 1, {GPU: 1})
    start_orslot()
    volumes.add_bound_claim(cluster, "home", ["n1"], lent.owner)
    for node in ("n1", "n2", "n3"):
        lent.borrow(f"on-{node}", **on(node))
    lent.compete()

    lent.claim(volumes=volumes.mount("home"))

    (victim,) = lent.victims(1)
    assert node_of(victim) == "n1"
    lent.end([victim])
    assert lent.owner_starts() == ["n1"]


def test_a_group_that_keeps_apart_has_one_victim_on_each_node(lent, start_orslot):
    lent.build(3, 3, {GPU: 3})
    start_orslot()
    for node in ("n1", "n2", "n3"):
        next_second()
        lent.borrow(f"on-{node}", 3, **on(node))
    lent.compete()

    lent.claim(3, affinity=objects.apart_from({"app": "own"}))

    victims = lent.victims(3)
    assert apps(victims) == ["on-n1", "on-n2", "on-n3"]
    lent.end(victims)
    assert lent.owner_starts(3) == ["n1", "n2", "n3"]


def test_a_pod_whose_claim_is_missing_says_so_and_evicts_once_it_exists(
    cluster, lent, start_orslot
):
    lent.build(1, 1, {GPU: 1})
    start_orslot()
    lent.borrow("guest")
    lent.compete()

    lent.claim(volumes=volumes.mount("home"))

    assert lent.why_owner_waits('"home" does not exist')["reason"] == "Blocked"
    assert cluster.evicted() == []
    volumes.add_bound_claim(cluster, "home", ["n1"], lent.owner)
    lent.end(lent.victims(1))
    assert lent.owner_starts() == ["n1"]


def test_a_borrower_whose_anti_affinity_repels_the_owner_is_reclaimed(lent, start_orslot):
    lent.build(1, 3, {GPU: 1})
    start_orslot()
    shy = objects.apart_from({"app": "own"})
    shy["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0] |= {
        "namespaceSelector": {}
    }
    lent.borrow("shy", affinity=shy)
    lent.borrow("other")
    lent.compete(2)

    lent.claim()

    victims = lent.victims(1)
    assert apps(victims) == ["shy"]
    lent.end(victims)
    assert lent.owner_starts() == ["n1"]


def test_what_only_kube_scheduler_knows_costs_one_round_also_across_a_restart(
    cluster, lent, start_orslot
):
    lent.build(2, 1, {GPU: 1})
    orslot = start_orslot()
    for node in ("n1", "n2"):
        cluster.submit(f"writer-{node}", nodeName=node, volumes=volumes.SOLE_DISK)
        lent.borrow(f"on-{node}", **on(node))

    lent.claim(volumes=volumes.SOLE_DISK)
    lent.end(lent.victims(1))

    lent.why_owner_waits("room that was cleared for it: 0/2 nodes are available")
    orslot.restart()
    wait_until(lambda: len(cluster.bound()) == 4, "the victim to come back")
    assert cluster.evicted() == []


def test_the_owner_takes_other_room_while_its_victim_stops(cluster, lent, start_orslot):
    lent.build(2, 1, {GPU: 1})
    start_orslot()
    (old,) = lent.borrow("old", terminationGracePeriodSeconds=600)
    next_second()
    lent.borrow("young", terminationGracePeriodSeconds=600)
    lent.compete()
    lent.claim()
    assert apps(lent.victims(1)) == ["young"]
    cluster.one_waiting("young")

    cluster.end(old)

    assert list(map(node_of, lent.bound("own", 1, lent.owner))) == [node_of(old)]


def test_the_owner_plans_again_at_once_if_its_node_is_cordoned(cluster, lent, start_orslot):
    lent.build(2, 1, {GPU: 1})
    start_orslot()
    lent.borrow("guest", 2)
    lent.compete()
    lent.claim()
    (first,) = lent.victims(1)

    cluster.api.patch(objects.node(node_of(first)), {"spec": {"unschedulable": True}})

    lent.end(lent.victims(2))
    assert lent.owner_starts() != [node_of(first)]


def test_a_job_whose_profile_is_edited_starts_after_one_round(cluster, lent, start_orslot):
    lent.build(2, 1, {GPU: 2})
    start_orslot()

    def request(label):
        return [shape(label, {GPU: 1}, workers={"min": 2, "max": 4})]

    profile = cluster.create(objects.make("ShapeProfile", "pair", spec={"request": request("old")}))
    lent.borrow("guest", 2)
    lent.compete()
    budget = cluster.add_disruption_budget("guest", "guest", minAvailable=2)
    pod = objects.pod("own", namespace=lent.owner, annotations={PROFILE: "pair"})
    cluster.create(indexed_job(pod))
    lent.why_owner_waits()

    cluster.api.patch(profile, {"spec": {"request": request("new")}})
    cluster.api.delete(budget)

    lent.end(lent.victims(2))
    assert lent.owner_starts(2) == ["n1", "n2"]
    assert set(map(objects.shape_of, cluster.bound(lent.owner))) == {"new"}


def test_nobody_is_evicted_for_a_resize_that_would_be_refused(cluster, lent, start_orslot, proxy):
    lent.build(2, 1, {GPU: 2})
    start_orslot(proxy=proxy)
    lent.borrow("guest", 2)
    proxy.on("PATCH", "/jobs/own", times=None).refuse(403)

    lent.claim(request=[shape("pair", {GPU: 1}, workers=2)])

    wait_until(lambda: cluster.events("ResizeRefused", lent.owner), "the refusal")
    assert cluster.evicted() == []


def test_a_pod_whose_profile_is_deleted_is_not_lost(full, start_orslot):
    start_orslot()
    profile = full.create(objects.make("ShapeProfile", "either", spec={"request": GPU_OR_CPU}))
    full.create(workloads.job(objects.pod("work", annotations={PROFILE: "either"})))
    waiting = full.one_waiting()

    full.api.delete(profile)
    full.end("cpu")
    full.wait_bound(full.submit("rival", [shape("cpu", {"cpu": 10})]))
    full.end("gpu")

    assert uid_of(full.one_bound()) == uid_of(waiting)


def test_a_jobs_own_deadline_earns_a_warning(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot()
    pod = objects.pod("work", ONE_GPU)

    for wrap in (workloads.job, workloads.cron_job):
        assert "can fail without running" in cluster.warnings_for(
            wrap(pod, activeDeadlineSeconds=60)
        )
    pod["spec"]["activeDeadlineSeconds"] = 60
    assert cluster.warnings_for(workloads.job(pod)) == ""
