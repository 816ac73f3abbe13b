import numpy as np
import pytest
from sklearn.linear_model import Ridge

from agents.core.samples import Samples
from agents.models import LinearModel, TransferModel
from agents.models.selection_bias import estimate_selection_bias
from tests.support.reward_models import create_problem

ARM_COUNT = 4
DIM = 30
THETA = np.random.default_rng(0).normal(size=(ARM_COUNT, DIM)) / DIM**0.5


def create_samples(count, seed, transform=lambda means: means):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(count, DIM))
    arms = rng.integers(ARM_COUNT, size=count)
    means = transform(features @ THETA.T)[range(count), arms]
    return Samples(arms, features, means + rng.normal(0, 0.2, count))


def compute_error(base_model, offline_samples):
    model = TransferModel(create_problem(DIM, ARM_COUNT), seed=0, base_model=base_model)
    model.learn_offline(offline_samples)
    for chunk in create_samples(80, 2).iterate_chunks(10):
        model.learn(chunk)
    features = create_samples(200, 3).features
    return np.sqrt(np.square(model.predict(features).mean - features @ THETA.T).mean())


@pytest.mark.parametrize("base_model", ["HierarchicalLinear", "LinearModel", Ridge()])
@pytest.mark.parametrize(
    "transform",
    [
        lambda means: means,
        lambda means: 2 * means + 1,
        lambda means: 100 * means,
        lambda means: means + np.arange(ARM_COUNT),
        lambda means: np.roll(means, 1, axis=1),
    ],
    ids=["clean", "affine", "other units", "per-arm offsets", "swapped arms"],
)
def test_partly_right_log_halves_the_error_of_any_base_model(base_model, transform):
    cold_error = compute_error(base_model, create_samples(0, 1))
    assert compute_error(base_model, create_samples(2000, 1, transform)) < 0.5 * cold_error


def test_selection_bias_is_plain_minus_weighted_mean_residual():
    model = LinearModel(create_problem(1, 2))  # Without samples it predicts 0.
    rewards = np.tile([1.0, 1, 1, 0, 2, 2], 100)
    samples = Samples(np.tile([0, 0, 0, 0, 1, 1], 100), np.zeros((600, 1)), rewards)
    propensities = np.tile([0.75, 0.75, 0.75, 0.25, 0.5, 0.5], 100)
    np.testing.assert_allclose(
        estimate_selection_bias(model, samples, propensities), [0.25, 0], atol=1e-12
    )
    assert not estimate_selection_bias(model, samples.take(slice(6)), propensities[:6]).any()
