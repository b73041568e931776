"""`pinToNode`: a replaceable pod that has room is shown one node only."""

import json

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import node_of, shape, uid_of

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

PINNING = {"pinToNode": True}
SMALL = [shape("cpu", {"cpu": 2})]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def terms_of(pod):
    nodes = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    return nodes.get(REQUIRED, {}).get("nodeSelectorTerms")


def named(node):
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


def test_only_a_pod_that_can_be_made_again_is_pinned(cluster, start_orslot):
    cluster.add_nodes(2, cpu=4)
    start_orslot(PINNING)

    cluster.create(workloads.job(objects.pod("work", SMALL)))
    bare = cluster.wait_bound(cluster.submit("bare", SMALL))

    pod = cluster.one_bound()
    assert terms_of(pod) == [named(node_of(pod))]
    assert terms_of(bare) is None


def test_its_own_affinity_is_kept_and_a_copy_loses_the_pin(cluster, start_orslot):
    cluster.add_node("a", cpu=2, labels={"tier": "a"})
    cluster.add_node("b", cpu=2, labels={"tier": "b"})
    start_orslot(PINNING)
    own = [{"matchExpressions": [{"key": "tier", "operator": "In", "values": [v]}]} for v in "ab"]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": own}}}
    cluster.create(workloads.job(objects.pod("work", SMALL, affinity=affinity)))
    pod = cluster.one_bound()
    assert terms_of(pod) == [term | named(node_of(pod)) for term in own]

    copy = objects.pod("copy", annotations=pod["metadata"]["annotations"], **pod["spec"])
    del copy["spec"]["nodeName"]
    copy = cluster.wait_bound(cluster.create(copy))

    assert terms_of(copy) == own
    assert node_of(copy) != node_of(pod)

    edited = objects.pod("edited", annotations=pod["metadata"]["annotations"], **pod["spec"])
    del edited["spec"]["nodeName"]
    shapes = [*SMALL, objects.shape("other", {"cpu": 1})]
    edited["metadata"]["annotations"]["orslot.io/or_slot"] = json.dumps(shapes)
    edited["metadata"]["namespace"] = cluster.namespace
    assert terms_of(cluster.api.create(edited, dry_run=True)) == own


@pytest.mark.parametrize("restart", [False, True])
def test_one_that_loses_its_node_is_replaced(cluster, start_orslot, proxy, restart):
    cluster.add_node("first", cpu=2)
    orslot = start_orslot(PINNING, proxy=proxy)
    binding = proxy.on("POST", "/binding$").pause_before()
    job = cluster.create(workloads.job(objects.pod("work", SMALL), backoffLimit=0))
    binding.wait()
    (pinned,) = cluster.pods()
    assert terms_of(pinned) == [named("first")]

    if restart:
        orslot.kill()
    cluster.submit("intruder", requests={"cpu": 2}, nodeName="first")
    cluster.add_node("second", cpu=2)
    binding.discard()
    if restart:
        orslot.start()

    pod = cluster.one_bound()
    assert (node_of(pod), terms_of(pod)) == ("second", None)
    assert uid_of(pod) != uid_of(pinned)
    assert "failed" not in cluster.api.refresh(job)["status"]
