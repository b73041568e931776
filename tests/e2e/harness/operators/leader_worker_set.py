"""LeaderWorkerSet: a real StatefulSet of leaders, each of which owns a StatefulSet of workers."""

import hashlib
import json
from collections.abc import Callable

from deploy.local import Json, objects
from deploy.local.objects import Strings, name_of, uid_of
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.operators.operator import Operator, holds, is_leaving, marked
from tests.e2e.harness.operators.real import Program

PREFIX = "leaderworkerset.sigs.k8s.io/"
_REVISION = f"{PREFIX}template-revision-hash"


class LeaderWorkerSetController(Operator):
    """By default, a group is made again when a pod of it is deleted or a container restarts.

    It finds a worker's leader by name, so the end of an old worker can cost a new leader its place.
    The real one may miss the loss of a pod that was never bound. This one misses none that it saw.
    """

    KIND = Kind(
        "leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", (".spec.replicas", ".status.replicas")
    )

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._groups: dict[str, Json] = {}  # Each leaderWorkerTemplate, by its revision.
        self._seen: dict[str, Json] = {}  # The pods of the last pass, by their uids.

    def _program(self) -> Program:
        config = {
            "apiVersion": "config.lws.x-k8s.io/v1alpha1",
            "internalCertManagement": {"enable": False},
        }
        return Program("leaderworkerset", config=config, names_certificates=True)

    def _pod_webhook(self) -> Callable[[Json], object]:
        return _label_pod

    def _reconcile(self, item: Json) -> None:
        group = item["spec"]["leaderWorkerTemplate"]
        self._groups[_revision_of(group)] = group
        pods = self._cluster.pods(labels=f"{PREFIX}name={name_of(item)}")
        self._keep_leaders(item, pods)
        leaders = {name_of(pod): pod for pod in pods if _label(pod, "worker-index") == "0"}
        for pod in self._troubled(pods):
            leader = leaders.get(f"{name_of(item)}-{_label(pod, 'group-index')}")
            if leader and _restarts_for(pod, leader, _beside(leader, pods), group):
                self._delete(leaders.pop(name_of(leader)), "Foreground")
        sets = set(map(name_of, self._cluster.api.list("StatefulSet", self._cluster.namespace)))
        waits = item["spec"].get("startupPolicy") == "LeaderReady"
        for name, leader in leaders.items():
            its = self._groups[leader["metadata"]["labels"][_REVISION]]
            is_due = not is_leaving(leader) and (not waits or holds(leader, "Ready"))
            if its["size"] > 1 and name not in sets and is_due:
                self._create(leader, _workers(its, leader))

    def _keep_leaders(self, item: Json, pods: list[Json]) -> None:
        """A rollout goes from the last group to the first, each once those above it are ready."""
        group, replicas = item["spec"]["leaderWorkerTemplate"], item["spec"].get("replicas", 1)
        updated = [
            int(_label(pod, "group-index"))
            for pod in pods
            if holds(pod, "Ready") and pod["metadata"]["labels"][_REVISION] == _revision_of(group)
        ]
        behind = [index for index in range(replicas) if updated.count(index) < group["size"]]
        wanted = _leaders(item)
        present = self._children(item, "StatefulSet").get(name_of(item))
        if not present:
            self._create(item, wanted)
            return
        wanted["spec"]["updateStrategy"] = {"rollingUpdate": {"partition": max(behind, default=0)}}
        self._cluster.api.patch(present, {"spec": wanted["spec"]})

    def _troubled(self, pods: list[Json]) -> list[Json]:
        """Those of which there is news, if they are being deleted or have restarted."""
        seen, self._seen = self._seen, {uid_of(pod): pod for pod in pods}
        gone = [pod for uid, pod in seen.items() if uid not in self._seen and not is_leaving(pod)]
        changed = [pod for pod in pods if seen.get(uid_of(pod)) != pod]
        return gone + [pod for pod in changed if is_leaving(pod) or _has_restarted(pod)]


def _restarts_for(pod: Json, leader: Json, members: list[Json], group: Json) -> bool:
    if _label(pod, "worker-index") == "0" and uid_of(pod) != uid_of(leader):
        return False
    if pod["metadata"]["labels"][_REVISION] != leader["metadata"]["labels"][_REVISION]:
        return False
    policy = group.get("restartPolicy", "RecreateGroupOnPodRestart")
    started = [member for member in members if member["status"]["phase"] != "Pending"]
    is_after_start = policy == "RecreateGroupAfterStart" and len(started) == group["size"]
    return bool(policy == "RecreateGroupOnPodRestart" or is_after_start)


def _beside(leader: Json, pods: list[Json]) -> list[Json]:
    return [pod for pod in pods if _label(pod, "group-index") == _label(leader, "group-index")]


def _has_restarted(pod: Json) -> bool:
    statuses = pod["status"].get("containerStatuses", [])
    return pod["status"]["phase"] == "Running" and any(each["restartCount"] for each in statuses)


def _label(pod: Json, key: str) -> str:
    return str(pod["metadata"]["labels"][PREFIX + key])


def _revision_of(group: Json) -> str:
    return hashlib.sha1(json.dumps(group, sort_keys=True).encode()).hexdigest()[:10]


def _leaders(item: Json) -> Json:
    group = item["spec"]["leaderWorkerTemplate"]
    labels = {f"{PREFIX}name": name_of(item), f"{PREFIX}worker-index": "0"}
    template = marked(
        group.get("leaderTemplate", group["workerTemplate"]),
        labels | {_REVISION: _revision_of(group)},
        {f"{PREFIX}size": str(group["size"])},
    )
    return _stateful_set(name_of(item), item["spec"].get("replicas", 1), labels, template)


def _workers(group: Json, leader: Json) -> Json:
    labels = {PREFIX + key: _label(leader, key) for key in ("name", "group-index", "group-key")}
    notes = {f"{PREFIX}size": str(group["size"]), f"{PREFIX}leader-name": name_of(leader)}
    template = marked(group["workerTemplate"], labels | {_REVISION: _revision_of(group)}, notes)
    result = _stateful_set(name_of(leader), group["size"] - 1, labels, template)
    result["spec"]["ordinals"] = {"start": 1}
    return result


def _stateful_set(name: str, replicas: int, labels: Strings, template: Json) -> Json:
    spec = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "serviceName": labels[f"{PREFIX}name"],
        "selector": {"matchLabels": labels},
        "template": template,
    }
    result = objects.make("StatefulSet", name, spec=spec)
    result["metadata"]["labels"] = {k: v for k, v in labels.items() if "worker-index" not in k}
    return result


def _label_pod(pod: Json) -> None:
    """The operator's webhook adds what depends on a pod's ordinal."""
    labels = pod["metadata"].get("labels", {})
    if f"{PREFIX}name" not in labels:
        return
    ordinal = name_of(pod).rpartition("-")[2]
    if labels.setdefault(f"{PREFIX}worker-index", ordinal) == "0":
        leader = f"{pod['metadata']['namespace']}/{name_of(pod)}"
        labels[f"{PREFIX}group-index"] = ordinal
        labels[f"{PREFIX}group-key"] = hashlib.sha1(leader.encode()).hexdigest()
