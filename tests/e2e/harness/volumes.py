"""Persistent storage, as its controllers would leave it. None of them runs here."""

from deploy.local import Json, objects
from deploy.local.objects import name_of
from tests.e2e.harness.cluster import Cluster

ZONE = "topology.kubernetes.io/zone"

# No two pods of a node may write one such disk. kube-scheduler knows that, and orslot does not.
_TARGET = {"targetPortal": "127.0.0.1", "iqn": "iqn.2030-01.com.example:disk", "lun": 0}
SOLE_DISK = [{"name": "disk", "iscsi": _TARGET}]


def mount(*claims: str) -> list[Json]:
    """A pod's `volumes`."""
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def claim(name: str, mode: str = "ReadWriteOnce", **spec: object) -> Json:
    size = {"requests": {"storage": "1Gi"}}
    spec = {"accessModes": [mode], "resources": size, **spec}
    return objects.make("PersistentVolumeClaim", name, spec=spec)


def add_bound_claim(
    cluster: Cluster,
    name: str,
    zones: list[str],
    namespace: str = "",
    *,
    mode: str = "ReadWriteOnce",
    by_label: bool = False,
) -> Json:
    """Returns a claim whose volume those zones can reach. `by_label` says so in the older way."""
    namespace = namespace or cluster.namespace
    volume = objects.make("PersistentVolume", f"{namespace}-{name}")
    volume["spec"] = {
        "accessModes": [mode],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.com", "volumeHandle": name_of(volume)},
    }
    if by_label:
        volume["metadata"]["labels"] = {ZONE: "__".join(zones)}
    else:
        term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones}]}
        volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    cluster.create(volume)
    bound = claim(name, mode, volumeName=name_of(volume))
    bound["metadata"]["namespace"] = namespace
    bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return cluster.create(bound)


def add_late_class(cluster: Cluster, name: str, zones: list[str]) -> str:
    """Returns the name of a class that makes volumes for the first pod, in those zones."""
    made = objects.make("StorageClass", f"{cluster.namespace}-{name}")
    made |= {"provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer"}
    if zones:
        made["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]
    return name_of(cluster.create(made))
