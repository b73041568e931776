"""The limits that docs/security.md states, on the real binary."""

import http.client
import json
import socket
import ssl
import subprocess
from contextlib import closing

import pytest

from deploy.local import objects
from deploy.local.certificates import Authority
from deploy.local.objects import name_of
from deploy.local.server import exchange, orslot_binary
from deploy.local.workloads import GPU_OR_CPU
from tests.e2e.harness.by_hand import passing


def answer_to(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read().decode()


def test_what_is_past_a_limit_is_refused_before_it_has_all_come(start_offline):
    orslot = start_offline([objects.node("n1")])
    head = b"POST /filter HTTP/1.1\r\n"
    chunked = head + b"Transfer-Encoding: chunked\r\n\r\n"
    cases = [
        ("413", "body is over", head + b"Content-Length: %d\r\n\r\n" % (256 * 2**20 + 1)),
        ("413", "body is over", chunked + b"10000001\r\n"),
        ("431", "header is over", head + b"Cookie: " + b"x" * 33 * 1024),
        ("400", "malformed HTTP", chunked + b"-1\r\n"),
    ]
    for port in (orslot.ports.verbs, orslot.ports.metrics):
        for status, cause, request in cases:
            answer = answer_to(port, request)
            assert answer.split()[1] == status and cause in answer, answer

    status, text = exchange(orslot.ports.verbs, "/filter", b"[" * 101 + b"]" * 101)
    assert (status, "limit of 100" in text) == (400, True)
    assert orslot.is_ready()


def test_the_open_ports_take_no_large_body_and_serve_no_verb(start_offline, tmp_path):
    authority = Authority(tmp_path / "pki")
    orslot = start_offline([objects.node("n1")], serving=authority.issue("localhost"))
    tls = ssl.create_default_context(cafile=authority.certificate)
    webhook = http.client.HTTPSConnection("127.0.0.1", orslot.ports.webhook, context=tls)
    metrics = http.client.HTTPConnection("127.0.0.1", orslot.ports.metrics)

    def status_of(connection, path, length):
        connection.request("POST", path, headers={"Content-Length": length})
        with closing(connection):
            return connection.getresponse().status

    assert status_of(webhook, "/mutate", 8 * 2**20 + 1) == 413
    assert status_of(metrics, "/metrics", 1025) == 413
    for path in ("/filter", "/bind", "/status.json", "/"):
        assert status_of(webhook, path, 0) == status_of(metrics, path, 0) == 404


def test_five_thousand_whole_nodes_are_ordinary_input(start_offline):
    nodes = [objects.node(f"n{number}", cpu=4) for number in range(4999)]
    nodes.append(objects.node("large", cpu=18))
    orslot = start_offline(nodes)
    image = {"names": ["registry.example.com/team/image@sha256:" + "0" * 64] * 2, "sizeBytes": 1}
    for node in nodes:
        node["status"]["images"] = [image] * 50  # As many as a kubelet reports.
    pod = objects.pod("pod", GPU_OR_CPU, namespace="default", schedulerName="orslot")
    pod["metadata"]["uid"] = "1"

    reply = orslot.call("filter", {"Pod": pod, "Nodes": {"items": nodes}})

    assert list(map(name_of, reply["Nodes"]["items"])) == ["large"]


def test_stalled_connections_hold_nobody_up(start_offline):
    orslot = start_offline([objects.node("n1")])
    stalled = [socket.create_connection(("127.0.0.1", orslot.ports.verbs)) for _ in range(500)]
    for connection in stalled:
        connection.sendall(b"POST /filter HTTP/1.1\r\nContent-Length: 200000000\r\n\r\n{")

    pod = objects.pod("pod", GPU_OR_CPU, namespace="default", schedulerName="orslot")
    assert passing(orslot, pod) == ["n1"]

    for connection in stalled:
        connection.close()


@pytest.mark.parametrize("host", ["", "0.0.0.0"])
def test_the_verbs_leave_loopback_only_with_client_certificates(tmp_path, host):
    cluster = tmp_path / "cluster.json"
    cluster.write_text(json.dumps(objects.node("n1")))
    command = [orslot_binary(), "serve", f"--cluster={cluster}", "--metrics-listen=127.0.0.1:0"]

    with socket.create_server(("127.0.0.1", 0)) as taken:  # So that no failure opens a port.
        command.append(f"--listen={host}:{taken.getsockname()[1]}")
        result = subprocess.run(command, capture_output=True, text=True, timeout=20)

    assert result.returncode == 2
    assert "--client-ca" in result.stderr
