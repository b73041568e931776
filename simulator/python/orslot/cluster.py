"""orslot/Cluster-v0: any cluster and workload that `orslot simulate` takes."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from orslot._core import Episode, Scenario
from orslot.base import Info, SchedulingEnv
from orslot.picture import Ink, Panel, Scene

Arrays = dict[str, NDArray[np.float32]]

_EXAMPLE = Path(__file__).parent / "example"
_HOUR = 3600
_MOST_HOURS = 1e6
_MOST_VISIBLE = 1024
_NODE_ROWS = 24
_BAR_CELLS = 16


class ClusterEnv(SchedulingEnv[Arrays]):
    """The agent sees the `visible` oldest waiting jobs, and is asked only when one can start.

    Action `job * shapes + shape` starts one. The last action waits for the next arrival or end,
    and so does any that is masked. An episode is `jobs` consecutive jobs, from a point that the
    seed picks; None takes them all. The observation has:

    demand    (visible, shapes, resources)  as a share of the largest node
    duration  (visible, shapes)             as declared, in hours
    fits      (visible, shapes)             1 if it can start now
    waited    (visible,)                    in hours
    free      (nodes, resources)            as a share of the node
    backlog   (1,)                          waiting jobs that are not visible
    """

    def __init__(
        self,
        cluster: str | Path = _EXAMPLE / "cluster.yaml",
        workload: str | Path = _EXAMPLE / "jobs.jsonl",
        config: str | Path | None = None,
        jobs: int | None = None,
        visible: int = 8,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(render_mode)
        self._scenario = Scenario(_read(cluster), _read(workload), _read(config))
        self.jobs = self._scenario.jobs if jobs is None else jobs
        if not 1 <= self.jobs <= self._scenario.jobs:
            raise ValueError(f"jobs must be from 1 to {self._scenario.jobs}, not {jobs}")
        if not 1 <= visible <= _MOST_VISIBLE:
            raise ValueError(f"visible must be from 1 to {_MOST_VISIBLE}, not {visible}")
        self.visible, self.shapes = visible, self._scenario.most_shapes
        self.nodes, self.resources = self._scenario.nodes, self._scenario.resources
        self.wait_action = visible * self.shapes
        self.action_space = spaces.Discrete(self.wait_action + 1)
        self._boxes = {
            "demand": spaces.Box(0, 1, (visible, self.shapes, len(self.resources))),
            "duration": spaces.Box(0, _MOST_HOURS, (visible, self.shapes)),
            "fits": spaces.Box(0, 1, (visible, self.shapes)),
            "waited": spaces.Box(0, _MOST_HOURS, (visible,)),
            "free": spaces.Box(0, 1, (len(self.nodes), len(self.resources))),
            "backlog": spaces.Box(0, self.jobs, (1,)),
        }
        self.observation_space = spaces.Dict(dict(self._boxes))
        self._episode = Episode(self._scenario, 0, self.jobs, visible)
        self._charged = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, Info]:
        super().reset(seed=seed)
        first = int(self.np_random.integers(self._scenario.jobs - self.jobs + 1))
        self._episode = Episode(self._scenario, first, self.jobs, self.visible)
        self._charged = 0.0
        return self._look()

    def step(self, action: int | np.integer[Any]) -> tuple[Arrays, float, bool, bool, Info]:
        chosen, episode = self._checked(action), self._episode
        if chosen != self.wait_action and self.action_masks()[chosen]:
            episode.start(*divmod(chosen, self.shapes))
        else:
            episode.wait()
        before, self._charged = self._charged, episode.slowdown
        observation, info = self._look()
        return observation, before - self._charged, episode.finished, episode.stalled, info

    def _observe(self) -> Arrays:
        seen = {name: np.zeros(box.shape, np.float32) for name, box in self._boxes.items()}
        for job, candidate in enumerate(self._episode.candidates):
            seen["waited"][job] = min(candidate.waited / _HOUR, _MOST_HOURS)
            for shape, way in enumerate(candidate.shapes):
                seen["demand"][job, shape] = way.demand
                seen["duration"][job, shape] = way.duration / _HOUR
                seen["fits"][job, shape] = way.fits
        seen["free"][:] = self._episode.free
        seen["backlog"][0] = self._episode.backlog
        return seen

    def _info(self) -> Info:
        duration = np.full(self.wait_action + 1, np.inf)
        for job, candidate in enumerate(self._episode.candidates):
            for shape, way in enumerate(candidate.shapes):
                if way.fits:
                    duration[job * self.shapes + shape] = way.duration / _HOUR
        mask = np.isfinite(duration)
        delay = np.where(mask, 0, np.inf)
        mask[-1] = self._episode.expects_event or not mask.any()
        return {"action_mask": mask.astype(np.int8), "duration": duration, "delay": delay}

    def _scene(self) -> Scene:
        episode = self._episode
        # A large cluster is shown in runs of nodes, each named after its first.
        runs = np.array_split(np.arange(len(self.nodes)), min(len(self.nodes), _NODE_ROWS))
        free = np.array(episode.free)
        used = np.array([1 - free[run].mean(axis=0) for run in runs])
        cells = (np.arange(_BAR_CELLS) + 0.5) / _BAR_CELLS
        names = [self.nodes[run[0]] for run in runs]
        bars = [
            Panel(f"{name} in use", (cells < used[:, [i]]) * Ink.USED, [] if i else names)
            for i, name in enumerate(self.resources)
        ]

        shapes = np.zeros((self.visible, self.shapes), dtype=np.int64)
        labels = [""] * self.visible
        for job, candidate in enumerate(episode.candidates):
            labels[job] = candidate.name
            for shape, way in enumerate(candidate.shapes):
                shapes[job, shape] = Ink.READY if way.fits else Ink.WAITING
        title = (
            f"{episode.now / _HOUR:.1f} h, slowdown {episode.slowdown:.1f}, "
            f"backlog {episode.backlog}"
        )
        return Scene(title, [bars, [Panel("shapes: green fits, orange not", shapes, labels)]])


def _read(path: str | Path | None) -> tuple[str, bytes]:
    return ("", b"") if path is None else (str(path), Path(path).read_bytes())
