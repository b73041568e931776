"""What happens in the life of any group, for each operator, while younger Jobs want its room."""

import json
from dataclasses import dataclass

import pytest

from deploy.local import kubelet, objects, workloads
from deploy.local.api import path_to
from deploy.local.objects import GPU, name_of, node_of, requests_of, shape
from deploy.local.waiting import wait_until
from tests.e2e.harness.operators.jobset import JobSetController
from tests.e2e.harness.operators.leader_worker_set import LeaderWorkerSetController
from tests.e2e.harness.operators.mpi import MpiOperator
from tests.e2e.harness.operators.pytorch import TrainingOperator
from tests.e2e.harness.operators.ray import KubeRay
from tests.e2e.harness.operators.stage import H100_OR_A100, example, examples, shapes_of
from tests.e2e.harness.operators.trainer import Trainer

SUSPENDED, RESUMED = {"suspend": True}, {"suspend": False}


def fail_one(cluster, pods):
    cluster.end(pods[-1], exit_code=1)


def restart_a_container(cluster, pods):
    kubelet.restart(cluster.api, pods[-1])


def delete_all(cluster, pods):
    for pod in pods:
        if "launcher" not in name_of(pod):  # Its Job would take that for a failure, and back off.
            cluster.api.request("DELETE", path_to(pod))


@dataclass
class Subject:
    """Two of its pods take an H100 or two A100s each."""

    operator: object
    items: list
    size: int
    restart: object
    down: dict  # Edits of its spec.
    up: dict
    size_when_down: int = 0
    gpus_when_down: int = 0

    def submit(self):
        for item in self.items:
            self.operator.submit(item)

    def edit(self, spec):
        self.operator.edit(name_of(self.items[-1]), spec)


def job_set(start):
    item = example("jobset")
    item["spec"]["replicatedJobs"][1]["template"]["spec"] |= {"completions": 1, "parallelism": 1}
    return Subject(start(JobSetController), [item], 3, fail_one, SUSPENDED, RESUMED)


def train_job(start):
    start(JobSetController)
    return Subject(start(Trainer), examples("trainjob"), 2, fail_one, SUSPENDED, RESUMED)


def leader_worker_set(start):
    item = example("leaderworkerset")
    item["spec"]["replicas"] = 1
    operator = start(LeaderWorkerSetController)
    return Subject(operator, [item], 2, restart_a_container, {"replicas": 0}, {"replicas": 1})


def ray_cluster(start):
    item = example("raycluster")
    (workers,) = item["spec"]["workerGroupSpecs"]
    down, up = ({"workerGroupSpecs": [workers | {"replicas": count}]} for count in (0, 2))
    return Subject(start(KubeRay), [item], 3, delete_all, down, up, size_when_down=1)


def mpi_job(start):
    item = example("mpijob")
    workers = item["spec"]["mpiReplicaSpecs"]["Worker"]["template"]
    workers["metadata"] = {"annotations": {objects.REQUEST: json.dumps(H100_OR_A100)}}
    down, up = ({"mpiReplicaSpecs": {"Worker": {"replicas": count}}} for count in (1, 2))
    return Subject(start(MpiOperator, "orslot"), [item], 3, delete_all, down, up, 2, 1)


def pytorch_job(start):
    operator = start(TrainingOperator, "orslot")
    role = {"template": objects.pod("", H100_OR_A100)}
    item = operator.KIND.make("ddp", spec={"pytorchReplicaSpecs": {"Master": role, "Worker": role}})
    down, up = ({"pytorchReplicaSpecs": {"Worker": {"replicas": count}}} for count in (0, 1))
    return Subject(operator, [item], 2, delete_all, down, up, 1, 1)


@pytest.fixture(params=[job_set, train_job, leader_worker_set, ray_cluster, mpi_job, pytorch_job])
def subject(request, stage, start_operator, start_orslot):
    made = request.param(start_operator)
    start_orslot()
    return made


def with_gpus(pods):
    return [pod for pod in pods if GPU in requests_of(pod)]


def start_on_a100s(stage, subject):
    """A node for each worker, in the shape that it would not choose on an empty cluster."""
    stage.add_busy_gpus("h100", "H100", 2)
    stage.add_gpus("a", "A100", 2)
    stage.add_gpus("b", "A100", 2)
    subject.submit()
    pods = stage.whole(subject.size)
    stage.add_rivals()
    return pods


def test_it_starts_in_the_shape_that_frees(cluster, stage, subject):
    stage.add_busy_gpus("h100", "H100", 2)
    busy = stage.add_busy_gpus("a100", "A100", 4)
    subject.submit()
    cluster.wait_counts(bound=0, waiting=subject.size)

    stage.free(busy)

    assert shapes_of(stage.whole(subject.size)) == ["a100", "a100"]
    assert stage.rivals_bound() == []


def test_it_is_reclaimed_whole_and_returns_before_younger_work(cluster, stage, subject):
    stage.add_gpus("h100", "H100", 2)
    owner = cluster.add_namespace("owner")
    cluster.create(objects.allocation(owner, guaranteed={GPU: 2}))
    subject.submit()
    first = stage.whole(subject.size)
    stage.add_rivals(beside=True)  # Between namespaces, recent use decides and not age.

    cluster.create(workloads.job(objects.pod("own", [shape("two", {GPU: 2})], namespace=owner)))

    (own,) = wait_until(lambda: cluster.bound(owner), "the owner's pod")
    cluster.wait_counts(bound=0, waiting=subject.size + 2)
    cluster.end(own)
    assert shapes_of(stage.whole(subject.size, without=first)) == ["h100", "h100"]
    assert stage.rivals_bound() == []


def test_it_keeps_its_other_node_when_it_loses_one(cluster, stage, subject):
    first = start_on_a100s(stage, subject)
    lost = with_gpus(first)[-1]

    stage.lose_node(node_of(lost))

    def runs_on_or_waits_whole():
        counts = len(cluster.bound()), len(cluster.waiting())
        return counts in [(subject.size - 1, 1), (0, subject.size)]

    wait_until(runs_on_or_waits_whole, "the successors to wait")
    stage.add_gpus("new", "A100", 2)
    assert shapes_of(stage.whole(subject.size, without=[lost])) == ["a100", "a100"]
    assert stage.rivals_bound() == []


def test_it_keeps_its_room_and_shape_when_it_restarts(cluster, stage, subject):
    first = start_on_a100s(stage, subject)
    replacements = cluster.events("Replacing")

    subject.restart(cluster, first)

    second = stage.whole(subject.size, without=with_gpus(first))
    assert shapes_of(second) == ["a100", "a100"]
    assert stage.rivals_bound() == []
    assert cluster.events("Replacing") == replacements
    since = [
        min(objects.stored(pod, objects.GRANT)["since"] for pod in run) for run in (first, second)
    ]
    assert since[0] == since[1]


def test_it_gives_room_up_when_scaled_down_and_waits_its_turn_for_more(cluster, stage, subject):
    stage.add_gpus("h100", "H100", 2)
    subject.submit()
    stage.whole(subject.size)
    freed = 2 - subject.gpus_when_down
    stage.add_rivals(freed)

    subject.edit(subject.down)
    # Well within the time for which a lost member's room is kept.
    wait_until(lambda: len(stage.rivals_bound()) == freed, "the rivals to start", timeout=10)
    subject.edit(subject.up)

    missing = subject.size - subject.size_when_down
    cluster.wait_counts(bound=subject.size_when_down, waiting=missing)
    *rivals, last = stage.rivals_bound()
    for rival in rivals:
        cluster.end(rival)
        if subject.size_when_down > 0:  # It runs, so a worker need not wait for another.
            cluster.wait_counts(bound=subject.size - 1, waiting=1)
        else:
            stage.pass_through()
            assert cluster.bound() == []
    cluster.end(last)
    stage.whole(subject.size)
