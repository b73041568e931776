"""The examples of deploy/examples/operators, under stand-ins for their operators."""

import json

import pytest
import yaml

from deploy.local import REPOSITORY, objects
from deploy.local.api import ApiError
from deploy.local.objects import (
    GPU,
    GPU_MODEL,
    name_of,
    node_of,
    requests_of,
    shape,
    shape_of,
    uid_of,
)
from deploy.local.waiting import wait_until
from tests.e2e.harness.operators import jobset, leader_worker_set, ray
from tests.e2e.harness.operators.jobset import JobSetController
from tests.e2e.harness.operators.leader_worker_set import LeaderWorkerSetController
from tests.e2e.harness.operators.mpi import MpiOperator
from tests.e2e.harness.operators.pytorch import TrainingOperator
from tests.e2e.harness.operators.ray import KubeRay

H100_OR_A100 = [
    shape("h100", {GPU: 1}, nodeSelector={GPU_MODEL: "H100"}),
    shape("a100", {GPU: 2}, nodeSelector={GPU_MODEL: "A100"}),
]


def example(name):
    return yaml.safe_load((REPOSITORY / f"deploy/examples/operators/{name}.yaml").read_text())


def add_gpus(cluster, name, model, gpus, *, busy=False):
    """A busy node's GPUs are all held by a pod of another namespace, which is returned."""
    cluster.add_node(name, cpu=32, memory="128Gi", gpus=gpus, labels={GPU_MODEL: model})
    if not busy:
        return None
    other = cluster.add_namespace()
    return cluster.submit("busy", namespace=other, requests={GPU: gpus}, nodeName=name)


def shapes_of(pods):
    return sorted(shape_of(pod) for pod in pods if GPU in requests_of(pod))


def names_of(pods):
    return sorted(map(name_of, pods))


def failures(cluster):
    return sum(job["status"].get("failed", 0) for job in cluster.api.list("Job", cluster.namespace))


def remove_terminating_pods(cluster):
    """As their kubelets would."""
    for pod in cluster.pods():
        if pod["metadata"].get("deletionGracePeriodSeconds"):
            cluster.api.delete(pod)


def wait_for_successors(cluster, earlier):
    def successors():
        remove_terminating_pods(cluster)
        new = [pod for pod in cluster.bound() if uid_of(pod) not in map(uid_of, earlier)]
        return len(new) == len(earlier) and new

    return wait_until(successors, "as many new pods to be bound")


@pytest.fixture(autouse=True)
def plain_node(cluster):
    """For launchers and heads, which do not tolerate the GPU nodes' taint."""
    cluster.add_node("plain")


# MPIJob


@pytest.mark.parametrize("scheduler", ["orslot", "volcano"])
def test_an_mpi_job_starts_whole_by_its_pod_group_alone(
    cluster, start_operator, start_orslot, scheduler
):
    add_gpus(cluster, "idle", "A100", 1)
    busy = add_gpus(cluster, "busy", "A100", 1, busy=True)
    operator = start_operator(MpiOperator, scheduler)
    start_orslot({"takeOverSchedulers": ["volcano"]})
    if scheduler == "volcano":  # Its pods do not name orslot.
        cluster.add_allocation(initial=1000)
    operator.submit(example("mpijob"))

    cluster.wait_counts(bound=0, waiting=3)
    cluster.end(busy)

    assert sorted(map(node_of, cluster.wait_counts(bound=3))) == ["busy", "idle", "plain"]
    assert operator.refusals == []


def test_an_mpi_jobs_workers_change_shape_without_a_mark(cluster, start_operator, start_orslot):
    add_gpus(cluster, "h100", "H100", 2, busy=True)
    busy = add_gpus(cluster, "a100", "A100", 4, busy=True)
    operator = start_operator(MpiOperator, "orslot")
    start_orslot()
    job = example("mpijob")
    workers = job["spec"]["mpiReplicaSpecs"]["Worker"]["template"]
    workers["metadata"] = {"annotations": {objects.REQUEST: json.dumps(H100_OR_A100)}}
    operator.submit(job)

    cluster.wait_counts(bound=0, waiting=3)
    cluster.end(busy)

    assert shapes_of(cluster.wait_counts(bound=3)) == ["a100", "a100"]
    assert failures(cluster) == 0


def test_a_launcher_that_waits_for_its_workers_is_left_out_of_the_count(
    cluster, start_operator, start_orslot
):
    add_gpus(cluster, "a100", "A100", 2)
    operator = start_operator(MpiOperator, "orslot")
    start_orslot()
    job = example("mpijob")
    job["spec"]["launcherCreationPolicy"] = "WaitForWorkersReady"
    job["spec"]["runPolicy"]["schedulingPolicy"] = {"minAvailable": 2}
    operator.submit(job)

    for pod in cluster.wait_counts(bound=2):
        cluster.run(pod)

    cluster.wait_counts(bound=3)


# PyTorchJob


@pytest.mark.parametrize("workers_first", [False, True])
def test_a_pytorch_job_starts_whole_in_the_shape_that_frees(
    cluster, start_operator, start_orslot, workers_first
):
    add_gpus(cluster, "h100", "H100", 3, busy=True)
    busy = add_gpus(cluster, "a100", "A100", 6, busy=True)
    operator = start_operator(TrainingOperator, "orslot", workers_first=workers_first)
    start_orslot()
    template = objects.pod("", H100_OR_A100)
    roles = {"Master": {"template": template}, "Worker": {"replicas": 2, "template": template}}
    operator.submit(operator.KIND.make("ddp", spec={"pytorchReplicaSpecs": roles}))

    cluster.wait_counts(bound=0, waiting=3)
    cluster.end(busy)

    bound = cluster.wait_counts(bound=3)
    assert names_of(bound) == ["ddp-master-0", "ddp-worker-0", "ddp-worker-1"]
    assert shapes_of(bound) == ["a100"] * 3


# RayCluster


def test_rays_workers_follow_their_head_onto_the_idle_a100s(cluster, start_operator, start_orslot):
    add_gpus(cluster, "h100", "H100", 2, busy=True)
    add_gpus(cluster, "a100", "A100", 4)
    operator = start_operator(KubeRay)
    start_orslot()

    operator.submit(example("raycluster"))

    bound = cluster.wait_counts(bound=3)
    assert shapes_of(bound) == ["a100", "a100"]
    assert [requests_of(pod)[GPU] for pod in bound if node_of(pod) == "a100"] == ["2", "2"]
    assert operator.refusals == []


def test_two_groups_of_ray_workers_keep_their_own_shapes(cluster, start_operator, start_orslot):
    add_gpus(cluster, "h100", "H100", 3, busy=True)
    busy = add_gpus(cluster, "a100", "A100", 8, busy=True)
    operator = start_operator(KubeRay)
    start_orslot()
    spec = json.loads(json.dumps(example("raycluster")["spec"]).replace('"3"', '"4"'))
    wide = [H100_OR_A100[0], H100_OR_A100[1] | {"resources": {GPU: 4}}]
    template = objects.pod("", wide, annotations={"orslot.io/workers": "4"})
    spec["workerGroupSpecs"].append({"groupName": "wide", "replicas": 1, "template": template})
    operator.submit(operator.KIND.make("tune", spec=spec))

    cluster.wait_counts(bound=0, waiting=4)
    cluster.end(busy)

    gpus = [
        (pod["metadata"]["labels"]["ray.io/group"], requests_of(pod).get(GPU))
        for pod in cluster.wait_counts(bound=4)
    ]
    assert sorted(gpus) == [("gpu", "2"), ("gpu", "2"), ("headgroup", None), ("wide", "4")]


def test_a_ray_cluster_starts_whole_by_kuberays_pod_group(cluster, start_operator, start_orslot):
    add_gpus(cluster, "h100", "H100", 2, busy=True)
    busy = add_gpus(cluster, "a100", "A100", 4, busy=True)
    operator = start_operator(KubeRay, scheduler_plugins=True)
    start_orslot({"takeOverSchedulers": [ray.SCHEDULER]})
    cluster.add_allocation(initial=1000)
    item = example("raycluster")
    item["metadata"]["labels"] = {ray.GANG_LABEL: "true"}
    for group in [item["spec"]["headGroupSpec"], *item["spec"]["workerGroupSpecs"]]:
        del group["template"]["metadata"]["annotations"]["orslot.io/workers"]
    operator.submit(item)

    cluster.wait_counts(bound=0, waiting=3)
    cluster.end(busy)

    assert shapes_of(cluster.wait_counts(bound=3)) == ["a100", "a100"]


def test_a_ray_cluster_with_too_few_pods_is_refused(cluster, start_operator, start_orslot):
    operator = start_operator(KubeRay)
    start_orslot()
    item = example("raycluster")
    (workers,) = item["spec"]["workerGroupSpecs"]
    workers |= {"replicas": 1, "minReplicas": 0}

    with pytest.raises(ApiError, match="is 3, and the RayCluster has 2 pods"):
        operator.submit(item)
    workers["numOfHosts"] = 2
    operator.submit(item)


# JobSet


def test_a_jobset_starts_the_pods_of_all_its_jobs_or_none(cluster, start_operator, start_orslot):
    add_gpus(cluster, "h100", "H100", 4, busy=True)
    add_gpus(cluster, "idle", "A100", 4)  # Enough for one of the two Jobs.
    busy = add_gpus(cluster, "busy", "A100", 4, busy=True)
    operator = start_operator(JobSetController)
    start_orslot()
    operator.submit(example("jobset"))

    cluster.wait_counts(bound=0, waiting=5)
    cluster.end(busy)

    assert shapes_of(cluster.wait_counts(bound=5)) == ["a100"] * 4
    assert failures(cluster) == 0
    assert operator.refusals == []


def test_a_restarted_jobset_is_a_new_group(cluster, start_operator, start_orslot):
    add_gpus(cluster, "h100", "H100", 4)
    operator = start_operator(JobSetController)
    start_orslot()
    operator.submit(example("jobset"))
    first = [cluster.run(pod) for pod in cluster.wait_counts(bound=5)]
    coordinator, *workers = first

    cluster.end(coordinator, exit_code=1)

    # The old workers keep their GPUs while they terminate, so the new coordinator must wait.
    second = f"{jobset.PREFIX}restart-attempt=1"
    wait_until(lambda: cluster.waiting(labels=second), "the new coordinator to wait")
    assert cluster.bound(labels=second) == []
    for pod in workers:
        cluster.end(pod, exit_code=143)
    assert shapes_of(wait_for_successors(cluster, first)) == ["h100"] * 4


@pytest.mark.parametrize("order", ["startupPolicy", "dependsOn"])
def test_a_jobset_that_starts_in_steps_has_a_group_for_each(
    cluster, start_operator, start_orslot, order
):
    add_gpus(cluster, "idle", "H100", 2)
    busy = add_gpus(cluster, "busy", "H100", 2, busy=True)
    operator = start_operator(JobSetController)
    start_orslot()
    item = example("jobset")
    if order == "startupPolicy":
        item["spec"]["startupPolicy"] = {"startupPolicyOrder": "InOrder"}
    else:
        item["spec"]["replicatedJobs"][1]["dependsOn"] = [
            {"name": "coordinator", "status": "Ready"}
        ]
    operator.submit(item)

    cluster.run(cluster.wait_counts(bound=1)[0])
    cluster.wait_counts(bound=1, waiting=4)
    cluster.end(busy)

    cluster.wait_counts(bound=5)


def test_a_jobset_whose_first_pods_go_alone_is_refused(cluster, start_operator, start_orslot):
    operator = start_operator(JobSetController)
    start_orslot()
    item = example("jobset")
    notes = item["metadata"]["annotations"] = {f"alpha.{jobset.PREFIX}exclusive-topology": "rack"}

    with pytest.raises(ApiError, match=r"use orslot\.io/group-within"):
        operator.submit(item)
    notes[f"alpha.{jobset.PREFIX}node-selector"] = "true"
    operator.submit(item)


# LeaderWorkerSet


def groups_of(pods):
    return [pod["metadata"]["labels"][f"{leader_worker_set.PREFIX}group-index"] for pod in pods]


def test_each_group_of_a_leader_worker_set_starts_by_itself(cluster, start_operator, start_orslot):
    add_gpus(cluster, "idle", "H100", 3)  # Enough for one group and a half.
    busy = add_gpus(cluster, "busy", "H100", 1, busy=True)
    operator = start_operator(LeaderWorkerSetController)
    start_orslot()
    operator.submit(example("leaderworkerset"))

    assert len(set(groups_of(cluster.wait_counts(bound=2, waiting=2)))) == 1
    cluster.end(busy)

    bound = cluster.wait_counts(bound=4)
    assert names_of(bound) == ["serve-0", "serve-0-1", "serve-1", "serve-1-1"]
    assert operator.refusals == []


@pytest.mark.parametrize("policy", ["RecreateGroupOnPodRestart", "RecreateGroupAfterStart"])
def test_a_leader_and_its_workers_change_shape_together(
    cluster, start_operator, start_orslot, policy
):
    add_gpus(cluster, "h100", "H100", 3, busy=True)
    busy = add_gpus(cluster, "a100", "A100", 6, busy=True)
    operator = start_operator(LeaderWorkerSetController)
    orslot = start_orslot()
    item = example("leaderworkerset")
    item["spec"]["replicas"] = 1
    item["spec"]["leaderWorkerTemplate"] |= {"size": 3, "restartPolicy": policy}
    operator.submit(item)

    cluster.wait_counts(bound=0, waiting=3)
    cluster.end(busy)

    # The replaced leader's StatefulSet may make workers again before it is collected with them.
    def whole_group():
        remove_terminating_pods(cluster)
        bound = cluster.bound()
        return len(bound) == 3 and not cluster.waiting() and bound

    assert shapes_of(wait_until(whole_group, "the group to be bound")) == ["a100"] * 3
    assert orslot.metric("orslot_evictions_total") == 0


def test_a_group_that_loses_a_worker_starts_again_whole(cluster, start_operator, start_orslot):
    add_gpus(cluster, "h100", "H100", 2)
    operator = start_operator(LeaderWorkerSetController)
    start_orslot()
    item = example("leaderworkerset")
    item["spec"]["replicas"] = 1
    operator.submit(item)
    first = [cluster.run(pod) for pod in cluster.wait_counts(bound=2)]
    operator.wait_for_pass()

    cluster.delete("serve-0-1")

    assert names_of(wait_for_successors(cluster, first)) == ["serve-0", "serve-0-1"]
    assert operator.restarts == 1


def test_workers_that_wait_for_a_ready_leader_are_a_group_of_their_own(
    cluster, start_operator, start_orslot
):
    add_gpus(cluster, "idle", "H100", 1)
    busy = add_gpus(cluster, "busy", "H100", 1, busy=True)
    operator = start_operator(LeaderWorkerSetController)
    start_orslot()
    item = example("leaderworkerset")
    item["spec"] |= {"replicas": 1, "startupPolicy": "LeaderReady"}
    group = item["spec"]["leaderWorkerTemplate"]
    group |= {"size": 3, "leaderTemplate": objects.pod("", restartPolicy="Always")}
    group["workerTemplate"]["metadata"]["annotations"]["orslot.io/workers"] = "2"
    operator.submit(item)

    cluster.run(cluster.wait_counts(bound=1)[0])
    cluster.wait_counts(bound=1, waiting=2)
    cluster.end(busy)

    cluster.wait_counts(bound=3)


@pytest.mark.parametrize(
    ("policy", "own_leader", "advice"),
    [
        ("LeaderReady", False, 'the workerTemplate orslot.io/workers: "1"'),
        ("LeaderReady", True, 'the workerTemplate orslot.io/workers: "1"'),
        ("LeaderCreated", True, "auto on both templates"),
    ],
)
def test_a_leader_worker_set_that_could_never_be_whole_is_refused(
    cluster, start_operator, start_orslot, policy, own_leader, advice
):
    operator = start_operator(LeaderWorkerSetController)
    start_orslot()
    item = example("leaderworkerset")
    item["spec"]["startupPolicy"] = policy
    if own_leader:
        item["spec"]["leaderWorkerTemplate"]["leaderTemplate"] = objects.pod("")

    with pytest.raises(ApiError) as refusal:
        operator.submit(item)

    assert advice in refusal.value.message
