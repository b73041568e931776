"""What the two environments have in common."""

from abc import ABC, abstractmethod
from typing import Any, TypeVar

import gymnasium
import numpy as np
from numpy.typing import NDArray

from orslot.picture import Scene, to_image, to_text

Observation = TypeVar("Observation")
Info = dict[str, Any]


class SchedulingEnv(gymnasium.Env[Observation, int | np.integer[Any]], ABC):
    """Each `info` has three arrays with an entry for each action.

    action_mask  1 if it can be taken
    duration     how long its job is declared to run
    delay        how long until its job would start

    The last two are infinite for an action that starts no job.
    """

    metadata = {"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None) -> None:
        modes = self.metadata["render_modes"]
        if render_mode is not None and render_mode not in modes:
            raise ValueError(f"render_mode must be one of {modes}, not {render_mode!r}")
        self.render_mode = render_mode

    def action_masks(self) -> NDArray[np.bool_]:
        """The mask, under the name that maskable learners look for."""
        return np.asarray(self._info()["action_mask"], dtype=np.bool_)

    def render(self) -> Any:
        if self.render_mode == "human":
            print(to_text(self._scene()))
        elif self.render_mode == "ansi":
            return to_text(self._scene())
        elif self.render_mode == "rgb_array":
            return to_image(self._scene())
        return None

    def _look(self) -> tuple[Observation, Info]:
        if self.render_mode == "human":
            self.render()
        return self._observe(), self._info()

    def _checked(self, action: int | np.integer[Any]) -> int:
        if not self.action_space.contains(action):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        return int(action)

    @abstractmethod
    def _observe(self) -> Observation: ...

    @abstractmethod
    def _info(self) -> Info: ...

    @abstractmethod
    def _scene(self) -> Scene: ...
