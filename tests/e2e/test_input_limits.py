"""Input past a stated limit is refused by name, and input at it works."""

import json
import resource
import subprocess

import pytest

from deploy.local import objects
from deploy.local.api import ApiError
from deploy.local.objects import shape, shape_of
from deploy.local.server import orslot_binary

SMALL = [shape("cpu", {"cpu": 1})]
JOB = {"name": "a", "or_slot": SMALL, "runTime": 60}


def tolerations(count):
    # The API server adds two.
    return {"tolerations": [{"key": f"k{i}", "operator": "Exists"} for i in range(count - 2)]}


def env(count):
    variables = [{"name": f"V{i}", "value": "x"} for i in range(count)]
    return {"containers": [objects.container("main", None, env=variables)]}


def affinity(count):
    values = [f"n{i}" for i in range(count)]
    term = {
        "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": values}]
    }
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(("spec", "limit"), [(tolerations, 256), (env, 10_000), (affinity, 10_000)])
def test_a_pods_own_lists(cluster, start_orslot, spec, limit):
    cluster.add_node("n7")
    start_orslot()

    with pytest.raises(ApiError, match=f"has {limit + 1} .*past orslot's limit of {limit}"):
        cluster.submit("past", SMALL, **spec(limit + 1))

    assert shape_of(cluster.wait_bound(cluster.submit("at", SMALL, **spec(limit)))) == "cpu"


@pytest.fixture
def simulate(tmp_path):
    """Runs under a cap of 1 GB, on these texts or on /dev/zero."""

    def cap():
        # A sanitizer maps terabytes.
        if b"__asan" not in (program := orslot_binary().read_bytes()) and b"__tsan" not in program:
            resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    def run(**texts):
        files = {"cluster": json.dumps(objects.node("n")), "workload": json.dumps(JOB)} | texts
        command = [orslot_binary(), "simulate"]
        for name, text in files.items():
            (tmp_path / name).write_text(text or "")
            command += [f"--{name}", tmp_path / name if text else "/dev/zero"]
        return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)

    return run


@pytest.mark.parametrize(
    ("file", "make", "cause"),
    [
        ("cluster", lambda: None, "past the limit of 512 MiB"),
        ("cluster", lambda: "a: " + "[" * 5_000_000, "nested deeper than the limit"),
        ("workload", lambda: (json.dumps(JOB) + "\n") * 1_000_001, "more than 1000000 jobs"),
        ("cluster", lambda: "{kind: Node, status: {allocatable: {cpu: 1}}}", "metadata.name"),
    ],
)
def test_a_file_past_a_limit(simulate, file, make, cause):
    done = simulate(**{file: make()})

    assert done.returncode == 2
    assert cause in done.stderr


def test_comments_and_whole_numbers_with_a_point_change_nothing(simulate):
    job = JOB | {"or_slot": {"slots": SMALL, "count": 2.0}}
    clean = simulate(workload=json.dumps(job).replace("2.0", "2"))

    saved = simulate(workload=f"# Last week\n{json.dumps(job)}\n  // The end\n")

    assert (saved.returncode, saved.stdout) == (0, clean.stdout)
