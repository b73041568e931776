"""What releases after 1.34 do to a pod, and no feature gate of 1.34 can.

1.37's defaults for pod-level resources are imitated by a last webhook. RestartAllContainers,
declared features, requests by a class's name and 1.38's empty lists of victims are left to unit
tests. 1.36's admission of resizes passes over pods with no node, and orslot resizes no others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

from deploy.local import Json
from deploy.local.audit import quantity
from deploy.local.control_plane import ControlPlane
from tests.e2e.harness.other_webhook import serve_webhook


@contextmanager
def imitated(plane: ControlPlane) -> Iterator[None]:
    """1.37 fills in pod-level resources after all webhooks, and so does this last one."""
    has_any = {"name": "has-pod-level-resources", "expression": "has(object.spec.resources)"}
    with serve_webhook(plane, "zzz-defaulting", _default, matchConditions=[has_any]) as webhook:
        plane.api.create(webhook)
        yield


def _default(pod: Json) -> None:
    spec = pod["spec"]
    level = spec["resources"]
    if not level.get("requests") and not level.get("limits"):
        return
    containers = [each.get("resources", {}) for each in spec["containers"]]
    requests, limits = level.setdefault("requests", {}), level.setdefault("limits", {})
    for name in ("cpu", "memory"):
        asked = [each["requests"][name] for each in containers if name in each.get("requests", {})]
        if name not in requests and asked:
            requests[name] = _written(sum(map(quantity, asked)))
        capped = [each.get("limits", {}).get(name) for each in containers]
        if name not in limits and all(capped):
            limits[name] = _written(
                max(sum(map(quantity, capped)), quantity(requests.get(name, "0")))
            )


def _written(value: Fraction | int) -> str:
    return f"{int(value * 1000)}m"
