"""The JIT-compiled backend: forward pass, backward pass and Adam for a ReLU perceptron on the CPU.

At the papers' sizes torch spends nearly all its time on dispatch. The compiled functions use one
flat float32 vector in torch's order: each layer's weights (output_size, input_size), then its
biases. Activations have shape (n_units, n_samples), so the inner loops vectorize over a minibatch.
"""

import numpy as np
import torch
from torch import nn

from ...numerics.jit import jit_compile
from ...state import StorageKeys
from . import Network

# Torch's defaults for Adam.
_BETA1 = 0.9
_BETA2 = 0.999
_EPSILON = 1e-8
# Smaller moments are set to zero. Those of inactive units would decay to slow subnormal numbers.
_FLUSH_THRESHOLD = 1e-30


class FusedNetwork(Network):
    """A ReLU perceptron whose entire training loop runs in compiled code."""

    type_id = "FusedNetwork"
    storage_keys = StorageKeys(parameters="parameters", moments="moments", step_count="steps")

    def __init__(self, module: nn.Sequential, learning_rate: float) -> None:
        layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear)]
        self.sizes = np.array([layers[0].in_features, *(layer.out_features for layer in layers)])
        self.n_features = layers[-1].in_features
        self.learning_rate = learning_rate
        self._module = module
        self.parameters = nn.utils.parameters_to_vector(module.parameters()).detach().numpy()
        self.moments = np.zeros((2, len(self.parameters)), np.float32)
        self.step_count = 0

    @property
    def module(self) -> nn.Sequential:
        nn.utils.vector_to_parameters(torch.tensor(self.parameters), self._module.parameters())
        return self._module

    def embed_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return _compute_embeddings(self.parameters, self.sizes, inputs)

    def fit(
        self, inputs: np.ndarray, outputs: np.ndarray, rewards: np.ndarray, batches: np.ndarray
    ) -> None:
        adam_state = (self.moments, self.step_count, self.learning_rate)
        _fit_minibatches(
            self.parameters, self.sizes, *adam_state, inputs, outputs, rewards, batches
        )
        self.step_count += len(batches)


@jit_compile
def _get_layer(flat: np.ndarray, sizes: np.ndarray, layer: int) -> tuple[np.ndarray, np.ndarray]:
    """Return views of the weights and biases of layer number `layer` in the vector `flat`."""
    start = 0
    for earlier in range(layer):
        start += (sizes[earlier] + 1) * sizes[earlier + 1]
    unit_count = sizes[layer + 1]
    end = start + sizes[layer] * unit_count
    return flat[start:end].reshape((unit_count, sizes[layer])), flat[end : end + unit_count]


@jit_compile
def _compute_activations(
    parameters: np.ndarray, sizes: np.ndarray, inputs: np.ndarray
) -> list[np.ndarray]:
    """Return `inputs` (dim, n_samples), followed by each hidden layer's activations."""
    activations = [inputs]
    for layer in range(len(sizes) - 2):
        weights, biases = _get_layer(parameters, sizes, layer)
        hidden = np.dot(weights, activations[-1])
        for unit in range(len(hidden)):
            bias = biases[unit]
            for sample in range(hidden.shape[1]):
                value = hidden[unit, sample] + bias
                hidden[unit, sample] = np.float32(0) if value < 0 else value
        activations.append(hidden)
    return activations


@jit_compile
def _compute_embeddings(
    parameters: np.ndarray, sizes: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    hidden = _compute_activations(parameters, sizes, inputs.T.copy())[-1]
    features = np.empty((len(inputs), len(hidden)))
    for sample in range(len(inputs)):
        for unit in range(len(hidden)):
            features[sample, unit] = hidden[unit, sample]
    return features


@jit_compile
def _backpropagate_errors(
    parameters: np.ndarray,
    sizes: np.ndarray,
    activations: list[np.ndarray],
    errors: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill `gradient` from `errors`, the loss's derivatives, of shape (n_outputs, n_samples)."""
    for layer in range(len(sizes) - 2, -1, -1):
        weight_gradient, bias_gradient = _get_layer(gradient, sizes, layer)
        np.dot(errors, activations[layer].T, weight_gradient)
        for unit in range(len(errors)):
            total = np.float32(0)
            for sample in range(errors.shape[1]):
                total += errors[unit, sample]
            bias_gradient[unit] = total
        if layer:
            errors = np.dot(_get_layer(parameters, sizes, layer)[0].T, errors)
            flat_errors = errors.ravel()
            flat_activations = activations[layer].ravel()
            for index in range(len(flat_errors)):
                flat_errors[index] *= np.float32(flat_activations[index] > 0)


@jit_compile
def _take_adam_step(
    parameters: np.ndarray, gradient: np.ndarray, moments: np.ndarray, step: int, rate: float
) -> None:
    """Update `parameters` and `moments` (2, n_parameters) in place. `step` counts from 1."""
    f32 = np.float32
    step_size = f32(rate / (1 - _BETA1**step))
    correction = f32(1 / np.sqrt(1 - _BETA2**step))
    means = moments[0]
    squares = moments[1]
    for index in range(len(parameters)):
        derivative = gradient[index]
        mean = f32(_BETA1) * means[index] + f32(1 - _BETA1) * derivative
        square = f32(_BETA2) * squares[index] + f32(1 - _BETA2) * derivative * derivative
        means[index] = mean if abs(mean) > f32(_FLUSH_THRESHOLD) else f32(0)
        squares[index] = square if square > f32(_FLUSH_THRESHOLD) else f32(0)
        parameters[index] -= step_size * mean / (np.sqrt(square) * correction + f32(_EPSILON))


@jit_compile
def _fit_minibatches(
    parameters: np.ndarray,
    sizes: np.ndarray,
    moments: np.ndarray,
    step_count: int,
    learning_rate: float,
    inputs: np.ndarray,
    outputs: np.ndarray,
    rewards: np.ndarray,
    batches: np.ndarray,
) -> None:
    gradient = np.empty_like(parameters)
    batch = np.empty((sizes[0], batches.shape[1]), np.float32)
    weights, biases = _get_layer(parameters, sizes, len(sizes) - 2)
    for step in range(len(batches)):
        sample_indices = batches[step]
        for index in range(len(sample_indices)):
            for column in range(sizes[0]):
                batch[column, index] = inputs[sample_indices[index], column]
        activations = _compute_activations(parameters, sizes, batch)
        predictions = np.dot(weights, activations[-1])
        errors = np.zeros_like(predictions)
        for index in range(len(sample_indices)):
            output = outputs[sample_indices[index]]
            error = predictions[output, index] + biases[output] - rewards[sample_indices[index]]
            errors[output, index] = 2 * error / len(sample_indices)
        _backpropagate_errors(parameters, sizes, activations, errors, gradient)
        _take_adam_step(parameters, gradient, moments, step_count + step + 1, learning_rate)
