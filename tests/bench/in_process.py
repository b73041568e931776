"""The rows of orslot_bench, which drives the Scheduler with no server."""

import json
import subprocess
from collections import defaultdict

from tests.bench.measure import Settings, program, report, require

Counters = dict[str, list[float]]


def queue(settings: Settings) -> None:
    nodes = 5000 if settings.scale >= 1 else 500
    medians = []
    for name, counters in _run(settings, f"QueuePass/nodes:{nodes}/").items():
        medians.append(report(f"{name}: median", counters["median_ms"], "ms"))
        report(f"{name}: p99", counters["p99_ms"], "ms")
    report("ten times as many waiting, over the baseline", [medians[1] / medians[0]])


def deep_queue(settings: Settings) -> None:
    medians = []
    for name, counters in _run(settings, "AfterAnEnd").items():
        medians.append(report(f"{name}: median", counters["median_ms"], "ms"))
        report(f"{name}: p99", counters["p99_ms"], "ms")
        report(f"{name}: longest stall", counters["stall_ms"], "ms")
        report(f"{name}: at rest", counters["rest_percent"], "% of a core")
        if len(medians) % 2 == 0:
            report("ten times as many waiting, over the baseline", [medians[-1] / medians[-2]])


def stalls(settings: Settings) -> None:
    for name, counters in _run(settings, "StallBy").items():
        report(f"{name}: longest stall", counters["stall_ms"], "ms")
        if "work_ms" in counters:
            report(f"{name}: work after an end", counters["work_ms"], "ms")


def matching(_: Settings) -> None:
    others = "--benchmark_filter=-QueuePass|AfterAnEnd|StallBy"
    subprocess.run([program("orslot_bench"), others], check=True)


def _run(settings: Settings, pattern: str) -> dict[str, Counters]:
    """Each case's counters, round by round."""
    command = [
        str(program("orslot_bench")),
        f"--benchmark_filter={pattern}",
        "--benchmark_format=json",
    ]
    cases = defaultdict[str, Counters](lambda: defaultdict(list))
    for _ in range(settings.rounds):
        done = subprocess.run(command, capture_output=True, check=True)
        for case in json.loads(done.stdout)["benchmarks"]:
            require("error_message" not in case, f"{case['name']}: {case.get('error_message')}")
            name = ", ".join(case["name"].partition("/iterations")[0].split("/")[1:])
            for counter, value in case.items():
                cases[name][counter].append(value)
    return cases
