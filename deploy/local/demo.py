"""The demo's story: a Job of twelve pods with two shapes, on four nodes."""

import textwrap
from contextlib import suppress
from datetime import UTC, datetime

from deploy.local import Json, kubelet, nodes, objects, workloads
from deploy.local.api import Api, ApiError
from deploy.local.objects import GPU, holds_room, name_of, node_of, shape_of, why_waiting
from deploy.local.waiting import wait_until

_PODS = 12
REQUEST = """\
- label: gpu
  resources: {cpu: 8, nvidia.com/gpu: 1}
- label: cpu
  resources: {cpu: 10}
"""


def show(api: Api) -> None:
    print("\nFour nodes have 18 cores and 1 GPU each. A Job's twelve pods each ask for:\n")
    print(textwrap.indent(f"{objects.REQUEST}: |\n{textwrap.indent(REQUEST, '  ')}", "  "))
    for number in range(1, 5):
        api.create(
            objects.node(f"node-{number}", cpu=18, gpus=1, labels={objects.GPU_MODEL: "A100"})
        )
    nodes.wait_until_open(api)
    template = objects.pod("job", REQUEST, namespace="default")
    api.create(workloads.job(template, parallelism=_PODS, completions=_PODS, backoffLimit=0))

    def decided() -> list[Json] | None:
        pods = api.list("Pod", "default")
        waits = [pod for pod in pods if objects.is_gated(pod) and why_waiting(pod)]
        return pods if len(waits) + sum(map(holds_room, pods)) == _PODS else None

    pods = wait_until(decided, "each pod to be bound or to wait")
    _print_table(sorted(pods, key=lambda pod: (not node_of(pod), node_of(pod), shape_of(pod))))
    running = {name_of(pod): kubelet.run(api, pod) for pod in pods if holds_room(pod)}
    ending = next(pod for pod in running.values() if shape_of(pod) == "cpu")
    print(f"\n{len(running)} run and {_PODS - len(running)} wait. Now {name_of(ending)} ends.")
    print("That frees ten cores and no GPU, so the next pod takes the second shape:\n")
    kubelet.end(api, ending)

    def started() -> list[Json]:
        pods = api.list("Pod", "default")
        return [pod for pod in pods if node_of(pod) and name_of(pod) not in running]

    _print_table([kubelet.run(api, pod) for pod in wait_until(started, "a waiting pod to start")])


def play_kubelets(api: Api) -> None:
    for pod in api.list("Pod", fields="spec.nodeName!="):
        with suppress(ApiError):  # It may have gone meanwhile.
            play_kubelet(api, pod)


def play_kubelet(api: Api, pod: Json) -> None:
    """Starts a pod that has been bound, ends it at its deadline, and removes it when told to."""
    if "deletionTimestamp" in pod["metadata"]:
        api.delete(pod)
    elif pod["status"]["phase"] == "Pending":
        kubelet.run(api, pod)
    elif pod["status"]["phase"] == "Running" and "activeDeadlineSeconds" in pod["spec"]:
        ran = datetime.now(UTC) - datetime.fromisoformat(pod["status"]["startTime"])
        if ran.total_seconds() >= pod["spec"]["activeDeadlineSeconds"]:
            kubelet.end(api, pod, 143, reason="DeadlineExceeded")


def _print_table(pods: list[Json]) -> None:
    print(f"{'POD':11}{'SHAPE':7}{'NODE':8}WHAT ITS CONTAINER GETS, OR WHY IT WAITS")
    for pod in pods:
        if node_of(pod):
            requests = objects.requests_of(pod)
            detail = f"cpu {requests['cpu']}, GPU {requests.get(GPU, 0)}"
        else:
            detail = "{reason}: {message}".format_map(why_waiting(pod) or {})
        print(f"{name_of(pod):11}{shape_of(pod) or '-':7}{node_of(pod) or '-':8}{detail}")
