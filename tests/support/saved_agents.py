"""User-defined agents and helpers for tests of saving and loading."""

import numpy as np

import agents
from tests.support.factories import run_steps


class PositionalAgent(agents.LinUCB):
    def __init__(
        self, observations, actions, log=None, exploration_scale=1.0, *, seed=None, **kwargs
    ):
        super().__init__(
            observations, actions, log, seed=seed, alpha=exploration_scale / 10, **kwargs
        )


class RequiredDatasetAgent(agents.Agent):
    state_names = ("totals",)

    def __init__(self, observation_space, action_space, log, seed, noise_std=0.1):
        super().__init__(observation_space, action_space, log, seed=seed)
        self.totals = np.bincount(log.actions, log.rewards, action_space.n).astype(float)
        self.noise_scale = noise_std
        self.weights = np.random.default_rng(seed).normal(size=(4, 3))

    def _scores(self, obs, rng):
        return self.totals / 99 + self.weights @ obs + self.noise_scale * rng.normal(size=4)

    def _learn(self, obs, action, reward):
        self.totals[action] += reward


def save_and_load(agent, tmp_path, **own_code):
    """Save `agent` under `tmp_path`, and return the loaded copy."""
    agent.save(tmp_path / "agent")
    return agents.load(tmp_path / "agent", **own_code)


def assert_same_actions(env, first, second):
    """Assert that two agents select the same actions for 70 steps of `env`."""
    np.testing.assert_array_equal(run_steps(env, first, 70, 1)[0], run_steps(env, second, 70, 1)[0])
