"""Measure time and peak memory at the default sizes, and at ten times each size.

Usage: python -m benchmarks.scaling [SECTION ...]

Each case runs in a new process, after a small run that loads its compiled functions.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import gymnasium as gym
import numpy as np
import pandas as pd
from tabulate import tabulate

import agents
from bandit_gym import OfflineDataset

DEFAULT_SIZES = {"horizon": 1000, "row_count": 1000, "dim": 20, "n_arms": 5}


def run_agent(agent_class, horizon, row_count, dim, n_arms):
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((dim, n_arms)) / np.sqrt(dim)
    contexts = rng.random((row_count + horizon, dim), np.float32)
    actions = rng.integers(n_arms, size=row_count)
    rewards = (contexts[:row_count] @ weights.astype(np.float32))[np.arange(row_count), actions]
    dataset = OfflineDataset(
        contexts[:row_count], actions, rewards + rng.normal(0, 0.1, row_count), bias_bound=0.1
    )
    agent = agent_class(gym.spaces.Box(0, 1, (dim,)), gym.spaces.Discrete(n_arms), dataset, seed=0)
    for observation, noise in zip(contexts[row_count:], rng.normal(0, 0.1, horizon), strict=True):
        arm = agent.act(observation)
        agent.update(observation, arm, float(observation @ weights[:, arm] + noise))


def run_env(name, **kwargs):
    env = gym.make(name, **kwargs)
    action = env.action_space.sample()
    env.reset(seed=0)
    for _ in range(env.horizon):
        env.step(action)


def _time_workload(warm_up, workload):
    warm_up()
    start_time = time.perf_counter()
    workload()
    return time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure_cost(warm_up, workload):
    """Return the formatted time and peak memory of `workload`, run in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return format_cost(*pool.submit(_time_workload, warm_up, workload).result())


def format_cost(seconds, kilobytes):
    format_spec = ".2g" if seconds < 10 else ".0f"
    return f"{seconds:{format_spec}} s, {kilobytes / 1000:.0f} MB"


def measure_agent(agent_class, **sizes):
    return measure_cost(
        partial(run_agent, agent_class, 60, 200, 3, 2),
        partial(run_agent, agent_class, **DEFAULT_SIZES | sizes),
    )


def benchmark_agents():
    yield "Agent", "default", *(f"10× {name}" for name in DEFAULT_SIZES)
    for name in agents.__all__:
        if name not in ("Agent", "load", "ArtificialReplay"):
            sizes = [{}, *({key: 10 * value} for key, value in DEFAULT_SIZES.items())]
            yield name, *(measure_agent(getattr(agents, name), **size) for size in sizes)


def benchmark_environments():
    yield "Environment", "default", "10× horizon", "10× n_offline", "10× features", "10× arms"
    for name, env_kwargs, *extra_sizes in [
        ("QuadrantShift-v0", {}),
        ("Wheel-v0", {}),
        ("Classification-v0", {}),
        ("BiasedLinear-v0", {}, {"dim": 100}),
        ("BiasedLinear-v0", {"action_set": "fixed"}, {"dim": 100}, {"n_arms": 200}),
        ("BiasedArms-v0", {}, None, {"n_arms": 100}),
    ]:
        env = gym.make(name, **env_kwargs)
        sizes = [{}, {"horizon": 10 * env.horizon}, {"n_offline": 10 * env.n_offline}, *extra_sizes]
        costs = (
            ""
            if size is None
            else measure_cost(partial(run_env, name), partial(run_env, name, **env_kwargs | size))
            for size in sizes
        )
        yield " ".join([name, *env_kwargs.values()]), *costs


def benchmark_large_cases():
    replay = partial(agents.ArtificialReplay, base=agents.LinUCB, epsilon=0.2)
    million = 1_000_000
    yield "Case", "Cost"
    for name, agent_class, sizes in [
        (
            "Replay over LinUCB, a million rows, 2 arms",
            partial(replay, alpha=1e6),
            {"row_count": million, "dim": 3, "n_arms": 2},
        ),
        ("LinUCB, a million steps", agents.LinUCB, {"horizon": million}),
        ("NeuralLinear, 100,000 steps", agents.NeuralLinear, {"horizon": 100_000}),
        ("AdaptiveTransfer, 100,000 steps", agents.AdaptiveTransfer, {"horizon": 100_000}),
        ("LinUCB, a million rows", agents.LinUCB, {"row_count": million}),
        ("FullStart, a million rows", agents.FullStart, {"row_count": million}),
        (
            "AdaptiveTransfer, a million rows, 200 features, 50 arms",
            agents.AdaptiveTransfer,
            {"row_count": million, "dim": 200, "n_arms": 50},
        ),
    ]:
        yield name, measure_agent(agent_class, **sizes)


def benchmark_networks():
    """Yield the time of the fused network and of torch by layer width, to locate the crossover."""
    from agents.models.networks import build

    yield "Hidden layers", "fused", "torch"
    for width in (50, 500, 2000):
        agent_class = partial(agents.NeuralLinear, hidden_sizes=(width, width, 50))
        seconds = []
        for limit in (np.inf, 0):
            build.MAX_FUSED_PARAMETERS = limit
            run_agent(agent_class, 60, 0, 20, 5)
            start_time = time.perf_counter()
            run_agent(agent_class, 200, 0, 20, 5)
            seconds.append(f"{time.perf_counter() - start_time:.2f} s")
        yield f"{width}, {width}, 50", *seconds


def measure_command(directory, *arguments):
    start_time = time.perf_counter()
    redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [sys.executable, "-m", "bandit_gym", *map(str, arguments)], cwd=directory, **redirections
    )
    _, status, usage = os.wait4(process.pid, 0)
    return "failed" if status else format_cost(time.perf_counter() - start_time, usage.ru_maxrss)


def benchmark_commands():
    yield "Command", "default", "10×"
    with tempfile.TemporaryDirectory() as directory:
        measure = partial(measure_command, directory)
        study = "run", "--env", "QuadrantShift-v0", "--agent", "LinUCB", "--trials"
        yield "run, 1,000 trials", measure(*study, 1000), measure(*study, 10_000)
        leaderboard = "leaderboard", "--no-zoo", "--agent", "LinUCB", "--trials"
        yield "leaderboard --no-zoo, 5 trials", measure(*leaderboard, 5), measure(*leaderboard, 50)
        for row_count in (100_000, 1_000_000):
            table = pd.DataFrame(
                np.random.default_rng(0).integers(9, size=(row_count, 6)), columns=list("arwxyz")
            )
            table.to_csv(f"{directory}/{row_count}.csv", index=False)
        log_options = "--action", "a", "--reward", "r", "--context", "w,x,y,z"
        yield (
            "inspect, 100,000 rows",
            *(measure("inspect", f"{n}.csv", *log_options) for n in (100_000, 1_000_000)),
        )


SECTIONS = {
    "commands": benchmark_commands,
    "agents": benchmark_agents,
    "environments": benchmark_environments,
    "large_cases": benchmark_large_cases,
    "networks": benchmark_networks,
}

if __name__ == "__main__":
    for name in [name for name in SECTIONS if name in sys.argv] or SECTIONS:
        print(tabulate(list(SECTIONS[name]()), "firstrow", "github"), end="\n\n", flush=True)
