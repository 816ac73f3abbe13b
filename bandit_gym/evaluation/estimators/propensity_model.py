"""A cross-fitted model of the logging policy, for data without recorded propensities."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ...core import OfflineDataset
from ...data.design import SamplingDesign
from .features import build_features, iterate_batches

MAX_TRAIN_SIZE = 20_000
# A classifier's training holds several arrays of samples × arms.
_MAX_TRAIN_VALUES = 10_000_000
_FOLD_COUNT = 3
_MIN_SAMPLE_COUNT = 30
# Candidate exploration rates. A smaller positive rate would fit the classifier's errors instead.
_EPSILONS = (0, 0.05, 0.1, 0.2)
# Gradient boosting fits one tree per arm in each iteration.
_MAX_BOOSTED_ARMS = 50


class PropensityModel:
    """The logging policy, as estimated by the candidate model of lowest out-of-fold log loss.

    The candidates are the arms' marginal frequencies, and mixtures of those with a classifier.

    Args:
        dataset: The logged data, with discrete actions.
        n_arms: The number of arms.
        design: The clusters, which the folds keep whole, and the times, which are a feature.
        rng: The generator for the folds.
    """

    def __init__(
        self, dataset: OfflineDataset, n_arms: int, design: SamplingDesign, rng: np.random.Generator
    ) -> None:
        indices = np.arange(len(dataset))
        self._actions = dataset.actions
        self._masks = dataset.masks
        self._features = build_features(dataset, design.times)
        self._frequencies = np.bincount(dataset.actions, minlength=n_arms) / len(dataset)
        folds = design.split_folds(rng, len(dataset), _FOLD_COUNT)
        self._fold_indices = np.empty(len(dataset), np.int8)
        for index, fold in enumerate(folds):
            self._fold_indices[fold] = index
        train_size = min(MAX_TRAIN_SIZE, _MAX_TRAIN_VALUES // n_arms)
        train_sets = [rng.permutation(np.delete(indices, fold))[:train_size] for fold in folds]
        test_rows = np.concatenate([fold[:MAX_TRAIN_SIZE] for fold in folds])

        candidates: list[list[Any]] = [[None] * len(folds)]
        for classifier in _create_classifiers(n_arms):
            candidates.append([self._fit_classifier(classifier, train) for train in train_sets])
        baseline = self._predict_propensities(candidates[0], test_rows)
        scores = []
        for index, models in enumerate(candidates):
            propensities = self._predict_propensities(models, test_rows)
            for epsilon in _EPSILONS:
                loss = -np.log((1 - epsilon) * propensities + epsilon * baseline + 1e-6).sum()
                scores.append((loss, epsilon, index))
        _, self._epsilon, best_index = min(scores)
        self._models = candidates[best_index]

    def predict(self, rows: Any) -> np.ndarray:
        """Return the out-of-fold action probabilities of `rows`, shape (n_rows, n_arms)."""
        probabilities = (1 - self._epsilon) * self._predict_probabilities(self._models, rows)
        return probabilities + self._epsilon * self._predict_probabilities([], rows)

    def _fit_classifier(self, classifier: Any, train: np.ndarray) -> Any:
        """Return a fitted clone of `classifier`, or None if the data cannot support one."""
        actions = self._actions[train]
        has_data = len(self._actions) >= _MIN_SAMPLE_COUNT and self._features.shape[1]
        if not (has_data and np.ptp(actions)):
            return None
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            return clone(classifier).fit(self._features[train], actions)

    def _predict_probabilities(self, models: list[Any], rows: Any) -> np.ndarray:
        """Return the probabilities from each fold's model, or the frequencies if it has none."""
        features = self._features[rows]
        probabilities = np.tile(self._frequencies, (len(features), 1))
        for index, model in enumerate(models):
            is_in_fold = self._fold_indices[rows] == index
            if model is not None and is_in_fold.any():
                arms = model.classes_  # Arms that are not in the training set keep their frequency.
                predictions = model.predict_proba(features[is_in_fold])
                probabilities[np.ix_(is_in_fold, arms)] = (
                    self._frequencies[arms].sum() * predictions
                )
        if self._masks is not None:
            probabilities = (probabilities + 1e-12) * self._masks[rows]
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def _predict_propensities(self, models: list[Any], rows: np.ndarray) -> np.ndarray:
        """Return the probability of the logged action of each of `rows`, shape (n_rows,)."""
        propensities = np.empty(len(rows))
        for batch in iterate_batches(len(rows), len(self._frequencies)):
            probabilities = self._predict_probabilities(models, rows[batch])
            actions = self._actions[rows[batch]]
            propensities[batch] = probabilities[np.arange(len(actions)), actions]
        return propensities


def _create_classifiers(n_arms: int) -> list[Any]:
    """Return strongly and weakly regularized logistic regressions and, for few arms, boosting."""
    boosted_trees = HistGradientBoostingClassifier(
        learning_rate=0.3,
        max_iter=30,
        max_leaf_nodes=8,
        l2_regularization=1,
        early_stopping=False,
        random_state=0,
    )
    linear_models = [LogisticRegression(C=0.01), LogisticRegression(C=10, max_iter=200)]
    return [*linear_models, boosted_trees] if n_arms <= _MAX_BOOSTED_ARMS else linear_models
