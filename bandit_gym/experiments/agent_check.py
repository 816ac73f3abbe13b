"""Checking that an agent follows the agent contract."""

import copy
import inspect
import pickle
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from ..core import NotApplicableError
from ..core.agent_factory import AgentSource, resolve_agent
from .execution.episode import create_act_function, normalize_action
from .trial_spec import EnvSource, TrialSpec, create_agent_for_env, resolve_env

_HORIZON = 60
# The depth to which attributes and containers are searched for inner agents.
_MAX_SEARCH_DEPTH = 4


class AgentCheckError(AssertionError):
    """An agent violates the contract, in each of the ways that `faults` lists."""

    def __init__(self, faults: list[str]) -> None:
        self.faults = list(dict.fromkeys(faults))
        super().__init__("\n- ".join(["the agent violates the contract:", *self.faults]))


class _FatalViolationError(Exception):
    """A violation after which the episode cannot continue."""


def check_agent(
    agent: AgentSource,
    env: EnvSource = "QuadrantShift-v0",
    env_kwargs: Mapping[str, Any] | None = None,
) -> None:
    """Run a few short episodes, and raise `AgentCheckError` with every contract violation found.

    Args:
        agent: A class, a factory or an import path, as for `compare`.
        env: An environment that the agent supports, as for `compare`.
        env_kwargs: Keyword arguments of the environment.

    Raises:
        NotApplicableError: If the agent does not support `env`, and so cannot be checked on it.
    """
    factory = resolve_agent(agent)
    env_factory = resolve_env(env)
    violations: list[str] = []

    def collect_actions(error_prefix: str = "", **overrides: Any) -> list[Any]:
        kwargs = {"horizon": _HORIZON, **(env_kwargs or {}), **overrides}
        spec = TrialSpec(env_factory, factory, trials=1, seed=0, env_kwargs=kwargs)
        try:
            return list(_run_episode(factory, spec.create_env(spec.derive_seeds(0)), violations))
        except _FatalViolationError as error:
            raise AgentCheckError([*violations, f"{error_prefix}{error}"]) from error.__cause__
        except NotApplicableError as error:
            raise NotApplicableError(
                f"the agent does not support {spec.format_env()} ({error}): pick another "
                f"environment to check it on, as in check_agent(agent, env=...)"
            ) from None

    try:
        inspect.signature(factory).bind_partial(None, None, None, seed=0)
    except TypeError as error:
        signature = "(observation_space, action_space, offline_dataset, seed=seed)"
        raise AgentCheckError([f"it must be callable with {signature}: {error}"]) from None

    initial_rng_state = _serialize_global_rng_state()
    actions = collect_actions()
    if _serialize_global_rng_state() != initial_rng_state:
        violations.append(
            "it seeds or draws from a global random stream, which other agents and the calling "
            "program share: use np.random.default_rng(seed)"
        )
    if not np.array_equal(actions, collect_actions()):
        violations.append(
            "two agents with the same seed acted differently: derive all randomness from `seed`, "
            "and keep no learned state on the class or in a module"
        )
    with suppress(NotApplicableError):  # An agent may declare that it requires logged data.
        collect_actions("with an empty log, ", n_offline=0)
    if violations:
        raise AgentCheckError(violations)


def _run_episode(factory: Callable[..., Any], env: gym.Env, violations: list[str]) -> Iterator[Any]:
    """Yield each action of a new agent, and append non-fatal violations to `violations`."""
    agent = _call_agent("its constructor", create_agent_for_env, factory, env, 0)
    for method in ("act", "update"):
        if not callable(getattr(agent, method, None)):
            raise _FatalViolationError(f"it has no {method} method")
    act = create_act_function(agent)
    draws: list[str] = []
    for inner_agent in list(_find_inner_agents(agent)):
        inner_agent.scores = partial(_record_scores_call, inner_agent, draws)
    previous_draws: set[str] = set()
    observation, info = env.reset(seed=0)
    terminated = truncated = False
    while not (terminated or truncated):
        observation_copy = observation.copy()
        action = _call_agent("act(obs)", act, observation_copy, info)
        if previous_draws.intersection(draws):
            violations.append(
                "it calls scores(obs) of an inner agent with random scores, which repeats the same "
                "draw at every step: pass your generator, as in scores(obs, rng=rng)"
            )
        previous_draws = set(draws)
        draws.clear()
        if not np.array_equal(observation_copy, observation):
            violations.append("act modifies in place the observation that update receives: copy it")
        try:
            next_observation, reward, terminated, truncated, info = env.step(action)
        except ValueError as error:
            message = f"act returned {action!r}, which is no action of the action space: {error}"
            raise _FatalViolationError(message) from error
        action = normalize_action(env, action)
        _call_agent("update(obs, action, reward)", agent.update, observation, action, reward)
        observation = next_observation
        yield action


def _find_inner_agents(value: Any, depth: int = 0) -> Iterator[Any]:
    """Yield each object in `value` that has the `rng` and the `scores` method of `agents.Agent`."""
    if isinstance(value, Mapping | list | tuple):
        children = value.values() if isinstance(value, Mapping) else value
    else:
        children = vars(value).values() if hasattr(value, "__dict__") else ()
        method = getattr(type(value), "scores", None)
        accepts_rng = callable(method) and "rng" in inspect.signature(method).parameters
        if depth and accepts_rng and isinstance(getattr(value, "rng", None), np.random.Generator):
            yield value
    for child in list(children) if depth < _MAX_SEARCH_DEPTH else ():
        yield from _find_inner_agents(child, depth + 1)


def _record_scores_call(agent: Any, draws: list[str], obs: Any, *, rng: Any = None) -> Any:
    """Return `agent.scores`. If they are drawn from a copy of `agent.rng`, append its state."""
    if rng is None:
        probe_rng = copy.deepcopy(agent.rng)
        type(agent).scores(agent, obs, rng=probe_rng)
        if (state := repr(agent.rng.bit_generator.state)) != repr(probe_rng.bit_generator.state):
            draws.append(state)
    return type(agent).scores(agent, obs, rng=rng)


def _call_agent(description: str, function: Callable[..., Any], *args: Any) -> Any:
    """Return `function(*args)`, and raise its exception as a fatal violation."""
    try:
        return function(*args)
    except (Exception, SystemExit) as error:
        if function is create_agent_for_env and isinstance(error, NotApplicableError):
            raise
        raise _FatalViolationError(f"{description} raised {error!r}") from error


def _serialize_global_rng_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
