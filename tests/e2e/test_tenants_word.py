"""orslot does nothing on a tenant's word that the tenant could not do."""

import pytest

from deploy.local import objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, name_of, shape, uid_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.terminal import Terminal

PAIR = [shape("pair", {GPU: 1}, workers=2)]
SERVERS = Kind("example.com", "v1", "Server", scale=(".spec.replicas", ".status.replicas"))


def reference_to(owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    return [reference | {"name": name_of(owner), "uid": uid_of(owner), "controller": True}]


def test_no_priority_evicts_a_pod_of_kube_system(cluster, start_orslot):
    cluster.add_node("n1", cpu=4)
    start_orslot()
    system = {"namespace": "kube-system", "priorityClassName": "system-cluster-critical"}
    dns = cluster.run(cluster.submit("dns", requests={"cpu": 2}, nodeName="n1", **system))

    request = [shape("all", {"cpu": 4})]
    cluster.submit("greedy", request, priorityClassName="system-node-critical")

    cluster.wait_reason("greedy", "Capacity")
    cluster.wait_bound(cluster.submit("later", [shape("core", {"cpu": 1})]))
    assert "deletionTimestamp" not in cluster.pod(dns)["metadata"]


def test_orslots_own_priority_class_is_refused(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    name = cluster.add_priority_class()
    start_orslot({"ownPriorityClass": name})
    pod = objects.pod("work", ONE_GPU, priorityClassName=name)

    for item in (pod, workloads.job(pod)):
        with pytest.raises(ApiError, match="is for orslot's own pods"):
            cluster.create(item)


def test_an_owner_is_resized_only_for_a_pod_that_it_has_made(cluster, start_orslot):
    cluster.add_nodes(2, gpus=1, unschedulable=True)
    start_orslot()
    SERVERS.install(cluster)
    theirs, own = (
        SERVERS.create(cluster, SERVERS.make(name, spec={"replicas": 5}))
        for name in ("theirs", "own")
    )
    rule = {"apiGroups": [SERVERS.group], "resources": ["servers/status"], "verbs": ["patch"]}
    tenant = cluster.tenant(extra_rules=[rule | {"resourceNames": ["own"]}])
    pod = objects.pod("worker", PAIR, namespace=cluster.namespace)

    pod["metadata"]["ownerReferences"] = reference_to(theirs)
    with pytest.raises(ApiError, match='may not change Server "theirs"'):
        tenant.create(pod)

    pod["metadata"]["ownerReferences"] = reference_to(own)
    tenant.patch(tenant.create(pod), {"metadata": {"ownerReferences": reference_to(theirs)}})
    assert "did not make it" in cluster.wait_reason("worker", "Blocked")
    for node in cluster.api.list("Node"):
        cluster.api.patch(node, {"spec": {"unschedulable": False}})
    tenant.patch(pod, {"metadata": {"ownerReferences": reference_to(own)}})

    def sizes():
        return {name_of(it): it["spec"]["replicas"] for it in SERVERS.items(cluster)}

    wait_until(lambda: sizes() == {"own": 2, "theirs": 5}, "its own owner to be resized")


@pytest.mark.parametrize("by_hand", [False, True], ids=["orslot hold", "kubectl apply"])
def test_only_an_administrator_releases_an_administrators_hold(
    cluster, start_orslot, terminal, tmp_path, by_hand
):
    cluster.add_node("n1", gpus=1, unschedulable=True)
    start_orslot()
    account = cluster.tenant()
    tenant = Terminal(tmp_path, account, cluster.namespace)
    job = cluster.create(workloads.job(objects.pod("work", ONE_GPU)))
    pod = cluster.one_waiting()
    tenant.run("hold", "job/work")
    assert tenant.run("release", "job/work") == "job/work released\n"

    hold = objects.make("Hold", "job.work", cluster.namespace, spec={"kind": "Job", "name": "work"})
    cluster.create(hold) if by_hand else terminal.run("hold", "job/work")
    cluster.wait_reason(pod, "Held")

    assert "administrator's Hold" in tenant.failure("release", "job/work")
    for patch in ({"spec": {"name": "other"}}, {"metadata": {"annotations": None}}):
        with pytest.raises(ApiError, match="administrator's Hold"):
            account.patch(hold, patch)
    before = len(cluster.events("Released"))
    terminal.run("release", "job/work")
    wait_until(lambda: len(cluster.events("Released")) > before, "the Event")

    terminal.run("hold", "job/work")
    cluster.api.delete(job)
    wait_until(lambda: not cluster.api.list("Hold", cluster.namespace), "it to go with its Job", 60)
