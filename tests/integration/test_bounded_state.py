"""An agent's state size is bounded, unless docs/serving.md says that it keeps every sample."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import agents
from tests.support.builtin_agents import PAIRS_WITH_ARMS, parametrize_agents
from tests.support.factories import create_agent, create_env

UNBOUNDED_AGENTS = {"NeuralLinear", "NeuralLinearAR"}
WRAPPER_AGENTS = {"ArtificialReplay", "FullStart", "NoHistory"}
# Its sample caps exceed this test's sample count; its own tests reach them.
TESTED_ELSEWHERE = {"AdaptiveTransfer"}


def iterate_state_sizes(agent, env, batch_count, batch_size):
    """Yield the size in bytes of the agent's state after each batch."""
    rng = np.random.default_rng(0)
    obs = env.reset(seed=0)[0]
    observations = np.broadcast_to(obs, (batch_size, *obs.shape))
    for _ in range(batch_count):
        actions = rng.integers(env.action_space.n, size=batch_size)
        agent.update_batch(observations, actions, rng.random(batch_size))
        yield sum(array.nbytes for array in agent.state().values())


@parametrize_agents(
    list(dict(reversed(PAIRS_WITH_ARMS)).items()), exclude=UNBOUNDED_AGENTS | TESTED_ELSEWHERE
)
def test_state_size_is_constant_over_tenfold_samples(agent_class, problem_type):
    env = create_env(problem_type)
    settings = {"base": agents.LinTS} if agent_class.__name__ in WRAPPER_AGENTS else {}
    first, *_, last = iterate_state_sizes(create_agent(agent_class, env, **settings), env, 10, 100)
    assert last == pytest.approx(first, abs=100)


@pytest.mark.parametrize("batch_size", [50, 200, 1000])
def test_regressor_state_size_is_bounded_by_max_rows(batch_size):
    env = create_env("context")
    agent = create_agent(agents.SquareCB, env, model=Ridge(), max_rows=1000)
    state_sizes = list(iterate_state_sizes(agent, env, 4000 // batch_size, batch_size))[
        1000 // batch_size - 1 :
    ]
    assert max(state_sizes) <= 1.5 * state_sizes[0]
