"""Schedules the nodes and pods of Alibaba's cluster-trace-gpu-v2023, all submitted at once.

Each GPU model that a pod accepts is one shape, and no pod ends. Every node shares its cards, so
that fractional pods can run. The run fails if the API server's objects show anything overbooked.
"""

import codecs
import csv
import io
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deploy.local import Json, LocalError, audit, objects
from deploy.local.api import Api, ApiError
from deploy.local.nodes import wait_until_open
from deploy.local.objects import GPU, GPU_MODEL
from deploy.local.server import Server

NODE_FILE = "openb_node_list_gpu_node.csv"
POD_FILE = "openb_pod_list_gpuspec33.csv"
_CLIENTS = 8
_PATIENCE_SECONDS = 120

Row = dict[str, str]


@dataclass(frozen=True)
class Workload:
    nodes: list[Json]
    pods: list[Json]


def read(folder: Path, *, shared: bool) -> Workload:
    """With `shared`, orslot hands out every card. Without, fractional pods are left out."""
    nodes = _read_rows(folder / NODE_FILE, lambda row: _node(row, shared))
    return Workload(nodes, _read_rows(folder / POD_FILE, lambda row: _pod(row, shared)))


def _node(row: Row, shared: bool) -> Json:
    cards = _count(row, "gpu")
    return objects.node(
        _name(row, "sn"),
        cpu=f"{_count(row, 'cpu_milli')}m",
        memory=f"{_count(row, 'memory_mib')}Mi",
        gpus=0 if shared else cards,
        shared_gpus=cards if shared else 0,
        labels={GPU_MODEL: row["model"]},
    )


def _pod(row: Row, shared: bool) -> Json | None:
    milli_gpus = _count(row, "num_gpu") * _count(row, "gpu_milli")
    if milli_gpus % 1000 and not shared:
        return None
    resources = {"cpu": f"{_count(row, 'cpu_milli')}m", "memory": f"{_count(row, 'memory_mib')}Mi"}
    if milli_gpus:
        resources[GPU] = f"{milli_gpus / 1000:g}"
    models = dict.fromkeys(filter(None, row["gpu_spec"].split("|")))
    shapes = [objects.shape(model, resources, nodeSelector={GPU_MODEL: model}) for model in models]
    return objects.pod(
        _name(row, "name"), shapes or [objects.shape("any", resources)], namespace="default"
    )


def _name(row: Row, column: str) -> str:
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", row[column]):
        raise ValueError(f"{column} is {row[column]!r}, which Kubernetes does not take as a name")
    return row[column]


def _count(row: Row, column: str) -> int:
    with suppress(ValueError):
        if (number := float(row[column])) >= 0 and number.is_integer():
            return int(number)
    raise ValueError(f"{column} is {row[column]!r}, not a whole number")


def _read_rows(path: Path, convert: Callable[[Row], Json | None]) -> list[Json]:
    try:
        content = path.read_bytes()
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise LocalError(f"cannot read {path}: {error}") from error
    lines = csv.reader(io.StringIO(text, newline=None), delimiter=max(",;\t", key=text.count))
    rows = ([cell.strip() for cell in line] for line in lines if "".join(line).strip())
    try:
        header = [title.lower() for title in next(rows, [])]
        items = [item for row in rows if (item := convert(dict(zip(header, row, strict=False))))]
    except KeyError as error:
        raise LocalError(f"{path}:{lines.line_num}: the column {error} is missing") from error
    except (ValueError, csv.Error) as error:
        raise LocalError(f"{path}:{lines.line_num}: {error}") from error
    if not items:
        raise LocalError(f"{path} has no rows")
    return items


def replay(workload: Workload, api: Api, server: Server) -> None:
    def submit(pod: Json) -> str:
        """Returns the reason for a refusal."""
        try:
            api.create(pod)
        except ApiError as error:
            if "denied the request" not in error.message:
                raise
            return f"{objects.name_of(pod)}: {error.message}"
        return ""

    print(f"Creating {len(workload.nodes)} nodes and {len(workload.pods)} pods.")
    clients = ThreadPoolExecutor(_CLIENTS)
    try:
        list(clients.map(api.create, workload.nodes))
        wait_until_open(api)
        submissions = [clients.submit(submit, pod) for pod in workload.pods]
        seconds = _follow(submissions, server)
    finally:
        clients.shutdown(cancel_futures=True)
    _report(api, [refusal for future in submissions if (refusal := future.result())], seconds)


def _follow(submissions: list[Future[str]], server: Server) -> float:
    """Shows progress until every pod is bound or waits. Returns the seconds to the last bind."""
    start = last_bind = last_change = last_shown = time.monotonic()
    bound, shown = 0, ""
    is_terminal = sys.stdout.isatty()
    while True:
        time.sleep(0.25)
        now = time.monotonic()
        refusals = [future.result() for future in submissions if future.done()]
        grants = int(server.metric("orslot_grants_total"))
        waiting = int(server.metric("orslot_pods_waiting"))
        if grants > bound:
            bound, last_bind = grants, now
        line = f"  {len(refusals)} submitted, {bound} bound, {waiting} waiting"
        if line != shown:
            shown, last_change = line, now
        decided = bound + waiting + sum(map(bool, refusals))
        finished = decided >= len(submissions) and not server.metric("orslot_tickets")
        if is_terminal or finished or now - last_shown > 5:
            print(line, end="\033[K\r" if is_terminal and not finished else "\n", flush=True)
            last_shown = now
        if finished:
            return last_bind - start
        if now - last_change > _PATIENCE_SECONDS:
            raise LocalError(f"no progress after{line[1:]}:\n{server.process.log_tail()}")


def _report(api: Api, refusals: list[str], seconds: float) -> None:
    nodes, pods = api.list("Node"), api.list("Pod")
    bound = sum(map(objects.holds_room, pods))
    held, capacity = audit.gpus_allocated(nodes, pods)
    print(f"""
Pods bound      {bound} ({len(pods) - bound} wait, {len(refusals)} can never run)
Pods a second   {bound / seconds if bound else 0:.0f} (in {seconds:.1f} s)
GPUs allocated  {float(held):.1f} of {capacity} ({float(held / (capacity or 1)):.1%})""")
    for refusal in refusals[:3]:
        print(f"Refused         {refusal}")
    if findings := audit.overbooked(nodes, pods):
        raise LocalError("\n".join(["nodes are overbooked:", *findings]))
    print("No node or card is overbooked, by the API server's own objects.")
