"""The measurements in docs/adaptive-transfer.md."""

import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import gymnasium as gym
import joblib
import numpy as np
from scipy.stats import gmean
from tabulate import tabulate

import bandit_gym
from agents import AdaptiveTransfer, HybridLinUCB, NeuralLinearAR

# The constants were tuned on other seeds, tables and generators.
SEED = 3100
TABLES = ("adult", "letter", "magic", "satimage", "splice", "wine-white")
CLICK_SIZES = ((5, 12, 0.1), (10, 20, 0.03), (20, 15, 0.05), (8, 10, 0.02))
DOMAINS = (
    ("domains/wine", "domain", "white", "red"),
    ("domains/wine", "domain", "red", "white"),
    ("domains/electricity", "domain", "earlier", "later"),
    ("domains/electricity", "domain", "later", "earlier"),
    ("tables/abalone", "x0", "I", ["M", "F"]),
    ("tables/adult", "sex", "Male", "Female"),
)
TRIAL_COUNTS = {"tables": 6, "clicks": 8, "smooth": 8}
LOGS = {
    "None": {"n_offline": 0},
    "Clean": {},
    "Another scale": {"offline_scale": 2, "offline_offset": 1},
    "60% of rewards unrecorded": {"unrecorded_share": 0.6},
    "Denser proxy reward": {"proxy_draws": 4, "offline_similarity": 0.85},
    "Confounded": {"confounding": 0.5},
    "Related population": {"offline_similarity": 0.75},
    "Arms swapped": {"log_kind": "permuted"},
    "Unfair to the best arm": {"log_kind": "unfair"},
    "Unrelated": {"offline_similarity": 0},
}


class Trial(NamedTuple):
    """A problem and its online rounds. `means` and `rewards` have shape (horizon, n_arms)."""

    inputs: tuple
    contexts: np.ndarray
    means: np.ndarray
    rewards: np.ndarray
    batch_size: int


def draw_trial(env_id, index, batch_size, **kwargs):
    env = gym.make(env_id, instance_seed=SEED + index, **kwargs)
    env.start_streams(SEED + index)
    blocks = [env.next_rounds() for _ in range(-(-env.horizon // 256))]
    columns = [
        (rounds.observations, rounds.payoffs, rounds.payoffs + noise) for rounds, noise in blocks
    ]
    arrays = (np.concatenate(column)[: env.horizon] for column in zip(*columns, strict=True))
    return Trial(
        (env.observation_space, env.action_space, env.offline_dataset), *arrays, batch_size
    )


def create_trial(data_directory, family, log_name, index):
    """Return trial `index` of `family`, with the log `LOGS[log_name]`."""
    if family == "clicks":
        kwargs = dict(zip(("n_arms", "dim", "click_rate"), CLICK_SIZES[index % 4], strict=True))
        return draw_trial(
            "Clicks-v0", index, 1000, **kwargs | {"n_offline": 40_000} | LOGS[log_name]
        )
    if family == "smooth":
        kwargs = {"offline_quadrant": None, "online_quadrant": None, "logged_arm_share": 0.25}
        kwargs |= {"noise_std": 0.5, "n_offline": 2000}
        return draw_trial("QuadrantShift-v0", index, 5, **kwargs | LOGS[log_name])
    kwargs = {"label": "class", "horizon": 1500, "n_offline": 2000}
    if family == "domains":
        name, column, offline, online = DOMAINS[index]
        kwargs |= {
            "domain": column,
            "offline_domain": offline,
            "online_domain": online,
            "n_offline": 1000,
        }
    else:
        name = f"tables/{TABLES[index]}"
        kwargs |= {"context_shift": 0, "n_offline": 1500}
    data = data_directory / f"{name}.csv.gz"
    return draw_trial("Classification-v0", index, 10, data=data, **kwargs | LOGS[log_name])


def run_trial(agent_factory, trial):
    """Return the final regret of an agent that gets its rewards after each batch."""
    agent = agent_factory(*trial.inputs, seed=0)
    regret = 0.0
    for start in range(0, len(trial.contexts), trial.batch_size):
        batch = slice(start, start + trial.batch_size)
        actions = agent.decide(trial.contexts[batch]).actions
        selected = np.arange(len(actions)), actions
        agent.update_batch(trial.contexts[batch], actions, trial.rewards[batch][selected])
        regret += (trial.means[batch].max(axis=1) - trial.means[batch][selected]).sum()
    return regret


def measure_cell(data_directory, family, log_name, trial_count):
    """Return the geometric mean regret over the trials."""
    trials = (create_trial(data_directory, family, log_name, index) for index in range(trial_count))
    return round(gmean([run_trial(AdaptiveTransfer, trial) for trial in trials]), 1)


def measure_logs(data_directory, jobs):
    measure = joblib.delayed(partial(measure_cell, data_directory))
    with joblib.Parallel(jobs) as parallel:
        for log_name in LOGS:
            cells = (measure(family, log_name, count) for family, count in TRIAL_COUNTS.items())
            yield log_name, *parallel(cells)


def measure_domains(data_directory, jobs):
    for log_name in ("None", "Clean"):
        yield log_name, measure_cell(data_directory, "domains", log_name, len(DOMAINS))


def measure_papers(data_directory, jobs):
    """Yield the mean regret of `AdaptiveTransfer`, then that of each paper's method."""
    tuned = partial(HybridLinUCB, noise_std=0.029, regularization=0.012)
    cases = [("QuadrantShift-v0", {}, 40, [NeuralLinearAR])] + [
        (
            "BiasedLinear-v0",
            {"n_offline": 1000, "bias": bias},
            12,
            [partial(HybridLinUCB, noise_std=0.5), tuned],
        )
        for bias in (0, 0.1, 0.9, 2)
    ]
    for env_id, kwargs, trial_count, baselines in cases:
        agents = {str(index): agent for index, agent in enumerate([AdaptiveTransfer, *baselines])}
        results = bandit_gym.compare(
            env_id, agents, trial_count, SEED, kwargs, jobs=jobs, progress=False
        )
        yield env_id, kwargs, *results.summary()["mean"].round(1)


def measure_speed(data_directory, jobs):
    """Yield the CPU time of a step, and of 100,000 decisions after those steps."""
    cases = {"QuadrantShift-v0": draw_trial("QuadrantShift-v0", 0, 1)}
    cases["satimage"] = create_trial(data_directory, "tables", "Clean", 3)
    for dim in (20, 50, 500):
        cases[f"Clicks-v0, {dim} columns"] = draw_trial(
            "Clicks-v0", 0, 1, dim=dim, n_arms=5, click_rate=0.1, horizon=1000, n_offline=2000
        )
    run_trial(AdaptiveTransfer, cases["satimage"])  # Load the compiled functions.
    for name, trial in cases.items():
        yield name, *time_agent(AdaptiveTransfer, trial)


def time_agent(agent_factory, trial):
    agent = agent_factory(*trial.inputs, seed=0)
    start = time.process_time()
    for obs, rewards in zip(trial.contexts, trial.rewards, strict=True):
        action = agent.act(obs)
        agent.update(obs, action, float(rewards[action]))
    step_seconds = (time.process_time() - start) / len(trial.contexts)
    contexts = np.resize(trial.contexts, (100_000, trial.contexts.shape[1]))
    agent.decide(contexts[:5000])
    start = time.process_time()
    agent.decide(contexts)
    return f"{step_seconds * 1e6:.0f} µs", f"{time.process_time() - start:.2f} s"


SECTIONS = {
    "logs": measure_logs,
    "domains": measure_domains,
    "papers": measure_papers,
    "speed": measure_speed,
}


@click.command()
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--jobs", default=-1)
def main(data_directory, names, jobs):
    """Run the named sections, or all. DATA_DIRECTORY contains `tables` and `domains`."""
    for name in names or SECTIONS:
        print(name, tabulate(SECTIONS[name](data_directory, jobs)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
