"""Today's binary carries on from an earlier one, in each situation of tests/upgrade."""

import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from deploy.local import objects
from deploy.local.objects import (
    GRANT,
    REPLACING,
    STATE,
    annotation,
    condition,
    env_of,
    holds_room,
    is_gated,
    name_of,
    node_of,
    requests_of,
    shape_of,
    stored,
    uid_of,
)
from deploy.local.server import exchange, orslot_binary
from deploy.local.waiting import wait_until
from tests.upgrade import records, situations, snapshot
from tests.upgrade.situations import A_SECOND, CONFIG, in_pool

pytestmark = [pytest.mark.core, pytest.mark.usefixtures("no_missed_wakeups")]

# Set by ./dev test --against. Without it, today's binary takes over from itself.
EARLIER_BINARY = os.environ.get("ORSLOT_EARLIER_BINARY")
# A graceful stop waits ten seconds for the unfinished writes, which the quick run cannot spare.
ENDS = ["killed", "stopped"] if EARLIER_BINARY else ["killed"]
CARDS = "orslot.io/gpus"


@pytest.mark.parametrize(
    "file", sorted(snapshot.STORED.glob("*.jsonl")), ids=lambda file: file.stem
)
def test_what_a_release_stored_is_opened_whole(cluster, installation, start_orslot, file):
    installation.set_webhooks(False)
    snapshot.load(cluster, file, lambda: installation.set_webhooks(True))
    before = snapshot.take(cluster)

    assert_carries_on(cluster, start_orslot(CONFIG), before)


@pytest.mark.parametrize("end", ENDS)
def test_a_live_cluster_is_upgraded(cluster, start_orslot, proxy, end):
    flags = ["--leader-elect"] if end == "stopped" else []  # It hands its Lease over.
    earlier = start_orslot(CONFIG, *flags, proxy=proxy, binary=EARLIER_BINARY)
    unfinished_writes = situations.stage(cluster, proxy)
    earlier_metrics = metrics_of(earlier)

    shut_down(earlier, end, unfinished_writes)
    before = snapshot.take(cluster)
    orslot = start_orslot(CONFIG, *flags)

    assert_carries_on(cluster, orslot, before)
    assert earlier_metrics <= metrics_of(orslot)


@pytest.mark.parametrize(
    "file", sorted(snapshot.STORED.glob("*/objects.jsonl")), ids=lambda file: file.parent.name
)
def test_the_records_that_a_release_stored_are_opened_whole(
    cluster, dra, installation, start_orslot, terminal, file
):
    installation.set_webhooks(False)
    snapshot.load(cluster, file, lambda: installation.set_webhooks(True))
    before = snapshot.take(cluster)

    assert_the_records_hold(cluster, dra, start_orslot(records.CONFIG), terminal, before)
    assert_the_recording_is_simulated(terminal, file.parent)


@pytest.mark.parametrize("end", ENDS)
def test_a_live_clusters_records_outlast_an_upgrade(
    cluster, dra, start_orslot, proxy, terminal, tmp_path, end
):
    flags = ["--leader-elect"] if end == "stopped" else []
    earlier = start_orslot(records.CONFIG, *flags, proxy=proxy, binary=EARLIER_BINARY)
    unfinished_writes = records.stage(cluster, proxy, EARLIER_BINARY or orslot_binary(), tmp_path)
    earlier_metrics = metrics_of(earlier)

    shut_down(earlier, end, unfinished_writes)
    before = snapshot.take(cluster)
    orslot = start_orslot(records.CONFIG, *flags)

    assert_the_records_hold(cluster, dra, orslot, terminal, before)
    assert_the_recording_is_simulated(terminal, tmp_path)
    assert earlier_metrics <= metrics_of(orslot)


@pytest.mark.parametrize(
    "file", sorted(snapshot.STORED.glob("history-*.json")), ids=lambda it: it.stem
)
def test_a_stored_history_is_opened_whole_and_added_to(cluster, start_orslot, terminal, file):
    day = f"{datetime.now(UTC) - timedelta(days=1):%F}"
    text = file.read_text().replace("2030-01-01", day).replace("team", cluster.namespace)
    cluster.create(json.loads(text))
    cluster.add_node("n1")
    start_orslot()

    cluster.end(cluster.run(cluster.submit("new", [objects.shape("one", {"cpu": 1})])))

    wait_until(lambda: len(terminal.json("history")["runs"]) == 3, "the new run")
    render, train, _ = terminal.json("history")["runs"]
    assert (render["kind"], render["credits"], render["reason"]) == ("Pod", 0.25, "Succeeded")
    assert train == {
        "namespace": cluster.namespace,
        "kind": "Job",
        "name": "train",
        "id": "0000000000a1",
        "pod": "train-0-x7k2p",
        "pods": 2,
        "shape": "h100",
        "nodes": ["n1", "n2"],
        "waitedSeconds": 90,
        "start": f"{day}T01:00:00Z",
        "end": f"{day}T02:00:00Z",
        "reason": "Reclaimed",
        "message": "it borrowed room",
        "gpuHours": 2,
        "credits": 120.5,
    }


def shut_down(orslot, end, unfinished_writes):
    if end == "stopped":
        assert orslot.stop() == 0
    else:
        orslot.kill()
    for write in unfinished_writes:
        write.discard()


def metrics_of(orslot):
    return set(re.findall(r"# TYPE (.*)", exchange(orslot.ports.metrics, "/metrics")[1]))


def assert_carries_on(cluster, orslot, before):
    pods = [item for item in before if item["kind"] == "Pod"]
    (allocation,) = [item for item in before if item["kind"] == "Allocation"]

    assert_what_was_begun_is_finished(cluster, pods)
    assert_the_rest_is_as_it_was(cluster, orslot, pods)
    assert_each_second_is_counted_once(cluster, allocation)
    assert_newcomers_find_their_places(cluster)
    assert_all_start_when_room_frees(cluster, pods, allocation)

    assert cluster.overbooked() == []
    assert [job["status"].get("failed", 0) for job in cluster.api.list("Job")] == [0] * 3
    assert cluster.events("UnreadableAnnotation") + cluster.events("Blocked") == []


def app_of(pod):
    return pod["metadata"].get("labels", {}).get("app")


def assert_replaced_once(cluster, pods, job):
    (earlier,) = [pod for pod in pods if app_of(pod) == job]
    successor = cluster.one_bound(job)
    assert list(map(uid_of, cluster.pods(labels=f"app={job}"))) == [uid_of(successor)]
    assert (shape_of(successor), requests_of(successor)) == ("cpu", {"cpu": "10"})
    state = stored(successor, STATE)
    assert (state["since"], state["replacements"]) == (stored(earlier, STATE)["since"], 1)


def assert_what_was_begun_is_finished(cluster, pods):
    assert [app_of(pod) for pod in pods if annotation(pod, REPLACING)] == ["marked"]
    assert [node_of(pod) for pod in pods if name_of(pod) == "ticketed"] == [None]

    assert_replaced_once(cluster, pods, "marked")
    assert annotation(cluster.wait_bound("ticketed"), CARDS) == "0"


def assert_the_rest_is_as_it_was(cluster, orslot, pods):
    rest = [pod for pod in pods if name_of(pod) != "ticketed" and app_of(pod) != "marked"]
    waiting = sum(node_of(pod) is None for pod in rest)
    # The pods' conditions may still be the earlier binary's, so today's is asked.
    wait_until(
        lambda: (
            orslot.metric("orslot_pods_waiting") == waiting
            and orslot.metric("orslot_pods_waiting", reason="Balance") == 1
            and orslot.metric("orslot_tickets") == 0
        ),
        f"the same {waiting} pods to wait",
    )
    for pod in rest:
        now = cluster.pod(pod)
        assert (uid_of(now), now["spec"]) == (uid_of(pod), pod["spec"])
        if holds_room(pod):
            assert now["metadata"]["annotations"] == pod["metadata"]["annotations"]
    assert cluster.overbooked() == []


def assert_each_second_is_counted_once(cluster, allocation):
    """One pod has run all along at a credit a second, and three a second accrue."""
    before = allocation["status"]

    def saved_again():
        status = cluster.api.refresh(allocation)["status"]
        return status["asOf"] != before["asOf"] and status

    after = wait_until(saved_again, "the balance to be saved")
    elapsed = datetime.fromisoformat(after["asOf"]) - datetime.fromisoformat(before["asOf"])
    for key, per_second in {"used": 1, "accrued": 3, "balance": 2}.items():
        change = per_second * elapsed.total_seconds()
        assert after[key] == pytest.approx(before[key] + change, abs=1e-3), key
    assert after["appliedTopUps"] == before["appliedTopUps"]
    assert A_SECOND / 2 < after["reserved"] <= A_SECOND  # The rest of that pod's declared hour.


def assert_newcomers_find_their_places(cluster):
    other_half = cluster.wait_bound(cluster.create(situations.part_of_a_card("other-half", 0.5)))
    assert annotation(other_half, CARDS) == annotation(cluster.pod("half"), CARDS)
    # It starts alone only if the running members still count.
    cluster.wait_bound(cluster.create(situations.ring_member("ring-2")))


def assert_all_start_when_room_frees(cluster, pods, allocation):
    for name in ["on-slow", "ring-0", "ring-1", "three-quarters", "whole-socket", "whole-node"]:
        cluster.end(name)
    cluster.end("ticketed")
    cluster.api.patch(allocation, {"spec": {"topUps": [{"id": "second", "credits": 50_000}]}})
    situations.add_node(cluster, "flexible", "-cpu", cpu=10)

    assert_replaced_once(cluster, pods, "flexible")
    for pod in pods:
        if app_of(pod) not in ("marked", "flexible"):
            bound = cluster.wait_bound(pod)
            assert uid_of(bound) == uid_of(pod)
            assert stored(bound, STATE)["since"] == stored(pod, STATE)["since"]
    reshaped = cluster.pod("needs-cores")
    assert requests_of(reshaped) == {"cpu": "8", "memory": "1Gi"}
    assert reshaped["spec"]["containers"][0]["image"] == "example.com/worker"


def assert_the_records_hold(cluster, dra, orslot, terminal, before):
    def of_kind(kind):
        return [item for item in before if item["kind"] == kind]

    assert_the_eviction_is_finished(cluster, of_kind("Pod"))
    assert_claims_are_kept(cluster, dra, of_kind("Pod"), of_kind("ResourceClaim"))
    assert_the_profile_gives_its_shapes(cluster)
    assert_the_bumped_goes_first_and_the_held_stays(cluster, orslot, terminal)
    assert_usage_is_kept_and_counted_once(cluster, terminal, of_kind("UsageRecord"))

    assert cluster.overbooked() == cluster.evicted() == []
    assert [job["status"].get("failed", 0) for job in cluster.api.list("Job")] == [0] * 4
    assert cluster.events("UnreadableAnnotation") + cluster.events("Blocked") == []


def assert_the_eviction_is_finished(cluster, pods):
    (victim,) = [pod for pod in pods if annotation(pod, "orslot.io/evicting")]
    assert "deletionTimestamp" not in victim["metadata"]

    wait_until(lambda: cluster.evicted() == [name_of(victim)], "the eviction")
    cluster.delete(cluster.end(victim, 143))

    successor = cluster.one_bound("victim")
    assert stored(successor, STATE)["since"] == stored(victim, GRANT)["since"]
    cluster.end(successor)
    job = cluster.api.get("Job", "victim", cluster.namespace)
    wait_until(lambda: condition(cluster.api.refresh(job), "Complete"), "the Job's end")


def assert_claims_are_kept(cluster, dra, pods, claims):
    def identities(items):
        return [(uid_of(it), annotation(it, "orslot.io/devices"), it["spec"]) for it in items]

    assert [is_gated(pod) for pod in pods if name_of(pod) == "has-a-claim"] == [True]
    assert [bool(annotation(claim, "orslot.io/devices")) for claim in claims] == [True] * 2

    assert dra.names_given_to(cluster.wait_bound("has-a-claim")) == ["gpu-1"]
    assert dra.names_given_to(cluster.pod("has-a-device")) == ["gpu-0"]
    assert identities(dra.claims()) == identities(claims)

    newcomer = cluster.create(records.one_device("needs-a-device"))
    assert "needs 1 GPU" in cluster.wait_reason(newcomer, "Capacity")
    cluster.delete("has-a-device")
    assert dra.names_given_to(cluster.wait_bound(newcomer)) == ["gpu-0"]


def assert_the_profile_gives_its_shapes(cluster):
    named = in_pool("profile", objects.pod("named", annotations={records.PROFILE: "sizes"}))
    small = cluster.wait_bound(cluster.create(named))
    assert (shape_of(small), requests_of(small)) == ("small", {"cpu": "2"})
    assert env_of(small)["SIZE"] == "small"

    matched = in_pool("profile", objects.pod("matched", labels={"tool": "render"}))
    wait_until(
        lambda: annotation(cluster.create(matched, dry_run=True), records.PROFILE) == "sizes",
        "the profile to match a plain pod",
    )
    cluster.wait_reason(cluster.create(matched), "Capacity")
    cluster.end("profiled")
    assert shape_of(cluster.wait_bound("matched")) == "large"


def assert_the_bumped_goes_first_and_the_held_stays(cluster, orslot, terminal):
    cluster.end("busy")
    for job in ["bumped", "plain"]:  # The node has room for one.
        cluster.end(cluster.one_bound(job))
    witness = cluster.create(in_pool("queue", objects.pod("witness", records.WHOLE_NODE)))
    cluster.end(cluster.wait_bound(witness))
    wait_until(lambda: orslot.metric("orslot_pods_waiting", reason="Held") == 1, "one held pod")
    held = cluster.one_waiting("held")

    assert terminal.run("release", "job/held") == "job/held released\n"
    cluster.wait_bound(held)


def assert_usage_is_kept_and_counted_once(cluster, terminal, earlier):
    """Only one user's pod has run all along, on a GPU that costs a credit a second."""

    def as_of(items):
        return max(datetime.fromisoformat(item["asOf"]) for item in items)

    def sum_of(key, user, lines):
        wanted = {"model": "T4", "labels": {"user": user}}
        return sum(line[key] for line in lines if line.items() >= wanted.items())

    def lines_of(items):
        return [line for item in items for line in item["usage"]["lines"]]

    def saved_again():
        items = cluster.api.list("UsageRecord")
        return as_of(items) > as_of(earlier) and items

    later = wait_until(saved_again, "the usage to be saved")
    # A loaded Allocation is younger than the record, and nothing is charged from before it.
    made = cluster.api.get("Allocation", cluster.namespace)["metadata"]["creationTimestamp"]
    run = (as_of(later) - as_of(earlier)).total_seconds()
    paid = (as_of(later) - max(as_of(earlier), datetime.fromisoformat(made))).total_seconds()
    for key, growth, error in [("gpuHours", run / 3600, 1e-5), ("credits", paid, 1e-2)]:
        for user, change in {"running": growth, "ended": 0, "deleted": 0}.items():
            was = sum_of(key, user, lines_of(earlier))
            assert was > 0, (key, user)
            now = sum_of(key, user, lines_of(later))
            assert now == pytest.approx(was + change, abs=error), (key, user)

    kept = pytest.approx(sum_of("credits", "deleted", lines_of(earlier)), abs=1e-2)
    wait_until(
        lambda: (
            sum_of("credits", "deleted", terminal.json("usage", "--month=all")["usage"]) == kept
        ),
        "the command line to show the deleted pod's usage",
    )


def assert_the_recording_is_simulated(terminal, folder):
    """Its jobs are the pods running, ended, profiled, busy and has-a-device, and the victim."""
    (run,) = terminal.json("simulate", *records.recording_flags(folder))["runs"]
    assert run["finished"] == 6
