"""Regret and speed on catalogs, beside Vowpal Wabbit's `--cb_explore_adf` and LightGBM.

    pip install -r benchmarks/peers.txt
    python -m benchmarks.catalog tune             # The peers' settings, from seed 0.
    python -m benchmarks.catalog regret --jester DIRECTORY
    python -m benchmarks.catalog speed

Every agent sees the same requests, in ten batches, and gets a batch's rewards after it.
"""

import itertools
import resource
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import gymnasium as gym
import numpy as np
import pandas as pd

import agents
from bandit_gym.envs.catalog_rewards import FORMS
from benchmarks.catalog_peers import LightGBM, VowpalWabbit

BATCH_COUNT = 10
OUR_AGENTS = (
    "AdaptiveTransfer",
    "LinUCB",
    "LinTS",
    "UCB",
    "ThompsonSampling",
    "SquareCB",
    "EpsilonGreedy",
)


class Batch(NamedTuple):
    """Requests, with the expected and the realized reward of every arm."""

    contexts: np.ndarray
    masks: np.ndarray
    means: np.ndarray
    rewards: np.ndarray


def create_env(problem, seed, **kwargs):
    """Return `Catalog-v0` with the form `problem`, or on the Jester files in that directory."""
    if problem in FORMS:
        return gym.make("Catalog-v0", instance_seed=seed, form=problem, **kwargs)
    files = {"rewards": "rewards", "contexts": "users", "arm_features": "items"}
    kwargs |= {key: Path(problem, f"{name}.csv.gz") for key, name in files.items()}
    sizes = {"horizon": 2000, "n_offline": 1000, "new_arm_share": 1 / 3, "release_every": 60}
    return gym.make("Catalog-v0", instance_seed=seed, **sizes | kwargs)


def draw_batches(env, seed):
    """Return the rounds of one episode as `BATCH_COUNT` batches."""
    env.start_streams(seed)
    blocks = []
    while sum(len(block.contexts) for block in blocks) < env.horizon:
        rounds, noise = env.next_rounds()
        rewards = (rounds.payoffs + noise).round(9)
        blocks.append(Batch(rounds.observations, rounds.masks, rounds.payoffs, rewards))
    fields = (np.concatenate(field)[: env.horizon] for field in zip(*blocks, strict=True))
    splits = (np.array_split(field, BATCH_COUNT) for field in fields)
    return list(itertools.starmap(Batch, zip(*splits, strict=True)))


def measure_regret(factory, env, batches):
    """Return the agent's regret, in per cent of the uniform policy's."""
    agent = factory(env.observation_space, env.action_space, env.offline_dataset, seed=0)
    regret = uniform_regret = 0.0
    for contexts, masks, means, rewards in batches:
        actions, _ = agent.decide(contexts, mask=masks)
        rows = np.arange(len(actions))
        best = means.max(axis=1, where=masks, initial=-np.inf)
        regret += (best - means[rows, actions]).sum()
        uniform_regret += (best - means.mean(axis=1, where=masks)).sum()
        if contexts is not batches[-1].contexts:
            agent.update_batch(contexts, actions, rewards[rows, actions])
    return 100 * regret / uniform_regret


def compare_agents(factories, problems, seeds):
    """Print the mean regret of each agent on each problem."""
    table = {}
    for problem in problems:
        regrets = []
        for seed in seeds:
            env = create_env(problem, seed)
            batches = draw_batches(env, seed)
            regrets.append([measure_regret(agent, env, batches) for agent in factories.values()])
        table[Path(problem).name] = np.mean(regrets, axis=0)
    print(pd.DataFrame(table, list(factories)).round(1).to_string())


@click.group()
def main():
    """Benchmarks on catalogs."""


@main.command()
@click.option("--problem", "problems", multiple=True, default=["bilinear", "segments"])
@click.option("--seeds", default=1)
def tune(problems, seeds):
    """Run each peer over its grid of settings. A problem is a form or the Jester directory."""
    factories = {
        f"{peer.__name__} {settings}": partial(peer, **settings)
        for peer in (VowpalWabbit, LightGBM)
        for settings in peer.grid
    }
    compare_agents(factories, problems, range(seeds))


@main.command()
@click.option("--jester", help="A directory with rewards.csv.gz, users.csv.gz and items.csv.gz.")
@click.option("--seeds", default=2, help="The number of seeds, from 100; on Jester, thrice that.")
@click.option("--agent", "names", multiple=True, help="Run only these agents or peers.")
def regret(jester, seeds, names):
    """Compare our agents, at their defaults, with the tuned peers."""
    suites = [(FORMS, "clicks", seeds)] + [([jester], "ratings", 3 * seeds)] * bool(jester)
    for problems, kind, seed_count in suites:
        factories = {name: getattr(agents, name) for name in OUR_AGENTS}
        for peer in (VowpalWabbit, LightGBM):
            factories[peer.__name__] = partial(peer, **peer.tuned[kind])
        selected = {name: factories[name] for name in names or factories}
        compare_agents(selected, problems, range(100, 100 + seed_count))


@main.command()
@click.option("--agent", "name", default="AdaptiveTransfer")
def speed(name):
    """Measure CPU time on 10,000 arms of 50 features, 100 candidates and a million samples."""
    sizes = {"n_arms": 10_000, "arm_dim": 50, "dim": 21, "n_candidates": 100}
    env = create_env("bilinear", 0, n_offline=1_000_000, new_arm_share=0, **sizes)
    spaces = env.observation_space, env.action_space
    log = env.offline_dataset
    factory = getattr(agents, name)
    requests = log[:5000]
    candidates = requests.masks.arm_indices.reshape(len(requests), -1)
    factory(*spaces, log[:2000]).decide(requests.contexts[:9], mask=candidates[:9])  # Compile.

    start = time.process_time()
    agent = factory(*spaces, log, seed=0)
    seconds = time.process_time() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{name}: fit in {seconds:.1f} s; the process, with the log, peaked at {gigabytes:.2f} GB"
    )
    agent.update_batch(requests.contexts, requests.actions, requests.rewards)
    peer = VowpalWabbit(*spaces, log[:200], seed=0, **VowpalWabbit.tuned["clicks"])
    for label, policy, count in [(name, agent, 5000), ("Vowpal Wabbit", peer, 1000)]:
        start = time.process_time()
        policy.decide(requests.contexts[:count], mask=candidates[:count])
        print(f"{label}: {count / (time.process_time() - start):,.0f} decisions a second")


if __name__ == "__main__":
    main()
