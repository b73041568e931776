"""One cluster serves all the tests, in the order of their files' names."""

import itertools

import pytest

from deploy.local.objects import GPU, GPU_MODEL
from tests import manual
from tests.node import startup
from tests.node.cluster import wait
from tests.node.device_plugin import CARDS, DevicePlugin
from tests.node.tenant import Tenant

_serial_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """With orslot installed by the commands of the administrator's guide."""
    with startup.running_cluster(tmp_path_factory.mktemp("cluster", numbered=False)) as running:
        try:
            for step in manual.steps("docs/administrators.md", "Install"):
                running.shell(step.commands)
            running.leader()
        except Exception as error:
            error.add_note(running.describe())
            raise
        yield running


@pytest.fixture(scope="session")
def gpus(cluster):
    """From its first use on, the node has two A100s."""
    plugin = DevicePlugin()
    try:
        cluster.edit_node({"metadata": {"labels": {GPU_MODEL: "A100"}}})
        plugin.register()
        wait(lambda: cluster.node()["status"]["allocatable"][GPU] == str(len(CARDS)), "the GPUs")
        yield plugin
    finally:
        plugin.close()


@pytest.fixture
def tenant(cluster):
    """A new namespace, which is emptied afterwards."""
    view = Tenant(cluster, f"test-{next(_serial_numbers)}")
    yield view
    view.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when == "call":
        report.sections.append(("cluster", item.funcargs["cluster"].describe()))
    return report
