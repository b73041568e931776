"""Balances, on a real control plane. A core costs a credit a second here, and a GPU twenty."""

import itertools
import random
import re
import time
from datetime import UTC, datetime

import pytest

from deploy.local import kubelet, objects
from deploy.local.api import ApiError
from deploy.local.objects import GPU, allocation, container, is_gated, name_of, shape, shape_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import job

A_SECOND = 3600  # As a rate or a price: a credit a second.
PRICES = {"prices": {"cpu": A_SECOND, GPU: 20 * A_SECOND}}
METERING_ERROR = 3  # Seconds of each pod's run, as docs/balances.md promises.


def cores(count, duration="60s"):
    return [shape("cpu", {"cpu": count}, **({"duration": duration} if duration else {}))]


def timestamp(text):
    return datetime.fromisoformat(text).timestamp()


class Budget:
    """An Allocation, by default that of the test's own namespace."""

    def __init__(self, cluster, namespace="", **spec):
        self.api = cluster.api
        self.object = cluster.create(allocation(namespace or cluster.namespace, **spec))

    def edit(self, **spec):
        self.api.patch(self.object, {"spec": spec})

    def save(self, **status):
        self.api.patch(self.object, {"status": status}, "status")

    def status(self, **expected):
        """Waits until the saved status has these values."""

        def saved():
            status = self.api.refresh(self.object).get("status", {})
            assert {key: status.get(key) for key in expected} == expected
            return status

        return wait_until(saved, f"the status {expected}")


def test_a_pod_starts_when_accrual_covers_it_and_a_cheaper_shape_sooner(cluster, start_orslot):
    cluster.add_node("n1", cpu=8)
    orslot = start_orslot(PRICES)
    start = datetime.fromtimestamp(int(time.time()) + 2, UTC)
    Budget(cluster, rate=30 * A_SECOND, start=start.isoformat()).status()

    cluster.submit("dear", cores(2))
    said = cluster.wait_reason("dear", "Balance").rpartition("start: ")[2]
    cluster.submit("flexible", [shape("large", {"cpu": 4}, duration="60s"), *cores(1)])

    covered = start.timestamp() + 120 / 30
    assert timestamp(said) == covered
    assert shape_of(cluster.wait_bound("flexible")) == "cpu"
    cluster.wait_bound("dear")
    covered += 60 / 30  # The cheaper pod took its credits first.
    bound = wait_until(lambda: re.search(r"(\S+) info pod \S+/dear: bound", orslot.log.read_text()))
    assert -0.01 <= timestamp(bound[1]) - covered < 2


def test_a_pod_evicts_nobody_until_it_can_pay(cluster, start_orslot):
    cluster.add_node("n1", cpu=1)
    urgent = objects.make("PriorityClass", "urgent-and-poor", value=1000)
    cluster.create(urgent)
    budget = Budget(cluster, initial=59, max=100)
    start_orslot(PRICES)
    victim = cluster.run(cluster.submit("victim", cores(1), namespace=cluster.add_namespace()))

    cluster.submit("urgent", cores(1), priorityClassName=name_of(urgent))
    cluster.wait_reason("urgent", "Balance")
    budget.edit(topUps=[{"id": "too-little", "credits": 0.5}])
    budget.status(balance=59.5)
    assert is_gated(cluster.pod("urgent"))
    assert "deletionTimestamp" not in cluster.pod(victim)["metadata"]

    budget.edit(topUps=[{"id": "enough", "credits": 0.5}])
    wait_until(lambda: "deletionTimestamp" in cluster.pod(victim)["metadata"], "the eviction")
    cluster.delete(victim)
    cluster.wait_bound("urgent")


@pytest.mark.parametrize(("duration", "estimate"), [("100s", 100), (None, 600), ("1s", 60)])
def test_a_burst_reserves_no_more_than_the_balance(cluster, start_orslot, duration, estimate):
    cluster.add_node("n1", cpu=64)
    budget = Budget(cluster, initial=3.5 * estimate)
    start_orslot(PRICES)

    cluster.create_all([objects.pod(f"pod-{i}", cores(1, duration)) for i in range(10)])

    cluster.wait_counts(bound=3, waiting=7)
    budget.status(reserved=3 * estimate, used=0)


def test_an_early_end_gives_the_rest_back_and_a_refused_pod_is_free(cluster, start_orslot):
    cluster.add_node("n1")
    budget = Budget(cluster, initial=1100)
    orslot = start_orslot(PRICES)
    first = cluster.run(cluster.submit("first", cores(1, "1000s")))
    cluster.submit("second", cores(1, "1000s"))
    cluster.wait_reason("second", "Balance")

    cluster.end(first)
    kubelet.refuse(cluster.api, cluster.wait_bound("second"))

    wait_until(lambda: cluster.events("NeverStarted"))
    ((pod, charged),) = re.findall(r"pod \S+/(\S+): charged (\S+) credits", orslot.log.read_text())
    status = budget.status(reserved=0, used=float(charged))
    assert pod == "first"
    assert status["balance"] == pytest.approx(1100 - float(charged)) and status["balance"] > 1000
    assert orslot.metric("orslot_used", namespace=cluster.namespace) == pytest.approx(
        float(charged)
    )


def test_sidecars_and_plain_pods_are_paid_for_at_the_nodes_price(cluster, start_orslot):
    cluster.add_node("n1", gpus=2, labels={"tier": "fast"}, taints=[])
    fast = {"nodeSelector": {"tier": "fast"}, "resources": {GPU: 50 * A_SECOND}}
    budget = Budget(cluster, initial=100_000)
    start_orslot({"prices": [fast, {"resources": PRICES["prices"]}]})
    namespace = objects.make("Namespace", cluster.namespace)
    wait_until(lambda: "orslot.io/managed" in cluster.api.refresh(namespace)["metadata"]["labels"])

    sidecar = container("sidecar", {GPU: 1}, restartPolicy="Always")
    cluster.wait_bound(cluster.submit("with-sidecar", cores(1), initContainers=[sidecar]))
    cluster.wait_bound(cluster.submit("plain", requests={"cpu": 2}))

    budget.status(reserved=(1 + 50) * 60 + 2 * 600)
    with pytest.raises(ApiError, match="more than the namespace's Allocation can ever hold"):
        cluster.create(job(objects.pod("endless", cores(1, "2d"))))


def test_a_yielding_namespace_uses_idle_room_but_goes_last(cluster, start_orslot):
    cluster.add_node("n1", cpu=1)
    funded = cluster.add_namespace()
    cluster.create(allocation(funded, initial=1000))
    Budget(cluster, whenEmpty="Yield")
    start_orslot(PRICES)
    cluster.run(cluster.submit("idle-room", cores(1)))
    cluster.wait_reason(cluster.submit("older", cores(1)), "Capacity")
    younger = cluster.submit("younger", cores(1), namespace=funded)
    cluster.wait_reason(younger, "Capacity")

    cluster.end("idle-room")
    cluster.end(cluster.run(younger))

    cluster.wait_bound("older")


def test_the_books_balance_after_crashes_under_churn(cluster, start_orslot):
    """Each pod has a namespace to itself, so that no error can hide another."""
    chance = random.Random(5)
    cluster.add_node("n1")
    namespaces = [cluster.add_namespace() for _ in range(4)]
    budgets = [Budget(cluster, name, initial=1000, rate=7 * A_SECOND) for name in namespaces]
    orslot = start_orslot(PRICES)
    pods = [cluster.wait_bound(cluster.submit("pod", cores(1), namespace=n)) for n in namespaces]
    top_ups, times = [], []

    for step, (act, pod) in enumerate(itertools.product([cluster.run, cluster.end], pods)):
        time.sleep(chance.uniform(0.6, 1.4))  # The random moment.
        top_ups.append({"id": str(step), "credits": 10})
        for budget in budgets:
            budget.edit(topUps=top_ups)
        if chance.random() < 0.5:
            orslot.kill()
        act(pod)
        times.append(time.time())
        orslot.restart()

    for budget, started, ended in zip(budgets, times[:4], times[4:], strict=True):
        status = budget.status(reserved=0, appliedTopUps=top_ups)
        age = timestamp(status["asOf"]) - timestamp(budget.object["metadata"]["creationTimestamp"])
        assert status["accrued"] == pytest.approx(7 * age, abs=1e-4)
        assert status["balance"] == pytest.approx(1080 + 7 * age - status["used"], abs=1e-4)
        assert status["used"] == pytest.approx(ended - started, abs=METERING_ERROR)


def test_a_clock_behind_the_last_save_mints_nothing(cluster, start_orslot):
    budget = Budget(cluster, rate=A_SECOND)
    budget.save(balance=20, asOf="2200-01-01T00:00:00Z")

    start_orslot(PRICES)

    budget.status(balance=20, accrued=0, asOf="2200-01-01T00:00:00Z")


def test_editing_and_deleting_an_allocation_disturbs_no_pod(cluster, start_orslot):
    cluster.add_node("n1")
    budget = Budget(cluster, initial=100)
    orslot = start_orslot(PRICES)
    cluster.run(cluster.submit("running", cores(1)))
    cluster.wait_reason(cluster.submit("held", cores(1, "80s")), "Balance")

    budget.edit(max=1, rate=A_SECOND, keywords=["biology"])
    status = wait_until(lambda: (saved := budget.status())["used"] > 0 and saved)
    assert status["balance"] == pytest.approx(100 - status["used"])

    cluster.api.delete(budget.object)
    cluster.wait_bound("held")
    again = Budget(cluster, initial=1000)
    wait_until(lambda: again.status()["reserved"] > 80)
    cluster.end("running")
    status = again.status(reserved=80)
    assert status["balance"] == pytest.approx(1000 - status["used"])
    assert orslot.metric("orslot_balance", namespace=cluster.namespace) == pytest.approx(
        status["balance"]
    )
    assert list(map(name_of, cluster.bound())) == ["held"]


def test_a_ticket_given_and_returned_again_and_again_costs_nothing(cluster, start_orslot, proxy):
    cluster.add_node("n1")
    budget = Budget(cluster, initial=100)
    orslot = start_orslot(PRICES, proxy=proxy)
    proxy.on("POST", "/binding$", times=None).refuse(403)

    cluster.submit("unlucky", cores(1))
    wait_until(lambda: orslot.log.read_text().count("ticket returned") >= 3, "three refusals")
    cluster.delete("unlucky")

    wait_until(lambda: orslot.metric("orslot_reserved") == 0)
    assert orslot.stop() == 0
    budget.status(balance=100, used=0, reserved=0)


@pytest.mark.parametrize("slow", ["allocations", "pods"])
def test_a_slow_list_at_a_restart_loses_no_balance(cluster, start_orslot, proxy, slow):
    cluster.add_node("n1")
    budget = Budget(cluster, initial=1200, max=1200)
    budget.save(balance=240, used=960, asOf=datetime.now(UTC).isoformat())
    listing = proxy.on("LIST", f"/{slow}$").pause_before()
    orslot = start_orslot(PRICES, proxy=proxy, wait=False)
    listing.wait()
    wait_until(lambda: "serving the webhooks" in orslot.log.read_text())

    assert is_gated(cluster.submit("early", cores(1)))
    cluster.submit("too-dear", cores(5))
    listing.release()

    cluster.wait_bound("early")
    cluster.wait_reason("too-dear", "Balance")
    budget.status(balance=240, reserved=60, used=960)
