"""The context distribution and the click model of `Clicks-v0`."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

# The environment's random stream depends on every constant in this module.
FEATURE_BOUND = 6.0
INFORMATIVE_FEATURE_COUNT = 5
FORMS = ("linear", "steps", "curved", "interactions", "segments")
# Standard deviations of the effects, on the scale of the linear predictor.
SHARED_EFFECT_STD = 0.7
ARM_OFFSET_STD = 0.45
ARM_EFFECT_STD = 0.35
_FEATURE_TYPES = ("normal", "skewed", "binary", "ordinal")
_CATEGORY_EDGES = np.array([-np.inf, -0.1, 0.7, 1.4, np.inf])
_SEGMENT_COUNT = 8
# Calibrates the mean click rate to a relative error of about 1%.
_CALIBRATION_SIZE = 8192

# Inverse link functions: (intercept, scores) to probabilities. "additive" is proportional to
# 1 + score, except where softplus and tanh keep it between 0 and 1.
LINKS: dict[str, Callable[[float, np.ndarray], np.ndarray]] = {
    "logistic": lambda intercept, x: expit(intercept + x),
    "additive": lambda intercept, x: np.tanh(np.exp(intercept) * np.logaddexp(0, 4 * (1 + x))),
}


class ContextDistribution:
    """`dim - 1` correlated features of the types in an encoded table, followed by a constant 1."""

    def __init__(self, rng: np.random.Generator, dim: int) -> None:
        self.feature_count = count = dim - 1
        self._types = rng.choice(_FEATURE_TYPES, count, p=[0.3, 0.25, 0.3, 0.15])
        self._loadings = rng.uniform(-0.7, 0.7, count)
        self._binary_thresholds = rng.uniform(0, 1.3, count)
        levels = len(_CATEGORY_EDGES) - 1
        self._one_hot_columns = np.arange(count - levels, count) if count >= 2 * levels else None

    def sample_contexts(self, rng: np.random.Generator, sample_count: int) -> np.ndarray:
        """Return float32 contexts of shape (sample_count, dim)."""
        normal = rng.standard_normal((sample_count, self.feature_count + 1))
        latent = self._loadings * normal[:, -1:] + np.sqrt(1 - self._loadings**2) * normal[:, :-1]
        contexts = np.ones(normal.shape, np.float32)
        features = contexts[:, :-1]
        features[:] = latent
        skewed, binary, ordinal = (self._types == name for name in _FEATURE_TYPES[1:])
        features[:, skewed] = np.exp(0.7 * latent[:, skewed]) - 1.3  # About mean 0 and variance 1.
        features[:, binary] = latent[:, binary] > self._binary_thresholds[binary]
        features[:, ordinal] = np.rint(latent[:, ordinal]).clip(-2, 2)
        if self._one_hot_columns is not None:
            is_below = latent[:, -1:] < _CATEGORY_EDGES
            features[:, self._one_hot_columns] = is_below[:, 1:] & ~is_below[:, :-1]
        return contexts.clip(-FEATURE_BOUND, FEATURE_BOUND, out=contexts)


class ClickModel:
    """The click probability: link(intercept + shared effect + arm offset + per-arm effect).

    The effects are linear in basis functions of the informative features; `form` selects the basis.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        distribution: ContextDistribution,
        n_arms: int,
        click_rate: float,
        form: str,
        link: str,
    ) -> None:
        self.form = form
        self.link = link
        shuffled_columns = rng.permutation(distribution.feature_count)
        self.informative_columns = shuffled_columns[:INFORMATIVE_FEATURE_COUNT]
        self._arm_offsets = ARM_OFFSET_STD * rng.standard_normal(n_arms)
        contexts = distribution.sample_contexts(rng, _CALIBRATION_SIZE)
        features = contexts[:, self.informative_columns].astype(np.float64)
        self._feature_mean = features.mean(axis=0)
        self._feature_std = features.std(axis=0)
        # Thresholds and segments are centered on sampled contexts, so that no region is empty.
        self._centroids = ((features - self._feature_mean) / self._feature_std)[:_SEGMENT_COUNT]
        self._frequencies = rng.uniform(0.7, 1.5, features.shape[1])

        self._calibration_features = features
        self._click_rate = click_rate
        self._basis_mean = self._evaluate_basis(features).mean(axis=0)
        self._shared_weights, self._arm_weights = self._sample_weights(rng)
        self._calibrate_intercepts()

    def create_related(
        self, rng: np.random.Generator, mix: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> Self:
        """Return a model of equal click rate, with the effects `mix(these, independent ones)`."""
        shared_weights, arm_weights = self._sample_weights(rng)
        arm_offsets = ARM_OFFSET_STD * rng.standard_normal(len(self._arm_offsets))
        model = copy.copy(self)
        model._shared_weights = mix(self._shared_weights, shared_weights)
        model._arm_weights = mix(self._arm_weights, arm_weights)
        model._arm_offsets = mix(self._arm_offsets, arm_offsets)
        model._calibrate_intercepts()
        return model

    def compute_probabilities(
        self, contexts: np.ndarray, arms: np.ndarray | None = None, reverse: bool = False
    ) -> np.ndarray:
        """Return click probabilities of shape (n_samples, n_arms), or (n_samples,) given `arms`.

        Args:
            contexts: Shape (n_samples, dim).
            arms: One arm index per context, or None for all arms.
            reverse: Negate the arm offsets and per-arm effects, which reverses the arms' ranking.
        """
        scores = self._compute_scores(contexts[:, self.informative_columns], arms, reverse)
        return LINKS[self.link](self._intercepts[reverse], scores)

    def _sample_weights(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights of the shared effect (n_functions,), and (n_arms, n_functions)."""
        basis = self._evaluate_basis(self._calibration_features) - self._basis_mean
        shared_weights = rng.standard_normal(basis.shape[1])
        arm_weights = rng.standard_normal((len(self._arm_offsets), basis.shape[1]))
        return (
            SHARED_EFFECT_STD * shared_weights / (basis @ shared_weights).std(),
            ARM_EFFECT_STD * arm_weights / np.sqrt(basis.var(axis=0).sum()),
        )

    def _calibrate_intercepts(self) -> None:
        """Fit the intercepts to the click rate, and set `arm_means`."""
        features = self._calibration_features
        arms = np.arange(_CALIBRATION_SIZE) % len(self._arm_offsets)
        self._intercepts = {
            reverse: self._fit_intercept(self._compute_scores(features, arms, reverse))
            for reverse in (False, True)
        }
        scores = self._compute_scores(features[: _CALIBRATION_SIZE // 4], None, reverse=False)
        self.arm_means = LINKS[self.link](self._intercepts[False], scores).mean(axis=0)

    def _fit_intercept(self, scores: np.ndarray) -> float:
        """Return the intercept at which the mean probability over `scores` is the click rate."""
        link = LINKS[self.link]
        return brentq(lambda value: link(value, scores).mean() - self._click_rate, -40, 40)

    def _compute_scores(
        self, features: np.ndarray, arms: np.ndarray | None, reverse: bool
    ) -> np.ndarray:
        """Return the linear predictor without its intercept, shaped as `compute_probabilities`."""
        basis = self._evaluate_basis(features) - self._basis_mean
        shared = basis @ self._shared_weights
        sign = -1 if reverse else 1
        if arms is None:
            return shared[:, None] + sign * (self._arm_offsets + basis @ self._arm_weights.T)
        return shared + sign * (self._arm_offsets[arms] + np.vecdot(basis, self._arm_weights[arms]))

    def _evaluate_basis(self, features: np.ndarray) -> np.ndarray:
        """Return the uncentered basis of the informative `features`: (n_samples, n_functions)."""
        x = (features - self._feature_mean) / self._feature_std
        match self.form:
            case "steps":
                # Halfway to the mean, so that a threshold lies between a binary feature's values.
                return np.hstack([x > centroid / 2 for centroid in self._centroids[:2]]) * 1.0
            case "curved":
                return np.sin(self._frequencies * x + self._centroids[0])
            case "interactions":
                saturated = np.tanh(x)
                return np.hstack([saturated, 1.5 * saturated * np.roll(saturated, 1, axis=1)])
            case "segments":
                segments = (x @ self._centroids.T - (self._centroids**2).sum(axis=1) / 2).argmax(1)
                return np.hstack([np.eye(_SEGMENT_COUNT)[segments], np.tanh(x) / 4])
        return x
