"""Slow, independent reference solvers for the maximum of min(U₀, U₁) over the unit ball."""

import gymnasium as gym
import numpy as np
from scipy.optimize import minimize

import bandit_gym  # noqa: F401
from agents import HybridLinUCB


def evaluate_bounds(thetas, matrices, action):
    """Return U₀ and U₁ at `action`, for `thetas` (2, dim) and `matrices` (2, dim, dim)."""
    return thetas @ action + np.sqrt(matrices @ action @ action)


def solve_with_slsqp(thetas, matrices, start, **options):
    """Return the action a that maximizes v subject to U₀ ≥ v, U₁ ≥ v and ‖a‖ ≤ 1, from `start`."""

    def evaluate_constraints(point):
        action = point[:-1]
        return np.append(evaluate_bounds(thetas, matrices, action) - point[-1], 1 - action @ action)

    def compute_constraint_jacobian(point):
        action = point[:-1]
        products = matrices @ action
        gradients = thetas + products / np.sqrt(products @ action)[:, None]
        return np.column_stack([np.vstack([gradients, -2 * action]), [-1, -1, 0]])

    start = start / np.linalg.norm(start)
    objective_gradient = -np.eye(len(start) + 1)[-1]
    action = minimize(
        lambda point: -point[-1],
        np.append(start, evaluate_bounds(thetas, matrices, start).min()),
        jac=lambda point: objective_gradient,
        method="SLSQP",
        constraints={
            "type": "ineq",
            "fun": evaluate_constraints,
            "jac": compute_constraint_jacobian,
        },
        options=options,
    ).x[:-1]
    return action / max(1, np.linalg.norm(action))


def compute_optimality_gap(thetas, matrices, action, starts):
    """Return the relative gap between `action` and the best SLSQP solution from `starts`."""
    solutions = (
        solve_with_slsqp(thetas, matrices, start, ftol=1e-9, maxiter=300) for start in starts
    )
    best_value = max(evaluate_bounds(thetas, matrices, solution).min() for solution in solutions)
    return 1 - evaluate_bounds(thetas, matrices, action).min() / best_value


def record_solver_states(steps, seed, **env_kwargs):
    """Yield the centers, shape matrices and selected action at each of `steps` of one run."""
    env = gym.make("BiasedLinear-v0", instance_seed=seed, **env_kwargs)
    spaces = env.observation_space, env.action_space
    agent = HybridLinUCB(*spaces, env.offline_dataset, seed=seed, noise_std=0.5)
    obs, _ = env.reset(seed=seed)
    for step in range(max(steps) + 1):
        action = agent.act(obs)
        if step in steps:
            yield *agent.compute_ball_bounds(), action.astype(np.float64)
        agent.update(obs, action, env.step(action)[1])
