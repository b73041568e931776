"""The rows of orslot_bench, which drives the Scheduler with no server."""

import json
import subprocess

from tests.bench.measure import Settings, program, report, require


def queue(settings: Settings) -> None:
    nodes = 5000 if settings.scale >= 1 else 500
    flags = [f"--benchmark_filter=QueuePass/nodes:{nodes}/", "--benchmark_format=json"]
    runs = []
    for _ in range(settings.rounds):
        done = subprocess.run([program("orslot_bench"), *flags], capture_output=True, check=True)
        runs.append(json.loads(done.stdout)["benchmarks"])
    medians = []
    for cases in zip(*runs, strict=True):
        for case in cases:
            require("error_message" not in case, case.get("error_message", ""))
        size = ", ".join(cases[0]["name"].split("/")[1:3])
        medians.append(report(f"{size}: median", [case["median_ms"] for case in cases], "ms"))
        report(f"{size}: p99", [case["p99_ms"] for case in cases], "ms")
    report("ten times as many waiting, over the baseline", [medians[1] / medians[0]])


def matching(_: Settings) -> None:
    subprocess.run([program("orslot_bench"), "--benchmark_filter=-QueuePass"], check=True)
