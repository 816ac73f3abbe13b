import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from agents import LinTS, LinUCB
from bandit_gym import Results
from bandit_gym.experiments.analysis.statistics import compute_mean_and_sem
from tests.support.comparisons import run_comparison


def test_statistics_agree_with_scipy():
    results = run_comparison(trials=8)
    ucb_curves = results.regret["ucb"]
    ucb_totals = ucb_curves[:, -1]
    difference = results.paired("ucb", "ts")
    expected = stats.ttest_rel(ucb_totals, results.regret["ts"][:, -1]).confidence_interval()
    assert (difference.low, difference.high) == pytest.approx(expected)
    summary = results.summary().loc["ucb"]
    assert summary["sem"] == pytest.approx(stats.sem(ucb_totals))
    assert summary["median"] == np.median(ucb_totals)
    expected = [ucb_curves.mean(axis=0), stats.sem(ucb_curves)]
    np.testing.assert_allclose(compute_mean_and_sem(ucb_curves), expected, atol=1e-12)


def test_saved_results_round_trip_and_are_never_overwritten(tmp_path):
    expected = run_comparison({"=1+1": LinUCB, "_$x^$": partial(LinTS, alpha=0.5)})
    expected.save(tmp_path)
    for actual in (Results.load(tmp_path), pickle.loads(pickle.dumps(expected))):
        pd.testing.assert_frame_equal(actual.trials, expected.trials)
        np.testing.assert_equal(actual.regret, expected.regret)
    assert pd.read_csv(tmp_path / "trials.csv")["agent"][0] == "'=1+1"
    settings = json.loads((tmp_path / "settings.json").read_text())
    assert settings["experiments"]["comparison"]["_$x^$"]["agent"]["settings"] == {"alpha": 0.5}
    assert len(expected.plot().axes[0].get_legend().get_texts()) == 2
    with pytest.raises(FileExistsError):
        expected.save(tmp_path)
