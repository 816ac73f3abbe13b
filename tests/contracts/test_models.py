"""The contract of every exported reward model, on context vectors and on arm features."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from sklearn.ensemble import ExtraTreesRegressor

import agents
from agents import models
from agents.core.samples import Samples
from bandit_gym.core import Estimates, OfflineDataset, Problem

N_ARMS = 3
DIM = 4
# A fast, scale-invariant regressor replaces the default one.
HYPERPARAMETERS = {"RegressorModel": {"regressor": ExtraTreesRegressor(3, min_samples_leaf=4)}}
MODEL_NAMES = [name for name in models.__all__ if name != "RewardModel"]


@pytest.fixture(params=MODEL_NAMES)
def create_model(request):
    return partial(getattr(models, request.param), seed=0, **HYPERPARAMETERS.get(request.param, {}))


@pytest.fixture(params=["context", "arm features"])
def problem(request):
    return create_problem(N_ARMS, request.param == "context")


def create_problem(n_arms, has_context):
    shape = (DIM,) if has_context else (n_arms, DIM)
    return Problem(spaces.Box(-1, 1, shape), spaces.Discrete(n_arms))


def create_observations(problem, count, seed=1):
    observations = np.random.default_rng(seed).uniform(-1, 1, (count, *problem.observation_shape))
    observations[..., -1] = 1
    return observations


def compute_expected_rewards(problem, observations):
    """Return rewards that are linear in the first feature, with per-arm slopes on contexts."""
    if problem.has_context:
        return observations[:, :1] * np.linspace(-1, 1, problem.n_arms)
    return observations[:, :, 0]


def create_samples(problem, count, seed=0):
    rng = np.random.default_rng(seed)
    observations = create_observations(problem, count, 100 + seed)
    actions = rng.integers(problem.n_arms, size=count)
    means = compute_expected_rewards(problem, observations)[np.arange(count), actions]
    rewards = means + rng.normal(0, 0.1, count)
    return Samples(*problem.played_rows(OfflineDataset(observations, actions, rewards)), rewards)


def train_model(model, samples):
    """Update `model` on a batch and then on the last ten `samples` one at a time; return it."""
    model.learn(samples.take(slice(-10)))
    for sample in samples.take(slice(-10, None)).iterate_chunks(1):
        model.learn(sample)
    return model


@pytest.mark.parametrize("sample_count", [0, 1, 60])
def test_predict_returns_finite_estimates_per_observation_and_arm(
    create_model, problem, sample_count
):
    model = create_model(problem)
    model.learn(create_samples(problem, sample_count))
    for count in (0, 1, 7):
        estimates = model.predict(create_observations(problem, count))
        assert isinstance(estimates, Estimates)
        assert estimates.mean.shape == estimates.std.shape == (count, N_ARMS)
        assert np.isfinite(estimates).all()
        assert (estimates.std > 0).all()


def test_predict_has_no_side_effects_and_is_independent_of_batch(create_model, problem):
    model = train_model(create_model(problem), create_samples(problem, 60))
    observations = create_observations(problem, 5)
    expected_state = model.state()
    expected = np.array(model.predict(observations))
    actual = np.concatenate([model.predict(row[None]) for row in observations], axis=1)
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    np.testing.assert_equal(model.state(), expected_state)
    np.testing.assert_array_equal(observations, create_observations(problem, 5))


def test_model_fits_signal_and_std_decreases_with_sample_count(create_model, problem):
    observations = create_observations(problem, 200)
    expected = compute_expected_rewards(problem, observations)
    early_model = train_model(create_model(problem), create_samples(problem, 20))
    late_model = train_model(create_model(problem), create_samples(problem, 600))
    means, stds = late_model.predict(observations)
    assert (means - expected).std() < 0.5 * expected.std()
    assert abs(means.mean()) < 0.1
    assert stds.mean() < early_model.predict(observations).std.mean()


def test_restored_model_continues_identically(create_model, problem):
    model = train_model(create_model(problem), create_samples(problem, 80))
    restored = create_model(problem, seed=5)
    restored.restore(model.state())
    observations = create_observations(problem, 5)
    for chunk in create_samples(problem, 60, seed=1).iterate_chunks(20):
        np.testing.assert_array_equal(restored.predict(observations), model.predict(observations))
        model.learn(chunk)
        restored.learn(chunk)
    np.testing.assert_array_equal(restored.predict(observations), model.predict(observations))


def test_add_arm_preserves_estimates_and_new_arm_is_learned(create_model, problem):
    model = train_model(create_model(problem), create_samples(problem, 300))
    new_problem = create_problem(N_ARMS + 1, problem.has_context)
    observations = create_observations(new_problem, 100)
    expected = model.predict(observations if problem.has_context else observations[:, :N_ARMS])
    model.add_arm(new_problem)
    means, stds = model.predict(observations)
    np.testing.assert_allclose(means[:, :N_ARMS], expected.mean, atol=0.15)
    assert (abs(means[:, -1]) < 1.5).all()
    assert (stds[:, -1] > 0).all()

    restored = create_model(new_problem)
    restored.restore(model.state())
    np.testing.assert_array_equal(restored.predict(observations), (means, stds))

    features = observations if problem.has_context else observations[:, -1]
    model_indices = np.full(100, new_problem.n_models - 1)
    for _ in range(3):
        model.learn(Samples(model_indices, features, 3 + features[:, 1] / 10))
    assert model.predict(observations).mean[:, -1].mean() > 1


@pytest.mark.parametrize(("scale", "offset"), [(1024, 0), (1 / 1024, 0), (1, 20)])
@pytest.mark.slow
def test_estimates_are_equivariant_to_reward_scale_and_offset(create_model, problem, scale, offset):
    samples = create_samples(problem, 150)
    observations = create_observations(problem, 50)
    if problem.has_context:  # An arm without samples exposes a prior that depends on the scale.
        samples = samples.take(samples.models > 0)
    expected = train_model(create_model(problem), samples).predict(observations)
    transformed = samples._replace(rewards=scale * samples.rewards + offset)
    means, stds = train_model(create_model(problem), transformed).predict(observations)
    # Rounding may change a tree's split, and so a few predictions.
    assert abs((means - offset) / scale - expected.mean).mean() < 0.02
    assert abs(stds / scale / expected.std - 1).mean() < 0.1


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.slow
def test_agent_accepts_model_by_name_or_class_and_saves_it(name, problem, tmp_path):
    observation = create_observations(problem, 1)[0]
    for model in (name, getattr(models, name)):
        agent = agents.SquareCB(problem.observation_space, problem.action_space, model=model)
        for reward in (0.0, 1.0, 0.5):
            agent.update(observation, agent.act(observation), reward)
        agent.save(tmp_path / "agent")
        loaded = agents.load(tmp_path / "agent")
        assert type(loaded.model).__name__ == name
        np.testing.assert_array_equal(loaded.estimates(observation), agent.estimates(observation))
