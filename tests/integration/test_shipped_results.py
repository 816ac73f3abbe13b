"""The code reproduces the shipped results. If not, run `python -m benchmarks.record_leaderboard`.

Another CPU's rounding may change a decision in a few trials, and a change of code changes most.
So a majority of the shipped trials must match. To keep that quick, an episode stops at the step
of its early regret, and the other trials are skipped if the first three all match.
"""

import dataclasses
from functools import cache, partial

import gymnasium as gym
import numpy as np
import pytest

from bandit_gym.experiments.execution.runner import run_plan
from bandit_gym.experiments.leaderboard.agent_configs import (
    TUNED_SUFFIX,
    build_plan,
    read_agent_configs,
    read_agent_registry,
)
from bandit_gym.experiments.leaderboard.results import EARLY_FRACTION, LeaderboardResults
from bandit_gym.experiments.leaderboard.suite import read_full_suite, read_suite

SHIPPED = LeaderboardResults.load()
SUITE = read_suite({})
CONFIGS = read_agent_configs()
INITIAL_TRIAL_COUNT = 3
REFERENCE_LABEL = "LinUCB, full start (tuned)"
# The logged data of these scenarios is misleading, so early regret is far from 0.
MISLEADING_SCENARIOS = ["quadrant/moved", "arms/against-best", "features/large-bias"]
# Replay orders the logged samples with `argpartition`, whose result depends on the CPU's SIMD
# extensions. That changes most trials of these agents, so they need only one matching trial.
CPU_DEPENDENT_PREFIXES = ("NeuralLinearAR", "Replay over UCB1")


@cache
def get_plan():
    return build_plan(SUITE, CONFIGS, 1, SHIPPED.seed)


def get_shipped_trials(scenario, label):
    """Return the agent's `TrialSpec` and its shipped early regrets, shape (n_trials,)."""
    early_regrets = SHIPPED.scenarios[scenario].with_log[label].early_regrets
    return get_plan()[scenario][label], np.array(early_regrets)


def create_truncated_env(env_spec, **env_kwargs):
    """Return the environment with its full horizon, truncated at the step of early regret."""
    env = gym.make(env_spec, **env_kwargs)
    return gym.wrappers.TimeLimit(env, int(EARLY_FRACTION * env.get_wrapper_attr("horizon")))


def match_trials(trial_spec, expected):
    """Return whether each trial's early regret equals `expected`, shape (n_trials,)."""
    env = partial(create_truncated_env, trial_spec.env)
    trial_spec = dataclasses.replace(trial_spec, env=env, trials=len(expected))
    results = run_plan({"early": {"agent": trial_spec}}, jobs=1, progress=False)["early"]
    return np.isclose(results.final("agent"), expected, rtol=1e-3)


def reproduces_regrets(trial_spec, expected, is_cpu_dependent=False):
    """Return whether the initial trials all match `expected`, or else enough of all trials."""
    if match_trials(trial_spec, expected[:INITIAL_TRIAL_COUNT]).all():
        return True
    return match_trials(trial_spec, expected).mean() > (0 if is_cpu_dependent else 0.5)


@pytest.mark.statistical
def test_every_builtin_agent_reproduces_its_shipped_results():
    scenario_by_label = {
        label: scenario
        for scenario in reversed(MISLEADING_SCENARIOS)
        for label in SHIPPED.scenarios[scenario].with_log
    }
    assert len(scenario_by_label) > 10
    stale_labels = [
        label
        for label, scenario in scenario_by_label.items()
        if label in CONFIGS
        and not reproduces_regrets(
            *get_shipped_trials(scenario, label), label.startswith(CPU_DEPENDENT_PREFIXES)
        )
    ]
    assert stale_labels == []


@pytest.mark.statistical
def test_every_scenario_reproduces_its_shipped_results():
    stale_scenarios = [
        name
        for _, name, _ in SUITE.iterate_scenarios()
        if name in SHIPPED.scenarios
        and not reproduces_regrets(*get_shipped_trials(name, REFERENCE_LABEL))
    ]
    assert stale_scenarios == []


@pytest.mark.parametrize(
    ("altered_trials", "expected"),
    [(slice(0, 3), True), (slice(0, None, 2), False), (slice(2, None), False)],
    ids=["three", "half", "all-but-the-first-two"],
)
def test_check_tolerates_only_a_minority_of_altered_trials(altered_trials, expected):
    trial_spec, regrets = get_shipped_trials("quadrant/moved", REFERENCE_LABEL)
    regrets[altered_trials] *= 1.01
    assert reproduces_regrets(trial_spec, regrets) == expected


def test_check_fails_for_a_changed_hyperparameter():
    trial_spec, regrets = get_shipped_trials("quadrant/moved", "LinUCB, no log (tuned)")
    assert reproduces_regrets(trial_spec, regrets)
    agent = partial(trial_spec.agent, alpha=1.2 * trial_spec.agent.keywords["alpha"])
    assert not reproduces_regrets(dataclasses.replace(trial_spec, agent=agent), regrets)


def test_shipped_results_cover_every_agent_in_each_of_its_families():
    assert list(SHIPPED.families) == list(read_full_suite().families)
    tuned_configs = {
        label + TUNED_SUFFIX: config
        for label, config in read_agent_registry().agents.items()
        if config.search_names
    }
    missing = {
        (label, family)
        for label, config in (CONFIGS | tuned_configs).items()
        for family, scenarios in SHIPPED.families.items()
        if config.includes_family(family)
        and any(label not in scenario.with_log for scenario in scenarios.values())
        # Some agents do not support the problem types of these families.
        and family not in SHIPPED.without_context_vectors
    }
    assert missing == set()
