import pandas as pd
import pytest

from bandit_gym import Results
from bandit_gym.experiments.leaderboard.agent_configs import AgentConfig
from bandit_gym.experiments.leaderboard.report import run_leaderboard
from bandit_gym.experiments.leaderboard.suite import read_suite


@pytest.mark.slow
def test_scores_equal_those_recomputed_from_the_trials(tmp_path):
    configs = {
        "ucb": AgentConfig(agent="LinUCB", origin="user"),
        "square": AgentConfig(agent="SquareCB", origin="user"),
    }
    suite = read_suite({}, ["ball", "arms", "wheel"])
    rankings = run_leaderboard(suite, configs, 3, 1, tmp_path, jobs=1, progress=False).rankings
    means = pd.read_csv(tmp_path / "trials.csv").pivot_table("regret", "experiment", "agent")
    relative_regret = (means["ucb"] / means["Uniform"]).filter(like="ball/")
    with_log = relative_regret[~relative_regret.index.str.endswith("log")]
    without_log = relative_regret.filter(like="no log")
    (score,) = rankings["ball"]
    assert score.regret.low < score.regret.mean == pytest.approx(with_log.mean())
    assert score.gain.mean == pytest.approx(1 - with_log.mean() / without_log.mean())
    assert score.worst_scenario == with_log.idxmax()

    square_regrets = {
        name: score.regret.mean
        for name, scores in rankings.items()
        for score in scores
        if score.label == "square"
    }
    assert list(square_regrets) == ["context vectors", "arms", "wheel"]
    expected = (square_regrets["arms"] + square_regrets["wheel"]) / 2
    assert square_regrets["context vectors"] == pytest.approx(expected)
    assert [score.label for score in rankings["overall"]] == ["ucb"]

    early_with_log, early_without_log = (
        Results.load(tmp_path, name).regret["ucb"][:, 199].mean()
        for name in ("arms/one-arm", "arms/one-arm, no log")
    )
    scenarios = pd.read_csv(tmp_path / "scenarios.csv").set_index(["scenario", "agent"])
    actual = scenarios.loc[("arms/one-arm", "ucb"), "early_gain"]
    assert actual == pytest.approx(1 - early_with_log / early_without_log)
