"""The torch backend, for any module on any device."""

import zlib
from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import nn

from . import Network

_MOMENT_KEYS = ("exp_avg", "exp_avg_sq")


class EagerNetwork(Network):
    """A network that torch's autograd and Adam train."""

    type_id = "EagerNetwork"

    def __init__(self, module: nn.Sequential, learning_rate: float) -> None:
        output_weights = module.get_parameter("1.weight")
        self.n_features = output_weights.shape[1]
        self.device = output_weights.device
        self._module = module
        self.learning_rate = learning_rate
        self._optimizer = torch.optim.Adam(module.parameters(), learning_rate, fused=True)
        self.step_count = 0

    @property
    def module(self) -> nn.Sequential:
        return self._module

    def embed_inputs(self, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            features = self._module[0](torch.tensor(inputs, device=self.device))
        return features.cpu().numpy().astype(np.float64, order="C")

    def fit(
        self, inputs: np.ndarray, outputs: np.ndarray, rewards: np.ndarray, batches: np.ndarray
    ) -> None:
        # Dropout draws from torch's global generator, so seed it here and restore its state after.
        devices = [] if self.device.type == "cpu" else [self.device]
        with torch.random.fork_rng(devices, device_type=self.device.type), torch.enable_grad():
            torch.manual_seed(zlib.crc32(batches.tobytes()) + self.step_count)
            self._module.train()
            self._optimizer.param_groups[0]["lr"] = self.learning_rate
            for indices in batches:
                x, selected, y = (
                    torch.as_tensor(array[indices], device=self.device)
                    for array in (inputs, outputs, rewards)
                )
                predictions = self._module(x).gather(1, selected[:, None])[:, 0]
                self._optimizer.zero_grad()
                nn.functional.mse_loss(predictions, y.float()).backward()
                self._optimizer.step()
            self._module.eval()
        self.step_count += len(batches)

    def state(self) -> dict[str, np.ndarray]:
        """Return the arrays in `FusedNetwork`'s layout, so either backend can load them.

        The module's buffers are added under the prefix "buffers.".
        """
        parameters = list(self._module.parameters())
        adam_state = self._optimizer.state
        moments = [
            _flatten_tensors(
                adam_state.get(p, {}).get(key, torch.zeros_like(p)) for p in parameters
            )
            for key in _MOMENT_KEYS
        ]
        buffers = {
            f"buffers.{name}": buffer.cpu().numpy().copy()
            for name, buffer in self._module.named_buffers()
        }
        return buffers | {
            "parameters": _flatten_tensors(parameters),
            "moments": np.array(moments),
            "steps": np.array(self.step_count),
        }

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        parameters = list(self._module.parameters())
        self.step_count = int(arrays["steps"])
        stacked = np.vstack([arrays["parameters"], arrays["moments"]])
        sizes = [parameter.numel() for parameter in parameters]
        blocks = torch.tensor(stacked, device=self.device).split(sizes, dim=1)
        with torch.no_grad():
            for parameter, block in zip(parameters, blocks, strict=True):
                weights, *moments = (row.reshape(parameter.shape).clone() for row in block)
                parameter.copy_(weights)
                step = torch.tensor(float(self.step_count), device=self.device)
                adam_state = dict(zip(_MOMENT_KEYS, moments, strict=True), step=step)
                self._optimizer.state[parameter] = adam_state
            for name, buffer in self._module.named_buffers():
                buffer.copy_(torch.tensor(arrays[f"buffers.{name}"]))


def _flatten_tensors(tensors: Iterable[torch.Tensor]) -> np.ndarray:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu().numpy()
