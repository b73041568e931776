"""orslot's view of the cluster, while lists and watches fail and leadership moves."""

import pytest

from deploy.local import objects
from deploy.local.api import path_of
from deploy.local.objects import GPU, is_gated, node_of, shape, shape_of
from deploy.local.server import Ports
from deploy.local.waiting import wait_until
from tests.e2e.harness.by_hand import BY_HAND, bind, passing

CARD = [shape("card", {GPU: 1})]
SHORT_LEASE = {"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "250ms"}


def allocated(orslot, resource):
    return orslot.metric("orslot_resource_allocated", resource=resource)


@pytest.mark.parametrize("late", ["nodes", "pods"])
def test_nothing_is_granted_until_every_list_has_loaded(cluster, start_orslot, proxy, late):
    cluster.add_node("n1", cpu=6)
    orslot = start_orslot(proxy=proxy)
    for name in ("a", "b"):
        cluster.run(cluster.submit(name, [shape("only", {"cpu": 2})]))
    orslot.kill()
    proxy.requests.clear()
    slow = proxy.on("LIST", f"/{late}$").pause_before()
    orslot.start(wait=False)
    slow.wait()
    wait_until(lambda: proxy.seen("WATCH", "/pods$|/nodes$"), "the other list to load")

    new = cluster.submit("new", [shape("only", {"cpu": 4})])

    assert is_gated(new)
    assert passing(orslot, new) == []
    assert not orslot.is_ready()
    slow.release()
    cluster.wait_reason(new, "Capacity")
    assert allocated(orslot, "cpu") == 4
    cluster.end("a")
    cluster.wait_bound(new)


def test_ties_go_to_the_first_node_whichever_list_comes_first(cluster, start_orslot, proxy):
    cluster.remove_daemon_sets()
    cluster.add_nodes(2, gpus=1)
    cluster.submit("resident", nodeName="n2")
    proxy.on("LIST", "/nodes$").delay(1)
    start_orslot(proxy=proxy)

    assert node_of(cluster.wait_bound(cluster.submit("new", CARD))) == "n1"


def test_a_pod_is_replaced_by_its_namesake_while_the_watch_is_down(cluster, start_orslot, proxy):
    cluster.add_node("n1", shared_gpus=8)
    allocation = cluster.create(objects.allocation(cluster.namespace, initial=1000))
    orslot = start_orslot(proxy=proxy)
    request = [shape("all", {GPU: 8}, duration="1h")]  # Reserves 160 credits.
    old = cluster.run(cluster.submit("worker", request))
    wait_until(lambda: orslot.metric("orslot_tickets") == 0)
    proxy.stall_watches("/pods$")
    cluster.delete(old)
    assert is_gated(cluster.submit("worker", request))

    proxy.expire_watches("/pods$")

    cluster.wait_bound("worker")
    wait_until(lambda: allocated(orslot, GPU) == 8)
    assert orslot.stop() == 0
    assert cluster.api.refresh(allocation)["status"]["reserved"] == pytest.approx(160, abs=2)


def test_a_list_that_is_older_than_a_bind_frees_nothing(cluster, start_orslot, proxy):
    cluster.add_node("n1", shared_gpus=1)
    orslot = start_orslot(proxy=proxy)
    old_list = proxy.on("LIST", "/pods$").pause_after()
    proxy.expire_watches("/pods$")
    old_list.wait()
    cluster.wait_bound(cluster.submit("first", CARD))
    wait_until(lambda: orslot.metric("orslot_grants_total") == 1)
    catching_up = proxy.on("WATCH", "/pods$").pause_before()

    old_list.release()

    catching_up.wait()
    assert is_gated(cluster.submit("second", CARD))


def test_a_node_loses_its_gpus(cluster, start_orslot):
    node = cluster.add_node("n1", cpu=18, gpus=4, taints=[])
    orslot = start_orslot()
    request = [shape("gpu", {GPU: 1}), shape("cpu", {"cpu": 10})]
    assert shape_of(cluster.wait_bound(cluster.submit("before", request))) == "gpu"

    cluster.api.patch(node, {"status": {"allocatable": {GPU: "0"}}}, "status")
    wait_until(lambda: orslot.metric("orslot_resource_capacity", resource=GPU) == 0)

    assert shape_of(cluster.wait_bound(cluster.submit("after", request))) == "cpu"
    cluster.wait_reason(cluster.submit("third", request), "Capacity")
    cluster.end("before")
    wait_until(lambda: allocated(orslot, GPU) == 0)
    assert is_gated(cluster.pod("third"))


@pytest.mark.parametrize("form", ["event", "status"])
def test_a_watch_expires_and_the_first_list_fails(cluster, start_orslot, proxy, form):
    cluster.add_node("n1", shared_gpus=1)
    start_orslot(proxy=proxy)
    cluster.run(cluster.submit("deleted", CARD))
    cluster.wait_reason(cluster.submit("waiting", CARD), "Capacity")
    proxy.stall_watches("/pods$")
    cluster.delete("deleted")
    version = cluster.api.request("GET", path_of("Pod"))["metadata"]["resourceVersion"]
    failure = proxy.on("LIST", "/pods$").refuse(500)

    if form == "event":
        proxy.expire_watches("/pods$")
    else:
        proxy.on("WATCH", "/pods$").refuse(410)
        proxy.cut_watches("/pods$")

    cluster.wait_bound("waiting")
    assert proxy.seen("LIST", "/pods$")[-1].time - failure.wait().time >= 0.05
    wait_until(
        lambda: int(proxy.seen("WATCH", "/pods$")[-1].query["resourceVersion"]) >= int(version)
    )


def test_a_silent_watch_is_reopened(cluster, start_orslot, proxy):
    cluster.add_node("n1", shared_gpus=1)
    orslot = start_orslot({"api": {"watchTimeout": "5s"}}, proxy=proxy)
    cluster.run(cluster.submit("first", CARD))
    cluster.wait_reason(cluster.submit("second", CARD), "Capacity")
    lists = len(proxy.seen("LIST", "/pods$"))
    outage = proxy.on("WATCH", "/pods$", times=None).pause_before()
    proxy.stall_watches("/pods$")
    cluster.end("first")

    outage.wait()

    assert orslot.metric("orslot_watch_age_seconds", kind="pods") >= 4.5
    outage.release()
    cluster.wait_bound("second")
    assert orslot.metric("orslot_watch_age_seconds", kind="pods") < 4.5
    assert len(proxy.seen("LIST", "/pods$")) == lists


def test_a_pod_that_is_nested_too_deeply_hides_no_other(cluster, start_orslot):
    cluster.add_node("n1", cpu=10)
    fields = {}
    for _ in range(200):
        fields = {"f:deep": fields}
    pod = cluster.submit("deep", requests={"cpu": 6}, nodeName="n1")
    entry = pod["metadata"]["managedFields"][0] | {"manager": "deep", "fieldsV1": fields}
    stored = cluster.api.patch(pod, {"metadata": {"managedFields": [entry]}})
    assert stored["metadata"]["managedFields"][0]["fieldsV1"] == fields

    orslot = start_orslot()

    assert allocated(orslot, "cpu") == 6
    cluster.wait_reason(cluster.submit("next", [shape("only", {"cpu": 6})]), "Capacity")
    cluster.end(pod)
    cluster.wait_bound("next")


def test_a_returning_leader_grants_nothing_from_its_old_view(cluster, start_orslot, proxy):
    cluster.add_node("n1", shared_gpus=1)
    cluster.create(objects.allocation(cluster.namespace, initial=100, rate=3600))
    config = BY_HAND | {"leaderElection": SHORT_LEASE}
    a = start_orslot(config, "--leader-elect", proxy=proxy)
    wait_until(lambda: a.metric("orslot_leader"))
    b = start_orslot(config, "--leader-elect", ports=Ports())

    partition = proxy.on("PUT", "/leases/", times=None).refuse(503)
    refresh = proxy.on("LIST", "/pods$", times=None).pause_before()
    proxy.stall_watches("/pods$")
    wait_until(lambda: b.metric("orslot_leader"))
    assert not a.metric("orslot_leader")
    proxy.requests.clear()
    first = cluster.submit("first", CARD)
    wait_until(lambda: not is_gated(cluster.pod(first)))
    assert passing(a, cluster.pod(first)) == []
    assert passing(b, cluster.pod(first)) == ["n1"]
    assert bind(b, first) == ""

    partition.release()
    assert b.stop() == 0
    refresh.wait()
    second = cluster.submit("second", CARD)
    assert is_gated(second)
    assert passing(a, second) == []
    assert bind(a, second)
    assert proxy.seen("PATCH|POST|DELETE", "/allocations|/pods") == []

    refresh.release()
    cluster.wait_reason(second, "Capacity")
    assert node_of(cluster.pod(second)) is None
    cluster.end(first)
    wait_until(lambda: not is_gated(cluster.pod(second)))


def test_the_lease_follows_kube_scheduler(cluster, start_orslot):
    cluster.add_node("n1", shared_gpus=1)
    election = {"followScheduler": True, "leaseDuration": "10m", "retryPeriod": "250ms"}
    other = start_orslot({"leaderElection": election}, "--leader-elect", ports=Ports())
    wait_until(lambda: other.metric("orslot_leader"))
    called = start_orslot({"leaderElection": election}, "--leader-elect")

    cluster.wait_bound(cluster.submit("pod", CARD))

    assert (called.metric("orslot_leader"), other.metric("orslot_leader")) == (1, 0)
