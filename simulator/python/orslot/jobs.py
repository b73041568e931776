"""orslot/Jobs-v0, the classic small problem."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from orslot._core import JobsProblem
from orslot.base import Info, SchedulingEnv
from orslot.picture import Ink, Panel, Scene

Vector = NDArray[np.float32]
_BACKLOG_CELLS = 20


class JobsEnv(SchedulingEnv[Vector]):
    """`n` jobs of length 1 to `mt` share two resources of capacity `mr` each.

    Action `a` places the visible job of length `a + 1`. The observation is an array of shape
    (1 + mt, 2, mt, mr), flattened, and then the backlog of each length. Its axes are: the
    occupancy and then each visible job; the resource; time from the previous start; units.
    """

    def __init__(
        self,
        n: int = 10,
        mt: int = 3,
        mr: int = 4,
        invalid_reward: float = -100.0,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(render_mode)
        self._problem = JobsProblem(n, mt, mr, 0)
        self.n, self.mt, self.mr = n, mt, mr
        self.invalid_reward = float(invalid_reward)
        self._lengths = range(1, mt + 1)
        high = np.array([1] * ((1 + mt) * 2 * mt * mr) + [n] * mt, dtype=np.float32)
        self.observation_space = spaces.Box(np.zeros_like(high), high)
        self.action_space = spaces.Discrete(mt)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, Info]:
        super().reset(seed=seed)
        self._problem = JobsProblem(self.n, self.mt, self.mr, int(self.np_random.integers(2**63)))
        return self._look()

    def step(self, action: int | np.integer[Any]) -> tuple[Vector, float, bool, bool, Info]:
        length = self._checked(action) + 1
        if self._problem.visible(length) is None:
            reward, over = self.invalid_reward, True
        else:
            self._problem.place(length)
            over = self._problem.done
            reward = -self._problem.slowdown if over else 0.0
        observation, info = self._look()
        return observation, reward, over, False, info

    def _matrices(self) -> NDArray[np.bool_]:
        amounts = np.zeros((1 + self.mt, self.mt, 2), dtype=np.int64)
        amounts[0] = self._problem.occupancy
        for length in self._lengths:
            amounts[length, :length] = self._problem.visible(length) or 0
        return np.arange(self.mr) < amounts.transpose(0, 2, 1)[..., np.newaxis]

    def _observe(self) -> Vector:
        backlog = [self._problem.backlog(length) for length in self._lengths]
        return np.concatenate([self._matrices().ravel(), backlog]).astype(np.float32)

    def _info(self) -> Info:
        problem = self._problem
        mask = np.array([problem.visible(length) is not None for length in self._lengths])
        starts = [
            problem.earliest_start(length) if there else np.inf
            for length, there in zip(self._lengths, mask, strict=True)
        ]
        return {
            "action_mask": mask.astype(np.int8),
            "duration": np.where(mask, self._lengths, np.inf),
            "delay": np.array(starts, dtype=np.float64) - problem.previous_start,
        }

    def _scene(self) -> Scene:
        problem, matrices = self._problem, self._matrices()
        times = [f"t+{time}" for time in range(self.mt)]
        rows = [
            [Panel(f"resource {resource + 1}", matrices[0, resource] * Ink.USED, times)]
            + [Panel(f"length {n}", matrices[n, resource] * Ink.READY) for n in self._lengths]
            for resource in range(2)
        ]
        counts = np.array([problem.backlog(length) for length in self._lengths])
        backlog = np.arange(min(self.n, _BACKLOG_CELLS)) < counts[:, np.newaxis]
        labels = [f"length {n}" for n in self._lengths]
        rows.append([Panel("backlog", backlog * Ink.WAITING, labels)])
        return Scene(f"t = {problem.previous_start}, slowdown so far {problem.slowdown:.2f}", rows)
