"""The cluster of a churn, and the work that its teams submit."""

import random

from deploy.local import Json, devices, objects, workloads
from deploy.local.objects import GPU, container, shape
from deploy.local.workloads import ONE_GPU
from tests.e2e.churn.judge import MIN_AVAILABLE, SERVICE
from tests.e2e.harness import volumes
from tests.e2e.harness.dra import Dra
from tests.e2e.harness.volumes import ZONE

# Each zone has shared cards, or a group that must be spread over those could never run.
NODES = ["plugin-0", "plugin-1", "plugin-2", "plugin-3", "shared-0", "shared-1", "claimed"]
EITHER = [shape("gpu", {"cpu": 1, GPU: 1}), shape("cpu", {"cpu": 6})]
COUNTED = [shape("few", {GPU: 2}, workers=2), shape("many", {GPU: 1}, workers=3)]
FAILS_AT_ONCE = {
    "rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [42]}}]
}


class Tenants:
    """Two teams with a guarantee, and guests who have a service and a quota."""

    def __init__(self, dra: Dra, dice: random.Random) -> None:
        self._cluster = cluster = dra.cluster
        self._dice = dice
        self._serial = 0
        for i, name in enumerate(NODES[:-1]):
            gpus = {"shared_gpus" if name.startswith("shared") else "gpus": 2}
            cluster.add_node(name, cpu=8, labels={ZONE: "ab"[i % 2]}, **gpus)
        dra.add_node(NODES[-1], devices.gpus(2), cpu=8, labels={ZONE: "b"})
        self.namespaces = [
            cluster.add_namespace("a"),
            cluster.add_namespace("b"),
            cluster.namespace,
        ]
        for namespace in self.namespaces:
            volumes.add_bound_claim(cluster, "home", ["a"], namespace)
        for team in self.namespaces[:2]:
            cluster.create(objects.allocation(team, guaranteed={GPU: 4}))
        cluster.add_quota({"pods": "24"})
        self._high = cluster.add_priority_class()

    def start_service(self) -> None:
        pod = objects.pod(SERVICE, EITHER, annotations={"orslot.io/move": "true"})
        self._cluster.create(workloads.deployment(pod, MIN_AVAILABLE + 1))
        self._cluster.add_disruption_budget(SERVICE, SERVICE, minAvailable=MIN_AVAILABLE)

    def submit(self) -> Json:
        dice = self._dice
        self._serial += 1
        name = f"job{self._serial}"
        sizes = [[shape("two", {GPU: 2}, duration="15s")], [shape("half", {GPU: 0.5})]]
        request = dice.choice([ONE_GPU, ONE_GPU, ONE_GPU, EITHER, EITHER, COUNTED, *sizes])
        pod = objects.pod(
            name, request, namespace=dice.choice(self.namespaces), **self._oddity(name)
        )
        pods = 1 if request is COUNTED else dice.choice([1, 1, 2, 3 if request is ONE_GPU else 1])
        if pods > 1 and dice.random() < 0.7:
            pod["metadata"]["annotations"]["orslot.io/workers"] = dice.choice([str(pods), "auto"])
        else:
            pods = 1
        if dice.random() < 0.2:
            pod["spec"]["priorityClassName"] = self._high
        policy = {"podFailurePolicy": FAILS_AT_ONCE} if dice.random() < 0.4 else {}
        return self._cluster.create(workloads.indexed_job(pod, pods, backoffLimit=0, **policy))

    def _oddity(self, name: str) -> Json:
        own = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": ZONE}
        together = {"requiredDuringSchedulingIgnoredDuringExecution": [own]}
        spread = own | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        return self._dice.choice(
            [
                *[{}] * 5,
                {"volumes": volumes.mount("home")},
                {"affinity": objects.apart_from({"app": name})},
                {"affinity": {"podAffinity": together}},
                {"topologySpreadConstraints": [spread]},
                {"containers": [container("main", ports=[{"containerPort": 80, "hostPort": 80}])]},
            ]
        )
