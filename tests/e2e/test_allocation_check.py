"""`orslot allocation check`, against answers worked out by hand.

Eight nodes of 100 cores, and two of 20 cores and 4 GPUs, earn 1,000 credits an hour. So one
Allocation may have 100, and all together 500.
"""

import json
import re
import subprocess

import pytest
import yaml

from deploy.local import REPOSITORY
from deploy.local.objects import GPU_MODEL, allocation, condition, node
from deploy.local.server import orslot_binary
from deploy.local.waiting import wait_until

NO_CRYPTO = {"orslot.io/keywords": "crypto=no"}
NODES = [node(f"cpu-{i}", cpu=100) for i in range(8)]
NODES += [node(f"gpu-{i}", cpu=20, gpus=4, annotations=NO_CRYPTO) for i in range(2)]


def day(number):
    return f"2040-01-{number:02}T00:00:00Z"


def promises(count, rate=100, **spec):
    return [allocation(f"team-{rate}-{i}", rate=rate, **spec) for i in range(count)]


def run(items, flags):
    command = [orslot_binary(), "allocation", "check", "--cluster=-", *flags.split()]
    listed = json.dumps({"kind": "List", "items": items})
    return subprocess.run(command, input=listed, capture_output=True, text=True, check=False)


def granted(rate, start, end):
    return {"reason": "Granted", "rate": rate, "start": day(start), "end": day(end)}


CASES = {
    "now": ([], "--credits 2400", granted(100, 1, 2)),
    "just in time": ([], "--credits 2400 --by 1d", granted(100, 1, 2)),
    "from what is left": (promises(5, 95), "--credits 2400", granted(25, 1, 5)),
    "from a later date": (promises(5, end=day(10)), "--credits 2400", granted(100, 10, 11)),
    "later, if that ends sooner": (
        promises(5, 99, end=day(3)),
        "--credits 2400",
        granted(100, 3, 4),
    ),
    "before a later promise": (promises(5, start=day(2)), "--credits 2400", granted(100, 1, 2)),
    "slowly, beside a later promise": (
        promises(5, 90, start=day(2)),
        "--credits 4800",
        granted(50, 1, 5),
    ),
    "in place of its own": (promises(5), "--credits 2400 -n team-100-0", granted(100, 1, 2)),
    "on the nodes with GPUs": ([], "--credits 2400 --resource gpu", granted(20, 1, 6)),
    "on the nodes that do not veto": ([], "--credits 3840 --keyword crypto", granted(80, 1, 3)),
    "over 10%": (
        [],
        "--credits 4800 --by 2040-01-02",
        {"reason": "OverMaxAllocationShare", "end": day(3)},
    ),
    "over 50%": (
        promises(5, 95),
        "--credits 2400 --by 2d",
        {"reason": "OverAllocationShare", "end": day(5)},
    ),
    "over 50% for ever": (
        promises(5),
        "--credits 1",
        {"reason": "OverAllocationShare", "end": None},
    ),
    "vetoed everywhere": (
        [],
        "--credits 1 --resource gpu --keyword crypto",
        {"reason": "Vetoed", "nodes": 0},
    ),
    "no such resource": ([], "--credits 1 --resource example.com/fpga", {"reason": "NoNodes"}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_answer(case):
    allocations, flags, expected = CASES[case]

    result = run(NODES + allocations, f"--from {day(1)} -o json {flags}")

    answer = json.loads(result.stdout)
    assert {key: answer[key] for key in expected} == expected
    assert answer["granted"] == (result.returncode == 0) == (answer["reason"] == "Granted")
    assert answer["granted"] == bool(answer["allocation"]) != bool(answer["message"])


def test_flops_at_the_example_prices():
    """Ten nodes of 8 x 19.5 + 100 x 0.04 teraFLOPS: a tenth of them do 1.3824e19 in a day."""
    labels = {GPU_MODEL: "NVIDIA-A100-SXM4-80GB"}
    nodes = [node(f"n{i}", cpu=100, gpus=8, labels=labels) for i in range(10)]
    config = REPOSITORY / "deploy/config/prices-in-flops.yaml"

    result = run(nodes, f"--config {config} --flops 1.3824e19 --from {day(1)} -o json")

    spec = json.loads(result.stdout)["allocation"]["spec"]
    assert spec == {"rate": 576, "start": day(1), "end": day(2)}


def test_the_manual_shows_the_real_table():
    flags = "--credits 2400 --keyword biology -n team-a --from 2040-01-01"
    table = run(NODES + promises(5, end=day(10)), flags).stdout
    assert f"{flags}\n{table}```" in (REPOSITORY / "docs/promising-work.md").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "one of --credits and --flops"),
        ("--credits 1 --flops 1", "one of --credits and --flops"),
        ("--credits 0", "--credits: must be above 0"),
        ("--credits 1e13", "limit of 9e12"),
        ("--flops 1e20", "needs flopsPerCredit"),
        ("--credits 1 --by 2001-01-01", "--by: .* is not after"),
        ("--credits 1 --by Friday", '--by: "Friday"'),
        ("--credits 1 --keyword a,b", "not one word"),
        ("--credits 1 -n Team", "not a namespace's name"),
    ],
)
def test_bad_input_is_refused_with_the_cause(flags, cause):
    result = run(NODES, flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(cause, result.stderr)


def test_what_it_grants_can_be_applied_and_is_within_share(cluster, start_orslot):
    cluster.create_all(NODES + promises(4) + promises(1, 70))
    start_orslot()
    items = json.loads(cluster.plane.kubectl("get", "nodes,allocations", "-o", "json").stdout)[
        "items"
    ]

    printed = run(items, "--credits 1000 --keyword yes --keyword 1e3 -n yours -o yaml").stdout
    yours = cluster.create(yaml.safe_load(printed))
    assert (yours["spec"]["rate"], yours["spec"]["keywords"]) == (30, ["1e3", "yes"])
    one_more = cluster.create(allocation("zealous", rate=1))

    def within_share(item):
        return wait_until(lambda: condition(cluster.api.refresh(item), "WithinShare"))["status"]

    assert (within_share(yours), within_share(one_more)) == ("True", "False")
