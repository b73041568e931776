"""The promises about eviction, judged by the API server's objects alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from deploy.local import Json
from deploy.local.objects import condition, name_of, node_of, stored, uid_of
from tests.e2e.churn.view import (
    Key,
    by_workload,
    index_of,
    is_victim,
    key_of,
    runs,
    size_of,
)

# Seconds. After the API server's restart, its clients may back off for most of this.
PATIENCE = 90
SERVICE, MIN_AVAILABLE = "service", 2


def digest(uid: str) -> str:
    """As orslot.io/cleared names a victim: FNV-1a."""
    value = 0xCBF29CE484222325
    for byte in uid.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:x}"


@dataclass
class Debt:
    """Pods have been evicted for a workload, which has not started since."""

    nodes: set[str] = field(default_factory=set)
    victims: set[str] = field(default_factory=set)
    due: float | None = None  # Set once they have gone.


class Judge:
    """`now` is a clock that stands while a program is being restarted."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._debts: dict[Key, Debt] = {}
        self._in_part: dict[Key, float] = {}
        self._finished: dict[Key, dict[str | None, str]] = defaultdict(dict)
        self._victims: set[str] = set()
        self._started: set[str] = set()
        self._deleted: set[Key] = set()

    @property
    def waits(self) -> bool:
        """While it does, no pod may end by itself: that room could hide a broken promise."""
        return bool(self._in_part) or any(debt.due for debt in self._debts.values())

    def note_finished(self, pod: Json) -> None:
        self._finished[key_of(pod)][index_of(pod)] = uid_of(pod)
        self.counts["finished pods"] += 1

    def note_workload_taken(self, key: Key) -> None:
        if self._debts.pop(key, None):
            self.counts["excused"] += 1

    def note_workload_deleted(self, key: Key) -> None:
        """Its pods last a moment longer, and may still have others evicted."""
        self._deleted.add(key)
        self.note_workload_taken(key)

    def note_room_taken(self, node: str) -> None:
        for key in [key for key, debt in self._debts.items() if node in debt.nodes]:
            self.note_workload_taken(key)

    def look(self, pods: list[Json], now: float) -> None:
        workloads = by_workload(pods)
        self._note_victims(pods, workloads)
        for key, members in workloads.items():
            self._look_at(key, members, now)
        present = set(map(uid_of, pods))
        for key, debt in self._debts.items():
            debt.due = None if debt.victims & present else debt.due or now + PATIENCE
            assert now < (debt.due or now + 1), f"pods were evicted in vain for {key}"
        self._in_part = {key: at for key, at in self._in_part.items() if key in workloads}

    def _note_victims(self, pods: list[Json], workloads: dict[Key, list[Json]]) -> None:
        for victim in pods:
            if not is_victim(victim) or uid_of(victim) in self._victims:
                continue
            self._victims.add(uid_of(victim))
            self.counts["evicted pods"] += 1
            takers = [
                (record["at"], key_of(pod), record["nodes"], bool(node_of(pod)))
                for pod in pods
                if (record := stored(pod, "orslot.io/cleared"))
                and digest(uid_of(victim)) in [it[1] for it in record["victims"]]
            ]
            takers = [taker for taker in takers if taker[1] not in self._deleted]
            if takers and not (taker := max(takers))[3]:
                debt = self._debts.setdefault(taker[1], Debt())
                debt.nodes.update(taker[2])
                debt.victims.add(uid_of(victim))
            elif not takers:
                self.counts["evicted for no workload that is left"] += 1
            if key_of(victim)[1] == SERVICE and _is_ready(victim):
                ready = [pod for pod in workloads[key_of(victim)] if runs(pod) and _is_ready(pod)]
                assert len(ready) >= MIN_AVAILABLE, f"{name_of(victim)} went past its budget"

    def _look_at(self, key: Key, members: list[Json], now: float) -> None:
        running = list(filter(runs, members))
        finished = self._finished[key]
        for pod in running:
            assert finished.get(index_of(pod), uid_of(pod)) == uid_of(pod), f"{key} runs again"
            if uid_of(pod) not in self._started and self._debts.pop(key, None):
                self.counts["starts after an eviction"] += 1
            self._started.add(uid_of(pod))
        if running and len({*map(index_of, running), *finished}) < size_of(running[0]):
            since = self._in_part.setdefault(key, now)
            assert now < since + PATIENCE, f"a part of {key} runs alone"
        else:
            self._in_part.pop(key, None)


def _is_ready(pod: Json) -> bool:
    return (condition(pod, "Ready") or {}).get("status") == "True"
