"""Metric learning from the average gradient outer product (Radhakrishnan et al. 2024)."""

import numpy as np

from . import constants


class MetricLearner:
    """Computes each model's linear map z = M·x from the gradients of its posterior mean.

    Args:
        inputs: A subsample of the scaled features x. Shape (n_samples, n_features).
        counts: The number of samples of each model. Shape (n_models,).
    """

    def __init__(self, inputs: np.ndarray, counts: np.ndarray) -> None:
        self._covariance = inputs.T @ inputs / max(len(inputs), 1)
        self._counts = counts[:, None, None]
        # The number of features that are not constant.
        self._dim = max(int(np.count_nonzero(self._covariance.diagonal())), 1)
        # Partial whitening keeps correlated features from hiding the differences between them.
        eigenvalues, axes = np.linalg.eigh(self._covariance)
        ridge = constants.ISOTROPY / 2 + self._dim / max(len(inputs), 1)
        scales = (np.maximum(eigenvalues, 0) + ridge * (eigenvalues.sum() / self._dim or 1)) ** 0.25
        self._whitening = (axes / scales) @ axes.T
        self._inverse_whitening = (axes * scales) @ axes.T

    def compute_outer_product(self, gradients: np.ndarray) -> np.ndarray:
        """Return Σggᵀ in whitened coordinates, for `gradients` of shape (n_samples, n_features)."""
        whitened = gradients @ self._inverse_whitening
        return whitened.T @ whitened

    def compute_metrics(self, outer_products: np.ndarray) -> np.ndarray:
        """Return each model's M, scaled so that z has a norm of about 1.

        The outer product of a model with few samples is shrunk toward the sum over all models.
        Both `outer_products` and the result have shape (n_models, n_features, n_features).
        """
        prior_count = constants.PRIOR_SAMPLE_COUNT
        weights = self._counts / (self._counts + prior_count * self._dim * (self._dim + 1) / 2)
        pooled = _normalize_trace(outer_products.sum(axis=0))
        shrunk = weights * _normalize_trace(outer_products) + (1 - weights) * pooled
        ridge = constants.ISOTROPY / self._dim + prior_count / (self._counts + 1)
        maps = np.linalg.cholesky(shrunk + ridge * np.eye(len(pooled))).mT @ self._whitening
        norms = np.sqrt(abs((maps @ self._covariance * maps).sum(axis=(1, 2), keepdims=True)))
        return maps / np.where(norms > 0, norms, 1)


def _normalize_trace(matrices: np.ndarray) -> np.ndarray:
    """Divide each matrix by its trace, or return zeros where that is negligible."""
    traces = np.einsum("...ii", matrices)[..., None, None]
    return matrices / np.where(traces > 1e-12, traces, np.inf)
