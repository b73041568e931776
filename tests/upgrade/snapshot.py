"""A cluster's objects, taken out of one control plane and put into another."""

import json
import math
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from deploy.local import Json
from deploy.local.control_plane import has_dra
from deploy.local.objects import uid_of
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster

STORED = Path(__file__).with_name("stored")

# Owners before what they own.
_KINDS = ("Node", "Allocation", "ShapeProfile", "UsageRecord", "Job", "Pod", "Hold", "Bump")
_DRA_KINDS = ("ResourceSlice", "ResourceClaim")
_WRITTEN_AT = re.compile(r'"(?:creationTimestamp|asOf)":"([^"]+)"')
_SECOND = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")


def take(cluster: Cluster) -> list[Json]:
    kinds = _KINDS + (_DRA_KINDS if has_dra() else ())
    items = [item for kind in kinds for item in cluster.api.list(kind)]
    items = [item for item in items if item["metadata"].get("namespace") != "kube-system"]
    for item in items:
        for key in ("managedFields", "resourceVersion"):
            item["metadata"].pop(key, None)
    return items


def write(items: list[Json], file: Path) -> None:
    file.write_text("".join(json.dumps(item, separators=(",", ":")) + "\n" for item in items))


def load(cluster: Cluster, file: Path, close_webhooks: Callable[[], None]) -> None:
    """Creates the file's objects as if they had been stored just now. orslot must not be running.

    The webhooks must be off. `close_webhooks` turns them on, so that no Job can make a new pod
    while its controller catches up with the loaded ones.
    """
    lines = _brought_up_to_date(file.read_text()).splitlines()
    new_uids: dict[str, str] = {}
    active: dict[str, int] = {}
    with cluster.plane.controllers_paused():
        for line in lines:
            item = _with_uids(json.loads(line), new_uids)
            new_uids[uid_of(item)] = uid_of(_create(cluster, item))
            if item["kind"] == "Job":
                active[new_uids[uid_of(item)]] = item["status"]["active"]
        close_webhooks()
    wait_until(
        lambda: {uid_of(job): job["status"]["active"] for job in cluster.api.list("Job")} == active,
        "the Jobs to find their pods",
    )


def _brought_up_to_date(text: str) -> str:
    """Moves all times alike, so that the latest write is new. Else pods would be years old."""

    def seconds(stamp: str) -> float:
        return datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp()

    shift = math.floor(time.time() - max(map(seconds, _WRITTEN_AT.findall(text)))) - 1

    def moved(stamp: re.Match[str]) -> str:
        return datetime.fromtimestamp(seconds(stamp[0]) + shift, UTC).strftime("%Y-%m-%dT%H:%M:%S")

    return _SECOND.sub(moved, text)


def _with_uids(item: Json, new_uids: dict[str, str]) -> Json:
    text = json.dumps(item)
    for old, new in new_uids.items():
        text = text.replace(old, new)
    result: Json = json.loads(text)
    return result


def _create(cluster: Cluster, item: Json) -> Json:
    metadata = {k: v for k, v in item["metadata"].items() if k != "uid"}
    if "namespace" in metadata:
        metadata["namespace"] = cluster.namespace
    if item["kind"] == "Allocation":
        metadata["name"] = cluster.namespace
    if item["kind"] == "UsageRecord":
        month = item["asOf"][: len("2030-01")]  # It has moved with the times.
        metadata["name"] = f"{cluster.namespace}.{month}"
        metadata["labels"]["orslot.io/month"] = month
        item["usage"] |= {"namespace": cluster.namespace, "month": month}
    if item["kind"] == "Job":
        # The API server writes these again, with the new uid. The controller writes the status.
        del item["spec"]["selector"]
        for labels in (metadata["labels"], item["spec"]["template"]["metadata"]["labels"]):
            del labels["controller-uid"], labels["batch.kubernetes.io/controller-uid"]
        return cluster.create(item | {"metadata": metadata})
    created = cluster.create(item | {"metadata": metadata})
    if "status" not in item:
        return created
    # A grant names its pod's uid, which is known only now.
    notes = _with_uids(metadata.get("annotations", {}), {uid_of(item): uid_of(created)})
    cluster.api.patch(created, {"metadata": {"annotations": notes}})
    return cluster.api.patch(created, {"status": item["status"]}, "status")
