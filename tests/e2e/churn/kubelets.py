"""The nodes' side of a churn: pods start, finish, and stop when they are told to."""

import random
from contextlib import suppress

from deploy.local import Json, kubelet
from deploy.local.api import Api, ApiError
from deploy.local.objects import holds_room, node_of, uid_of
from tests.e2e.churn.judge import SERVICE, Judge
from tests.e2e.churn.view import by_workload, is_leaving, runs


class Kubelets:
    def __init__(self, api: Api, dice: random.Random, judge: Judge) -> None:
        self._api = api
        self._dice = dice
        self._judge = judge
        self._ends: dict[str, float] = {}
        self._stops: dict[str, float] = {}
        self.longest_run = 15.0

    def act(self, pods: list[Json], now: float) -> None:
        for (_, name), members in by_workload(pods).items():
            run_time = self._dice.uniform(0, 1) * self.longest_run
            for pod in filter(node_of, members):
                with suppress(ApiError):  # It may have gone since the list.
                    if is_leaving(pod):
                        self._stop(pod, now)
                    elif runs(pod) and pod["status"]["phase"] == "Pending":
                        kubelet.run(self._api, pod)
                        self._ends[uid_of(pod)] = now + run_time
                    elif runs(pod) and name != SERVICE and not self._judge.waits:
                        self._finish(pod, now)

    def _finish(self, pod: Json, now: float) -> None:
        due = min(self._ends.get(uid_of(pod), now), now + self.longest_run)
        self._ends[uid_of(pod)] = due
        if now >= due and not is_leaving(kubelet.end(self._api, pod)):
            self._judge.note_finished(pod)

    def _stop(self, pod: Json, now: float) -> None:
        if now < self._stops.setdefault(uid_of(pod), now + self._dice.uniform(0, 2)):
            return
        if holds_room(pod):  # It then lingers for one more round.
            kubelet.end(self._api, pod, self._dice.choice([0, 143, 143]))
        else:
            self._api.delete(pod)
