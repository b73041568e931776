"""`orslot running` and `history`, selectors, and a department's usage."""

import csv
import json
import time

import pytest

from deploy.local import manifests, objects, workloads
from deploy.local.api import ApiError, path_of
from deploy.local.objects import GPU, GPU_MODEL, name_of, shape
from deploy.local.server import exchange
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU
from tests.e2e.harness.lent import Lent, next_second
from tests.e2e.harness.terminal import Terminal

# A credit for each second of a GPU.
CONFIG = {"prices": [{"resources": {GPU: 3600, "cpu": 0}}], "usageLabels": ["user"]}


def wait_runs(terminal, count, *flags):
    def listed():
        runs = terminal.json("history", *flags)["runs"]
        assert len(runs) == count, runs
        return runs

    return wait_until(listed, f"{count} runs")


def wait_running(terminal, expected, *flags):
    """`expected` has each workload's name and standing."""

    def listed():
        rows = terminal.json("running", *flags)["workloads"]
        assert {row["name"]: row["standing"] for row in rows} == expected
        return [rows]

    return wait_until(listed, "the running work")[0]


def logged_runs(orslot):
    return [json.loads(line) for line in orslot.log.read_text().splitlines() if line[:1] == "{"]


def status_of(orslot, query=""):
    return json.loads(exchange(orslot.ports.verbs, f"/status.json{query}")[1])


def test_a_jobs_runs_outlast_its_pods_its_events_and_the_leader(cluster, start_orslot, terminal):
    lent = Lent(cluster)
    lent.build(2, 1, {GPU: 2})
    orslot = start_orslot(CONFIG)
    cluster.add_allocation(initial=10**6)
    lent.borrow("guest", 2, annotations={"orslot.io/workers": "2"})
    next_second()
    lent.claim()
    lent.end(lent.victims(2))
    cluster.end(cluster.run(lent.bound("own", 1, lent.owner)[0]))
    successors = [cluster.run(pod) for pod in lent.bound("guest", 2)]
    next_second()
    for pod in successors:
        cluster.end(pod)
    wait_until(lambda: len(logged_runs(orslot)) == 3, "a line for each run")

    cluster.api.delete(cluster.api.get("Job", "guest", cluster.namespace))
    for kind in ("Pod", "Event"):
        cluster.api.request("DELETE", path_of(kind, namespace=cluster.namespace))
    used = cluster.api.get("Allocation", cluster.namespace)
    logged = sum(run["credits"] for run in logged_runs(orslot) if run["name"] == "guest")
    wait_until(lambda: cluster.api.refresh(used)["status"]["used"] > logged - 0.01, "the charges")
    orslot.kill()

    evicted, finished = terminal.json("history", "job/guest")["runs"]
    assert (evicted["reason"], finished["reason"]) == ("Reclaimed", "Succeeded")
    assert f"a workload of namespace {lent.owner} takes that back" in evicted["message"]
    assert sorted(evicted["nodes"]) == sorted(finished["nodes"]) == ["n1", "n2"]
    assert evicted["end"] <= finished["start"] and evicted["credits"] > 0
    assert evicted["credits"] == pytest.approx(evicted["gpuHours"] * 3600, abs=0.01)
    charged = cluster.api.refresh(used)["status"]["used"]
    assert evicted["credits"] + finished["credits"] == pytest.approx(charged, abs=0.01)
    assert [run for run in logged_runs(orslot) if run["name"] == "guest"] == [evicted, finished]
    table = terminal.run("history", "job/guest", "--since", "1h")
    assert "Reclaimed" in table and "2 runs took" in table
    assert float(table.split()[-2]) == pytest.approx(charged, abs=0.02)
    assert terminal.json("history", "job/other")["runs"] == []
    assert "--since" in terminal.failure("history", "--since", "yesterday")

    orslot.start()
    wait_until(lambda: status_of(orslot)["evictions"][0]["message"] == evicted["message"])


def test_what_a_sibling_could_take_back_is_shown_as_borrowing(cluster, start_orslot, terminal):
    cluster.add_node("n1", gpus=3)
    cluster.create(objects.allocation("lab", guaranteed={GPU: 3}))
    cluster.create(objects.allocation("sibling", parent="lab", guaranteed={GPU: 2}))
    cluster.create(objects.allocation(cluster.namespace, parent="lab", guaranteed={GPU: 1}))
    start_orslot()
    cluster.create(workloads.job(objects.pod("sweep", ONE_GPU), parallelism=3))

    def standings():
        return sorted(row["standing"] for row in terminal.json("running", "-A")["workloads"])

    wait_until(lambda: standings() == ["borrowing", "borrowing", "covered"], "the standings")


def test_a_crash_repeats_no_run_and_misses_none_that_ended_meanwhile(
    cluster, start_orslot, terminal
):
    cluster.add_node("n", gpus=3)
    orslot = start_orslot(CONFIG)
    for name in ("before", "meanwhile", "after"):
        cluster.run(cluster.submit(name, ONE_GPU))
    cluster.end("before")
    wait_until(lambda: logged_runs(orslot), "the first run")

    orslot.kill()
    cluster.end("meanwhile", 3)
    orslot.start()
    wait_until(lambda: len(logged_runs(orslot)) == 2, "the second run")
    orslot.restart()
    cluster.delete("after")

    runs = {run["name"]: run for run in wait_runs(terminal, 3)}
    reasons = {"before": "Succeeded", "meanwhile": "Failed", "after": "Deleted"}
    assert {name: run["reason"] for name, run in runs.items()} == reasons
    assert "exit code 3" in runs["meanwhile"]["message"]
    wait_until(lambda: [run["name"] for run in logged_runs(orslot)] == list(reasons), "the log")


def test_runs_that_wait_for_their_namespaces_turn_outlast_a_crash(
    cluster, start_orslot, terminal, proxy
):
    cluster.add_node("n", gpus=1)
    orslot = start_orslot(proxy=proxy)
    refusal = proxy.on("PATCH", "/histories/runs$", times=None).refuse(503)
    cluster.delete(cluster.end(cluster.run(cluster.submit("job", ONE_GPU))))
    wait_until(lambda: cluster.api.list("History", manifests.NAMESPACE), "the journal")

    orslot.kill()
    refusal.release()
    orslot.start()

    assert wait_runs(terminal, 1)[0]["name"] == "job"
    wait_until(lambda: not cluster.api.list("History", manifests.NAMESPACE), "its end")


def test_learned_durations_and_recent_grants_outlast_a_restart(cluster, start_orslot, terminal):
    cluster.add_node("n", gpus=1)
    orslot = start_orslot()
    cluster.create(workloads.job(objects.pod("work", ONE_GPU), parallelism=2, completions=9))
    first = cluster.run(cluster.one_bound())
    next_second()
    cluster.delete(cluster.end(first))
    wait_runs(terminal, 1)
    second = cluster.run(cluster.one_bound())

    orslot.restart()

    terminal.wait_queue(["work"], guess=True)
    granted = {name_of(first), name_of(second)}
    wait_until(lambda: {row["pod"] for row in status_of(orslot)["grants"]} == granted)


def test_a_viewer_sees_only_their_own_namespace(cluster, start_orslot, terminal, tmp_path):
    lent = Lent(cluster)
    lent.build(1, 3, {GPU: 2})
    cluster.create(objects.allocation(cluster.namespace, guaranteed={GPU: 1}))
    start_orslot()
    viewer = cluster.tenant(role="view")
    own = Terminal(tmp_path, viewer, cluster.namespace)
    lent.borrow("safe", annotations={"orslot.io/time-limit": "2h"})
    lent.borrow("extra", 2, annotations={"orslot.io/workers": "2"})

    extra, safe = wait_running(own, {"safe": "covered", "extra": "borrowing"})
    assert (extra["kind"], extra["pods"], extra["nodes"], extra["end"]) == ("Job", 2, ["n1"], None)
    assert safe["end"] > safe["since"] and "in 1h59m" in own.run("running")

    secret = cluster.submit("secret", ONE_GPU, namespace=lent.owner)
    lent.end(lent.victims(2))
    cluster.wait_bound(secret)
    wait_running(terminal, {"safe": "covered", "secret": "covered"}, "-A")
    assert wait_runs(own, 1)[0]["reason"] == "Reclaimed"
    readable = [viewer.list(kind, cluster.namespace) for kind in ("Report", "History", "Event")]
    assert "secret" not in json.dumps(readable)
    for command in ("running", "history"):
        for flags in (["-A"], ["-n", lent.owner]):
            assert "no permission" in own.failure(command, *flags)
    with pytest.raises(ApiError, match="403"):
        cluster.tenant().delete(cluster.api.get("History", "runs", cluster.namespace))


def test_users_text_stays_text_in_the_table_the_sheet_and_the_log(cluster, start_orslot, terminal):
    cluster.add_node("n", gpus=1)
    orslot = start_orslot()
    pod = cluster.run(cluster.submit("job", ONE_GPU))
    message = '=HYPERLINK("x"),\x1b[2J\t\n{"forged": 1}'
    cluster.api.patch(pod, {"status": {"phase": "Failed", "message": message}}, "status")
    wait_runs(terminal, 1)

    table = terminal.run("history")
    assert table.count("\n") == 2 and "\x1b" not in table
    (row,) = csv.DictReader(terminal.run("history", "-o", "csv").splitlines())
    assert row["message"].startswith("'=HYPERLINK") and row["reason"] == "Failed"
    (logged,) = wait_until(lambda: logged_runs(orslot), "the log")
    assert logged["message"].startswith("=HYPERLINK")


def test_a_selector_takes_a_sweep_by_its_pods_or_its_jobs(cluster, start_orslot, terminal):
    cluster.add_node("n", gpus=1)
    start_orslot()
    lent = Lent(cluster)
    lent.borrow("first", labels={"sweep": "lr"})
    cluster.create(workloads.job(objects.pod("other", ONE_GPU)))
    cluster.one_waiting("other")
    cluster.create(workloads.job(objects.pod("by-pod", ONE_GPU, labels={"sweep": "lr"})))
    cluster.one_waiting("by-pod")
    by_job = workloads.job(objects.pod("by-job", ONE_GPU))
    by_job["metadata"]["labels"] = {"sweep": "lr"}
    cluster.create(by_job)
    sweep = ("-l", "sweep=lr")

    terminal.wait_queue(["by-pod", "by-job"], *sweep)
    wait_running(terminal, {"first": "borrowing"}, *sweep)
    wait_running(terminal, {}, "-l", "sweep in (other)")
    assert terminal.run("hold", *sweep) == "job/by-job held\njob/by-pod held\njob/first held\n"
    terminal.wait_queue(["by-pod", "by-job"], *sweep, reason="Held")
    assert terminal.run("release", *sweep).count("released") == 3
    assert terminal.run("bump", *sweep).count("bumped") == 3
    wait_until(lambda: terminal.json("queue")["workloads"][2]["name"] == "other", "the bump")
    assert "no workload has" in terminal.failure("hold", "-l", "sweep=none")
    assert "either" in terminal.failure("hold", "job/other", *sweep)
    assert "--selector" in terminal.failure("queue", "-l", "a b c")


def test_usage_has_a_departments_totals_and_refuses_what_is_not_kept(
    cluster, start_orslot, terminal
):
    cluster.add_node("n", gpus=3)
    other, third = cluster.add_namespace("other"), cluster.add_namespace("third")
    cluster.create(objects.allocation("lab", limit={GPU: 9}))
    vision = [cluster.namespace, other]
    cluster.create(objects.allocation("vision", parent="lab", namespaces=vision, initial=10**6))
    cluster.create(objects.allocation(third, parent="lab", initial=10**6))
    start_orslot(CONFIG)
    pods = [cluster.run(cluster.submit("job", ONE_GPU, namespace=ns)) for ns in [*vision, third]]
    next_second()
    for pod in pods:
        cluster.end(pod)
    cost = {run["namespace"]: run["credits"] for run in wait_runs(terminal, 3, "-A")}

    def totals(by, *flags):
        rows = terminal.json("usage", "--by", by, *flags)["usage"]
        return pytest.approx({row[by]: row["credits"] for row in rows if row["credits"]}, abs=0.01)

    wait_until(lambda: totals("namespace", "-A") == cost, "the usage to be saved")
    teams = {"vision": sum(cost[ns] for ns in vision), third: cost[third]}
    assert totals("allocation", "-A") == teams == totals("allocation", "-n", "lab")
    assert totals("parent", "-A") == {"lab": sum(cost.values())}
    for flags in ([], ["-A"]):
        wait_until(
            lambda f=flags: terminal.run("usage", "--by", "user", *f), "a label that is kept"
        )
        assert "usageLabels" in terminal.failure("usage", "--by", "nonsense", *flags)


def test_usage_and_kubectl_give_each_rule_with_its_model(cluster, start_orslot, terminal):
    model = "NVIDIA-H100-80GB-HBM3"
    cluster.add_node("h100", gpus=4, labels={GPU_MODEL: model})
    cluster.add_node("t4", gpus=6)
    start_orslot()
    rules = [{"nodeSelector": {GPU_MODEL: model}, "resources": {GPU: 4}}]
    cluster.add_allocation(guaranteed=rules, limit=rules, refill={"credits": 1000, "every": "day"})
    cluster.run(cluster.submit("job", [shape("six", {GPU: 6})]))

    for flags in ([], ["-A"]):
        wait_until(lambda f=flags: "GPUs 6 (other)" in terminal.run("usage", *f), "what is in use")
        said = terminal.run("usage", *flags)
        assert said.count(f"GPUs 4 ({model})") == 2 and "refilled to 1000.00 each day" in said
    table = cluster.plane.kubectl("get", "allocations").stdout
    assert f"GPUs 4 ({model})" in table and max(map(len, table.splitlines())) <= 120
    assert (
        cluster.plane.kubectl("get", "allocations", "-o", "wide").stdout.count(f"4 ({model})") == 2
    )


def test_a_run_that_reaches_its_limit_says_so(cluster, start_orslot, terminal):
    cluster.add_node("n", gpus=1)
    start_orslot()
    cluster.run(cluster.submit("job", ONE_GPU, annotations={"orslot.io/time-limit": "1s"}))
    wait_until(lambda: cluster.events("TimeLimit"), "the limit")
    wait_until(lambda: "activeDeadlineSeconds" in cluster.pod("job")["spec"], "the deadline")
    ended = time.time()
    cluster.end("job", 143)

    assert wait_runs(terminal, 1)[0]["reason"] == "TimeLimit"
    wait_until(lambda: time.time() > ended + 2)
    assert terminal.json("history", "--since", "1s")["runs"] == []
