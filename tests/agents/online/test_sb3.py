"""The Stable-Baselines3 adapter."""

from functools import partial

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import bandit_gym
from agents import SB3Agent
from bandit_gym import NotApplicableError
from tests.support.factories import create_agent, create_env, run_steps


@pytest.mark.parametrize(
    ("algorithm", "problem_type"),
    [("DQN", "context"), ("PPO", "context"), ("SAC", "ball"), (PPO, "ball")],
)
@pytest.mark.statistical
def test_sb3_agent_has_lower_regret_than_uniform(algorithm, problem_type):
    env_id, kwargs = (
        ("BiasedLinear-v0", {"dim": 3}) if problem_type == "ball" else ("QuadrantShift-v0", {})
    )
    agents = {"sb3": partial(SB3Agent, algorithm=algorithm), "uniform": "Uniform"}
    results = bandit_gym.compare(
        env_id, agents, 1, 0, kwargs | {"horizon": 1000}, 1, progress=False
    )
    final_regret = {
        label: regret[0, -1] - regret[0, -200] for label, regret in results.regret.items()
    }
    assert final_regret["sb3"] < 0.6 * final_regret["uniform"]


def test_sb3_agent_fills_replay_buffer_and_preserves_global_rngs():
    env = create_env("context")
    torch_state = torch.get_rng_state()
    numpy_state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = create_agent(SB3Agent, env, horizon=40)
    second = create_agent(SB3Agent, env, horizon=40)
    buffer = first.model.replay_buffer
    dataset = env.offline_dataset
    np.testing.assert_allclose(buffer.rewards[: buffer.pos, 0], dataset.rewards, 1e-6)
    np.testing.assert_array_equal(run_steps(env, first, 40)[0], run_steps(env, second, 40)[0])
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_array_equal(np.random.get_state()[1], numpy_state)  # noqa: NPY002
    with pytest.raises(NotApplicableError, match="PPO and DQN do"):
        create_agent(SB3Agent, env, algorithm="SAC")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"algorithm": "PPO", "n_steps": 8, "batch_size": 8}, 2),
        ({"algorithm": "PPO", "n_steps": 8, "batch_size": 8, "sde_sample_freq": 3}, 6),
        ({"algorithm": "SAC", "train_freq": 4, "batch_size": 8}, 4),
    ],
)
def test_sb3_agent_resamples_state_dependent_noise_like_sb3(settings, expected):
    env = create_env("ball")
    actions = run_steps(env, create_agent(SB3Agent, env, use_sde=True, **settings), 16)[0]
    assert len(np.unique(actions, axis=0)) == expected  # The observation never changes.


def test_sb3_schedules_span_horizon():
    env = create_env("context")
    agent = create_agent(
        SB3Agent,
        env,
        horizon=20,
        learning_rate=lambda progress_remaining: progress_remaining,
        exploration_fraction=1,
    )
    run_steps(env, agent, 5)
    assert agent.model.policy.optimizer.param_groups[0]["lr"] == pytest.approx(0.75)
    assert agent.model.exploration_rate == pytest.approx(1 - 0.95 / 4)
