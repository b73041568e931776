"""The status page in headless Chromium. Each test leaves page.png in its temporary folder."""

import json
import os
import subprocess
from contextlib import closing
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest

from deploy.local import objects
from deploy.local.objects import GPU, allocation, name_of, node, shape
from deploy.local.server import exchange
from deploy.local.waiting import wait_until
from tests.bench.client import Connection, encode
from tests.e2e.harness.main_job import run_main_job

MARKUP = "<img src=x onerror=\"document.title='hacked'\">"


class Page(HTMLParser):
    """The document once its script has run."""

    def __init__(self, html):
        super().__init__()
        self.builder = TreeBuilder()
        self.feed(html)
        self.root = self.builder.close()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, dict(attrs))
        if tag in ("meta", "link", "input", "img"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)

    def text(self, name):
        return "".join(self.root.find(f".//*[@id='{name}']").itertext())

    def rows(self, name):
        rows = self.root.findall(f".//*[@id='{name}']//tbody/tr")
        return [["\n".join(cell.itertext()) for cell in row] for row in rows]

    def nodes(self):
        return {cell.get("title"): cell for cell in self.root.findall(".//*[@id='map']//*[@title]")}


@pytest.fixture
def browse(tmp_path):
    def load(orslot, query=""):
        command = ["chromium", "--headless", "--disable-gpu", "--no-proxy-server"]
        command += ["--no-sandbox"] * (os.geteuid() == 0)  # It will not start as root otherwise.
        command += ["--disable-background-networking", "--disable-dev-shm-usage"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        command += [f"--user-data-dir={tmp_path}/profile", "--enable-logging=stderr"]
        command += ["--virtual-time-budget=2000", "--window-size=1280,1000", "--dump-dom"]
        command += [
            f"--screenshot={tmp_path}/page.png",
            f"http://127.0.0.1:{orslot.ports.verbs}/{query}",
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
        # Errors in the script, and whatever the page's content security policy has blocked.
        assert [line for line in result.stderr.splitlines() if ":CONSOLE" in line] == []
        return Page(result.stdout)

    return load


def status_of(orslot, query=""):
    return json.loads(exchange(orslot.ports.verbs, f"/status.json{query}")[1])


def offer(orslot, name, namespace, request):
    """Shows a pod to an orslot that has no control plane, and binds it if it fits."""
    pod = objects.pod(name, request, namespace=namespace)
    pod["metadata"]["uid"] = name
    for passed in orslot.call("filter", {"Pod": pod, "NodeNames": ["n0"]})["NodeNames"]:
        orslot.call(
            "bind", {"PodName": name, "PodNamespace": namespace, "PodUID": name, "Node": passed}
        )


def test_it_shows_nodes_queue_balances_and_grants(cluster, start_orslot, browse):
    cluster.create(allocation(cluster.namespace, initial=1000, rate=3))
    orslot = start_orslot()
    run_main_job(cluster)
    cluster.run(next(pod for pod in cluster.bound() if objects.shape_of(pod) == "cpu"))
    wait_until(lambda: status_of(orslot)["balances"][0]["spending"] == 10)

    page = browse(orslot)

    assert page.text("notice") == ""
    assert f"Waiting pods4{GPU}4 of 4cpu72 of 72" in page.text("totals")
    assert {name: cell.get("style") for name, cell in page.nodes().items()} == {
        f"n{i}": "--used: 1;" for i in range(1, 5)
    }
    queue = page.rows("queue")
    assert sum(int(row[1]) for row in queue) == 4
    assert queue[0][4] == "Capacity"
    assert [line.split(":")[0] for line in queue[0][5].splitlines()] == ["gpu", "cpu"]
    ((namespace, _, _, rate, spending, runs_out),) = page.rows("balances")
    assert (namespace, rate, spending, runs_out) == (cluster.namespace, "3", "10", "in 5d 22h")
    assert {tuple(row[:3]) for row in page.rows("grants")} == {
        (f"{namespace}/{name_of(pod)}", objects.shape_of(pod), objects.node_of(pod))
        for pod in cluster.bound()
    }


def test_users_text_stays_text_and_cards_and_starts_are_shown(start_offline, browse):
    places = {"topology.kubernetes.io/zone": MARKUP, "orslot.io/rack": MARKUP}
    odd = node(MARKUP, cpu=1, labels=places, resources={MARKUP: "1"}, unschedulable=True)
    orslot = start_offline([node("n0", shared_gpus=2), odd])
    offer(orslot, MARKUP, "team", [shape("part", {GPU: 0.25}, duration="90m")])
    offer(orslot, MARKUP + "2", "team", [shape("both", {GPU: 2})])
    wait_until(lambda: status_of(orslot)["queue"][0]["expectedStart"])

    page = browse(orslot)

    assert page.root.find(".//img") is None
    assert page.root.find(".//title").text == "orslot"
    assert page.text("map") == MARKUP * 2
    assert page.rows("grants")[0][0] == f"team/{MARKUP}"
    ((first, *_, start),) = page.rows("queue")
    assert first == f"team/{MARKUP}2" and start.startswith("in 1h 2")
    assert [card.get("style") for card in page.nodes()["n0"]] == ["--used: 0.25;", "--used: 0;"]
    assert "unavailable" in page.nodes()[MARKUP].get("class")


def test_it_draws_5000_nodes_and_50000_waiting_pods(start_offline, browse):
    def place(i):
        return {"topology.kubernetes.io/zone": f"z{i // 1000}", "orslot.io/rack": f"r{i // 40}"}

    nodes = [node(f"n{i}", labels=place(i)) for i in range(5000)]
    running = [
        objects.pod(f"running-{i}", requests={"cpu": 9 + i * i % 10}, nodeName=f"n{i}")
        for i in range(5000)
    ]
    orslot = start_offline(nodes + running, {"ticketTimeout": "1h", "logLevel": "warn"})
    with closing(Connection(orslot.ports.verbs)) as connection:
        for i in range(50_000):
            request = [shape("large", {"cpu": 10, "memory": f"{i % 250 + 1}Mi"})]
            pod = objects.pod(f"pod-{i}", request, namespace=f"team-{i % 10}")
            connection.call("/filter", encode({"Pod": pod, "NodeNames": []}))

    page = browse(orslot)

    assert len(page.nodes()) == 5000
    assert [heading.text for heading in page.root.iter("h3")] == ["z0", "z1", "z2", "z3", "z4"]
    assert "Waiting pods50,000" in page.text("totals")
    assert page.text("shown") == "40,000 of 50,000 pods, by priority and age"


def test_a_long_queue_is_cut_and_can_be_narrowed(start_offline, browse):
    orslot = start_offline([node("n0"), node("other")], {"ticketTimeout": "1h"})
    for i in range(210):
        offer(orslot, f"pod-{i}", "few" if i >= 207 else "many", [shape("large", {"cpu": 100 + i})])

    status = status_of(orslot)
    assert [line["first"] for line in status["queue"]] == [f"pod-{i}" for i in range(200)]
    assert status["waiting"] == {"many": 207, "few": 3}
    page = browse(orslot, "?namespace=few&node=oth")
    assert list(page.nodes()) == ["other"]
    assert [row[0] for row in page.rows("queue")] == [f"few/pod-{i}" for i in range(207, 210)]


def test_it_is_read_only_and_refuses_a_bad_namespace(start_offline):
    port = start_offline([node("n0")]).ports.verbs
    assert exchange(port, "/status.json", b"{}")[0] == 405
    assert exchange(port, "/status.json?namespace=<b>") == (
        400,
        '"<b>" is not a namespace\'s name\n',
    )
