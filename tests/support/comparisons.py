"""A small call of `compare`, for the tests of running and storing trials."""

from functools import partial

import bandit_gym
from agents import LinTS, LinUCB

DEFAULT_AGENTS = {"ucb": LinUCB, "ts": partial(LinTS, alpha=0.5)}


def run_comparison(agents=DEFAULT_AGENTS, env="QuadrantShift-v0", trials=4, horizon=60, **options):
    """Return the results of `compare`, by default in this process and without a progress bar."""
    defaults = {"env_kwargs": {"horizon": horizon}, "jobs": 1, "progress": False}
    return bandit_gym.compare(env, agents, trials=trials, **defaults | options)
