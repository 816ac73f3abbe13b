"""Agents that do not derive from `agents.Agent`."""

import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import bandit_gym
from bandit_gym.cli import main
from tests.support.factories import create_env


class RandomAgent:
    def __init__(self, observation_space, action_space, dataset, seed):
        self.rng = np.random.default_rng(seed)

    def act(self, obs):
        return self.rng.integers(4)

    def update(self, obs, action, reward):
        pass


def create_variant(**methods):
    return type("Variant", (RandomAgent,), methods)


def mutate_observation(self, obs):
    obs[0] = 9
    return 0


def test_check_agent_accepts_valid_agents():
    assert bandit_gym.check_agent(RandomAgent) is None
    assert bandit_gym.check_agent("AdaptiveTransfer", "BiasedLinear-v0") is None


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (lambda observation_space, action_space: None, "must be callable with"),
        (create_variant(update=None), "no update method"),
        (create_variant(act=lambda self, obs: 0.5), "returned 0.5, which is no action"),
        (
            create_variant(update=lambda self, reward: None),
            r"update\(obs, action, reward\) raised TypeError",
        ),
        (create_variant(act=lambda self, obs: np.random.randint(4)), "global random stream"),  # noqa: NPY002
        (create_variant(act=lambda self, obs: np.random.default_rng().integers(4)), "same seed"),
        (create_variant(act=mutate_observation), "in place"),
        (
            lambda o, a, dataset, seed: RandomAgent(o, a, dataset.rewards.max(), seed),
            "with an empty log",
        ),
    ],
)
def test_check_agent_names_each_violation(agent, message):
    with pytest.raises(AssertionError, match=message):
        bandit_gym.check_agent(agent)


def test_agent_from_working_directory_runs_in_both_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_agents.py").write_text(
        "class FixedArmAgent:\n"
        "    def __init__(self, *args, seed, arm=0): self.arm = arm\n"
        "    def act(self, obs): return self.arm\n"
        "    def update(self, obs, action, reward): pass\n"
    )
    for arguments in (
        ["run", "--env", "BiasedArms-v0"],
        ["leaderboard", "--no-zoo", "--family", "arms"],
    ):
        arguments += ["--trials", "2", "--jobs", "2", "--agent", "my_agents:FixedArmAgent"]
        assert CliRunner().invoke(main, arguments).exit_code == 0
        failing = CliRunner().invoke(
            main, [*arguments, "--agent", "my_agents:FixedArmAgent(arm=99)"]
        )
        assert failing.exit_code == 1
        assert "failed at step 1 of trial 0" in failing.output
    assert len(list(Path("results").glob("*/report.md"))) == 4


@pytest.mark.statistical
def test_sb3_learns_from_environment_id():
    model = PPO("MlpPolicy", "QuadrantShift-v0", gamma=0, n_steps=128, learning_rate=3e-3, seed=0)
    model.learn(2000)
    env = create_env("context", reward="cubic", online_quadrant=4)
    obs = env.reset(seed=0)[0]
    for _ in range(1000):
        obs, _, _, _, info = env.step(model.predict(obs, deterministic=True)[0])
    reward_table = env.draw_rounds(np.random.default_rng(0), 1000).payoffs
    assert info["cumulative_regret"] < 0.5 * np.sum(
        reward_table.max(axis=1) - reward_table.mean(axis=1)
    )
    assert make_vec_env("BiasedLinear-v0", 2).reset().shape == (2, 1)


@pytest.mark.parametrize("trust", [None, "high"])
def test_unrelated_trust_attribute_is_ignored(trust):
    results = bandit_gym.compare(
        "QuadrantShift-v0", {"a": create_variant(trust=trust)}, 1, jobs=1, progress=False
    )
    assert results.trust("a").empty
