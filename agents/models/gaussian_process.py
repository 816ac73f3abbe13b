"""A sparse Gaussian process for each arm, with a learned metric."""

from typing import Any

import numpy as np

from bandit_gym.core import Problem

from ..core.samples import Samples
from ..numerics import inducing_points
from ..numerics.inducing_points import SparsePosterior
from ..numerics.ridge import Ridge, check_posterior_memory, pad_with_zeros
from ..state import StorageKeys
from . import constants
from .metric import MetricLearner
from .refitted import RefitData, RefittedModel
from .scaling import scale_features, subsample_evenly

# Bounds on each model's inducing points, and on models × points².
_MAX_POINTS = 128
_MAX_MATRIX_ENTRIES = 500_000
# The maximum number of samples per model on which the hyperparameters are fitted.
_MAX_TUNING_SAMPLES = 300
# From this many samples, a prediction by matrix products repays their setup.
_MIN_BATCH_SIZE = 128
# Each iteration tries one other length scale. A smaller factor would follow the noise in the cost.
_LENGTH_SCALE_STEP = 1.7

# The scaled features and the centered rewards, by model index.
Groups = dict[int, tuple[np.ndarray, np.ndarray]]


class GaussianProcess(RefittedModel):
    """A Gaussian process for each arm, with the sum of a constant, a linear and an RBF kernel.

    It fits the noise and each arm's signal variance by MacKay's evidence updates, the length scale
    by leave-one-out error, and the metric from the gradients of its mean. Each arm has at most 128
    inducing points, so the cost of a step is bounded.

    Args:
        problem: The problem type and dimensions.
        seed: Unused, because the model is deterministic.

    Attributes:
        inherited_spread: The rewards' standard deviation in the model that this was cloned from.
        ratios: Each model's signal variance divided by the noise variance. Shape (n_models + 1,).
            In this, `metrics` and `outer_products`, the last entry is the prior of a new arm.
    """

    type_id = "GaussianProcess"
    storage_keys = StorageKeys(
        posterior="posterior",
        points="points",
        kernel_choleskys="factors",
        point_counts="sizes",
        metrics="metrics",
        ratios="ratios",
        outer_products="outer_products",
        scaler="units",
        reward_offset="level",
        noise_std="noise",
        length_scale="length",
        length_scale_step="step",
        pooled_ratio="usual_ratio",
        reward_std="spread",
        inherited_spread="inherited_spread",
    )
    growing_names = ("points", "kernel_choleskys")

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        check_posterior_memory(
            problem.n_models + 1, max(self._input_dim, self._capacity), copies=12
        )
        self.noise_std = 1.0
        self.reward_std = 0.0
        self.pooled_ratio = constants.PRIOR_SAMPLE_COUNT
        self.length_scale = constants.LENGTH_SCALE
        self.length_scale_step = _LENGTH_SCALE_STEP
        self.reset_posterior()
        self.reset_samples()

    @property
    def _capacity(self) -> int:
        """The maximum number of inducing points per model."""
        return int(np.clip((_MAX_MATRIX_ENTRIES / self.problem.n_models) ** 0.5, 8, _MAX_POINTS))

    def predict_into(self, features: np.ndarray, out: np.ndarray) -> None:
        inputs = scale_features(self.scaler, self._project_features(features))
        if len(inputs) < _MIN_BATCH_SIZE:
            inducing_points.predict(*self._get_arguments(inputs, out))
            return
        for index, size in enumerate(self.point_counts):
            means, variances = inducing_points.predict_batch(
                self.points[index, :size],
                self.kernel_choleskys[index, :size, :size],
                self.posterior.covariance_cholesky[index, :size, :size],
                self.posterior.theta[index, :size],
                self.ratios[index],
                self.length_scale**2,
                inputs @ self.metrics[index].T,
            )
            out[0, :, index] = self.reward_offset + means
            out[1, :, index] = self.noise_std * np.sqrt(variances)

    def predict_and_update(self, samples: Samples, out: np.ndarray) -> None:
        inputs = scale_features(self.scaler, self._project_features(samples.features))
        sums = self.posterior.counts, self.posterior.losses
        arguments = self._get_arguments(*sums, samples.models, inputs, samples.rewards, out)
        inducing_points.predict_and_update(*arguments)

    def add_arm(self, problem: Problem) -> None:
        old_count = self.problem.n_models
        self.problem = problem
        for name in ("points", "kernel_choleskys", "point_counts"):
            setattr(self, name, pad_with_zeros(getattr(self, name), problem.n_models))
        source_indices = np.minimum(np.arange(problem.n_models + 1), old_count)
        for name in ("metrics", "ratios", "outer_products"):
            setattr(self, name, getattr(self, name)[source_indices])
        self.posterior.resize(problem.n_models)
        self.posterior.covariance_cholesky[old_count:] *= np.sqrt(self.ratios[-1])

    def shared_metric(self) -> np.ndarray:
        """Return the linear map learned from all arms' gradients, (n_features, n_features).

        It maps scaled features to vectors with a norm of about 1.
        """
        return self.metrics[-1] * self.length_scale

    def reset_posterior(self) -> None:
        self.inherited_spread = self.reward_std
        self.ratios = np.full(self.problem.n_models + 1, self.pooled_ratio)
        self.outer_products = np.zeros((len(self.ratios), self._input_dim, self._input_dim))

    def restore(self, arrays: Any) -> None:
        # The stored capacity is that of the last refit, and arms may have been added since.
        model_count, capacity = arrays["posterior.theta"].shape
        self.posterior = Ridge(model_count, capacity, 1.0)
        super().restore(arrays)

    def refit_posterior(self, data: RefitData) -> None:
        if self.is_wide:  # The metric is learned anew for each basis.
            self.basis, data = data.projected
            self.outer_products[:] = 0
        self.scaler = data.robust_scaler
        self.reward_offset = data.reward_mean
        self.reward_std = data.reward_std
        counts = np.append(data.counts, 0)
        inputs = scale_features(self.scaler, data.samples.features)
        targets = data.samples.rewards - self.reward_offset
        groups = {index: (inputs[span], targets[span]) for index, span in data.slices.items()}
        subsample = np.ascontiguousarray(subsample_evenly(data.scaler_features))
        learner = MetricLearner(scale_features(self.scaler, subsample), counts)
        self.metrics = learner.compute_metrics(self.outer_products)
        limit = _MAX_TUNING_SAMPLES
        tuning_groups = {
            index: (subsample_evenly(x, limit), subsample_evenly(y, limit))
            for index, (x, y) in groups.items()
        }
        for _ in range(data.iteration_count):
            self._update_hyperparameters(tuning_groups, learner)
        if data.iteration_count:
            # The fit reflects the arms with the most samples. An under-sampled arm may vary more
            # where it is unobserved, and needs a wider prior to be explored there.
            imbalance = np.maximum((data.counts.mean() + 1) / (counts + 1), 1)
            self.ratios *= imbalance**constants.UNDERSAMPLED_ARM_EXPONENT
        self._store_posteriors(self._fit_posteriors(groups, self.length_scale))

    def _update_hyperparameters(self, groups: Groups, learner: MetricLearner) -> None:
        """Run one iteration on the length scale, the noise and signal variances and the metrics."""
        std = self.reward_std
        prior_count = constants.PRIOR_SAMPLE_COUNT
        targets = np.concatenate([y for _, y in groups.values()])
        costs = []
        candidates = []
        for length_scale in (self.length_scale, self.length_scale * self.length_scale_step):
            posteriors = self._fit_posteriors(groups, length_scale)
            results = [posterior.compute_leave_one_out() for posterior in posteriors.values()]
            predictions, losses, degrees = map(np.hstack, zip(*results, strict=True))
            # Clipping keeps one extreme input from dominating the cost.
            errors = (targets - predictions.clip(targets.min(), targets.max())) / std
            penalty = prior_count * np.log(length_scale / constants.LENGTH_SCALE) ** 2
            costs.append(len(errors) * np.log(errors @ errors + 1e-12) + penalty)
            candidates.append((length_scale, posteriors, losses, degrees))
        if costs[0] <= costs[1] + 1e-6:  # Reject the step, and reverse its direction.
            self.length_scale_step = 1 / self.length_scale_step
            candidates.pop()
        self.length_scale, posteriors, losses, degrees = candidates[-1]

        squared_norms = np.array([each.theta @ each.theta for each in posteriors.values()])
        noise_variance = (losses.sum() + std**2) / (len(targets) - degrees.sum() + prior_count)
        signal = (squared_norms.sum() + prior_count * std**2) / (degrees.sum() + prior_count)
        # Even biased logged data indicates how large rewards can be.
        signal = max(signal, std * min(self.inherited_spread, 16 * std))
        per_model_signal = (squared_norms + prior_count * signal) / (degrees + prior_count)
        self.noise_std = float(np.sqrt(noise_variance))
        self.pooled_ratio = float(signal / noise_variance)
        self.ratios[:] = self.pooled_ratio
        # The pooled variance is a lower bound, since an arm with constant rewards may yet vary.
        self.ratios[list(posteriors)] = per_model_signal.clip(signal) / noise_variance
        for index, posterior in posteriors.items():
            gradients = posterior.compute_gradients() @ self.metrics[index] / std
            self.outer_products[index] = learner.compute_outer_product(gradients)
        self.metrics = learner.compute_metrics(self.outer_products)

    def _fit_posteriors(self, groups: Groups, length_scale: float) -> dict[int, SparsePosterior]:
        """Return the posterior of each model in `groups` at `length_scale`."""
        # An eighth of the capacity is reserved for future inputs, which may lie far from these.
        max_points = self._capacity * 7 // 8
        posteriors = {}
        for index, (x, y) in groups.items():
            z = x @ self.metrics[index].T / length_scale
            posteriors[index] = SparsePosterior(
                z, y, length_scale**2, self.ratios[index], max_points
            )
        return posteriors

    def _store_posteriors(self, posteriors: dict[int, SparsePosterior]) -> None:
        """Copy `posteriors` into the fixed-capacity arrays that the compiled functions update."""
        shape = self.problem.n_models, self._capacity
        self.metrics /= self.length_scale
        self.points = np.zeros((*shape, self._input_dim))
        self.kernel_choleskys = np.zeros((*shape, self._capacity))
        self.point_counts = np.zeros(self.problem.n_models, np.int64)
        self.posterior = Ridge(*shape, 1.0)
        self.posterior.covariance_cholesky *= np.sqrt(self.ratios[:-1, None, None])
        for index, posterior in posteriors.items():
            self.point_counts[index] = size = len(posterior.points)
            self.points[index, :size] = posterior.points
            self.kernel_choleskys[index, :size, :size] = posterior.kernel_cholesky
            self.posterior.theta[index, :size] = posterior.theta
            self.posterior.covariance_cholesky[index, :size, :size] = posterior.covariance_cholesky

    def _get_arguments(self, *trailing: Any) -> tuple[Any, ...]:
        """Return the leading arguments of the `inducing_points` functions, then `trailing`."""
        basis = self.metrics, self.points, self.kernel_choleskys, self.point_counts, self.ratios
        ridge = self.posterior.covariance_cholesky, self.posterior.theta
        return *basis, *ridge, self.length_scale**2, self.reward_offset, self.noise_std, *trailing
