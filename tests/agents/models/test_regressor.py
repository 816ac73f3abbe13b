import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor, StackingRegressor
from sklearn.linear_model import GammaRegressor, LinearRegression, PoissonRegressor, RidgeCV
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import agents
from agents.models import RegressorModel
from tests.support.factories import create_agent, create_env, create_spaces, run_steps
from tests.support.reward_models import create_problem, create_two_arm_samples
from tests.support.saved_agents import save_and_load


def test_regressor_model_fits_a_separate_clone_per_arm():
    samples = create_two_arm_samples(60)
    regressor = LinearRegression()
    model = RegressorModel(create_problem(3, 2), regressor=regressor)
    model.learn(samples)
    for arm in range(2):
        _, features, rewards = samples.take(samples.models == arm)
        expected = LinearRegression().fit(features, rewards).predict(samples.features)
        np.testing.assert_allclose(model.predict(samples.features).mean[:, arm], expected)
    assert not hasattr(regressor, "coef_")


def test_fitting_cost_is_linear_and_buffer_is_bounded():
    fit_sizes = []

    class RecordingRegression(LinearRegression):
        def fit(self, x, y):
            fit_sizes.append(len(y))
            return super().fit(x, y)

    model = RegressorModel(create_problem(3, 2), regressor=RecordingRegression(), max_rows=500)
    for chunk in create_two_arm_samples(3000).iterate_chunks(5):
        model.learn(chunk)
        assert model.buffer.size <= 600
    assert 3000 < sum(fit_sizes) < 7 * 3000


@pytest.mark.parametrize(
    "regressor",
    [
        make_pipeline(StandardScaler(), RandomForestRegressor(2)),
        RandomForestRegressor(2),
        KNeighborsRegressor(15),
    ],
    ids=["pipeline", "forest", "neighbors"],
)
def test_agent_with_regressor_is_seeded_and_resumes_from_file(regressor, tmp_path):
    env = create_env("context", n_offline=100)
    agent = create_agent(agents.SquareCB, env, model=regressor)
    same_seed_agent = create_agent(agents.SquareCB, env, model=regressor)
    expected = run_steps(env, same_seed_agent, 10)[0]
    np.testing.assert_array_equal(run_steps(env, agent, 10)[0], expected)

    agent.save(tmp_path / "agent")
    with pytest.raises(ValueError, match=rf"pass model= \({type(regressor).__name__}\)"):
        agents.load(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent", model=regressor)
    expected = run_steps(env, agent, 25, 1)[0]
    np.testing.assert_array_equal(run_steps(env, loaded, 25, 1)[0], expected)
    observation, _ = env.reset(seed=2)
    np.testing.assert_array_equal(loaded.estimates(observation), agent.estimates(observation))


class BoundedFeatureRegression(LinearRegression):
    def fit(self, x, y):
        if x.max() > 50:
            raise ValueError("a feature is above 50")
        return super().fit(x, y)


@pytest.mark.parametrize(
    ("regressor", "invalid_feature", "invalid_rewards"),
    [
        (PoissonRegressor(), 0.5, [-1]),
        (GammaRegressor(), 0.5, -np.arange(100)),
        (BoundedFeatureRegression(), 99, [1, 2]),
    ],
)
def test_rejected_samples_are_dropped_and_learning_continues(
    regressor, invalid_feature, invalid_rewards, tmp_path
):
    rng = np.random.default_rng(0)
    contexts = rng.random((1200, 2))
    rewards = 0.1 + 3 * contexts[:, 0]
    agent = agents.SquareCB(*create_spaces(2, 1), model=regressor, seed=0)
    agent.update_batch(contexts[:600], [0] * 600, rewards[:600])
    for reward in invalid_rewards:
        agent.update([invalid_feature, 0], 0, reward)
    agent = save_and_load(agent, tmp_path, model=regressor)
    with pytest.warns(UserWarning, match=r"dropped \d+ of its samples"):
        agent.update_batch(contexts[600:], [0] * 600, rewards[600:])
    expected = clone(regressor).fit(contexts, rewards).predict(contexts[:1])
    for instance in (agent, save_and_load(agent, tmp_path, model=regressor)):
        np.testing.assert_allclose(instance.estimates(contexts[0]).mean, expected)


def create_ridge_pipeline(split_count=3, **parameters):
    return make_pipeline(StandardScaler(), RidgeCV(cv=KFold(split_count), **parameters))


@pytest.mark.parametrize(
    ("regressor", "message"),
    [
        (LinearRegression(), "regressor was Pipeline .* got LinearRegression"),
        (create_ridge_pipeline(), "fit_intercept was False .* got True"),
        (create_ridge_pipeline(4, fit_intercept=False), "n_splits was 3 .* got 4"),
        (create_ridge_pipeline(fit_intercept=False, alphas=np.array([1, 2])), "alphas"),
    ],
)
def test_load_rejects_different_regressor(regressor, message, tmp_path):
    agent = agents.SquareCB(*create_spaces(2, 2), model=create_ridge_pipeline(fit_intercept=False))
    save_and_load(agent, tmp_path, model=create_ridge_pipeline(fit_intercept=False))
    with pytest.raises(ValueError, match=f"does not fit this model.*{message}"):
        save_and_load(agent, tmp_path, model=regressor)


def test_shuffling_splitter_is_seeded():
    splitter = KFold(2, shuffle=True)
    regressor = StackingRegressor([("neighbors", KNeighborsRegressor(2))], cv=splitter)
    samples = create_two_arm_samples(60)
    means = []
    for seed in (0, 0, 1):
        model = RegressorModel(create_problem(3, 2), regressor=regressor, seed=seed)
        model.learn(samples)
        means.append(model.predict(samples.features).mean)
    np.testing.assert_array_equal(means[0], means[1])
    assert not np.array_equal(means[0], means[2])
    assert splitter.random_state is None
