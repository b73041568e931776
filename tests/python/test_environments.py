"""The Gymnasium package, as CMake leaves it in the build folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import orslot
import pytest
from gymnasium.utils.env_checker import check_env
from orslot import learn
from orslot.agents import RandomAgent, evaluate, greedy, shortest_first

ROOT = Path(__file__).parents[2]
NAMES = ["orslot/Jobs-v0", "orslot/Cluster-v0"]
NODE = "{kind: Node, metadata: {name: n}, status: {allocatable: {cpu: 4, pods: 110}}}\n"


def job(name, arrival, *shapes):
    listed = [
        {"label": f"cpu{cores}", "resources": {"cpu": cores}, "duration": f"{hours}h"}
        for cores, hours in shapes
    ]
    return {"name": name, "arrival": f"{arrival}h", "or_slot": listed}


def cluster_env(folder, jobs, cluster=NODE, **options):
    (folder / "cluster.yaml").write_text(cluster)
    (folder / "jobs.jsonl").write_text("\n".join(map(json.dumps, jobs)))
    return orslot.ClusterEnv(folder / "cluster.yaml", folder / "jobs.jsonl", **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_passes_gymnasiums_checks(name):
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize(("name", "options"), [(NAMES[0], {}), (NAMES[1], {"jobs": 15})])
def test_the_seed_decides_the_episode(name, options):
    env = gymnasium.make(name, **options)
    returns = [evaluate(env, greedy, [seed]) for seed in (1, 2, 1)]
    assert returns[0] == returns[2] != returns[1]


@pytest.mark.parametrize("name", NAMES)
def test_frames_keep_their_size_and_show_each_step(name):
    env = gymnasium.make(name, render_mode="rgb_array")
    observation, info = env.reset(seed=1)
    frames = [env.render()]
    for _ in range(5):
        observation, *_, info = env.step(greedy(observation, info))
        frames.append(env.render())
    assert len({frame.shape for frame in frames}) == 1
    assert len({frame.tobytes() for frame in frames}) == len(frames)


@pytest.mark.parametrize("seed", range(20))
def test_jobs_agrees_with_a_plain_timetable(seed):
    n, mt, mr = 12, 4, 5
    env, agent = gymnasium.make(NAMES[0], n=n, mt=mt, mr=mr), RandomAgent(seed)
    observation, info = env.reset(seed=seed)
    used, start, slowdown = np.zeros((2, (n + 1) * mt)), 0, 0
    for placed in range(n):
        amounts = observation[:-mt].reshape(1 + mt, 2, mt, mr).sum(axis=3)
        assert (amounts[0] == used[:, start : start + mt]).all()
        assert observation[-mt:].sum() + info["action_mask"].sum() == n - placed
        length = agent(observation, info) + 1
        while (used[:, start : start + mt] + amounts[length] > mr).any():
            start += 1
        used[:, start : start + mt] += amounts[length]
        slowdown += (start + length) / length

        observation, reward, over, _, info = env.step(length - 1)

        assert over == (placed == n - 1)
        assert reward == pytest.approx(-slowdown if over else 0)


@pytest.mark.parametrize(("options", "penalty"), [({}, -100), ({"invalid_reward": -7}, -7)])
def test_a_length_with_no_job_ends_the_episode(options, penalty):
    env = gymnasium.make(NAMES[0], n=1, **options)
    _, info = env.reset(seed=0)
    assert env.step(int(info["action_mask"].argmin()))[1:3] == (penalty, True)


def test_cluster_rewards_add_up_to_minus_the_slowdown(tmp_path):
    jobs = [job("a", 0, (4, 1), (2, 3)), job("never", 0, (9, 1)), job("b", 1, (4, 2))]
    env = cluster_env(tmp_path, jobs, visible=1)
    observation, info = env.reset(seed=0)
    assert observation["demand"].tolist() == [[[1], [0.5]]]
    assert info["action_mask"].tolist() == [1, 1, 1]

    observation, first, over, _, info = env.step(1)  # b has no room until a ends, at 3 h.
    assert (first, over, observation["waited"][0]) == (-(3 / 1 + 2 / 2), False, 2)
    assert info["action_mask"].tolist() == [1, 0, 0]

    assert env.step(0)[1:4] == (-1, True, False)


def test_cluster_waits_for_a_balance(tmp_path):
    cluster = NODE + "---\n{kind: Allocation, metadata: {name: default}, spec: {rate: 1}}"
    observation, _ = cluster_env(tmp_path, [job("a", 0, (4, 1))], cluster).reset(seed=0)
    assert 4 <= observation["waited"][0] <= 8


def test_an_agent_that_only_waits_is_cut_off(tmp_path):
    env = cluster_env(tmp_path, [job("a", 0, (4, 1))])
    assert evaluate(env, lambda *_: env.wait_action, [0]) <= -365 * 24


def test_bad_input_is_named(tmp_path):
    with pytest.raises(orslot.InputError, match=r"jobs\.jsonl: line 2"):
        cluster_env(tmp_path, [job("a", 0, (1, 1)), {"name": "b"}])
    with pytest.raises(ValueError, match="mt must be from 1"):
        orslot.JobsEnv(mt=0)
    with pytest.raises(ValueError, match="not in Discrete"):
        orslot.JobsEnv().step(3)


def test_the_example_and_shortest_first_beat_random_on_unseen_seeds():
    env, seeds = orslot.JobsEnv(), learn.TEST_SEEDS[:100]
    to_beat = 0.9 * evaluate(env, RandomAgent(), seeds)
    assert evaluate(env, learn.train(env, problems=100), seeds) > to_beat
    assert evaluate(env, shortest_first, seeds) > to_beat


def test_pip_installs_a_package_that_stands_alone(tmp_path):
    source = shutil.copytree(ROOT / "simulator", tmp_path / "simulator")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--no-deps",
         "--target", tmp_path / "site", source],
        env=os.environ | {"ORSLOT_BUILD": str(ROOT / "build")}, check=True,
    )  # fmt: skip
    script = "import gymnasium; gymnasium.make('orslot:orslot/Cluster-v0').reset()"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "site", check=True)
