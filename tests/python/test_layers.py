"""The structure that docs/architecture.md describes."""

import re
from collections import defaultdict

from deploy.local import REPOSITORY

LAYERS = ["model", "policies", "codec", "simulator", "extender", "cli"]
MAY_USE = {
    "model": set(),
    "policies": {"model"},
    "codec": {"model", "policies"},
    "simulator": {"model", "policies", "codec"},
    "extender": {"model", "policies", "codec", "simulator"},
    "cli": {"model", "policies", "codec", "simulator", "extender"},
}
INSIDE_THE_SCHEDULER = [
    "state",
    "assign",
    "queue",
    "lifecycle",
    "cycle",
    "verbs",
    "inspect",
    "snapshot",
]


def sources(*layers):
    paths = (path for layer in layers for path in sorted((REPOSITORY / layer).rglob("*")))
    return [str(path.relative_to(REPOSITORY)) for path in paths if path.suffix in (".h", ".cc")]


def includes(source):
    return re.findall(r'^#include "(.+)"', (REPOSITORY / source).read_text(), re.MULTILINE)


def reachable(starts):
    found, unread = set(), list(starts)
    while unread:
        new = set(includes(unread.pop())) - found
        found |= new
        unread += new
    return found


def test_no_layer_uses_one_above_it():
    for layer, below in MAY_USE.items():
        assert {header.split("/")[0] for header in reachable(sources(layer))} <= below | {layer}


def test_nothing_outside_the_core_can_reach_the_schedulers_state():
    inside = set(sources(*(f"policies/{part}" for part in INSIDE_THE_SCHEDULER)))

    assert reachable(sources("simulator", "extender", "cli", "codec")) & inside == set()


def test_each_part_of_the_scheduler_uses_only_those_before_it():
    for index, part in enumerate(INSIDE_THE_SCHEDULER):
        later = sources(*(f"policies/{other}" for other in INSIDE_THE_SCHEDULER[index + 1 :]))

        assert reachable(sources(f"policies/{part}")) & set(later) == set()


def test_no_class_is_spread_over_several_files():
    definition = re.compile(r"^(?:[^\s/#].*[ *&])?([A-Z]\w+)::~?\w+\(", re.MULTILINE)
    files = defaultdict(set)
    for source in sources(*LAYERS):
        for name in definition.findall(re.sub(r" [={].*", "", (REPOSITORY / source).read_text())):
            files[name].add(source)

    assert "Queue" in files
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


def test_no_source_hides_a_headers_constant_from_the_rest_of_its_unit():
    constant = re.compile(r"^(?:inline )?(?:constexpr|const) [^=(]*?\b(k[A-Z]\w*) ?[={]", re.M)
    names = defaultdict(set)
    for source in sources(*LAYERS):
        names[source.rpartition(".")[2]].update(constant.findall((REPOSITORY / source).read_text()))

    assert "kStepsPerPod" in names["h"]
    assert names["h"] & names["cc"] == set()
