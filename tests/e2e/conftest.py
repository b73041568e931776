"""Fixtures for tests against a real control plane. docs/development.md shows their use."""

import json
import signal
from contextlib import ExitStack, nullcontext

import pytest

from deploy.local import manifests
from deploy.local.api import Api, path_of
from deploy.local.control_plane import ControlPlane, has_dra, is_next
from deploy.local.installation import Installation
from deploy.local.objects import GPU
from deploy.local.server import Ports, Server
from tests.e2e.harness import next_release
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.default_scheduler import DefaultScheduler
from tests.e2e.harness.dra import Dra
from tests.e2e.harness.operators.stage import Stage
from tests.e2e.harness.other_webhook import other_webhook
from tests.e2e.harness.proxy import FaultProxy
from tests.e2e.harness.terminal import Terminal


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with (
        ControlPlane(tmp_path_factory.mktemp("control-plane")) as running,
        next_release.imitated(running) if is_next() else nullcontext(),
    ):
        yield running


@pytest.fixture(scope="session")
def installation(plane):
    """The shipped CRD, roles and policy, and a kube-scheduler named orslot that calls orslot."""
    installed = Installation(plane)
    installed.start_scheduler()
    return installed


@pytest.fixture(scope="session")
def default_scheduler(plane):
    """The cluster's own kube-scheduler, which knows nothing of orslot."""
    return DefaultScheduler(plane)


@pytest.fixture
def cluster(plane, installation, default_scheduler):
    """A cluster like a managed one, with no nodes yet. What the test adds is removed afterwards."""
    view = Cluster(plane)
    view.add_daemon_set("kube-proxy")
    yield view
    view.clear()
    plane.api.request("DELETE", path_of("Lease", namespace=manifests.NAMESPACE))


@pytest.fixture
def full(cluster):
    """One node for each shape, each filled by a pod that is named after the shape."""
    cluster.add_node("gpu-node", cpu=8, gpus=1)
    cluster.add_node("cpu-node", cpu=10)
    cluster.submit("gpu", requests={"cpu": 8, GPU: 1}, nodeName="gpu-node")
    cluster.submit("cpu", requests={"cpu": 10}, nodeName="cpu-node")
    return cluster


@pytest.fixture
def dra(cluster):
    """The cluster has the DeviceClasses of NVIDIA's driver."""
    if not has_dra():
        pytest.skip("this release has no Dynamic Resource Allocation")
    view = Dra(cluster)
    yield view
    view.clear()


@pytest.fixture
def later_release():
    if not is_next():
        pytest.skip("it needs ORSLOT_KUBERNETES=next")


@pytest.fixture
def proxy(plane):
    """Pass it to `start_orslot` to inject faults."""
    running = FaultProxy(plane)
    yield running
    running.close()


@pytest.fixture
def add_webhook(cluster):
    """Registers another party's webhook, which edits the new pods of the test's namespace."""
    with ExitStack() as running:
        yield lambda edit: running.enter_context(other_webhook(cluster, edit))


@pytest.fixture
def start_operator(cluster):
    """Runs an operator of harness/operators, given its class and options, and returns it."""
    with ExitStack() as running:
        yield lambda kind, *args, **options: running.enter_context(kind(cluster, *args, **options))


@pytest.fixture
def stage(cluster):
    """For an operator's group, whose pods start and stop by themselves."""
    made = Stage(cluster)
    with made.kubelets():
        yield made


@pytest.fixture
def servers():
    """The test's orslot processes. One that crashed, or upset a sanitizer, fails the test."""
    started = []
    yield started
    statuses = [server.process.exit_status for server in started]
    for server in started:
        server.kill()
    for server, status in zip(started, statuses, strict=True):
        log = server.log.read_text(errors="replace")
        assert status in (None, 0, -signal.SIGKILL), f"orslot exited with {status}:\n{log[-4000:]}"
        assert "Sanitizer" not in log, log


@pytest.fixture
def start_orslot(cluster, installation, servers, tmp_path):
    """Starts orslot under the shipped roles, and returns its Server once it is ready.

    config       the configuration file's content
    flags        further flags, such as --leader-elect
    webhook      False for advisory mode
    proxy        a FaultProxy through which to reach the API server
    credentials  the kubeconfig's user, in place of the service account's token
    endpoint     fields of the kubeconfig's cluster, such as server
    wait         False to return before it is ready
    ports        Ports() for a second replica, which kube-scheduler and the webhooks do not call
    serving, binary, webhook_host  as for Server
    """

    def start(
        config=None,
        *flags,
        webhook=True,
        proxy=None,
        credentials=None,
        endpoint=None,
        wait=True,
        **options,
    ):
        folder = tmp_path / f"replica-{len(servers) + 1}"
        folder.mkdir()
        api = installation.api
        if proxy:
            api = Api(proxy.port, api.authority, api.token)
        kubeconfig = api.write_kubeconfig(folder / "kubeconfig", endpoint, **(credentials or {}))
        installation.set_webhooks(webhook)
        serving = cluster.plane.serving if webhook else None
        options = {"ports": installation.ports, "serving": serving, **options}
        server = Server(folder, ["--kubeconfig", kubeconfig, *flags], config=config, **options)
        servers.append(server)
        server.start(wait=wait)
        return server

    return start


@pytest.fixture
def terminal(cluster, tmp_path):
    """The command line of an administrator, whose context is the test's namespace."""
    return Terminal(tmp_path, cluster.api, cluster.namespace)


@pytest.fixture
def no_missed_wakeups(start_orslot, servers):
    """Fails a test whose pods started only because the slow retry of everything found them."""
    yield
    for server in servers:
        if server.process.exit_status is None:
            assert server.metric("orslot_missed_wakeups_total") == 0


@pytest.fixture
def start_offline(servers, tmp_path):
    """Starts `orslot serve --cluster` on a list of objects, with no control plane."""

    def start(items, config=None, *flags, **options):
        folder = tmp_path / f"offline-{len(servers) + 1}"
        folder.mkdir()
        file = folder / "cluster.json"
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        options = {"ports": Ports(), **options}
        server = Server(folder, ["--cluster", file, *flags], config=config, **options)
        servers.append(server)
        server.start()
        return server

    return start


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name.startswith("test_dra_") or "later_release" in item.fixturenames:
            item.add_marker("next_release")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds the pods and the logs to a failed test's report."""
    report = yield
    if report.failed and report.when == "call":
        for value in item.funcargs.values():
            if isinstance(value, Cluster):
                report.sections.append(("pods", value.describe()))
        for log in (
            sorted(item.funcargs["tmp_path"].rglob("*.log")) if "tmp_path" in item.funcargs else []
        ):
            lines = log.read_text(errors="replace").splitlines()
            report.sections.append((str(log), "\n".join(lines[-40:])))
    return report
