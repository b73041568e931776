"""Shapes that are delivered as ResourceClaims."""

from collections import Counter

import pytest

from deploy.local import devices, objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, GPU_TAINT, env_of, node_of, requests_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU, ONE_GPU, group_job, worker

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

TEN_GI = [{"label": "ten", "gpuMemory": "10Gi"}]
PROFILES = [(1, 5), (2, 20)]
SHAREABLE = {"allowMultipleAllocations": True}


def price_of(cluster, pod):
    """Credits an hour, from what the ten minutes that it reserves cost."""
    team = cluster.api.get("Allocation", pod["metadata"]["namespace"])
    return wait_until(lambda: cluster.api.refresh(team)["status"]["reserved"]) * 6


def test_one_pod_gets_a_gpu_however_the_node_offers_it(cluster, dra, start_orslot):
    dra.add_node("dra", devices.gpus(1), cpu=8)
    cluster.add_node("plugin", cpu=8, gpus=1)
    cluster.add_node("shared", cpu=8, shared_gpus=1)
    orslot = start_orslot()

    pods = [cluster.wait_bound(cluster.submit(f"render-{i}", GPU_OR_CPU)) for i in range(3)]

    on = {node_of(pod): pod for pod in pods}
    assert list(map(shape_of, pods)) == ["gpu"] * 3
    assert dra.names_given_to(on["dra"]) == ["gpu-0"]
    assert [GPU in requests_of(on[node]) for node in sorted(on)] == [False, True, False]
    assert ["resourceClaims" in on[node]["spec"] for node in sorted(on)] == [True, False, False]
    assert orslot.metric("orslot_resource_allocated", resource=GPU) == 3

    cluster.delete(on["dra"])
    wait_until(lambda: dra.claims() == [], "the claim to go with its pod")


@pytest.mark.parametrize("frees", ["two", "one", "none"])
def test_a_pod_with_no_controller_takes_whichever_count_frees(cluster, dra, start_orslot, frees):
    counts = {"two": 2, "one": 1, "none": 0}
    for name, count in counts.items():
        dra.add_node(name, devices.gpus(count), cpu=4, taints=[])
        cluster.submit(name, requests={"cpu": 4}, nodeName=name)
    start_orslot()
    request = [shape(name, {"cpu": 4, GPU: count}) for name, count in counts.items()]
    pod = cluster.submit("flexible", request)
    assert not cluster.api.warnings
    cluster.wait_reason(pod, "Capacity")

    cluster.end(frees)

    assert shape_of(cluster.wait_bound(pod)) == frees
    assert len(dra.given_to(pod)) == counts[frees]


def test_a_pod_that_can_need_no_device_can_still_be_resized(cluster, dra, start_orslot):
    dra.add_node("dra", devices.gpus(1), cpu=4, taints=[])
    cluster.submit("busy", requests={"cpu": 4}, nodeName="dra")
    start_orslot()
    pod = cluster.submit("plain", [shape("large", {"cpu": 4}), shape("small", {"cpu": 1})])
    cluster.wait_reason(pod, "Capacity")

    cluster.add_node("small", cpu=1)

    assert shape_of(cluster.wait_bound(pod)) == "small"


@pytest.mark.parametrize("moment", ["pause_before", "pause_after"])
@pytest.mark.parametrize(
    ("verb", "path"),
    [("POST", "/resourceclaims$"), ("PATCH", "/pods/work-[^/]+$"), ("POST", "/binding$")],
    ids=["claim", "ungate", "bind"],
)
def test_a_burst_takes_no_device_twice_beside_others_and_across_a_kill(
    cluster, dra, start_orslot, proxy, verb, path, moment
):
    for name in ("n1", "n2"):
        dra.add_node(name, devices.gpus(4))
    orslot = start_orslot(proxy=proxy)
    step = getattr(proxy.on(verb, path), moment)()
    dra.create(devices.claim_template("one"))
    tolerant = objects.pod("other", tolerations=[{"key": GPU, "operator": "Exists"}])
    other = devices.using(tolerant, resourceClaimTemplateName="one")

    cluster.create_all(
        [workloads.job(pod, parallelism=6) for pod in (objects.pod("work", ONE_GPU), other)]
    )
    step.wait()
    orslot.kill()
    step.discard()
    orslot.start()

    bound = wait_until(lambda: len(pods := cluster.bound()) >= 8 and pods, "all devices to be used")

    def devices_of(pods):
        return [(it["pool"], it["device"]) for pod in pods for it in dra.given_to(pod)]

    # The default scheduler of 1.34.3 can give one device to two of its own pods.
    ours, holders = devices_of(filter(shape_of, bound)), Counter(devices_of(bound))
    assert len(ours) >= 2
    assert [holders[device] for device in ours] == [1] * len(ours)


def test_device_selects_by_attributes_and_rules_do_too(cluster, dra, start_orslot):
    dra.add_node("mixed", [devices.gpu("l4", "NVIDIA L4", "24Gi"), *devices.gpus(2)])
    h100 = {"device": {"productName": "NVIDIA H100"}}
    start_orslot({"prices": [h100 | {"resources": {GPU: 60}}]})
    cluster.add_allocation(initial=1000, limit=[h100 | {"resources": {GPU: 1}}])
    particular = {"cudaComputeCapability": "9.0.0", "smCount": 132, "uuid": "GPU-gpu-1"}

    first = cluster.submit("first", [shape("h100", {GPU: 1}, device=h100["device"] | particular)])
    assert dra.names_given_to(cluster.wait_bound(first)) == ["gpu-1"]
    assert price_of(cluster, first) == pytest.approx(60)

    assert dra.names_given_to(cluster.wait_bound(cluster.submit("any", ONE_GPU))) == ["l4"]
    third = cluster.submit("third", [shape("h100", {GPU: 1}, **h100)])
    assert "over the limit" in cluster.wait_reason(third, "Capacity")
    with pytest.raises(ApiError, match=r'1 GPU with productName=" \|\| true .*no suitable node'):
        cluster.submit("none", [shape("x", {GPU: 1}, device={"productName": '" || true'})])


@pytest.mark.parametrize("way", ["dra", "cards"])
def test_gpu_memory_fills_cards_by_their_size(cluster, dra, start_orslot, way):
    for name, gibibytes in [("small", 24), ("large", 80)]:
        if way == "dra":
            dra.add_node(name, devices.gpus(1, memory=f"{gibibytes}Gi", **SHAREABLE))
        else:
            cluster.add_node(name, shared_gpus=1, labels={f"{GPU}.memory": str(gibibytes * 1024)})
    start_orslot()

    cluster.create(workloads.job(objects.pod("infer", TEN_GI), parallelism=11))

    bound = cluster.wait_counts(bound=10, waiting=1)
    assert Counter(map(node_of, bound)) == {"small": 2, "large": 8}
    assert "needs 10Gi of a GPU's memory" in cluster.wait_reason(cluster.waiting()[0], "Capacity")
    consumed = [it["consumedCapacity"] for pod in bound for it in dra.given_to(pod)]
    assert consumed == [{"memory": "10Gi"}] * (10 if way == "dra" else 0)


@pytest.mark.parametrize("way", ["dra", "plugin"])
def test_gpu_memory_prefers_the_smallest_slice_that_serves(cluster, dra, start_orslot, way):
    if way == "dra":
        slices = [devices.mig_slice(f"mig-{gb}", f"{g}g.{gb}gb", f"{gb}Gi") for g, gb in PROFILES]
        dra.add_node("n1", [*devices.gpus(1), *slices])
    else:
        sliced = {f"nvidia.com/mig-{g}g.{gb}gb": "1" for g, gb in PROFILES}
        cluster.add_node("n1", gpus=1, resources=sliced, labels={f"{GPU}.memory": "81920"})
    start_orslot()
    cluster.add_allocation(initial=1000)

    first = cluster.wait_bound(cluster.submit("first", TEN_GI))
    assert price_of(cluster, first) == pytest.approx(20 / 4)
    second = cluster.wait_bound(cluster.submit("second", TEN_GI))

    if way == "dra":
        assert [dra.names_given_to(pod) for pod in (first, second)] == [["mig-20"], ["gpu-0"]]
    else:
        assert [list(requests_of(it)) for it in (first, second)] == [
            ["nvidia.com/mig-2g.20gb"],
            [GPU],
        ]


def test_a_shareable_card_is_given_in_fractions_or_whole(cluster, dra, start_orslot):
    for name in ("n1", "n2"):  # kube-scheduler 1.34.3 shares out only a node's first device.
        dra.add_node(name, devices.gpus(1, **SHAREABLE))
    start_orslot()

    pods = [cluster.submit(f"p{i}", [shape("s", {GPU: n})]) for i, n in enumerate([0.25, 1, 0.75])]

    given = [dra.given_to(cluster.wait_bound(pod))[0]["consumedCapacity"] for pod in pods]
    assert given == [{"memory": amount} for amount in ("20Gi", "80Gi", "60Gi")]


@pytest.mark.parametrize(
    ("shares", "asked", "fit"),
    [
        (None, {"resources": {GPU: 0.5}}, 2),
        (4, {"gpuMemory": "5Gi"}, 4),
        (3, {"resources": {GPU: 0.1}}, 3),
    ],
)
def test_a_share_keeps_to_the_cards_request_policy(cluster, dra, start_orslot, shares, asked, fit):
    dra.add_node("n1", [devices.shared_gpu("gpu-0", 81559, shares)])
    start_orslot()

    work = objects.pod("work", [{"label": "part", **asked}])
    cluster.create(workloads.job(work, parallelism=fit + 1))

    cluster.wait_counts(bound=fit, waiting=1)
    (last,) = cluster.waiting()
    cluster.wait_reason(last, "Capacity")
    assert cluster.api.refresh(last)["spec"]["schedulingGates"]


def test_a_claim_takes_the_one_share_that_it_gets_by_default(cluster, dra, start_orslot):
    dra.add_node("n1", [devices.shared_gpu("gpu-0", 81559, shares=4)])
    dra.create(devices.claim_template("one"))
    start_orslot()

    work = objects.pod("work", [shape("core", {"cpu": 1})], tolerations=[{"operator": "Exists"}])
    work = devices.using(work, resourceClaimTemplateName="one")
    cluster.create(workloads.job(work, parallelism=5))

    cluster.wait_counts(bound=4, waiting=1)


@pytest.mark.parametrize(
    ("driver", "offered", "resource", "price"),
    [
        ("gpu.amd.com", devices.amd_gpus(2), "amd.com/gpu", 16),
        ("gpu.amd.com", devices.amd_gpus(8, "cpx_nps4", per_card=8), "amd.com/gpu", 2),
        ("gpu.intel.com", devices.intel_gpus(2), "intel.com/gpu", 16),
    ],
    ids=["amd", "amd-partitions", "intel"],
)
def test_the_devices_of_other_makers(cluster, dra, start_orslot, driver, offered, resource, price):
    cluster.add_node("n1")
    cluster.create(devices.device_class(driver, "", driver))
    cluster.create(devices.resource_slice("n1", offered, driver=driver))
    classes = [{"name": driver, "resource": resource}]
    start_orslot({"deviceClasses": classes, "prices": [{"resources": {resource: 16}}]})
    cluster.add_allocation(initial=1000)

    pod = cluster.wait_bound(cluster.submit("two", [shape("two", {resource: 2})]))

    assert len(dra.given_to(pod)) == 2
    assert price_of(cluster, pod) == pytest.approx(2 * price, rel=0.01)


@pytest.mark.usefixtures("later_release")
def test_a_plain_pod_runs_on_a_mig_profile_that_a_second_class_names(cluster, dra, start_orslot):
    resource = "nvidia.com/mig-1g.10gb.me"
    profile = f"device.attributes['{devices.DRIVER}'].profile == '1g.10gb+me'"
    spec = {"selectors": [{"cel": {"expression": profile}}], "extendedResourceName": resource}
    cluster.create(objects.make("DeviceClass", "with-media", spec=spec))
    dra.add_node("n1", [devices.mig_slice("me", "1g.10gb+me", "10Gi")], taints=[])
    start_orslot()
    cluster.add_allocation(initial=1000)

    pod = cluster.wait_bound(cluster.submit("plain", requests={resource: 1}))

    assert dra.names_given_to(pod) == ["me"]


@pytest.mark.usefixtures("later_release")
def test_a_ticket_lasts_while_a_device_is_attached(cluster, dra, start_orslot):
    conditions = {"bindingConditions": ["example.com/attached"]}
    conditions["bindingFailureConditions"] = ["example.com/failed"]
    dra.add_node("n1", devices.gpus(1, **conditions))
    orslot = start_orslot({"ticketTimeout": "1s"})
    pod = cluster.submit("slow", ONE_GPU)
    (claim,) = wait_until(lambda: [it for it in dra.claims() if devices.results_of(it)])
    cluster.wait_reason(cluster.submit("rival", ONE_GPU), "Capacity")
    wait_until(lambda: orslot.metric("orslot_longest_wait_seconds") > 3, "the timeout to pass")

    attached = {"type": "example.com/attached", "status": "True", "reason": "Attached"}
    attached |= {"message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}
    device = {"driver": devices.DRIVER, "pool": "n1", "device": "gpu-0", "conditions": [attached]}
    cluster.api.patch(claim, {"status": {"devices": [device]}}, "status")

    cluster.wait_bound(pod)
    assert "ticket returned" not in orslot.log.read_text()


@pytest.mark.usefixtures("later_release")
def test_partitions_that_exclude_each_other_are_not_both_given(cluster, dra, start_orslot):
    def using(memory):
        return {
            "consumesCounters": [{"counterSet": "card", "counters": {"memory": {"value": memory}}}]
        }

    whole = devices.gpu("gpu-0", **using("80Gi"))
    halves = [devices.mig_slice(f"mig-{i}", "3g.40gb", "40Gi") | using("40Gi") for i in range(2)]
    offered = devices.resource_slice("n1", [whole, *halves])
    offered["spec"]["sharedCounters"] = [
        {"name": "card", "counters": {"memory": {"value": "80Gi"}}}
    ]
    cluster.add_node("n1")
    cluster.create(offered)
    start_orslot()
    half = cluster.wait_bound(
        cluster.submit("half", [shape("half", {"nvidia.com/mig-3g.40gb": 1})])
    )

    card = cluster.submit("card", ONE_GPU)

    cluster.wait_reason(card, "Capacity")
    assert cluster.pod(card)["spec"]["schedulingGates"]
    cluster.delete(half)
    assert dra.names_given_to(cluster.wait_bound(card)) == ["gpu-0"]


def test_an_owner_reclaims_when_a_rule_taints_the_free_gpu(cluster, dra, start_orslot):
    owner = cluster.add_namespace("owner")
    dra.add_node("n1", devices.gpus(2))
    cluster.create(objects.allocation(owner, guaranteed={GPU: 1}))
    cluster.create(devices.taint_rule("broken", driver=devices.DRIVER, pool="n1", device="gpu-1"))
    start_orslot()
    cluster.create(workloads.job(objects.pod("borrows", ONE_GPU)))
    victim = cluster.run(*cluster.wait_counts(bound=1))

    cluster.create(workloads.job(objects.pod("own", ONE_GPU, namespace=owner)))

    wait_until(cluster.evicted, "the eviction")
    cluster.delete(victim)
    assert dra.names_given_to(*cluster.wait_counts(bound=1, namespace=owner)) == ["gpu-0"]


def test_a_group_starts_whole_and_is_reclaimed(cluster, dra, start_orslot):
    owner = cluster.add_namespace("owner")
    for name in ("n1", "n2"):
        dra.add_node(name, devices.gpus(2))
    cluster.create(objects.allocation(owner, guaranteed={GPU: 4}))
    start_orslot()
    two = [shape("two", {GPU: 2})]
    cluster.create(group_job(worker("borrows", two, 2), backoffLimit=0))
    victims = [cluster.run(pod) for pod in cluster.wait_counts(bound=2)]
    own = group_job(worker("own", two, 2))
    own["metadata"]["namespace"] = owner

    cluster.create(own)

    wait_until(lambda: len(cluster.evicted()) == 2, "the eviction")
    for pod in victims:
        cluster.delete(pod)
    bound = cluster.wait_counts(bound=2, namespace=owner)
    assert [len(dra.given_to(pod)) for pod in bound] == [2, 2]
    cluster.wait_counts(bound=0, waiting=2)


@pytest.mark.parametrize(
    "key", [f"requests.{GPU}", f"{devices.DRIVER}.deviceclass.resource.k8s.io/devices"]
)
def test_a_quota_counts_devices(cluster, dra, start_orslot, key):
    dra.add_node("n1", devices.gpus(4))
    cluster.add_quota({key: "2"})
    start_orslot()

    cluster.create(workloads.job(objects.pod("work", ONE_GPU), parallelism=4))

    first, _ = cluster.wait_counts(bound=2, waiting=2)
    assert "over ResourceQuota" in cluster.wait_reason(cluster.waiting()[0], "Capacity")
    cluster.api.patch(first, {"metadata": {"finalizers": None}})
    cluster.delete(first)
    wait_until(lambda: len(cluster.bound()) == 2, "the next to start")


def test_only_the_newest_untainted_devices_are_given(cluster, dra, start_orslot):
    dra.add_node("n1", devices.gpus(3))
    tainted = devices.gpu("gpu-1", taints=[{"key": "example.com/hot", "effect": "NoSchedule"}])
    newest = cluster.create(devices.resource_slice("n1", [devices.gpu("gpu-0"), tainted], 2))
    start_orslot()
    cluster.wait_bound(cluster.submit("first", ONE_GPU))
    cluster.wait_reason(second := cluster.submit("second", ONE_GPU), "Capacity")

    cluster.api.patch(newest, {"spec": {"devices": devices.gpus(2)}})

    assert dra.names_given_to(cluster.wait_bound(second)) == ["gpu-1"]


def test_on_shared_cards_each_container_sees_only_its_own(cluster, start_orslot):
    cluster.add_node("shared", shared_gpus=2, taints=[GPU_TAINT])
    cluster.create(objects.make("RuntimeClass", "nvidia", handler="nvidia"))
    start_orslot({"sharedGpuRuntimeClass": "nvidia"})
    greedy = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    spec = {
        "containers": [objects.container(name, env=greedy) for name in ("main", "side")],
        "initContainers": [objects.container("init")],
        "tolerations": [{"key": GPU, "operator": "Exists"}],
    }

    half = cluster.wait_bound(cluster.submit("half", [shape("half", {GPU: 0.5})], **spec))
    none = cluster.wait_bound(cluster.submit("none", [shape("cpu", {"cpu": 1})], **spec))

    assert [pod["spec"].get("runtimeClassName") for pod in (half, none)] == ["nvidia", None]
    assert [env_of(pod)["NVIDIA_VISIBLE_DEVICES"] for pod in (half, none)] == ["0", "void"]
    for pod in (half, none):
        for other in (pod["spec"]["containers"][1], *pod["spec"]["initContainers"]):
            assert other["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
