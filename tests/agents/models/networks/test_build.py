import copy

import numpy as np
import pytest
import torch
from torch import nn

from agents import NeuralLinear
from agents.models.networks.build import build_network
from agents.models.networks.eager import EagerNetwork
from agents.models.networks.fused import FusedNetwork
from tests.support.factories import create_agent, create_env


@pytest.mark.parametrize("sizes", [[3, 50, 50], [5, 8], [2, 6, 7, 4]])
@pytest.mark.slow
def test_both_backends_match_torch_autograd_and_adam(sizes):
    rng = np.random.default_rng(0)
    fused = build_network(None, sizes, 4, 0.01, "cpu", rng)
    reference = copy.deepcopy(fused.module)
    eager = EagerNetwork(copy.deepcopy(reference), 0.01)
    x = rng.standard_normal((40, sizes[0])).astype(np.float32)
    arms = rng.integers(4, size=40)
    y = rng.standard_normal(40)
    batches = rng.integers(40, size=(12, 16))

    adam = torch.optim.Adam(reference.parameters(), 0.01)
    for indices in batches:
        adam.zero_grad()
        predictions = reference(torch.tensor(x[indices]))[range(16), arms[indices]]
        ((predictions - torch.tensor(y[indices])) ** 2).mean().backward()
        adam.step()

    assert isinstance(fused, FusedNetwork)
    for network in (fused, eager):
        network.fit(x, arms, y, batches[:5])
    fused_state = fused.state()
    fused.restore(eager.state())
    eager.restore(fused_state)
    for network in (fused, eager):
        network.fit(x, arms, y, batches[5:])
        torch.testing.assert_close(
            network.module.state_dict(), reference.state_dict(), atol=2e-5, rtol=0
        )
        np.testing.assert_allclose(
            network.embed_inputs(x), reference[0](torch.tensor(x)).detach(), atol=1e-4
        )


def test_fused_backend_is_chosen_only_for_small_relu_perceptrons():
    def get_backend_class(*layers):
        env = create_env("context", n_offline=0)
        return type(create_agent(NeuralLinear, env, network=nn.Sequential(*layers)).network)

    hooked = nn.Linear(3, 4)
    hooked.register_forward_hook(lambda module, inputs, output: 2 * output)
    assert get_backend_class(nn.Linear(3, 4), nn.ReLU()) is FusedNetwork
    assert get_backend_class(nn.Linear(3, 4), nn.Tanh()) is EagerNetwork
    assert (
        get_backend_class(nn.Linear(3, 600_000), nn.ReLU(), nn.Linear(600_000, 4), nn.ReLU())
        is EagerNetwork
    )
    assert get_backend_class(nn.Linear(3, 4)) is EagerNetwork
    assert get_backend_class(nn.Linear(3, 4, bias=False), nn.ReLU()) is EagerNetwork
    assert get_backend_class(nn.Linear(3, 4).requires_grad_(False), nn.ReLU()) is EagerNetwork
    assert get_backend_class(hooked, nn.ReLU()) is EagerNetwork
