"""Two kube-schedulers that allocate the same devices. docs/development.md has a long run."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from deploy.local import devices, objects, workloads
from deploy.local.api import ApiError
from deploy.local.objects import GPU, name_of, node_of, shape, shape_of, uid_of
from deploy.local.waiting import wait_until
from deploy.local.workloads import ONE_GPU

BURSTS = int(os.environ.get("ORSLOT_BURSTS", "4"))
CONFLICTS = "orslot_device_conflicts_total"
TAKE = f"webhook.takeResources={{{GPU}}}"


def take_too(dra, name, claim):
    """Allocates its devices to a new claim, as a scheduler that has not seen it would."""
    rival = dra.create(devices.claim(name))
    allocation = claim["status"]["allocation"]
    allocation["devices"]["results"][0]["request"] = "gpus"
    return dra.cluster.api.patch(rival, {"status": {"allocation": allocation}}, "status")


def allocated(dra):
    return [claim for claim in dra.claims() if devices.results_of(claim)]


def gpu_pod(name, way, **options):
    return objects.pod(name, ONE_GPU, **options) if way == "shape" else plain(name, **options)


def plain(name, **options):
    return objects.pod(name, requests={GPU: 1}, **options)


@pytest.fixture(params=["shape", "plain"])
def way(request, cluster):
    if request.param == "plain":
        request.getfixturevalue("later_release")
    cluster.namespace = cluster.add_namespace(managed=True)
    return request.param


def test_a_pod_gives_way_to_a_claim_that_wins_after_its_bind(cluster, dra, start_orslot, way):
    dra.add_node("n1", devices.gpus(2), taints=[])
    orslot = start_orslot()
    job = cluster.create(workloads.job(gpu_pod("ours", way), backoffLimit=0))
    loser = cluster.run(*cluster.wait_counts(bound=1))

    rival = take_too(dra, "rival", *allocated(dra))

    wait_until(cluster.evicted, "the eviction")
    cluster.delete(loser)
    assert dra.names_given_to(*cluster.wait_counts(bound=1)) == ["gpu-1"]
    assert "failed" not in cluster.api.refresh(job)["status"]
    assert orslot.metric(CONFLICTS) == 1
    wait_until(lambda: any("n1/gpu-0" in it["message"] for it in cluster.events("DeviceConflict")))

    # Had the loser's claim let go, the default scheduler would give gpu-0 out a third time.
    other = cluster.add_namespace("other")
    cluster.api.create(
        objects.make("ResourceClaim", "one", other, spec=devices.claim("one")["spec"])
    )
    third = cluster.create(
        devices.using(objects.pod("third", namespace=other), resourceClaimName="one")
    )
    wait_until(lambda: objects.condition(cluster.pod(third), "PodScheduled"), "a try")
    assert not node_of(cluster.pod(third))

    cluster.api.patch(rival, {"status": {"allocation": None}}, "status")
    assert dra.names_given_to(cluster.wait_bound(third)) == ["gpu-0"]
    cluster.delete(third)
    wait_until(lambda: len(allocated(dra)) == 1, "the guard to go")


def test_a_pod_with_no_controller_gets_another_device(cluster, dra, start_orslot, way):
    dra.add_node("n1", devices.gpus(2), taints=[])
    start_orslot()
    dra.create(devices.claim("about-to-be-allocated"))
    pod = cluster.create(gpu_pod("ours", way))

    take_too(dra, "rival", *wait_until(lambda: allocated(dra)))

    assert dra.names_given_to(cluster.wait_bound(pod)) == ["gpu-1"]


def test_uninstalling_leaves_no_guard(cluster, dra, start_orslot, terminal):
    dra.add_node("n1", devices.gpus(1))
    orslot = start_orslot()
    loser = cluster.run(cluster.submit("ours", ONE_GPU))
    rival = take_too(dra, "rival", *allocated(dra))
    wait_until(cluster.evicted, "the eviction")
    cluster.delete(loser)
    wait_until(lambda: any("deletionTimestamp" in it["metadata"] for it in dra.claims()))
    orslot.kill()

    terminal.run("ungate", "--kubeconfig", terminal.kubeconfig)

    assert list(map(uid_of, dra.claims())) == [uid_of(rival)]


def test_take_resources_leaves_other_pods_alone(cluster, dra, start_orslot, installation):
    cluster.add_node("n1", gpus=1)
    start_orslot({"takeResources": [GPU]})

    def scheduler_of(pod):
        return cluster.create(pod, dry_run=True)["spec"]["schedulerName"]

    with installation.webhooks_with("--set", TAKE):
        wait_until(lambda: scheduler_of(plain("gpu")) == "orslot", "the webhook")
        assert scheduler_of(devices.using(objects.pod("own"), resourceClaimName="c")) == "orslot"
        assert scheduler_of(objects.pod("cpu", requests={"cpu": 1})) == "default-scheduler"
        assert scheduler_of(plain("placed", nodeName="n1")) == "default-scheduler"
        assert scheduler_of(plain("theirs", schedulerName="other")) == "other"
        with pytest.raises(ApiError, match="can never run"):
            cluster.create(workloads.job(objects.pod("large", requests={GPU: 2})))
        taken = cluster.wait_bound(cluster.create(objects.pod("gpu", requests={"cpu": 1, GPU: 1})))
    assert shape_of(taken)
    larger = {"spec": {"containers": [objects.container("main", {"cpu": 8, GPU: 1})]}}
    resize = {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]}
    with pytest.raises(ApiError, match="cannot be resized"):
        cluster.tenant(extra_rules=[resize]).patch(taken, larger, "resize")


class Burst:
    """Pods of every kind reach both schedulers at once, and there is a device for each."""

    PODS = 24

    def __init__(self, dra, seed):
        self.dra, self.cluster, self.dice = dra, dra.cluster, random.Random(seed)
        self.shared, self.kills = bool(seed & 1), bool(seed & 2)
        self.ours = self.cluster.add_namespace("ours", managed=True)
        if self.shared:  # kube-scheduler 1.34.3 shares out only a node's first device.
            for i in range(3):
                dra.add_node(f"n{i}", [devices.shared_gpu("gpu-0", 81920, shares=8)], taints=[])
        else:
            dra.add_node("large", devices.gpus(self.PODS), taints=[])
        self.each = 8 if self.shared else 1
        dra.create(devices.claim_template("one"))

    def pod(self, i):
        name = f"p{i}"
        if i % 2:
            claims = self.shared or self.dice.random() < 0.3
            own = devices.using(objects.pod(name), resourceClaimTemplateName="one")
            return own if claims else plain(name)
        request = [shape("s", {GPU: 1 / self.each})]
        if self.shared or self.dice.random() < 0.5:
            return objects.pod(name, request, namespace=self.ours)
        return plain(name, namespace=self.ours)

    def run(self, orslot):
        items = [self.pod(i) for i in range(self.PODS)]
        items[::4] = [workloads.job(pod, backoffLimit=0) for pod in items[::4]]
        with ThreadPoolExecutor(1) as pool:
            created = pool.submit(self.cluster.create_all, items)
            if self.kills:
                created.result()
                wait_until(lambda: len(allocated(self.dra)) >= self.dice.randrange(self.PODS))
                orslot.restart()
            created.result()
        return wait_until(self.settled, "each pod to have a device of its own", 90)

    def settled(self):
        """Returns the devices that the default scheduler has given to too many of its own pods."""
        pods = [*self.cluster.pods(), *self.cluster.pods(self.ours)]
        for pod in pods:
            if "deletionTimestamp" in pod["metadata"]:
                with suppress(ApiError):
                    self.cluster.api.delete(pod)
        given = {
            consumer["uid"]: (result["pool"], result["device"])
            for claim in self.dra.claims()
            if "deletionTimestamp" not in claim["metadata"]
            for consumer in claim["status"].get("reservedFor", [])
            for result in devices.results_of(claim)
        }
        assert [name_of(pod) for pod in pods if not node_of(pod)] == []
        assert len(pods) == self.PODS
        holders = Counter(given[uid_of(pod)] for pod in pods)
        overbooked = {device for device, count in holders.items() if count > self.each}
        assert [
            name_of(it) for it in pods if shape_of(it) and given[uid_of(it)] in overbooked
        ] == []
        return {"overbooked": overbooked}


@pytest.mark.usefixtures("later_release")
@pytest.mark.parametrize("seed", range(BURSTS))
def test_no_device_stays_with_two_pods_after_a_burst(dra, start_orslot, seed):
    burst = Burst(dra, seed)
    orslot = start_orslot()

    overbooked = burst.run(orslot)["overbooked"]

    print(f"burst {seed}: {orslot.metric(CONFLICTS)} conflicts, left {overbooked}")
    assert not overbooked


@pytest.mark.usefixtures("later_release")
@pytest.mark.parametrize("seed", range(BURSTS // 2))
def test_take_resources_ends_the_race(cluster, dra, start_orslot, installation, seed):
    burst = Burst(dra, seed)
    orslot = start_orslot({"takeResources": [GPU]})

    with installation.webhooks_with("--set", TAKE):
        wait_until(
            lambda: (
                cluster.create(plain("probe"), dry_run=True)["spec"]["schedulerName"] == "orslot"
            )
        )
        assert not burst.run(orslot)["overbooked"]

    assert orslot.metric(CONFLICTS) == 0
