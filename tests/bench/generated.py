"""A large cluster's objects, with all that an API server and a kubelet add to them."""

import random
import uuid
from collections.abc import Iterator

from deploy.local import Json, objects
from deploy.local.objects import GPU, GPU_MODEL
from tests.bench.client import encode

PODS_PER_NODE = 30
NAMESPACES = [f"team-{i}" for i in range(100)]
STAMP = "2025-01-01T00:00:00Z"

FOUR_SHAPES = [
    objects.shape("a100", {"cpu": 4, "memory": "8Gi", GPU: 1}, nodeSelector={GPU_MODEL: "A100"}),
    objects.shape("t4", {"cpu": 4, "memory": "8Gi", GPU: 2}, nodeSelector={GPU_MODEL: "T4"}),
    objects.shape("large", {"cpu": 12, "memory": "16Gi"}),
    objects.shape("small", {"cpu": 6, "memory": "16Gi"}),
]


def node_name(index: int) -> str:
    return f"worker-{index:05}.pool-{index % 4}.example.internal"


def node(index: int) -> Json:
    """Half of the nodes have eight GPUs, of two models."""
    name, model = node_name(index), ["A100", "T4", "", ""][index % 4]
    labels = {"topology.kubernetes.io/zone": f"zone-{index % 3}", "kubernetes.io/arch": "amd64"}
    labels |= {GPU_MODEL: model} if model else {}
    item = objects.node(name, cpu=96, memory="384Gi", gpus=8 if model else 0, labels=labels)
    item["status"]["images"] = [
        {"names": [f"example.com/image-{i}@sha256:{i:064}"], "sizeBytes": 10**8} for i in range(25)
    ]
    return _with_managed_fields(item)


def new_pod(name: str, namespace: str, request: object, cpu: str, memory: str) -> Json:
    """A pod as a webhook sees it."""
    mount = {"name": "token", "readOnly": True, "mountPath": "/var/run/secrets/serviceaccount"}
    main = objects.container(
        "main",
        {"cpu": cpu, "memory": memory},
        args=[f"--option-{i}=a-value-of-usual-length" for i in range(8)],
        env=[{"name": f"SETTING_{i}", "value": f"a-value-of-usual-length-{i}"} for i in range(20)],
        ports=[{"name": "metrics", "containerPort": 9090, "protocol": "TCP"}],
        volumeMounts=[mount],
        terminationMessagePath="/dev/termination-log",
        imagePullPolicy="IfNotPresent",
    )
    sidecar = objects.container("logs", {"cpu": "50m", "memory": "64Mi"}, volumeMounts=[mount])
    token = {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}
    tolerations = [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    ]
    labels = {f"app.kubernetes.io/{key}": "trainer" for key in ("name", "instance", "component")}
    item = objects.pod(
        name,
        request,
        namespace=namespace,
        labels=labels,
        annotations={"example.com/config-checksum": "0" * 64},
        containers=[main, sidecar],
        volumes=[{"name": "token", "projected": {"sources": [token], "defaultMode": 420}}],
        tolerations=tolerations,
        dnsPolicy="ClusterFirst",
        serviceAccountName="default",
        terminationGracePeriodSeconds=30,
    )
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "trainer", "controller": True}
    item["metadata"]["ownerReferences"] = [owner | {"uid": str(uuid.UUID(int=1))}]
    return _with_managed_fields(item)


def running_pods(nodes: int) -> Iterator[bytes]:
    """Pods of random sizes, so that no two nodes are equally full. orslot has bound every third."""
    plain, granted = encode(_running_pod(False)).decode(), encode(_running_pod(True)).decode()
    draw = random.Random(1)
    for i in range(nodes * PODS_PER_NODE):
        yield (
            (plain if i % 3 else granted)
            % {
                "name": f"trainer-{i:08}-x7k2p",
                "namespace": NAMESPACES[i * len(NAMESPACES) // (nodes * PODS_PER_NODE)],
                "uid": uuid.UUID(int=draw.getrandbits(128)),
                "node": node_name(i % nodes),
                "cpu": f"{draw.randint(1, 40) * 100}m",
                "memory": f"{draw.randint(1, 128) * 128}Mi",
            }
        ).encode()


def waiting_pods(count: int) -> Iterator[bytes]:
    """Gated pods of Jobs, no two with the same durations, for which no node has room now."""
    item = new_pod("%(name)s", "%(namespace)s", "%(request)s", "90", "1Gi")
    item["metadata"] |= {"uid": "%(name)s", "creationTimestamp": STAMP}
    item["metadata"]["ownerReferences"][0] |= {"name": "%(name)s", "uid": "job-%(name)s"}
    state = {"v": 1, "since": STAMP, "id": "%(name)s", "counts": [1, 0]}
    item["metadata"]["annotations"]["orslot.io/state"] = encode(state).decode()
    item["spec"] |= {"schedulerName": "orslot", "schedulingGates": [{"name": objects.GATE}]}
    told = {"type": "orslot.io/Admitted", "status": "False", "reason": "Capacity", "message": "old"}
    item["status"] = {"phase": "Pending", "conditions": [told]}  # As in a queue that has stood.
    template = encode(item).decode()
    for i in range(count):
        shapes = [
            objects.shape("fast", {"cpu": 90, "memory": "8Gi"}, duration=f"{3600 + i}s"),
            objects.shape("slow", {"cpu": 80, "memory": "8Gi"}, duration=f"{7200 + i}s"),
        ]
        request = encode(encode(shapes).decode()).decode()[1:-1]
        names = {"name": f"waiting-{i:08}", "namespace": NAMESPACES[i % len(NAMESPACES)]}
        yield (template % (names | {"request": request})).encode()


def idle_allocations(count: int) -> Iterator[bytes]:
    """Of namespaces in which nothing runs."""
    for i in range(count):
        item = objects.allocation(f"idle-{i}", initial=100, rate=1)
        item["metadata"] |= {"uid": f"idle-{i}", "creationTimestamp": STAMP}
        yield encode(item)


def _running_pod(granted: bool) -> Json:
    """A template for the % operator."""
    resources = {"cpu": "%(cpu)s", "memory": "%(memory)s"}
    request = [objects.shape("cpu", resources)] if granted else None
    item = new_pod("%(name)s", "%(namespace)s", request, *resources.values())
    item["metadata"] |= {"uid": "%(uid)s", "creationTimestamp": STAMP}
    if granted:
        grant = {"v": 1, "uid": "%(uid)s", "shape": "cpu", "at": STAMP, "resources": resources}
        notes = {"orslot.io/shape": "cpu", "orslot.io/grant": encode(grant).decode()}
        item["metadata"]["annotations"] |= notes
    item["spec"]["nodeName"] = "%(node)s"
    kinds = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
    item["status"] = {
        "phase": "Running",
        "conditions": [{"type": k, "status": "True", "lastTransitionTime": STAMP} for k in kinds],
        "startTime": STAMP,
        "containerStatuses": [
            {
                "name": container["name"],
                "state": {"running": {"startedAt": STAMP}},
                "ready": True,
                "restartCount": 0,
                "image": container["image"],
                "imageID": f"{container['image']}@sha256:{0:064}",
                "containerID": f"containerd://{0:064}",
                "resources": container["resources"],
            }
            for container in item["spec"]["containers"]
        ],
    }
    return _with_managed_fields(item)


def _with_managed_fields(item: Json) -> Json:
    def fields_of(value: object) -> Json:
        if isinstance(value, dict):
            return {f"f:{key}": fields_of(member) for key, member in value.items()}
        entries = [e for e in value if isinstance(e, dict)] if isinstance(value, list) else []
        return {
            f'k:{{"{key}":"{entry[key]}"}}': {".": {}} | fields_of(entry)
            for entry in entries
            for key in {"name", "type"} & entry.keys()
        }

    item["metadata"]["managedFields"] = [
        {"manager": part, "operation": "Update", "apiVersion": "v1", "time": STAMP}
        | {"fieldsType": "FieldsV1", "fieldsV1": fields_of({part: item[part]})}
        for part in ("spec", "status")
        if part in item
    ]
    return item
