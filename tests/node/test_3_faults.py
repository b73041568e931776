"""A leader that is killed, and a kubelet that restarts, each with a running and a waiting pod."""

import pytest

from deploy.local.objects import GPU, condition, name_of, shape, uid_of
from tests.node.cluster import wait
from tests.node.device_plugin import CARDS
from tests.node.machine import in_guest
from tests.node.tenant import STAY, reporter

BOTH_CARDS = [shape("both", {"cpu": 1, GPU: 2})]


@pytest.fixture
def running(tenant, gpus):
    """A pod that has both cards and pays for them. The pod `next` waits for them."""
    tenant.add_balance()
    tenant.create(reporter("first", BOTH_CARDS, then=STAY))
    (pod,) = tenant.wait_phase("first", "Running")
    tenant.create(reporter("next", BOTH_CARDS))
    tenant.wait_queued("next")
    return pod


def status_of(pod, container):
    return next(s for s in pod["status"]["containerStatuses"] if s["name"] == container)


def assert_undisturbed_then_hand_over(tenant, running):
    used = tenant.balance()["used"]
    wait(lambda: tenant.balance()["used"] > used, "the running pod to be charged further")
    now = tenant.api.refresh(running)
    assert status_of(now, "main")["state"] == status_of(running, "main")["state"]
    tenant.wait_queued("next")

    tenant.cluster.delete_gracefully(running)

    (pod,) = tenant.wait_phase("next", "Succeeded")
    assert tenant.report(pod)["cards"] == ",".join(CARDS)


def wait_until_replicas_are_ready(cluster):
    def ready():
        return [condition(pod, "Ready")["status"] for pod in cluster.replicas()] == 2 * ["True"]

    wait(ready, "both replicas to be ready")


def test_scheduling_goes_on_after_the_leader_is_killed(cluster, tenant, running):
    leader = cluster.leader()
    before = status_of(leader, "orslot")
    cgroup = f"kubepods/burstable/pod{uid_of(leader)}/{before['containerID'].split('//')[1]}"

    in_guest(f"kill -9 $(cat /sys/fs/cgroup/{cgroup}/cgroup.procs)")

    def restarted():
        status = status_of(cluster.api.refresh(leader), "orslot")
        return status["restartCount"] > before["restartCount"]

    wait(restarted, f"{name_of(leader)} to restart")
    assert_undisturbed_then_hand_over(tenant, running)
    wait_until_replicas_are_ready(cluster)


def test_a_kubelets_restart_loses_no_pod_and_no_charge(cluster, tenant, gpus, running):
    def cards():
        return cluster.node()["status"]["allocatable"][GPU]

    in_guest("kill $(cat /run/kubelet.pid)")

    wait(lambda: cards() == "0", "the new kubelet to report that it has no device plugin")
    gpus.register()
    wait(lambda: cards() == str(len(CARDS)), "the GPUs to come back")
    wait_until_replicas_are_ready(cluster)
    assert_undisturbed_then_hand_over(tenant, running)
