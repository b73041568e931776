"""The harness does what the other tests take for granted."""

import http.client
import json
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from deploy.local import objects, workloads
from deploy.local.api import Api, ApiError
from deploy.local.waiting import wait_until
from tests.e2e.harness.cluster import Cluster


def test_controllers_act_on_the_kubelets_reports_and_clear_removes_all(cluster, default_scheduler):
    other = Cluster(cluster.plane)
    other.add_nodes(2)
    other.create(workloads.job(objects.pod("job"), completions=2, parallelism=2))
    other.create(workloads.deployment(objects.pod("deployment")))
    other.create(workloads.stateful_set(objects.pod("set")))
    for pod in other.wait_counts(bound=4):
        other.run(pod)
    other.end(other.pods(labels="app=job")[0])

    def count(kind, field):
        return other.api.list(kind)[0]["status"].get(field)

    wait_until(lambda: count("Job", "succeeded") == count("Deployment", "readyReplicas") == 1)
    other.clear()

    assert [cluster.api.list(kind) for kind in ("Pod", "ReplicaSet", "Node")] == [[], [], []]
    assert other.namespace not in map(objects.name_of, cluster.api.list("Namespace"))


def test_the_proxy_refuses_pauses_and_drops_replies(cluster, proxy):
    api = Api(proxy.port, cluster.api.authority, cluster.api.token)
    proxy.on("POST", "/nodes$").refuse(403)
    proxy.on("POST", "/nodes$").drop_reply()
    pause = proxy.on("POST", "/nodes$").pause_before()

    with pytest.raises(ApiError, match="403"):
        api.create(objects.node("refused"))
    with pytest.raises(OSError):
        api.create(objects.node("unanswered"))
    with ThreadPoolExecutor() as pool:
        paused = pool.submit(api.create, objects.node("paused"))
        pause.wait()
        assert list(map(objects.name_of, api.list("Node"))) == ["unanswered"]
        pause.release()
        assert objects.name_of(paused.result()) == "paused"
    assert len(proxy.seen("LIST", "/nodes$")) == 1


def test_the_proxy_stalls_expires_and_cuts_watches(cluster, proxy):
    def watch():
        tls = ssl.create_default_context(cafile=cluster.api.authority)
        connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, context=tls, timeout=30)
        headers = {"Authorization": f"Bearer {cluster.api.token}"}
        connection.request("GET", "/api/v1/nodes?watch=true&resourceVersion=0", headers=headers)
        return connection.getresponse()

    events = watch()
    cluster.add_node("seen")
    assert objects.name_of(json.loads(events.readline())["object"]) == "seen"
    proxy.stall_watches("/nodes$")
    cluster.add_node("missed")
    proxy.expire_watches("/nodes$")
    assert json.loads(events.read())["object"]["code"] == 410

    events = watch()
    proxy.cut_watches("/nodes$")
    with pytest.raises(http.client.IncompleteRead):
        events.read()
