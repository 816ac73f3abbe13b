import numpy as np
from scipy import stats

from agents.numerics.normal_inverse_gamma import UnknownNoiseRidge
from tests.support.ridge_oracle import fit_random_samples


def test_draws_follow_the_inverse_gamma_and_student_t_marginals():
    rng = np.random.default_rng(2)
    ridge = UnknownNoiseRidge(1, 4, 0.25, 6, 6)
    theta, covariance, loss = fit_random_samples(ridge, rng)
    a = 6 + 30 / 2
    b = 6 + loss / 2
    x = rng.standard_normal(4)
    noise_stds = [ridge.sample_noise_std(rng) for _ in range(4000)]
    scores = [ridge.sample_scores(x, noise_std, rng)[0] for noise_std in noise_stds]
    expected_scores = stats.t(2 * a, x @ theta, np.sqrt(b / a * x @ covariance @ x))
    assert stats.kstest(np.ravel(noise_stds) ** 2, stats.invgamma(a, scale=b).cdf).pvalue > 0.01
    assert stats.kstest(scores, expected_scores.cdf).pvalue > 0.01
