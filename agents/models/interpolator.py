"""A kriging model, for the fine detail that a smooth model cannot represent."""

import numpy as np

from bandit_gym.core import Problem

from ..core.samples import Samples
from ..numerics import kriging
from ..numerics.jit import jit_compile
from ..numerics.ridge import dot, pad_with_zeros
from ..state import StorageKeys
from .gaussian_process import GaussianProcess
from .local import LocalModel
from .refitted import RefitData
from .scaling import scale_features

_MAX_POINTS_PER_MODEL = 1500
_MAX_TOTAL_POINTS = 10_000


class Interpolator(LocalModel):
    """Kriging on each arm's newest samples, in the metric that a Gaussian process has learned.

    It suits rewards with little noise and sharp boundaries, such as classification accuracy.

    Args:
        gaussian_process: The model that supplies the scaler and the metric at each refit.
    """

    type_id = "Interpolator"
    storage_keys = StorageKeys(
        points="points", weights="weights", point_counts="sizes", metric="metric", scaler="units"
    )
    growing_names = ("points", "weights", "point_counts")

    def __init__(self, gaussian_process: GaussianProcess) -> None:
        super().__init__(gaussian_process.problem)
        self._gaussian_process = gaussian_process
        self.reset_samples()

    def add_arm(self, problem: Problem) -> None:
        self.problem = problem
        for name in Interpolator.growing_names:
            setattr(self, name, pad_with_zeros(getattr(self, name), problem.n_models))

    def _predict_centered(self, features: np.ndarray, out: np.ndarray) -> None:
        inputs = self._transform_features(features)
        kriging.predict(self.points, self.weights, self.point_counts, inputs, out)

    def _update_centered(self, samples: Samples, out: np.ndarray) -> None:
        inputs = self._transform_features(samples.features)
        arrays = self.points, self.weights, self.point_counts, inputs, samples.models
        kriging.predict_and_update(*arrays, samples.rewards - self.reward_offset, out)

    def _fit_centered(self, data: RefitData) -> None:
        self.scaler = self._gaussian_process.scaler
        self.basis = self._gaussian_process.basis
        self.metric = self._gaussian_process.shared_metric()
        model_count = self.problem.n_models
        capacity = max(min(_MAX_POINTS_PER_MODEL, _MAX_TOTAL_POINTS // model_count), 8)
        self.points = np.zeros((model_count, self._input_dim, capacity), np.float32)
        self.weights = np.zeros((model_count, capacity))
        # A third of the capacity is reserved for future samples.
        self.point_counts = np.minimum(data.counts, capacity * 2 // 3)
        for index, span in data.slices.items():
            size = self.point_counts[index]
            newest = data.samples.take(slice(span.stop - size, span.stop))
            targets = newest.rewards - self.reward_offset
            self.points[index, :, :size] = self._transform_features(newest.features).T
            self.weights[index, :size] = kriging.solve_weights(self.points[index], targets)

    def _transform_features(self, features: np.ndarray) -> np.ndarray:
        return _apply_metric(
            self.metric, scale_features(self.scaler, self._project_features(features))
        )


@jit_compile
def _apply_metric(metric: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return `inputs @ metric.T` in float32, with rounding that is the same for any batch size."""
    projected = np.empty(inputs.shape, np.float32)
    for row, column in np.ndindex(inputs.shape):
        projected[row, column] = dot(metric[column], inputs[row], len(metric))
    return projected
