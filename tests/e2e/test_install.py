"""The chart and the plain manifests, installed in a control plane that has nothing else."""

import itertools
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from deploy.local import REPOSITORY, binaries, kubelet, manifests, objects
from deploy.local.api import ApiError
from deploy.local.control_plane import ControlPlane
from deploy.local.manifests import CHART, NAMESPACE
from deploy.local.objects import GPU, is_gated, name_of, shape
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.local_pod import LocalPod, LocalService
from tests.e2e.harness.main_job import run_main_job


@pytest.fixture
def cluster(tmp_path):
    with ControlPlane(tmp_path) as plane:
        namespace = objects.make("Namespace", NAMESPACE)
        namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
        plane.api.create(namespace)
        yield Cluster(plane)


@pytest.fixture
def start_replicas(cluster, tmp_path):
    """Runs the installed Deployment's pods behind its Service."""

    def start():
        def created():
            pods = cluster.pods(NAMESPACE)
            return pods if len(pods) == 2 else None

        replicas = [LocalPod(cluster.plane, pod, tmp_path) for pod in wait_until(created)]
        for replica in replicas:
            cleanup.callback(replica.kill)
        service = cluster.api.get("Service", "orslot", NAMESPACE)
        cleanup.callback(LocalService(service, "webhook", replicas).close)
        wait_until(lambda: all(replica.passes_probes() for replica in replicas), "the probes")
        wait_until(lambda: any(replica.is_leader() for replica in replicas), "a leader")
        return replicas

    with ExitStack() as cleanup:
        yield start


def succeed(result):
    assert result.returncode == 0, result.stderr


def helm(cluster, *arguments):
    succeed(cluster.plane.run_client(binaries.find("helm"), "--namespace", NAMESPACE, *arguments))


def test_the_chart_installs_runs_upgrades_and_uninstalls(cluster, start_replicas, tmp_path):
    helm(cluster, "install", "orslot", CHART, "--set", "networkPolicy.enabled=true")
    replicas = start_replicas()
    run_main_job(cluster)
    for replica in replicas:
        for process in replica.containers.values():
            assert "forbidden" not in process.log.read_text().lower()

    certificate = cluster.api.get("Secret", "orslot-tls", NAMESPACE)["data"]
    helm(cluster, "upgrade", "orslot", CHART, "--set", "webhook.timeoutSeconds=20")
    assert cluster.api.get("Secret", "orslot-tls", NAMESPACE)["data"] == certificate
    assert is_gated(cluster.submit("after-upgrade", [shape("gpu", {GPU: 1})]))

    for replica in replicas:
        replica.kill()
    with ThreadPoolExecutor() as pool:
        uninstall = pool.submit(helm, cluster, "uninstall", "orslot", "--timeout=60s")
        (pod,) = wait_until(lambda: cluster.pods(NAMESPACE, "job-name=orslot-ungate"))
        wait_until(lambda: run_ungate(cluster, pod, tmp_path) == 0, "the Job to succeed")
        kubelet.end(cluster.api, pod)
        uninstall.result()

    assert len(cluster.pods()) == 13
    assert not any(map(is_gated, cluster.pods()))
    for kind in ("ClusterRole", "ClusterRoleBinding", "MutatingWebhookConfiguration"):
        assert cluster.api.list(kind, labels="app.kubernetes.io/name=orslot") == []


def run_ungate(cluster, pod, tmp_path):
    """One attempt of the uninstall Job, whose restart policy is OnFailure."""
    folder = tmp_path / f"attempt-{time.monotonic_ns()}"
    folder.mkdir()
    process = LocalPod(cluster.plane, pod, folder).containers["ungate"]
    wait_until(lambda: process.exit_status is not None)
    return process.exit_status


def test_the_plain_manifests_run_the_main_job(cluster, start_replicas):
    succeed(cluster.plane.kubectl("apply", "-f", manifests.CRDS, "-f", manifests.MANIFESTS))
    succeed(cluster.plane.run_client(REPOSITORY / "deploy/manifests/certify.sh"))
    start_replicas()

    run_main_job(cluster)


def test_the_survivor_takes_over_from_a_killed_leader_under_load(cluster, start_replicas):
    helm(cluster, "install", "orslot", CHART, "--set-json", f'config.prices={{"{GPU}": 3600}}')
    replicas = start_replicas()
    # Only orslot counts these cards, so nothing else would stop one from being given twice.
    cluster.add_nodes(2, shared_gpus=4)
    allocation = cluster.create(objects.allocation(cluster.namespace, initial=100_000))
    half = [shape("half", {GPU: 0.5})]  # Costs half a credit a second.
    first_seen, ended_at, accepted, findings = {}, {}, [], []
    stop = threading.Event()

    def churn():
        for number in itertools.count():
            with suppress(ApiError):  # A call can be under way as the leader dies.
                if len(accepted) - len(ended_at) < 40:
                    accepted.append(cluster.submit(f"pod-{number}", half))
            bound = cluster.bound()
            findings.extend(cluster.overbooked())
            for pod in bound:
                if name_of(pod) not in first_seen:
                    first_seen[name_of(pod)] = time.monotonic()
                    kubelet.run(cluster.api, pod)
            if len(bound) == 16:
                end(min(bound, key=lambda pod: first_seen[name_of(pod)]))
            if stop.wait(0.1):
                return

    def end(pod):
        cluster.end(pod)
        ended_at[name_of(pod)] = time.monotonic()

    with ThreadPoolExecutor() as pool:
        load = pool.submit(churn)
        try:
            wait_until(lambda: len(ended_at) >= 5, "pods to come and go")
            (leader,) = wait_until(lambda: [r for r in replicas if r.is_leader()])
            leader.kill()
            killed = time.monotonic()
            during = wait_until(lambda: try_submit(cluster, "during", half), timeout=3)
            assert is_gated(during)
            wait_until(lambda: max(first_seen.copy().values()) > killed + 3, "binds", timeout=20)
            resumed = len(ended_at)
            wait_until(lambda: len(ended_at) >= resumed + 5, "more pods to come and go")
        finally:
            stop.set()
            load.result()

    assert findings == []
    for pod in cluster.waiting():
        cluster.delete(pod)
    (survivor,) = [replica for replica in replicas if replica is not leader]
    survivor.containers["orslot"].send(signal.SIGTERM)  # A graceful stop saves the balance.
    wait_until(lambda: survivor.containers["orslot"].exit_status == 0)
    stopped = time.monotonic()
    status = cluster.api.refresh(allocation)["status"]
    held = sum(ended_at.get(name, stopped) - start for name, start in first_seen.items())
    # Kubernetes gives a pod's times in whole seconds.
    assert status["used"] == pytest.approx(held / 2, abs=len(first_seen) / 2)
    assert status["balance"] == pytest.approx(100_000 - status["used"], abs=0.01)


def try_submit(cluster, name, request):
    with suppress(ApiError):
        return cluster.submit(name, request)
