"""The overbooking check that the other tests rely on can fail."""

from fractions import Fraction

from deploy.local.audit import gpus_allocated, overbooked
from deploy.local.objects import GPU, container, node, pod, shape


def on_card(cards, amount):
    notes = {"orslot.io/gpus": cards, "orslot.io/shape": "part"}
    request = [shape("other", {GPU: 1}), shape("part", {GPU: amount})]
    return pod("p", request, annotations=notes, nodeName="n")


def test_only_bound_pods_that_have_not_ended_count():
    nodes = [node("n", memory="1Gi")]
    half = pod("p", requests={"memory": "512Mi"}, nodeName="n")
    ended = half | {"status": {"phase": "Succeeded"}}
    assert overbooked(nodes, [half, half, ended, pod("p", requests={"memory": "1Gi"})]) == []

    (finding,) = overbooked(nodes, [half, half, pod("p", requests={"memory": 1}, nodeName="n")])
    assert "memory" in finding


def test_sidecars_add_up_and_init_containers_do_not():
    sidecar = container("sidecar", {"cpu": "500m"}, restartPolicy="Always")
    setup = [container("setup", {"cpu": 2})] * 3
    whole = pod("p", requests={"cpu": 1}, initContainers=[sidecar, *setup], nodeName="n")

    assert overbooked([node("n", cpu="2500m")], [whole]) == []
    assert overbooked([node("n", cpu=2)], [whole]) == ["n: 2.5 of cpu is held, of 2"]


def test_each_shared_card_is_checked_on_its_own():
    nodes = [node("n", shared_gpus=4)]
    pods = [on_card("0", 0.7), on_card("0", "300m"), on_card("1,2", 2)]
    assert overbooked(nodes, pods) == []
    assert gpus_allocated(nodes, pods) == (Fraction(3), Fraction(4))

    assert overbooked(nodes, [*pods, on_card("2", 0.1), on_card("4", 0.5)]) == [
        f"n: 1.1 of {GPU} card 2 is held, of 1",
        f"n: 0.5 of {GPU} card 4 is held, of 0",
    ]
