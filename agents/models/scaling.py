"""Feature scaling, which makes the models invariant to the scale and offset of each feature.

A scaler is an array with one column per feature, so that it can be stored and passed to compiled
functions cheaply.
"""

import numpy as np

from ..numerics.jit import jit_compile

# The rows of a robust scaler. A standard scaler consists of the last two.
MEDIAN, INVERSE_THRESHOLD, MEAN, INVERSE_STD = range(4)
# The maximum number of samples on which a robust scaler is fitted.
_MAX_SCALER_SAMPLES = 2000
# The typical maximum of a normal sample, in mean absolute deviations from its median.
_NORMAL_MAX_DEVIATION = 4


def subsample_evenly(array: np.ndarray, limit: int = _MAX_SCALER_SAMPLES) -> np.ndarray:
    """Return a view of at most `limit` evenly spaced rows of `array`."""
    return array[:: 1 + len(array) // (limit + 1)]


def fit_standard_scaler(features: np.ndarray) -> np.ndarray:
    """Return each feature's mean and inverse std (0 if constant), of shape (2, n_features)."""
    if not len(features):
        return np.zeros((2, features.shape[1]))
    # The lower bound of a quarter of the range limits the scaled values of a sparse feature.
    ranges = np.ptp(features, axis=0)
    stds = np.maximum(features.std(axis=0), ranges / 4) * (ranges > 0)
    return np.array([features.mean(axis=0), _invert_positive(stds)])


def fit_robust_scaler(features: np.ndarray) -> np.ndarray:
    """Return the parameters of `scale_features`, of shape (4, n_features)."""
    scaler = np.zeros((4, features.shape[1]))
    features = subsample_evenly(features)
    if len(features):
        scaler[MEDIAN] = np.median(features, axis=0)
        deviations = abs(features - scaler[MEDIAN])
        # The heavier a feature's tails, the lower the threshold beyond which they are compressed.
        mean_deviation = deviations.mean(axis=0)
        inverse_maximum = _invert_positive(deviations.max(axis=0))
        factors = np.maximum(1, _NORMAL_MAX_DEVIATION**2 * mean_deviation * inverse_maximum)
        scaler[INVERSE_THRESHOLD] = _invert_positive(mean_deviation * factors)
        scaler[INVERSE_STD] = 1
        scaler[[MEAN, INVERSE_STD]] = fit_standard_scaler(scale_features(scaler, features))
    return scaler


@jit_compile
def scale_features(scaler: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Center `features` on the median, log-compress the tails, then standardize.

    Args:
        scaler: The result of `fit_robust_scaler`.
        features: Shape (n_samples, n_features).

    Returns:
        A new array with the shape of `features`.
    """
    scaled = np.empty(features.shape)
    for i in range(len(features)):
        for j in range(features.shape[1]):
            value = (features[i, j] - scaler[MEDIAN, j]) * scaler[INVERSE_THRESHOLD, j]
            if abs(value) > 1:
                value = np.copysign(1 + np.log(abs(value)), value)
            scaled[i, j] = (value - scaler[MEAN, j]) * scaler[INVERSE_STD, j]
    return scaled


def _invert_positive(values: np.ndarray) -> np.ndarray:
    """Return 1 / `values` where they are positive, and 0 elsewhere."""
    return 1 / np.where(values > 0, values, np.inf)
