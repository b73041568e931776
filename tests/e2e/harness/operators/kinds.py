"""Custom resources, with definitions that accept any content."""

from dataclasses import dataclass

from deploy.local import Json, objects
from deploy.local.api import ApiError
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster


@dataclass(frozen=True)
class Kind:
    """Its objects are those of the cluster's namespace."""

    group: str
    version: str
    name: str
    scale: tuple[str, str] | None = None  # The paths of the wanted and the present replicas.
    namespaced: bool = True

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}"

    def install(self, cluster: Cluster, definition: Json | None = None) -> None:
        """Returns once the kind is served. It goes with its objects when the test ends."""
        wait_until(lambda: not self._is_defined(cluster), "an earlier test's CRD to go")
        cluster.create(definition or self._definition())
        wait_until(lambda: self._is_discovered(cluster), f"{self.plural} to be served")

    def remove(self, cluster: Cluster) -> None:
        cluster.api.delete(self._definition())
        wait_until(lambda: not self._is_defined(cluster), "the CRD to go")

    def make(self, name: str, **fields: object) -> Json:
        header = {"apiVersion": self.api_version, "kind": self.name}
        return {**header, "metadata": {"name": name}, **fields}

    def get(self, cluster: Cluster, name: str) -> Json:
        return cluster.api.request("GET", f"{self._path(cluster)}/{name}")

    def create(self, cluster: Cluster, item: Json) -> Json:
        return cluster.api.request("POST", self._path(cluster), item)

    def patch(self, cluster: Cluster, name: str, patch: Json) -> Json:
        media_type = "application/merge-patch+json"
        return cluster.api.request("PATCH", f"{self._path(cluster)}/{name}", patch, media_type)

    def delete(self, cluster: Cluster, name: str) -> None:
        cluster.api.request("DELETE", f"{self._path(cluster)}/{name}")

    def items(self, cluster: Cluster) -> list[Json]:
        return list(cluster.api.request("GET", self._path(cluster))["items"])

    def _path(self, cluster: Cluster) -> str:
        scope = f"/namespaces/{cluster.namespace}" if self.namespaced else ""
        return f"/apis/{self.api_version}{scope}/{self.plural}"

    def _is_defined(self, cluster: Cluster) -> bool:
        named = f"metadata.name={self.plural}.{self.group}"
        return bool(cluster.api.list("CustomResourceDefinition", fields=named))

    def _is_discovered(self, cluster: Cluster) -> bool:
        try:
            self.items(cluster)
            resources = cluster.api.request("GET", f"/apis/{self.api_version}")["resources"]
        except ApiError:
            return False
        return any(resource["name"] == self.plural for resource in resources)

    def _definition(self) -> Json:
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version: Json = {"name": self.version, "served": True, "storage": True}
        version["schema"] = {"openAPIV3Schema": anything}
        if self.scale:
            paths = {"specReplicasPath": self.scale[0], "statusReplicasPath": self.scale[1]}
            version["subresources"] = {"scale": paths}
        spec = {
            "group": self.group,
            "scope": "Namespaced" if self.namespaced else "Cluster",
            "names": {"kind": self.name, "plural": self.plural},
            "versions": [version],
        }
        return objects.make("CustomResourceDefinition", f"{self.plural}.{self.group}", spec=spec)
