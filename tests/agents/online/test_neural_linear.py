import copy

import numpy as np
import pytest
import torch
from torch import nn

from agents import FullStart, NeuralLinear
from tests.support.factories import create_agent, create_env, run_steps


def test_custom_network_is_copied_and_uses_only_the_agent_seed():
    body = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.2))
    initial_weights = copy.deepcopy(body.state_dict())
    global_rng_state = torch.get_rng_state()
    env = create_env("context")
    hyperparameters = {"network": body, "train_steps": 5, "retrain_interval": 10}
    first, second = (create_agent(NeuralLinear, env, **hyperparameters) for _ in range(2))
    np.testing.assert_array_equal(run_steps(env, first, 25)[0], run_steps(env, second, 25)[0])
    restored = NeuralLinear(env.observation_space, env.action_space, **hyperparameters)
    restored.restore(first.state())
    run_steps(env, first, 25)
    run_steps(env, restored, 25)
    np.testing.assert_equal(restored.state(), first.state())
    torch.testing.assert_close(body.state_dict(), initial_weights)
    assert torch.equal(torch.get_rng_state(), global_rng_state)


def test_heads_match_the_closed_form_posterior_on_current_embeddings():
    env = create_env("context")
    agent = create_agent(NeuralLinear, env)
    run_steps(env, agent, 70)
    buffer = agent.buffer
    for arm in range(4):
        indices = np.flatnonzero(buffer.models[: buffer.size] == arm)
        z = agent.network.embed_inputs(buffer.features[indices])
        y = buffer.rewards[indices]
        expected = np.linalg.solve(z.T @ z + 0.25 * np.eye(50), z.T @ y)
        np.testing.assert_allclose(agent.heads.theta[arm], expected, atol=1e-5)
        assert agent.heads.counts[arm] == len(indices)


def test_network_retrains_once_per_interval():
    env = create_env("context", n_offline=0)
    agent = create_agent(NeuralLinear, env)
    run_steps(env, agent, 149)
    assert agent.network.step_count == 200


def test_large_offline_dataset_gets_one_epoch_and_a_longer_retrain_interval():
    learner = create_agent(FullStart, create_env("context", n_offline=12_800)).learner
    assert (learner.network.step_count, learner.retrain_at) == (200, 12_800 + 128)
    assert (
        len(np.unique(learner.buffer.sample_minibatches(200, 64, np.random.default_rng(0))))
        == 12_800
    )


@pytest.mark.parametrize(
    "invalid_kwargs",
    [
        {"hidden_sizes": []},
        {"hidden_sizes": 50},
        {"hidden_sizes": [50, 0]},
        {"hidden_sizes": [4], "network": nn.Identity()},
        {"learning_rate": 0},
        {"retrain_interval": 0},
        {"batch_size": 1.5},
        {"regularization": 0},
        {"a0": np.nan},
        {"device": "unknown"},
        {"network": nn.Linear(7, 4)},
        {"network": "mlp"},
    ],
)
def test_invalid_hyperparameter_error_names_the_parameter(invalid_kwargs):
    with pytest.raises((TypeError, ValueError), match=next(iter(invalid_kwargs))):
        create_agent(NeuralLinear, create_env("context"), **invalid_kwargs)
