"""`orslot match`, as a user runs it."""

import json
import os
import pty
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yaml

from deploy.local import REPOSITORY
from deploy.local.audit import quantity
from deploy.local.objects import GPU, allocation, node, pod, shape
from deploy.local.server import orslot_binary
from deploy.local.workloads import GPU_OR_CPU, cron_job, deployment, job
from tests import manual

CASES = yaml.safe_load(Path(__file__).with_name("matching_cases.yaml").read_text())
MANUAL = manual.text("docs/requests.md") + manual.text("docs/jobspecs.md")


def socket_node(name, sockets, **options):
    def total(resource):
        return int(sum(quantity(socket.get(resource, 0)) for socket in sockets))

    topology = {"orslot.io/topology": json.dumps({"sockets": sockets})}
    amounts = {"cpu": total("cpu"), "memory": str(total("memory")), "gpus": total(GPU)}
    return node(name, annotations=topology, **amounts, **options)


def rack_nodes(**sizes):
    return [
        node(f"{rack}{i}", cpu=10, labels={"orslot.io/rack": rack})
        for rack, size in sizes.items()
        for i in range(size)
    ]


def vertex(kind, count, *children, **fields):
    return {"type": kind, "count": count, **fields} | ({"with": children} if children else {})


def jobspec(*vertices):
    return {"version": 1, "resources": vertices}


def run(*arguments, **options):
    command = [orslot_binary(), "match", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


@pytest.fixture
def match(tmp_path):
    """Runs match on files with this content: bytes, text, or data to write as JSON."""

    def write(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def call(cluster, request, *flags):
        files = "--cluster", write("cluster", cluster), write("request", request)
        return run(*flags, *files, cwd=tmp_path)

    return call


@pytest.fixture
def placed(match):
    """The matches and the refusal."""

    def call(cluster, request, repeat=1000):
        result = match(cluster, request, "--repeat", repeat, "-o", "json")
        assert result.stdout, result.stderr
        answer = json.loads(result.stdout)
        assert result.returncode == (0 if answer["matches"] else 1)
        return answer["matches"], answer["refusal"]

    return call


def shapes_of(matches):
    return [entry["shape"] for entry in matches]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_known_answers(placed, case):
    nodes = [
        socket_node(f"n{g}-{i}", group["sockets"])
        for g, group in enumerate(case["nodes"])
        for i in range(group["count"])
    ]
    matches, refusal = placed(nodes, case["request"])
    assert len(matches) == case["matches"]
    assert all(entry["resources"] in case["each_one_of"] for entry in matches)
    assert refusal


def test_it_stops_at_the_number_asked_for(placed):
    assert placed([node("n1", gpus=1)], GPU_OR_CPU, 1) == (
        [{"shape": "gpu", "node": "n1", "resources": {"cpu": "8", GPU: "1"}}],
        None,
    )


def test_bound_pods_take_room_and_ended_ones_do_not(placed):
    running = pod("running", requests={"cpu": 6, GPU: 1}, nodeName="n1")
    ended = pod("ended", requests={"cpu": 6}, nodeName="n1") | {"status": {"phase": "Succeeded"}}
    matches, refusal = placed([node("n1", gpus=1), running, ended], GPU_OR_CPU)
    assert shapes_of(matches) == ["cpu"]
    assert "cpu: needs 10 cores on one node; the most free is 2" in refusal


def test_never_is_told_from_not_now(placed):
    _, refusal = placed([node("n1", gpus=8)], [shape("big", {GPU: 16})])
    assert refusal == "this can never run: big: needs 16 GPUs on one node; the largest has 8"


def test_a_balance_limits_the_matches(placed):
    cluster = [node("n1"), allocation("default", initial=5)]
    matches, refusal = placed(cluster, [shape("a", {"cpu": 2}, duration="1h")])
    assert len(matches) == 2
    assert "balance" in refusal


@pytest.mark.parametrize(
    ("select", "first"),
    [("preferred", "ten"), ("densest", "six"), ("cheapest", "six"), ("fastest", "gpu")],
)
def test_each_policy_picks_its_shape(placed, select, first):
    slots = [
        shape("ten", {"cpu": 10}, duration="1h"),
        shape("gpu", {"cpu": 14, GPU: 1}, duration="20m"),
        shape("six", {"cpu": 6}, duration="90m"),
    ]
    matches, _ = placed([node("n1", gpus=1)], {"slots": slots, "select": select}, 1)
    assert shapes_of(matches) == [first]


def test_speeds_pick_the_fastest_shape_unless_the_request_says_otherwise(placed):
    slots = [shape("cpu", {"cpu": 10}, speed=0.25), shape("gpu", {"cpu": 8, GPU: 1}, speed=1)]
    cluster = [node("n1", gpus=1)]
    assert shapes_of(placed(cluster, slots)[0]) == ["gpu", "cpu"]
    assert shapes_of(placed(cluster, {"slots": slots, "select": "preferred"})[0]) == ["cpu", "gpu"]


def test_densest_counts_only_shapes_that_may_run_on_the_node(placed):
    elsewhere = shape("five", {"cpu": 5}, nodeSelector={"pool": "other"})
    slots = [shape("nine", {"cpu": 9}), shape("seven", {"cpu": 7}), elsewhere]
    matches, _ = placed([node("n1")], {"slots": slots, "select": "densest"})
    assert shapes_of(matches) == ["nine", "nine"]


def test_a_range_takes_the_most_that_fit_anywhere(placed):
    slots = [shape("gpu", {"cpu": 4, GPU: 1}), shape("cpu", {"cpu": 6})]
    nodes = [node("small", cpu=12), node("large", cpu=30, gpus=2)]
    matches, _ = placed(nodes, {"slots": slots, "count": {"min": 2, "max": 100}})
    assert [(m["shape"], m["node"]) for m in matches] == [
        ("gpu=2,cpu=3", "large"),
        ("cpu=2", "small"),
    ]


def test_fractions_never_take_a_card_past_one(placed):
    matches, refusal = placed([node("n1", shared_gpus=2)], [shape("part", {GPU: 0.4})])
    assert [entry["cards"] for entry in matches] == [[0], [0], [1], [1]]
    assert (
        refusal
        == "part: needs 0.4 GPUs on one shared card; the most free is 0.2 where it could run"
    )


def test_custom_resources_may_be_fractional(placed):
    declared = node("n1", annotations={"orslot.io/resources": "{licence: 2}"})
    matches, _ = placed([declared, node("n2")], [shape("a", {"licence": 0.75})])
    assert [entry["node"] for entry in matches] == ["n1", "n1"]


def test_daemons_leave_every_socket_to_be_held_whole(placed):
    daemon = pod("agent", requests={"cpu": "100m"}, nodeName="n1")
    daemon["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "controller": True}]
    request = jobspec(vertex("slot", 1, vertex("socket", 1, vertex("core", 4))))
    matches, _ = placed([socket_node("n1", [{"cpu": 8}, {"cpu": 8}]), daemon], request)
    assert [entry["sockets"] for entry in matches] == [[0], [1]]


def test_a_jobspec_of_several_nodes_is_a_group_on_distinct_nodes(placed):
    request = jobspec(vertex("rack", 1, vertex("node", 3, vertex("slot", 1, vertex("core", 4)))))
    matches, refusal = placed(rack_nodes(a=2, b=3), request)
    assert [entry["node"] for entry in matches] == ["b0", "b1", "b2"] * 2
    assert "3 pods at once" in refusal


def test_the_number_of_workers_is_chosen_with_the_shape(placed):
    request = [shape("few", {GPU: 8}, workers=2), shape("many", {GPU: 4}, workers={"min": 3})]
    small = [node(f"n{i}", gpus=4) for i in range(4)]

    assert shapes_of(placed([node("big", gpus=8), *small], request, 1)[0]) == 6 * ["many"]
    assert shapes_of(placed([node("big", gpus=16), *small], request, 1)[0]) == 2 * ["few"]
    assert "many: needs 3 workers at once; today's nodes" in placed(small[:2], request)[1]


def test_a_jobspec_may_have_unlike_nodes_and_alternatives_of_other_counts(placed):
    def nodes(count, label, leaf):
        return vertex("node", count, vertex("slot", 1, leaf, label=label))

    unlike = jobspec(nodes(1, "head", vertex("core", 2)), nodes(2, "gpu", vertex("gpu", 1)))
    either = jobspec(
        vertex("xor_slot", 4, vertex("node", 1), label="four"),
        vertex("xor_slot", 2, vertex("node", 1), label="two"),
    )
    cluster = [node("a", gpus=2), node("b", gpus=1), node("c")]

    assert len(placed(cluster, unlike, 1)[0]) == 3
    assert "needs 3 workers at once" in placed(cluster[:2], unlike)[1]
    assert len(placed(cluster, either, 1)[0]) == 2


def test_workers_are_placed_all_together_or_not_at_all(placed):
    template = pod("train", GPU_OR_CPU, annotations={"orslot.io/workers": "4"})
    workers = job(template, parallelism=4)
    matches, refusal = placed([node("n1", cpu=26, gpus=2), node("n2", cpu=30)], workers)
    assert Counter(shapes_of(matches)) == {"gpu": 2, "cpu": 2}
    assert "2 would fit" in refusal
    assert placed([node("n1", cpu=26, gpus=2)], workers) == (
        [],
        "this can never run: needs 4 workers at once; today's nodes could hold 3",
    )


@pytest.mark.parametrize("wrap", [lambda item: item, job, cron_job, deployment])
def test_the_request_may_be_a_pod_or_a_workload_among_other_objects(placed, wrap):
    service = {"apiVersion": "v1", "kind": "Service", "spec": {"ports": []}}
    request = yaml.safe_dump_all([service, wrap(pod("p", GPU_OR_CPU))])
    assert shapes_of(placed([node("n1", gpus=1)], request)[0]) == ["gpu", "cpu"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: re.sub(r"'(\d+)'", r"\1", text),
        lambda text: f"# Saved by hand\n---\n{text}\n---\n",
    ],
    ids=["crlf", "bom", "utf-16", "bare numbers", "empty documents"],
)
def test_files_as_people_save_them(placed, save):
    nodes = [node("n1", gpus=1), node("n2")]
    expected = placed(nodes, GPU_OR_CPU)
    assert len(expected[0]) == 3
    for request in (GPU_OR_CPU, pod("p", GPU_OR_CPU)):
        assert placed(save(yaml.safe_dump_all(nodes)), save(yaml.safe_dump(request))) == expected


def test_standard_input_and_a_request_on_the_command_line():
    cluster = json.dumps({"kind": "List", "items": [node("n1")]})
    result = run("--cluster", "-", "[{label: a, resources: {cpu: 1}}]", input=cluster)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "Placed 1 pod: 1 as a")


@pytest.mark.parametrize(
    ("cluster", "request_text", "message"),
    [
        (None, "- label: a\n  resorces: {}", "request: line 2: [0].resorces: unknown field; did"),
        (None, {"slots": GPU_OR_CPU, "select": "dense"}, 'did you mean "densest"?'),
        (None, "", "request: the request is empty"),
        (None, {"kind": "Service"}, "it has no pod"),
        (None, yaml.safe_dump_all([pod("a"), pod("b")]), "a second pod or workload"),
        ([], GPU_OR_CPU, "cluster: it has no Node"),
        ([node("n1"), node("n1")], GPU_OR_CPU, 'Node "n1" is given twice'),
        ([node("n1"), node("n2") | {"kind": "node"}], GPU_OR_CPU, 'did you mean "Node"?'),
        ([node("n1"), {"kind": "list", "items": [node("n2")]}], GPU_OR_CPU, 'did you mean "List"?'),
        ([node("n1", cpu="many")], GPU_OR_CPU, '"many" is not a quantity'),
    ],
)
def test_bad_input_is_named_and_exits_with_2(match, cluster, request_text, message):
    result = match([node("n1")] if cluster is None else cluster, request_text)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_bad_arguments_exit_with_2(match):
    assert match([node("n1")], GPU_OR_CPU, "--repeat", 0).returncode == 2
    assert "absent.yaml: No such file" in run("--cluster", "-", "absent.yaml").stderr
    assert "cannot both" in run("--cluster", "-", "-").stderr


def test_a_large_graph_is_folded(match):
    nodes = [node(f"n{i}") for i in range(50)] + [node(f"odd{i}", cpu=20 + i) for i in range(50)]
    text = match(nodes, GPU_OR_CPU).stdout
    assert "n1 and 48 like it" in text
    assert "and 44 nodes more" in text


def test_colour_is_only_for_a_terminal_and_names_cannot_steer_it(match, tmp_path):
    assert "\033" not in match([node("n\033[2J")], GPU_OR_CPU).stdout

    def on_terminal(**environment):
        reader, writer = pty.openpty()
        command = [orslot_binary(), "match", "--cluster", "cluster", "request"]
        subprocess.run(command, stdout=writer, cwd=tmp_path, env=environment, check=True)
        shown = os.read(reader, 1 << 16)
        os.close(reader)
        os.close(writer)
        return shown

    assert b"\033[1mSHAPE" in on_terminal(TERM="xterm")
    assert b"\033" not in on_terminal(TERM="xterm", NO_COLOR="1")


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL))
def test_each_request_in_the_manual_runs_on_the_example_cluster(placed, example):
    assert placed((REPOSITORY / "deploy/examples/match/cluster.yaml").read_text(), example, 1)[0]


def test_the_manual_shows_what_match_prints():
    sessions = re.findall(r"```console\n\$ orslot match (.*?)\n(.*?)```", MANUAL, re.DOTALL)
    assert sessions
    for arguments, output in sessions:
        assert run(*shlex.split(arguments), cwd=REPOSITORY).stdout == output


def test_the_cluster_files_profiles_are_applied(placed):
    team = {"kind": "Namespace", "metadata": {"name": "a", "labels": {"orslot.io/managed": "true"}}}
    profile = yaml.safe_load((REPOSITORY / "deploy/examples/profile.yaml").read_text())
    cluster = [node("n1", cpu=10), team, profile]
    named = job(pod("named", annotations={"orslot.io/profile": "gpu-or-cpu"}))

    for workload in (named, pod("plain", namespace="a", requests={GPU: 1})):
        assert [match["shape"] for match in placed(cluster, workload)[0]] == ["cpu"]
    assert placed(cluster, pod("unmanaged", requests={GPU: 1}))[0] == []
