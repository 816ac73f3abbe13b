"""Hyperparameter search, with the same budget for built-in, external and user-defined agents."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from ...core.agent_factory import resolve_agent
from ..execution.runner import run_plan
from ..trial_spec import TrialSpec, create_agent_for_env
from .agent_configs import BASELINE_AGENT, AgentConfig, SearchSpace, build_plan, read_agent_registry
from .suite import Suite

CANDIDATE_COUNT = 16
TRIAL_COUNT = 4
SEED = 1_000_003
# In a family with `is_long`, a candidate runs on at most this many scenarios.
MAX_LONG_SCENARIO_COUNT = 12
# Without explicit bounds, the search covers this factor on either side of the default.
DEFAULT_SEARCH_FACTOR = 30


def tune_hyperparameters(
    suite: Suite, family: str, config: AgentConfig, search_space: SearchSpace, **run_options: Any
) -> dict[str, Any] | None:
    """Return the candidate with the least relative regret in `family`.

    The result is None if the agent does not support the family. `run_options` go to `run_plan`.
    """
    candidates = generate_candidates(search_space)
    configs = {str(i): config.apply_tuning({family: values}) for i, values in enumerate(candidates)}
    plan = _build_tuning_plan(suite.select_families(family), configs)
    first_specs = next(iter(plan.values()))
    # The defaults (candidate 0) always run, so that an error unrelated to tuning is reported.
    rejected = [label for label in list(configs)[1:] if not _can_build_agent(first_specs[label])]
    for trial_specs in plan.values():
        for label in rejected:
            del trial_specs[label]
    runs = run_plan(plan, **run_options).values()
    regrets = pd.DataFrame(
        [run.summary()["mean"] / run.final(BASELINE_AGENT).mean() for run in runs]
    )
    totals = regrets.sum(skipna=False).drop(BASELINE_AGENT).dropna()
    return candidates[int(totals.idxmin())] if len(totals) else None


def generate_candidates(search_space: SearchSpace) -> list[dict[str, float]]:
    """Return the defaults (an empty dict), then log-uniform Halton points in `search_space`."""
    log_lows, log_highs = np.log(list(search_space.values())).T
    unit_points = qmc.Halton(len(search_space), rng=0).random(CANDIDATE_COUNT - 1)
    return [{}] + [
        {name: float(f"{value:.2g}") for name, value in zip(search_space, point, strict=True)}
        for point in np.exp(qmc.scale(unit_points, log_lows, log_highs))
    ]


def infer_search_space(config: AgentConfig) -> SearchSpace:
    """Return bounds around each positive float default, or the shared bounds of a known name."""
    shared_bounds = read_agent_registry().ranges
    search_space = {}
    for name, parameter in inspect.signature(resolve_agent(config.agent)).parameters.items():
        if name in config.hyperparameters:
            continue
        if isinstance(default := parameter.default, float) and 0 < default < np.inf:
            search_space[name] = default / DEFAULT_SEARCH_FACTOR, default * DEFAULT_SEARCH_FACTOR
        elif name in shared_bounds:
            search_space[name] = shared_bounds[name]
    if not search_space:
        raise ValueError(
            f"{config.agent} has no hyperparameter with a positive float as its default: "
            f"specify a search range, as in --tune alpha=0.03:30"
        )
    return search_space


def _build_tuning_plan(
    suite: Suite, configs: Mapping[str, AgentConfig]
) -> dict[str, dict[str, TrialSpec]]:
    """Return the experiments with logged data for the single family in `suite`."""
    (family,) = suite.families.values()
    names = [name for _, name, _ in suite.iterate_scenarios()]
    if not family.is_long:
        plan = build_plan(suite, configs, TRIAL_COUNT, SEED)
        return {name: plan[name] for name in names}
    scenario_count = min(len(names), MAX_LONG_SCENARIO_COUNT)
    indices = np.linspace(0, len(names) - 1, scenario_count).round().astype(int).tolist()
    trial_count = math.ceil(TRIAL_COUNT / scenario_count)
    # Each scenario gets its own seed, or all would be tuned on the same instance.
    return {names[i]: build_plan(suite, configs, trial_count, SEED + i)[names[i]] for i in indices}


def _can_build_agent(trial_spec: TrialSpec) -> bool:
    """Return False if the constructor rejects the candidate, such as a probability above 1."""
    try:
        with trial_spec.create_env(trial_spec.derive_seeds(0)) as env:
            create_agent_for_env(trial_spec.agent, env, 0)
    except (ValueError, AssertionError):
        return False
    return True
