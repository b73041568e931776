"""The reference is whole, its examples work, and the manual's links lead somewhere.

test_monitoring.py checks the metrics, and test_guides.py the guides.
"""

import re
import subprocess

import pytest
import yaml

from deploy.local import REPOSITORY, manifests, objects
from deploy.local.objects import shape_of
from deploy.local.server import orslot_binary
from tests import manual

PAGES = [*REPOSITORY.glob("*.md"), *sorted((REPOSITORY / "docs").glob("*.md"))]


def missing_from(page, names):
    """Those that head no row of a table there."""
    assert names
    rows = " ".join(re.findall(r"^\| ([^|]*)", manual.text(f"docs/{page}"), re.MULTILINE))
    return [name for name in names if not re.search(rf"`{re.escape(name)}[` ]", rows)]


def test_the_readme_pod_runs(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot()

    pod = cluster.create(yaml.safe_load(manual.first_block("README.md", "orslot", "yaml")))

    assert shape_of(cluster.wait_bound(pod)) == "gpu"


def test_the_configuration_page_has_every_key_and_is_accepted(start_offline):
    documented = yaml.safe_load(
        manual.first_block("docs/configuration.md", "Configuration", "yaml")
    )
    reader = manual.text("codec/config_file.cc")

    assert set(documented) == set(re.findall(r'root\["(\w+)"\]', reader))
    nested = {*documented["api"], *documented["leaderElection"]}
    assert nested == set(re.findall(r'(?:api|election)\["(\w+)"\]', reader))
    assert start_offline([objects.node("n1")], documented).is_ready()


def test_the_api_server_takes_every_object_in_the_manual(cluster):
    text = "".join(page.read_text() for page in PAGES)
    examples = re.findall(r"```yaml\n(apiVersion: orslot.*?)```", text, re.DOTALL)
    assert len(examples) > 4

    for example in examples:
        result = cluster.plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=example)
        assert result.returncode == 0, result.stderr


def test_every_annotation_is_in_the_table():
    names = re.findall(r'"(orslot\.io/[^"]+)"', manual.text("codec/annotations.h"))

    assert missing_from("annotations.md", names) == []


def test_every_command_is_in_the_table():
    usage = subprocess.check_output([orslot_binary(), "--help"], text=True)

    assert missing_from("command-line.md", re.findall(r"^  (\w+)  ", usage, re.MULTILINE)) == []


def test_every_field_of_an_allocation_is_in_the_table():
    definitions = manifests.shipped("CustomResourceDefinition")
    (spec,) = [d["spec"] for d in definitions if d["spec"]["names"]["kind"] == "Allocation"]
    schema = spec["versions"][0]["schema"]["openAPIV3Schema"]

    assert missing_from("objects.md", schema["properties"]["spec"]["properties"]) == []


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(path, heading):
        target = page.parent / path if path else page
        return target.exists() and (not heading or heading in headings(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text())

    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", manual.text("README.md")))

    assert linked == {page.name for page in (REPOSITORY / "docs").glob("*.md")}
