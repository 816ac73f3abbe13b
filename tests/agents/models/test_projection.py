import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV

from agents.core.samples import Samples
from agents.loading import _upgrade_state
from agents.models import Blend, HierarchicalLinear, projection, refitted
from agents.state import Stored
from tests.support.reward_models import (
    compute_test_error,
    create_problem,
    create_samples,
    fit_model,
)

DIM = 150
SLOPES = np.random.default_rng(5).normal(size=(3, DIM)) * (3 / DIM) ** 0.5


def compute_dense_rewards(features, arms):
    return np.vecdot(features, SLOPES[arms])


def compute_sparse_rewards(features, arms):
    return np.sin(3 * features[:, 7] + arms) + features[:, 90] * (arms - 1)


@pytest.mark.parametrize("sample_count", [8, 40])
def test_ridge_correction_equals_refit_without_each_sample(sample_count, monkeypatch):
    monkeypatch.setattr(projection, "_PENALTIES", np.array([[0.5]]))
    _, x, y = create_samples(lambda x, arm: x[:, 0], sample_count, dim=12)
    x -= x.mean(axis=0)
    ridge = Ridge(alpha=0.5 * np.square(x).sum() / sample_count)
    slopes, corrections = projection._fit_ridge(projection._decompose_matrix(x), y)
    np.testing.assert_allclose(slopes, ridge.fit(x, y).coef_)
    for row, mask in enumerate(~np.eye(sample_count, dtype=bool)):
        expected = x[row] @ ridge.fit(x[mask], y[mask]).coef_
        assert x[row] @ slopes + corrections[row] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reward_function", "max_ratio"), [(compute_dense_rewards, 1.5), (compute_sparse_rewards, 0.6)]
)
def test_wide_blend_is_close_to_or_better_than_full_ridge(reward_function, max_ratio):
    samples = create_samples(reward_function, 1500, DIM)
    blend = fit_model(Blend, samples)
    _, x, y = samples.take(samples.models == 0)
    queries = samples.features[samples.models > 0]
    ridge_errors = RidgeCV().fit(x, y).predict(queries) - reward_function(queries, 0)
    assert compute_test_error(blend, reward_function) < max_ratio * ridge_errors.std()
    assert blend.linear.posterior.theta.shape == (3, projection.DIRECTION_COUNT + 2)
    restored = Blend(blend.problem)
    restored.restore(blend.state())
    features = samples.features[:5]
    np.testing.assert_array_equal(restored.predict(features), blend.predict(features))


def test_projection_does_not_overfit_noise():
    model = fit_model(HierarchicalLinear, create_samples(lambda x, arm: 0, 300, DIM, noise_std=1))
    assert model.noise_std > 0.85


def test_identifier_columns_give_bounded_predictions():
    samples = Samples(np.zeros(30, np.int64), np.eye(30, DIM), np.sin(np.arange(30)))
    assert abs(fit_model(Blend, samples).predict(np.eye(DIM)).mean).max() < 2


def test_wide_model_keeps_evicted_samples_and_clone_inherits_shared_slopes(monkeypatch):
    monkeypatch.setattr(refitted, "MAX_SAMPLES", 200)
    samples = create_samples(lambda x, arm: 50 + x[:, 3], 4000, DIM)
    model = fit_model(HierarchicalLinear, samples)
    features = samples.features[:50]
    assert model.predict(features).std.mean() < 0.02
    for means, _ in (model.predict(features), model.clone_with_prior().predict(features)):
        np.testing.assert_allclose(means[:, 0], 50 + features[:, 3], atol=0.05)


def test_version_1_wide_blend_is_refitted_on_its_samples(monkeypatch):
    samples = create_samples(compute_sparse_rewards, 600, DIM)
    problem = create_problem(DIM, 3)
    with monkeypatch.context() as context:
        context.setattr(projection, "MAX_FEATURES", DIM)
        original = Blend(problem, seed=0)
        original.fit_batch(samples)
        error = compute_test_error(original, compute_sparse_rewards)
    arrays = {key: array for key, array in original.state().items() if "basis" not in key}
    blend = Blend(problem, seed=0)
    blend.restore(_upgrade_state(blend, Stored(arrays), {}))
    np.testing.assert_equal(blend.replay_buffer.get_samples(), samples)
    assert compute_test_error(blend, compute_sparse_rewards) < error
