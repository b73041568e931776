"""Guarantees, and the evictions that keep them."""

import time

import pytest

from deploy.local import REPOSITORY, kubelet, objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, GPU_MODEL, allocation, condition, name_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU, indexed_job, worker

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")


class Lending:
    """Four nodes of a GPU. The test's namespace has two groups of two on them, and `owner` is
    guaranteed two."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.owner = cluster.add_namespace("owner")
        cluster.add_nodes(4, gpus=1)
        cluster.create(allocation(self.owner, guaranteed={GPU: 2}))

    def borrow(self):
        self.jobs = {}
        for name in ("old", "young"):
            self.jobs[name] = self._submit(name, self.cluster.namespace)
            for pod in self.wait_for(name):
                self.cluster.run(pod)
            if name == "old":  # Start times are in whole seconds.
                began = time.time()
                wait_until(lambda began=began: time.time() > began + 1)

    def claim(self):
        self._submit("own", self.owner)

    def wait_for(self, name, namespace=""):
        def bound():
            pods = self.cluster.bound(namespace, f"app={name}")
            return len(pods) == 2 and pods

        return wait_until(bound, f"{name} to be bound")

    def end_victims(self):
        victims = wait_until(lambda: len(self.cluster.evicted()) == 2 and self.cluster.evicted())
        assert all(name.startswith("young-") for name in victims)
        assert self.cluster.bound(self.owner) == []
        for name in victims:
            self.cluster.delete(self.cluster.end(name, 143))

    def assert_the_victim_runs_again(self):
        assert self.cluster.evicted() == []
        for pod in self.wait_for("own", self.owner):
            self.cluster.end(pod)
        for pod in self.wait_for("young"):
            self.cluster.end(pod)
        job = self.jobs["young"]
        wait_until(lambda: condition(self.cluster.api.refresh(job), "Complete"), "the Job's end")
        assert self.cluster.api.refresh(job)["status"].get("failed", 0) == 0
        assert self.cluster.evicted() == self.cluster.overbooked() == []

    def _submit(self, name, namespace):
        job = indexed_job(worker(name, ONE_GPU, 2), 2, backoffLimit=0)
        job["metadata"]["namespace"] = namespace
        return self.cluster.create(job)


@pytest.fixture
def lending(cluster):
    return Lending(cluster)


def test_an_owners_group_takes_its_room_back_from_a_group(cluster, lending, start_orslot):
    orslot = start_orslot()
    lending.borrow()

    lending.claim()
    lending.end_victims()

    lending.assert_the_victim_runs_again()
    events = cluster.events("Reclaimed")
    assert sorted(event["involvedObject"]["kind"] for event in events) == ["Job", "Pod", "Pod"]
    for event in events:
        assert (
            f"guaranteed to {lending.owner}, and a workload of namespace {lending.owner} takes"
            in (event["message"])
        )
    assert (
        "Evicting pod young-"
        in cluster.plane.kubectl(
            "describe", "job", "young", "--namespace", cluster.namespace
        ).stdout
    )
    assert orslot.metric("orslot_evictions_total", reason="Reclaimed") == 2


@pytest.mark.parametrize("moment", ["pause_before", "pause_after"])
@pytest.mark.parametrize(
    ("verb", "path", "text"),
    [
        ("PATCH", "/pods/young-0-[^/]+$", "evicting"),
        ("PATCH", "/pods/young-1-[^/]+$", "evicting"),
        ("POST", "/young-0-[^/]+/eviction$", ""),
        ("POST", "/young-1-[^/]+/eviction$", ""),
        ("PATCH", "/pods/own-[^/]+$", "schedulingGates"),
        ("POST", "/own-[^/]+/binding$", ""),
    ],
    ids=["mark one", "mark other", "evict one", "evict other", "ungate", "bind"],
)
def test_a_kill_at_any_step_takes_nobody_twice(
    cluster, lending, start_orslot, proxy, verb, path, text, moment
):
    orslot = start_orslot(proxy=proxy)
    lending.borrow()
    step = proxy.on(
        verb, path, when=lambda it: text.encode() in it.body and b"dryRun" not in it.body
    )
    getattr(step, moment)()
    lending.claim()
    if "own-" in path:
        lending.end_victims()

    step.wait()
    orslot.kill()
    step.discard()
    orslot.start()

    if "own-" not in path:
        lending.end_victims()
    lending.assert_the_victim_runs_again()
    assert "Job" in [
        event["involvedObject"]["kind"]
        for event in cluster.events("Reclaimed") + cluster.events("Evicted")
    ]


def test_a_disruption_budget_turns_it_to_another_victim_or_to_none(cluster, lending, start_orslot):
    start_orslot()
    lending.borrow()
    budgets = [cluster.add_disruption_budget(it, it, minAvailable=1) for it in ("old", "young")]

    lending.claim()
    wait_until(lambda: len(cluster.waiting(lending.owner)) == 2, "the owner to wait")
    assert cluster.evicted() == []
    cluster.api.delete(budgets[0])

    wait_until(lambda: [name[:4] for name in cluster.evicted()] == ["old-"] * 2, "the eviction")


def test_an_urgent_group_preempts(cluster, start_orslot):
    cluster.add_nodes(3, gpus=1)
    start_orslot()
    cluster.create(workloads.job(objects.pod("low", ONE_GPU), parallelism=3, backoffLimit=0))
    for pod in cluster.wait_counts(bound=3):
        cluster.run(pod)
    urgent = worker("urgent", ONE_GPU, 2)
    urgent["spec"]["priorityClassName"] = cluster.add_priority_class()

    cluster.create(workloads.group_job(urgent))

    for name in wait_until(lambda: len(cluster.evicted()) == 2 and cluster.evicted()):
        cluster.delete(name)
    wait_until(lambda: len(cluster.bound(labels="app=urgent")) == 2, "the group to start")
    assert len(cluster.bound(labels="app=low")) == 1


def test_replicas_move_to_freed_gpus_one_at_a_time_within_their_budget(cluster, start_orslot):
    cluster.add_node("h100", gpus=2, labels={GPU_MODEL: "H100"})
    cluster.add_node("l4", gpus=2, labels={GPU_MODEL: "L4"})
    busy = cluster.submit("busy", requests={GPU: 2}, nodeName="h100")
    start_orslot({"moveAfter": "1s"})
    request = [shape(it.lower(), {GPU: 1}, nodeSelector={GPU_MODEL: it}) for it in ("H100", "L4")]
    pod = objects.pod("serve", request, annotations={"orslot.io/move": "true"})
    cluster.create(workloads.deployment(pod, 2))
    serving = wait_until(lambda: len(it := cluster.bound(labels="app=serve")) == 2 and it)
    for replica in map(cluster.run, serving):
        assert replica["metadata"]["labels"]["orslot.io/shape"] == "l4"
        assert int(objects.annotation(replica, "controller.kubernetes.io/pod-deletion-cost")) < 0
    cluster.add_disruption_budget("serve", "serve", maxUnavailable=1)

    cluster.end(busy)

    def fresh():
        return [p for p in cluster.bound(labels="app=serve") if p["status"]["phase"] == "Pending"]

    for _ in range(2):
        (successor,) = wait_until(fresh, "a successor")
        assert shape_of(successor) == "h100"
        (victim,) = cluster.evicted()
        cluster.delete(victim)
        cluster.run(successor)
    assert list(map(shape_of, cluster.bound(labels="app=serve"))) == ["h100"] * 2


def test_a_pod_that_cannot_pull_its_image_is_charged_told_and_evicted(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot({"startGrace": "1s", "startTimeout": "3s"})
    team = cluster.add_allocation(initial=100)
    stuck = kubelet.accept(
        cluster.api, cluster.wait_bound(cluster.submit("stuck", ONE_GPU)), "ImagePullBackOff"
    )

    wait_until(lambda: cluster.events("NotStarted"), "the Event")
    wait_until(lambda: cluster.api.refresh(team)["status"]["used"] > 0, "a charge")
    wait_until(lambda: cluster.evicted() == [name_of(stuck)], "the eviction")


def test_the_example_shows_its_use_and_its_mistakes(cluster, start_orslot):
    cluster.add_node("n1", gpus=8, labels={GPU_MODEL: "A100"})
    orslot = start_orslot()
    kubectl = cluster.plane.kubectl
    applied = kubectl("apply", "-f", REPOSITORY / "deploy/examples/teams.yaml")
    assert applied.returncode == 0, applied.stderr
    vision = cluster.api.get("Allocation", "vision")
    cluster.api.patch(vision, {"spec": {"namespaces": [cluster.namespace]}})

    cluster.create(workloads.job(objects.pod("train", [shape("six", {GPU: 6})])))

    wait_until(lambda: cluster.api.refresh(vision)["status"]["borrowed"] == {GPU: "2"})
    wait_until(lambda: cluster.api.get("Allocation", "research")["status"]["inUse"][GPU] == "6")
    assert "GPUs 2" in kubectl("get", "allocation", "vision").stdout
    assert orslot.metric("orslot_allocation_borrowed", allocation="vision", resource=GPU) == 2

    cluster.api.patch(cluster.api.get("Allocation", "research"), {"spec": {"parent": "vision"}})
    wait_until(lambda: "cycle" in condition(cluster.api.refresh(vision), "Valid")["message"])
    with pytest.raises(ApiError, match=r"guaranteed.gpu.*is no resource's name"):
        cluster.create(allocation("typo", guaranteed={"gpu": 1}))
