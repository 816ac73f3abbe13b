"""The action probabilities of Thompson sampling, by randomized quasi-Monte Carlo."""

from functools import lru_cache

import numpy as np

from .jit import jit_compile
from .ridge import Ridge

DRAW_COUNT = 1024


def estimate_thompson_probabilities(
    posterior: Ridge,
    features: np.ndarray,
    means: np.ndarray,
    stds: np.ndarray,
    masks: np.ndarray,
    rng: np.random.Generator,
    noise_stds: np.ndarray | float,
    intercept_loadings: np.ndarray | None = None,
) -> np.ndarray:
    """Estimate each arm's probability of the highest score, mean + σ·(xᵀWᵀz + loading·z₀).

    Args:
        posterior: The source of W.
        features: The batch, as passed to `posterior.predict_batch`.
        means: Shape (n_observations, n_arms).
        stds: ‖Wx‖, with the shape of `means`.
        masks: True for the available arms, with the shape of `means`.
        rng: Shifts the Sobol points, which makes the estimate unbiased.
        noise_stds: σ: a scalar, or draws of shape (n_models, DRAW_COUNT).
        intercept_loadings: Each score's coefficient on the normal z₀ that all arms share, with the
            shape of `means`.

    Returns:
        Probabilities with the shape of `means`.
    """
    n_arms = means.shape[1]
    loadings = np.zeros((*means.shape, 0))
    if intercept_loadings is not None:
        loadings = intercept_loadings[..., None]
    if len(posterior.theta) == 1:  # The arms share one draw of θ, and have no independent term.
        theta_loadings = features.reshape(*means.shape, -1) @ posterior.covariance_cholesky[0].T
        loadings = np.concatenate([theta_loadings, loadings], axis=2)
        shared_draws = noise_stds * _sample_normals(loadings.shape[2], rng)
        per_arm_draws = np.zeros((n_arms, DRAW_COUNT))
    else:
        normals = _sample_normals(n_arms + loadings.shape[2], rng)
        per_arm_draws = noise_stds * normals[:n_arms]
        shared_draws = normals[n_arms:] * np.mean(noise_stds)
    arrays = means, stds, per_arm_draws, loadings, shared_draws, masks
    return _compute_argmax_frequencies(*map(np.ascontiguousarray, arrays))


def estimate_argmax_probabilities(
    means: np.ndarray, stds: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    """Estimate each arm's probability of the highest of independent normal scores, by fixed points.

    All arrays have shape (n_observations, n_arms).
    """
    normals = _sample_normals(means.shape[1], np.random.default_rng(0))
    no_loadings = np.zeros((*means.shape, 0))
    arrays = means, stds, normals, no_loadings, normals[:0], masks
    return _compute_argmax_frequencies(*map(np.ascontiguousarray, arrays))


def _sample_normals(dim: int, rng: np.random.Generator) -> np.ndarray:
    """Return standard normals of shape (dim, DRAW_COUNT), from randomly shifted Sobol points."""
    from scipy.special import ndtri

    return ndtri(np.maximum((_generate_sobol_points(dim) + rng.random((dim, 1))) % 1, 1e-16))


@lru_cache(8)
def _generate_sobol_points(dim: int) -> np.ndarray:
    from scipy.stats import qmc

    return qmc.Sobol(dim, seed=0).random(DRAW_COUNT).T.copy()


@jit_compile
def _compute_argmax_frequencies(
    means: np.ndarray,
    stds: np.ndarray,
    per_arm_draws: np.ndarray,
    loadings: np.ndarray,
    shared_draws: np.ndarray,
    masks: np.ndarray,
) -> np.ndarray:
    """Return the fraction of draws in which each available arm has the highest score.

    An arm's scores are mean + std·per_arm_draws + loadings·shared_draws. Tied arms split a draw
    equally. The result has the shape of `means`.
    """
    frequencies = np.zeros(means.shape)
    scores = np.empty(per_arm_draws.shape)
    maxima = np.empty(DRAW_COUNT)
    tie_weights = np.empty(DRAW_COUNT)
    for row in range(len(means)):
        arms = np.flatnonzero(masks[row])
        maxima[:] = -np.inf
        tie_weights[:] = 0
        for arm in arms:
            arm_scores = scores[arm]
            mean = means[row, arm]
            std = stds[row, arm]
            normals = per_arm_draws[arm]
            for draw in range(DRAW_COUNT):
                arm_scores[draw] = mean + std * normals[draw]
            for factor in range(len(shared_draws)):
                loading = loadings[row, arm, factor]
                normals = shared_draws[factor]
                for draw in range(DRAW_COUNT):
                    arm_scores[draw] += loading * normals[draw]
            for draw in range(DRAW_COUNT):
                maxima[draw] = arm_scores[draw] if arm_scores[draw] > maxima[draw] else maxima[draw]
        for arm in arms:
            arm_scores = scores[arm]
            for draw in range(DRAW_COUNT):
                tie_weights[draw] += 1.0 if arm_scores[draw] == maxima[draw] else 0.0
        for draw in range(DRAW_COUNT):
            tie_weights[draw] = 1 / tie_weights[draw]
        for arm in arms:
            arm_scores = scores[arm]
            total = 0.0
            for draw in range(DRAW_COUNT):
                total += tie_weights[draw] * (1.0 if arm_scores[draw] == maxima[draw] else 0.0)
            frequencies[row, arm] = total / DRAW_COUNT
    return frequencies
