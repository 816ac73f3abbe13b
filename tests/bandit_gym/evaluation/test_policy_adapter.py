"""Tests of how agents are queried."""

import pytest

import agents
from bandit_gym.evaluation.policy_adapter import has_stateful_act
from tests.support.factories import create_agent, create_env

from .test_backtesting import RecordingAgent


@pytest.mark.parametrize(
    ("agent_class", "expected"),
    [
        (agents.ArtificialReplay, True),
        (agents.LinUCB, False),
        (agents.LinTS, False),
        (agents.SquareCB, False),
        (RecordingAgent, False),
    ],
)
def test_has_stateful_act_detects_agents_that_change_in_act(agent_class, expected):
    env = create_env("context")
    actual = has_stateful_act(create_agent(agent_class, env), env.offline_dataset.contexts)
    assert actual == expected
