"""Confidence radii: the terms of the Hybrid LinUCB paper's Lemma 1, and a tighter noise term."""

import math

import numpy as np

from .ridge import Ridge


def compute_noise_radius(
    n: int, dim: int, feature_bound: float, regularization: float, delta: float, noise_std: float
) -> float:
    """Return σ√(2 ln(1/δ) + d ln(1 + nL²/(dλ))), the noise term for `n` samples (Appendix B.1)."""
    information_gain = dim * math.log1p(n * feature_bound**2 / (dim * regularization))
    return noise_std * math.sqrt(2 * math.log(1 / delta) + information_gain)


def compute_ridge_radius(regularization: float, parameter_bound: float) -> float:
    """Return √λ·S, a bound on the shrinkage of the estimate toward 0."""
    return math.sqrt(regularization) * parameter_bound


def compute_bias_radius(offline_gram: np.ndarray, bias_bound: float) -> float:
    """Return √λ_max(V₀)·V. `offline_gram` is V₀, unregularized, of shape (n_models, dim, dim)."""
    return math.sqrt(np.linalg.eigvalsh(offline_gram).max()) * bias_bound


def compute_log_determinant_radius(ridge: Ridge, delta: float, noise_std: float) -> float:
    """Return σ√(2 ln(1/δ) + ln det(V/λ)), from Theorem 1 of Abbasi-Yadkori et al. (2011)."""
    prior_log_determinant = ridge.theta.size * math.log(ridge.regularization)
    information_gain = ridge.compute_log_determinants().sum() - prior_log_determinant
    return noise_std * math.sqrt(2 * math.log(1 / delta) + information_gain)
