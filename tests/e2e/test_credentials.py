"""Credentials and certificates, as users have them and as they rotate."""

import base64
import json
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from deploy.local import manifests, objects
from deploy.local.certificates import Authority, KeyPair
from deploy.local.objects import shape
from deploy.local.server import orslot_binary
from deploy.local.waiting import wait_until

SMALL = [shape("only", {"cpu": "100m"})]
ACCOUNT = f"system:serviceaccount:{manifests.NAMESPACE}:orslot"
PLUGIN = """
import json, os, pathlib, sys
version = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["apiVersion"]
status = json.loads(pathlib.Path(sys.argv[1]).read_text())
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""


def inline(path):
    return base64.b64encode(path.read_bytes()).decode()


def plugin(file, **status):
    """A kubeconfig's user whose plugin prints what `file` holds, which is now `status`."""
    file.write_text(json.dumps(status))
    command = {"command": sys.executable, "args": ["-c", PLUGIN, str(file)]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


def fresh_token(plane):
    return plane.as_service_account(manifests.NAMESPACE, "orslot").token


@pytest.mark.parametrize("form", ["relative files", "inline", "plugin"])
def test_a_client_certificate_identifies_orslot(cluster, start_orslot, tmp_path, form):
    pair = cluster.plane.authority.issue(ACCOUNT)
    (tmp_path / "client.crt").write_bytes(pair.certificate.read_bytes())
    (tmp_path / "client.key").write_bytes(pair.key.read_bytes())
    forms = {
        "relative files": {"client-certificate": "../client.crt", "client-key": "../client.key"},
        "inline": {
            "client-certificate-data": inline(pair.certificate),
            "client-key-data": inline(pair.key),
        },
        "plugin": plugin(
            tmp_path / "status",
            clientCertificateData=pair.certificate.read_text(),
            clientKeyData=pair.key.read_text(),
        ),
    }
    cluster.add_node("n1")

    start_orslot(credentials=forms[form])

    cluster.wait_bound(cluster.submit("pod", SMALL))


@pytest.mark.parametrize("form", ["file", "plugin"])
def test_the_token_rotates(cluster, start_orslot, proxy, tmp_path, form):
    def install(token):
        if form == "plugin":
            return plugin(tmp_path / "status", token=token)
        (tmp_path / "token").write_text(token + "\n")
        return {"tokenFile": str(tmp_path / "token")}

    cluster.add_node("n1")
    old, new = fresh_token(cluster.plane), fresh_token(cluster.plane)
    config = {"leaderElection": {"retryPeriod": "250ms"}}
    orslot = start_orslot(config, "--leader-elect", proxy=proxy, credentials=install(old))
    cluster.wait_bound(cluster.submit("before", SMALL))

    install(new)
    proxy.on(".*", times=None, when=lambda request: request.token == old).refuse(401)
    proxy.cut_watches("/pods$")

    cluster.wait_bound(cluster.submit("after", SMALL))
    for verb, path in [("WATCH", "/pods$"), ("POST", "/binding$"), ("PUT", "/leases/")]:
        wait_until(
            lambda v=verb, p=path: new in [request.token for request in proxy.seen(v, p)],
            f"a {verb} of {path}",
        )
    log = orslot.log.read_text()
    assert "no longer leading" not in log
    assert old not in log and new not in log


def test_a_plugin_runs_again_before_its_token_expires(cluster, start_orslot, proxy, tmp_path):
    expired = {"token": fresh_token(cluster.plane), "expirationTimestamp": "2020-01-01T00:00:00Z"}
    user = plugin(tmp_path / "status", **expired)
    start_orslot(None, "--leader-elect", proxy=proxy, credentials=user)
    new = fresh_token(cluster.plane)

    plugin(tmp_path / "status", token=new)

    wait_until(lambda: proxy.requests[-1].token == new)


def test_unusable_credentials_are_named(cluster, tmp_path):
    kubeconfig = cluster.api.write_kubeconfig(tmp_path / "kubeconfig", tokenFile="missing")
    ports = ["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]

    result = cluster.plane.run_client(
        orslot_binary(), "serve", f"--kubeconfig={kubeconfig}", *ports
    )

    assert result.returncode == 2
    assert f"tokenFile: cannot read {tmp_path}/missing" in result.stderr


def test_retry_after_is_honoured(cluster, start_orslot, proxy):
    cluster.add_node("n1")
    start_orslot(proxy=proxy)
    proxy.on("POST", "/binding$").refuse(429, {"Retry-After": "2"})

    cluster.wait_bound(cluster.submit("pod", SMALL))

    refused, accepted = proxy.seen("POST", "/binding$")
    assert accepted.time - refused.time >= 2


def test_the_request_rate_is_bounded_and_the_lease_does_not_wait(cluster, start_orslot, proxy):
    cluster.add_node("n1")
    election = {"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "250ms"}
    config = {"api": {"qps": 20, "burst": 1}, "leaderElection": election}
    orslot = start_orslot(config, "--leader-elect", proxy=proxy)

    cluster.create_all([objects.pod(f"pod-{number}", SMALL) for number in range(40)])

    cluster.wait_counts(bound=40)
    times = [request.time for request in proxy.seen("POST", "/binding$")]
    assert max(times) - min(times) > 1.5
    assert "no longer leading" not in orslot.log.read_text()


class MountedSecret:
    """Files as a kubelet mounts them: links into ..data, which is a link that it swaps."""

    def __init__(self, folder, certificate, key):
        self.folder = folder
        self.pair = KeyPair(folder / "tls.crt", folder / "tls.key")
        self._versions = 0
        self.swap(certificate, key)
        for link in (self.pair.certificate, self.pair.key):
            link.symlink_to(f"..data/{link.name}")

    def swap(self, certificate, key):
        self._versions += 1
        version = self.folder / f"..{self._versions}"
        version.mkdir(parents=True)
        (version / "tls.crt").write_bytes(certificate.read_bytes())
        (version / "tls.key").write_bytes(key.read_bytes())
        (self.folder / "..next").symlink_to(version.name)
        (self.folder / "..next").replace(self.folder / "..data")


def serves(orslot, pair):
    presented = ssl.get_server_certificate(("127.0.0.1", orslot.ports.webhook))
    return presented.split() == pair.certificate.read_text().split()


def trust_for_webhooks(cluster, *authorities):
    bundle = base64.b64encode(b"".join(a.certificate.read_bytes() for a in authorities)).decode()
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        for item in cluster.api.list(kind):
            for webhook in item["webhooks"]:
                webhook["clientConfig"]["caBundle"] = bundle
            cluster.api.patch(item, {"webhooks": item["webhooks"]})


def test_the_serving_certificate_rotates_while_pods_are_created(cluster, start_orslot, tmp_path):
    cluster.add_nodes(4)
    old_authority, old = cluster.plane.authority, cluster.plane.serving
    new_authority = Authority(tmp_path / "new")
    new = new_authority.issue("localhost")
    secret = MountedSecret(tmp_path / "secret", old.certificate, old.key)
    orslot = start_orslot(serving=secret.pair)
    created, stop = [], threading.Event()

    def create_pods():
        while not stop.wait(0.05):
            created.append(cluster.submit(f"pod-{len(created)}", SMALL))

    def more_pods_are_created():
        wanted = len(created) + 5
        wait_until(lambda: len(created) >= wanted or creating.done())

    with ThreadPoolExecutor() as pool:
        creating = pool.submit(create_pods)
        try:
            trust_for_webhooks(cluster, old_authority, new_authority)
            more_pods_are_created()
            secret.swap(new.certificate, old.key)
            assert serves(orslot, old)
            secret.swap(new.certificate, new.key)
            assert serves(orslot, new)
            trust_for_webhooks(cluster, new_authority)  # The API server now connects afresh.
            more_pods_are_created()
        finally:
            stop.set()
            pool.shutdown()
            trust_for_webhooks(cluster, old_authority)
    creating.result()
    cluster.wait_counts(bound=len(created))


def test_the_verbs_can_require_a_client_certificate(start_offline, tmp_path):
    authority, other = Authority(tmp_path / "ours"), Authority(tmp_path / "other")
    flags = [f"--client-ca={authority.certificate}"]
    orslot = start_offline([objects.node("n1")], None, *flags, serving=authority.issue("localhost"))

    def first_bytes(client):
        tls = ssl.create_default_context(cafile=authority.certificate)
        if client:
            tls.load_cert_chain(client.certificate, client.key)
        with socket.create_connection(("127.0.0.1", orslot.ports.verbs), timeout=30) as raw:
            connection = tls.wrap_socket(raw, server_hostname="127.0.0.1")
            connection.sendall(b"POST /filter HTTP/1.1\r\n\r\n")
            return connection.recv(12)

    assert first_bytes(authority.issue("kube-scheduler")) == b"HTTP/1.1 400"
    for client in (None, other.issue("kube-scheduler")):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            first_bytes(client)
