"""Quotas, LimitRanges and limits, as Kubernetes itself applies them."""

import re

import pytest

from deploy.local import objects, workloads
from deploy.local.api import ApiError
from deploy.local.audit import quantity
from deploy.local.objects import GPU, container, requests_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU

BOTH = shape("both", {"cpu": 1, "memory": "1Gi"})
NO_MEMORY, NO_CPU = shape("lacking", {"cpu": 1}), shape("lacking", {"memory": "1Gi"})


def add_range(cluster, **limit):
    cluster.create(objects.make("LimitRange", "bounds", spec={"limits": [limit]}))


def limited(**limits):
    return [container("main") | {"resources": {"limits": limits}}]


def bound_or_objection(cluster, pod):
    """The pod once it is bound, or else why it was refused or waits."""
    try:
        cluster.create(pod)
    except ApiError as error:
        assert "denied the request" in error.message, f"the refusal is not orslot's: {error}"
        return error.message

    def outcome():
        now = cluster.pod(objects.name_of(pod))
        return now if objects.node_of(now) else (objects.why_waiting(now) or {}).get("message")

    return wait_until(outcome, "the pod to be bound or to wait")


@pytest.mark.parametrize(
    ("counted", "lacking"),
    [("requests.memory", NO_MEMORY), ("memory", NO_MEMORY), ("cpu", NO_CPU)],
)
def test_a_shape_without_what_a_quota_counts_is_not_chosen(cluster, start_orslot, counted, lacking):
    cluster.add_node("n1", cpu=1, memory="1Gi")
    cluster.add_quota({counted: "100Gi"})
    start_orslot()

    first = cluster.wait_bound(cluster.submit("at-once", [lacking, BOTH]))
    cluster.wait_reason(cluster.submit("later", [lacking, BOTH]), "Capacity")
    cluster.end(first)

    assert shape_of(first) == shape_of(cluster.wait_bound("later")) == "both"


@pytest.mark.parametrize("counted", ["requests.memory", "limits.memory", "limits.cpu"])
def test_with_no_other_shape_the_message_names_the_quota(cluster, start_orslot, counted):
    cluster.add_node("n1")
    cluster.add_quota({counted: "100Gi"})
    start_orslot()
    pod = objects.pod("work", [NO_MEMORY])

    assert "allowance" in cluster.objection_to(pod)
    try:
        said = cluster.warnings_for(workloads.job(pod))
    except ApiError as error:
        said = error.message
    assert "ResourceQuota allowance" in said


@pytest.mark.parametrize("source", ["container", "LimitRange", "scope"])
def test_a_shape_need_not_name_what_the_quota_finds_or_ignores(cluster, start_orslot, source):
    cluster.add_node("n1")
    scopes = ["Terminating"] if source == "scope" else []
    cluster.add_quota({"requests.memory": "100Gi", "limits.memory": "100Gi"}, scopes=scopes)
    if source == "LimitRange":
        add_range(cluster, type="Container", default={"memory": "1Gi"})
    start_orslot()
    own = {"containers": limited(memory="1Gi")} if source == "container" else {}

    cluster.create(workloads.job(objects.pod("work", [NO_MEMORY, BOTH], **own)))

    assert shape_of(cluster.one_bound()) == "lacking"


@pytest.mark.parametrize("hard", ["0", "1"])
@pytest.mark.parametrize(("counted", "chosen"), [("limits", "gpu"), ("requests", "cpu")])
def test_only_a_quota_on_requests_counts_gpus(cluster, start_orslot, counted, chosen, hard):
    cluster.add_node("cpu-node")
    cluster.add_node("gpu-node", gpus=2)
    cluster.add_quota({f"{counted}.{GPU}": hard})
    start_orslot()
    request = [shape("gpu", {GPU: 2}), shape("cpu", {"cpu": 1})]

    cluster.create(workloads.job(objects.pod("work", request)))

    assert shape_of(cluster.one_bound()) == chosen


@pytest.mark.parametrize("field", ["max", "default"])
@pytest.mark.parametrize("request_", [GPU_OR_CPU[1:], GPU_OR_CPU], ids=["cpu", "gpu or cpu"])
def test_a_limit_ranges_gpus_do_not_go_to_a_cpu_shape(cluster, start_orslot, field, request_):
    """A `max` is also the default, which admission gives to each container without a GPU."""
    cluster.add_node("n1", gpus=2, taints=[])
    cluster.submit("holder", requests={GPU: 2}, nodeName="n1")
    add_range(cluster, type="Container", **{field: {GPU: "2"}})
    start_orslot()

    outcome = bound_or_objection(cluster, objects.pod("work", request_))

    if isinstance(outcome, str):
        assert "LimitRange bounds" in outcome
    else:
        assert (shape_of(outcome), requests_of(outcome).get(GPU, "0")) == ("cpu", "0")


def test_a_limit_range_does_not_open_the_gpu_nodes_to_a_cpu_shape(cluster, start_orslot):
    """ExtendedResourceToleration tolerates the taint even for a request of zero GPUs."""
    cluster.add_node("gpu-node", gpus=2)
    add_range(cluster, type="Container", max={GPU: "2"})
    start_orslot()

    outcome = bound_or_objection(cluster, objects.pod("work", GPU_OR_CPU[1:]))

    assert isinstance(outcome, str) and re.search("LimitRange bounds|taint", outcome), outcome


def test_a_limit_ranges_gpus_do_not_go_to_a_share_of_a_card(cluster, start_orslot):
    cluster.add_node("n1", shared_gpus=1)
    add_range(cluster, type="Container", max={GPU: "2"})
    start_orslot()

    outcome = bound_or_objection(cluster, objects.pod("work", [shape("half", {GPU: 0.5})]))

    if isinstance(outcome, str):
        assert "LimitRange bounds" in outcome
    else:
        assert requests_of(outcome).get(GPU, "0") == "0"


@pytest.mark.parametrize(
    ("resources", "request_", "right"),
    [
        ({"limits": {"memory": "4Gi"}}, GPU_OR_CPU, "gpu"),
        ({"limits": {"memory": "4Gi"}}, [BOTH], "both"),
        ({"limits": {"memory": "4Gi"}}, [shape("over", {"memory": "8Gi"}), BOTH], "both"),
        ({"limits": {"memory": "4Gi"}}, [shape("over", {"memory": "8Gi"})], None),
        ({"requests": {"cpu": "2"}}, [shape("over", {"cpu": 4}), BOTH], "both"),
    ],
    ids=["other resources", "within", "one within", "over", "requests"],
)
@pytest.mark.parametrize("own", [{}, {"cpu": "100m"}], ids=["no requests", "a request"])
def test_pod_level_resources_give_the_right_shape_or_the_cause(
    cluster, start_orslot, resources, request_, right, own
):
    cluster.add_node("n1", gpus=1, taints=[])
    probe = cluster.create(objects.pod("probe", resources=resources), dry_run=True)
    if "resources" not in probe["spec"]:
        pytest.skip("this release of Kubernetes has no pod-level resources")
    start_orslot()
    pod = objects.pod("work", request_, requests=own, resources=resources)

    outcome = bound_or_objection(cluster, pod)

    if isinstance(outcome, str):
        assert re.search(r"spec\.resources|pod-level", outcome)
    else:
        assert shape_of(outcome) == right


@pytest.mark.usefixtures("later_release")
@pytest.mark.parametrize(
    ("resources", "own"),
    [({"requests": {"memory": "1Gi"}}, {}), ({"limits": {"memory": "1Gi"}}, {"cpu": "1"})],
    ids=["a request", "limits"],
)
def test_what_later_releases_fill_in_keeps_no_shape_away(cluster, start_orslot, resources, own):
    for name, cores in [("large", 8), ("small", 2)]:
        cluster.add_node(name, cpu=cores)
        cluster.submit(name, requests={"cpu": cores}, nodeName=name)
    start_orslot()
    small = shape("small", {"cpu": 2}, nodeSelector={"kubernetes.io/hostname": "small"})
    request = [small, shape("large", {"cpu": 8})]
    pod = objects.pod("work", request, containers=limited(**own), resources=resources)
    cluster.create(workloads.job(pod))
    assert cluster.one_waiting()["spec"]["resources"]["requests"]["cpu"]

    cluster.end("large")

    wait_until(lambda: "large" in map(shape_of, cluster.bound(labels="app=work")), "that shape")


@pytest.mark.parametrize("wrap", [lambda pod: pod, workloads.job], ids=["Pod", "Job"])
@pytest.mark.parametrize("cpu_limit", [{}, {"cpu": "1"}], ids=["Burstable", "Guaranteed"])
def test_a_waiting_pod_starts_though_its_memory_limit_must_shrink(
    cluster, start_orslot, wrap, cpu_limit
):
    """Kubernetes 1.33 refuses such a resize."""
    cluster.add_node("n1", memory="8Gi")
    for name in ("holder-1", "holder-2"):
        cluster.submit(name, requests={"memory": "4Gi"}, nodeName="n1")
    start_orslot()
    request = [shape("large", {"memory": "8Gi"}), shape("small", {"memory": "2Gi"})]
    own = limited(memory="1Gi", **cpu_limit)
    cluster.create(wrap(objects.pod("work", request, containers=own, labels={"app": "work"})))
    cluster.one_waiting()

    cluster.end("holder-1")

    pod = cluster.one_bound()
    assert (shape_of(pod), requests_of(pod)["memory"]) == ("small", "2Gi")
    assert quantity(pod["spec"]["containers"][0]["resources"]["limits"]["memory"]) >= 2**31
