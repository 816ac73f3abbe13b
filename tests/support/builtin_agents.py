"""The expected capabilities of every exported agent, stated independently of the code."""

import inspect

import pytest

import agents
from tests.support.factories import PROBLEM_TYPES

ALL_TYPES = tuple(PROBLEM_TYPES)
ARM_TYPES = ("context", "arm features", "arms")
SUPPORTED_PROBLEM_TYPES = {
    "AdaptiveTransfer": ALL_TYPES,
    "ArrowCB": ARM_TYPES,
    "ArtificialReplay": ARM_TYPES,
    "BallIntersection": ALL_TYPES,
    "EpsilonGreedy": ARM_TYPES,
    "FullStart": ARM_TYPES,
    "HUCB1": ARM_TYPES,
    "HybridLinUCB": ALL_TYPES,
    "LinTS": ALL_TYPES,
    "LinUCB": ALL_TYPES,
    "MinUCB": ARM_TYPES,
    "NeuralLinear": ARM_TYPES,
    "NeuralLinearAR": ARM_TYPES,
    "NoHistory": ARM_TYPES,
    "OFUL": ALL_TYPES,
    "OOPE": ("arm features",),
    "SquareCB": ARM_TYPES,
    "ThompsonSampling": ARM_TYPES,
    "UCB": ARM_TYPES,
    "UCB1": ARM_TYPES,
    "Uniform": ALL_TYPES,
    "WarmStart": ALL_TYPES,
}
IGNORE_OBSERVATIONS = {"HUCB1", "MinUCB", "UCB1"}
IGNORE_OFFLINE_DATA = {"NoHistory", "Uniform"}
LEARN_WHILE_ACTING = {"ArtificialReplay", "NeuralLinearAR"}
EXPLORE_IN_PHASES = {"OOPE"}
CANNOT_ADD_ARMS = {"BallIntersection", "HybridLinUCB", "MinUCB", "OOPE"}

BUILTIN_AGENTS = [
    value
    for value in map(vars(agents).get, agents.__all__)
    if inspect.isclass(value)
    and issubclass(value, agents.Agent)
    and value not in (agents.Agent, agents.Conservative, agents.SB3Agent)
]
ALL_PAIRS = [
    (agent_class, problem_type) for agent_class in BUILTIN_AGENTS for problem_type in PROBLEM_TYPES
]
SUPPORTED_PAIRS = [
    (agent_class, problem_type)
    for agent_class, problem_type in ALL_PAIRS
    if problem_type in SUPPORTED_PROBLEM_TYPES[agent_class.__name__]
]
PAIRS_WITH_ARMS = [
    (agent_class, problem_type)
    for agent_class, problem_type in SUPPORTED_PAIRS
    if problem_type != "ball"
]


def parametrize_agents(pairs, exclude=()):
    """Parametrize a test over (class, problem type) `pairs`, except the names in `exclude`."""
    pairs = [
        (agent_class, problem_type)
        for agent_class, problem_type in pairs
        if agent_class.__name__ not in exclude
    ]
    ids = [f"{agent_class.__name__}-{problem_type}" for agent_class, problem_type in pairs]
    return pytest.mark.parametrize(("agent_class", "problem_type"), pairs, ids=ids)


def can_learn(agent_class, problem_type):
    """Return whether `agent_class` should beat uniform selection on `problem_type`."""
    ignores_observations = agent_class.__name__ in IGNORE_OBSERVATIONS
    return agent_class is not agents.Uniform and (
        problem_type == "arms" or not ignores_observations
    )


parametrize_supported = parametrize_agents(SUPPORTED_PAIRS)
parametrize_with_arms = parametrize_agents(PAIRS_WITH_ARMS)
