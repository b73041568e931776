"""What `kubectl apply` says of a workload, whose pods admission or a queue may still change."""

import json

import pytest

from deploy.local import objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, REQUEST, node_of, shape, tolerates
from deploy.local.waiting import wait_until
from deploy.local.workloads import GPU_OR_CPU, ONE_GPU

WORKLOADS = [workloads.job, workloads.cron_job, workloads.deployment, workloads.stateful_set]
TEAM = {"key": "team", "value": "vision", "effect": "NoSchedule"}
QUEUE_NAME = {"kueue.x-k8s.io/queue-name": "main"}


def with_metadata(item, **metadata):
    return item | {"metadata": item["metadata"] | metadata}


@pytest.mark.parametrize("shapes", [True, False], ids=["shapes", "plain with an Allocation"])
def test_a_taint_is_only_a_warning(cluster, start_orslot, shapes):
    cluster.add_node("n1", gpus=1, taints=[TEAM])
    start_orslot()
    if not shapes:
        cluster.add_allocation(initial=1000)
    pod = objects.pod("work", ONE_GPU) if shapes else objects.pod("work", requests={GPU: 1})

    for wrap in WORKLOADS:
        assert "team" in cluster.warnings_for(wrap(pod))


def test_a_bad_request_and_a_size_that_no_node_has_are_still_refused(cluster, start_orslot):
    cluster.add_node("n1", gpus=1, taints=[TEAM])
    cluster.add_node("n2", gpus=2)
    start_orslot()

    for wrap in WORKLOADS:
        with pytest.raises(ApiError, match="resourcse"):
            cluster.create(wrap(objects.pod("bad", "- {label: a, resourcse: {cpu: 1}}")))
        with pytest.raises(ApiError, match="16 GPUs"):
            cluster.create(wrap(objects.pod("huge", [shape("gpu", {GPU: 16})])))


def test_the_only_node_that_is_large_enough_may_be_tainted(cluster, start_orslot):
    cluster.add_node("small", gpus=1)
    cluster.add_node("large", gpus=8, taints=[TEAM])
    start_orslot()

    job = workloads.job(objects.pod("work", [shape("gpu", {GPU: 8})]))
    group = workloads.group_job(workloads.worker("train", ONE_GPU, 4))

    assert "team" in cluster.warnings_for(job)
    assert cluster.warnings_for(group)


def test_a_runtime_class_brings_the_toleration(cluster, start_orslot):
    cluster.add_node("n1", gpus=1, taints=[TEAM])
    name = f"sandbox-{cluster.namespace}"
    scheduling = {"tolerations": [TEAM]}
    cluster.create(objects.make("RuntimeClass", name, handler="runsc", scheduling=scheduling))
    start_orslot()

    cluster.create(workloads.job(objects.pod("work", ONE_GPU, runtimeClassName=name)))

    assert node_of(cluster.one_bound()) == "n1"


def test_another_webhook_brings_the_toleration(cluster, start_orslot, add_webhook):
    cluster.add_node("n1", gpus=1, taints=[TEAM])
    add_webhook(lambda pod: pod["spec"]["tolerations"].append(TEAM))
    start_orslot()

    cluster.create(workloads.deployment(objects.pod("work", ONE_GPU)))

    assert tolerates(cluster.one_bound(), TEAM)


def test_a_queue_gives_a_suspended_job_its_toleration(cluster, start_orslot):
    cluster.add_node("n1", gpus=1, taints=[TEAM])
    start_orslot()
    job = cluster.create(workloads.job(objects.pod("work", ONE_GPU), suspend=True))
    wait_until(lambda: objects.condition(cluster.api.refresh(job), "Suspended"))

    template = {"spec": {"tolerations": [TEAM]}}
    cluster.api.patch(job, {"spec": {"suspend": False, "template": template}})

    assert node_of(cluster.one_bound()) == "n1"


@pytest.mark.parametrize("has_allocation", [False, True])
def test_annotations_on_the_workload_itself_get_a_warning(cluster, start_orslot, has_allocation):
    cluster.add_node("n1", gpus=1, taints=[])
    start_orslot()
    if has_allocation:
        cluster.add_allocation(initial=1000)
    request = json.dumps(ONE_GPU)

    for wrap in WORKLOADS:
        workload = wrap(objects.pod("work"))
        for key, value in [(REQUEST, request), ("or_slot", request), ("orslot.io/workers", "2")]:
            warning = cluster.warnings_for(with_metadata(workload, annotations={key: value}))
            assert key in warning and "template" in warning, (workload["kind"], key)
        assert not cluster.warnings_for(with_metadata(workload, annotations={"note": "theirs"}))
        assert not cluster.warnings_for(wrap(objects.pod("work", ONE_GPU)))


def test_annotations_on_a_cron_jobs_job_template_get_a_warning(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot()
    cron_job = workloads.cron_job(objects.pod("work"))
    cron_job["spec"]["jobTemplate"]["metadata"] = {"annotations": {REQUEST: json.dumps(ONE_GPU)}}

    warning = cluster.warnings_for(cron_job)

    assert REQUEST in warning and "template" in warning


def test_a_misplaced_annotation_that_is_added_later_gets_a_warning(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot()
    deployment = cluster.create(workloads.deployment(objects.pod("work"), replicas=0))

    cluster.api.patch(deployment, {"metadata": {"annotations": {REQUEST: json.dumps(ONE_GPU)}}})

    assert "template" in "".join(cluster.api.warnings)


def under_kueue(mark, request, **options):
    def pod(**marks):
        return objects.pod("work", request, **options, **marks)

    return {
        "job": with_metadata(workloads.job(pod(), suspend=True), labels=QUEUE_NAME),
        "template": workloads.deployment(pod(labels=QUEUE_NAME)),
        "queue-name": pod(labels=QUEUE_NAME),
        "managed": pod(labels={"kueue.x-k8s.io/managed": "true"}),
        "gate": pod(schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]),
        "workload": pod(annotations={"kueue.x-k8s.io/workload": "job-work-1a2b3"}),
    }[mark]


@pytest.mark.parametrize("mark", ["job", "template", "queue-name", "managed", "gate", "workload"])
def test_shapes_that_change_what_kueue_has_counted_get_a_warning(cluster, start_orslot, mark):
    cluster.add_node("n1", gpus=1, labels={"pool": "a"})
    start_orslot()
    counted = {"cpu": 8, GPU: 1}
    places = [shape(pool, counted, nodeSelector={"pool": pool}) for pool in "ab"]

    assert "Kueue" in cluster.warnings_for(under_kueue(mark, GPU_OR_CPU, requests=counted))
    assert "Kueue" in cluster.warnings_for(under_kueue(mark, ONE_GPU))
    assert "Kueue" not in cluster.warnings_for(under_kueue(mark, places, requests=counted))


def test_a_job_that_runs_on_another_cluster_is_not_judged_by_this_one(cluster, start_orslot):
    cluster.add_node("n1", gpus=1)
    start_orslot()
    large = objects.pod("large", [shape("eight", {GPU: 8})])

    with pytest.raises(ApiError, match="can never run"):
        cluster.create(workloads.job(large, managedBy="kubernetes.io/job-controller"))
    cluster.create(workloads.job(large, managedBy="kueue.x-k8s.io/multikueue"))
