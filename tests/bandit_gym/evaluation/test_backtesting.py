"""Tests of `backtest`, including a comparison with online runs."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import agents
from bandit_gym import OfflineDataset, backtest, compare
from tests.support.synthetic_logs import create_offer_table, read_offer_log

ENV_KWARGS = {
    "instance_seed": 1,
    "reward": "linear",
    "offline_quadrant": None,
    "online_quadrant": None,
}


class RecordingAgent:
    """An agent that always selects arm 0, and records the observations of its updates."""

    def __init__(self, observation_space, action_space, log, seed, instances=None):
        self.log = log
        self.batches = []
        if instances is not None:
            instances.append(self)

    def act(self, obs):
        return 0

    def update(self, obs, action, reward):
        self.batches.append([obs])

    def update_batch(self, observations, actions, rewards):
        self.batches.append(observations)


class CountingAgent(RecordingAgent):
    """An agent that selects the worst arm in its first 250 calls of `act`."""

    act_count = 0

    def act(self, obs):
        self.act_count += 1
        return 2 if self.act_count <= 250 else 0

    def update(self, obs, action, reward):
        pass


@pytest.mark.statistical
@pytest.mark.parametrize(("fraction", "feedback_every"), [(0.25, 1), (0.55, 1), (0.25, 150)])
def test_replay_interval_covers_online_mean_reward(fraction, feedback_every):
    env = gym.make("QuadrantShift-v0", **ENV_KWARGS, n_offline=1500, logged_arm_share=fraction)
    linucb = {"UCB": agents.LinUCB}
    result = backtest(env.offline_dataset, linucb, feedback_every=feedback_every)
    summary = result.summary().loc["UCB"]
    assert result.supported_steps == pytest.approx(1500 * env.offline_dataset.propensities.min())
    assert summary.steps == pytest.approx(result.supported_steps, rel=0.12)

    def run_online(factories):
        kwargs = ENV_KWARGS | {"n_offline": 0, "horizon": int(summary.steps)}
        options = {"jobs": 1, "progress": False, "feedback_every": feedback_every}
        runs = compare("QuadrantShift-v0", factories, 10, env_kwargs=kwargs, **options)
        return runs.trials["reward"].mean() / summary.steps

    assert summary.low < run_online(linucb) < summary.high
    assert run_online({"uniform": agents.Uniform}) < summary.low


def test_feedback_is_batched_and_disjoint_from_offline_dataset():
    instances = []
    agent = {"constant": partial(RecordingAgent, instances=instances)}
    result = backtest(
        read_offer_log(create_offer_table(900)), agent, feedback_every=50, n_offline=300, repeats=1
    )
    (spy,) = instances
    assert [len(batch) for batch in spy.batches] == [50] * (
        result.summary().steps["constant"] // 50
    )
    contexts = np.concatenate([spy.log.contexts, *spy.batches])
    assert len(np.unique(contexts, axis=0)) == len(contexts) > len(spy.log) == 300


def test_rejected_samples_do_not_change_agent_state():
    summary = (
        backtest(read_offer_log(create_offer_table()), {"counting": CountingAgent})
        .summary()
        .loc["counting"]
    )
    expected = (250 * 0.1 + (summary.steps - 250) * 0.4) / summary.steps
    assert summary.low < expected < summary.high < 0.33


def test_unsupported_arm_has_vacuous_interval():
    summary = (
        backtest(
            read_offer_log(create_offer_table(300), arms=["new"]), {"constant": RecordingAgent}
        )
        .summary()
        .loc["constant"]
    )
    assert (summary.low, summary.high, summary.steps, summary.can_tell) == (0, 1, 0, False)


def test_cost_log_yields_cost_estimates():
    log = read_offer_log(create_offer_table(), reward=None, cost="click")
    summary = backtest(log, {"constant": RecordingAgent, "UCB": "LinUCB"}, repeats=1).summary()
    assert 0 < summary.low["UCB"] < summary.high["UCB"] < summary.low["constant"] < 0.4


def test_importance_weights_correct_under_sampled_actions():
    # Arm 0 pays only in 2% of the contexts, where it is logged at a fifth of the threshold.
    is_rare = np.arange(50_000) < 1000
    propensities = np.where(is_rare, 0.1, 0.5)
    is_first = np.arange(50_000) % np.where(is_rare, 10, 2) == 0
    dataset = OfflineDataset(
        is_rare[:, None] * 1.0,
        1 - is_first,
        is_rare * is_first * 1.0,
        np.where(is_first, propensities, 1 - propensities),
    )
    summary = backtest(dataset, {"constant": RecordingAgent}, repeats=1).summary()
    assert summary.value["constant"] == pytest.approx(0.02, rel=0.05)
