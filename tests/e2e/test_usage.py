"""Usage by month, model and label: in the cluster, on the command line and in the metrics."""

import csv
import re
from datetime import UTC, datetime, timedelta

import pytest

from deploy.local import objects
from deploy.local.objects import GPU, GPU_MODEL, shape
from deploy.local.waiting import wait_until

# A GPU costs a credit a second.
CONFIG = {"prices": {"cpu": 0, "gpu": 3600}, "usageLabels": ["user", "example.com/project"]}


def on(model, gpus=1):
    return [shape("gpu", {GPU: gpus}, nodeSelector={GPU_MODEL: model})]


@pytest.fixture
def models(cluster):
    for model in ("A100", "H100"):
        cluster.add_node(model.lower(), gpus=8, labels={GPU_MODEL: model})
    return cluster


def used(cluster):
    return cluster.api.get("Allocation", cluster.namespace)["status"]["used"]


def total(terminal, *flags):
    return sum(row["credits"] for row in terminal.json("usage", "--month", "all", *flags)["usage"])


def test_the_time_slices_of_a_card_add_up_to_one_gpu(cluster, start_orslot, terminal):
    cluster.add_node("sliced", gpus=4, labels={f"{GPU}.replicas": "4"})
    cluster.add_node("whole", gpus=1, labels={GPU_MODEL: "H100"})
    start_orslot(CONFIG)
    team = cluster.add_allocation(initial=10**6)
    pods = [cluster.run(cluster.submit(f"p{i}", [shape("gpu", {GPU: 1})])) for i in range(5)]

    # Each reserves ten minutes.
    wait_until(
        lambda: cluster.api.refresh(team)["status"]["reserved"] == pytest.approx(1200, rel=0.05)
    )
    wait_until(lambda: total(terminal) > 0, "some usage")
    for pod in pods:
        cluster.end(pod)
    for row in terminal.json("usage", "--by", "model")["usage"]:
        assert row["gpuHours"] * 3600 == pytest.approx(row["credits"], abs=0.1)


def test_usage_adds_up_to_the_allocations_use_across_a_kill(models, start_orslot, terminal):
    orslot = start_orslot(CONFIG)
    models.add_allocation(initial=10**6)
    models.run(models.submit("a", on("A100", 2), labels={"user": "ada"}))
    models.run(models.submit("b", on("H100"), labels={"user": "bo", "example.com/project": "x"}))
    wait_until(lambda: total(terminal) > 0, "some usage")
    assert (
        orslot.metric("orslot_usage_gpu_seconds_total", model="H100", label_example_com_project="x")
        > 0
    )
    orslot.kill()
    models.end("a")
    orslot.start()
    models.end("b")

    def adds_up():
        assert models.api.get("Allocation", models.namespace)["status"]["inUse"] == {}
        # The kill falls between two saves, and each end is known to a second.
        assert total(terminal) == pytest.approx(used(models), abs=3)
        assert total(terminal, "-A") == pytest.approx(total(terminal), abs=1e-4)
        return True

    wait_until(adds_up, "the sums to agree")
    rows = terminal.json("usage", "--by", "model,user")["usage"]
    assert [(row["model"], row["labels"]) for row in rows] == [
        ("A100", {"user": "ada"}),
        ("H100", {"user": "bo"}),
    ]
    assert all(row["gpuHours"] == pytest.approx(row["credits"] / 3600, abs=1e-5) for row in rows)
    assert len(terminal.json("usage", "--by", "namespace")["usage"]) == 1
    assert re.search(
        rf"/b: charged .*, for {GPU}=1 in shape gpu on h100 \(H100\)$", orslot.log.read_text(), re.M
    )


def test_earlier_months_are_kept_for_13_even_if_their_namespace_has_gone(
    models, start_orslot, terminal
):
    month = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    last = f"{month - timedelta(days=1):%Y-%m}"

    def record(namespace, period, model):
        usage = {
            "namespace": namespace,
            "month": period,
            "lines": [{"model": model, "gpuHours": 5, "credits": 7}],
        }
        item = objects.make(
            "UsageRecord", f"{namespace}.{period}", asOf=f"{month:%FT%TZ}", usage=usage
        )
        item["metadata"]["labels"] = {"orslot.io/month": period}
        models.create(item)

    record(models.namespace, last, "A100")
    record("gone", last, '=HYPERLINK("x"),y')
    record("gone", "2020-01", "A100")
    start_orslot(CONFIG)

    (row,) = wait_until(lambda: terminal.json("usage", "--month", last)["usage"], "last month")
    assert (row["gpuHours"], row["credits"]) == (5, 7)
    assert terminal.json("usage")["usage"] == []
    table = list(
        csv.reader(terminal.run("usage", "-A", "--month", "last", "-o", "csv").splitlines())
    )
    assert table[:2] == [
        ["month", "namespace", "model", "gpuHours", "credits"],
        [last, "gone", '\'=HYPERLINK("x"),y', "5", "7"],
    ]
    wait_until(lambda: len(models.api.list("UsageRecord")) == 2, "the old month to go")
    assert "not a month" in terminal.failure("usage", "--month", "2030-13")
