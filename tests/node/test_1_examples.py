"""The guide's install, the README's pod, and the files of deploy/examples."""

import re

import pytest
import yaml

from deploy.local import REPOSITORY, objects, workloads
from deploy.local.objects import GPU, SHARED_GPUS, condition, shape_of
from tests import manual
from tests.node.cluster import wait
from tests.node.device_plugin import CARDS
from tests.node.tenant import REPORT, Tenant, container, reporter

EXAMPLES = REPOSITORY / "deploy/examples"


def test_both_replicas_are_ready_and_run_the_image_that_was_built(cluster):
    image = "docker://registry.example.com/orslot:0.1.0"
    digest = cluster.shell(f"skopeo inspect --format '{{{{.Digest}}}}' {image}").strip()

    assert len(cluster.replicas()) == 2
    for pod in cluster.replicas():
        assert condition(pod, "Ready")["status"] == "True"
        assert pod["spec"]["priority"] == 1_000_000_000
        images = {c["name"]: c["imageID"] for c in pod["status"]["containerStatuses"]}
        assert images["orslot"].endswith(digest)


# This comes before any use of `gpus`, since a node with a device plugin shares no cards.
def test_the_shared_gpu_example_gets_one_card_four_times(cluster, tenant):
    cluster.edit_node({"metadata": {"labels": {SHARED_GPUS: "2"}}})
    try:
        tenant.apply(EXAMPLES / "shared-gpu.yaml")
        pods = tenant.wait_phase("inference", "Running", 4)

        (line,) = {tenant.printed(pod) for pod in pods}
        assert re.fullmatch("serving on card [01]", line)
    finally:
        cluster.edit_node({"metadata": {"labels": {SHARED_GPUS: None}}})


def test_the_readmes_pod_gets_a_gpu_on_a_tainted_node(cluster, tenant, gpus):
    taint = {"key": GPU, "value": "present", "effect": "NoSchedule"}
    cluster.edit_node({"spec": {"taints": [taint]}})
    try:
        tenant.create(yaml.safe_load(manual.first_block("README.md", "orslot", "yaml")))

        (pod,) = tenant.wait_phase("render", "Succeeded")
        assert tenant.printed(pod) == "I got gpu"
    finally:
        cluster.edit_node({"spec": {"taints": None}})


def test_the_pod_example_takes_cores_when_the_gpus_are_busy(tenant, gpus):
    tenant.hold("busy", {GPU: 2})

    tenant.apply(EXAMPLES / "pod.yaml")

    (pod,) = tenant.wait_phase("gpu-or-cpu", "Succeeded")
    assert tenant.printed(pod) == "running in the shape cpu"


def test_the_job_example_gets_its_env_and_pays_the_allocation_example(cluster, gpus):
    tenant = Tenant(cluster, "team-a")
    tenant.apply(EXAMPLES / "allocation.yaml")
    wait(tenant.balance, "the balance")

    tenant.apply(EXAMPLES / "job.yaml")

    pods = tenant.wait_phase("train", "Succeeded", 2)
    assert list(map(tenant.printed, pods)) == 2 * ["training on a100 in batches of 256"]
    wait(lambda: tenant.balance()["reserved"] == 0, "the estimates to come back")
    assert tenant.balance()["balance"] == pytest.approx(100, abs=2)


def test_the_workers_example_starts_in_a_mix_of_shapes(tenant, gpus):
    tenant.apply(EXAMPLES / "workers.yaml")

    pods = tenant.wait_phase("workers", "Succeeded", 3)
    assert sorted(map(shape_of, pods)) == ["cpu", "gpu", "gpu"]
    assert list(map(tenant.printed, pods)) == [
        f"worker {index} has the shape {shape_of(pod)}" for index, pod in enumerate(pods)
    ]


def test_the_worker_count_example_is_resized_and_tells_its_containers(tenant, gpus):
    tenant.hold("busy", {GPU: 1})

    tenant.apply(EXAMPLES / "worker-count.yaml")

    pods = tenant.wait_phase("worker-count", "Succeeded", 6)
    assert list(map(tenant.printed, pods)) == [f"worker {i} of 6 got cpu" for i in range(6)]


def test_a_shape_becomes_the_containers_limits_and_card(tenant, gpus):
    tenant.create(reporter("gpu", [objects.shape("gpu", {"cpu": 8, "memory": "1Gi", GPU: 2})]))

    (pod,) = tenant.wait_phase("gpu", "Succeeded")
    assert tenant.report(pod) == {
        "shape": "gpu",
        "cards": ",".join(CARDS),
        "cpu.max": "800000 100000",
        "memory.max": str(2**30),
    }


def test_a_plain_job_is_left_to_the_default_scheduler(tenant, gpus):
    plain = objects.pod("plain", containers=[container(REPORT, **{GPU: "1"})])

    tenant.create(workloads.job(plain))

    (pod,) = tenant.wait_phase("plain", "Succeeded")
    assert pod["spec"]["schedulerName"] == "default-scheduler"
    assert GPU in [toleration["key"] for toleration in pod["spec"]["tolerations"]]
    assert tenant.report(pod)["cards"] in CARDS
