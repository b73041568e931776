"""Measures orslot beside a baseline. With no ROW, runs every row but the soak."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from deploy.local import LocalError
from tests.bench import (
    at_rest,
    freed_room,
    history,
    in_process,
    jobs,
    large_group,
    latency,
    reclaim,
    simulator,
    soak,
    stalls,
    startup,
    throughput,
)
from tests.bench.measure import Settings

ROWS: dict[str, Callable[[Settings], None]] = {
    "freed-room": freed_room.run,
    "throughput": throughput.run,
    "large-group": large_group.run,
    "group-start": jobs.group,
    "jobs": jobs.one_pod_jobs,
    "pinned": jobs.pinned,
    "reclaim": reclaim.run,
    "latency": latency.run,
    "queue": in_process.queue,
    "deep-queue": in_process.deep_queue,
    "large-requests": in_process.stalls,
    "stalls": stalls.run,
    "simulator": simulator.run,
    "at-rest": at_rest.run,
    "waiting-jobs": jobs.waiting,
    "listing": at_rest.listing,
    "running": at_rest.running,
    "history": history.run,
    "startup": startup.replayed,
    "startup-real": startup.real,
    "matching": in_process.matching,
    "soak": soak.run,
}


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--scale", type=positive, default=1, help="of nodes and pods (1)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (3)")
    parser.add_argument("--minutes", type=positive, default=10, help="the soak's length (10)")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"no row is named {unknown[0]}: choose from {', '.join(ROWS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    for row in arguments.rows or [row for row in ROWS if row != "soak"]:
        print(f"\n{row} (load average {os.getloadavg()[0]:.1f})", flush=True)
        with tempfile.TemporaryDirectory(prefix="orslot-bench-") as folder:
            try:
                ROWS[row](
                    Settings(Path(folder), arguments.scale, arguments.rounds, arguments.minutes)
                )
            except LocalError as error:
                print(f"{row}: {error}", file=sys.stderr)
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
