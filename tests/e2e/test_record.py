"""`orslot record` on a cluster without orslot, and what `simulate` makes of its files."""

import json
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from deploy.local import REPOSITORY, kubelet, nodes, objects, workloads
from deploy.local.control_plane import ControlPlane
from deploy.local.objects import GPU, GPU_TAINT
from deploy.local.waiting import wait_until
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.terminal import Terminal


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("bare")) as plane:
        plane.api.create(objects.node("gpu", cpu=8, gpus=1, taints=[GPU_TAINT]))
        plane.api.create(objects.node("cpu", cpu=32))
        nodes.wait_until_open(plane.api)
        yield plane


def user_with(plane, name, verbs):
    rules = [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": verbs}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]
    plane.api.create(objects.make("ServiceAccount", name, "default"))
    plane.api.create(objects.make("ClusterRole", name, rules=rules))
    plane.api.create(objects.make("ClusterRoleBinding", name, roleRef=role, subjects=subjects))
    user = plane.as_service_account("default", name)
    review = {"spec": {"resourceAttributes": {"verb": "list", "resource": "pods"}}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    wait_until(lambda: user.request("POST", path, review)["status"]["allowed"], "the role")
    return user


def run_for_an_hour(api, name):
    pod = objects.pod(name, namespace="default", requests={"cpu": 8, GPU: 1}, nodeName="gpu")
    pod["metadata"]["labels"] = {"scheduling.x-k8s.io/pod-group": "not-recorded"}
    pod["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
    pod = kubelet.run(api, api.create(pod))
    (status,) = pod["status"]["containerStatuses"]
    status["state"]["running"]["startedAt"] = f"{datetime.now(UTC) - timedelta(hours=1):%FT%TZ}"
    return api.patch(pod, {"status": {"containerStatuses": [status]}}, "status")


def test_a_recording_needs_only_list_and_watch_and_shows_what_profiles_would_save(bare, tmp_path):
    terminal = Terminal(tmp_path, user_with(bare, "recorder", ["list", "watch"]))
    earlier = kubelet.end(bare.api, run_for_an_hour(bare.api, "train"))
    recorder = terminal.start("record")
    assert "Recording" in recorder.stderr.readline()
    bare.api.delete(earlier)
    bare.api.delete(run_for_an_hour(bare.api, "train"))
    run_for_an_hour(bare.api, "unfinished")
    bare.api.create(objects.pod("pending", namespace="default", requests={"cpu": 99}))
    # A second recording has seen all of that by the time that it ends, and so has the first.
    terminal.run("record", "--duration", "1s", "--cluster", "c", "--workload", "w")
    recorder.send_signal(signal.SIGINT)
    said, _ = recorder.communicate(timeout=30)

    assert recorder.returncode == 0
    assert (
        "2 nodes to cluster.json, and 3 jobs" in said
        and "end now: 1" in said
        and "left out: 1" in said
    )
    lines = (terminal.home / "workload.jsonl").read_text()
    assert "hunter2" not in lines
    assert [round(json.loads(line)["runTime"] / 60) for line in lines.splitlines()] == [60] * 3
    files = ["--cluster", "cluster.json", "--workload", "workload.jsonl"]
    (plain,) = terminal.json("simulate", *files)["runs"]
    assert plain["finished"] == 3 and plain["wait"]["worst"] == pytest.approx(7200, abs=60)
    shaped, baseline = terminal.json(
        "simulate", *files, "--profiles", REPOSITORY / "deploy/examples/profile.yaml"
    )["runs"]
    assert (shaped["shapes"], shaped["wait"]["worst"]) == ({"gpu": 1, "cpu": 2}, 0)
    assert baseline["wait"] == plain["wait"]
    profile = yaml.safe_load((REPOSITORY / "deploy/examples/profile.yaml").read_text())
    profile["spec"]["request"][1]["speed"] = 0.8
    (terminal.home / "speeds.json").write_text(json.dumps(profile))
    slower, _ = terminal.json("simulate", *files, "--profiles", "speeds.json")["runs"]
    assert slower["shapes"] == {"gpu": 1, "cpu": 2}
    assert slower["completion"]["worst"] == pytest.approx(3600 / 0.8, abs=60)
    assert "would be overwritten" in terminal.failure("record")


def test_as_recorded_has_the_time_that_jobs_were_suspended_and_groups_stay_groups(bare, tmp_path):
    api = bare.api
    api.create(objects.make("Namespace", "queued"))
    wait_until(lambda: api.list("ServiceAccount", "queued"), "the default account")
    terminal = Terminal(tmp_path, api)

    def suspended(name, pods):
        pod = objects.pod(name, namespace="queued", requests={"cpu": 12}, nodeName="cpu")
        return api.create(workloads.job(pod, parallelism=pods, suspend=True))

    def admit(job, pods, after):
        """Returns how long it has waited, once it has run for a second or two."""
        created = datetime.fromisoformat(job["metadata"]["creationTimestamp"]).timestamp()
        wait_until(lambda: time.time() > created + after)
        api.patch(job, {"spec": {"suspend": False}})
        selector = f"app={objects.name_of(job)}"
        wait_until(lambda: len(api.list("Pod", "queued", selector)) == pods, "its pods")
        running = [kubelet.run(api, pod) for pod in api.list("Pod", "queued", selector)]
        started = time.time()
        wait_until(lambda: time.time() > started + 1)
        for pod in running:
            kubelet.end(api, pod)
        return started - created

    lone, pair = suspended("lone", 1), suspended("pair", 2)
    waits = [admit(lone, 1, after=2)]  # Before the recording begins.
    recorder = terminal.start("record")
    assert "Recording" in recorder.stderr.readline()
    waits += [admit(pair, 2, after=6)] * 2
    terminal.run("record", "--duration", "1s", "--cluster", "c", "--workload", "w")
    recorder.send_signal(signal.SIGINT)
    assert "Groups that start together: 1" in recorder.communicate(timeout=30)[0]
    api.request("DELETE", "/api/v1/namespaces/queued/pods")

    workload = terminal.home / "workload.jsonl"
    workload.write_text("".join(it for it in workload.open() if '"namespace":"queued"' in it))
    files = ["--cluster", "cluster.json", "--workload", "workload.jsonl"]
    recorded = terminal.json("simulate", *files)["asRecorded"]["wait"]
    assert recorded["worst"] == pytest.approx(max(waits), abs=1.5)
    assert recorded["mean"] == pytest.approx(sum(waits) / 3, abs=1.5)
    assert "as recorded" in terminal.run("simulate", *files, "--log", "log")
    runs = map(json.loads, (terminal.home / "log").read_text().splitlines())
    # One member would fit beside the lone pod.
    assert len({run["start"] for run in runs if run["name"].startswith("pair")}) == 1
    limited = objects.allocation("queued", limit={"cpu": 12})
    (terminal.home / "teams.json").write_text(json.dumps(limited))
    assert (
        terminal.json("simulate", *files, "--allocations", "teams.json")["runs"][0]["finished"] == 1
    )


def test_as_recorded_has_the_wait_that_kueues_workload_tells_of(cluster, tmp_path):
    kind = Kind("kueue.x-k8s.io", "v1beta1", "Workload")
    kind.install(cluster)
    cluster.add_node("n1")
    # Only the Workload's owner matters here, and the garbage collector must find it.
    owner = cluster.create(objects.make("ConfigMap", "train", cluster.namespace))
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owned = {"ownerReferences": [reference | {"name": "train", "uid": objects.uid_of(owner)}]}
    workload = kind.make("train", spec={"podSets": [{"count": 1}, {}]})
    workload["metadata"] |= owned
    created = kind.create(cluster, workload)["metadata"]["creationTimestamp"]
    wait_until(lambda: time.time() > datetime.fromisoformat(created).timestamp() + 4)
    admitted = {"type": "Admitted", "status": "True"}
    admitted["lastTransitionTime"] = f"{datetime.now(UTC):%FT%TZ}"
    kind.patch(cluster, "train", {"status": {"conditions": [admitted]}})
    for name in ("master", "worker"):
        pod = objects.pod(name, requests={"cpu": 1}, nodeName="n1")
        pod["metadata"] |= owned
        cluster.run(cluster.create(pod))

    terminal = Terminal(tmp_path, cluster.api)
    assert "Groups that start together: 1" in terminal.run("record", "--duration", "1s")

    lines = map(json.loads, (terminal.home / "workload.jsonl").read_text().splitlines())
    assert [line["waited"] >= 4 for line in lines] == [True, True]


def test_it_says_at_once_that_it_may_not_watch(bare, tmp_path):
    terminal = Terminal(tmp_path, user_with(bare, "lister", ["list"]))

    assert "no permission: you may not watch nodes" in terminal.failure("record")
    assert sorted(path.name for path in terminal.home.iterdir()) == [".kube"]
