"""The manual's examples work, and its links lead somewhere."""

import re

import pytest
import yaml

from deploy.local import REPOSITORY, objects
from deploy.local.objects import shape_of

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def first_yaml(page):
    return re.search(r"```yaml\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)[1]


def test_the_readme_pod_runs(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot()

    pod = cluster.create(yaml.safe_load(first_yaml("README.md")))

    assert shape_of(cluster.wait_bound(pod)) == "gpu"


def test_the_configuration_page_has_every_key_and_is_accepted(start_offline):
    documented = yaml.safe_load(first_yaml("docs/configuration.md"))
    reader = (REPOSITORY / "codec/config_file.cc").read_text()

    assert set(documented) == set(re.findall(r'root\["(\w+)"\]', reader))
    assert start_offline([objects.node("n1")], documented).is_ready()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
