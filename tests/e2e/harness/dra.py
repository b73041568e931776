"""A cluster's devices under Dynamic Resource Allocation. No driver runs, so none is prepared."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from deploy.local import Json, devices
from deploy.local.api import ApiError, path_of
from deploy.local.objects import GPU_TAINT, uid_of
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster


class Dra:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        cluster.create(devices.device_class())
        cluster.create(devices.device_class(devices.MIG_CLASS, "mig"))

    def add_node(self, name: str, offered: Sequence[Json], **options: Any) -> Json:
        """Returns its ResourceSlice."""
        self.cluster.add_node(name, **{"taints": [GPU_TAINT], **options})
        return self.cluster.create(devices.resource_slice(name, offered))

    def create(self, item: Json) -> Json:
        """A claim or a template, in the test's namespace."""
        item["metadata"]["namespace"] = self.cluster.namespace
        return self.cluster.create(item)

    def claims(self) -> list[Json]:
        return self.cluster.api.list("ResourceClaim")

    def given_to(self, pod: Json) -> list[Json]:
        """The results of the claims that are reserved for the pod."""
        return [
            result
            for claim in self.claims()
            if "deletionTimestamp" not in claim["metadata"]
            if any(it["uid"] == uid_of(pod) for it in claim["status"].get("reservedFor", []))
            for result in devices.results_of(claim)
        ]

    def names_given_to(self, pod: Json) -> list[str]:
        return sorted(result["device"] for result in self.given_to(pod))

    def clear(self) -> None:
        def delete_all() -> bool:
            claims = self.claims()
            for claim in claims:
                with suppress(ApiError):
                    self.cluster.api.delete(claim)
                    self.cluster.api.patch(claim, {"metadata": {"finalizers": None}})
            return not claims

        for kind in ("ResourceSlice", "DeviceTaintRule"):
            self.cluster.api.request("DELETE", path_of(kind))
        wait_until(delete_all, "the claims to go")
