"""KubeRay: the PodGroup, the head, and then each group of workers, all with generated names."""

import secrets

from deploy.local import Json, objects
from deploy.local.objects import name_of
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.operators.operator import Operator, is_leaving, marked, pod_from
from tests.e2e.harness.operators.pod_groups import SCHEDULER_PLUGINS
from tests.e2e.harness.operators.real import Program

GANG_LABEL = "ray.io/gang-scheduling-enabled"
SCHEDULER = "scheduler-plugins-scheduler"
_REPLICA = "ray.io/worker-group-replica-name"


class KubeRay(Operator):
    """It keeps a number of pods in each group, and counts no failure.

    A replica of several hosts that lacks one loses the others too.
    """

    KIND = Kind("ray.io", "v1", "RayCluster")

    def __init__(self, cluster: Cluster, *, scheduler_plugins: bool = False) -> None:
        """`scheduler_plugins` stands for the flag --batch-scheduler=scheduler-plugins."""
        super().__init__(cluster, SCHEDULER_PLUGINS if scheduler_plugins else None)

    def _program(self) -> Program:
        flags = [
            "--enable-leader-election=false",
            "--metrics-addr=0",
            "--health-probe-bind-address=0",
        ]
        flags += ["--batch-scheduler=scheduler-plugins"] if self._pod_groups else []
        return Program("kuberay", flags)

    def _reconcile(self, item: Json) -> None:
        workers = item["spec"].get("workerGroupSpecs", [])
        if _wants_gang(item):
            size = 1 + sum(group["replicas"] * group.get("numOfHosts", 1) for group in workers)
            self._keep_pod_group(item, size, controller=False, resizes=False)
        head = item["spec"]["headGroupSpec"] | {"groupName": "headgroup", "replicas": 1}
        self._keep_group(item, head, "head")
        for group in workers:
            self._keep_group(item, group, "worker")

    def _keep_group(self, item: Json, group: Json, node_type: str) -> None:
        pods = [
            pod
            for pod in self._children(item, "Pod").values()
            if pod["metadata"]["labels"]["ray.io/group"] == group["groupName"]
        ]
        hosts = group.get("numOfHosts", 1)
        replicas: dict[str, list[Json]] = {}
        for pod in pods:
            replicas.setdefault(pod["metadata"]["labels"].get(_REPLICA, name_of(pod)), []).append(
                pod
            )
        broken = [
            each for each in replicas.values() if len(each) < hosts or any(map(_has_ended, each))
        ]
        staying = [each for each in replicas.values() if not any(map(is_leaving, each))]
        for replica in broken or staying[group["replicas"] :]:
            for pod in replica:
                self._delete(pod)
        for _ in range(0 if broken else group["replicas"] - len(replicas)):
            replica_name = secrets.token_hex(4)
            for index in range(hosts):
                pod = self._pod(item, group, node_type)
                if hosts > 1:
                    host = {_REPLICA: replica_name, "ray.io/replica-host-index": str(index)}
                    pod["metadata"]["labels"] |= host
                self._create(item, pod)

    def _pod(self, item: Json, group: Json, node_type: str) -> Json:
        name = name_of(item)
        labels = {
            "ray.io/cluster": name,
            "ray.io/group": group["groupName"],
            "ray.io/identifier": f"{name}-{node_type}",
            "ray.io/is-ray-node": "yes",
            "ray.io/node-type": node_type,
        }
        template = marked(group["template"], labels)
        if self._pod_groups:
            template["spec"]["schedulerName"] = SCHEDULER
            if _wants_gang(item):
                self._pod_groups.join(template, name)
        if node_type == "head":
            return pod_from(template, generateName=f"{name}-head-")
        amounts = {"cpu": "200m", "memory": "256Mi"}
        waiter = objects.container("wait-gcs-ready", amounts)
        waiter["resources"]["limits"] = amounts
        template["spec"].setdefault("initContainers", []).append(waiter)
        return pod_from(template, generateName=f"{name}-{group['groupName']}-worker-")


def _has_ended(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def _wants_gang(item: Json) -> bool:
    return GANG_LABEL in item["metadata"].get("labels", {})
