"""What the chart installs, adapted to an orslot that runs as a local process.

The permissions, the admission policy, the webhooks' scope and kube-scheduler's extender entry are
read from the plain manifests, so whatever runs locally runs under the rules that are shipped.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager

import yaml

from deploy.local import Json, manifests, objects
from deploy.local.api import ApiError
from deploy.local.control_plane import ControlPlane
from deploy.local.process import Process
from deploy.local.server import Ports
from deploy.local.waiting import wait_until

_WEBHOOKS = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")


class Installation:
    """Prepares `plane` for an orslot that listens on `ports` and uses the account `api`."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.ports = Ports()
        self._has_webhooks = False
        plane.api.apply(objects.make("Namespace", manifests.NAMESPACE))
        for item in manifests.shipped(
            "CustomResourceDefinition",
            "ServiceAccount",
            "Role",
            "RoleBinding",
            "ClusterRole",
            "ClusterRoleBinding",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
        ):
            # kube-scheduler's stock roles would hide a rule that is missing from orslot's own.
            if not item.get("roleRef", {}).get("name", "").startswith("system:"):
                plane.api.apply(item)
        self.api = plane.as_service_account(manifests.NAMESPACE, "orslot")
        definitions = manifests.shipped("CustomResourceDefinition")
        wait_until(lambda: all(map(self._is_established, definitions)), "the CRDs")
        # The API server takes up new policies only once a second.
        wait_until(self._refuses_forged_bindings, "the admission policy")

    def start_scheduler(self, name: str = "orslot", **extender: object) -> Process:
        """Starts a kube-scheduler that calls orslot. `extender` overrides the shipped entry."""
        files = {k: v for item in manifests.shipped("ConfigMap") for k, v in item["data"].items()}
        entry = yaml.safe_load(files["kube-scheduler.yaml"])["extenders"][0]
        entry |= {"urlPrefix": f"http://127.0.0.1:{self.ports.verbs}", **extender}
        return self.plane.start_scheduler(name, extenders=[entry])

    def set_webhooks(self, wanted: bool) -> None:
        """Registers or removes the webhooks, and waits until the API server acts on that."""
        if wanted == self._has_webhooks:
            return
        for item in manifests.shipped(*_WEBHOOKS):
            if wanted:
                self.plane.api.create(self._pointed_at_loopback(item))
            else:
                self.plane.api.delete(item)
        self._has_webhooks = wanted
        wait_until(lambda: self._refuses_bad_requests() == wanted, "the webhooks to change")

    @contextmanager
    def webhooks_with(self, *chart_options: str) -> Iterator[None]:
        """Inside this block the registered webhooks are as the chart renders them so."""

        def apply(items: list[Json]) -> None:
            for item in items:
                if item["kind"] in _WEBHOOKS:
                    self.plane.api.patch(
                        item, {"webhooks": self._pointed_at_loopback(item)["webhooks"]}
                    )

        apply(manifests.parse(manifests.render(*chart_options)))
        try:
            yield
        finally:
            apply(manifests.shipped(*_WEBHOOKS))

    def _pointed_at_loopback(self, configuration: Json) -> Json:
        bundle = base64.b64encode(self.plane.authority.certificate.read_bytes()).decode()
        for webhook in configuration["webhooks"]:
            path = webhook["clientConfig"]["service"]["path"]
            url = f"https://127.0.0.1:{self.ports.webhook}{path}"
            webhook["clientConfig"] = {"url": url, "caBundle": bundle}
        return configuration

    def _refuses_bad_requests(self) -> bool:
        """True once the webhook is called, whether or not orslot is there to answer."""
        try:
            self.plane.api.create(objects.pod("probe", "[", namespace="default"), dry_run=True)
        except ApiError:
            return True
        return False

    def _refuses_forged_bindings(self) -> bool:
        """Asks as kube-scheduler, which may bind, since the policy trusts an administrator."""
        metadata = {"name": "probe", "annotations": {"orslot.io/grant": ""}}
        binding = json.dumps({"metadata": metadata, "target": {"name": "probe"}})
        path = "/api/v1/namespaces/default/bindings?dryRun=All"
        command = ["--as=system:kube-scheduler", "create", "--raw", path, "--filename=-"]
        return "denied request" in self.plane.kubectl(*command, stdin=binding).stderr

    def _is_established(self, definition: Json) -> bool:
        status = self.plane.api.refresh(definition).get("status", {})
        conditions = status.get("conditions") or []
        return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)
