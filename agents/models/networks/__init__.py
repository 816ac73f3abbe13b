"""NeuralLinear's network: one interface, with a JIT-compiled backend and a torch backend."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from ...state import Stateful, StorageKeys

if TYPE_CHECKING:
    import torch


class Network(Stateful, ABC):
    """A torch module that maps inputs to `n_features` features, then to one output per model."""

    type_id = "Network"
    hyperparameter_keys = StorageKeys(learning_rate="learning_rate")
    n_features: int
    learning_rate: float

    @property
    @abstractmethod
    def module(self) -> "torch.nn.Sequential":
        """The body and the output layer, with their current weights."""

    @abstractmethod
    def embed_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """Map float32 `inputs` (n_samples, dim) to float64 features (n_samples, n_features)."""

    @abstractmethod
    def fit(
        self, inputs: np.ndarray, outputs: np.ndarray, rewards: np.ndarray, batches: np.ndarray
    ) -> None:
        """Take one Adam step per minibatch on the mean squared error of the selected outputs.

        Args:
            inputs: Float32, of shape (n_samples, dim).
            outputs: The index of each sample's selected output, of shape (n_samples,).
            rewards: The regression targets, of shape (n_samples,).
            batches: Sample indices, of shape (n_steps, batch_size).
        """
