"""The loop that all the stand-ins share."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import ClassVar, Self

from deploy.local import Json
from deploy.local.api import ApiError, path_to
from deploy.local.objects import Strings, condition, name_of, uid_of
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.operators.pod_groups import PodGroups
from tests.e2e.harness.operators.real import Program, run_program
from tests.e2e.harness.other_webhook import other_webhook

_SECONDS_BETWEEN_PASSES = 0.1


def owned_by(owner: Json, item: Json, *, controller: bool = True) -> Json:
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": name_of(owner), "uid": uid_of(owner)}
    if controller:
        reference |= {"controller": True, "blockOwnerDeletion": True}
    return item | {"metadata": item["metadata"] | {"ownerReferences": [reference]}}


def marked(template: Json, labels: Strings, annotations: Strings | None = None) -> Json:
    """A copy of a template, with more labels and annotations."""
    result = copy.deepcopy(template)
    metadata = result.setdefault("metadata", {})
    metadata.setdefault("labels", {}).update(labels)
    metadata.setdefault("annotations", {}).update(annotations or {})
    return result


def pod_from(template: Json, **naming: str) -> Json:
    """`naming` is a name or a generateName."""
    metadata = template["metadata"] | naming
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def holds(item: Json, kind: str) -> bool:
    return (condition(item, kind) or {}).get("status") == "True"


def is_leaving(item: Json) -> bool:
    return "deletionTimestamp" in item["metadata"]


class Operator(ABC):
    """Installs its CRDs, and serves the cluster's namespace inside a `with` block.

    Where ORSLOT_OPERATORS has the real program, that runs in its place.
    """

    KIND: ClassVar[Kind]
    OTHER_KINDS: ClassVar[Sequence[Kind]] = ()

    def __init__(self, cluster: Cluster, pod_groups: PodGroups | None = None) -> None:
        self.refusals: list[
            str
        ] = []  # What the API server has refused a stand-in, without repeats.
        self._cluster = cluster
        self._pod_groups = pod_groups
        self._passes = 0
        self._stopping = threading.Event()
        self._running = ExitStack()

    def __enter__(self) -> Self:
        if self._pod_groups:
            self._pod_groups.kind.install(self._cluster)
        if (program := self._program()) and program.is_there:
            self._running.enter_context(run_program(self._cluster, program))
            return self
        for kind in (self.KIND, *self.OTHER_KINDS):
            kind.install(self._cluster)
        if edit := self._pod_webhook():
            self._running.enter_context(other_webhook(self._cluster, edit))
        thread = self._running.enter_context(ThreadPoolExecutor(1))
        self._running.callback(thread.submit(self._run).result)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._running.close()

    @property
    def is_real(self) -> bool:
        program = self._program()
        return program is not None and program.is_there

    def submit(self, item: Json) -> Json:
        (kind,) = (kind for kind in (self.KIND, *self.OTHER_KINDS) if kind.name == item["kind"])
        return kind.create(self._cluster, item)

    def edit(self, name: str, spec: Json) -> Json:
        return self.KIND.patch(self._cluster, name, {"spec": spec})

    def wait_for_pass(self) -> None:
        """Returns once a stand-in has acted on the cluster as it is now."""
        goal = self._passes + 2
        wait_until(lambda: self.is_real or self._passes >= goal, "the operator")

    def _program(self) -> Program | None:
        """How to run the real one, if that is known."""
        return None

    def _pod_webhook(self) -> Callable[[Json], object] | None:
        return None

    @abstractmethod
    def _reconcile(self, item: Json) -> None:
        """A refused write ends the pass, and the next one tries again."""

    def _run(self) -> None:
        while not self._stopping.wait(_SECONDS_BETWEEN_PASSES):
            for item in self.KIND.items(self._cluster):
                try:
                    if not is_leaving(item):
                        self._reconcile(item)
                except ApiError as error:
                    if error.message not in self.refusals:
                        self.refusals.append(error.message)
            self._passes += 1

    def _children(self, owner: Json, kind: str) -> dict[str, Json]:
        """By name, with those that are being deleted."""
        return {
            name_of(item): item
            for item in self._cluster.api.list(kind, self._cluster.namespace)
            if any(o["uid"] == uid_of(owner) for o in item["metadata"].get("ownerReferences", []))
        }

    def _create(self, owner: Json, item: Json) -> Json:
        return self._cluster.create(owned_by(owner, item))

    def _set_condition(self, item: Json, kind: str) -> None:
        status = {"conditions": [{"type": kind, "status": "True"}]}
        self.KIND.patch(self._cluster, name_of(item), {"status": status})

    def _delete(self, item: Json, propagation: str = "Background") -> None:
        """With the pod's own grace period, so a bound pod stays until the test removes it."""
        if not is_leaving(item):
            options = {"propagationPolicy": propagation, "preconditions": {"uid": uid_of(item)}}
            self._cluster.api.request("DELETE", path_to(item), options)

    def _keep_pod_group(
        self, owner: Json, size: int, *, controller: bool = True, resizes: bool = True
    ) -> None:
        if not self._pod_groups:
            return
        kind, name = self._pod_groups.kind, name_of(owner)
        wanted = owned_by(owner, self._pod_groups.make(name, size), controller=controller)
        present = {name_of(group): group for group in kind.items(self._cluster)}.get(name)
        if not present:
            kind.create(self._cluster, wanted)
        elif resizes and present["spec"] != wanted["spec"]:
            kind.patch(self._cluster, name, {"spec": wanted["spec"]})
