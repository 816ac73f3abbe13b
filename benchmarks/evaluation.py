"""`evaluate` against ground truth and Open Bandit Pipeline (obp). Needs the peers' environment.

python -m benchmarks.evaluation coverage    interval coverage and error, compared with obp's
python -m benchmarks.evaluation agents      coverage for agents, and false positives on pure noise
python -m benchmarks.evaluation faults      false winners and coverage on logs that mislead
python -m benchmarks.evaluation groups      coverage, false alarms and detected harm in subgroups
python -m benchmarks.evaluation speed       agreement with obp, and run time on a million rows
"""

import time
import warnings

import click
import gymnasium as gym
import numpy as np
import pandas as pd

import agents
import bandit_gym
from bandit_gym.data.design import SamplingDesign
from bandit_gym.evaluation.estimators.modeled_dataset import ModeledDataset
from tests.support.fault_scenarios import FAULT_SCENARIOS, score_fault_log
from tests.support.group_scenarios import CLINICS, score_clinic_log
from tests.support.known_truth import (
    SCENARIOS,
    create_click_population,
    create_epsilon_greedy_policy,
    create_gaussian_population,
    create_target_policies,
    create_thompson_policy,
    create_uniform_policy,
    load_classification_population,
    sample_dataset,
)

logs_option = click.option("--logs", default=400, help="Logs for each scenario.")
seed_option = click.option("--seed", default=3)


@click.group(help=__doc__)
def main():
    warnings.simplefilter("ignore")


def create_obp_estimators():
    from obp import ope

    return {
        "ips": ope.InverseProbabilityWeighting(),
        "snips": ope.SelfNormalizedInverseProbabilityWeighting(),
        "direct": ope.DirectMethod(),
        "doubly_robust": ope.DoublyRobust(),
        "sndr": ope.SelfNormalizedDoublyRobust(),
        **{f"switch {tau}": ope.SwitchDoublyRobust(tau=tau) for tau in (10.0, 100.0)},
        **{f"shrunk {lam}": ope.DoublyRobustWithShrinkage(lambda_=lam) for lam in (1e2, 1e3, 1e4)},
    }


def build_obp_arguments(modeled, probabilities):
    """Return the arguments of an obp estimator, with this package's reward model."""
    return {
        "reward": modeled.dataset.rewards,
        "action": modeled.dataset.actions,
        "pscore": modeled.dataset.propensities,
        "action_dist": probabilities[:, :, None],
        "estimated_rewards_by_reg_model": modeled.reward_model.predict(slice(None))[:, :, None],
    }


def fit_nuisance_models(log, n_arms):
    return ModeledDataset(log, list(map(str, range(n_arms))), 0, SamplingDesign())


def create_estimator(modeled, probabilities):
    return modeled.create_estimator(modeled.create_policy(modeled.split_table(probabilities)))


def evaluate_one_log(population, log, indices, obp_estimators):
    modeled = fit_nuisance_models(log, population.means.shape[1])
    for name, probabilities in create_target_policies(population).items():
        true_value = (probabilities * population.means).sum(axis=1).mean()
        estimate = create_estimator(modeled, probabilities[indices]).estimate_value()
        low, high = estimate.compute_interval()
        obp_arguments = build_obp_arguments(modeled, probabilities[indices])
        # If no sample matches, obp's self-normalized estimates are 0/0: use its direct estimate.
        obp_values = {
            key: estimator.estimate_policy_value(**obp_arguments)
            for key, estimator in obp_estimators.items()
        }
        obp_values = {
            key: np.nan_to_num(value, nan=obp_values["direct"]) for key, value in obp_values.items()
        }
        interval = obp_estimators["sndr"].estimate_interval(
            **obp_arguments, n_bootstrap_samples=200, random_state=0
        )
        _, obp_low, obp_high = interval.values()
        yield {
            "policy": name,
            "covers": low <= true_value <= high,
            "obp covers": obp_low <= true_value <= obp_high,
            "width": high - low,
            "obp width": obp_high - obp_low,
        } | {
            key: (value - true_value) ** 2
            for key, value in (obp_values | {"bandit_gym": estimate.value}).items()
        }


@main.command("coverage")
@logs_option
@seed_option
@click.option("--only", default="", help="Only the scenarios whose names contain this.")
def measure_coverage(logs, seed, only):
    obp_estimators = create_obp_estimators()
    records = []
    for scenario, (create_population, create_policy, sample_count) in SCENARIOS.items():
        for log_index in range(logs if only in scenario else 0):
            population = create_population()
            rng = np.random.default_rng([seed, log_index])
            trials = evaluate_one_log(
                population,
                *sample_dataset(population, create_policy, sample_count, rng),
                obp_estimators,
            )
            records += [{"scenario": scenario} | trial for trial in trials]
    by_cell = pd.DataFrame(records).groupby(["scenario", "policy"], sort=False)
    cells = by_cell.mean()
    medians = by_cell.median()
    cells["of medians"] = medians["width"] / medians["obp width"]
    cells["width ratio"] = cells["width"] / cells["obp width"]
    print(cells[["covers", "obp covers", "width ratio", "of medians"]].round(3).to_string())
    print(f"Lowest coverage: {cells['covers'].min():.1%}; mean {cells['covers'].mean():.1%}")
    max_ratio = cells["width ratio"][cells["obp covers"] >= 0.93].max()
    print(f"Widest against obp's bootstrap, where that covers 93%: {max_ratio:.2f}×")
    errors = np.exp(np.log(cells[list(obp_estimators)].div(cells["bandit_gym"], axis=0)).mean() / 2)
    print(f"obp's root mean squared error over evaluate's, in geometric mean:\n{errors.round(2)}")


@main.command("agents")
@logs_option
@seed_option
def measure_agent_coverage(logs, seed):
    """Measure coverage of the true value of an agent that is trained on the whole log."""
    cases = {
        "noise": (create_gaussian_population(0.0), create_uniform_policy, 500),
        "noise, Thompson": (create_gaussian_population(0.0), create_thompson_policy, 500),
        "clicks": (create_click_population(0.1), create_uniform_policy, 1000),
        "wine, ε-greedy": (
            load_classification_population("wine"),
            create_epsilon_greedy_policy,
            300,
        ),
    }
    for name, (population, create_policy, sample_count) in cases.items():
        n_arms = population.means.shape[1]
        covered = []
        is_significant = []
        box = gym.spaces.Box(-np.inf, np.inf, population.contexts.shape[1:])
        for log_index in range(logs):
            rng = np.random.default_rng([seed, log_index])
            log, _ = sample_dataset(population, create_policy, sample_count, rng)
            random_policies = {
                str(n): np.eye(n_arms)[rng.integers(n_arms, size=sample_count)] for n in range(20)
            }
            evaluation = bandit_gym.evaluate(
                log, random_policies | {"agent": agents.LinUCB}, progress=False
            )
            agent = agents.LinUCB(box, gym.spaces.Discrete(n_arms), log, seed=0)
            true_value = (
                (agent.batch_probabilities(population.contexts) * population.means)
                .sum(axis=1)
                .mean()
            )
            summary = evaluation.summary()
            covered.append(summary.low["agent"] <= true_value <= summary.high["agent"])
            is_significant.append((summary.lift_low > 0).any())
        print(
            f"{name}: LinUCB's interval covers {np.mean(covered):.1%}; one of {len(summary) - 1} "
            f"candidates has a significant lift in {np.mean(is_significant):.1%} of logs"
        )


@main.command("faults")
@logs_option
@seed_option
@click.option("--only", default="", help="Only the scenarios whose names contain this.")
def measure_fault_rates(logs, seed, only):
    """Measure false winners, and the coverage of the estimates that the report shows."""
    rates = {}
    for name, create_log in FAULT_SCENARIOS.items():
        if only in name:
            faults = (create_log(np.random.default_rng([seed, index])) for index in range(logs))
            rates[name] = pd.DataFrame(map(score_fault_log, faults)).astype(float).mean()
    print(pd.DataFrame(rates).T.round(3).to_string())


@main.command("groups")
@logs_option
@seed_option
@click.option("--rows", "row_count", default=4000)
def measure_group_rates(logs, seed, row_count):
    """Measure how often all groups' intervals cover, and what the verdict says about a group."""
    rates = {}
    for name, clinic in CLINICS.items():
        scores = (score_clinic_log(clinic, row_count, [seed, index]) for index in range(logs))
        rates[name] = pd.DataFrame(scores).astype(float).mean()
    print(pd.DataFrame(rates).T.round(3).to_string())


@main.command("speed")
@click.option("--rows", "sample_count", default=1_000_000)
@click.option("--cpu", is_flag=True, help="Report CPU time, for a busy machine.")
@click.option(
    "--short-list/--no-short-list",
    "include_agents",
    default=True,
    help="Whether to time the agents too.",
)
def measure_speed(sample_count, cpu, include_agents):
    clock = time.process_time if cpu else time.perf_counter

    def measure_time(function, repeats=1):
        times = []
        for _ in range(repeats):
            start = clock()
            function()
            times.append(clock() - start)
        return min(times)

    log = bandit_gym.offline_dataset(
        gym.make("Clicks-v0", n_arms=10, dim=21, n_offline=sample_count)
    )
    modeled = fit_nuisance_models(log, 10)
    obp_estimators = create_obp_estimators()
    probabilities = np.random.default_rng(0).dirichlet(np.ones(10), sample_count)
    obp_arguments = build_obp_arguments(modeled, probabilities)
    for name, value in create_estimator(modeled, probabilities).compute_cross_checks().items():
        difference = abs(value - obp_estimators[name].estimate_policy_value(**obp_arguments))
        print(f"{name} differs from obp's by {difference:.0e}")
        assert difference < 1e-9

    policy = modeled.create_policy(modeled.split_table(probabilities))
    seconds = measure_time(
        lambda: modeled.create_estimator(policy).estimate_value().compute_interval(), 3
    )
    obp_seconds = measure_time(
        lambda: obp_estimators["sndr"].estimate_interval(**obp_arguments, n_bootstrap_samples=100),
        3,
    )
    print(
        f"An estimate with its interval, given the reward model: {seconds:.3f} s; obp with 100 "
        f"resamples {obp_seconds:.2f} s ({obp_seconds / seconds:.0f}×)"
    )
    print(f"evaluate, without agents: {measure_time(lambda: bandit_gym.evaluate(log, {})):.1f} s")
    if include_agents:
        print(f"evaluate, default agents: {measure_time(lambda: bandit_gym.evaluate(log)):.1f} s")


if __name__ == "__main__":
    main()
