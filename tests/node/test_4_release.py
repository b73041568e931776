"""The manual's upgrade and uninstall. Nothing can come after these."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from deploy.local import workloads
from deploy.local.manifests import NAMESPACE
from deploy.local.objects import condition, is_gated, shape, uid_of
from tests import manual
from tests.node.cluster import wait
from tests.node.registry import push_shell_image
from tests.node.tenant import STAY, reporter

NEXT_IMAGE = "registry.example.com/orslot:next"
# The node has room for one.
LARGE = [shape("large", {"cpu": 12})]


def upgrade_with(options):
    """A later --set wins over the guide's."""
    return f"{manual.first_block('docs/administrators.md', 'Upgrade').rstrip()} {options}"


def test_a_kube_scheduler_that_cannot_start_replaces_no_good_replica(cluster):
    good = set(map(uid_of, cluster.replicas()))
    # It lives for long enough to be counted as ready, were there no probe.
    push_shell_image("kube-scheduler:broken", {"kube-scheduler": "sleep 15; exit 1"})

    cluster.shell(upgrade_with("--wait=hookOnly --set image.tag=,kubeScheduler.image.tag=broken"))

    def crashed():
        (new,) = [pod for pod in cluster.replicas() if uid_of(pod) not in good] or [{}]
        scheduler, orslot = new["status"]["containerStatuses"]
        return new if orslot["ready"] and scheduler["restartCount"] else None

    try:
        new = wait(crashed, "kube-scheduler to crash beside a ready orslot")
        assert condition(new, "Ready")["status"] == "False"
        assert good < set(map(uid_of, cluster.replicas()))
    finally:
        cluster.shell(f"helm rollback orslot --namespace {NAMESPACE} --wait")


def test_an_upgrade_answers_every_webhook_call_and_keeps_the_queue(cluster, tenant):
    blocker = tenant.hold("blocker", {"cpu": 12})
    tenant.create(reporter("patient", LARGE))
    tenant.wait_queued("patient")
    earlier = set(map(uid_of, cluster.replicas()))
    cluster.shell(f"skopeo copy oci-archive:build/orslot-image.tar docker://{NEXT_IMAGE}")

    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(cluster.shell, upgrade_with(""))

        def answered_to_the_end():
            answers.append(is_gated(tenant.create(reporter("probe", LARGE), dry_run=True)))
            pods = cluster.api.list("Pod", NAMESPACE)
            return upgrade.done() and (upgrade.exception() or not earlier & set(map(uid_of, pods)))

        answers = []
        wait(answered_to_the_end, "the earlier replicas to go", timeout=600)
        upgrade.result()

    assert len(answers) > 10 and all(answers)
    images = [pod["spec"]["containers"][0]["image"] for pod in cluster.replicas()]
    assert images == 2 * [NEXT_IMAGE]
    cluster.delete_gracefully(blocker)
    (pod,) = tenant.wait_phase("patient", "Succeeded")
    assert tenant.report(pod)["shape"] == "large"


def test_the_uninstall_fails_no_job_and_leaves_nothing_waiting(cluster, tenant):
    tenant.add_balance()
    work = reporter("work", LARGE, then=STAY)
    job = tenant.create(workloads.job(work, parallelism=3, completions=3, backoffLimit=0))
    (running,) = tenant.wait_phase("work", "Running")
    tenant.wait_queued("work", 2)
    cluster.leader()
    began = datetime.now(UTC)

    cluster.shell(manual.first_block("docs/operating.md", "Uninstall"))

    # The waiting pods are made again, and the default scheduler finds room for their template.
    pods = tenant.wait_phase("work", "Running", 3)
    assert uid_of(running) in map(uid_of, pods)
    assert "SchedulingGated" not in cluster.shell("kubectl get pods --all-namespaces")
    status = cluster.api.refresh(job)["status"]
    assert "failed" not in status and not status.get("conditions")

    wait(lambda: not cluster.api.list("Pod", NAMESPACE), "orslot's pods to go")
    assert cluster.api.list("Lease", NAMESPACE) == []
    for kind in ("ClusterRole", "MutatingWebhookConfiguration", "PriorityClass"):
        assert cluster.api.list(kind, labels="app.kubernetes.io/name=orslot") == []
    balance = tenant.balance()
    saved = datetime.fromisoformat(balance["asOf"])
    started = running["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
    ran = (saved - datetime.fromisoformat(started)).total_seconds()
    assert saved > began
    assert abs(balance["used"] * 3600 / 12 - ran) < 3
