"""The status that a kubelet would report. No container really runs."""

from datetime import UTC, datetime

from deploy.local import Json
from deploy.local.api import Api


def run(api: Api, pod: Json) -> Json:
    """Reports that a bound pod has started."""
    now = _now()
    return _report(api, pod, "Running", now, {"running": {"startedAt": now}})


def end(api: Api, pod: Json, exit_code: int = 0) -> Json:
    """Reports that a bound pod's containers have exited."""
    now = _now()
    started = api.refresh(pod)["status"].get("startTime", now)
    reason, phase = ("Error", "Failed") if exit_code else ("Completed", "Succeeded")
    state = {"exitCode": exit_code, "reason": reason, "startedAt": started, "finishedAt": now}
    return _report(api, pod, phase, started, {"terminated": state})


def refuse(api: Api, pod: Json, reason: str = "OutOfcpu") -> Json:
    """Reports that the node turned a bound pod away, so that it never ran."""
    status = {"phase": "Failed", "reason": reason, "startTime": _now()}
    return api.patch(pod, {"status": status}, "status")


def _report(api: Api, pod: Json, phase: str, started: str, state: Json) -> Json:
    running = phase == "Running"
    common = {"imageID": "", "restartCount": 0, "ready": running, "started": running}
    containers = [
        {"name": container["name"], "image": container["image"], "state": state, **common}
        for container in pod["spec"]["containers"]
    ]
    ready = {"type": "Ready", "status": str(running), "lastTransitionTime": _now()}
    status = {
        "phase": phase,
        "startTime": started,
        "conditions": [ready],
        "containerStatuses": containers,
    }
    return api.patch(pod, {"status": status}, "status", "application/strategic-merge-patch+json")


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
