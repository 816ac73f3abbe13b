import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from agents import LinTS, LinUCB, NeuralLinearAR, Uniform
from tests.support.comparisons import run_comparison


def test_agent_receives_horizon_and_projected_action():
    actual = {}

    class OutOfBoundsAgent:
        def __init__(self, observation_space, action_space, offline_dataset, seed, horizon):
            actual["horizon"] = horizon

        def act(self, observation):
            return np.full(10, 5.0)

        def update(self, observation, action, reward):
            actual["norm"] = np.linalg.norm(action)

    run_comparison({"a": OutOfBoundsAgent}, "BiasedLinear-v0", trials=1)
    assert actual == pytest.approx({"horizon": 60, "norm": 1})


@pytest.mark.parametrize("has_update_batch", [False, True])
def test_delayed_rewards_arrive_in_complete_ordered_batches(has_update_batch):
    observations = []
    samples = []
    sample_counts = []
    batch_sizes = []

    class RecordingAgent:
        def __init__(self, *args, seed):
            pass

        def act(self, observation):
            observations.append(observation)
            sample_counts.append(len(samples))
            return len(observations) % 4

        def update(self, *sample):
            samples.append(sample)

    class BatchRecordingAgent(RecordingAgent):
        def update_batch(self, *columns):
            batch_sizes.append(len(columns[0]))
            samples.extend(zip(*columns, strict=True))

    agent_class = BatchRecordingAgent if has_update_batch else RecordingAgent
    results = run_comparison({"a": agent_class}, trials=1, feedback_every=25)
    assert sample_counts == [0] * 25 + [25] * 25 + [50] * 10
    assert batch_sizes == [25, 25] * has_update_batch
    update_observations, actions, rewards = zip(*samples, strict=True)
    np.testing.assert_array_equal(update_observations, observations[:50])
    assert list(actions) == [step % 4 for step in range(1, 51)]
    np.testing.assert_allclose(results.reward["a"][0, :50], np.cumsum(rewards))
    assert results.summary("reward").loc["a", "mean"] == results.reward["a"][0, -1]


@pytest.mark.parametrize("feedback_every", [1, 10])
def test_agent_under_wrappers_is_updated_in_the_outer_units(feedback_every):
    def create_wrapped_env(**kwargs):
        env = gym.make("QuadrantShift-v0", **kwargs)
        env = gym.wrappers.TransformAction(env, lambda arm: (arm + 1) % 4, env.action_space)
        return gym.wrappers.TransformReward(env, lambda reward: 8 * reward)

    class InvertingAgent:
        """Inverts the wrappers, so that the inner agent acts as on the unwrapped environment."""

        def __init__(self, observation_space, action_space, dataset, seed):
            actions = (dataset.actions + 1) % 4
            dataset = replace(dataset, actions=actions, rewards=dataset.rewards / 8)
            self.agent = LinTS(observation_space, action_space, dataset, seed=seed)

        def act(self, observation):
            return (self.agent.act(observation) - 1) % 4

        def update(self, observation, action, reward):
            self.agent.update(observation, (action + 1) % 4, reward / 8)

    expected = run_comparison({"a": LinTS}, feedback_every=feedback_every)
    actual = run_comparison(
        {"a": InvertingAgent}, create_wrapped_env, feedback_every=feedback_every
    )
    np.testing.assert_array_equal(actual.regret["a"], expected.regret["a"])
    np.testing.assert_allclose(actual.reward["a"], 8 * expected.reward["a"])


def test_unsupported_problem_is_reported_as_not_applicable():
    results = run_comparison({"ucb": LinUCB, "neural": NeuralLinearAR}, "BiasedLinear-v0")
    assert results.summary()["note"].tolist() == ["", "not applicable"]
    assert results.failures.empty
    assert list(results.regret) == ["ucb"]


def test_failed_trial_is_reported_and_makes_averages_nan(tmp_path):
    failing_seed = int(run_comparison().trials["agent_seed"][2])

    class FailingAgent(Uniform):
        def __init__(self, *args, seed):
            super().__init__(*args, seed=seed)
            self.remaining_steps = 7 if seed == failing_seed else np.inf

        def act(self, observation):
            self.remaining_steps -= 1
            return super().act(observation) if self.remaining_steps else 1 / 0

    with pytest.warns(RuntimeWarning, match=f"bad failed at step 7 of trial 2 .*{failing_seed}"):
        results = run_comparison({"bad": FailingAgent, "ucb": LinUCB})
    assert results.failures[["agent", "trial", "step"]].values.tolist() == [["bad", 2, 7]]
    assert np.isnan(results.regret["bad"]).all(axis=1).tolist() == [False, False, True, False]
    assert results.summary()["mean"].isna().tolist() == [True, False]
    assert np.isnan(results.paired("bad", "ucb").mean)
    assert "ZeroDivisionError" in (results.save(tmp_path) / "failures.csv").read_text()


def test_system_exit_does_not_end_the_calling_program(tmp_path, monkeypatch):
    with pytest.warns(RuntimeWarning, match="in the set-up of trial 0.*SystemExit"):
        run_comparison({"a": lambda *args, seed: sys.exit()})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "script.py").write_text("import sys; sys.exit()")
    with pytest.raises(ValueError, match=r"script:Agent.*SystemExit"):
        run_comparison({"a": "script:Agent"})
