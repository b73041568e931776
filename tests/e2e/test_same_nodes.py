"""orslot's checks accept exactly the nodes that the real kube-scheduler offers to filter."""

import json
import os
import random
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deploy.local import objects
from deploy.local.api import ApiError, path_of, path_to
from deploy.local.objects import REQUEST, condition, name_of, uid_of
from deploy.local.waiting import wait_until
from tests.e2e.harness import volumes
from tests.e2e.harness.by_hand import passing
from tests.e2e.harness.volumes import ZONE

CLUSTERS = int(os.environ.get("ORSLOT_RANDOM_CLUSTERS", "200"))
NODES = [f"n{i}" for i in range(5)]
ZONES = ["a", "b", "c"]
KEYS = ["kubernetes.io/hostname", ZONE, ZONE, "rack"]
KINDS = ["Node", "Namespace", "Pod", "PersistentVolumeClaim", "PersistentVolume", "StorageClass"]
TAINT = {"key": "example.com/dedicated", "effect": "NoSchedule"}


@pytest.fixture
def offered(plane):
    """Runs the kube-scheduler "recorded". Gives the nodes that it has offered, by the pod's UID."""
    offers = {}

    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            offers[uid_of(arguments["Pod"])] = sorted(arguments["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Extender) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        extender = {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}
        scheduler = plane.start_scheduler("recorded", extenders=[extender])
        yield offers
        scheduler.kill()
        server.shutdown()


class Dice(random.Random):
    def chance(self, share):
        return self.random() < share

    def some(self, **choices):
        return {key: self.choice(values) for key, values in choices.items() if self.chance(0.85)}

    def selector(self):
        app = self.choice("xy")
        return self.choice(
            [
                *[{"matchLabels": {"app": app}}] * 5,
                {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [app]}]},
                {"matchExpressions": [{"key": "app", "operator": "Exists"}]},
                {"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]},
                {},
                None,
            ]
        )

    def term(self, *key_lists):
        term = {"labelSelector": self.selector(), "topologyKey": self.choice(KEYS)}
        if term["labelSelector"] is not None and self.chance(0.25):
            term[self.choice(key_lists)] = ["version"]
        return term

    def affinity(self, namespaces):
        scopes = [{}, {}, {"namespaces": namespaces[:1]}, {"namespaceSelector": {}}]
        scopes.append({"namespaceSelector": {"matchLabels": {"tier": "gold"}}})
        terms = [
            self.term("matchLabelKeys", "mismatchLabelKeys") | self.choice(scopes)
            for _ in range(self.choice([1, 1, 2]))
        ]
        return {"requiredDuringSchedulingIgnoredDuringExecution": terms}

    def spread(self):
        policies = ["Honor", "Ignore"]
        constraints = [
            self.term("matchLabelKeys")
            | {"maxSkew": self.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
            | self.some(nodeAffinityPolicy=policies, nodeTaintsPolicy=policies, minDomains=[1, 3])
            for _ in range(self.choice([1, 1, 2]))
        ]
        return list({each["topologyKey"]: each for each in constraints}.values())

    def pod(self, name, namespaces, claims, *, waits):
        spec = {"affinity": {}}
        if self.chance(0.25):
            spec["affinity"]["podAntiAffinity"] = self.affinity(namespaces)
        if waits and self.chance(0.3):
            spec["affinity"]["podAffinity"] = self.affinity(namespaces)
        if waits and self.chance(0.4):
            spec["topologySpreadConstraints"] = self.spread()
        if self.chance(0.25):
            port = {"containerPort": 80, "hostPort": self.choice([80, 80, 81])}
            port |= self.some(protocol=["TCP", "UDP"], hostIP=["", "127.0.0.1", "127.0.0.2"])
            spec["containers"] = [objects.container("main", ports=[port])]
        if self.chance(0.3):
            spec["volumes"] = volumes.mount(*self.sample(claims, self.choice([1, 1, 2])))
        if waits and self.chance(0.2):
            spec["nodeSelector"] = {"rack": self.choice("12")}
        if self.chance(0.4):
            spec["tolerations"] = [{"key": TAINT["key"], "operator": "Exists"}]
        spec |= {"schedulerName": "recorded"} if waits else {"nodeName": self.choice(NODES)}
        namespace = self.choice([namespaces[0], *namespaces])
        labels = self.some(app="xy", version="12")
        return objects.pod(name, namespace=namespace, labels=labels, **spec)


def add_claims(cluster, namespace):
    volumes.add_bound_claim(cluster, "in-a", ["a"], namespace)
    volumes.add_bound_claim(cluster, "labelled", ["a", "b"], namespace, by_label=True)
    volumes.add_bound_claim(cluster, "sole", ZONES, namespace, mode="ReadWriteOncePod")
    late = volumes.add_late_class(cluster, f"late-{namespace}", ["b", "c"])
    free = volumes.add_late_class(cluster, f"free-{namespace}", [])
    selected = volumes.claim("selected", storageClassName=free)
    selected["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": "n1"}
    for claim in [
        volumes.claim("late", storageClassName=late),
        volumes.claim("free", storageClassName=free),
        volumes.claim("unbound"),
        selected,
    ]:
        claim["metadata"]["namespace"] = namespace
        cluster.create(claim)
    return [*("in-a", "labelled", "sole", "late", "free"), *("unbound", "selected", "missing")]


def rearrange(cluster, dice, seed, namespaces, claims):
    for namespace in namespaces:
        path = path_of("Pod", namespace=namespace)
        cluster.api.request("DELETE", path, {"gracePeriodSeconds": 0})
    for name in NODES:
        labels = {ZONE: None, "rack": None} | dice.some(**{ZONE: ZONES, "rack": "12"})
        spec = {"taints": [TAINT] if dice.chance(0.15) else None}
        cluster.api.patch(objects.node(name), {"metadata": {"labels": labels}, "spec": spec})
    for i in range(dice.randint(0, 6)):
        pod = cluster.create(dice.pod(f"bound-{seed}-{i}", namespaces, claims, waits=False))
        if dice.chance(0.15):  # It stays, and is terminating.
            cluster.api.request("DELETE", path_to(pod))
        elif dice.chance(0.1):
            cluster.end(pod)


def test_on_random_clusters_the_nodes_are_the_same(cluster, offered, start_offline):
    cluster.remove_daemon_sets()
    cluster.join([objects.node(name) for name in NODES])
    namespaces = [cluster.namespace, cluster.add_namespace()]
    gold = {"metadata": {"labels": {"tier": "gold"}}}
    cluster.api.patch(objects.make("Namespace", namespaces[1]), gold)
    for namespace in namespaces:
        claims = add_claims(cluster, namespace)  # The same names in each.
    counts = Counter()

    def agree(pod, items):
        probe = cluster.create(pod)
        try:
            wait_until(lambda: condition(cluster.pod(probe), "PodScheduled"), "a verdict")
        finally:
            with suppress(ApiError):
                cluster.api.delete(probe)
        theirs = offered.get(uid_of(probe), [])
        orslot = start_offline(items)
        probe["metadata"]["annotations"] = {REQUEST: "[{label: any, resources: {cpu: 1}}]"}
        ours = passing(orslot, probe, *NODES)
        orslot.kill()
        bound = [it for it in items if name_of(it).startswith("bound-") or it["kind"] == "Node"]
        assert ours == theirs, json.dumps([probe, *bound])
        counts[len(ours)] += 1
        return True

    for seed in range(CLUSTERS):
        dice = Dice(seed)
        rearrange(cluster, dice, seed, namespaces, claims)
        items = [item for kind in KINDS for item in cluster.api.list(kind)]
        for i in range(2):
            pod = dice.pod(f"probe-{seed}-{i}", namespaces, claims, waits=True)
            # kube-scheduler may not have heard of the last change yet, so it is asked again.
            wait_until(lambda pod=pod, items=items: agree(pod, items), f"seed {seed} to agree", 10)

    assert min(counts[size] for size in range(len(NODES) + 1)) >= CLUSTERS // 20, counts
