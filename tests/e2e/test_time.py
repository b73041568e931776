"""Time limits, maintenance and dated guarantees, by the real clock."""

import json
import time
from datetime import UTC, datetime

import pytest

from deploy.local import kubelet, objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, condition, name_of, shape, shape_of
from deploy.local.server import exchange
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU
from tests.e2e.harness.lent import Lent
from tests.e2e.harness.terminal import Terminal

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

UNAVAILABLE = "orslot.io/unavailable"


def limited(seconds):
    return {"annotations": {"orslot.io/time-limit": f"{seconds}s"}}


def stamp(moment):
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def start(cluster, pod):
    """Returns a moment just before the pod has started."""
    cluster.wait_bound(pod)
    began = time.time()
    cluster.run(pod)
    return began


def is_ended(cluster, pod):
    return "activeDeadlineSeconds" in cluster.pod(pod)["spec"]


def assert_ends_at(cluster, pods, due):
    wait_until(lambda: any(is_ended(cluster, pod) for pod in pods), "the first to be ended")
    assert time.time() >= due
    wait_until(lambda: all(is_ended(cluster, pod) for pod in pods), "all to be ended")
    assert time.time() <= due + 2


@pytest.mark.parametrize("crashes", [False, True])
def test_a_pod_ends_at_its_limit_and_its_wait_does_not_count(cluster, start_orslot, crashes):
    cluster.add_node("n", gpus=1)
    orslot = start_orslot()
    cluster.run(cluster.submit("first", ONE_GPU))
    cluster.submit("job", ONE_GPU, **limited(4))
    created = time.time()
    cluster.submit("next", ONE_GPU)
    wait_until(lambda: time.time() > created + 3)
    cluster.end("first")

    began = start(cluster, "job")
    if crashes:
        orslot.restart()

    assert_ends_at(cluster, ["job"], began + 4)
    (event,) = wait_until(lambda: cluster.events("TimeLimit"), "the Event")
    assert event["message"] == "It has reached its time limit of 4s"
    assert cluster.events("TimeLimitSoon")
    kubelet.end(cluster.api, cluster.pod("job"), 143, reason="DeadlineExceeded")
    cluster.wait_bound("next")


def test_a_group_ends_together_from_its_last_members_start(cluster, start_orslot):
    cluster.add_nodes(2, gpus=1)
    start_orslot()
    pod = objects.pod("pair", ONE_GPU, **limited(3))
    pod["metadata"]["annotations"]["orslot.io/workers"] = "2"
    cluster.create(workloads.indexed_job(pod, 2))
    members = cluster.wait_counts(bound=2)
    first = start(cluster, members[0])
    wait_until(lambda: time.time() > first + 2)

    assert_ends_at(cluster, members, start(cluster, members[1]) + 3)


def test_a_slower_shape_gets_more_of_its_teams_default(cluster, start_orslot):
    cluster.add_node("n")
    start_orslot()
    cluster.add_allocation(timeLimit={"default": "1s", "max": "1h"})
    cluster.submit("job", [shape("gpu", {GPU: 1}), shape("cpu", {"cpu": 1}, speed=0.25)])

    assert_ends_at(cluster, ["job"], start(cluster, "job") + 4)
    assert shape_of(cluster.pod("job")) == "cpu"
    refusal = cluster.objection_to(objects.pod("long", [shape("a", {"cpu": 1})], **limited(7200)))
    assert "time limit of 2h is above the 1h" in refusal


def test_an_extension_holds_and_only_an_administrator_gives_it(
    cluster, start_orslot, terminal, tmp_path
):
    cluster.add_node("n", gpus=1)
    orslot = start_orslot()
    tenant = cluster.tenant()
    cluster.create(workloads.job(objects.pod("work", ONE_GPU, **limited(3))))
    pod = cluster.one_bound()
    own = Terminal(tmp_path, tenant, cluster.namespace)
    assert "only an administrator" in own.failure("extend", "job/work", "--by", "1h")
    assert "no pod of" in terminal.failure("extend", "job/other", "--by", "1h")
    assert "--by" in terminal.failure("extend", "job/work", "--by", "soon")
    with pytest.raises(ApiError, match="fixed once a pod exists"):
        tenant.patch(pod, {"metadata": {"annotations": {"orslot.io/time-limit": "9h"}}})

    began = start(cluster, pod)
    for _ in range(2):
        assert terminal.run("extend", "job/work", "--by", "1s") == "job/work extended by 1s\n"
    orslot.restart()

    assert_ends_at(cluster, [pod], began + 5)
    assert "already" in terminal.failure("extend", "job/work", "--by", "1h")


def test_a_pod_whose_deadline_is_refused_is_deleted(cluster, start_orslot):
    cluster.add_node("n", gpus=1)
    start_orslot()
    cluster.add_quota({"pods": "0"}, scopes=["Terminating"])
    cluster.run(cluster.submit("job", ONE_GPU, **limited(1)))

    wait_until(lambda: cluster.evicted() == ["job"], "the deletion")


def test_maintenance_empties_a_node_and_ends_by_itself(cluster, start_orslot, terminal):
    node = cluster.add_node("n", gpus=3)
    orslot = start_orslot()
    lent = Lent(cluster)
    cluster.run(cluster.submit("notebook", ONE_GPU))
    lent.borrow("job")
    begins = int(time.time()) + 3
    ends = begins + 4
    interval = f"{stamp(begins)}/{stamp(ends)}"
    cluster.api.patch(node, {"metadata": {"annotations": {UNAVAILABLE: interval}}})
    booked = {"start": stamp(begins), "end": stamp(ends)}

    def shown():
        return json.loads(exchange(orslot.ports.verbs, "/status.json")[1])["nodes"][0]

    wait_until(lambda: shown()["maintenance"] == booked, "the status page")
    cluster.submit("long", ONE_GPU, **limited(3600))

    (victim,) = lent.victims(1)
    assert time.time() >= begins
    assert name_of(victim).startswith("job")
    assert "maintenance" in terminal.run("why", "long")
    lent.end([victim])
    (stays,) = wait_until(lambda: cluster.events("NotEvicted"), "the report")
    assert stays["involvedObject"]["name"] == "notebook"

    cluster.wait_bound("long")
    assert time.time() >= ends
    lent.bound("job")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2020-01-01T00:00:00Z", "expected START/END"),
        ("2020-01-01T00:00:00Z/soon", "soon"),
        ("2099-01-01T00:00:00Z/2020-01-01T00:00:00Z", "does not end after it starts"),
        ("2020-01-01T00:00:00Z/2099-01-01T00:00:00Z, 2020-02-30/2099-01-01", "2020-02-30"),
    ],
)
def test_a_bad_interval_is_reported_and_evicts_nobody(cluster, start_orslot, text, cause):
    node = cluster.add_node("n", gpus=2)
    start_orslot()
    Lent(cluster).borrow("job")

    cluster.api.patch(node, {"metadata": {"annotations": {UNAVAILABLE: text}}})

    def reported():
        events = cluster.api.list("Event", "default", fields="involvedObject.kind=Node")
        return any(UNAVAILABLE in it["message"] and cause in it["message"] for it in events)

    wait_until(reported, "the node's Event")
    cluster.wait_bound(cluster.submit("later", ONE_GPU))
    assert cluster.evicted() == []


def test_a_dated_guarantee_gives_the_room_at_its_start(cluster, start_orslot):
    lent = Lent(cluster)
    cluster.add_node("n", gpus=1)
    start_orslot()
    lent.borrow("guest")
    lent.compete()
    begins = int(time.time()) + 4
    rule = {"resources": {GPU: 1}, "start": stamp(begins), "end": stamp(begins + 3600)}
    cluster.create(objects.allocation(lent.owner, guaranteed=[rule]))
    lent.claim()

    victims = lent.victims(1)
    assert begins <= time.time() <= begins + 2
    lent.end(victims)
    lent.owner_starts()


def test_a_bad_date_or_limit_is_refused_with_its_cause(cluster, start_orslot):
    start_orslot()
    backwards = {"resources": {GPU: 1}, "start": stamp(2e9), "end": stamp(1e9)}
    for spec, cause in [
        ({"guaranteed": [backwards]}, "must be after start"),
        ({"limit": [{"resources": {GPU: 1}, "end": "friday"}]}, "friday"),
        ({"timeLimit": {"default": "2d", "max": "1d"}}, "is above max"),
    ]:
        with pytest.raises(ApiError, match=cause):
            cluster.create(objects.allocation(cluster.namespace, **spec), dry_run=True)


def test_an_allocations_own_dates_are_said_to_do_nothing_without_a_rate(cluster, start_orslot):
    cluster.add_node("n", gpus=1)
    start_orslot()
    allocation = cluster.add_allocation(guaranteed={GPU: 1}, end=stamp(4e9))

    def effective():
        return condition(cluster.api.refresh(allocation), "Effective")

    assert "rate" in wait_until(effective, "the condition")["message"]


def test_a_sweep_takes_free_cores_but_its_last_pods_wait_for_the_gpu(cluster, start_orslot):
    cluster.add_node("gpu-node", cpu=1, gpus=1)
    cluster.add_node("cpu-node", cpu=64)
    start_orslot()
    request = [shape("gpu", {GPU: 1}, speed=1), shape("cpu", {"cpu": 2}, speed=1 / 3.5)]
    trial = objects.pod("sweep", request, annotations={"orslot.io/duration": "1h"})

    cluster.create(workloads.job(trial, parallelism=10))

    bound = cluster.wait_counts(bound=8, waiting=2)
    assert sorted(map(objects.shape_of, bound)) == ["cpu"] * 7 + ["gpu"]
    last = cluster.waiting()[0]
    wait_until(lambda: "It waits for a faster shape (gpu)" in cluster.wait_reason(last, "Capacity"))
