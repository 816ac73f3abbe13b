"""A cross-fitted reward model: each arm's expected reward for each logged context."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import lsq_linear
from sklearn import config_context
from sklearn.linear_model import RidgeCV

from ...core import OfflineDataset, create_rng
from ...data.design import SamplingDesign
from .features import build_features, iterate_batches
from .forest import OutOfBagForest, estimate_arm_offsets

_FOLD_COUNT = 4
_RIDGE_PENALTIES = np.geomspace(1, 1e5, 11)
# For the shared effect, the offsets, the slopes and the forest, whose leaf values are shrunk.
_MAX_STACKING_WEIGHTS = [1, 1, 1, 1.5]
_MAX_LINEAR_TRAIN_SIZE = 200_000


class RewardModel:
    """A stack of a shared linear effect, per-arm offsets and slopes, and a forest.

    The stacking weights minimize the out-of-fold squared error, so an uninformative base model gets
    a weight near 0. Predictions are computed on demand, and clipped to the logged rewards' range.

    Args:
        dataset: At least two samples, with discrete actions.
        n_arms: The number of arms.
        seed: The seed for the folds and the trees.
        design: The clusters, which the folds keep whole, and the times, which are a feature.

    Attributes:
        predicted_rewards: The out-of-fold prediction for each logged action, shape (n_samples,).
    """

    def __init__(
        self, dataset: OfflineDataset, n_arms: int, seed: int, design: SamplingDesign
    ) -> None:
        rng = create_rng(seed, "reward model")
        indices = np.arange(len(dataset))
        features = build_features(dataset, design.times)
        actions = dataset.actions
        folds = design.split_folds(rng, len(dataset), _FOLD_COUNT)
        self._inputs = np.column_stack([features, np.ones(len(dataset), np.float32)])
        self._bounds = dataset.rewards.min(), dataset.rewards.max()
        # Standardized targets keep the solvers' tolerances meaningful.
        self._reward_mean = dataset.rewards.mean()
        self._reward_std = dataset.rewards.std() or 1.0
        targets = (dataset.rewards - self._reward_mean) / self._reward_std

        # Shape (n_folds, n_linear_models, n_features + 1, n_arms).
        linear = np.empty((len(folds), 4, self._inputs.shape[1], n_arms))
        stacked = np.zeros((len(dataset), 5))  # One column per linear model, then the forest.
        self._fold_indices = np.empty(len(dataset), np.int8)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for index, fold in enumerate(folds):
                train = rng.permutation(np.delete(indices, fold))[:_MAX_LINEAR_TRAIN_SIZE]
                samples = features[train], actions[train], targets[train]
                linear[index] = _fit_linear_models(*samples, n_arms)
                self._fold_indices[fold] = index
                inputs = self._inputs[fold]
                for column, model in enumerate(linear[index]):
                    stacked[fold, column] = np.einsum("ij,ij->i", inputs, model.T[actions[fold]])
            self._forest = OutOfBagForest(features, actions, targets, n_arms, design, rng)
        stacked[:, -1] = self._forest.predict(indices, actions)

        # The first base model, the training mean, has a fixed weight of 1.
        residuals = targets - stacked[:, 0]
        weights = lsq_linear(stacked[:, 1:], residuals, (0, _MAX_STACKING_WEIGHTS), "bvls").x
        self._coefficients = np.einsum("m,fmda->fda", [1, *weights[:-1]], linear)
        self._forest_weight = weights[-1]
        self.predicted_rewards = self._restore_reward_scale(stacked @ [1, *weights])

    def predict(self, rows: Any, arms: slice = slice(None)) -> np.ndarray:
        """Return the out-of-fold predictions for `rows` and `arms`, shape (n_rows, n_arms)."""
        inputs = self._inputs[rows]
        scores = self._forest_weight * self._forest.predict(rows, arms)
        for index, coefficients in enumerate(self._coefficients[:, :, arms]):
            is_in_fold = self._fold_indices[rows] == index
            scores[is_in_fold] += inputs[is_in_fold] @ coefficients
        return self._restore_reward_scale(scores)

    def predict_candidates(self, rows: np.ndarray, arms: np.ndarray) -> np.ndarray:
        """Return the out-of-fold predictions for each row's `arms`, shape (n_rows, n_columns)."""
        coefficients = self._coefficients[self._fold_indices[rows, None], :, arms]
        scores = np.einsum("ijd,id->ij", coefficients, self._inputs[rows])
        return self._restore_reward_scale(
            scores + self._forest_weight * self._forest.predict(rows[:, None], arms)
        )

    def predict_fold_averaged(self, arms: slice) -> np.ndarray:
        """Return predictions with the mean of the folds' coefficients, (n_samples, n_arms)."""
        scores = self._forest_weight * self._forest.predict(slice(None), arms)
        return self._restore_reward_scale(
            scores + self._inputs @ self._coefficients[:, :, arms].mean(axis=0)
        )

    def iterate_arm_predictions(self) -> Iterator[np.ndarray]:
        """Yield each arm's out-of-fold predictions, shape (n_samples,)."""
        for arms in iterate_batches(self._coefficients.shape[2], len(self._inputs)):
            yield from np.ascontiguousarray(self.predict(slice(None), arms).T)

    def _restore_reward_scale(self, scores: np.ndarray) -> np.ndarray:
        return np.clip(self._reward_mean + self._reward_std * scores, *self._bounds)


def _fit_linear_models(
    features: np.ndarray, actions: np.ndarray, targets: np.ndarray, n_arms: int
) -> np.ndarray:
    """Fit the mean, the shared effect, the per-arm offsets and the per-arm slopes.

    Returns:
        Their coefficients, shape (4, n_features + 1, n_arms), with the intercepts last.
    """
    mean, shared, offsets, slopes = np.zeros((4, features.shape[1] + 1, n_arms))
    mean[-1] = targets.mean()
    shared[:] = _fit_ridge(features, targets - targets.mean())[:, None]
    residuals = targets - targets.mean() - features @ shared[:-1, 0] - shared[-1, 0]
    offsets[-1] = estimate_arm_offsets(actions, residuals, n_arms)
    for arm in np.unique(actions):
        mask = actions == arm
        slopes[:, arm] = _fit_ridge(features[mask], residuals[mask] - residuals[mask].mean())
    return np.stack([mean, shared, offsets, slopes])


def _fit_ridge(features: np.ndarray, centered_targets: np.ndarray) -> np.ndarray:
    """Return the coefficients and then the intercept, shape (n_features + 1,)."""
    if len(features) < 5 or not features.shape[1]:
        return np.zeros(features.shape[1] + 1)
    model = RidgeCV(_RIDGE_PENALTIES).fit(features.astype(np.float64), centered_targets)
    return np.append(model.coef_, model.intercept_)
