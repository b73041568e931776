"""One test's view of a shared control plane."""

import itertools
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from deploy.local import Json, audit, kubelet, nodes, objects, workloads
from deploy.local.api import Api, ApiError, path_of, path_to
from deploy.local.control_plane import ControlPlane
from deploy.local.objects import GPU_TAINT, holds_room, name_of, node_of, uid_of, why_waiting
from deploy.local.waiting import wait_until

_CLUSTER_SCOPED = ("Allocation", "Node", "UsageRecord")
_OWNERS = ("CronJob", "Job", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
_NAMESPACED = (
    *_OWNERS,
    *("Pod", "LimitRange", "ResourceQuota", "PersistentVolumeClaim", "PodDisruptionBudget"),
    *("Hold", "Bump", "Report", "History"),
)
_serial_numbers = itertools.count(1)


def _wait_for_one(find: Callable[[], list[Json]], what: str) -> Json:
    return wait_until(lambda: found[0] if len(found := find()) == 1 else None, what)


def _managed_node(name: str, **options: Any) -> Json:
    if options.get("gpus") or options.get("shared_gpus"):
        options.setdefault("taints", [GPU_TAINT])
    return objects.node(name, **options)


class Cluster:
    """Starts with no nodes and one fresh namespace, which is the default of every method.

    Methods take a pod as its name, or as an object where it is in another namespace.
    """

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.api = plane.api
        self._namespaces: list[Json] = []
        self._cluster_scoped: list[Json] = []
        self._daemon_sets: list[Json] = []
        self.namespace = self.add_namespace()

    def add_namespace(self, prefix: str = "test", *, managed: bool = False) -> str:
        """Returns the name, which is new each time."""
        namespace = objects.make("Namespace", f"{prefix}-{next(_serial_numbers)}")
        namespace["metadata"]["labels"] = {"orslot.io/managed": "true"} if managed else {}
        self._namespaces.append(self.api.create(namespace))
        # Admission would wait for the controller to make this, but in far longer steps.
        with suppress(ApiError):
            self.api.create(objects.make("ServiceAccount", "default", name_of(namespace)))
        return name_of(namespace)

    def add_node(self, name: str, **options: Any) -> Json:
        """Returns the node once it is open to pods and runs its daemons.

        A node with GPUs has the GPU taint, unless `taints` is given.
        """
        return self.join([_managed_node(name, **options)])[0]

    def add_nodes(self, count: int, prefix: str = "n", **options: Any) -> list[Json]:
        """Adds n1, n2 and so on."""
        return self.join([_managed_node(f"{prefix}{i + 1}", **options) for i in range(count)])

    def join(self, items: list[Json]) -> list[Json]:
        """Adds these nodes as they are."""
        created = self.create_all(items) if len(items) > 1 else [self.create(items[0])]
        nodes.wait_until_open(self.api)
        for daemon_set in self._daemon_sets:
            self._run_daemons(daemon_set)
        return created

    def add_daemon_set(self, name: str, **options: Any) -> None:
        """Gives each node a system pod, now and as it is added. A default scheduler must run."""
        pod = objects.pod(
            name,
            namespace="kube-system",
            tolerations=[{"operator": "Exists"}],
            priorityClassName="system-node-critical",
            terminationGracePeriodSeconds=0,
            **options,
        )
        self._daemon_sets.append(self.create(workloads.daemon_set(pod)))
        self._run_daemons(self._daemon_sets[-1])

    def remove_daemon_sets(self) -> None:
        while self._daemon_sets:
            self.api.delete(self._daemon_sets.pop())

    def add_allocation(self, **spec: Any) -> Json:
        """Returns the namespace's Allocation, once the running orslot takes its plain pods."""
        allocation = self.create(objects.allocation(self.namespace, **spec))

        def takes_plain_pods() -> bool:
            try:
                probe = self.create(objects.pod("probe"), dry_run=True)
            except ApiError as error:
                return "denied the request" in error.message
            return objects.annotation(probe, objects.STATE) is not None

        wait_until(takes_plain_pods, "the namespace to be managed")
        return allocation

    def add_quota(self, hard: Json, **spec: Any) -> None:
        """Returns once it is in force."""
        quota = self.create(objects.make("ResourceQuota", "allowance", spec={"hard": hard, **spec}))
        wait_until(lambda: self.api.refresh(quota)["status"]["hard"], "the quota to be in force")

    def add_disruption_budget(self, name: str, workload: str, **spec: Any) -> Json:
        """Returns it once its controller has counted the pods."""
        spec["selector"] = {"matchLabels": {"app": workload}}
        budget = self.create(objects.make("PodDisruptionBudget", name, spec=spec))
        wait_until(lambda: self.api.refresh(budget)["status"].get("expectedPods"), "the count")
        return budget

    def add_priority_class(self) -> str:
        """Returns the name of a high priority, once pods can use it."""
        name = name_of(
            self.create(objects.make("PriorityClass", f"high-{self.namespace}", value=1000))
        )

        def is_known() -> Json | None:
            with suppress(ApiError):
                return self.create(objects.pod("probe", priorityClassName=name), dry_run=True)
            return None

        wait_until(is_known, "the priority class")
        return name

    def create(self, item: Json, *, dry_run: bool = False) -> Json:
        """Creates an object that goes when the test ends."""
        if item["kind"] in _NAMESPACED:
            item = item | {"metadata": {"namespace": self.namespace} | item["metadata"]}
        created = self.api.create(item, dry_run=dry_run)
        if "namespace" not in item["metadata"] and item["kind"] not in _CLUSTER_SCOPED:
            self._cluster_scoped.append(created)
        return created

    def create_all(self, items: list[Json]) -> list[Json]:
        """Creates them concurrently."""
        with ThreadPoolExecutor(12) as pool:
            return list(pool.map(self.create, items))

    def submit(self, name: str, request: object = None, **options: Any) -> Json:
        """Creates `objects.pod(name, request, **options)`."""
        return self.create(objects.pod(name, request, **options))

    def warnings_for(self, item: Json) -> str:
        """The warnings that `kubectl apply` would print. Nothing is created."""
        self.create(item, dry_run=True)
        return "\n".join(self.api.warnings)

    def objection_to(self, pod: Json) -> str:
        """Creates a pod that cannot start, and returns why it is refused or why it waits."""
        try:
            created = self.create(pod)
        except ApiError as error:
            return error.message
        return str(wait_until(lambda: why_waiting(self.pod(created)), "a reason")["message"])

    def tenant(
        self, namespace: str = "", extra_rules: Sequence[Json] = (), role: str = "edit"
    ) -> Api:
        """A user with one of Kubernetes' own roles in the namespace."""
        namespace = namespace or self.namespace
        user = "tenant" if role == "edit" else role
        self.api.create(objects.make("ServiceAccount", user, namespace))
        self.api.create(objects.make("Role", user, namespace, rules=list(extra_rules)))
        subjects = [{"kind": "ServiceAccount", "name": user, "namespace": namespace}]
        for kind, name in [("Role", user), ("ClusterRole", role)]:
            bound = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
            binding = f"{user}-{kind.lower()}"
            self.api.create(
                objects.make("RoleBinding", binding, namespace, roleRef=bound, subjects=subjects)
            )
        tenant = self.plane.as_service_account(namespace, user)
        attributes = {"namespace": namespace, "verb": "list", "resource": "pods"}
        review = {"spec": {"resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        wait_until(lambda: tenant.request("POST", path, review)["status"]["allowed"], "the role")
        return tenant

    def pod(self, pod: str | Json) -> Json:
        """The pod as it is now."""
        if isinstance(pod, str):
            return self.api.get("Pod", pod, self.namespace)
        return self.api.refresh(pod)

    def pods(self, namespace: str = "", labels: str = "") -> list[Json]:
        return self.api.list("Pod", namespace or self.namespace, labels)

    def has(self, pod: Json) -> bool:
        """Whether this very pod is still there, and not a successor of the same name."""
        pods = self.pods(pod["metadata"]["namespace"])
        return uid_of(pod) in map(uid_of, pods)

    def bound(self, namespace: str = "", labels: str = "") -> list[Json]:
        """The pods that have a node and have not ended."""
        return list(filter(holds_room, self.pods(namespace, labels)))

    def waiting(self, namespace: str = "", labels: str = "") -> list[Json]:
        """The pods for which orslot has said why they wait."""
        return [p for p in self.pods(namespace, labels) if why_waiting(p) and not node_of(p)]

    def evicted(self) -> list[str]:
        """The names of the pods that have been told to go. No kubelet removes them."""
        return [name_of(pod) for pod in self.pods() if "deletionTimestamp" in pod["metadata"]]

    def events(self, reason: str, namespace: str = "") -> list[Json]:
        return self.api.list("Event", namespace or self.namespace, fields=f"reason={reason}")

    def wait_bound(self, pod: str | Json, timeout: float = 30) -> Json:
        wait_until(lambda: node_of(self.pod(pod)), "the pod to be bound", timeout)
        return self.pod(pod)

    def one_bound(self, workload: str = "work") -> Json:
        """Waits until exactly one of the workload's pods is bound, and returns it."""
        return _wait_for_one(partial(self.bound, labels=f"app={workload}"), "one bound pod")

    def one_waiting(self, workload: str = "work") -> Json:
        return _wait_for_one(partial(self.waiting, labels=f"app={workload}"), "one waiting pod")

    def wait_reason(self, pod: str | Json, reason: str) -> str:
        """Waits until the pod waits for `reason`, and returns orslot's message."""

        def message() -> str:
            waiting = why_waiting(self.pod(pod))
            assert waiting and waiting["reason"] == reason, waiting
            return str(waiting["message"])

        return wait_until(message, f"the pod to wait for {reason}")

    def wait_counts(
        self, *, bound: int, waiting: int = 0, namespace: str = "", timeout: float = 30
    ) -> list[Json]:
        """Waits until exactly so many pods are bound and waiting, and returns the bound ones."""

        def settled() -> bool:
            counts = len(self.bound(namespace)), len(self.waiting(namespace))
            assert counts == (bound, waiting), f"{counts[0]} are bound and {counts[1]} waiting"
            return True

        wait_until(settled, f"{bound} bound and {waiting} waiting pods", timeout)
        return self.bound(namespace)

    def run(self, pod: str | Json) -> Json:
        """Waits until the pod is bound, then starts it."""
        return kubelet.run(self.api, self.wait_bound(pod))

    def end(self, pod: str | Json, exit_code: int = 0) -> Json:
        return kubelet.end(self.api, self.pod(pod), exit_code)

    def annotate(self, pod: str | Json, key: str, value: object) -> Json:
        """Writes text, or data as JSON, as only an administrator may."""
        text = value if isinstance(value, str) else json.dumps(value)
        return self.api.patch(self.pod(pod), {"metadata": {"annotations": {key: text}}})

    def delete(self, pod: str | Json) -> None:
        self.api.delete(self.pod(pod))

    def overbooked(self) -> list[str]:
        return audit.overbooked(self.api.list("Node"), self.api.list("Pod"))

    def describe(self) -> str:
        """A line for each pod, for a failed test's report."""
        return "\n".join(
            f"{path_to(pod)} node={node_of(pod)} shape={objects.shape_of(pod)} "
            f"gated={objects.is_gated(pod)} {pod['status']}"
            for pod in self.api.list("Pod", fields="metadata.namespace!=kube-system")[:40]
        )

    def clear(self) -> None:
        """Removes what would affect the next test. No namespace controller runs: it is slow."""
        for namespace in self._namespaces:
            self.api.delete(namespace)  # From here on, nothing can be created in it.
        for kind in _NAMESPACED:
            wait_until(partial(self._delete_all, kind), f"each {kind} to go")
        for kind in _CLUSTER_SCOPED:
            self.api.request("DELETE", path_of(kind))
        for item in reversed(self._cluster_scoped):
            with suppress(ApiError):
                self.api.delete(item)
        for namespace in self._namespaces:
            emptied = self.api.refresh(namespace) | {"spec": {"finalizers": []}}
            self.api.request("PUT", path_to(namespace, "finalize"), emptied)

    def _run_daemons(self, daemon_set: Json) -> None:
        names = set(map(name_of, self.api.list("Node")))
        bound = partial(self.bound, "kube-system", f"app={name_of(daemon_set)}")
        wait_until(lambda: names <= set(map(node_of, bound())), "a daemon on each node")
        for pod in bound():
            if pod["status"]["phase"] == "Pending":
                with suppress(ApiError):  # It may be going, with a node that was deleted.
                    kubelet.run(self.api, pod)

    def _delete_all(self, kind: str) -> bool:
        """Returns whether none was left to delete."""
        items = self.api.list(kind)
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        for item in items:
            if item["metadata"].get("finalizers"):
                with suppress(ApiError):
                    self.api.patch(item, {"metadata": {"finalizers": None}})
        for namespace in {item["metadata"]["namespace"] for item in items}:
            self.api.request("DELETE", path_of(kind, namespace=namespace), options)
        return not items
