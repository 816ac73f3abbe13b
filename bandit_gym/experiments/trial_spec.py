"""The specification of an agent's trials on one environment."""

import inspect
import json
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..core.agent_factory import add_working_directory_to_path, build_agent, resolve_agent
from ..envs.wrappers.offline_data import offline_dataset

EnvSource = str | EnvSpec | Callable[..., gym.Env]


class Seeds(NamedTuple):
    """The seeds of one trial."""

    instance_seed: int
    episode_seed: int
    agent_seed: int


@dataclass(frozen=True, eq=False)
class TrialSpec:
    """All trials of an agent on an environment. Specs with equal `seed` are paired.

    The field names are keys of the stored settings, so renaming one changes the format.
    """

    env: EnvSpec | Callable[..., gym.Env]
    agent: Callable[..., Any]
    trials: int
    seed: int
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    feedback_every: int = 1

    def derive_seeds(self, trial: int) -> Seeds:
        """Return seeds that depend only on `seed` and `trial`, and fit in a signed 32-bit int."""
        words = np.random.SeedSequence(self.seed, spawn_key=(trial,)).generate_state(3)
        seeds = Seeds(*(words >> 1).tolist())
        return seeds._replace(instance_seed=self.env_kwargs.get("instance_seed", seeds[0]))

    def format_env(self) -> str:
        """Return the environment as text for messages, such as `Wheel-v0(horizon=5)`."""
        name = getattr(self.env, "id" if isinstance(self.env, EnvSpec) else "__name__", "env")
        keywords = (f"{key}={reprlib.repr(value)}" for key, value in self.env_kwargs.items())
        return f"{name}({', '.join(keywords)})"

    def create_env(self, seeds: Seeds) -> gym.Env:
        """Return a new environment for the instance of `seeds`."""
        kwargs = {**self.env_kwargs, "instance_seed": seeds.instance_seed}
        return gym.make(self.env, **kwargs) if isinstance(self.env, EnvSpec) else self.env(**kwargs)


class TrialSpecCache:
    """Maps equal arguments to the same `TrialSpec`, whose trials then run only once."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._specs: dict[str, TrialSpec] = {}

    def get_spec(
        self,
        env: str,
        env_kwargs: dict[str, Any],
        agent: str,
        hyperparameters: dict[str, Any],
        trials: int,
        feedback_every: int = 1,
    ) -> TrialSpec:
        """Return the spec for these arguments, creating it on the first call."""
        arguments = [env, env_kwargs, agent, hyperparameters, trials, feedback_every]
        key = json.dumps(arguments, sort_keys=True, default=repr)
        if key not in self._specs:
            factory = resolve_agent(agent, **hyperparameters)
            self._specs[key] = TrialSpec(
                resolve_env(env), factory, trials, self._seed, env_kwargs, feedback_every
            )
        return self._specs[key]


def create_agent_for_env(factory: Callable[..., Any], env: gym.Env, seed: int) -> Any:
    """Return a new agent for the spaces, offline dataset and horizon of `env`."""
    spaces = env.observation_space, env.action_space
    horizon = env.get_wrapper_attr("horizon")
    return build_agent(factory, *spaces, offline_dataset(env), seed, horizon)


def resolve_env(env: EnvSource) -> EnvSpec | Callable[..., gym.Env]:
    """Return an `EnvSpec` or a factory, which a worker can use without this process's registry."""
    if isinstance(env, str):
        module, _, name = env.rpartition(":")
        if module:
            add_working_directory_to_path()
            try:
                import_module(module)
            except SystemExit as error:
                raise ValueError(f"importing {module!r} raised {error!r}") from None
        return gym.spec(name)
    if isinstance(env, EnvSpec):
        return env
    if not callable(env):
        raise TypeError(
            f"env must be an id, an EnvSpec or a factory, so that each trial can build its own "
            f"instance; got {env!r}"
        )
    try:
        inspect.signature(env).bind_partial(instance_seed=0)
    except TypeError:
        raise TypeError(
            "an environment factory must take instance_seed=, or every trial would run the same "
            "instance: write `lambda **kwargs: gym.make(id, **kwargs)`"
        ) from None
    return env
