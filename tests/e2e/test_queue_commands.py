"""`orslot queue`, `why`, `hold`, `release` and `bump`, and the expected starts that they show."""

import json
import os
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from deploy.local import binaries, objects, workloads
from deploy.local.api import Api
from deploy.local.control_plane import ControlPlane
from deploy.local.objects import GPU, name_of, shape, shape_of, why_waiting
from deploy.local.process import free_port
from deploy.local.server import exchange, orslot_binary
from deploy.local.waiting import wait_until
from tests.e2e.harness.terminal import Terminal

pytestmark = pytest.mark.usefixtures("no_missed_wakeups")

WHOLE = [shape("whole", {"cpu": 8}, duration="2h")]
EITHER = [shape("gpu", {"cpu": 8, GPU: 1}), shape("cpu", {"cpu": 10})]


def minutes_until(time):
    return round((datetime.fromisoformat(time) - datetime.now(UTC)) / timedelta(minutes=1))


def page_of(orslot):
    return json.loads(exchange(orslot.ports.verbs, "/status.json")[1])


def wait_starts(terminal, count):
    def starts():
        found = terminal.json("queue")["workloads"]
        return len(found) == count and all(each["expectedStart"] for each in found) and found

    return wait_until(starts, "an expected start for each")


@pytest.fixture
def busy(cluster, start_orslot):
    """One node, which a pod has for two hours. Returns orslot."""
    cluster.add_node("n1", cpu=8)
    orslot = start_orslot()
    cluster.run(cluster.submit("running", WHOLE))
    return orslot


def test_the_condition_the_command_line_and_the_page_give_the_same_starts(cluster, busy, terminal):
    names = [f"pod-{i}" for i in range(6)]
    for name in names:
        cluster.submit(name, WHOLE)

    queue = wait_starts(terminal, 6)

    assert [(each["name"], each["position"]) for each in queue] == [
        (name, i + 1) for i, name in enumerate(names)
    ]
    starts = [each["expectedStart"] for each in queue]
    assert list(map(minutes_until, starts)) == [120, 240, 360, 480, 600, 720]
    assert [row["expectedStart"] for row in page_of(busy)["pods"]] == starts
    for name, start in zip(names, starts, strict=True):
        wait_until(lambda n=name, s=start: cluster.wait_reason(n, "Capacity").endswith(s))
    row = rf"\n2 +pod/pod-1 +1 +0 +\w+ +Capacity +{starts[1]} \(in (3h59m|4h)\)\n"
    assert re.search(row, terminal.run("queue"))


def test_starts_count_after_and_all_of_a_groups_nodes(cluster, start_orslot, terminal):
    cluster.add_nodes(2, cpu=8)
    cluster.add_node("small", cpu=1)
    start_orslot()
    cluster.run(cluster.submit("first", WHOLE))
    cluster.run(cluster.submit("second", [shape("whole", {"cpu": 8}, duration="3h")]))
    cluster.create(workloads.group_job(workloads.worker("group", WHOLE, 2)))
    terminal.wait_queue(["group"], pods=2, kind="Job")
    cluster.submit("patient", [*WHOLE, shape("small", {"cpu": 1}, after="2m")])

    assert [minutes_until(each["expectedStart"]) for each in wait_starts(terminal, 2)] == [180, 2]


def test_a_duration_is_guessed_from_the_owners_earlier_pods_also_after_a_restart(
    cluster, start_orslot, terminal
):
    cluster.add_node("n1", cpu=8)
    orslot = start_orslot()
    template = objects.pod("work", [shape("whole", {"cpu": 8})])
    cluster.create(workloads.job(template, parallelism=2, completions=3))
    first = cluster.run(cluster.one_bound())
    terminal.wait_queue(["work"], expectedStart=None)
    (status,) = first["status"]["containerStatuses"]
    status["state"]["running"]["startedAt"] = f"{datetime.now(UTC) - timedelta(minutes=45):%FT%TZ}"
    cluster.api.patch(first, {"status": {"containerStatuses": [status]}}, "status")
    cluster.end(first)
    cluster.run(cluster.one_bound())

    for _ in range(2):
        (waiting,) = wait_starts(terminal, 1)
        assert (minutes_until(waiting["expectedStart"]), waiting["guess"]) == (45, True)
        orslot.restart()
        wait_until(lambda: page_of(orslot)["pods"][0]["guess"], "the guess to be made again")
    wait_until(lambda: why_waiting(cluster.one_waiting())["message"].endswith("(a guess)"))
    wait_until(lambda: "a guess" in terminal.run("why", "job/work"), "the report to follow")


def test_why_gives_each_shapes_obstacle_what_is_ahead_and_the_remedy(full, start_orslot, terminal):
    start_orslot()
    other = full.add_namespace()
    full.submit("secret", EITHER, namespace=other)
    full.submit("earlier", EITHER)
    full.create(workloads.deployment(objects.pod("web", EITHER)))

    text = terminal.run("why", "deploy/web")

    assert (
        "  gpu: needs " in text and "  cpu: needs 10 cores on one node; none has that free" in text
    )
    assert "at position 3:\n  pod/earlier (Capacity)\n  1 in other namespaces\n" in text
    assert "It can start when running pods end and leave room." in text
    by_pod = terminal.json("why", name_of(full.one_waiting("web")))
    assert (by_pod["kind"], by_pod["name"], len(by_pod["obstacles"])) == ("Deployment", "web", 2)
    assert terminal.run("why", "pods/gpu") == "pod/gpu does not wait: it is bound to gpu-node.\n"
    assert '"job/absent" was not found in namespace' in terminal.failure("why", "job/absent")
    assert "expected KIND/NAME" in terminal.failure("why", "job/")


def test_a_viewer_sees_one_namespace_and_can_change_nothing(cluster, busy, terminal, tmp_path):
    other = cluster.add_namespace()
    cluster.create(objects.allocation(other, initial=777))
    cluster.add_allocation(initial=100, guaranteed={"cpu": 4})
    cluster.submit("secret", WHOLE, namespace=other)
    cluster.submit("mine", WHOLE)
    viewer = Terminal(tmp_path, cluster.tenant(role="view"), cluster.namespace)

    assert viewer.wait_queue(["mine"])[0]["position"] == 2
    terminal.wait_queue(["secret", "mine"], "-A")
    (team,) = wait_until(lambda: viewer.json("usage")["allocations"], "the balance")
    assert (team["name"], team["guaranteed"]) == (cluster.namespace, {"cpu": "4"})
    assert 99 < team["balance"] <= 100
    seen = viewer.run("why", "mine") + viewer.run("queue", "-o", "wide") + viewer.run("usage")
    assert "secret" not in seen and other not in seen and "777" not in seen
    for words in [
        "queue -A",
        f"queue -n {other}",
        "usage -A",
        f"usage -n {other}",
        f"why secret -n {other}",
        "bump mine",
        "hold mine",
        "release mine",
    ]:
        assert viewer.failure(*words.split()).startswith("orslot: no permission: you may not "), (
            words
        )

    editor = Terminal(tmp_path, cluster.tenant(), cluster.namespace)
    assert editor.run("hold", "mine") == "pod/mine held\n"
    assert "you may not bump" in editor.failure("bump", "mine")
    assert editor.run("release", "mine") == "pod/mine released\n"


def test_a_hold_outlasts_a_replacement_and_a_restart(full, start_orslot, terminal):
    orslot = start_orslot()
    job = full.create(workloads.job(objects.pod("work", EITHER), backoffLimit=5))
    first = full.one_waiting()

    assert terminal.run("hold", f"pod/{name_of(first)}") == "job/work held\n"
    full.wait_reason(first, "Held")
    full.delete("cpu")
    full.delete(first)
    second = wait_until(lambda: not full.has(first) and full.one_waiting(), "a new pod")
    orslot.restart()
    full.wait_bound(full.submit("witness", [shape("one", {"cpu": 1})]))
    full.delete("witness")

    terminal.wait_queue(["work"], reason="Held", pod=name_of(second), expectedStart=None)
    assert "orslot release" in terminal.run("why", "job/work")
    (hold,) = full.api.list("Hold", full.namespace)
    assert hold["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    assert terminal.run("release", "job/work") == "job/work released\n"
    assert shape_of(full.one_bound()) == "cpu"
    terminal.wait_queue([])
    assert terminal.run("release", "job/work") == "job/work was not held\n"


def test_a_bump_goes_first_across_a_restart_and_a_change_of_shape(full, start_orslot, terminal):
    orslot = start_orslot()
    full.submit("early", [EITHER[1]])
    full.create(workloads.job(objects.pod("work", EITHER)))
    terminal.wait_queue(["early", "work"])

    terminal.run("bump", "job/work")
    terminal.wait_queue(["work", "early"])
    terminal.run("bump", "job/work", "--undo")
    terminal.wait_queue(["early", "work"], bumped=False)
    terminal.run("bump", "job/work")
    orslot.restart()
    full.delete("cpu")

    assert shape_of(full.one_bound()) == "cpu"


def test_a_groups_name_stays_text_and_can_be_held(cluster, busy, terminal):
    odd = "Run \x1b[31m#1"
    for name in ("w0", "w1"):
        cluster.create(workloads.worker(name, [shape("half", {"cpu": 4})], 2, group=odd))
    shown = "Run ?[31m#1"
    terminal.wait_queue([shown], kind="Group", pods=2)
    assert "\x1b" not in terminal.run("queue", "-o", "wide") + terminal.run("why", "w1")

    terminal.run("hold", "w1")
    terminal.wait_queue([shown], reason="Held")
    cluster.end("running")
    cluster.wait_bound(cluster.submit("witness", [shape("all", {"cpu": 8})]))


def test_each_command_says_whether_the_cluster_or_orslot_is_missing(cluster, tmp_path):
    commands = [
        ["queue"],
        ["why", "group/g"],
        ["usage"],
        ["hold", "group/g"],
        ["release", "group/g"],
        ["bump", "group/g"],
    ]
    unreachable = Api(free_port(), cluster.api.authority, "token")
    stranger = Api(cluster.api.port, cluster.api.authority, "wrong")
    for api, start in [
        (None, "no cluster: "),
        (unreachable, "no cluster: cannot reach https://127.0.0.1:"),
        (stranger, "no permission: "),
    ]:
        for words in [*commands, ["record"]]:
            assert Terminal(tmp_path, api).failure(*words).startswith(f"orslot: {start}"), words

    for words in (["queue"], ["usage"]):
        assert "no orslot: orslot is not running" in Terminal(tmp_path, cluster.api).failure(*words)
    with ControlPlane(tmp_path / "bare") as bare:
        for api in (bare.api, bare.as_service_account("default", "default")):
            for words in commands:
                assert "no orslot: it is not installed" in Terminal(tmp_path, api).failure(*words)


def test_kubectl_runs_it_as_a_plugin_with_its_own_habits(cluster, busy, terminal, tmp_path):
    cluster.submit("waiting", WHOLE)
    terminal.wait_queue(["waiting"])
    config = json.loads(terminal.kubeconfig.read_text())
    elsewhere = {
        "name": "elsewhere",
        "context": config["contexts"][0]["context"] | {"namespace": "default"},
    }
    (tmp_path / "first").write_text(
        json.dumps({"contexts": [elsewhere], "current-context": "elsewhere"})
    )
    for name in ("kubectl-orslot", "kubectl_complete-orslot"):
        (tmp_path / name).symlink_to(orslot_binary())
    files = [tmp_path / "absent", tmp_path / "first", terminal.kubeconfig]
    env = {
        "KUBECONFIG": ":".join(map(str, files)),
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
    }

    def kubectl(*words):
        return subprocess.check_output([binaries.find("kubectl"), *words], env=env, text=True)

    assert kubectl("orslot", "queue") == "No workload waits in namespace default.\n"
    for flags in (["--context", "local"], ["-n", cluster.namespace], ["-A"]):
        assert "pod/waiting" in kubectl("orslot", "queue", *flags)
        assert "pod/waiting" in kubectl("orslot", *flags, "queue")
    assert kubectl("__complete", "orslot", "qu").split() == ["queue", ":4"]
    assert kubectl("__complete", "orslot", "usage", "-o", "c").split() == ["csv", ":4"]


def test_match_and_allocation_check_read_the_live_cluster(cluster, terminal):
    cluster.add_node("n1", cpu=10)
    cluster.add_node("n2", cpu=10)
    cluster.submit("taken", requests={"cpu": 4}, nodeName="n1")

    assert " n2" in terminal.run("match", json.dumps(WHOLE))
    assert terminal.json("allocation", "check", "--credits", 10)["throughput"] == 20


def test_a_hold_that_has_outlasted_its_group_can_be_released(cluster, busy, terminal):
    for name in ("w1", "w2"):
        cluster.create(workloads.worker(name, [shape("half", {"cpu": 4})], 2, group="g"))
    terminal.wait_queue(["g"])
    terminal.run("hold", "group/g")
    for name in ("w1", "w2"):
        cluster.delete(name)
    terminal.wait_queue([])

    assert terminal.run("release", "group/g") == "group/g released\n"

    assert cluster.api.list("Hold", cluster.namespace) == []


def test_a_running_pod_stands_for_the_waiting_ones_that_it_owns(cluster, busy, terminal):
    executor = objects.pod("executor", WHOLE)
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "running", "controller": True}
    executor["metadata"]["ownerReferences"] = [
        owner | {"uid": objects.uid_of(cluster.pod("running"))}
    ]
    cluster.create(executor)
    terminal.wait_queue(["running"])

    assert "pod/running has waited" in terminal.run("why", "pod/running")
    terminal.run("hold", "pod/running")
    cluster.wait_reason("executor", "Held")


def test_without_expected_starts_a_pod_is_still_told_why_it_waits(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot({"expectedStarts": False})
    hour = [shape("gpu", {GPU: 1}, duration="1h")]
    cluster.run(cluster.wait_bound(cluster.submit("first", hour)))

    said = cluster.wait_reason(cluster.submit("second", hour), "Capacity")

    assert "GPU" in said and not re.search(r"\d\d:\d\d", said)
