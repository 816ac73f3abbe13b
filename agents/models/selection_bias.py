"""Detection of confounding in a log, from its propensities."""

import numpy as np

from ..core.samples import Samples
from .base import RewardModel

# A difference of fewer standard errors than this is put down to noise.
SIGNIFICANT_Z_SCORE = 3.5


def estimate_selection_bias(
    model: RewardModel, samples: Samples, propensities: np.ndarray
) -> np.ndarray:
    """Return by how much `model`, fitted to `samples`, overstates each arm. Shape (n_models,).

    This is the difference between the plain and the inverse-propensity-weighted mean residual, so
    the corrected arm values are the doubly robust ones. It is 0 unless some arm's is significant
    (Hausman's test), since weighting adds variance.
    """
    model_count = model.problem.n_models
    counts = np.bincount(samples.models, minlength=model_count).clip(1)
    weights = 1 / propensities
    weights /= np.bincount(samples.models, weights)[samples.models]
    contrasts = 1 / counts[samples.models] - weights
    if model_count == 1 or np.allclose(contrasts * counts[samples.models], 0):
        return np.zeros(model_count)
    predictions = [
        model.predict_features(chunk.features).mean[np.arange(len(chunk.models)), chunk.models]
        for chunk in samples.iterate_chunks(1 + 2**18 // model_count)
    ]
    residuals = samples.rewards - np.concatenate(predictions)
    biases = np.bincount(samples.models, contrasts * residuals, model_count)
    # A few heavily weighted samples may all miss a rare reward, so no residual counts as small.
    squares = np.maximum(residuals**2, residuals.var())
    variances = np.bincount(samples.models, contrasts**2 * squares, model_count)
    return biases * (biases**2 > SIGNIFICANT_Z_SCORE**2 * variances).any()
