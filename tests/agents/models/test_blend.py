import copy

import numpy as np
import pytest

from agents.core.samples import Samples
from agents.models import Blend
from agents.models.blend import compute_stacking_weights
from agents.models.refitted import REFIT_GROWTH_FRACTION
from tests.support.reward_models import (
    compute_linear_rewards,
    compute_test_error,
    create_samples,
    fit_model,
)


def test_interpolator_lets_blend_memorize_random_labels():
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (500, 4))
    labels = rng.random(500) < 0.5
    indices = rng.integers(500, size=3000)
    blend = fit_model(Blend, Samples(indices % 2, features[indices], 1.0 * labels[indices]))
    means = blend.predict(features).mean[range(500), np.arange(500) % 2]
    assert blend.weights[3] > 0.2
    assert np.mean((means > 0.5) == labels) > 0.98


def test_stacking_weights_converge_to_least_squares_on_simplex():
    actual = compute_stacking_weights(np.diag([1.0, 2, 2, 2]), 1e5, [1, 2, 0, 0])
    np.testing.assert_allclose(actual, [0.4, 0.2, 0.2, 0.2], atol=0.01)


@pytest.mark.parametrize(
    ("expected_index", "n_arms", "reward_function"),
    [
        (0, 30, lambda x, arm: x[:, 0] / 20 + x[:, 1] / 10 + arm / 1000),
        (1, 3, lambda x, arm: np.sin(3 * x[:, 0] + 3 * x[:, 1] + arm)),
        (2, 3, lambda x, arm: 1.0 * ((x[:, 0] > 0.2) & (x[:, 1] < arm / 2))),
    ],
    ids=["linear", "smooth", "piecewise constant"],
)
def test_well_specified_base_model_gets_largest_weight(expected_index, n_arms, reward_function):
    blend = fit_model(Blend, create_samples(reward_function, 2000, n_arms=n_arms))
    lowest_error = min(compute_test_error(part, reward_function) for part in blend.parts)
    assert blend.weights.argmax() == expected_index
    assert compute_test_error(blend, reward_function) < 1.15 * lowest_error


def test_inactive_base_models_are_scored_like_active_ones():
    blend = fit_model(Blend, create_samples(compute_linear_rewards, 300))

    def create_samples_until_refit(seed):
        count = blend.next_refit_count - blend.sample_count
        return create_samples(compute_linear_rewards, count, seed=seed)

    blend.learn(create_samples_until_refit(seed=1))
    assert 0 in blend.weights
    samples = create_samples_until_refit(seed=2)
    predictions = np.empty((4, 2, len(samples.rewards)))
    for part, out in zip(copy.deepcopy(blend.parts), predictions, strict=True):
        part.predict_and_update(samples, out)
    errors = predictions[:, 0] - samples.rewards
    expected = (blend.errors + errors @ errors.T) / (1 + REFIT_GROWTH_FRACTION)
    blend.learn(samples)
    np.testing.assert_allclose(blend.errors, expected)
