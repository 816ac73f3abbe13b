"""Network construction, and the choice of a training backend."""

import copy
import inspect
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from bandit_gym.core import validate_array_size

from . import Network
from .eager import EagerNetwork
from .fused import FusedNetwork

# Above this size matrix products dominate dispatch, so torch is about as fast, and multithreaded.
MAX_FUSED_PARAMETERS = 4_000_000


def build_network(
    body: nn.Module | Callable[..., nn.Module] | None,
    sizes: Sequence[int],
    n_outputs: int,
    learning_rate: float,
    device: str | torch.device,
    rng: np.random.Generator,
) -> Network:
    """Build a network from a body and a new linear output layer.

    Args:
        body: The module to copy, a factory of one, or None for a perceptron with ReLU activations.
        sizes: The input size, followed by the hidden layer sizes to use if `body` is None.
        n_outputs: The size of the output layer.
        learning_rate: Adam's step size.
        device: The torch device.
        rng: Draws the initial weights.

    Returns:
        A `FusedNetwork` for a small ReLU perceptron on the CPU, otherwise an `EagerNetwork`.
    """
    device = _validate_device(device)
    if body is None:
        body = nn.Sequential()
        for input_size, output_size in pairwise(sizes):
            body.extend([_create_linear_layer(input_size, output_size, rng), nn.ReLU()])
    elif isinstance(body, nn.Module):
        body = copy.deepcopy(body)
    else:
        body = _call_factory(body, sizes[0], rng)
    body.to(device, torch.float32).eval()
    output_layer = _create_linear_layer(_count_features(body, sizes[0], device), n_outputs, rng)
    module = nn.Sequential(body, output_layer.to(device))
    is_small = sum(parameter.numel() for parameter in module.parameters()) <= MAX_FUSED_PARAMETERS
    if device.type == "cpu" and is_small and _is_relu_mlp(body):
        return FusedNetwork(module, learning_rate)
    return EagerNetwork(module, learning_rate)


def resize_output_layer(network: Network, n_outputs: int, rng: np.random.Generator) -> Network:
    """Return `network` extended to `n_outputs` outputs. New weights and Adam moments are zero."""
    module = network.module
    biases = module.get_parameter("1.bias")
    output_layer = _create_linear_layer(network.n_features, n_outputs, rng).to(biases.device)
    arrays = network.state()
    added_count = n_outputs - len(biases)
    # Each flat vector ends with the output layer: a row of weights per output, then the biases.
    end = len(arrays["parameters"])
    indices = [end - len(biases)] * (added_count * network.n_features) + [end] * added_count
    for name in ("parameters", "moments"):
        arrays[name] = np.insert(arrays[name], indices, 0, axis=-1)
    module = nn.Sequential(module[0], output_layer)
    resized = type(network)(module, network.learning_rate)  # type: ignore[call-arg]
    resized.restore(arrays)
    return resized


def _call_factory(factory: object, input_size: int, rng: np.random.Generator) -> nn.Module:
    """Return the module that `factory` creates while torch's generator is seeded from `rng`."""
    module = factory
    if callable(factory):
        arguments = []
        try:
            inspect.signature(factory).bind()
        except TypeError:
            arguments.append(input_size)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            module = factory(*arguments)
    if not isinstance(module, nn.Module):
        raise TypeError(f"network must be a torch.nn.Module or return one, got {module!r}")
    return copy.deepcopy(module)  # The factory may close over layers that other agents share.


def _validate_device(device: str | torch.device) -> torch.device:
    try:
        return torch.empty(0, device=device).device
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(f"device {device!r} cannot be used: {error}") from None


def _create_linear_layer(input_size: int, output_size: int, rng: np.random.Generator) -> nn.Linear:
    """Return a layer with torch's default initialization, drawn from `rng` and not from torch."""
    validate_array_size("a layer of hidden_sizes", input_size, output_size)
    layer = nn.Linear(input_size, output_size, device="meta")
    for name, shape in [("weight", (output_size, input_size)), ("bias", (output_size,))]:
        values = rng.uniform(-1, 1, shape) / np.sqrt(input_size)
        setattr(layer, name, nn.Parameter(torch.from_numpy(values.astype(np.float32))))
    return layer


def _count_features(body: nn.Module, input_size: int, device: torch.device) -> int:
    """Return the output size of `body`, measured on a batch of two zero vectors."""
    try:
        with torch.no_grad():
            features = body(torch.zeros(2, input_size, device=device))
    except RuntimeError as error:
        raise ValueError(f"network must accept inputs of size {input_size}: {error}") from None
    if not isinstance(features, torch.Tensor) or features.ndim != 2 or len(features) != 2:
        raise ValueError("network must return a tensor of shape (n_samples, n_features)")
    return features.shape[1]


def _is_relu_mlp(body: nn.Module) -> bool:
    """Return whether `FusedNetwork` computes exactly the same function as `body`."""
    if type(body) is not nn.Sequential:
        return False
    reference = nn.Sequential(nn.Linear(1, 1, device="meta"))
    return (
        [type(layer) for layer in body] == [nn.Linear, nn.ReLU] * (len(body) // 2)
        # Two trainable tensors per linear layer: no missing bias, and no frozen or tied weights.
        and sum(parameter.requires_grad for parameter in body.parameters()) == len(body)
        # Hooks and patched methods appear as attributes that are empty in a new module.
        and _list_populated_attributes(body) <= _list_populated_attributes(reference)
    )


def _list_populated_attributes(module: nn.Module) -> set[str]:
    """Return the names of callable or non-empty dict attributes in `module` and its submodules."""
    return {
        name
        for submodule in module.modules()
        for name, value in vars(submodule).items()
        if callable(value) or (isinstance(value, dict) and value)
    }
