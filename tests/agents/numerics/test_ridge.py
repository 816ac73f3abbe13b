import numpy as np
import pytest
from numpy.testing import assert_allclose

from agents.numerics.ridge import Ridge
from tests.support.ridge_oracle import fit_random_samples


@pytest.mark.parametrize(("sample_count", "dim"), [(1, 1), (3, 7), (200, 20)])
def test_online_updates_match_the_closed_form_solution(sample_count, dim):
    rng = np.random.default_rng(dim)
    ridge = Ridge(1, dim, 0.25)
    expected = fit_random_samples(ridge, rng, sample_count)
    assert_allclose(ridge.theta[0], expected.theta, atol=1e-12)
    assert_allclose(ridge.compute_covariances()[0], expected.covariance, atol=1e-12)
    assert ridge.losses[0] == pytest.approx(expected.loss)
    arms = rng.standard_normal((5, dim))
    expected_means = arms @ expected.theta
    expected_stds = np.sqrt(np.diag(arms @ expected.covariance @ arms.T))
    assert_allclose(ridge.predict(arms), [expected_means, expected_stds])
    assert_allclose(ridge.compute_upper_bounds(arms, 2.0), expected_means + 2 * expected_stds)


def test_posterior_stays_accurate_and_positive_definite_on_ill_conditioned_features():
    rng = np.random.default_rng(0)
    sample_count = 1_000_000
    signal = rng.standard_normal(sample_count)
    collinear = signal + 1e-7 * rng.standard_normal(sample_count)
    scaled = rng.standard_normal((sample_count, 2)) * [1e7, 1e-5]
    x = np.column_stack([signal, collinear, np.ones((sample_count, 2)), scaled])
    y = signal + 1e-7 * scaled[:, 0] + rng.standard_normal(sample_count)
    ridge = Ridge(1, 6, 0.01)
    ridge.add_samples(np.zeros(sample_count, int), x, y)

    assert (ridge.covariance_cholesky[0].diagonal() > 0).all()
    q, r = np.linalg.qr(np.vstack([x, 0.1 * np.eye(6)]))
    means, stds = ridge.predict(x[:50])
    assert_allclose(means, q[:50] @ (q[:sample_count].T @ y), atol=1e-7)
    assert_allclose(stds, np.linalg.norm(np.linalg.solve(r.T, x[:50].T), axis=0), 1e-6)


def test_sampled_scores_have_the_posterior_mean_and_covariance():
    rng = np.random.default_rng(1)
    ridge = Ridge(1, 4, 0.25)
    expected = fit_random_samples(ridge, rng)
    draws = np.array([ridge.sample_scores(np.eye(4), 2.0, rng) for _ in range(8000)])
    assert_allclose(draws.mean(axis=0), expected.theta, atol=0.02)
    assert_allclose(np.cov(draws.T), 4 * expected.covariance, atol=0.012)
