"""Claims that users make, and what orslot leaves to kube-scheduler."""

import pytest

from deploy.local import devices, objects, workloads
from deploy.local.objects import GPU, node_of, shape
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")


def claimant(name, **source):
    """It holds a core, which costs 1 an hour."""
    return devices.using(objects.pod(name, requests={"cpu": 1}), **source)


def wait_price(cluster, team, price):
    """Each pod reserves ten minutes."""
    wait_until(
        lambda: (
            cluster.api.refresh(team)["status"]["reserved"] * 6 == pytest.approx(price, rel=0.05)
        ),
        f"a price of {price}",
    )


def test_a_pod_pays_for_the_devices_of_its_template(cluster, dra, start_orslot):
    dra.add_node("n1", devices.gpus(8), taints=[])
    start_orslot()
    team = cluster.add_allocation(initial=20, max=100)
    dra.create(devices.claim_template("four", 4))

    first = cluster.wait_bound(cluster.create(claimant("a", resourceClaimTemplateName="four")))
    second = cluster.create(claimant("b", resourceClaimTemplateName="four"))

    wait_price(cluster, team, 81)
    assert len(dra.given_to(first)) == 4
    cluster.wait_reason(second, "Balance")


def test_pods_that_share_a_claim_pay_once_between_them(cluster, dra, start_orslot):
    for name in ("n1", "n2"):
        dra.add_node(name, devices.gpus(2), taints=[])
    orslot = start_orslot()
    team = cluster.add_allocation(initial=1000)
    pods = [cluster.create(claimant(name, resourceClaimName="pair")) for name in "abc"]
    assert "ResourceClaim pair to exist" in cluster.wait_reason(pods[0], "Blocked")

    dra.create(devices.claim("pair", 2))

    bound = cluster.wait_counts(bound=3)
    assert len(set(map(node_of, bound))) == 1
    wait_price(cluster, team, 43)
    orslot.restart()
    for pod in bound[:2]:
        cluster.delete(pod)
    wait_price(cluster, team, 41)
    cluster.delete(bound[2])
    wait_price(cluster, team, 0)


def test_a_group_that_shares_a_claim_needs_its_devices_once(cluster, dra, start_orslot):
    dra.add_node("n1", devices.gpus(2), taints=[])
    start_orslot()
    dra.create(devices.claim("pair", 2))
    member = workloads.worker("both", [shape("core", {"cpu": 1})], 2)

    cluster.create(workloads.group_job(devices.using(member, resourceClaimName="pair")))

    assert [len(dra.given_to(pod)) for pod in cluster.wait_counts(bound=2)] == [2, 2]


def test_sharing_a_claim_with_no_devices_spares_nobody(cluster, dra, start_orslot):
    cluster.add_node("n1", cpu=2)
    high = cluster.add_priority_class()
    start_orslot()
    dra.create(objects.make("ResourceClaim", "empty", spec={"devices": {}}))
    for name in "ab":
        cluster.wait_bound(cluster.create(claimant(name, resourceClaimName="empty")))

    cluster.submit("urgent", [shape("all", {"cpu": 2})], priorityClassName=high)

    wait_until(lambda: len(cluster.evicted()) == 2, "both to be evicted")


def test_another_schedulers_claim_counts_and_is_charged(cluster, dra, start_orslot):
    dra.add_node("n1", devices.gpus(2), taints=[])
    dra.create(devices.claim("pair", 2))
    foreign = cluster.wait_bound(cluster.create(claimant("foreign", resourceClaimName="pair")))
    start_orslot()
    team = cluster.add_allocation(initial=1000)
    wait_price(cluster, team, 41)
    cluster.wait_reason(ours := cluster.submit("ours", ONE_GPU), "Capacity")

    cluster.end(foreign)

    cluster.wait_bound(ours)


def test_a_device_that_another_scheduler_took_at_once_is_given_up(cluster, dra, start_orslot):
    dra.add_node("n1", devices.gpus(2))
    start_orslot()
    rival = dra.create(devices.claim("rival"))
    job = cluster.create(workloads.job(objects.pod("ours", ONE_GPU), backoffLimit=0))
    (loser,) = wait_until(lambda: [it for it in dra.claims() if devices.results_of(it)])

    allocation = loser["status"]["allocation"]
    allocation["devices"]["results"][0]["request"] = "gpus"
    cluster.api.patch(rival, {"status": {"allocation": allocation}}, "status")

    (pod,) = cluster.wait_counts(bound=1)
    assert dra.names_given_to(pod) == ["gpu-1"]
    assert "failed" not in cluster.api.refresh(job)["status"]
    assert devices.results_of(cluster.api.refresh(loser)), "kube-scheduler would give it out again"
    cluster.api.delete(rival)
    wait_until(lambda: len(dra.claims()) == 1, "the loser to go with the winner")


def test_a_pods_own_selector_is_left_to_kube_scheduler(cluster, dra, start_orslot):
    dra.add_node("a-small", devices.gpus(1, memory="24Gi"), taints=[])
    dra.add_node("b-large", devices.gpus(1), taints=[])
    start_orslot()
    cluster.add_allocation(initial=1000)
    large = f"device.capacity['{devices.DRIVER}'].memory.isGreaterThan(quantity('40Gi'))"
    dra.create(devices.claim("large", selectors=[{"cel": {"expression": large}}]))

    pod = cluster.create(claimant("picky", resourceClaimName="large"))

    assert node_of(cluster.wait_bound(pod)) == "b-large"


def test_a_pod_that_was_refused_for_a_device_is_tried_again(cluster, dra, start_orslot):
    """Only a deallocation has kube-scheduler do that, and here none comes by itself."""
    dra.add_node("n1", devices.gpus(2), taints=[])
    result = {"request": "gpus", "driver": devices.DRIVER, "pool": "n1", "device": "gpu-0"}
    holder = dra.create(devices.claim("holder"))
    cluster.api.patch(
        holder, {"status": {"allocation": {"devices": {"results": [result]}}}}, "status"
    )
    orslot = start_orslot()
    pod = cluster.submit("picky", [shape("first", {GPU: 1}, device={"uuid": "GPU-gpu-0"})])
    wait_until(
        lambda: "cannot allocate" in str(objects.condition(cluster.pod(pod), "PodScheduled"))
    )
    orslot.kill()
    cluster.api.delete(holder)

    orslot.start()

    assert dra.names_given_to(cluster.wait_bound(pod)) == ["gpu-0"]
    wait_until(lambda: len(dra.claims()) == 1, "orslot's own claim to go")


def option(count, **fields):
    return {"name": f"of-{count}", "deviceClassName": devices.DRIVER, "count": count, **fields}


SHARE = {"capacity": {"requests": {"memory": "60Gi"}}}
MIG = {"deviceClassName": devices.MIG_CLASS}
BY_PROFILE = [{"cel": {"expression": f"device.attributes['{devices.DRIVER}'].profile == '1g.5gb'"}}]
SLICES = [devices.mig_slice(f"mig-{i}", f"{1 + i % 2}g.5gb", "5Gi") for i in range(8)]
FORMS = {
    "first available": (devices.gpus(4), {"firstAvailable": [option(2), option(1)]}, GPU, 1),
    "the larger second": (devices.gpus(4), {"firstAvailable": [option(1), option(2)]}, GPU, 1),
    "all": (
        devices.gpus(2),
        {"exactly": {"deviceClassName": devices.DRIVER, "allocationMode": "All"}},
        GPU,
        1,
    ),
    "capacity": (
        devices.gpus(1, allowMultipleAllocations=True),
        {"exactly": {"deviceClassName": devices.DRIVER, **SHARE}},
        GPU,
        2,
    ),
    "a slice": (SLICES, {"exactly": MIG | {"selectors": BY_PROFILE}}, "nvidia.com/mig-1g.5gb", 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_no_form_of_claim_takes_a_team_past_its_limit(cluster, dra, start_orslot, form):
    offered, request, resource, fit = FORMS[form]
    for i in range(4):
        dra.add_node(f"n{i}", offered, taints=[])
    start_orslot()
    cluster.add_allocation(limit={resource: 2})
    dra.create(devices.template_of("own", **request))

    cluster.create_all([claimant(f"p{i}", resourceClaimTemplateName="own") for i in range(4)])

    bound = cluster.wait_counts(bound=fit, waiting=4 - fit)
    for pod in cluster.waiting():
        wait_until(lambda pod=pod: "over the limit" in cluster.wait_reason(pod, "Capacity"))
    cluster.delete(bound[0])
    cluster.wait_counts(bound=fit, waiting=3 - fit)


def test_first_available_takes_the_one_gpu_that_is_left(cluster, dra, start_orslot):
    dra.add_node("n1", devices.gpus(3), taints=[])
    start_orslot()
    team = cluster.add_allocation(initial=1000, limit={GPU: 4})
    dra.create(devices.template_of("own", firstAvailable=[option(2), option(1)]))

    pods = [
        cluster.wait_bound(cluster.create(claimant(name, resourceClaimTemplateName="own")))
        for name in "ab"
    ]

    assert [len(dra.given_to(pod)) for pod in pods] == [2, 1]
    wait_price(cluster, team, 62)


@pytest.mark.usefixtures("later_release")
def test_a_request_by_another_name_runs_and_counts_as_its_devices(cluster, dra, start_orslot):
    alias = "example.com/h100"
    cluster.create(devices.device_class("h100", extendedResourceName=alias))
    dra.add_node("n1", devices.gpus(4), taints=[])
    start_orslot()
    team = cluster.add_allocation(initial=1000, limit={GPU: 2})

    for name in "abc":
        cluster.submit(name, requests={alias: 1})

    assert [len(dra.given_to(pod)) for pod in cluster.wait_counts(bound=2, waiting=1)] == [1, 1]
    wait_price(cluster, team, 40)


def test_devices_on_the_network_are_never_a_never(cluster, dra, start_orslot):
    cluster.add_nodes(2)
    cluster.create(devices.device_class("fpga", "fpga", "example.com"))
    pool = devices.resource_slice(
        "fabric", devices.gpus(1, attributes={"type": "fpga"}), 1, "example.com"
    )
    del pool["spec"]["nodeName"]
    cluster.create(pool | {"spec": pool["spec"] | {"allNodes": True}})
    start_orslot({"deviceClasses": [{"name": "fpga", "resource": "example.com/fpga"}]})
    request = [shape("fpga", {"example.com/fpga": 1})]
    first = cluster.wait_bound(cluster.submit("first", request))
    second = cluster.submit("second", request)

    cluster.delete(first)

    assert dra.names_given_to(cluster.wait_bound(second)) == ["gpu-0"]


def test_a_selector_that_orslot_cannot_read_is_reported(cluster, dra, start_orslot):
    either = "device.driver == 'gpu.amd.com' || device.driver == 'other.amd.com'"
    spec = {"selectors": [{"cel": {"expression": either}}]}
    cluster.create(objects.make("DeviceClass", "gpu.amd.com", spec=spec))

    start_orslot()

    (event, *_) = wait_until(lambda: cluster.events("UnreadSelector", "default"), "the Event")
    assert event["involvedObject"]["name"] == "gpu.amd.com"
    assert "deviceClasses" in event["message"]
