"""The kubelet ends a pod whose time is up."""

from deploy.local.objects import shape
from tests.node.tenant import reporter

SAVES_WHEN_TOLD = "trap 'sleep 3; echo saved; exit 1' TERM; sleep infinity & wait"


def test_the_container_gets_its_grace_period_and_its_logs_stay(tenant):
    limit = {"orslot.io/time-limit": "60s"}
    tenant.create(reporter("job", [shape("cpu", {"cpu": 1})], SAVES_WHEN_TOLD, annotations=limit))
    tenant.wait_phase("job", "Running")

    (pod,) = tenant.wait_phase("job", "Failed")

    assert pod["status"]["reason"] == "DeadlineExceeded"
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 1
    assert tenant.printed(pod).endswith("saved")
