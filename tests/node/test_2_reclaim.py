"""A reclaim, with the kubelet's own signal and the container's own exit code."""

from deploy.local import objects, workloads
from deploy.local.objects import GPU, condition, shape, uid_of
from tests.node.cluster import wait
from tests.node.tenant import Tenant, reporter

BOTH_GPUS = [shape("gpus", {GPU: 2})]
UNTIL_TOLD = "trap 'exit 143' TERM; sleep infinity & wait"
FAILS_ON_ANY_ERROR = {
    "rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}]
}


def test_a_job_with_a_failure_policy_outlives_a_reclaim(cluster, tenant, gpus):
    owner = Tenant(cluster, f"{tenant.namespace}-owner")
    allocation = cluster.api.create(objects.allocation(owner.namespace, guaranteed={GPU: 2}))
    guest = reporter("guest", BOTH_GPUS, UNTIL_TOLD)
    job = tenant.create(workloads.job(guest, backoffLimit=0, podFailurePolicy=FAILS_ON_ANY_ERROR))
    (victim,) = tenant.wait_phase("guest", "Running")
    tenant.report(victim)
    # The finalizer keeps the victim's last status there to read.
    cluster.api.patch(
        victim,
        {"metadata": {"finalizers": [*victim["metadata"]["finalizers"], "test.orslot.io/keep"]}},
    )

    owner.create(reporter("own", BOTH_GPUS))

    owner.wait_phase("own", "Succeeded")
    stopped = cluster.api.refresh(victim)
    assert stopped["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 143
    cluster.api.patch(stopped, {"metadata": {"finalizers": None}})
    (successor,) = wait(lambda: tenant.pods("guest", "Running"), "the Job's next pod to run")
    assert uid_of(successor) != uid_of(victim)
    job = cluster.api.refresh(job)
    assert not condition(job, "Failed")
    assert "failed" not in job["status"]
    cluster.api.delete(allocation)
    owner.clear()
