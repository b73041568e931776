"""Every feature at once, with kill -9 of orslot and of the API server.

It judges only by the API server's objects. Each eviction must be followed by the start of the
workload that it was for. Until then no other pod ends, since that room could hide a fault.

docs/development.md has the command for a long run.
"""

import os
import random
import time

import pytest

from deploy.local import objects, workloads
from deploy.local.api import ApiError
from deploy.local.control_plane import ControlPlane
from deploy.local.installation import Installation
from deploy.local.objects import annotation, condition, name_of
from deploy.local.waiting import wait_until
from tests.e2e.churn.judge import PATIENCE, Judge
from tests.e2e.churn.kubelets import Kubelets
from tests.e2e.churn.tenants import NODES, Tenants
from tests.e2e.harness.default_scheduler import DefaultScheduler

SECONDS = float(os.environ.get("ORSLOT_CHURN_SECONDS", "45"))
SEEDS = [int(seed) for seed in os.environ.get("ORSLOT_CHURN_SEEDS", "0").split(",")]
OPEN_JOBS = 16


# A control plane of its own, since its API server is killed. A kill can cut a deletion short, which
# podgc finishes.
@pytest.fixture
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("churned"), extra_controllers=["podgc"]) as running:
        yield running


@pytest.fixture
def installation(plane):
    installed = Installation(plane)
    installed.start_scheduler()
    return installed


@pytest.fixture
def default_scheduler(plane):
    return DefaultScheduler(plane)


class Churn:
    def __init__(self, dra, start_orslot, seed):
        self.cluster = dra.cluster
        self.api = dra.cluster.api
        self.dice = random.Random(seed)
        self.judge = Judge()
        self.tenants = Tenants(dra, random.Random(seed))
        self.kubelets = Kubelets(self.api, random.Random(seed), self.judge)
        self.orslot = start_orslot({"starvationAfter": "10s", "moveAfter": "2s"})
        self.tenants.start_service()
        self.now = 0.0
        self.undo = []  # When to end each cordon and Hold, and how.

    def run(self, seconds):
        next_event, next_outage = 0, seconds / 2 if seconds < 120 else 60
        while self.now < seconds:
            jobs = self.step()
            if self.judge.waits and self.dice.random() > 0.01:
                continue  # New work could hide a broken promise, as the end of old work could.
            if self.now >= next_outage:
                next_outage = self.now + self.dice.uniform(60, 180)
                self.judge.counts["API server restarts"] += 1
                self.restart_api_server()
            elif self.judge.waits:
                self.restart()
            elif self.now >= next_event:
                next_event = self.now + self.dice.uniform(0.1, 0.9)
                self.disturb(jobs)

    def drain(self):
        self.kubelets.longest_run = 0.2
        deadline = self.now + 3 * PATIENCE
        while jobs := self.step():
            assert self.now < deadline, f"{list(map(name_of, jobs))} never end"

    def step(self):
        """Returns the Jobs that have not ended."""
        began = time.monotonic()
        pods = self.pods()
        self.judge.look(pods, self.now)
        self.kubelets.act(pods, self.now)
        for due, undo in [each for each in self.undo if each[0] <= self.now]:
            self.undo.remove((due, undo))
            undo()
        jobs = []
        for job in self.api.list("Job"):
            assert not job["status"].get("failed") and not condition(job, "FailureTarget"), job
            if condition(job, "Complete"):
                self.assert_clean(
                    [pod for pod in pods if pod["metadata"]["labels"]["app"] == name_of(job)]
                )
                self.judge.counts["completed Jobs"] += 1
                self.api.delete(job)
            else:
                jobs.append(job)
        time.sleep(0.05)  # It sets the pace of the nodes, and waits for nothing.
        self.now += time.monotonic() - began
        return jobs

    def disturb(self, jobs):
        event = self.dice.random()
        job = self.dice.choice(jobs) if jobs else None
        if event < 0.08:
            self.restart()
        elif event < 0.11 and not self.undo:
            self.cordon(self.dice.choice(NODES))
        elif event < 0.13 and job and not self.undo:
            self.hold(job)
        elif event < 0.15 and job:
            self.judge.note_workload_deleted((job["metadata"]["namespace"], name_of(job)))
            self.api.delete(job)
        elif len(jobs) < OPEN_JOBS:
            try:
                self.tenants.submit()
            except ApiError as error:
                assert "can never run" in error.message

    def restart(self):
        self.judge.counts["orslot restarts"] += 1
        self.orslot.kill()
        for _ in range(self.dice.choice([0, 10])):
            self.kubelets.act(self.pods(), self.now + 2)
        self.orslot.start()

    def restart_api_server(self):
        """orslot goes on at once. Users and nodes wait until the Job controller has caught up.

        While only one of its two watches is back, it can run a finished index again.
        """
        self.cluster.plane.restart_api_server()
        probe = objects.pod("probe", namespace="kube-system", schedulerName="nobody")
        job = self.api.create(workloads.job(probe))
        (pod,) = wait_until(
            lambda: self.cluster.pods("kube-system", "app=probe"), "a pod", PATIENCE
        )
        self.api.patch(pod, {"status": {"phase": "Succeeded"}}, "status")
        wait_until(lambda: condition(self.api.refresh(job), "Complete"), "the Job", PATIENCE)
        self.api.delete(pod)
        self.api.delete(job)

    def cordon(self, name):
        def set_to(closed):
            self.api.patch(objects.node(name), {"spec": {"unschedulable": closed}})
            self.judge.look(self.pods(), self.now)
            self.judge.note_room_taken(name)

        set_to(True)
        self.undo.append((self.now + 3, lambda: set_to(False)))

    def hold(self, job):
        key = job["metadata"]["namespace"], name_of(job)
        hold = self.api.create(
            objects.make("Hold", key[1], key[0], spec={"kind": "Job", "name": key[1]})
        )

        def release():
            self.judge.note_workload_taken(key)
            self.api.delete(hold)

        self.undo.append((self.now + 3, release))

    def pods(self):
        return self.api.list("Pod", fields="metadata.namespace!=kube-system")

    def assert_clean(self, pods):
        def is_clean(pod):
            try:
                pod = self.api.refresh(pod)
            except ApiError:
                return True
            marked = annotation(pod, "orslot.io/evicting") or annotation(pod, objects.REPLACING)
            left = marked and "deletionTimestamp" not in pod["metadata"]
            return not left and not pod["metadata"].get("finalizers")

        for pod in pods:
            wait_until(
                lambda pod=pod: is_clean(pod),
                f"{name_of(pod)} to lose mark and finalizer",
                PATIENCE,
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_every_promise_holds_through_churn(dra, start_orslot, seed):
    churn = Churn(dra, start_orslot, seed)

    churn.run(SECONDS)
    churn.drain()

    churn.assert_clean(churn.pods())
    assert churn.cluster.overbooked() == []
    print(f"seed {seed}: {dict(churn.judge.counts)}")
    assert churn.judge.counts["starts after an eviction"] > 0
