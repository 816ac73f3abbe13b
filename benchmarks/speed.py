"""Time this library against its peers on one thread. Arguments select sections by name."""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import time
from functools import partial

import gymnasium as gym
import numpy as np
from tabulate import tabulate

import agents
import bandit_gym
from benchmarks import peers
from tests.support.ball_oracles import record_solver_states, solve_with_slsqp

BUILTIN = "bandit-shift-gym"


def measure_best_times(setups, repeats=5):
    """Return each candidate's shortest run in seconds, interleaving runs to equalize noise.

    `setups` maps a name to an untimed setup function, which returns the function to time.
    """
    best_seconds = dict.fromkeys(setups, np.inf)
    for _ in range(repeats):
        for name, setup in setups.items():
            workload = setup()
            start_time = time.perf_counter()
            workload()
            best_seconds[name] = min(best_seconds[name], time.perf_counter() - start_time)
    return best_seconds


def bind_workload(function, *args, **kwargs):
    """Return a setup function whose workload is `function(*args, **kwargs)`."""
    return lambda: partial(function, *args, **kwargs)


def create_step_setup(create_step, n_arms, dim, step_count, **hyperparameters):
    """Return a setup function that runs an adapter from `peers` on a synthetic linear problem."""
    rng = np.random.default_rng(0)
    contexts = rng.standard_normal((step_count, dim)) / np.sqrt(dim)
    means = contexts @ rng.standard_normal((dim, n_arms))
    rewards = means + rng.normal(0, 0.1, means.shape)

    def create_workload():
        run_step = create_step(contexts, rewards.tolist(), **hyperparameters)
        return lambda: [run_step(t) for t in range(step_count)]

    return create_workload


def format_comparison(label, seconds, unit_count):
    """Yield a table row for each baseline in `seconds`, in microseconds per unit of work."""
    builtin_seconds = seconds.pop(BUILTIN)
    for name, baseline_seconds in seconds.items():
        yield (
            label,
            f"{1e6 * builtin_seconds / unit_count:.2f}",
            name,
            f"{1e6 * baseline_seconds / unit_count:.1f}",
            f"{baseline_seconds / builtin_seconds:.2f}×",
        )


def benchmark_linucb():
    adapters = [
        (BUILTIN, peers.create_builtin_step),
        ("obp", peers.create_obp_step),
        ("gittins", peers.create_gittins_step),
        ("vowpalwabbit", peers.create_vowpalwabbit_step),
        ("river", peers.create_river_step),
        ("contextualbandits", peers.create_contextualbandits_step),
        ("mabwiser", peers.create_mabwiser_step),
    ]
    for n_arms, dim, step_count in [(10, 20, 1000), (10, 100, 1000), (3, 5, 1000), (50, 200, 200)]:
        setups = {
            name: create_step_setup(adapter, n_arms, dim, step_count)
            for name, adapter in (adapters if n_arms == 10 else adapters[:4])
        }
        seconds = measure_best_times(setups, 8)
        yield from format_comparison(f"LinUCB, K={n_arms}, d={dim}", seconds, step_count)


def benchmark_decide():
    adapters = {
        BUILTIN: peers.fit_builtin,
        "contextualbandits": peers.fit_contextualbandits,
        "mabwiser": peers.fit_mabwiser,
    }
    rng = np.random.default_rng(0)
    row_count = 100_000
    for n_arms, dim in [(10, 20), (10, 100)]:
        contexts = rng.standard_normal((row_count, dim)) / np.sqrt(dim)
        dataset = contexts[:5000], rng.integers(n_arms, size=5000), rng.standard_normal(5000)
        setups = {name: bind_workload(fit(*dataset), contexts) for name, fit in adapters.items()}
        seconds = measure_best_times(setups)
        yield from format_comparison(f"LinUCB's decide, K={n_arms}, d={dim}", seconds, row_count)


def benchmark_neural_linear():
    for name, adapter, batch_size in [
        ("space_bandits", peers.create_space_bandits_step, 512),
        ("eager_torch", peers.create_eager_torch_step, 64),
    ]:
        agent_class = partial(agents.NeuralLinear, batch_size=batch_size, **peers.TRAINING_SCHEDULE)
        builtin = partial(peers.create_builtin_step, agent_class=agent_class)
        setups = {
            BUILTIN: create_step_setup(builtin, 4, 3, 1000),
            name: create_step_setup(adapter, 4, 3, 1000),
        }
        seconds = measure_best_times(setups, 3)
        yield from format_comparison(f"NeuralLinear, batches of {batch_size}", seconds, 1000)


def run_episodes(agent_class, env_id, episode_count, **env_kwargs):
    """Run the plain act, step and update loop on `episode_count` instances."""
    for seed in range(episode_count):
        env = gym.make(env_id, instance_seed=seed, **env_kwargs)
        agent = agent_class(env.observation_space, env.action_space, env.offline_dataset, seed=seed)
        obs, _ = env.reset(seed=seed)
        truncated = False
        while not truncated:
            action = agent.act(obs)
            next_obs, reward, _, truncated, _ = env.step(action)
            agent.update(obs, action, reward)
            obs = next_obs


def solve_states(states, starts):
    for (thetas, matrices, _), start in zip(states, starts, strict=True):
        solve_with_slsqp(thetas, matrices, start)


def benchmark_hybrid_linucb():
    agent_class = partial(agents.HybridLinUCB, noise_std=0.5)
    rng = np.random.default_rng(0)
    for env_kwargs in ({"n_offline": 1000, "bias": 0.1}, {"n_offline": 5000, "bias": 0.9}):
        states = list(record_solver_states(range(0, 2000, 20), 0, **env_kwargs))
        starts = rng.standard_normal((len(states), 10))
        setups = {
            BUILTIN: bind_workload(run_episodes, agent_class, "BiasedLinear-v0", 1, **env_kwargs),
            "one SLSQP solve": bind_workload(solve_states, states, starts),
        }
        seconds = measure_best_times(setups, 3)
        seconds["one SLSQP solve"] *= 2000 / len(states)
        label = "HybridLinUCB, N={n_offline}, V={bias}".format(**env_kwargs)
        yield from format_comparison(label, seconds, 2000)


def benchmark_adaptive_transfer():
    setups = {
        BUILTIN: bind_workload(run_episodes, agents.AdaptiveTransfer, "QuadrantShift-v0", 5),
        "NeuralLinearAR": bind_workload(run_episodes, agents.NeuralLinearAR, "QuadrantShift-v0", 5),
    }
    seconds = measure_best_times(setups, 3)
    yield from format_comparison("AdaptiveTransfer, QuadrantShift", seconds, 5000)


def step_environment(env, action, episode_count):
    for seed in range(episode_count):
        env.reset(seed=seed)
        for _ in range(1000):
            env.step(action)


def benchmark_environments():
    import buffalo_gym  # noqa: F401

    setups = {
        name: bind_workload(step_environment, gym.make(env_id), 1, 50)
        for name, env_id in [(BUILTIN, "QuadrantShift-v0"), ("MultiBuffalo-v0", "MultiBuffalo-v0")]
    }
    yield from format_comparison("env.step", measure_best_times(setups), 50_000)
    actions = np.arange(256) % 4
    setups = {
        name: bind_workload(
            step_environment, gym.make_vec("QuadrantShift-v0", 256, mode), actions, 1
        )
        for name, mode in [(BUILTIN, None), ("SyncVectorEnv", "sync")]
    }
    yield from format_comparison("256 environments", measure_best_times(setups, 3), 1000)


def benchmark_compare():
    for agent_class, trial_count in [(agents.LinUCB, 1500), (agents.NeuralLinearAR, 120)]:
        run_study = partial(
            bandit_gym.compare, "QuadrantShift-v0", {"": agent_class}, trial_count, progress=False
        )
        setups = {
            "a plain loop": bind_workload(
                run_episodes, agent_class, "QuadrantShift-v0", trial_count
            ),
            "one core": bind_workload(run_study, jobs=1),
            "two cores": bind_workload(run_study, jobs=2),
        }
        seconds = measure_best_times(setups, 3)
        for name, baseline in [("one core", "a plain loop"), ("two cores", "one core")]:
            yield from format_comparison(
                f"compare, {agent_class.__name__}, on {name}",
                {BUILTIN: seconds[name], baseline: seconds[baseline]},
                trial_count * 1000,
            )


def run_python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def benchmark_startup():
    for label, arguments in [
        ("import bandit_gym", ["-c", "import bandit_gym"]),
        ("bandit-gym --help", ["-m", "bandit_gym", "--help"]),
    ]:
        setups = {
            BUILTIN: bind_workload(run_python, *arguments),
            "import gymnasium": bind_workload(run_python, "-c", "import gymnasium"),
        }
        yield from format_comparison(label, measure_best_times(setups, 10), 1)


SECTIONS = {
    "linucb": benchmark_linucb,
    "decide": benchmark_decide,
    "neural_linear": benchmark_neural_linear,
    "hybrid_linucb": benchmark_hybrid_linucb,
    "adaptive_transfer": benchmark_adaptive_transfer,
    "environments": benchmark_environments,
    "compare": benchmark_compare,
    "startup": benchmark_startup,
}

if __name__ == "__main__":
    names = [name for name in SECTIONS if name in sys.argv] or SECTIONS
    rows = [row for name in names for row in SECTIONS[name]()]
    headers = ["Workload", "Time (µs)", "Baseline", "Baseline time (µs)", "Ratio"]
    print(tabulate(rows, headers, "github", disable_numparse=True))
