"""What a guarantee is to each job of its own team, while guests wait for any room that frees."""

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import GPU, GPU_MODEL, allocation, annotation, condition, name_of, shape
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU
from tests.e2e.harness.lent import Lent, apps

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

ONE_BY_ONE = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}


@pytest.fixture
def lent(cluster):
    return Lent(cluster)


def wait_condition(cluster, team, kind, status):
    def found():
        now = condition(cluster.api.get("Allocation", team), kind)
        return now if now and now["status"] == status else None

    return wait_until(found, f"{kind} to be {status}")["message"]


def roll_out(cluster, deployment, version):
    template = {"metadata": {"labels": {"version": version}}}
    cluster.api.patch(deployment, {"spec": {"template": template}})


def test_a_service_loses_no_replica_through_rollouts_sweeps_and_reclaims(
    cluster, lent, start_orslot
):
    lent.build(2, 4, {GPU: 4})
    cluster.create(allocation(cluster.namespace, guaranteed={GPU: 4}))
    start_orslot()
    service = workloads.deployment(objects.pod("serve", ONE_GPU), 4, strategy=ONE_BY_ONE)
    service = cluster.create(service)
    for pod in lent.bound("serve", 4):
        cluster.run(pod)
    lent.borrow("sweep", 3)

    def step():
        """Plays the kubelets, and returns the service's pods that run."""
        serving = []
        for pod in cluster.bound() + cluster.bound(lent.owner):
            is_service = pod["metadata"]["labels"]["app"] == "serve"
            assert not (is_service and annotation(pod, "orslot.io/evicting"))
            if "deletionTimestamp" in pod["metadata"]:
                cluster.delete(pod)
            elif pod["status"]["phase"] == "Pending":
                cluster.run(pod)
            elif is_service:
                serving.append(pod["metadata"]["labels"].get("version"))
        return serving

    for version in ("second", "third"):
        roll_out(cluster, service, version)
        wait_until(lambda version=version: step() == 4 * [version], "the rollout")
        job = cluster.create(
            workloads.indexed_job(objects.pod(version, ONE_GPU, namespace=lent.owner), 4)
        )
        wait_until(lambda: step() and len(cluster.bound(lent.owner)) == 4, "the reclaim")
        assert step() == 4 * [version]
        cluster.api.delete(job)
        wait_until(
            lambda: step() and len(cluster.bound("", "app=sweep")) == 3, "the sweep's return"
        )

    victims = {it["involvedObject"]["name"].split("-")[0] for it in cluster.events("Reclaimed")}
    assert victims == {"sweep"}


def test_a_rollouts_new_pod_goes_before_its_teams_sweep(cluster, lent, start_orslot):
    cluster.add_node("n1", gpus=2)
    cluster.create(allocation(cluster.namespace, guaranteed={GPU: 2}))
    start_orslot()
    service = workloads.deployment(objects.pod("serve", ONE_GPU), strategy=ONE_BY_ONE)
    service = cluster.create(service)
    cluster.run(*lent.bound("serve"))
    cluster.create(workloads.indexed_job(objects.pod("sweep", ONE_GPU), 18))
    wait_until(lambda: len(cluster.waiting()) == 17)

    roll_out(cluster, service, "second")

    surge = cluster.one_waiting("serve")
    cluster.end(*lent.bound("sweep"))
    cluster.wait_bound(surge)


def test_a_notebook_starts_on_idle_room_beside_its_teams_sweep(cluster, lent, start_orslot):
    lent.build(2, 2, {GPU: 2})
    cluster.create(allocation(cluster.namespace, guaranteed={GPU: 2}))
    start_orslot()
    lent.borrow("sweep", 2)

    cluster.wait_bound(cluster.submit("notebook", ONE_GPU))

    lent.claim(2)
    assert apps(lent.victims(1)) == ["sweep"]


def test_a_large_job_reserves_within_its_guarantee_across_a_kill(cluster, lent, start_orslot):
    lent.build(2, 2, {GPU: 2})
    orslot = start_orslot({"starvationAfter": "1s"})
    cluster.create(workloads.indexed_job(objects.pod("sweep", ONE_GPU, namespace=lent.owner), 2))
    first, second = lent.bound("sweep", 2, lent.owner)
    lent.borrow("guest", 2)
    lent.claim(request=[shape("two", {GPU: 2})])
    lent.why_owner_waits()
    cluster.create(workloads.indexed_job(objects.pod("young", ONE_GPU, namespace=lent.owner), 4))
    wait_until(lambda: "reserves within" in orslot.log.read_text(), "the reservation")

    cluster.end(first)
    orslot.kill()
    orslot.start()
    cluster.end(second)

    def has_started():
        for pod in cluster.pods() + cluster.pods(lent.owner):
            if "deletionTimestamp" in pod["metadata"]:
                cluster.delete(pod)
        return cluster.bound(lent.owner, "app=own")

    wait_until(has_started, "the large job's start")


def test_another_teams_bare_pod_leaves_guaranteed_gpus_their_cores(cluster, lent, start_orslot):
    lent.build(1, 4, {GPU: 4}, cpu=16, taints=[])
    start_orslot()

    squatter = cluster.submit("squatter", [shape("cpu", {"cpu": 15})])

    assert "guaranteed devices need" in cluster.wait_reason(squatter, "Capacity")
    lent.claim(4, request=[shape("gpu", {"cpu": 3, GPU: 1})])
    lent.owner_starts(4)


def test_a_pod_that_its_budget_would_never_let_go_borrows_nothing(cluster, lent, start_orslot):
    lent.build(1, 1, {GPU: 1})
    selector = {"matchLabels": {"app": "serve"}}
    spec = {"maxUnavailable": 0, "selector": selector}
    budget = cluster.create(objects.make("PodDisruptionBudget", "none", spec=spec))
    start_orslot()

    cluster.create(workloads.deployment(objects.pod("serve", ONE_GPU)))

    pod = cluster.one_waiting("serve")
    assert "PodDisruptionBudget" in cluster.wait_reason(pod, "Capacity")
    cluster.api.patch(budget, {"spec": {"maxUnavailable": 1}})
    cluster.wait_bound(pod)


@pytest.mark.parametrize("cause", ["PodDisruptionBudget", "did not bind"])
def test_what_stands_in_a_guarantees_way_is_named(cluster, lent, start_orslot, cause):
    lent.build(1, 1, {GPU: 1})
    orslot = start_orslot()
    if cause == "PodDisruptionBudget":
        lent.borrow("guest")
        obstacle = cluster.add_disruption_budget("guest", "guest", minAvailable=1)
    else:
        obstacle = cluster.submit("guest", requests={GPU: 1}, nodeName="n1")

    lent.claim()

    assert "guest" not in lent.why_owner_waits(cause)["message"]
    assert cause in wait_condition(cluster, lent.owner, "GuaranteeKept", "False")
    labels = {"allocation": lent.owner, "condition": "GuaranteeKept"}
    wait_until(lambda: orslot.metric("orslot_allocation_condition", **labels) == 0)
    cluster.api.delete(obstacle)
    wait_condition(cluster, lent.owner, "GuaranteeKept", "True")


def test_others_borrow_no_more_than_the_lending_limit(cluster, lent, start_orslot):
    cluster.add_node("n1", gpus=4)
    cluster.create(allocation(lent.owner, guaranteed={GPU: 4}, lendingLimit={GPU: 1}))
    orslot = start_orslot()
    lent.borrow("guest")

    lent.compete()

    assert "lendingLimit" in cluster.wait_reason(cluster.one_waiting("rival"), "Capacity")
    assert orslot.metric("orslot_allocation_lending_limit", allocation=lent.owner) == 1
    lent.claim(3)
    lent.owner_starts(3)


def test_users_take_turns_and_their_use_outlasts_a_kill(cluster, lent, start_orslot):
    cluster.add_node("n1", gpus=2)
    team = cluster.create(allocation(cluster.namespace, guaranteed={GPU: 2}, shareBy="user"))
    orslot = start_orslot({"starvationAfter": "1s"})
    sweep = objects.pod("sweep", ONE_GPU, labels={"user": "heavy"})
    cluster.create(workloads.indexed_job(sweep, 30))
    running = [cluster.run(pod) for pod in lent.bound("sweep", 2)]
    wait_until(lambda: cluster.api.refresh(team)["status"]["recentUseBy"]["heavy"] > 0.001)
    orslot.kill()
    orslot.start()
    cluster.create(workloads.job(objects.pod("one", ONE_GPU, labels={"user": "light"})))
    pod = cluster.one_waiting("one")
    cluster.wait_reason(pod, "Capacity")

    cluster.end(running[0])

    cluster.wait_bound(pod)
    assert orslot.metric("orslot_allocation_recent_use", user="heavy") > 0.001


def test_every_rule_of_a_limit_binds(cluster, start_orslot):
    for model in ("H100", "A100"):
        cluster.add_node(model.lower(), gpus=8, labels={GPU_MODEL: model})
    rules = [{"nodeSelector": {GPU_MODEL: "H100"}, "resources": {GPU: 4}}, {"resources": {GPU: 6}}]
    cluster.create(allocation(cluster.namespace, limit=rules))
    orslot = start_orslot()
    fast = [shape("h100", {GPU: 1}, nodeSelector={GPU_MODEL: "H100"}), *ONE_GPU]

    cluster.create(workloads.indexed_job(objects.pod("sweep", fast), 10))

    wait_until(lambda: len(cluster.bound()) == 6 and len(cluster.waiting()) == 4)
    for pod in cluster.waiting():
        assert "over the limit" in cluster.wait_reason(pod, "Capacity")
    assert [objects.node_of(pod) for pod in cluster.bound()].count("h100") == 4
    assert orslot.metric("orslot_allocation_limit", allocation=cluster.namespace) == 6


def test_a_pod_long_past_its_grace_period_holds_only_its_node(cluster, lent, start_orslot):
    cluster.add_nodes(2, gpus=1)
    team = cluster.create(allocation(cluster.namespace, limit={GPU: 1}))
    start_orslot()
    service = objects.pod("serve", ONE_GPU, terminationGracePeriodSeconds=1)
    cluster.create(workloads.deployment(service))
    lost = cluster.run(*lent.bound("serve"))

    cluster.plane.kubectl("delete", "pod", name_of(lost), "-n", cluster.namespace, "--wait=false")

    successor = cluster.wait_bound(cluster.one_waiting("serve"), timeout=60)
    assert objects.node_of(successor) != objects.node_of(lost)
    wait_until(lambda: cluster.api.refresh(team)["status"]["inUse"] == {GPU: "1"})
    assert cluster.has(lost)


def test_a_pod_that_is_shrunk_gives_room_back_once_its_kubelet_has(cluster, start_orslot):
    cluster.add_node("n1", cpu=8)
    start_orslot()
    pod = cluster.run(cluster.wait_bound(cluster.submit("large", [shape("cpu", {"cpu": 6})])))
    waiting = cluster.submit("next", [shape("cpu", {"cpu": 6})])

    def report(cores):
        statuses = cluster.pod(pod)["status"]["containerStatuses"]
        given = {"resources": {"requests": {"cpu": cores}}, "allocatedResources": {"cpu": cores}}
        cluster.api.patch(pod, {"status": {"containerStatuses": [statuses[0] | given]}}, "status")

    report("6")
    smaller = {"name": "main", "resources": {"requests": {"cpu": "2"}}}
    strategic = "application/strategic-merge-patch+json"
    cluster.api.patch(pod, {"spec": {"containers": [smaller]}}, "resize", strategic)
    cluster.wait_bound(cluster.submit("marker", [shape("cpu", {"cpu": 1})]))
    assert objects.is_gated(cluster.pod(waiting))
    cluster.delete("marker")

    report("2")

    cluster.wait_bound(waiting)


@pytest.mark.parametrize("while_down", [False, True])
def test_a_refill_that_is_added_later_starts_the_balance(cluster, start_orslot, while_down):
    cluster.add_node("n1", gpus=1)
    team = cluster.create(allocation(cluster.namespace, guaranteed={GPU: 1}))
    orslot = start_orslot()
    cluster.end(cluster.run(cluster.wait_bound(cluster.submit("before", ONE_GPU))))
    wait_until(lambda: (it := cluster.api.refresh(team)["status"])["used"] > 0 and not it["inUse"])
    if while_down:
        orslot.kill()

    cluster.api.patch(team, {"spec": {"refill": {"credits": 500, "every": "month"}}})

    if while_down:
        orslot.start()
    wait_until(lambda: cluster.api.refresh(team)["status"]["balance"] == 500)
    cluster.wait_bound(cluster.submit("after", ONE_GPU))


def test_a_field_that_does_nothing_is_reported(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    cluster.create(allocation("lab", initial=100, guaranteed={GPU: 1}))
    team = cluster.create(allocation(cluster.namespace, parent="lab", limit={GPU + "s": 1}))
    start_orslot()

    assert "has no namespace" in wait_condition(cluster, "lab", "Effective", "False")
    assert "nvidia.com/gpus, which no node" in wait_condition(
        cluster, name_of(team), "Effective", "False"
    )
    cluster.api.patch(team, {"spec": {"limit": {GPU + "s": None, GPU: 1}}})
    wait_condition(cluster, name_of(team), "Effective", "True")


@pytest.mark.parametrize("kind", ["job", "jobs", "Job.batch"])
def test_a_hold_takes_any_spelling_of_its_kind(cluster, start_orslot, kind):
    cluster.add_node("n1", gpus=1)
    hold = cluster.create(objects.make("Hold", "by-hand", spec={"kind": kind, "name": "work"}))
    start_orslot()

    cluster.create(workloads.job(objects.pod("work", ONE_GPU)))

    pod = cluster.one_waiting()
    cluster.wait_reason(pod, "Held")
    cluster.api.delete(hold)
    cluster.wait_bound(pod)
