"""Kubeflow Trainer 2: a JobSet for each TrainJob, from its runtime. JobSetController must run."""

import copy

from deploy.local import Json
from deploy.local.objects import GPU, name_of
from tests.e2e.harness.operators.jobset import JobSetController
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.operators.operator import Operator, owned_by
from tests.e2e.harness.operators.real import Program

STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_RUNTIME = Kind("trainer.kubeflow.org", "v1alpha1", "TrainingRuntime")


class Trainer(Operator):
    """For the torch policy, with no PodGroup."""

    KIND = Kind("trainer.kubeflow.org", "v1alpha1", "TrainJob")
    OTHER_KINDS = (_RUNTIME,)

    def _program(self) -> Program:
        config = {
            "apiVersion": "config.trainer.kubeflow.org/v1alpha1",
            "certManagement": {"enable": False},
        }
        return Program("trainer", config=config)

    def _reconcile(self, item: Json) -> None:
        sets, name = JobSetController.KIND, name_of(item)
        suspend = item["spec"].get("suspend", False)
        present = {name_of(each): each for each in sets.items(self._cluster)}.get(name)
        if not present:
            runtime = _RUNTIME.get(self._cluster, item["spec"]["runtimeRef"]["name"])
            spec = _job_set_spec(item, runtime["spec"]) | {"suspend": suspend}
            sets.create(self._cluster, owned_by(item, sets.make(name, spec=spec)))
        elif present["spec"]["suspend"] != suspend:
            sets.patch(self._cluster, name, {"spec": {"suspend": suspend}})


def _job_set_spec(item: Json, runtime: Json) -> Json:
    spec: Json = copy.deepcopy(runtime["template"]["spec"])
    nodes = item["spec"].get("trainer", {}).get("numNodes", runtime["mlPolicy"]["numNodes"])
    for entry in spec["replicatedJobs"]:
        if entry["template"].get("metadata", {}).get("labels", {}).get(STEP) != "trainer":
            continue
        job = entry["template"]["spec"]
        job |= {"parallelism": nodes, "completions": nodes}
        (container,) = job["template"]["spec"]["containers"]
        # It goes by the template, which has nothing of what the shapes set.
        limits = container.get("resources", {}).get("limits", {})
        processes = "auto" if GPU in limits else str(limits.get("cpu", 1))
        container.setdefault("env", []).extend(
            [
                {"name": "PET_NNODES", "value": str(nodes)},
                {"name": "PET_NPROC_PER_NODE", "value": processes},
            ]
        )
    return spec
