import numpy as np
import pytest
import torch
from torch import nn

from agents import NeuralLinear
from tests.support.factories import create_spaces
from tests.support.saved_agents import save_and_load


@pytest.mark.parametrize("factory", [lambda: nn.Linear(3, 4), lambda size: nn.Linear(size, 4)])
def test_network_factory_is_seeded_by_agent(factory, tmp_path):
    global_state = torch.get_rng_state()
    instances = [NeuralLinear(*create_spaces(3, 2), network=factory, seed=s) for s in (0, 0, 1)]
    instances.append(save_and_load(instances[0], tmp_path, network=factory))
    inputs = np.ones((1, 3), np.float32)
    first, same_seed, other_seed, loaded = (a.network.embed_inputs(inputs) for a in instances)
    np.testing.assert_array_equal(same_seed, first)
    np.testing.assert_array_equal(loaded, first)
    assert not np.array_equal(other_seed, first)
    assert torch.equal(torch.get_rng_state(), global_state)
