"""Who is evicted, and what becomes of them."""

import pytest

from deploy.local import kubelet, objects, workloads
from deploy.local.objects import GPU, annotation, condition, name_of, node_of, shape, uid_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU
from tests.e2e.harness.lent import Lent, apps, next_second
from tests.e2e.harness.operators.kinds import Kind

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

MARK = "orslot.io/evicting"
FAILS_UNLESS_42 = {
    "podFailurePolicy": {
        "rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [42]}}]
    }
}


@pytest.fixture
def lent(cluster):
    return Lent(cluster)


def owned(pod, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": name_of(owner), "uid": uid_of(owner), "controller": True}
    pod["metadata"]["ownerReferences"] = [reference]
    return pod


def make_owner(cluster, kind):
    kind.install(cluster)
    return kind.create(cluster, kind.make("owner"))


def is_eviction(request):
    return b"dryRun" not in request.body


def completes(cluster, job):
    def status():
        now = cluster.api.get("Job", job, cluster.namespace)
        return condition(now, "Complete") and now["status"]

    assert wait_until(status, "the Job's end").get("failed", 0) == 0


def test_a_job_outlives_its_failure_policy_and_its_successor_waits(cluster, lent, start_orslot):
    lent.build(1, 1, {GPU: 1})
    start_orslot()
    lent.borrow("guest", job=FAILS_UNLESS_42)
    lent.claim()
    (victim,) = lent.victims(1)

    successor = cluster.one_waiting("guest")
    cluster.add_node("spare", gpus=2)
    lent.bound("own", 1, lent.owner)
    assert "may still be saving" in cluster.wait_reason(successor, "Blocked")
    cluster.end(victim, 143)  # And it lingers.

    cluster.end(cluster.wait_bound(successor))
    completes(cluster, "guest")


def test_a_job_gets_back_a_pod_that_is_spared(cluster, lent, start_orslot, proxy):
    lent.build(1, 1, {GPU: 1})
    start_orslot(proxy=proxy)
    (before,) = lent.borrow("guest", job=FAILS_UNLESS_42)
    proxy.on("POST", "/eviction$", when=is_eviction, times=None).refuse(403)

    lent.claim()

    wait_until(lambda: cluster.events("EvictionRefused"), "the refusal")
    after = cluster.pod(before)
    for field in ("labels", "ownerReferences", "finalizers", "annotations"):
        assert after["metadata"][field] == before["metadata"][field]
    cluster.end(before)
    completes(cluster, "guest")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_group_that_finishes_as_it_is_marked_has_finished(
    cluster, lent, start_orslot, proxy, restarts
):
    lent.build(2, 30, {GPU: 60})
    orslot = start_orslot(proxy=proxy)
    members = lent.borrow("guest", 60, annotations={"orslot.io/workers": "60"})
    marking = proxy.on("PATCH", "/pods/guest-11-", when=lambda it: b"evicting" in it.body)
    marking.pause_before()
    lent.claim(request=[shape("all", {GPU: 30})])
    marking.wait()

    for pod in members:
        cluster.end(pod)
    if restarts:
        orslot.kill()
        marking.discard()
        orslot.start()
    else:
        marking.release()

    completes(cluster, "guest")
    lent.bound("own", 1, lent.owner)
    pods = cluster.pods()
    assert {uid_of(pod) for pod in pods if node_of(pod)} == set(map(uid_of, members))
    wait_until(lambda: not any(pod["metadata"].get("finalizers") for pod in cluster.pods()))
    assert [name_of(pod) for pod in pods if annotation(pod, MARK)] == []


def test_an_executor_goes_before_the_driver_that_owns_it(cluster, lent, start_orslot):
    lent.build(1, 0, {"cpu": 1}, cpu=7)
    start_orslot()
    (driver,) = lent.borrow("driver", request=[shape("core", {"cpu": 1})])
    for i in range(3):
        labels = {"spark-role": "executor", "app": "executor"}
        pod = objects.pod(f"executor-{i}", [shape("cores", {"cpu": 2})], labels=labels)
        cluster.run(cluster.create(owned(pod, driver)))

    lent.claim(request=[shape("core", {"cpu": 1})])

    victims = lent.victims(1)
    assert apps(victims) == ["executor"]
    lent.end(victims)
    lent.owner_starts()


@pytest.mark.parametrize("listed", [False, True])
def test_a_pod_of_an_unknown_controller_borrows_only_if_its_kind_is_listed(
    cluster, lent, start_orslot, listed
):
    lent.build(1, 1, {GPU: 1})
    start_orslot({"preemptibleOwners": ["tekton.dev/TaskRun"] if listed else []})
    run = make_owner(cluster, Kind("tekton.dev", "v1", "TaskRun"))
    step = cluster.create(owned(objects.pod("step", ONE_GPU), run))
    if listed:
        cluster.run(step)
    else:
        cluster.wait_counts(bound=0, waiting=1)

    lent.claim()

    if listed:
        lent.end(lent.victims(1))
    assert lent.owner_starts() == ["n1"]


def test_a_group_gives_up_its_surplus_first(lent, start_orslot):
    lent.build(1, 6, {GPU: 1})
    start_orslot()
    lent.borrow("guest", 6, annotations={"orslot.io/workers": "2"})
    lent.compete()

    lent.claim()

    lent.end(lent.victims(1))
    lent.owner_starts()
    lent.bound("guest", 5)


def test_the_pod_that_stops_sooner_is_chosen(lent, start_orslot):
    lent.build(2, 1, {GPU: 1})
    start_orslot()
    lent.borrow("quick", terminationGracePeriodSeconds=30)
    next_second()
    lent.borrow("slow", terminationGracePeriodSeconds=3600)

    lent.claim()

    assert apps(lent.victims(1)) == ["quick"]


@pytest.mark.parametrize(("policy", "needed"), [("AlwaysAllow", 2), ("IfHealthyBudget", 1)])
def test_an_unready_pod_goes_if_its_budget_lets_it(cluster, lent, start_orslot, policy, needed):
    lent.build(1, 2, {GPU: 1})
    start_orslot()
    _, unready = lent.borrow("guest", 2)
    kubelet.crash(cluster.api, unready)
    budget = cluster.add_disruption_budget(
        "guest", "guest", minAvailable=needed, unhealthyPodEvictionPolicy=policy
    )
    assert cluster.api.refresh(budget)["status"]["disruptionsAllowed"] == 0

    lent.claim()

    assert list(map(uid_of, lent.victims(1))) == [uid_of(unready)]


def test_another_kind_of_job_never_gets_kubernetes_finalizer(cluster, lent, start_orslot, proxy):
    lent.build(1, 1, {GPU: 1})
    start_orslot({"preemptibleOwners": ["batch.volcano.sh/Job"]}, proxy=proxy)
    job = make_owner(cluster, Kind("batch.volcano.sh", "v1alpha1", "Job"))
    pod = cluster.run(cluster.create(owned(objects.pod("task", ONE_GPU), job)))
    proxy.on("POST", "/eviction$", when=is_eviction, times=None).refuse(403)

    lent.claim()

    wait_until(lambda: cluster.events("EvictionRefused"), "the refusal")
    metadata = cluster.pod(pod)["metadata"]
    assert "finalizers" not in metadata
    assert MARK not in metadata["annotations"]


def test_each_victim_gets_its_own_reason(cluster, start_orslot):
    cluster.add_node("n1", gpus=2)
    high = cluster.add_priority_class()
    poor = cluster.add_namespace("poor")
    start_orslot()
    cluster.create(objects.allocation(poor, initial=0, whenEmpty="Borrow"))
    cluster.add_allocation(initial=1000)
    cluster.create(workloads.job(objects.pod("low", ONE_GPU)))
    unfunded = objects.pod("unfunded", ONE_GPU, namespace=poor, priorityClassName=high)
    cluster.create(workloads.job(unfunded))
    cluster.run(cluster.one_bound("low"))
    cluster.run(wait_until(lambda: cluster.bound(poor))[0])

    cluster.submit("urgent", [shape("two", {GPU: 2})], priorityClassName=high)

    wait_until(lambda: len(cluster.events("Preempted")) == 2, "the Events of one")
    wait_until(lambda: len(cluster.events("Unfunded", poor)) == 2, "those of the other")
    assert cluster.events("Unfunded") == cluster.events("Preempted", poor) == []
