"""A file keeps the constructor defaults that were in effect when it was saved."""

import copy
from functools import partial

import pytest

import agents
from agents.models import LinearModel
from agents.online.linear_agent import LinearAgent
from agents.state.defaults import record_defaults
from tests.support.factories import create_agent, create_env, create_spaces, run_steps
from tests.support.saved_agents import (
    PositionalAgent,
    assert_same_actions,
    save_and_load,
)


@pytest.mark.parametrize(
    ("agent_class", "settings", "declaring_class", "default"),
    [
        (agents.LinTS, {}, LinearAgent, {"alpha": 9.0}),
        (agents.FullStart, {"base": agents.LinTS}, LinearAgent, {"alpha": 9.0}),
        (agents.NeuralLinearAR, {}, agents.NeuralLinear, {"hidden_sizes": (3,)}),
        (agents.SquareCB, {"model": LinearModel}, LinearModel, {"regularization": 99.0}),
    ],
)
def test_changed_builtin_default_does_not_affect_saved_agent(
    agent_class, settings, declaring_class, default, tmp_path, monkeypatch
):
    env = create_env("context")
    agent = create_agent(agent_class, env, **settings)
    agent.save(tmp_path / "agent")
    constructor = declaring_class.__init__.__wrapped__
    monkeypatch.setattr(constructor, "__kwdefaults__", constructor.__kwdefaults__ | default)
    monkeypatch.setattr(declaring_class, "__init__", constructor)
    monkeypatch.setattr(declaring_class, "__init__", record_defaults(declaring_class))
    assert (
        run_steps(env, create_agent(agent_class, env, **settings), 70)[0]
        != run_steps(env, copy.deepcopy(agent), 70)[0]
    ).any()
    assert_same_actions(env, save_and_load(agents.load(tmp_path / "agent"), tmp_path), agent)


def test_changed_user_default_does_not_affect_saved_agent(tmp_path):
    class ChangedDefaultAgent(agents.LinUCB):
        def __init__(self, observations, actions, log=None, exploration_scale=99.0, *, seed=None):
            super().__init__(observations, actions, log, seed=seed, alpha=exploration_scale / 10)
            self.received = [exploration_scale]

    assert save_and_load(
        PositionalAgent(*create_spaces(1, 2)), tmp_path, cls=ChangedDefaultAgent
    ).received == [1.0]


def test_user_constructor_is_not_wrapped():
    def initialize_agent(self, *args, bonus=1.0, **kwargs):
        agents.Uniform.__init__(self, *args, **kwargs)

    agent_class = type("UserAgent", (agents.Uniform,), {"__init__": initialize_agent})
    assert agent_class.__init__ is initialize_agent


def create_user_classes(default):
    """Return user classes by role. Only their constructors can restore `received`."""

    class Parent(agents.Uniform):
        def __init__(self, *args, bonus=default, **kwargs):
            super().__init__(*args, **kwargs)
            self.received = [bonus]

    class ForwardingChild(Parent):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

    class OverridingChild(Parent):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, bonus=7, **kwargs)

    class Model(LinearModel):
        def __init__(self, problem, bonus=default, **kwargs):
            super().__init__(problem, **kwargs)
            self.received = [bonus]

    return {
        "parent": Parent,
        "partial": partial(Parent),
        "forwarding": ForwardingChild,
        "overriding": OverridingChild,
        "model": Model,
    }


@pytest.mark.parametrize(
    ("role", "expected"), [("parent", 1), ("partial", 1), ("forwarding", 1), ("overriding", 7)]
)
def test_changed_default_of_user_base_does_not_affect_saved_agent(role, expected, tmp_path):
    agent = agents.NoHistory(*create_spaces(1, 2), base=create_user_classes(1)[role])
    for default in (2, 3):
        agent = save_and_load(agent, tmp_path, base=create_user_classes(default)[role])
        assert agent.learner.received == [expected]


def test_changed_default_of_user_model_does_not_affect_saved_agent(tmp_path):
    agent = agents.SquareCB(*create_spaces(1, 2), model=create_user_classes(1)["model"])
    loaded = save_and_load(agent, tmp_path, model=create_user_classes(2)["model"])
    assert loaded.model.received == [1]
