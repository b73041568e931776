"""A user who reaches the cluster only through a web proxy."""

import base64
import json
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deploy.local import objects

SERVER = "api.cluster.invalid:6443"


class Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        secret = base64.b64encode(b"me:p@ss").decode()
        known = self.headers["Proxy-Authorization"] == f"Basic {secret}" and self.path == SERVER
        self.send_response(200 if known else 407)
        self.end_headers()
        with (
            socket.create_connection(("127.0.0.1", self.server.api_port)) as api,
            suppress(OSError),
        ):
            other = {api: self.connection, self.connection: api}
            while known and (ready := select.select(other, [], [])[0][0]):
                if not (data := ready.recv(65536)):
                    return
                other[ready].sendall(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy_address(plane):
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        server.api_port = plane.api.port
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def reach_by(terminal, way, url):
    config = json.loads(terminal.kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    cluster |= {"server": f"https://{SERVER}", "tls-server-name": "localhost"}
    (cluster if way == "proxy-url" else terminal.env)[way] = url
    terminal.kubeconfig.write_text(json.dumps(config))


@pytest.mark.parametrize("way", ["proxy-url", "HTTPS_PROXY", "https_proxy"])
def test_the_plugin_reads_and_writes_through_it(cluster, terminal, proxy_address, way):
    cluster.create(objects.pod("work"))
    reach_by(terminal, way, f"http://me:p%40ss@{proxy_address}")

    terminal.run("hold", "pod/work")

    assert len(cluster.api.list("Hold", cluster.namespace)) == 1


@pytest.mark.parametrize(
    ("scheme", "cause"), [("http", "407"), ("socks5", "a proxy must be a URL such as")]
)
def test_a_failure_names_the_proxy_and_not_its_password(terminal, proxy_address, scheme, cause):
    reach_by(terminal, "proxy-url", f"{scheme}://me:wrong@{proxy_address}")

    said = terminal.failure("hold", "pod/work")

    assert cause in said
    assert "wrong" not in said
