import numpy as np
import pytest
from scipy import optimize, stats

from agents import LinUCB, WarmStart
from tests.support.factories import create_agent, create_env, create_spaces, run_steps


def train_warm_start(step_count, drift_precision):
    """Return the agent, the offline mean and covariance, and the online actions and rewards."""
    env = create_env("ball", bias=0.8, n_offline=500)
    agent = create_agent(
        WarmStart, env, base=LinUCB, drift_precision=drift_precision, noise_std=0.5
    )
    x = env.offline_dataset.actions.astype(float)
    inverse = np.linalg.inv(x.T @ x + np.eye(4))
    offline_posterior = inverse @ x.T @ env.offline_dataset.rewards, 0.25 * inverse
    env.action_space.seed(0)
    actions = np.array([env.action_space.sample() for _ in range(step_count)], float)
    rewards = actions @ env.theta + 0.5 * np.random.default_rng(0).standard_normal(step_count)
    for action, reward in zip(actions, rewards, strict=True):
        agent.update([1], action, reward)
    return agent, offline_posterior, actions, rewards


@pytest.mark.parametrize("drift_precision", [3.0, "auto"])
def test_posterior_matches_the_closed_form_under_the_inflated_prior(drift_precision):
    agent, (mean, covariance), x, y = train_warm_start(50, drift_precision)
    prior_precision = np.linalg.inv(covariance + np.eye(4) / agent.precision)
    expected_covariance = np.linalg.inv(prior_precision + x.T @ x / 0.25)
    expected_theta = expected_covariance @ (prior_precision @ mean + x.T @ y / 0.25)
    actual = agent.learner.posterior
    np.testing.assert_allclose(actual.theta[0], expected_theta)
    np.testing.assert_allclose(
        0.25 * actual.compute_covariances()[0], expected_covariance, atol=1e-12
    )


def test_estimated_drift_precision_maximizes_the_evidence():
    agent, (mean, covariance), x, y = train_warm_start(200, "auto")

    def compute_negative_log_evidence(precision):
        reward_covariance = x @ (covariance + np.eye(4) / precision) @ x.T + 0.25 * np.eye(len(x))
        return -stats.multivariate_normal(x @ mean, reward_covariance).logpdf(y)

    expected = optimize.minimize_scalar(compute_negative_log_evidence, bounds=(0.1, 100)).x
    assert agent.precision == pytest.approx(expected, rel=0.15)


def test_drift_estimation_is_stable_with_duplicate_timestamp_features():
    agent = WarmStart(*create_spaces(3, 2), drift_precision="auto", seed=0)
    rng = np.random.default_rng(0)
    for step in range(200):
        obs = [rng.standard_normal(), 1.7e9 + 1e5 * step, 1.7e9 + 1e5 * step]
        arm = agent.act(obs)
        agent.update(obs, arm, obs[0] * (2 * arm - 1))
    assert agent.estimates([1, 1.72e9, 1.72e9]).mean == pytest.approx([-1, 1], abs=0.3)


@pytest.mark.statistical
def test_drift_estimation_halves_the_regret_of_pooling_biased_data():
    env = create_env("ball", bias=2, n_offline=5000)
    _, warm_start_info = run_steps(env, create_agent(WarmStart, env, drift_precision="auto"), 1000)
    _, pooled_info = run_steps(env, create_agent(LinUCB, env), 1000)
    assert warm_start_info["cumulative_regret"] < 0.5 * pooled_info["cumulative_regret"]
