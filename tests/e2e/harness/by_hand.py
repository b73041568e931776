"""Plays kube-scheduler, for tests that must decide when each verb is called."""

from deploy.local import Json
from deploy.local.objects import name_of
from deploy.local.server import Server

# No kube-scheduler answers to this name, so orslot's pods stay unbound until a test binds them.
BY_HAND = {"schedulerName": "by-hand"}


def passing(orslot: Server, pod: Json, *nodes: str) -> list[str]:
    """The nodes that pass filter, of these or else of n1 alone."""
    reply = orslot.call("filter", {"Pod": pod, "NodeNames": nodes or ["n1"]})
    return list(reply.get("NodeNames") or [])


def bind(orslot: Server, pod: Json, node: str = "n1") -> str:
    """Returns the error, which is empty on success."""
    metadata = pod["metadata"]
    names = {"PodName": name_of(pod), "PodNamespace": metadata["namespace"]}
    reply = orslot.call("bind", names | {"PodUID": metadata["uid"], "Node": node})
    return str(reply.get("Error") or "")
