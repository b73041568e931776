"""Simple agents for either environment, to measure a learner against."""

from collections.abc import Callable, Iterable
from typing import Any

import gymnasium
import numpy as np

from orslot.base import Info

Agent = Callable[[Any, Info], int]  # From an observation and its info to an action.


class RandomAgent:
    """Any action that is not masked."""

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)

    def __call__(self, observation: object, info: Info) -> int:
        return int(self._random.choice(np.flatnonzero(info["action_mask"])))


def shortest_first(observation: object, info: Info) -> int:
    """The job, and shape, that is declared to run the shortest."""
    return _least(info, "duration")


def greedy(observation: object, info: Info) -> int:
    """What can start soonest. Ties go to the shortest job in Jobs-v0, and in Cluster-v0 to the
    oldest job in its earliest listed shape."""
    return _least(info, "delay")


def evaluate(env: gymnasium.Env[Any, Any], agent: Agent, seeds: Iterable[int]) -> float:
    """The mean return of one episode for each seed."""
    returns = []
    for seed in seeds:
        observation, info = env.reset(seed=seed)
        total, over = 0.0, False
        while not over:
            observation, reward, terminated, truncated, info = env.step(agent(observation, info))
            total += float(reward)
            over = terminated or truncated
        returns.append(total)
    return float(np.mean(returns))


def _least(info: Info, key: str) -> int:
    allowed = np.flatnonzero(info["action_mask"])
    return int(allowed[np.argmin(info[key][allowed])])
