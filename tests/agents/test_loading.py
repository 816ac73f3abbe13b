"""A loaded agent continues exactly where the saved one stopped."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from sklearn.linear_model import Ridge
from torch import nn

import agents
import bandit_gym
from agents.state import Stored
from tests.support.builtin_agents import parametrize_supported
from tests.support.factories import create_agent, create_env, create_spaces, run_steps
from tests.support.saved_agents import (
    PositionalAgent,
    RequiredDatasetAgent,
    assert_same_actions,
    save_and_load,
)


@parametrize_supported
@pytest.mark.slow
def test_loaded_agent_selects_same_actions(agent_class, problem_type, tmp_path):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    run_steps(env, agent, 30)
    agent.save(tmp_path / "agent")
    agents.load(tmp_path / "agent").save(tmp_path / "agent")
    assert [path.name for path in tmp_path.iterdir()] == ["agent"]
    assert_same_actions(env, agents.load(tmp_path / "agent"), agent)


@pytest.mark.parametrize(
    ("agent_class", "settings"),
    [
        (
            agents.ArtificialReplay,
            {"base": agents.LinTS, "alpha": np.float32(0.3), "epsilon": "auto"},
        ),
        (agents.NeuralLinear, {"hidden_sizes": (7, 5), "retrain_interval": np.int64(9)}),
        (agents.HybridLinUCB, {"bias_bound": np.full((4, 3), 0.1), "tight": True}),
        (agents.WarmStart, {"drift_precision": "auto", "base": agents.LinUCB}),
    ],
)
def test_constructor_arguments_are_saved(agent_class, settings, tmp_path):
    env = create_env("context")
    agent = create_agent(agent_class, env, **settings)
    run_steps(env, agent, 30)
    agent.save(tmp_path / "agent")
    assert_same_actions(env, agents.load(tmp_path / "agent"), agent)


class FixedAlphaAgent(agents.LinUCB):
    def _scores(self, obs, rng):
        return self.posterior.compute_upper_bounds(obs, 0.2)


@pytest.mark.parametrize(
    "user_code",
    [
        {"base": FixedAlphaAgent},
        {"metric": distance.cityblock},
        {"network": nn.Sequential(nn.Linear(3, 6), nn.Tanh())},
    ],
    ids=lambda user_code: next(iter(user_code)),
)
def test_load_requires_user_code_by_name(user_code, tmp_path):
    env = create_env("context")
    agent = create_agent(agents.ArtificialReplay, env, **user_code)
    run_steps(env, agent, 30)
    agent.save(tmp_path / "agent")
    with pytest.raises(ValueError, match=f"pass {next(iter(user_code))}="):
        agents.load(tmp_path / "agent")
    assert_same_actions(env, agents.load(tmp_path / "agent", **user_code), agent)


def test_load_rejects_network_of_different_shape(tmp_path):
    def create_network(units):
        return nn.Sequential(nn.Linear(3, units), nn.ReLU())

    create_agent(agents.NeuralLinear, create_env("context"), network=create_network(6)).save(
        tmp_path / "agent"
    )
    with pytest.raises(ValueError, match="does not fit this network"):
        agents.load(tmp_path / "agent", network=create_network(7))


def test_saved_schema_suffices_for_serving(tmp_path):
    table = pd.DataFrame({"city": list("abab"), "offer": list("xyyx"), "reward": [1, 1, 0, 0]})
    log = bandit_gym.read_log(table, action="offer", reward="reward", context=["city"])
    agent = agents.LinUCB(log.observation_space, log.action_space, log.dataset, alpha=0)
    agent.save(tmp_path / "agent", log.schema)
    agents.load(tmp_path / "agent").save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    actual = [loaded.schema.arms[loaded.act(loaded.schema.encode({"city": c}))] for c in "ab"]
    assert actual == ["x", "y"]
    with pytest.raises(ValueError, match="schema"):
        agents.LinUCB(*create_spaces(9, 2)).save(tmp_path / "other", log.schema)


@pytest.mark.slow
def test_agent_selects_same_actions_in_another_process():
    env = create_env("context")
    agent = create_agent(agents.AdaptiveTransfer, env)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        actual = pool.submit(run_steps, env, agent, 30).result()[0]
    np.testing.assert_array_equal(actual, run_steps(env, agent, 30)[0])


@pytest.mark.parametrize(
    ("agent_class", "arguments"),
    [(PositionalAgent, (30,)), (RequiredDatasetAgent, (5,)), (RequiredDatasetAgent, (5, 2.0))],
)
def test_positional_arguments_and_required_dataset_are_supported(agent_class, arguments, tmp_path):
    env = create_env("context")
    agent = agent_class(env.observation_space, env.action_space, env.offline_dataset, *arguments)
    assert_same_actions(env, save_and_load(agent, tmp_path, cls=agent_class), agent)


def test_reassigned_hyperparameter_is_saved(tmp_path):
    env = create_env("context")
    builtin_agent = create_agent(agents.LinUCB, env)
    user_agent = create_agent(RequiredDatasetAgent, env)
    wrapper = create_agent(agents.FullStart, env, base=agents.LinTS, alpha=0.1)
    builtin_agent.alpha = 9.0
    wrapper.learner.alpha = 9.0
    user_agent.noise_scale = 9.0
    for agent, user_code in [
        (builtin_agent, {}),
        (wrapper, {}),
        (user_agent, {"cls": RequiredDatasetAgent}),
    ]:
        assert_same_actions(env, save_and_load(agent, tmp_path, **user_code), agent)


def test_load_requires_regressor_as_user_code(tmp_path):
    env = create_env("context")
    agent = create_agent(agents.EpsilonGreedy, env, model=Ridge(), growth=0.5)
    with pytest.raises(ValueError, match=r"pass model= \(Ridge"):
        save_and_load(agent, tmp_path)
    assert_same_actions(env, save_and_load(agent, tmp_path, model=Ridge()), agent)


def rename_totals(template, stored):
    return Stored(stored.arrays | {"sums": stored.arrays["totals"]}, stored.attributes)


def rebuild_agent(template, stored):
    agent = type(template)(template.observation_space, template.action_space)
    agent.sums = 2 * stored.arrays["sums"]
    return agent


@pytest.mark.parametrize(
    ("upgrades", "expected"), [((rename_totals,), 3), ((rename_totals, rebuild_agent), 6)]
)
def test_each_upgrade_runs_once_in_wrapped_agent(upgrades, expected, tmp_path):
    def create_class_version(name, upgrades):
        def initialize_agent(self, *args, **kwargs):
            agents.Uniform.__init__(self, *args, **kwargs)
            setattr(self, name, np.zeros(2))

        members = {"__init__": initialize_agent, "state_names": (name,), "upgrades": upgrades}
        return type("UserAgent", (agents.Uniform,), members)

    old_class = create_class_version("totals", ())
    new_class = create_class_version("sums", upgrades)
    agent = agents.NoHistory(*create_spaces(1, 2), base=old_class)
    agent.learner.totals += 3
    upgraded = save_and_load(
        save_and_load(agent, tmp_path, base=new_class), tmp_path, base=new_class
    )
    assert upgraded.learner.sums.tolist() == [expected] * 2
