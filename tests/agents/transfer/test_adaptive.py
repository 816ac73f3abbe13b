import dataclasses
import gzip
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import agents
import bandit_gym
from agents import AdaptiveTransfer, NeuralLinearAR
from agents.models import blend, refitted
from bandit_gym import OfflineDataset
from tests.support.factories import (
    PROBLEM_TYPES,
    create_agent,
    create_env,
    create_spaces,
    run_steps,
)
from tests.support.paths import FIXTURES
from tests.support.transfer_scenarios import (
    RescaledAgent,
    create_corrupted_env,
    flip_rewards,
    penalize_best_arm,
    run_batches,
)

UNIFORM_LOG = {"offline_quadrant": 4, "logged_arm_share": 0.25, "n_offline": 1000}
LinearTransfer = partial(AdaptiveTransfer, model="HierarchicalLinear")


def compute_regret(env, agent=AdaptiveTransfer, trials=12, **kwargs):
    results = bandit_gym.compare(env, {"agent": agent}, trials, 11, kwargs, jobs=1, progress=False)
    return results.final("agent").mean()


def create_linear_dataset(rng, count, arm_means):
    contexts = rng.normal(size=(count, 2))
    actions = rng.integers(len(arm_means), size=count)
    rewards = np.take(arm_means, actions) + 0.3 * contexts[:, 0] + rng.normal(0, 0.3, count)
    return OfflineDataset(contexts, actions, rewards)


@pytest.mark.statistical
def test_regret_is_a_fraction_of_neural_artificial_replays():
    baseline = compute_regret("QuadrantShift-v0", NeuralLinearAR)
    assert compute_regret("QuadrantShift-v0") < baseline / 2.5


@pytest.mark.statistical
def test_gains_from_clean_and_rescaled_logs_and_resists_corrupted_ones():
    cold_regret = compute_regret("QuadrantShift-v0", n_offline=0)
    assert compute_regret("QuadrantShift-v0", **UNIFORM_LOG) < 0.4 * cold_regret
    rescaled = {"offline_scale": 2, "offline_offset": 1}
    assert compute_regret("QuadrantShift-v0", **UNIFORM_LOG, **rescaled) < 0.6 * cold_regret
    for corrupt_rewards in (flip_rewards, penalize_best_arm):
        env = partial(create_corrupted_env, "QuadrantShift-v0", corrupt_rewards)
        pooled_regret = compute_regret(
            env, partial(AdaptiveTransfer, prior_trust=1), 4, **UNIFORM_LOG
        )
        assert compute_regret(env, **UNIFORM_LOG) < 1.4 * cold_regret < pooled_regret


def test_trust_falls_only_for_the_biased_arm():
    env = gym.make(
        "BiasedArms-v0",
        n_arms=4,
        means=[0.7, 0.7, 0.7, 1],
        bias=[0, 0, 0, 0.6],
        bias_direction="best_only",
        noise_std=0.1,
    )
    agent = create_agent(AdaptiveTransfer, env)
    np.testing.assert_allclose(agent.trust, 0.5, atol=0.01)
    run_steps(env, agent, 300)
    assert agent.trust[3] < 0.01 < 0.4 < agent.trust[:3].min()
    assert "too low for arm 3" in " ".join(agent.describe_log())


@pytest.mark.statistical
@pytest.mark.parametrize(("n_offline", "max_fraction"), [(0, 0.2), (1000, 0.4)])
def test_finds_rare_effect_that_no_log_shows(n_offline, max_fraction):
    uniform_regret = compute_regret("Wheel-v0", "Uniform", 4)
    assert compute_regret("Wheel-v0", trials=4, n_offline=n_offline) < max_fraction * uniform_regret


def test_log_that_covers_the_contexts_avoids_forced_exploration():
    rng = np.random.default_rng(0)
    means = np.array([0, 0, 0, 0, 1])
    arms = rng.integers(5, size=2000)
    dataset = OfflineDataset(rng.random((2000, 2)), arms, rng.normal(means[arms], 0.1))
    agent = AdaptiveTransfer(*create_spaces(2, 5), dataset, seed=0)
    mistake_count = 0
    for obs in rng.random((300, 2)):
        arm = agent.act(obs)
        agent.update(obs, arm, rng.normal(means[arm], 0.1))
        mistake_count += arm != 4
    assert mistake_count < 30


@pytest.mark.parametrize("problem_type", PROBLEM_TYPES)
def test_decisions_are_invariant_to_units(problem_type):
    env = create_env(problem_type)
    dim = env.observation_space.shape[-1]
    context_map = np.geomspace(1e-3, 1e3, dim), np.linspace(-5, 40, dim)
    expected = run_steps(env, create_agent(AdaptiveTransfer, env), 60)[0]
    actual = run_steps(env, RescaledAgent(AdaptiveTransfer, (1e3, -2e4), context_map, env), 60)[0]
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("problem_type", PROBLEM_TYPES)
def test_ignores_bias_bound_and_with_zero_trust_the_log(problem_type):
    env = create_env(problem_type)
    expected = run_steps(env, create_agent(AdaptiveTransfer, env), 40)[0]
    env.offline_dataset = dataclasses.replace(env.offline_dataset, bias_bound=99.0)
    np.testing.assert_array_equal(
        run_steps(env, create_agent(AdaptiveTransfer, env), 40)[0], expected
    )
    cold_agent = create_agent(AdaptiveTransfer, create_env(problem_type, n_offline=0))
    zero_trust_agent = create_agent(AdaptiveTransfer, env, prior_trust=0)
    expected = run_steps(env, cold_agent, 40)[0]
    np.testing.assert_array_equal(run_steps(env, zero_trust_agent, 40)[0], expected)
    assert not np.any(cold_agent.trust)


@pytest.mark.parametrize("problem_type", PROBLEM_TYPES)
def test_constant_rewards_keep_it_exploring(problem_type):
    env = create_env(problem_type)
    env.offline_dataset = dataclasses.replace(env.offline_dataset, rewards=np.zeros(env.n_offline))
    agent = create_agent(AdaptiveTransfer, env)
    obs = env.reset(seed=0)[0]
    actions = []
    for _ in range(320):
        actions.append(agent.act(obs))
        agent.update(obs, actions[-1], 0.0)
    assert len(np.unique(actions[:80], axis=0)) >= 4
    assert np.isfinite(agent.trust).all()


@pytest.mark.statistical
@pytest.mark.parametrize("context_weight", [0, 0.3])
def test_low_variance_arm_does_not_lock_out_high_variance_arm(context_weight):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        agent = AdaptiveTransfer(*create_spaces(1, 2), seed=seed)
        actions = []
        for _ in range(400):
            obs = [rng.random() if context_weight else 1.0]
            actions.append(agent.act(obs))
            reward = rng.choice([-1, 9], p=[0.7, 0.3]) if actions[-1] else context_weight * obs[0]
            agent.update(obs, actions[-1], reward)
        assert np.mean(actions[200:]) > 0.5


@pytest.mark.parametrize("rewards", [np.full(30, 0.1), np.arange(20_000) == 7])
def test_constant_log_or_single_click_leaves_unlogged_arm_uncertain(rewards):
    dataset = OfflineDataset(np.ones((len(rewards), 1)), np.zeros(len(rewards)), rewards)
    agent = AdaptiveTransfer(*create_spaces(1, 2), dataset, seed=0)
    assert agent.estimates([1]).std[1] > 1e-3


@pytest.mark.statistical
@pytest.mark.parametrize("problem_type", ["arm features", "ball"])
def test_shared_model_uses_clean_log_and_resists_flipped_one(problem_type):
    env_id, kwargs = PROBLEM_TYPES[problem_type]
    kwargs = kwargs | {"horizon": 300, "n_offline": 2000, "bias": 0}
    cold_regret = compute_regret(env_id, **kwargs | {"n_offline": 0})
    assert compute_regret(env_id, **kwargs) < 0.5 * cold_regret
    flipped_env = partial(create_corrupted_env, env_id, flip_rewards)
    assert compute_regret(flipped_env, **kwargs) < 2 * cold_regret


@pytest.mark.parametrize("outlier", [-999.0, 999.0])
def test_single_outlier_does_not_lose_best_arm(outlier):
    rng = np.random.default_rng(0)
    agent = AdaptiveTransfer(*create_spaces(1, 3), seed=0)
    arms = []
    for step in range(400):
        arms.append(agent.act([1]))
        agent.update([1], arms[-1], outlier if step == 50 else rng.normal(arms[-1] / 2, 0.1))
    assert arms[50:].count(2) > 340


@pytest.mark.statistical
def test_large_clean_log_keeps_regret_low_in_every_batch():
    env = gym.make("Clicks-v0", n_offline=100_000, form="linear", instance_seed=1)
    agent = create_agent(AdaptiveTransfer, env)
    regret_fractions = np.divide(*run_batches(env, agent, 4, 3000).T)
    assert max(regret_fractions) < min(regret_fractions[0] + 0.1, 0.4)
    assert agent.changes == []
    contexts = env.offline_dataset.contexts[:200]
    means = np.array([agent.estimates(obs).mean for obs in contexts])
    assert means.min() >= 0
    assert np.corrcoef(means.ravel(), env.expected_rewards(contexts).ravel())[0, 1] > 0.8


@pytest.mark.statistical
def test_every_sample_of_large_log_counts():
    rng = np.random.default_rng(0)
    contexts = rng.standard_normal((300_000, 4))
    arms = rng.integers(5, size=len(contexts))
    dataset = OfflineDataset(contexts, arms, rng.random(len(arms)) < 0.001 + 0.002 * (arms == 4))
    agent = AdaptiveTransfer(*create_spaces(4, 5), dataset, seed=0)
    assert (agent.decide(contexts[:1000]).actions == 4).mean() > 0.95


@pytest.mark.statistical
@pytest.mark.parametrize(("is_inverted", "low", "high"), [(False, 0.7, 1), (True, 0, 0.1)])
def test_trust_follows_noiseless_log(is_inverted, low, high):
    env = gym.make("Classification-v0", n_offline=600, context_shift=0)
    rewards = abs(is_inverted - env.offline_dataset.rewards)
    env.offline_dataset = dataclasses.replace(env.offline_dataset, rewards=rewards)
    agent = create_agent(AdaptiveTransfer, env)
    run_steps(env, agent, 150)
    assert low <= np.median(agent.trust) <= high


@pytest.mark.statistical
def test_trust_in_clean_log_stays_high_late_in_run():
    env = gym.make("Classification-v0", horizon=1700, n_offline=1000, logged_arm_share=0.5)
    agent = create_agent(AdaptiveTransfer, env)
    run_steps(env, agent, 1700)
    assert agent.trust.mean() > 0.9


def test_batch_order_does_not_matter():
    rng = np.random.default_rng(0)
    dataset = create_linear_dataset(rng, 300, [0, 0.2, 0.4])
    batch = create_linear_dataset(rng, 400, [0, 0.2, 0.4])
    states = []
    for order in (np.arange(400), batch.rewards.argsort()):
        agent = LinearTransfer(*create_spaces(2, 3), dataset, seed=0)
        agent.update_batch(batch.contexts[order], batch.actions[order], batch.rewards[order])
        states.append(agent.state())
    np.testing.assert_equal(*states)


def test_exploration_bonus_does_not_take_large_batch():
    dataset = create_linear_dataset(np.random.default_rng(0), 500, [1.0, 0.6])  # No arm 2.
    agent = AdaptiveTransfer(*create_spaces(2, 3), dataset, seed=0, model="LinearModel")
    agent.update([0, 0], 0, 1.0)
    assert agent.probabilities([0, 0])[2] > 0.5
    assert agent.batch_probabilities(np.zeros((5000, 2)))[:, 2].mean() < 0.15


@pytest.mark.parametrize("model", [None, Ridge()])
def test_propensities_correct_first_batch(model):
    rng = np.random.default_rng(0)
    is_good_customer = rng.random(6000) < 0.5
    probabilities = np.where(is_good_customer, 0.85, 0.15)
    actions = (rng.random(6000) < probabilities).astype(int)
    rewards = is_good_customer - 0.2 * actions + rng.normal(0, 0.3, 6000)
    contexts = rng.normal(size=(6000, 2))
    for propensities, expected in [
        (None, 1),
        (np.where(actions, probabilities, 1 - probabilities), 0),
    ]:
        dataset = OfflineDataset(contexts, actions, rewards, propensities)
        agent = AdaptiveTransfer(*create_spaces(2, 2), dataset, seed=0, model=model)
        assert (agent.decide(contexts).actions == expected).mean() > 0.85


def test_describe_log_reports_scale_and_biased_arm():
    rng = np.random.default_rng(0)
    dataset = create_linear_dataset(rng, 3000, [3.0, 2.2, 3.4])
    dataset = dataclasses.replace(dataset, rewards=2 * dataset.rewards)
    agent = LinearTransfer(*create_spaces(2, 3), dataset, seed=0)
    assert agent.describe_log() == ["Too few rewards have arrived to check the log against."]
    batch = create_linear_dataset(rng, 1000, [3.0, 2.8, 3.4])
    agent.update_batch(batch.contexts, batch.actions, batch.rewards)
    text = " ".join(agent.describe_log())
    assert "1.9 times today's" in text
    assert "too low for arm 1" in text
    assert "arm 0" not in text


def test_describe_log_finds_no_bias_in_clean_log():
    rng = np.random.default_rng(0)
    agent = LinearTransfer(
        *create_spaces(2, 3), create_linear_dataset(rng, 3000, [0, 1, 2]), seed=0
    )
    batch = create_linear_dataset(rng, 1000, [0, 1, 2])
    agent.update_batch(batch.contexts, batch.actions, batch.rewards)
    assert agent.describe_log() == ["So far, 1,000 rewards show no bias in the log."]
    assert agent.trust.min() > 0.7


@pytest.mark.statistical
def test_shared_level_that_cycles_and_vanishes_raises_no_alarm():
    rng = np.random.default_rng(0)
    rates = np.array([0.04, 0.12, 0.06, 0.08])
    actions = rng.integers(4, size=10_000)
    dataset = OfflineDataset(np.ones((10_000, 1)), actions, rng.random(10_000) < rates[actions])
    agent = AdaptiveTransfer(*create_spaces(1, 4), dataset, seed=0)
    regret = uniform_regret = 0
    for day in range(28):
        means = rates * (0.75 if day % 7 > 4 else 1) * 0.985**day * (day != 12)
        actions = agent.decide(np.ones((2000, 1))).actions
        agent.update_batch(np.ones((2000, 1)), actions, rng.random(2000) < means[actions])
        regret += means.max() - means[actions].mean()
        uniform_regret += means.max() - means.mean()
    assert agent.changes == []
    assert regret < 0.1 * uniform_regret


@pytest.mark.statistical
def test_after_reversal_past_becomes_distrusted_log():
    kwargs = {"n_arms": 5, "dim": 6, "click_rate": 0.2, "n_offline": 0, "change_at": 5000}
    regret = restart_regret = 0
    for seed in range(4):
        env = gym.make("Clicks-v0", instance_seed=seed, **kwargs)
        agent = create_agent(AdaptiveTransfer, env)
        regret += run_batches(env, agent, 60, 250)[20:, 0].sum()
        restart_regret += run_batches(env, create_agent(AdaptiveTransfer, env), 40, 250, 20)[
            :, 0
        ].sum()
        assert len(agent.changes) == 1
        assert 5000 < agent.changes[0] <= 6000
        assert agent.trust.min() < 0.1
    assert regret < 1.5 * restart_regret


@pytest.mark.statistical
def test_state_size_is_bounded(monkeypatch):
    monkeypatch.setattr(refitted, "MAX_SAMPLES", 400)
    env = gym.make("Clicks-v0", n_arms=3, dim=4, click_rate=0.2, n_offline=100)
    agent = create_agent(AdaptiveTransfer, env)
    sizes = []
    for batch_count in (2, 10):
        run_batches(env, agent, batch_count, 1000)
        sizes.append(sum(array.nbytes for array in agent.state().values()))
    assert sizes[1] < 1.05 * sizes[0]


def extract_fixture(version, problem_type, directory):
    with zipfile.ZipFile(FIXTURES / f"agents-v{version}.zip") as archive:
        return archive.extract(f"AdaptiveTransfer,trusting-{problem_type}-log.agent", directory)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("problem_type", ["context", "features", "arms", "ball"])
def test_released_file_opens_with_all_its_samples(version, problem_type, tmp_path):
    path = extract_fixture(version, problem_type, tmp_path)
    stored = np.load(path)
    if version == 1:
        online = stored["state.online.rewards"][:30]
        pooled = [*stored["state.log.rewards"][:60], *online]
    else:
        online = stored["state.beliefs.0.kept.rewards"][:30]
        pooled = stored["state.beliefs.1.kept.rewards"][:90]
    agent = agents.load(path)
    assert agent.prior_trust == 0.9
    for model, expected in [(agent.model.online_model, online), (agent.model.pooled_model, pooled)]:
        actual = model.replay_buffer.get_samples().rewards
        np.testing.assert_array_equal(np.sort(actual), np.sort(expected))


def test_released_file_keeps_the_sums_of_evicted_samples(monkeypatch, tmp_path):
    monkeypatch.setattr(blend, "MAX_SAMPLES", 60)  # As when the file was recorded.
    path = tmp_path / "agent"
    path.write_bytes(gzip.decompress((FIXTURES / "adaptive-evicted-v2.agent.gz").read_bytes()))
    agent = agents.load(path)
    expected = np.load(FIXTURES / "adaptive-evicted-v2.npy")
    assert agent.model.pooled_model.sample_count == 3000
    np.testing.assert_allclose(agent.estimates([0.5, 1]).mean, expected, atol=0.01)


def test_catalog_log_is_stored_once():
    env = gym.make("Catalog-v0", n_arms=12, n_candidates=5, click_rate=0.3, n_offline=500)
    agent = create_agent(AdaptiveTransfer, env)
    sizes = [array.item() for key, array in agent.state().items() if key.endswith("buffer.size")]
    assert sorted(sizes) == [0, 0, 500]
