"""JobSet: real Jobs, made entry by entry of replicatedJobs."""

import hashlib
from collections.abc import Callable

from deploy.local import Json, objects
from deploy.local.objects import condition, name_of, node_of, uid_of
from tests.e2e.harness.operators.kinds import Kind
from tests.e2e.harness.operators.operator import Operator, holds, marked
from tests.e2e.harness.operators.real import Program
from tests.e2e.harness.other_webhook import RefusedError

PREFIX = "jobset.sigs.k8s.io/"
EXCLUSIVE = f"alpha.{PREFIX}exclusive-topology"
BY_NODE_SELECTOR = f"alpha.{PREFIX}node-selector"


class JobSetController(Operator):
    """It looks only at its Jobs. When one fails, a restart makes all again under the same names."""

    KIND = Kind("jobset.x-k8s.io", "v1alpha2", "JobSet")

    def _program(self) -> Program:
        config = {
            "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
            "internalCertManagement": {"enable": False},
        }
        return Program("jobset", ["--metrics-bind-address=0"], config, names_certificates=True)

    def _pod_webhook(self) -> Callable[[Json], object]:
        return self._keep_to_one_domain

    def _keep_to_one_domain(self, pod: Json) -> None:
        """A Job's first pod repels other Jobs from its domain. The rest follow once it is bound."""
        notes = pod["metadata"]["annotations"]
        if EXCLUSIVE not in notes or BY_NODE_SELECTOR in notes:
            return
        topology, key = notes[EXCLUSIVE], f"{PREFIX}job-key"
        if notes["batch.kubernetes.io/job-completion-index"] == "0":
            others: list[Json] = [{"key": key, "operator": "Exists"}]
            others.append({"key": key, "operator": "NotIn", "values": [notes[key]]})
            term = {"labelSelector": {"matchExpressions": others}, "topologyKey": topology}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            pod["spec"].setdefault("affinity", {})["podAntiAffinity"] = required
            return
        labels = f"{key}={notes[key]},batch.kubernetes.io/job-completion-index=0"
        first = self._cluster.bound(labels=labels)
        if not first:
            raise RefusedError("the Job's first pod is not bound yet")
        domain = self._cluster.api.get("Node", str(node_of(first[0])))["metadata"]["labels"][
            topology
        ]
        pod["spec"].setdefault("nodeSelector", {})[topology] = domain

    def _reconcile(self, item: Json) -> None:
        jobs = self._children(item, "Job")
        current = []
        for job in jobs.values():
            has_ended = holds(job, "Failed") or holds(job, "Complete")
            is_current = _label(job, "restart-attempt") == str(_restarts(item))
            if is_current and (has_ended or not holds(item, "Failed")):
                current.append(job)
            else:
                self._delete(job, "Foreground")
        if holds(item, "Failed"):
            return
        if failed := [job for job in current if holds(job, "Failed")]:
            self._follow_failure_policy(item, failed)
            return
        self._create_missing(item, set(jobs), current)
        suspend = item["spec"].get("suspend", False)
        for job in current:
            if job["spec"]["suspend"] != suspend:
                self._cluster.api.patch(job, {"spec": {"suspend": suspend}})

    def _follow_failure_policy(self, item: Json, failed: list[Json]) -> None:
        policy = item["spec"].get("failurePolicy", {})
        actions = (
            rule["action"]
            for rule in policy.get("rules", [])
            if any(_matches(rule, job) for job in failed)
        )
        action = next(actions, "RestartJobSet")
        counted = item.get("status", {}).get("restartsCountTowardsMax", 0)
        counts = action == "RestartJobSet"
        if action == "FailJobSet" or (counts and counted >= policy.get("maxRestarts", 0)):
            self._set_condition(item, "Failed")
            return
        status = {"restarts": _restarts(item) + 1, "restartsCountTowardsMax": counted + counts}
        self.KIND.patch(self._cluster, name_of(item), {"status": status})

    def _create_missing(self, item: Json, taken: set[str], current: list[Json]) -> None:
        replicas = _replicas(item)

        def has_reached(name: str, status: str) -> bool:
            jobs = [job for job in current if _label(job, "replicatedjob-name") == name]
            return sum(_has_reached(job, status) for job in jobs) == replicas[name]

        in_order = item["spec"].get("startupPolicy", {}).get("startupPolicyOrder") == "InOrder"
        for entry in item["spec"]["replicatedJobs"]:
            if all(has_reached(on["name"], on["status"]) for on in entry.get("dependsOn", [])):
                for index in range(replicas[entry["name"]]):
                    if name_of(job := _job(item, entry, index)) not in taken:
                        self._create(item, job)
            if in_order and not has_reached(entry["name"], "Ready"):
                return


def _job(item: Json, entry: Json, index: int) -> Json:
    name = f"{name_of(item)}-{entry['name']}-{index}"
    replicas = _replicas(item)
    earlier = list(replicas.values())[: list(replicas).index(entry["name"])]
    facts = {
        "jobset-name": name_of(item),
        "jobset-uid": uid_of(item),
        "replicatedjob-name": entry["name"],
        "replicatedjob-replicas": replicas[entry["name"]],
        "global-replicas": sum(replicas.values()),
        "job-index": index,
        "job-global-index": sum(earlier) + index,
        "job-key": hashlib.sha1(f"{item['metadata']['namespace']}/{name}".encode()).hexdigest(),
        "restart-attempt": _restarts(item),
    }
    marks = {PREFIX + key: str(value) for key, value in facts.items()}
    notes = item["metadata"].get("annotations", {}) | marks
    template = marked(entry["template"], marks, notes)
    spec = {"completionMode": "Indexed"} | template["spec"]
    spec["suspend"] = item["spec"].get("suspend", False)
    spec["template"] = marked(template["spec"]["template"], marks, notes)
    spec["template"]["spec"].setdefault("restartPolicy", "OnFailure")
    job = objects.make("Job", name, spec=spec)
    job["metadata"] |= template["metadata"]
    return job


def _matches(rule: Json, job: Json) -> bool:
    entry, reason = _label(job, "replicatedjob-name"), (condition(job, "Failed") or {})["reason"]
    reasons = rule.get("onJobFailureReasons") or [reason]
    return reason in reasons and entry in (rule.get("targetReplicatedJobs") or [entry])


def _has_reached(job: Json, status: str) -> bool:
    if holds(job, "Complete") or status == "Complete":
        return holds(job, "Complete")
    started = job["status"].get("ready", 0) + job["status"].get("succeeded", 0)
    return bool(started >= job["spec"].get("parallelism", 1))


def _replicas(item: Json) -> dict[str, int]:
    return {entry["name"]: entry.get("replicas", 1) for entry in item["spec"]["replicatedJobs"]}


def _restarts(item: Json) -> int:
    return int(item.get("status", {}).get("restarts", 0))


def _label(job: Json, key: str) -> str:
    return str(job["metadata"]["labels"][PREFIX + key])
