"""Every block of commands in the guides and the tutorial, typed as it is written."""

import os
import re
import signal
import subprocess
from contextlib import closing
from functools import partial

import pytest

from deploy.local import REPOSITORY, binaries, kubelet, objects
from deploy.local.control_plane import ControlPlane
from deploy.local.server import orslot_binary
from deploy.local.waiting import wait_until
from tests import manual
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.demo import read_until_kept, start_demo
from tests.e2e.harness.kubelets import Kubelets

RESEARCHERS = "docs/researchers.md"
ADMINISTRATORS = "docs/administrators.md"
TUTORIAL = "docs/tutorial.md"


@pytest.fixture
def follow(tmp_path):
    """Types steps into a terminal that has had `exports`. One that shows something is repeated."""
    for name in ("orslot", "kubectl-orslot"):  # The binary under test may have no link beside it.
        (tmp_path / name).symlink_to(orslot_binary())
    tools = [tmp_path, *(binaries.find(name).parent for name in ("kubectl", "helm"))]
    env = {"HOME": str(tmp_path), "PATH": os.pathsep.join([*map(str, tools), os.environ["PATH"]])}

    def prints(exports, step):
        script = ["bash", "-ec", f"exec 2>&1\n{exports}\n{step.commands}"]
        result = subprocess.run(
            script, cwd=REPOSITORY, env=env, stdout=subprocess.PIPE, text=True, timeout=180
        )
        assert result.returncode == 0, f"{step.commands}\n{result.stdout}"
        assert all(line in result.stdout for line in step.shown.splitlines()), result.stdout
        print(step.commands, result.stdout, sep="\n")
        return True

    def run(exports, steps):
        assert steps
        for step in steps:
            if step.shown:
                wait_until(partial(prints, exports, step), step.commands)
            else:
                prints(exports, step)

    return run


@pytest.fixture
def demo(tmp_path):
    """The lines that lead a terminal to the demo's cluster."""
    with start_demo(tmp_path, "--keep") as process:
        try:
            yield "\n".join(re.findall(r"export .*", read_until_kept(process)))
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def test_the_tutorial_prints_what_it_says(demo, follow):
    steps = manual.steps(TUTORIAL)
    assert sum(bool(step.shown) for step in steps) == 4

    follow(demo, steps)


def test_the_researchers_guide_needs_only_the_edit_role(demo, follow):
    set_up, *steps = manual.steps(RESEARCHERS)
    become_a_researcher = """
        kubectl create serviceaccount researcher
        kubectl create rolebinding researcher --clusterrole edit --serviceaccount default:researcher
        kubectl config set-credentials researcher --token "$(kubectl create token researcher)"
        kubectl config set-context --current --user researcher
        until kubectl auth can-i create jobs; do :; done
        if kubectl auth can-i create allocations; then exit 1; fi
    """

    follow(demo, [set_up, manual.Step(become_a_researcher, ""), *steps])


def test_the_administrators_guide_can_be_practised_in_the_demo(demo, follow):
    steps = manual.steps(ADMINISTRATORS)

    follow(demo, [step for step in steps if not re.search("helm|skopeo", step.commands)])


def test_the_administrators_guide_installs_and_upgrades(tmp_path, follow):
    """tests/node runs the one step that is left out here, since it has a registry."""
    pushes_the_image = manual.steps(ADMINISTRATORS, "Install")[0]
    assert "skopeo" in pushes_the_image.commands
    steps = [step for step in manual.steps(ADMINISTRATORS) if step != pushes_the_image]

    with ControlPlane(tmp_path) as plane:
        cluster = Cluster(plane)
        for number in range(1, 5):
            cluster.add_node(f"node-{number}", gpus=1, taints=[])
        earlier = objects.pod("earlier", requests={objects.GPU: 1}, nodeName="node-1")
        kubelet.end(plane.api, kubelet.run(plane.api, cluster.create(earlier)))
        for kind in ("ServiceMonitor", "PrometheusRule"):
            plane.api.create(prometheus_definition(kind))

        with closing(Kubelets(plane, tmp_path, "node-4")):
            follow(f"export KUBECONFIG={plane.kubeconfig}", steps)


def prometheus_definition(kind):
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
    }
    return objects.make("CustomResourceDefinition", f"{plural}.{group}", spec=spec)


@pytest.mark.parametrize("page", [RESEARCHERS, ADMINISTRATORS, TUTORIAL])
def test_a_guide_has_no_block_that_is_not_run(page):
    assert set(re.findall(r"^```(\w+)", manual.text(page), re.MULTILINE)) == {"sh", "text"}


@pytest.mark.parametrize("name", ["sweep", "notebook", "model-server"])
def test_the_guide_shows_the_shipped_example(name):
    _comment, example = manual.text(f"deploy/examples/{name}.yaml").split("\n", 1)

    assert example in manual.text(RESEARCHERS)
