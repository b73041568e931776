"""Kubeflow's MPI Operator: the PodGroup, the workers' pods, and then a Job for the launcher."""

from deploy.local import Json, objects
from deploy.local.objects import name_of
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.operators.operator import Operator, holds, marked, pod_from
from tests.e2e.harness.operators.pod_groups import SCHEDULER_PLUGINS, VOLCANO
from tests.e2e.harness.operators.real import Program

_PREFIX = "training.kubeflow.org/"


class MpiOperator(Operator):
    """A deleted worker is made again under its name, and no failure is counted."""

    KIND = Kind("kubeflow.org", "v2beta1", "MPIJob")

    def __init__(self, cluster: Cluster, gang_scheduling: str = "") -> None:
        """`gang_scheduling` is the operator's flag: the name of a scheduler."""
        pod_groups = VOLCANO if gang_scheduling == "volcano" else SCHEDULER_PLUGINS
        super().__init__(cluster, pod_groups if gang_scheduling else None)
        self._scheduler = gang_scheduling

    def _program(self) -> Program:
        flags = [f"--lock-namespace={self._cluster.namespace}", "--kube-api-qps=200"]
        flags += ["--kube-api-burst=400", f"--gang-scheduling={self._scheduler}"]
        return Program("mpi", flags)

    def _reconcile(self, item: Json) -> None:
        name, spec = name_of(item), item["spec"]
        launcher = self._children(item, "Job").get(f"{name}-launcher")
        if launcher and (holds(launcher, "Complete") or holds(launcher, "Failed")):
            return
        count = spec["mpiReplicaSpecs"]["Worker"]["replicas"]
        policy = spec.get("runPolicy", {})
        self._keep_pod_group(
            item, policy.get("schedulingPolicy", {}).get("minAvailable", count + 1)
        )
        workers = self._keep_workers(item, count)
        waits = spec.get("launcherCreationPolicy") == "WaitForWorkersReady"
        if not launcher and (not waits or all(holds(pod, "Ready") for pod in workers)):
            job = {"template": self._template(item, "Launcher", "OnFailure")}
            job["backoffLimit"] = policy.get("backoffLimit", 6)
            self._create(item, objects.make("Job", f"{name}-launcher", spec=job))

    def _keep_workers(self, item: Json, count: int) -> list[Json]:
        pods = self._children(item, "Pod")
        names = [f"{name_of(item)}-worker-{index}" for index in range(count)]
        for surplus in pods.keys() - names:
            self._delete(pods[surplus])
        for index, name in enumerate(names):
            if name not in pods:
                template = self._template(item, "Worker", "Never")
                template["metadata"]["labels"][f"{_PREFIX}replica-index"] = str(index)
                pods[name] = self._create(item, pod_from(template, name=name))
        return [pods[name] for name in names]

    def _template(self, item: Json, role: str, default_restart_policy: str) -> Json:
        replicas = item["spec"]["mpiReplicaSpecs"][role]
        labels = {
            f"{_PREFIX}operator-name": "mpi-operator",
            f"{_PREFIX}job-name": name_of(item),
            f"{_PREFIX}job-role": role.lower(),
        }
        template = marked(replicas["template"], labels)
        template["spec"]["restartPolicy"] = replicas.get("restartPolicy", default_restart_policy)
        if self._pod_groups:
            self._pod_groups.join(template, name_of(item))
            template["spec"]["schedulerName"] = self._scheduler
        return template
