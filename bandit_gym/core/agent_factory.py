"""Resolving an agent's class, factory or import path, and constructing the agent."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym

from .dataset import OfflineDataset

AgentSource = str | Callable[..., Any]


def resolve_agent(agent: AgentSource, /, **hyperparameters: Any) -> Callable[..., Any]:
    """Return the factory for a class, function or import path, with `hyperparameters` bound."""
    factory = _import_agent(agent) if isinstance(agent, str) else agent
    if not inspect.isclass(factory) and hasattr(factory, "act"):
        name = type(factory).__name__
        raise TypeError(
            f"got an instance of {name}, which would carry its state from one trial to the next: "
            f"pass the class {name}, or functools.partial({name}, **hyperparameters)"
        )
    if not callable(factory):
        raise TypeError(f"an agent must be a class, a factory or an import path, got {agent!r}")
    keywords = _get_bound_keywords(factory) | hyperparameters
    if "seed" in keywords:
        raise ValueError("an agent's seed cannot be set, as each trial derives it: seed the run")
    if isinstance(keywords.get("base"), str):
        hyperparameters["base"] = resolve_agent(keywords["base"])
    return partial(factory, **hyperparameters) if hyperparameters else factory


def build_agent(
    factory: Callable[..., Any],
    observation_space: gym.Space,
    action_space: gym.Space,
    offline_dataset: OfflineDataset,
    seed: int,
    horizon: int,
) -> Any:
    """Return a new agent. `factory` receives `horizon` only if it has that parameter, unbound."""
    kwargs = {"seed": seed}
    if "horizon" in inspect.signature(factory).parameters.keys() - _get_bound_keywords(factory):
        kwargs["horizon"] = horizon
    return factory(observation_space, action_space, offline_dataset, **kwargs)


def accepts_mask(method: Callable[..., Any]) -> bool:
    """Return whether an agent's `method` accepts the keyword `mask`."""
    try:
        inspect.signature(method).bind_partial(mask=None)
    except (TypeError, ValueError):
        return False
    return True


def add_working_directory_to_path() -> None:
    """Append the working directory to `sys.path`, which an installed command does not do."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _get_bound_keywords(factory: Callable[..., Any]) -> dict[str, Any]:
    return factory.keywords if isinstance(factory, partial) else {}


def _import_agent(import_path: str) -> Any:
    if ":" in import_path:
        add_working_directory_to_path()
    try:
        return resolve_name(import_path if ":" in import_path else f"agents:{import_path}")
    except (Exception, SystemExit) as error:  # Importing runs the module's code.
        raise ValueError(
            f"cannot load the agent {import_path!r} ({error!r}): give a name from "
            f"`bandit-gym list`, or module:Class"
        ) from None
