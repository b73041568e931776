"""Settings, statistics, and what the kernel knows of a process."""

import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from deploy.local import LocalError
from deploy.local.api import Api
from deploy.local.server import orslot_binary
from deploy.local.waiting import wait_until

# As the chart sets it.
CONFIG = {"narrowFilter": True}


@dataclass(frozen=True)
class Settings:
    folder: Path
    scale: float
    rounds: int
    minutes: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))


def program(name: str) -> Path:
    """A benchmark program, from the same build as orslot."""
    path = orslot_binary().with_name(name)
    if not path.exists():
        raise LocalError(f"{path} is missing: run ./dev bench")
    return path


def require(condition: object, otherwise: str) -> None:
    """A figure counts only if the work was done right."""
    if not condition:
        raise LocalError(otherwise)


def report(what: str, samples: Sequence[float], unit: str = "") -> float:
    """Prints the median of `samples` with their range, and returns the median."""
    spread = f" ({_number(min(samples))} to {_number(max(samples))})" if len(samples) > 1 else ""
    print(f"  {what:<62} {_number(median(samples)):>7} {unit}{spread}".rstrip(), flush=True)
    return median(samples)


def percentile(samples: Sequence[float], percent: int) -> float:
    return sorted(samples)[min(len(samples) * percent // 100, len(samples) - 1)]


def megabytes(pid: int, field: str) -> float:
    """VmRSS is the resident size, and VmHWM its peak."""
    found = re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[0]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_by_program() -> Counter[str]:
    """Milliseconds used so far by each program that the main thread has started."""
    used = Counter[str]()
    for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        name = Path(f"/proc/{child}/comm").read_text().strip()
        used[name] += round(cpu_seconds(int(child)) * 1000)
    return used


def requests_by_kind(api: Api) -> Counter[str]:
    """What the API server has answered so far, such as "PATCH pods/status"."""
    answered = Counter[str]()
    pattern = (
        r'^apiserver_request_total{.*,resource="(\w+)".*subresource="(\w*)",verb="(\w+)".* (\d+)$'
    )
    metrics = api.request("GET", "/metrics")["message"]
    for resource, subresource, verb, count in re.findall(pattern, metrics, re.MULTILINE):
        answered[f"{verb} {resource}/{subresource}".rstrip("/")] += int(count)
    return answered


def wait_until_quiet() -> None:
    """Waits until our programs together use under a third of a core."""

    def is_quiet() -> bool:
        before = cpu_by_program().total()
        time.sleep(1)
        return cpu_by_program().total() - before < 333

    wait_until(is_quiet, "the control plane to go quiet", timeout=900)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
