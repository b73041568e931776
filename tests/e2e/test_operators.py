"""Each operator's own ways to make a group. test_operator_lives.py has what they have in common."""

import json

import pytest

from deploy.local import objects
from deploy.local.api import ApiError
from deploy.local.objects import GPU, env_of, name_of, node_of, requests_of, shape
from deploy.local.waiting import wait_until
from tests.e2e.harness.operators import jobset, ray, trainer
from tests.e2e.harness.operators.jobset import JobSetController
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.operators.mpi import MpiOperator
from tests.e2e.harness.operators.pytorch import TrainingOperator
from tests.e2e.harness.operators.ray import KubeRay
from tests.e2e.harness.operators.stage import H100_OR_A100, example, examples, shapes_of
from tests.e2e.harness.operators.trainer import Trainer


def failures(cluster):
    return sum(job["status"].get("failed", 0) for job in cluster.api.list("Job", cluster.namespace))


# MPIJob


@pytest.mark.parametrize("scheduler", ["orslot", "volcano"])
def test_an_mpi_job_starts_whole_by_its_pod_group_alone(
    cluster, stage, start_operator, start_orslot, scheduler
):
    stage.add_gpus("idle", "A100", 1)
    busy = stage.add_busy_gpus("busy", "A100", 1)
    operator = start_operator(MpiOperator, scheduler)
    start_orslot({"takeOverSchedulers": ["volcano"]})
    if scheduler == "volcano":  # Its pods do not name orslot.
        cluster.add_allocation(initial=1000)
    operator.submit(example("mpijob"))

    cluster.wait_counts(bound=0, waiting=3)
    stage.free(busy)

    assert sorted(map(node_of, cluster.wait_counts(bound=3))) == ["busy", "idle", "plain"]
    assert operator.refusals == []


def test_an_mpi_jobs_workers_change_shape_without_a_mark(
    cluster, stage, start_operator, start_orslot
):
    stage.add_busy_gpus("h100", "H100", 2)
    busy = stage.add_busy_gpus("a100", "A100", 4)
    operator = start_operator(MpiOperator, "orslot")
    start_orslot()
    job = example("mpijob")
    workers = job["spec"]["mpiReplicaSpecs"]["Worker"]["template"]
    workers["metadata"] = {"annotations": {objects.REQUEST: json.dumps(H100_OR_A100)}}
    operator.submit(job)

    cluster.wait_counts(bound=0, waiting=3)
    stage.free(busy)

    assert shapes_of(cluster.wait_counts(bound=3)) == ["a100", "a100"]
    assert failures(cluster) == 0


@pytest.mark.parametrize("policy", [{}, {"minAvailable": 2}])
def test_a_launcher_that_waits_for_its_workers_is_left_out_of_the_count(
    cluster, stage, start_operator, start_orslot, policy
):
    busy = stage.add_busy_gpus("a100", "A100", 2)
    operator = start_operator(MpiOperator, "orslot")
    start_orslot()
    job = example("mpijob")
    job["spec"]["launcherCreationPolicy"] = "WaitForWorkersReady"
    job["spec"]["runPolicy"]["schedulingPolicy"] = policy
    operator.submit(job)
    cluster.wait_counts(bound=0, waiting=2)

    stage.free(busy)

    stage.whole(3)


def test_an_mpi_job_whose_number_counts_its_launcher_is_refused(start_operator, start_orslot):
    operator = start_operator(MpiOperator)
    start_orslot()
    job = example("mpijob")
    for role in job["spec"]["mpiReplicaSpecs"].values():
        role["template"]["metadata"] = {"annotations": {"orslot.io/workers": "3"}}

    with pytest.raises(ApiError, match=r"makes 2 workers at once: write .* auto on both"):
        operator.submit(job)


# PyTorchJob


@pytest.mark.parametrize("workers_first", [False, True])
def test_a_pytorch_job_starts_whole_in_the_shape_that_frees(
    cluster, stage, start_operator, start_orslot, workers_first
):
    stage.add_busy_gpus("h100", "H100", 3)
    busy = stage.add_busy_gpus("a100", "A100", 6)
    operator = start_operator(TrainingOperator, "orslot", workers_first=workers_first)
    start_orslot()
    template = objects.pod("", H100_OR_A100)
    roles = {"Master": {"template": template}, "Worker": {"replicas": 2, "template": template}}
    operator.submit(operator.KIND.make("ddp", spec={"pytorchReplicaSpecs": roles}))

    cluster.wait_counts(bound=0, waiting=3)
    stage.free(busy)

    bound = cluster.wait_counts(bound=3)
    assert sorted(map(name_of, bound)) == ["ddp-master-0", "ddp-worker-0", "ddp-worker-1"]
    assert shapes_of(bound) == ["a100"] * 3


# RayCluster


def ray_cluster(workers="auto"):
    """The example, with this number of workers, or with KubeRay's PodGroup."""
    item = example("raycluster")
    for group in [item["spec"]["headGroupSpec"], *item["spec"]["workerGroupSpecs"]]:
        notes = group["template"]["metadata"]["annotations"]
        notes["orslot.io/workers"] = workers
        if workers == "PodGroup":
            del notes["orslot.io/workers"]
            item["metadata"]["labels"] = {ray.GANG_LABEL: "true"}
    return item


def scale(operator, item, replicas):
    (workers,) = item["spec"]["workerGroupSpecs"]
    operator.edit(name_of(item), {"workerGroupSpecs": [workers | {"replicas": replicas}]})


def test_rays_workers_follow_their_head_onto_the_idle_a100s(
    cluster, stage, start_operator, start_orslot
):
    stage.add_busy_gpus("h100", "H100", 2)
    stage.add_gpus("a100", "A100", 4)
    operator = start_operator(KubeRay)
    start_orslot()

    operator.submit(example("raycluster"))

    bound = cluster.wait_counts(bound=3)
    assert shapes_of(bound) == ["a100", "a100"]
    assert [requests_of(pod)[GPU] for pod in bound if node_of(pod) == "a100"] == ["2", "2"]
    assert operator.refusals == []


def test_two_groups_of_ray_workers_keep_their_own_shapes(
    cluster, stage, start_operator, start_orslot
):
    stage.add_busy_gpus("h100", "H100", 3)
    busy = stage.add_busy_gpus("a100", "A100", 8)
    operator = start_operator(KubeRay)
    start_orslot()
    spec = ray_cluster("4")["spec"]
    wide = [H100_OR_A100[0], H100_OR_A100[1] | {"resources": {GPU: 4}}]
    template = objects.pod("", wide, annotations={"orslot.io/workers": "4"})
    template = {
        "metadata": {"annotations": template["metadata"]["annotations"]},
        "spec": template["spec"],
    }
    spec["workerGroupSpecs"].append({"groupName": "wide", "replicas": 1, "template": template})
    operator.submit(operator.KIND.make("tune", spec=spec))

    cluster.wait_counts(bound=0, waiting=4)
    stage.free(busy)

    gpus = [
        (pod["metadata"]["labels"]["ray.io/group"], requests_of(pod).get(GPU))
        for pod in cluster.wait_counts(bound=4)
    ]
    assert sorted(gpus) == [("gpu", "2"), ("gpu", "2"), ("headgroup", None), ("wide", "4")]


@pytest.mark.parametrize("workers", ["auto", "3", "PodGroup"])
def test_a_ray_cluster_starts_whole_and_follows_its_scale(
    cluster, stage, start_operator, start_orslot, workers
):
    stage.add_busy_gpus("h100", "H100", 2)
    busy = stage.add_busy_gpus("a100", "A100", 4)
    operator = start_operator(KubeRay, scheduler_plugins=workers == "PodGroup")
    start_orslot({"takeOverSchedulers": [ray.SCHEDULER]})
    cluster.add_allocation(initial=1000)
    operator.submit(item := ray_cluster(workers))
    cluster.wait_counts(bound=0, waiting=3)
    stage.free(busy)
    assert shapes_of(stage.whole(3)) == ["a100", "a100"]

    scale(operator, item, 0)
    stage.whole(1)
    scale(operator, item, 1)
    pods = stage.whole(2)

    # Made again, it has fewer pods than its number or its PodGroup says.
    for pod in pods:
        cluster.delete(pod)
    assert shapes_of(stage.whole(2, without=pods)) == ["a100"]


def test_the_hosts_of_a_ray_replica_change_shape_and_restart_together(
    cluster, stage, start_operator, start_orslot
):
    stage.add_busy_gpus("h100", "H100", 2)
    busy = stage.add_busy_gpus("a100", "A100", 4)
    operator = start_operator(KubeRay)
    start_orslot()
    item = ray_cluster()
    item["spec"]["workerGroupSpecs"][0] |= {"replicas": 1, "numOfHosts": 2}
    operator.submit(item)
    cluster.wait_counts(bound=0, waiting=3)

    stage.free(busy)
    hosts = [pod for pod in stage.whole(3) if GPU in requests_of(pod)]
    cluster.delete(hosts[0])

    assert shapes_of(stage.whole(3, without=hosts)) == ["a100", "a100"]
    assert stage.rivals_bound() == []


@pytest.mark.parametrize(
    ("sidecar", "is_reclaimed"), [("logs", True), ("ray-job-submitter", False)]
)
def test_a_ray_cluster_whose_head_would_not_come_back_is_not_evicted(
    cluster, stage, start_operator, start_orslot, sidecar, is_reclaimed
):
    stage.add_gpus("h100", "H100", 2)
    operator = start_operator(KubeRay)
    start_orslot()
    item = ray_cluster()
    item["spec"]["headGroupSpec"]["template"]["spec"]["containers"].append(
        objects.container(sidecar)
    )
    operator.submit(item)
    stage.whole(3)
    stage.add_rivals()

    owner = cluster.add_namespace("owner")
    cluster.create(objects.allocation(owner, guaranteed={GPU: 2}))
    pod = cluster.submit("own", [shape("two", {GPU: 2})], namespace=owner)

    if is_reclaimed:
        cluster.wait_bound(pod)
    else:
        wait_until(lambda: cluster.waiting(owner), "the owner's pod to wait")
        assert cluster.evicted() == []


def test_a_ray_cluster_with_too_few_pods_is_refused(start_operator, start_orslot):
    operator = start_operator(KubeRay)
    start_orslot()
    item = ray_cluster("3")
    (workers,) = item["spec"]["workerGroupSpecs"]
    workers["replicas"] = 1

    with pytest.raises(ApiError, match="is 3, and the RayCluster has 2 pods"):
        operator.submit(item)
    workers["numOfHosts"] = 2
    operator.submit(item)


# JobSet


def test_a_jobset_starts_the_pods_of_all_its_jobs_or_none(
    cluster, stage, start_operator, start_orslot
):
    stage.add_busy_gpus("h100", "H100", 4)
    stage.add_gpus("idle", "A100", 4)  # Enough for one of the two Jobs.
    busy = stage.add_busy_gpus("busy", "A100", 4)
    operator = start_operator(JobSetController)
    start_orslot()
    operator.submit(example("jobset"))

    cluster.wait_counts(bound=0, waiting=5)
    stage.free(busy)

    assert shapes_of(cluster.wait_counts(bound=5)) == ["a100"] * 4
    assert failures(cluster) == 0
    assert operator.refusals == []


@pytest.mark.parametrize(
    ("policy", "restarts"),
    [
        ({"maxRestarts": 0}, False),
        ({"maxRestarts": 3, "rules": [{"name": "fatal", "action": "FailJobSet"}]}, False),
        ({"rules": [{"name": "again", "action": "RestartJobSetAndIgnoreMaxRestarts"}]}, True),
    ],
)
def test_a_jobset_keeps_its_room_only_if_its_policy_restarts_it(
    cluster, stage, start_operator, start_orslot, policy, restarts
):
    stage.add_gpus("h100", "H100", 4)
    operator = start_operator(JobSetController)
    start_orslot()
    item = example("jobset")
    item["spec"]["failurePolicy"] = policy
    operator.submit(item)
    first = stage.whole(5)
    stage.add_rivals(4)

    cluster.end(first[0], exit_code=1)

    if restarts:
        assert shapes_of(stage.whole(5, without=first)) == ["h100"] * 4
        assert stage.rivals_bound() == []
    else:
        wait_until(lambda: len(stage.rivals_bound()) == 4, "the rivals to start", timeout=10)


@pytest.mark.parametrize("order", ["startupPolicy", "dependsOn"])
def test_a_jobset_that_starts_in_steps_has_a_group_for_each(
    cluster, stage, start_operator, start_orslot, order
):
    stage.add_gpus("idle", "H100", 2)
    busy = stage.add_busy_gpus("busy", "H100", 2)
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

    cluster.wait_counts(bound=1, waiting=4)
    stage.add_rivals(node="busy", beside=True)
    cluster.end(busy)
    first = stage.whole(5)

    # The later step's room is kept while the first starts again.
    cluster.end(first[-1], exit_code=1)
    stage.whole(5, without=first)
    assert stage.rivals_bound() == []


def test_a_jobset_whose_first_pods_go_alone_is_refused(start_operator, start_orslot):
    operator = start_operator(JobSetController)
    start_orslot()
    item = example("jobset")
    notes = item["metadata"]["annotations"] = {jobset.EXCLUSIVE: "rack"}

    with pytest.raises(ApiError, match=r"use orslot\.io/group-within"):
        operator.submit(item)
    notes[jobset.BY_NODE_SELECTOR] = "true"
    operator.submit(item)


def test_pods_that_are_no_group_follow_their_jobs_first_into_its_domain(
    cluster, stage, start_operator, start_orslot
):
    stage.add_busy_gpus("h100", "H100", 2)
    busy = stage.add_busy_gpus("a100", "A100", 4)
    operator = start_operator(JobSetController)
    start_orslot()
    item = example("jobset")
    item["metadata"]["annotations"] = {jobset.EXCLUSIVE: "kubernetes.io/hostname"}
    workers = item["spec"]["replicatedJobs"].pop() | {"replicas": 1}
    item["spec"]["replicatedJobs"] = [workers]
    notes = workers["template"]["spec"]["template"]["metadata"]["annotations"]
    del notes["orslot.io/workers"], notes["orslot.io/group-mix"]
    operator.submit(item)
    cluster.wait_counts(bound=0, waiting=1)

    stage.free(busy)

    # Younger work has taken the rest of the node, as it may from pods that start one by one.
    wait_until(lambda: len(stage.rivals_bound()) == 2, "the rivals to start")
    cluster.wait_counts(bound=1, waiting=1)
    for rival in stage.rivals_bound():
        cluster.end(rival)
    assert list(map(node_of, stage.whole(2))) == ["a100", "a100"]


# Kubeflow Trainer 2


def with_initializer(runtime, annotations):
    (nodes,) = entries = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    name = "dataset-initializer"
    pod = {
        "metadata": {"annotations": annotations},
        "spec": {"containers": [objects.container(name)]},
    }
    job = {"metadata": {"labels": {trainer.STEP: name}}, "spec": {"template": pod}}
    entries.insert(0, {"name": name, "template": job})
    nodes["dependsOn"] = [{"name": name, "status": "Complete"}]
    return runtime


def test_a_train_job_runs_a_process_for_each_gpu_of_its_shape(
    cluster, stage, start_operator, start_orslot
):
    stage.add_busy_gpus("h100", "H100", 2)
    busy = stage.add_busy_gpus("a100", "A100", 4)
    start_operator(JobSetController)
    operator = start_operator(Trainer)
    start_orslot()
    runtime, job = examples("trainjob")
    operator.submit(with_initializer(runtime, {"orslot.io/workers": "auto"}))
    operator.submit(job)
    cluster.end(stage.whole(1)[0])
    cluster.wait_counts(bound=0, waiting=2)

    stage.free(busy)

    for pod in cluster.wait_counts(bound=2):
        assert (env_of(pod)["PET_NPROC_PER_NODE"], requests_of(pod)[GPU]) == ("2", "2")


def test_a_runtime_whose_pod_group_could_never_fill_is_refused(start_operator, start_orslot):
    start_operator(JobSetController)
    operator = start_operator(Trainer)
    start_orslot()
    runtime = with_initializer(examples("trainjob")[0], {"orslot.io/duration": "1m"})
    runtime["spec"]["podGroupPolicy"] = {"coscheduling": {}}
    initializer = runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"][
        "template"
    ]
    initializer["spec"]["schedulerName"] = "orslot"

    with pytest.raises(ApiError, match=r"write orslot\.io/workers: auto on each pod template"):
        operator.submit(runtime)
    initializer["metadata"]["annotations"]["orslot.io/workers"] = "auto"
    operator.submit(runtime)


# Volcano


def test_a_volcano_job_is_told_that_it_needs_volcanos_scheduler(cluster, start_orslot):
    kind = Kind("batch.volcano.sh", "v1alpha1", "Job")
    kind.install(cluster)
    start_orslot()

    kind.create(cluster, kind.make("ours", spec={"schedulerName": "orslot"}))
    assert "list volcano in orslot's takeOverSchedulers" in cluster.api.warnings[0]
    kind.create(cluster, kind.make("theirs", spec={"schedulerName": "volcano"}))
    assert cluster.api.warnings == ()
