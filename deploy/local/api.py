"""A small Kubernetes API client that keeps its connections open."""

import http.client
import json
import select
import ssl
import threading
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

from deploy.local import Json, LocalError

MERGE_PATCH = "application/merge-patch+json"

_KINDS_BY_GROUP = {
    "v1": "ConfigMap Event LimitRange Namespace Node Pod ResourceQuota Secret Service "
    "ServiceAccount PersistentVolume PersistentVolumeClaim",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingAdmissionPolicy "
    "ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apps/v1": "DaemonSet Deployment ReplicaSet StatefulSet",
    "batch/v1": "CronJob Job",
    "coordination.k8s.io/v1": "Lease",
    "networking.k8s.io/v1": "NetworkPolicy",
    "node.k8s.io/v1": "RuntimeClass",
    "orslot.io/v1alpha1": "Allocation Bump History Hold Report ShapeProfile UsageRecord",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io/v1alpha3": "DeviceTaintRule",
    "resource.k8s.io/v1": "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "StorageClass",
    "topology.node.k8s.io/v1alpha2": "NodeResourceTopology",
}
API_VERSIONS = {kind: group for group, kinds in _KINDS_BY_GROUP.items() for kind in kinds.split()}


class ApiError(LocalError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


def path_of(kind: str, name: str = "", namespace: str = "", subresource: str = "") -> str:
    group = API_VERSIONS[kind]
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    if kind.endswith("y"):
        plural = kind.lower()[:-1] + "ies"
    parts = ["api" if group == "v1" else "apis", group, namespace and f"namespaces/{namespace}"]
    return "/" + "/".join(filter(None, [*parts, plural, name, subresource]))


def path_to(item: Json, subresource: str = "") -> str:
    metadata = item["metadata"]
    return path_of(item["kind"], metadata["name"], metadata.get("namespace", ""), subresource)


class Api:
    """One user's view of an API server on loopback. Threads may share it."""

    def __init__(self, port: int, authority: Path, token: str) -> None:
        self.port = port
        self.authority = authority
        self.token = token
        self._tls = ssl.create_default_context(cafile=authority)
        self._thread = threading.local()

    @property
    def warnings(self) -> Sequence[str]:
        """The warnings in the last reply to this thread."""
        return tuple(self._thread.warnings)

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str = "application/json",
        **query: str,
    ) -> Json:
        if query := {key: value for key, value in query.items() if value}:
            path += "?" + urllib.parse.urlencode(query)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        payload = None if body is None else json.dumps(body).encode()
        connection = self._connection()
        try:
            connection.request(method, path, payload, headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        except BaseException:
            connection.close()
            raise
        self._thread.warnings = reply.headers.get_all("Warning", [])
        is_json = reply.headers.get_content_type() == "application/json"
        result: Json = json.loads(text) if is_json else {"message": text}
        if reply.status >= 400:
            raise ApiError(reply.status, result.get("message", text))
        return result

    def create(self, item: Json, *, dry_run: bool = False) -> Json:
        path = path_of(item["kind"], namespace=item["metadata"].get("namespace", ""))
        return self.request("POST", path, item, dryRun="All" if dry_run else "")

    def apply(self, item: Json) -> Json:
        media_type = "application/apply-patch+yaml"
        return self.request("PATCH", path_to(item), item, media_type, fieldManager="local")

    def get(self, kind: str, name: str, namespace: str = "") -> Json:
        return self.request("GET", path_of(kind, name, namespace))

    def refresh(self, item: Json) -> Json:
        return self.request("GET", path_to(item))

    def patch(
        self, item: Json, patch: object, subresource: str = "", content_type: str = MERGE_PATCH
    ) -> Json:
        return self.request("PATCH", path_to(item, subresource), patch, content_type)

    def delete(self, item: Json) -> None:
        """Deletes with no grace period, since no kubelet would finish the deletion."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self.request("DELETE", path_to(item), options)

    def list(
        self, kind: str, namespace: str = "", labels: str = "", fields: str = ""
    ) -> list[Json]:
        path = path_of(kind, namespace=namespace)
        items = self.request("GET", path, labelSelector=labels, fieldSelector=fields)["items"]
        return [{"apiVersion": API_VERSIONS[kind], "kind": kind, **item} for item in items]

    def write_kubeconfig(
        self, path: Path, endpoint: Json | None = None, **credentials: object
    ) -> Path:
        """Writes a kubeconfig for this user, or with other `credentials` such as tokenFile.

        `endpoint` overrides fields of the cluster, such as server.
        """
        server = f"https://127.0.0.1:{self.port}"
        cluster = {"server": server, "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster | (endpoint or {})}],
            "users": [{"name": "local", "user": credentials or {"token": self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def _connection(self) -> http.client.HTTPSConnection:
        connection: http.client.HTTPSConnection | None = getattr(self._thread, "connection", None)
        # An idle connection is readable only if the server has closed it.
        if not connection or (connection.sock and select.select([connection.sock], [], [], 0)[0]):
            connection = self._thread.connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, context=self._tls, timeout=120
            )
        return connection
