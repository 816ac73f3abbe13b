import gymnasium as gym
import numpy as np
import pytest

from agents import OFUL, HybridLinUCB
from bandit_gym import NotApplicableError, OfflineDataset, UnitBall
from tests.support.factories import (
    PROBLEM_TYPES,
    create_agent,
    create_env,
    create_spaces,
    run_steps,
)

# V₀ = diag(2, 0.25), so λ_max = 2.
DATASET = OfflineDataset(np.ones((3, 1)), [[1, 0], [1, 0], [0, 0.5]], [1, 1, 1], bias_bound=0.3)
SPACES = gym.spaces.Box(0, 1, (1,)), UnitBall(2)


def test_radii_match_lemma_1():
    agent = HybridLinUCB(
        *SPACES, DATASET, noise_std=0.5, regularization=0.25, delta=0.1, parameter_bound=3
    )
    # Step 1: 1.5 + 0.5√(4.60517 + 2 ln 3). Offline: 0.42426 + 0.5√(4.60517 + 2 ln 7) = 1.88174.
    assert agent.compute_online_radius() == pytest.approx(2.80407, abs=1e-5)
    assert agent.pooled_radius() == pytest.approx(2.80407 + 1.88174, abs=2e-5)
    agent.update([1], [0, 1], 0.0)
    # Step 2: 1.5 + 0.5√(4.60517 + 2 ln 5).
    assert agent.compute_online_radius() == pytest.approx(2.89857, abs=1e-5)
    assert agent.pooled_radius() == pytest.approx(2.89857 + 1.88174, abs=2e-5)


def test_context_scores_match_equation_1_with_stacked_arm_features():
    env = create_env("context", n_offline=400, reward_shift=0.05, offline_quadrant=None)
    agent = create_agent(HybridLinUCB, env)
    dataset = env.offline_dataset
    online = create_env(
        "context", instance_seed=1, offline_quadrant=None, logged_arm=2
    ).offline_dataset
    for sample in zip(online.contexts, online.actions, online.rewards, strict=True):
        agent.update(*sample)

    def stack_features(data):
        return np.array(
            [np.kron(np.eye(4)[a], x) for x, a in zip(data.contexts, data.actions, strict=True)]
        )

    def compute_bounds(x, y, radius):
        inverse = np.linalg.inv(x.T @ x + 0.01 * np.eye(12))
        return arms @ inverse @ x.T @ y + radius * np.sqrt(np.diag(arms @ inverse @ arms.T))

    def compute_noise_term(sample_count):
        return np.sqrt(2 * np.log(20) + 12 * np.log(1 + 3 * sample_count / 0.12))

    obs = np.array([0.3, -0.4, 1])
    arms = np.kron(np.eye(4), obs)
    b = stack_features(dataset)
    a = stack_features(online)
    radius = 0.1 + compute_noise_term(101)
    pooled_radius = radius + compute_noise_term(400) + np.linalg.norm(b, 2) * 0.1
    online_bounds = compute_bounds(a, online.rewards, radius)
    pooled_bounds = compute_bounds(
        np.vstack([b, a]), np.append(dataset.rewards, online.rewards), pooled_radius
    )
    assert len(set(online_bounds < pooled_bounds)) == 2
    np.testing.assert_allclose(agent.scores(obs), np.minimum(online_bounds, pooled_bounds))


@pytest.mark.parametrize("problem_type", PROBLEM_TYPES)
def test_actions_equal_oful_without_offline_data(problem_type):
    env = create_env(problem_type, n_offline=0)
    hybrid = HybridLinUCB(env.observation_space, env.action_space, seed=0)
    np.testing.assert_array_equal(
        run_steps(env, hybrid, 300)[0], run_steps(env, create_agent(OFUL, env), 300)[0]
    )


def estimate_coverage(trial_count, **hyperparameters):
    def contains_theta(posterior, radius):
        error = env.theta - posterior.theta[0]
        return np.linalg.norm(np.linalg.solve(posterior.covariance_cholesky[0].T, error)) <= radius

    covered_count = 0
    for seed in range(trial_count):
        env = gym.make("BiasedLinear-v0", instance_seed=seed, dim=3, bias=0.9, n_offline=3000)
        agent = create_agent(HybridLinUCB, env, seed, noise_std=0.5, **hyperparameters)
        obs, _ = env.reset(seed=seed)
        for _ in range(100):
            if not (
                contains_theta(agent.posterior, agent.compute_online_radius())
                and contains_theta(agent.pooled, agent.pooled_radius())
            ):
                break
            action = agent.act(obs)
            agent.update(obs, action, env.step(action)[1])
        else:
            covered_count += 1
    return covered_count / trial_count


@pytest.mark.statistical
def test_ellipsoids_cover_theta_only_with_the_bias_term():
    assert estimate_coverage(100) >= 0.95
    assert estimate_coverage(20, bias_bound=0) < 0.5


def test_array_bias_bound_is_reduced_to_its_norm():
    assert HybridLinUCB(*SPACES, DATASET, bias_bound=[0.18, 0.24]).offline_radius == pytest.approx(
        HybridLinUCB(*SPACES, DATASET).offline_radius
    )


def test_missing_bias_bound_raises_not_applicable_error():
    with pytest.raises(NotApplicableError, match="needs none"):
        create_agent(HybridLinUCB, gym.make("QuadrantShift-v0"))


def test_unbounded_features_require_feature_bound():
    with pytest.raises(NotApplicableError, match="feature_bound"):
        HybridLinUCB(*create_spaces(2, 2))


@pytest.mark.parametrize(
    "invalid_kwargs",
    [
        {"bias_bound": -1},
        {"bias_bound": [1, 1, 1]},
        {"delta": 1},
        {"noise_std": np.nan},
        {"feature_bound": 0},
    ],
)
def test_invalid_hyperparameter_error_names_the_parameter(invalid_kwargs):
    with pytest.raises(ValueError, match=next(iter(invalid_kwargs))):
        HybridLinUCB(*SPACES, DATASET, **invalid_kwargs)


@pytest.mark.parametrize("bias_bound", [0.3, np.array([0.1, 0.0, 0.2, 0.3])])
def test_tight_scores_match_the_dense_formula(bias_bound):
    env = create_env("arm features", n_offline=400)
    agent = create_agent(HybridLinUCB, env, tight=True, bias_bound=bias_bound, noise_std=0.5)
    arms = env.reset(seed=0)[0].astype(float)
    dataset = env.offline_dataset
    for arm in range(20):
        agent.update(arms, arm, 0.1 * arm)

    def compute_bounds(x, y):
        gram = x.T @ x + 0.01 * np.eye(4)
        radius = 0.1 + 0.5 * np.sqrt(2 * np.log(2 / 0.05) + np.linalg.slogdet(gram / 0.01)[1])
        gains = np.linalg.solve(gram, arms.T).T
        return gains @ x.T @ y + radius * np.sqrt((gains * arms).sum(axis=1)), gains

    offline_features = arms[dataset.actions]
    rewards = 0.1 * np.arange(20)
    pooled, gains = compute_bounds(
        np.vstack([offline_features, arms]), np.append(dataset.rewards, rewards)
    )
    sensitivities = gains @ offline_features.T @ offline_features
    pooled += (
        abs(sensitivities) @ bias_bound
        if np.ndim(bias_bound)
        else 0.3 * np.linalg.norm(sensitivities, axis=1)
    )
    np.testing.assert_allclose(
        agent.scores(arms), np.minimum(compute_bounds(arms, rewards)[0], pooled)
    )


@pytest.mark.statistical
@pytest.mark.parametrize("per_coordinate", [False, True])
def test_tight_bounds_cover_the_rewards_only_with_the_bias_penalty(per_coordinate):
    def estimate_coverage(trial_count, bias_scale):
        covered_count = 0
        for seed in range(trial_count):
            env = create_env("arm features", instance_seed=seed, bias=0.9, n_offline=3000)
            bound = abs(env.offline_theta - env.theta) if per_coordinate else 0.9
            agent = create_agent(
                HybridLinUCB, env, seed, tight=True, bias_bound=bias_scale * bound, noise_std=0.5
            )
            obs, _ = env.reset(seed=seed)
            is_covered = True
            for _ in range(60):
                is_covered &= (agent.scores(obs) >= obs @ env.theta).all()
                action = agent.act(obs)
                agent.update(obs, action, env.step(action)[1])
            covered_count += is_covered
        return covered_count / trial_count

    assert estimate_coverage(60, bias_scale=1) >= 0.95
    assert estimate_coverage(10, bias_scale=0) < 0.5


@pytest.mark.parametrize("bias_bound", [0.2, [0.05, 0.2]])
def test_tight_unit_ball_action_maximizes_the_per_arm_score(bias_bound):
    env = gym.make("BiasedLinear-v0", dim=2, n_offline=300, offline_spectrum=[1, 0.3])
    agent = create_agent(HybridLinUCB, env, tight=True, bias_bound=bias_bound)
    angles = np.linspace(0, 2 * np.pi, 5000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for seed in range(12):
        run_steps(env, agent, 15, seed)
        actual = agent._scores(agent.act([1])[None].astype(float), None)
        assert actual[0] >= agent._scores(circle, None).max() - 1e-4
