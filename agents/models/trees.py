"""Extremely randomized trees (Geurts et al. 2006), shared by all arms."""

from typing import Any

import numpy as np

from bandit_gym.core import Problem, create_rng

from ..core.samples import Samples
from ..numerics import tree_statistics
from ..state import StorageKeys
from .local import LocalModel
from .refitted import RefitData
from .scaling import INVERSE_STD, scale_features, subsample_evenly

_TREE_COUNT = 24
_MIN_FIT_SAMPLES = 30
_MAX_FIT_SAMPLES = 4000
_MAX_SPLIT_FEATURES = 12
# The approximate bound on each tree's leaves × models.
_MAX_LEAF_ENTRIES = 20_000
# The maximum dimension of a tree's target, which encodes the arm.
_MAX_OUTPUTS = 3


class TreeEnsemble(LocalModel):
    """Trees that scikit-learn fits for all arms together, with per-arm statistics in every node.

    Between refits, new samples update the statistics and leave the splits unchanged.

    Args:
        problem: The problem type and dimensions.
        seed: The seed of the random splits.
    """

    type_id = "TreeEnsemble"
    storage_keys = StorageKeys(
        splits="splits",
        thresholds="thresholds",
        roots="roots",
        statistics="tallies",
        scaler="units",
        rng="rng",
    )
    growing_names = ("splits", "thresholds", "roots", "statistics")

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        self.rng = create_rng(seed, "trees")
        self.reset_samples()

    def add_arm(self, problem: Problem) -> None:
        padding = 0, problem.n_models - self.problem.n_models
        self.statistics: np.ndarray = np.pad(self.statistics, [(0, 0), (0, 0), padding])
        self.problem = problem

    def _predict_centered(self, features: np.ndarray, out: np.ndarray) -> None:
        tree_statistics.predict(*self._get_arguments(self._scale_features(features), out))

    def _update_centered(self, samples: Samples, out: np.ndarray) -> None:
        inputs = self._scale_features(samples.features)
        targets = samples.rewards - self.reward_offset
        tree_statistics.predict_and_update(
            *self._get_arguments(inputs, samples.models, targets, out)
        )

    def _fit_centered(self, data: RefitData) -> None:
        self.scaler = data.robust_scaler
        inputs = self._scale_features(data.samples.features)
        targets = data.samples.rewards - self.reward_offset
        if data.reward_std and self.scaler[INVERSE_STD].any() and len(inputs) >= _MIN_FIT_SAMPLES:
            arrays = data.samples.models, inputs, targets / data.reward_std
            self._fit_trees(*(subsample_evenly(array, _MAX_FIT_SAMPLES) for array in arrays))
        else:  # A single leaf.
            self.roots = np.zeros(1, np.int64)
            self.splits = np.full((1, 3), -1, np.int32)
            self.thresholds = np.zeros(1, np.float32)
        self.statistics = np.zeros((len(self.splits), 2, self.problem.n_models), np.float32)
        tree_statistics.add_samples(*self._get_arguments(inputs, data.samples.models, targets))

    def _fit_trees(
        self, model_indices: np.ndarray, inputs: np.ndarray, targets: np.ndarray
    ) -> None:
        """Set `roots`, `splits` and `thresholds` from trees fitted to the standardized samples."""
        import sklearn  # Imported lazily, because it is slow and linear agents do not need it.
        from sklearn.tree import ExtraTreeRegressor

        model_count = self.problem.n_models
        inputs = np.asfortranarray(inputs)
        parameters = {
            "max_features": min(-(-inputs.shape[1] // 3), _MAX_SPLIT_FEATURES),
            "min_samples_leaf": max(2, len(inputs) * model_count // _MAX_LEAF_ENTRIES),
            "random_state": np.random.RandomState(self.rng.integers(2**31)),
        }
        trees = []
        # Each target is multiplied by its arm's code vector, so that the splits suit all arms.
        codes = np.eye(min(model_count, _MAX_OUTPUTS))
        with sklearn.config_context(skip_parameter_validation=True):
            for _ in range(_TREE_COUNT):
                if model_count > _MAX_OUTPUTS:
                    codes = self.rng.standard_normal((model_count, _MAX_OUTPUTS))
                outputs = targets[:, None] * codes[model_indices]
                tree = ExtraTreeRegressor(**parameters).fit(inputs, outputs, check_input=False)
                trees.append(tree.tree_)
        self.roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        splits = [
            [tree.feature, tree.children_left + root, tree.children_right + root]
            for tree, root in zip(trees, self.roots, strict=True)
        ]
        self.splits = np.hstack(splits).T.astype(np.int32, order="C")
        self.thresholds = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)

    def _get_arguments(self, *trailing: Any) -> tuple[Any, ...]:
        """Return the leading arguments of the `tree_statistics` functions, then `trailing`."""
        return self.splits, self.thresholds, self.roots, self.statistics, *trailing

    def _scale_features(self, features: np.ndarray) -> np.ndarray:
        return scale_features(self.scaler, features).astype(np.float32)
