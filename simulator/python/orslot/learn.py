"""Learns orslot/Jobs-v0 by REINFORCE, with NumPy alone: python -m orslot.learn"""

import argparse

import numpy as np
from numpy.typing import NDArray

from orslot.agents import Agent, RandomAgent, evaluate, greedy, shortest_first
from orslot.base import Info
from orslot.jobs import JobsEnv, Vector

ROLLOUTS = 8  # Of each problem. Their mean return is the baseline.
LEARNING_RATE = 0.02
TEST_SEEDS = range(500)  # Training takes the seeds after these.


class Policy:
    """A softmax over the unmasked actions, linear in the observation."""

    def __init__(self, env: JobsEnv) -> None:
        observation, _ = env.reset(seed=0)
        self.weights = np.zeros((env.mt, observation.size))

    def chances(self, observation: Vector, info: Info) -> NDArray[np.float64]:
        scores = np.where(info["action_mask"], self.weights @ observation, -np.inf)
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())

    def __call__(self, observation: Vector, info: Info) -> int:
        return int(self.chances(observation, info).argmax())


def roll_out(
    env: JobsEnv, policy: Policy, seed: int, random: np.random.Generator
) -> tuple[float, NDArray[np.float64]]:
    """Returns an episode's reward, and the gradient of the log of its chance."""
    observation, info = env.reset(seed=seed)
    gradient = np.zeros_like(policy.weights)
    while True:
        chances = policy.chances(observation, info)
        action = random.choice(env.mt, p=chances)
        gradient += np.outer((np.arange(env.mt) == action) - chances, observation)
        observation, reward, over, _, info = env.step(action)
        if over:
            return reward, gradient


def train(env: JobsEnv, problems: int, seed: int = 0) -> Policy:
    policy, random = Policy(env), np.random.default_rng(seed)
    for problem in range(TEST_SEEDS.stop, TEST_SEEDS.stop + problems):
        rewards, gradients = map(
            np.array,
            zip(*(roll_out(env, policy, problem, random) for _ in range(ROLLOUTS)), strict=True),
        )
        advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-9)
        policy.weights += LEARNING_RATE * np.tensordot(advantages, gradients, 1) / ROLLOUTS
    return policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1000, help="how many to train on")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    env = JobsEnv()
    print(f"Training on {arguments.problems} problems", flush=True)
    agents: dict[str, Agent] = {
        "random": RandomAgent(arguments.seed),
        "greedy": greedy,
        "shortest first": shortest_first,
        "learned": train(env, arguments.problems, arguments.seed),
    }
    print(f"Mean return on {len(TEST_SEEDS)} unseen problems")
    for name, agent in agents.items():
        print(f"  {name:<15}{evaluate(env, agent, TEST_SEEDS):8.2f}")


if __name__ == "__main__":
    main()
