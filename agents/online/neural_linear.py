"""NeuralLinear (Riquelme et al. 2018)."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space

from bandit_gym import OfflineDataset
from bandit_gym.core import Problem, Shape, validate_array_size, validate_integer, validate_positive

from ..core.agent import Agent
from ..core.samples import SampleBuffer, Samples
from ..numerics.normal_inverse_gamma import UnknownNoiseRidge
from ..numerics.thompson import DRAW_COUNT, estimate_thompson_probabilities
from ..state import StorageKeys

if TYPE_CHECKING:
    import torch

# Each retraining rebuilds the heads from all samples. Waiting for at least one new sample per this
# many old ones keeps the cost of a long run linear.
_OLD_SAMPLES_PER_NEW = 100
_EMBEDDING_CHUNK_SIZE = 4096


class NeuralLinear(Agent):
    """Thompson sampling with Bayesian linear heads on a network's last hidden layer.

    Riquelme et al.'s code begins by selecting every arm in turn and trains with RMSProp. This class
    follows Barcelona & Xu, whose algorithm has no such initial phase, and trains with Adam.

    Args:
        hidden_sizes: The sizes of the ReLU layers. Defaults to (50, 50) if `network` is None.
        learning_rate: Adam's step size.
        retrain_interval: The number of updates between retrainings. It rises to 1% of the sample
            count when that is larger, which keeps the cost of a long run linear.
        train_steps: The number of minibatches in a retraining.
        batch_size: The number of samples in a minibatch.
        regularization: The prior precision λ of the heads.
        a0: The shape parameter of the inverse-gamma prior on the noise variance.
        b0: The scale parameter of that prior.
        device: The torch device of the network. "cuda" is untested.
        network: A module that maps observations (or one arm's features) to features. The agent
            copies it, with its weights, and appends an output layer. For initial weights that
            depend on `seed`, pass a function that returns the module, given the input size or no
            argument.
    """

    type_id = "NeuralLinear"
    hyperparameter_keys = StorageKeys(
        retrain_interval="retrain_interval", train_steps="train_steps", batch_size="batch_size"
    )
    shapes = (Shape.CONTEXT, Shape.ARM_FEATURES)
    storage_keys = StorageKeys(
        network="network", heads="heads", buffer="buffer", retrain_at="retrain_at"
    )

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        hidden_sizes: Sequence[int] | None = None,
        learning_rate: float = 0.01,
        retrain_interval: int = 50,
        train_steps: int = 100,
        batch_size: int = 64,
        regularization: float = 0.25,
        a0: float = 6.0,
        b0: float = 6.0,
        device: "str | torch.device" = "cpu",
        network: "torch.nn.Module | Callable[..., torch.nn.Module] | None" = None,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        self.retrain_interval = validate_integer("retrain_interval", retrain_interval, 1)
        self.train_steps = validate_integer("train_steps", train_steps, 1)
        self.batch_size = validate_integer("batch_size", batch_size, 1)
        validate_array_size("train_steps minibatches", self.train_steps, self.batch_size)
        learning_rate = validate_positive("learning_rate", learning_rate)
        if hidden_sizes is not None and network is not None:
            raise ValueError("hidden_sizes and network are mutually exclusive")
        sizes = [self.problem.dim, *_validate_hidden_sizes(hidden_sizes)]

        from ..models.networks.build import build_network

        n_models = self.problem.n_models
        self.network = build_network(network, sizes, n_models, learning_rate, device, self.rng)
        self.heads = UnknownNoiseRidge(n_models, self.network.n_features, regularization, a0, b0)
        self.buffer = SampleBuffer(self.problem.dim, np.float32)
        self.retrain_at = self.retrain_interval
        if offline_dataset:
            self.buffer.add(*Samples.from_dataset(self.problem, offline_dataset))
            steps_per_epoch = math.ceil(len(offline_dataset) / self.batch_size)
            self._train_network(max(self.train_steps, steps_per_epoch))
            self._rebuild_heads()

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise_stds = self.heads.sample_noise_std(rng)
        return self.heads.sample_scores(self._embed_features(obs), noise_stds, rng)

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        embeddings = self._embed_features(observations)
        means, stds = map(self.problem.by_arm, self.heads.predict_batch(embeddings))
        rng = self._create_independent_rng()
        noise_stds = self.heads.sample_noise_stds(rng, DRAW_COUNT)
        return estimate_thompson_probabilities(
            self.heads, embeddings, means, stds, masks, rng, noise_stds
        )

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, stds = self.heads.predict(self._embed_features(obs))
        return means, self.heads.estimate_noise_std() * stds

    def _batch_estimates(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        embeddings = self._embed_features(observations)
        means, stds = map(self.problem.by_arm, self.heads.predict_batch(embeddings))
        return means, self.heads.estimate_noise_std() * stds

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        model_index, features = self.problem.played(obs, action)
        self.heads.add_sample(model_index, self._embed_features(features), reward)
        self.buffer.add(model_index, features[None], reward)
        if self.buffer.size >= self.retrain_at:
            self._train_network(self.train_steps)
            self._rebuild_heads()

    def _learn_batch(self, batch: OfflineDataset) -> None:
        """Retrain on the same schedule as `_learn`, but rebuild the heads only once."""
        samples = Samples.from_dataset(self.problem, batch)
        start = 0
        while (end := start + max(self.retrain_at - self.buffer.size, 1)) <= len(batch):
            self.buffer.add(*samples.take(slice(start, end)))
            self._train_network(self.train_steps)
            start = end
        if start:
            self._rebuild_heads()
        remaining = samples.take(slice(start, None))
        for model_index, features, reward in zip(*remaining, strict=True):
            self.heads.add_sample(model_index, self._embed_features(features), reward)
        self.buffer.add(*remaining)

    def _grow(self, problem: Problem) -> None:
        from ..models.networks.build import resize_output_layer

        self.heads.resize(problem.n_models)
        self.network = resize_output_layer(self.network, problem.n_models, self.rng)

    def _embed_features(self, features: np.ndarray) -> np.ndarray:
        """Map `features` (..., dim) to the last hidden layer's activations (..., n_features)."""
        return self.problem.map_features(self.network.embed_inputs, features.astype(np.float32))

    def _train_network(self, step_count: int) -> None:
        """Train on `step_count` minibatches from the buffer, and schedule the next retraining."""
        buffer = self.buffer
        batches = buffer.sample_minibatches(step_count, self.batch_size, self.rng)
        self.network.fit(buffer.features, buffer.models, buffer.rewards, batches)
        interval = max(self.retrain_interval, buffer.size // _OLD_SAMPLES_PER_NEW)
        self.retrain_at = buffer.size + interval

    def _rebuild_heads(self) -> None:
        """Refit the heads on the current embeddings of all samples."""
        self.heads.reset_models()
        for chunk in self.buffer.get_samples().iterate_chunks(_EMBEDDING_CHUNK_SIZE):
            self.heads.add_samples(
                chunk.models, self.network.embed_inputs(chunk.features), chunk.rewards
            )


def _validate_hidden_sizes(hidden_sizes: Any) -> list[int]:
    """Return `hidden_sizes` as a list of positive integers, or the default sizes if it is None."""
    if hidden_sizes is None:
        return [50, 50]
    if np.ndim(hidden_sizes) != 1 or not len(hidden_sizes):
        raise ValueError(f"hidden_sizes must be a non-empty sequence, got {hidden_sizes!r}")
    return [validate_integer("each of hidden_sizes", size, 1) for size in hidden_sizes]
