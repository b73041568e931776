"""Obstacles other than room, some of which only kube-scheduler knows of."""

import pytest

from deploy.local import objects, workloads
from deploy.local.objects import GPU, container, is_gated, node_of, requests_of, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU, ONE_GPU
from tests.e2e.harness import volumes
from tests.e2e.harness.by_hand import BY_HAND, bind, passing

pytestmark = [pytest.mark.core, pytest.mark.usefixtures("no_missed_wakeups")]

ON_DISK = {"volumes": volumes.SOLE_DISK}
RIVAL = {"labels": {"role": "rival"}}
AVOIDS_RIVALS = {"affinity": objects.apart_from(RIVAL["labels"])}
HOST_PORT = {"containers": [container("main", ports=[{"containerPort": 80, "hostPort": 80}])]}


def test_a_refused_shape_is_tried_again_when_the_rival_ends(cluster, start_orslot):
    cluster.add_node("gpu-node", cpu=9, gpus=1)
    cluster.add_node("cpu-node", cpu=10)
    for node in ["gpu-node", "cpu-node"]:
        cluster.submit(f"on-{node}", nodeName=node, **ON_DISK)
    orslot = start_orslot()
    cluster.create(workloads.deployment(objects.pod("work", GPU_OR_CPU, **ON_DISK, **HOST_PORT)))
    wait_until(
        lambda: (
            GPU not in requests_of(cluster.one_waiting()) and not orslot.metric("orslot_tickets")
        ),
        "both shapes to be refused",
    )

    cluster.end("on-gpu-node")

    pod = cluster.one_bound()
    assert (node_of(pod), shape_of(pod)) == ("gpu-node", "gpu")


@pytest.mark.parametrize(
    ("low", "urgent"),
    [(AVOIDS_RIVALS, RIVAL), (RIVAL, AVOIDS_RIVALS), (HOST_PORT, HOST_PORT)],
    ids=["the-victims-anti-affinity", "its-own-anti-affinity", "host-port"],
)
def test_an_urgent_pod_preempts_what_keeps_it_from_free_room(cluster, start_orslot, low, urgent):
    cluster.add_node("n1", gpus=1, taints=[])
    high = cluster.add_priority_class()
    start_orslot()
    cluster.run(cluster.submit("low", [objects.shape("cpu", {"cpu": 1})], **low))

    cluster.submit("urgent", ONE_GPU, priorityClassName=high, **urgent)

    wait_until(lambda: cluster.evicted() == ["low"], "the eviction")
    cluster.delete("low")
    cluster.wait_bound("urgent")


def test_a_pod_keeps_its_card_while_its_volume_is_provisioned(cluster, start_orslot):
    cluster.add_nodes(2, shared_gpus=1)
    cluster.create(
        volumes.claim("slow", storageClassName=volumes.add_late_class(cluster, "late", []))
    )
    orslot = start_orslot(BY_HAND)

    def submit(name, node, **spec):
        return cluster.submit(name, ONE_GPU, nodeSelector={"kubernetes.io/hostname": node}, **spec)

    slow = submit("slow", "n1", volumes=volumes.mount("slow"))
    assert passing(orslot, slow, "n1") == ["n1"]
    rival = submit("rival", "n1")
    # This pod has no volume and passes filter later. When its ticket ends, the usual time is over.
    assert passing(orslot, submit("clock", "n2"), "n2") == ["n2"]
    next_on_n2 = submit("next", "n2")

    wait_until(lambda: not is_gated(cluster.pod(next_on_n2)), "the other ticket to end")

    assert is_gated(cluster.pod(rival)), "the card went to another pod"
    assert bind(orslot, slow, "n1") == ""
