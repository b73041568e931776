class InputError(ValueError): ...

class JobsProblem:
    done: bool
    previous_start: int
    occupancy: list[list[int]]
    slowdown: float
    def __init__(self, jobs: int, longest: int, capacity: int, seed: int, /) -> None: ...
    def visible(self, length: int, /) -> list[int] | None: ...
    def backlog(self, length: int, /) -> int: ...
    def earliest_start(self, length: int, /) -> int: ...
    def place(self, length: int, /) -> None: ...

class Scenario:
    jobs: int
    nodes: list[str]
    resources: list[str]
    most_shapes: int
    def __init__(
        self, cluster: tuple[str, bytes], workload: tuple[str, bytes], config: tuple[str, bytes], /
    ) -> None: ...

class Way:
    label: str
    duration: float
    demand: list[float]
    fits: bool

class Candidate:
    name: str
    waited: float
    shapes: list[Way]

class Episode:
    candidates: list[Candidate]
    backlog: int
    free: list[list[float]]
    now: float
    expects_event: bool
    slowdown: float
    finished: bool
    stalled: bool
    def __init__(self, scenario: Scenario, first: int, count: int, visible: int, /) -> None: ...
    def start(self, candidate: int, shape: int, /) -> None: ...
    def wait(self) -> None: ...
