"""The demo's story: twelve pods with two shapes, on four nodes."""

import textwrap

from deploy.local import Json, kubelet, objects
from deploy.local.api import Api
from deploy.local.objects import GPU, holds_room, name_of, node_of, shape_of, why_waiting
from deploy.local.waiting import wait_until

REQUEST = """\
- label: gpu
  resources: {cpu: 8, nvidia.com/gpu: 1}
- label: cpu
  resources: {cpu: 10}
"""


def show(api: Api) -> None:
    print("\nFour nodes have 18 cores and 1 GPU each. Twelve pods ask for:\n")
    print(textwrap.indent(f"{objects.REQUEST}: |\n{textwrap.indent(REQUEST, '  ')}", "  "))
    for number in range(1, 5):
        api.create(objects.node(f"node-{number}", cpu=18, gpus=1))
    for number in range(1, 13):
        api.create(objects.pod(f"pod-{number:02}", REQUEST, namespace="default"))

    def decided() -> list[Json] | None:
        pods = api.list("Pod", "default")
        waits = [pod for pod in pods if objects.is_gated(pod) and why_waiting(pod)]
        return pods if len(waits) + sum(map(holds_room, pods)) == len(pods) else None

    pods = wait_until(decided, "each pod to be bound or to wait")
    _print_table(pods)
    running = [kubelet.run(api, pod) for pod in pods if holds_room(pod)]
    waiting = {name_of(pod) for pod in pods if not holds_room(pod)}
    print(f"\n{len(running)} run and {len(waiting)} wait. Now {name_of(running[0])} ends.\n")
    kubelet.end(api, running[0])

    def started() -> list[Json]:
        return [
            pod for pod in api.list("Pod", "default") if name_of(pod) in waiting and node_of(pod)
        ]

    _print_table([kubelet.run(api, pod) for pod in wait_until(started, "a waiting pod to start")])


def _print_table(pods: list[Json]) -> None:
    print(f"{'POD':8}{'SHAPE':7}{'NODE':8}WHAT ITS CONTAINER GETS, OR WHY IT WAITS")
    for pod in pods:
        if node_of(pod):
            requests = objects.requests_of(pod)
            detail = f"cpu {requests['cpu']}, GPU {requests.get(GPU, 0)}"
        else:
            detail = "{reason}: {message}".format_map(why_waiting(pod) or {})
        print(f"{name_of(pod):8}{shape_of(pod) or '-':7}{node_of(pod) or '-':8}{detail}")
