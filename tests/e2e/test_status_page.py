"""The status page in headless Chromium. Each test leaves page.png in its temporary folder."""

import json
import os
import signal
from contextlib import closing

import pytest
from selenium.webdriver import Keys

from deploy.local import objects, workloads
from deploy.local.objects import GPU, allocation, name_of, node, shape
from deploy.local.server import Ports, exchange
from deploy.local.waiting import wait_until
from tests.bench.client import Connection, encode
from tests.e2e.harness.browser import chromium
from tests.e2e.harness.lent import Lent, next_second
from tests.e2e.harness.main_job import run_main_job

MARKUP = "<img src=x onerror=\"document.title='hacked'\">"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture
def page(browser, tmp_path):
    yield browser
    browser.driver.save_screenshot(tmp_path / "page.png")
    browser.driver.get("about:blank")
    assert browser.errors() == []


def status_of(orslot, query=""):
    return json.loads(exchange(orslot.ports.verbs, f"/status.json{query}")[1])


def offer(orslot, name, namespace, request, on="n0"):
    """Shows a pod to an orslot that has no control plane, and binds it if it fits."""
    pod = objects.pod(name, request, namespace=namespace)
    pod["metadata"]["uid"] = name
    for passed in orslot.call("filter", {"Pod": pod, "NodeNames": [on]})["NodeNames"]:
        orslot.call(
            "bind", {"PodName": name, "PodNamespace": namespace, "PodUID": name, "Node": passed}
        )


def nodes_of(page):
    return page.each("#map .node", "it.title")


def first_cells(page, part):
    return [row[0] for row in page.rows(part)]


def test_it_shows_nodes_queue_balances_and_grants(cluster, start_orslot, page):
    cluster.create(allocation(cluster.namespace, initial=1000, rate=3))
    orslot = start_orslot()
    run_main_job(cluster)
    cluster.run(next(pod for pod in cluster.bound() if objects.shape_of(pod) == "cpu"))
    wait_until(lambda: status_of(orslot)["balances"][0]["spending"] == 10)

    page.open(orslot)

    assert page.text("#notice") + page.text("#stale") == ""
    assert f"Waiting pods4{GPU}4 of 4cpu72 of 72" in page.text("#totals")
    assert page.each("#map .node", "it.style.cssText") == ["--used: 1;"] * 4
    queue = page.rows("#queue")
    assert sum(int(row[1]) for row in queue) == 4
    assert queue[0][4] == "Capacity"
    assert [line.split(":")[0] for line in queue[0][5].splitlines()] == ["gpu", "cpu"]
    ((namespace, _, _, rate, spending, runs_out),) = page.rows("#balances")
    assert (namespace, rate, spending, runs_out) == (cluster.namespace, "3", "10", "in 5d 22h")
    assert {tuple(row[:3]) for row in page.rows("#grants")} == {
        (f"{namespace}/{name_of(pod)}", objects.shape_of(pod), objects.node_of(pod))
        for pod in cluster.bound()
    }


def test_it_shows_guarantees_borrowing_and_evictions(cluster, start_orslot, page):
    cluster.add_nodes(2, gpus=4)
    guest = cluster.add_namespace("guest")
    cluster.create(allocation(cluster.namespace, guaranteed={GPU: 4}))
    cluster.create(allocation(guest, guaranteed={GPU: 1}, limit={GPU: 8}))
    orslot = start_orslot()
    four = [shape("four", {GPU: 4})]
    cluster.create(workloads.deployment(objects.pod("borrower", four, namespace=guest), 2))
    cluster.wait_counts(bound=2, namespace=guest)
    page.open(orslot)
    assert page.rows("#teams")[0] == [guest, *(f"GPUs {count}" for count in (1, 8, 7, 8))]

    cluster.submit("owner", four)

    ((victim, reason, why, *_),) = wait_until(lambda: page.rows("#evictions"), "the eviction")
    assert f"a workload of namespace {cluster.namespace} takes that back" in why
    assert victim.startswith(f"{guest}/borrower-") and reason == "Reclaimed"


def test_users_text_stays_text_and_cards_and_starts_are_shown(start_offline, page):
    places = {"topology.kubernetes.io/zone": MARKUP, "orslot.io/rack": MARKUP}
    odd = node(MARKUP, cpu=1, labels=places, resources={MARKUP: "1"}, unschedulable=True)
    orslot = start_offline([node("n0", shared_gpus=2), odd])
    offer(orslot, MARKUP, "team", [shape("part", {GPU: 0.25}, duration="90m")])
    offer(orslot, MARKUP + "2", "team", [shape("both", {GPU: 2})])
    wait_until(lambda: status_of(orslot)["queue"][0]["expectedStart"])

    page.open(orslot, "?picked=n0")

    assert page.each("img", "1") == [] and page.driver.title == "orslot"
    assert page.text("#map") == MARKUP * 2
    assert first_cells(page, "#grants") == first_cells(page, "#detail") == [f"team/{MARKUP}"]
    ((first, *_, start),) = page.rows("#queue")
    assert first == f"team/pod/{MARKUP}2" and start.startswith(("in 1h 29m", "in 1h 30m"))
    assert first_cells(page, "#running") == [f"team/pod/{MARKUP}"]
    assert page.each("#map .card", "it.style.cssText") == ["--used: 0.25;", "--used: 0;"]
    assert page.each("#map .unavailable", "it.title") == [MARKUP]


def test_a_search_finds_any_of_50000_waiting_pods_on_5000_nodes(start_offline, page):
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

    page.open(orslot)

    assert len(nodes_of(page)) == 5000
    assert page.each("h3", "it.textContent") == ["z0", "z1", "z2", "z3", "z4"]
    assert "Waiting pods50,000" in page.text("#totals")
    assert page.text("#shown") == "200 of 50,000 pods, by priority and age"
    page.find("#search").send_keys(" POD-49999 ")
    wait_until(lambda: first_cells(page, "#queue") == ["team-9/pod-49999"], "the search")
    assert page.rows("#queue")[0][1:5:3] == ["50,000", "Capacity"]


def test_every_row_of_a_long_queue_can_be_reached(start_offline, page):
    orslot = start_offline([node("n0")], {"ticketTimeout": "1h"})
    for i in range(210):
        offer(orslot, f"pod-{i}", "few" if i >= 207 else "many", [shape("large", {"cpu": 100 + i})])
    status = status_of(orslot)
    assert [line["first"] for line in status["queue"]] == [f"pod-{i}" for i in range(200)]
    assert status["waiting"] == {"many": 207, "few": 3}

    page.open(orslot)
    page.click("#queue-pages [data-key=Next]")
    wait_until(lambda: first_cells(page, "#queue")[-1] == "few/pod/pod-209", "the second page")
    page.click("#namespace [value=few]")

    few = [f"few/pod/pod-{i}" for i in range(207, 210)]
    wait_until(lambda: first_cells(page, "#queue") == few)
    assert "Waiting pods in few3" in page.text("#totals")
    assert page.find("#json").get_attribute("href").endswith("/status.json?namespace=few")


def test_each_pod_has_its_own_start_and_a_telephone_shows_it(cluster, start_orslot, page):
    cluster.add_node("n0", cpu=8)
    orslot = start_orslot()
    pod = objects.pod("work", [shape("whole", {"cpu": 8}, duration="150m")])
    cluster.create(workloads.job(pod, parallelism=4))
    cluster.wait_counts(bound=1, waiting=3)
    wait_until(lambda: status_of(orslot)["queue"][0]["lastStart"])

    page.open(orslot, width=390)
    first, last = page.rows("#queue")[0][6].splitlines()
    assert (first[:5], last[:14]) == ("in 2h", "the last in 7h")
    page.click("#each")

    wait_until(lambda: len(page.rows("#queue")) == 3, "a row for each")
    assert [row[6][:5] for row in page.rows("#queue")][::2] == ["in 2h", "in 7h"]
    assert page.is_in_sight("td, input, select")
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 390


@pytest.fixture
def racks(start_offline):
    """gpu-1 is reserved with 1 GPU free, gpu-2 is idle and tainted, and cpu-1 has no GPU."""
    items = [
        node("gpu-1", gpus=4, labels={"orslot.io/rack": "East"}),
        node(
            "gpu-2",
            gpus=4,
            labels={"orslot.io/rack": "East"},
            taints=[{"key": "repair", "effect": "NoSchedule"}],
        ),
        node("cpu-1", labels={"orslot.io/rack": "West"}),
    ]
    orslot = start_offline(items, {"starvationAfter": 0, "ticketTimeout": "1h"})
    offer(orslot, "three", "team", [shape("three", {GPU: 3}, duration="1h")], "gpu-1")
    offer(orslot, "four", "team", [shape("four", {GPU: 4})])
    wait_until(lambda: status_of(orslot)["nodes"][0]["reserved"])
    return orslot


def test_the_mouse_finds_nodes_by_what_is_free_and_shows_what_is_on_one(racks, page):
    page.open(racks)
    assert page.each("#map .node", "it.dataset.free ?? null") == ["1", "4", None]
    page.click("[title=gpu-1]")
    wait_until(lambda: first_cells(page, "#detail") == ["team/three"], "the node's pods")
    assert "Reserved for team/four" in page.text("#detail")
    offer(
        racks,
        "later",
        "team",
        [shape("cores", {"cpu": 2}, duration="1m", nodeSelector={"orslot.io/rack": "East"})],
        "gpu-1",
    )
    wait_until(lambda: "cpu 16 free of 18" in page.text("#detail"), "the detail to follow")

    page.click("#list")
    page.find("#free").send_keys("2")
    assert [row[:4] for row in page.rows("#map")] == [["gpu-2", "", "East", "4"]]
    page.click("#map button")
    wait_until(lambda: "Taints: repair:NoSchedule" in page.text("#detail"), "the taint")


def test_the_keyboard_and_a_screen_reader_reach_every_node(racks, page):
    page.open(racks)
    page.press(Keys.TAB * 3, "  EAST gpu ")
    assert nodes_of(page) == ["gpu-1", "gpu-2"]

    page.press(Keys.TAB * 4, Keys.ARROW_RIGHT, Keys.ENTER)

    wait_until(lambda: "Taints: repair" in page.text("#detail"), "the second node")
    focused = page.driver.switch_to.active_element
    assert focused.aria_role == "button"
    assert focused.accessible_name.startswith("gpu-2: cpu 18 free of 18")
    page.press(Keys.TAB)
    assert page.driver.switch_to.active_element.get_attribute("id") == "search"


def test_a_selection_and_a_hung_orslot_are_marked_wherever_one_is(racks, page):
    page.open(racks, width=390)
    page.driver.execute_script(
        "getSelection().selectAllChildren(document.querySelector('#grants td'))"
    )
    wait_until(lambda: "while text is selected" in page.text("#stale"), "the pause to be told")
    assert page.is_in_sight("#stale", scrolling=False)
    assert page.driver.execute_script("return String(getSelection())").strip() == "team/three"
    page.driver.execute_script("getSelection().removeAllRanges()")

    os.kill(racks.process.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: "orslot does not answer" in page.text("#stale"), "the hang to be told")
    finally:
        os.kill(racks.process.pid, signal.SIGCONT)
    wait_until(lambda: page.text("#stale") == "", "the page to recover")


def test_an_orslot_that_is_cut_off_from_the_api_server_says_so(cluster, start_orslot, proxy, page):
    orslot = start_orslot(proxy=proxy)
    outage = proxy.on("WATCH|LIST", "/pods", times=None).refuse(503)
    proxy.cut_watches("/pods")
    wait_until(lambda: "503" in str(status_of(orslot)["stale"]), "the refusal to be known")

    page.open(orslot)

    assert "last heard from the API server" in page.text("#stale") and "503" in page.text("#stale")
    outage.release()
    wait_until(lambda: status_of(orslot)["stale"] is None, "the watch to recover")


def test_every_waiting_pod_has_a_row_and_a_follower_says_unknown(cluster, start_orslot, page):
    cluster.add_node("n1")
    leader = start_orslot(None, "--leader-elect")
    wait_until(lambda: status_of(leader)["role"] == "leader")
    follower = start_orslot(None, "--leader-elect", ports=Ports())
    one = [shape("one", {"cpu": 1})]
    cluster.create(workloads.worker("half", one, 2, group="pair"))
    cluster.submit("gated", one, schedulingGates=[{"name": "example.com/other"}])
    cluster.wait_counts(bound=0, waiting=2)

    page.open(leader)
    assert [(row[0].split("/", 1)[1], row[4]) for row in page.rows("#queue")] == [
        ("group/pair", "Group"),
        ("pod/gated", "Blocked"),
    ]
    page.open(follower)
    assert "Waiting podsunknown" in page.text("#totals")
    assert page.text("#queue").startswith("Unknown") and page.text("#balances").startswith(
        "Unknown"
    )


def test_empty_and_ended_balances_and_unknown_namespaces(start_offline, page):
    overdrawn = allocation("debt") | {"status": {"balance": -5}}
    ended = allocation("past", initial=9, rate=7, end="2020-01-01T00:00:00Z")
    orslot = start_offline([node("n0"), overdrawn, allocation("none"), ended])

    for query in ("?namespace=nobody", "?namespace=Not%20one"):
        page.open(orslot, query)
        page.click("#notice button")
        wait_until(lambda: len(page.rows("#balances")) == 3, "all namespaces")
        assert page.text("#notice") + page.text("#stale") == ""
    assert [(row[3], row[5]) for row in page.rows("#balances")] == [
        ("0", "Empty"),
        ("0", "Empty"),
        ("ended", "no"),
    ]


def test_each_workload_has_a_row_by_the_command_lines_name(cluster, start_orslot, terminal, page):
    lent = Lent(cluster)
    lent.build(1, 1, {GPU: 1})
    orslot = start_orslot()
    lent.borrow("victim")
    next_second()
    next_second()
    lent.claim()
    lent.end(lent.victims(1))
    for name in ("a", "b"):
        cluster.create(workloads.job(objects.pod(name, workloads.ONE_GPU)))
        cluster.one_waiting(name)
    cluster.create(workloads.worker("half", workloads.ONE_GPU, 2, group="g1"))
    terminal.run("bump", "job/b")
    listed = terminal.wait_queue(["b", "victim", "a", "g1"])
    ns = cluster.namespace

    page.open(orslot, f"?namespace={ns}")

    names = [f"{ns}/{it}" for it in ("job/b", "job/victim", "job/a", "group/g1")]
    assert first_cells(page, "#queue") == names
    assert page.rows("#queue")[0][2] == "0 (bumped)"
    status = status_of(orslot)
    for rows in (status["queue"], status["pods"]):
        assert [row["since"][:19] for row in rows] == [row["since"][:19] for row in listed]
    ((workload, *_, ending, _, _, _),) = wait_until(lambda: page.rows("#runs"), "the history")
    assert workload == f"{ns}/job/victim" and ending.startswith("Reclaimed\nit borrowed")
    page.find("#search").send_keys("group/g1")
    wait_until(lambda: first_cells(page, "#queue") == [f"{ns}/half"], "the search")


def test_a_namespace_keeps_its_recent_grants_and_shows_its_pods_and_ancestors(start_offline, page):
    teams = [allocation("lab", limit={"cpu": 99}), allocation("child", parent="lab", initial=9)]
    plain = objects.pod("plain", namespace="no-team", requests={"cpu": 1}, nodeName="n0")
    orslot = start_offline([node("n0", cpu=99), *teams, allocation("aunt"), plain])
    offer(orslot, "early", "child", [shape("one", {"cpu": 1}, duration="1ms")])
    for i in range(55):
        offer(orslot, f"busy-{i}", "busy", [shape("one", {"cpu": 1})])

    page.open(orslot, "?namespace=child")
    assert first_cells(page, "#grants") == ["child/early"]
    assert first_cells(page, "#teams") == ["child, in lab", "lab"]
    wait_until(lambda: page.rows("#running")[0][6].startswith("overdue by"), "the overrun")

    page.click("#namespace [value=no-team]")
    wait_until(lambda: first_cells(page, "#running") == ["no-team/pod/plain"], "its pods")
    assert page.text("#notice") == ""
    page.driver.back()
    wait_until(lambda: first_cells(page, "#running") == ["child/pod/early"], "the earlier choice")
    assert page.find("#namespace").get_attribute("value") == "child"


def test_only_what_a_pod_could_get_counts_as_free(start_offline, page):
    orslot = start_offline([node("n0", shared_gpus=4), node("n1", gpus=4, unschedulable=True)])
    for i in range(4):
        offer(orslot, f"part-{i}", "team", [shape("part", {GPU: 0.75})])

    page.open(orslot)

    assert page.each("#map .node", "it.dataset.free ?? null") == ["0.2", None]
    page.find("#free").send_keys("1")
    assert nodes_of(page) == []


def test_balances_show_a_refill_and_pods_that_wait_for_credits(start_offline, page):
    refilled = allocation("daily", refill={"credits": 1000, "every": "day"})
    orslot = start_offline([node("n0", cpu=99), refilled, allocation("short", initial=1, rate=1)])
    offer(orslot, "spends", "daily", [shape("some", {"cpu": 21})])
    offer(orslot, "dear", "short", [shape("some", {"cpu": 21})])
    wait_until(lambda: status_of(orslot)["balances"][1]["podsWait"])

    page.open(orslot)

    assert [(row[3], row[5]) for row in page.rows("#balances")] == [
        ("0\nto 1,000 each day", "no"),
        ("1", "Pods wait for credits"),
    ]


def test_next_opens_at_the_top_and_a_picked_node_comes_into_sight(start_offline, page):
    page.open(start_offline([node(f"n{i}") for i in range(450)]), "?list=true")
    page.driver.execute_script("document.querySelector('#map').scrollTop = 9999")

    page.click("#node-pages [data-key=Next]")
    assert page.each("#map", "it.scrollTop") == [0] and first_cells(page, "#map")[0] == "n200"
    page.click("#map button")

    wait_until(lambda: "Taints" in page.text("#detail"), "the detail")
    wait_until(lambda: page.is_in_sight("#detail p:last-child", scrolling=False), "the scroll")


@pytest.mark.parametrize("is_loading", [False, True])
def test_an_api_server_that_hangs_is_named_soon(cluster, start_orslot, proxy, page, is_loading):
    hangs = [proxy.on("LIST", "/pods$", times=None).pause_before()] if is_loading else []
    orslot = start_orslot(proxy=proxy, wait=not is_loading)
    wait_until(lambda: "serving the verbs" in orslot.log.read_text(), "its port")
    hangs.append(proxy.on(".*", "^/version", times=None).pause_before())
    wait_until(lambda: status_of(orslot)["stale"], "the hang to be known", timeout=10)

    page.open(orslot)

    assert "the API server does not answer" in page.text("#stale")
    assert ("cannot load the cluster" in page.text("#notice")) == is_loading
    for hang in hangs:
        hang.release()
    wait_until(lambda: page.text("#stale") == "", "the page to recover")


def test_a_followers_bar_goes_soon_after_the_api_server_is_back(start_orslot, proxy, page):
    leader = start_orslot(None, "--leader-elect")
    wait_until(lambda: status_of(leader)["role"] == "leader")
    config = {"api": {"watchTimeout": "3s"}}
    follower = start_orslot(config, "--leader-elect", ports=Ports(), proxy=proxy)
    hang = proxy.on(".*", ".*", times=None).pause_before()
    page.open(follower)
    # By then its watches have been given up too, and no event will come to show that they work.
    wait_until(lambda: (status_of(follower)["stale"] or {}).get("seconds", 0) > 4, "the silence")
    assert "the API server" in page.text("#stale")

    hang.release()

    wait_until(lambda: page.text("#stale") == "", "the page to recover", timeout=15)


def test_it_is_read_only_and_refuses_a_bad_namespace(start_offline):
    port = start_offline([node("n0")]).ports.verbs
    assert exchange(port, "/status.json", b"{}")[0] == 405
    assert exchange(port, "/status.json?namespace=<b>") == (
        400,
        '"<b>" is not a namespace\'s name\n',
    )
