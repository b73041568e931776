"""A Job whose room is held has its members created without gates. They wait in bind instead."""

import time

import pytest

from deploy.local import objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, is_gated, name_of, shape
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU, group_job, worker

LAST = objects.pod("last", annotations={"batch.kubernetes.io/job-completion-index": "3"})


@pytest.fixture
def obstacle(cluster):
    """The binding of a policy that refuses a Job's fourth pod."""
    name = cluster.namespace
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
    index = "object.metadata.?annotations[?'batch.kubernetes.io/job-completion-index']"
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["pods"]}]},
        "validations": [{"expression": f"{index}.orValue('') != '3'"}],
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}
    denial = {"policyName": name, "validationActions": ["Deny"], "matchResources": here}
    cluster.create(objects.make("ValidatingAdmissionPolicy", name, spec=policy))
    binding = cluster.create(objects.make("ValidatingAdmissionPolicyBinding", name, spec=denial))

    def is_in_force():
        try:
            cluster.create(LAST, dry_run=True)
        except ApiError as error:
            return "denied" in str(error)
        return False

    wait_until(is_in_force, "the policy")
    return binding


def three_of_four(cluster, request=ONE_GPU):
    job = cluster.create(
        group_job(worker("train", request, 4), backoffLimit=0, completionMode="Indexed")
    )
    wait_until(lambda: len(cluster.pods()) == 3, "three members")
    assert not any(map(is_gated, cluster.pods()))
    cluster.create(workloads.job(objects.pod("rival", [shape("all", {GPU: 4})])))
    return job


def calls(orslot, verb):
    return orslot.metric("orslot_request_duration_seconds_count", verb=verb)


def test_members_pass_filter_once_and_none_is_bound_before_the_last(
    cluster, start_orslot, obstacle
):
    cluster.add_node("n1", gpus=4)
    orslot = start_orslot()
    three_of_four(cluster)
    cluster.one_waiting("rival")
    wait_until(lambda: calls(orslot, "filter") == 3)
    passed = time.monotonic()
    # Longer than a bind is otherwise kept open.
    wait_until(lambda: time.monotonic() > passed + 5)
    assert cluster.bound() == []

    cluster.api.delete(obstacle)

    assert all(name_of(pod).startswith("train") for pod in cluster.wait_counts(bound=4, waiting=1))
    assert calls(orslot, "filter") == 4


@pytest.mark.parametrize("restarts", [False, True])
def test_a_group_that_stays_short_gives_way_and_later_starts_whole_in_another_shape(
    cluster, start_orslot, obstacle, restarts
):
    cluster.add_node("n1", gpus=4)
    cluster.add_node("plain")
    orslot = start_orslot({"groupTimeout": "10s" if restarts else "3s"})
    job = three_of_four(cluster, [*ONE_GPU, shape("cpu", {"cpu": 1})])
    if restarts:
        orslot.restart()

    rival = cluster.one_bound("rival")
    assert list(map(name_of, cluster.bound())) == [name_of(rival)]
    cluster.api.delete(obstacle)

    wait_until(lambda: len(cluster.bound(labels="app=train")) == 4, "the group", timeout=60)
    assert {objects.shape_of(pod) for pod in cluster.bound(labels="app=train")} == {"cpu"}
    assert cluster.api.refresh(job)["status"].get("failed", 0) == 0


def test_members_that_could_not_get_another_shape_keep_their_gates(cluster, start_orslot):
    cluster.add_node("n1", gpus=4)
    start_orslot()

    assert is_gated(cluster.create(worker("bare", ONE_GPU, 2, group="pair")))
