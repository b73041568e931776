"""The cluster's pods at one moment, by workload."""

from collections import defaultdict

from deploy.local import Json
from deploy.local.objects import annotation, holds_room, node_of

Key = tuple[str, str]  # A workload's namespace and name.


def key_of(pod: Json) -> Key:
    return pod["metadata"]["namespace"], pod["metadata"]["labels"]["app"]


def index_of(pod: Json) -> str | None:
    return annotation(pod, "batch.kubernetes.io/job-completion-index")


def is_leaving(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def is_victim(pod: Json) -> bool:
    return bool(node_of(pod) and is_leaving(pod) and annotation(pod, "orslot.io/evicting"))


def runs(pod: Json) -> bool:
    return holds_room(pod) and not is_leaving(pod)


def size_of(pod: Json) -> int:
    """That of the group in which it was bound."""
    return int(annotation(pod, "orslot.io/worker-count") or 1)


def by_workload(pods: list[Json]) -> dict[Key, list[Json]]:
    workloads = defaultdict(list)
    for pod in pods:
        workloads[key_of(pod)].append(pod)
    return workloads
