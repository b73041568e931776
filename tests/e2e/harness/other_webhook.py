"""A mutating webhook of a mesh or a platform, which the API server calls before orslot's."""

import base64
import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from deploy.local import Json, objects
from deploy.local.control_plane import ControlPlane
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster

_MARK = "example.com/edited"


class RefusedError(Exception):
    """Raised by an edit, to refuse the pod."""


@contextmanager
def other_webhook(cluster: Cluster, edit: Callable[[Json], object]) -> Iterator[None]:
    """`edit` changes each new pod of the cluster's namespace in place. It is called once a pod."""
    ours = {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}}
    with serve_webhook(cluster.plane, "other", edit, namespaceSelector=ours) as configuration:
        cluster.create(configuration)
        probe = objects.pod("probe")
        wait_until(lambda: objects.annotation(cluster.create(probe, dry_run=True), _MARK))
        yield


@contextmanager
def serve_webhook(
    plane: ControlPlane, name: str, edit: Callable[[Json], object], **fields: object
) -> Iterator[Json]:
    """Gives the configuration to create. Webhooks are called in the order of their names."""
    with _Server(plane, edit) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        port = server.server_port
        bundle = base64.b64encode(plane.authority.certificate.read_bytes()).decode()
        rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
        webhook = {
            "name": "pods.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": bundle},
            "rules": [rule | {"resources": ["pods"]}],
            **fields,
        }
        try:
            yield objects.make("MutatingWebhookConfiguration", f"{name}-{port}", webhooks=[webhook])
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    def __init__(self, plane: ControlPlane, edit: Callable[[Json], object]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.edit = edit
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.serving.certificate, plane.serving.key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        pod = request["object"]
        pod["metadata"].setdefault("annotations", {})[_MARK] = "true"
        review["response"] = {"uid": request["uid"]} | self._verdict(pod)
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _verdict(self, pod: Json) -> Json:
        try:
            self.server.edit(pod)
        except RefusedError as error:
            return {"allowed": False, "status": {"message": str(error)}}
        patch = [
            {"op": "add", "path": f"/{key}", "value": pod[key]} for key in ("metadata", "spec")
        ]
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}

    def log_message(self, format: str, *args: Any) -> None:
        pass
