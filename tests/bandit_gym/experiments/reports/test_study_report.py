"""Study reports, as `bandit-gym run` writes them and `bandit-gym report` regenerates them."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import stats

from agents import LinUCB
from bandit_gym import Results, compare
from bandit_gym.cli import main
from bandit_gym.envs.quadrant_shift import QuadrantShift
from bandit_gym.experiments.analysis.statistics import Estimate, estimate_mean
from bandit_gym.experiments.reports.tables import format_with_interval, format_with_sem
from tests.support.paths import FIXTURES

STUDY_TOML = r"""
title = "Grid"
env = "QuadrantShift-v0"
env_kwargs = { horizon = 30 }
trials = 4
sweep = [
  { keyword = "alpha", values = [0.1, 1, 10], agents = ['ucb & \input{x}'] },
  { keyword = "reward", values = ["linear", "cubic"] },
]

[agents]
uniform = "Uniform"
'ucb & \input{x}' = "LinUCB"

[[claims]]
text = "Width matters."

[[claims.checks]]
left = 'regret:alpha=1,reward=cubic/ucb & \input{x}'
relation = "below"
right = "regret:alpha=1,reward=cubic/uniform"

[[claims.checks]]
left = 'regret:alpha=10,reward=cubic/ucb & \input{x}'
relation = "below"
right = "regret:alpha=1,reward=cubic/uniform"
"""
UCB_LABEL = r"ucb & \input{x}"


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def sweep_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    (directory / "study.toml").write_text(STUDY_TOML, "utf-8")
    run_command("run", directory / "study.toml", "--out", directory / "out", "--jobs", "1")
    return directory / "out"


def test_sweep_over_two_keywords_matches_compare_in_trials_and_report(sweep_directory):
    trials = Results.load_trials(sweep_directory)
    pd.testing.assert_frame_equal(
        trials, pd.read_csv(sweep_directory / "trials.csv"), check_dtype=False
    )
    assert trials.groupby(["agent", "alpha", "swept:reward"]).size().tolist() == [4] * 12

    agents = {"a": lambda *args, seed: LinUCB(*args, seed=seed, alpha=10)}
    expected = compare("QuadrantShift-v0", agents, 4, 0, {"horizon": 30, "reward": "cubic"}, 1)
    actual = trials.query("agent == @UCB_LABEL and alpha == 10 and `swept:reward` == 'cubic'")
    np.testing.assert_array_equal(actual["regret"], expected.final("a"))
    report = (sweep_directory / "report.md").read_text("utf-8")
    last_cell = re.search(r"\| ucb [^|]+\| cubic +\|[^|]+\|[^|]+\| ([^|]+?) +\|", report)[1]
    assert last_cell == format_with_sem(estimate_mean(expected.final("a")))


def test_claim_intervals_are_bonferroni_corrected_across_checks(sweep_directory):
    results = Results.load(sweep_directory, "regret:alpha=1,reward=cubic")
    t_test = stats.ttest_rel(results.final(UCB_LABEL), results.final("uniform"))
    interval = t_test.confidence_interval(1 - 0.05 / 2)
    expected = format_with_interval(Estimate(np.mean(interval), 0, *interval, 0))
    assert (
        expected in (sweep_directory / "report.md").read_text("utf-8").split("## QuadrantShift")[0]
    )


@pytest.mark.parametrize("image_format", ["png", "svg", "pdf"])
@pytest.mark.slow
def test_report_is_regenerated_without_importing_agents(
    image_format, sweep_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr("bandit_gym.core.agent_factory._import_agent", None)
    run_command("report", sweep_directory, "--format", image_format, "--out", tmp_path)
    image = (tmp_path / f"regret.{image_format}").read_bytes()
    assert (tmp_path / "tables.tex").read_bytes() == (sweep_directory / "tables.tex").read_bytes()
    if image_format == "png":
        assert image == (sweep_directory / "regret.png").read_bytes()
        assert (tmp_path / "report.md").read_bytes() == (sweep_directory / "report.md").read_bytes()
    elif image_format == "svg":
        assert rb">ucb &amp; \input{x}</text>" in image
    else:
        assert b"/FontFile2" in image
        assert b"/Type3" not in image


def test_format_1_report_is_regenerated_and_keeps_existing_markdown(tmp_path):
    directory = Path(shutil.copytree(FIXTURES / "study-v1", tmp_path / "old"))
    (directory / "report.md").write_text("Edited")
    run_command("report", directory, "--format", "svg")
    file_stems = {path.stem for path in directory.glob("*.svg")}
    assert file_stems == {"plain", "plain.trust", "logs", "logs.trust"}
    latex = " ".join((directory / "tables.tex").read_text("utf-8").split())
    assert r"n\_offline = 10 & n\_offline = 100" in latex
    assert (directory / "report.md").read_text() == "Edited"
    expected_bytes = (FIXTURES / "study-v1" / "results.sqlite").read_bytes()
    assert (directory / "results.sqlite").read_bytes() == expected_bytes
    assert set(Results.load_trials(directory)["n_offline"].dropna()) == {10, 100}


@pytest.mark.parametrize("unit", [1e-9, 1e-4, 1e12])
def test_regret_keeps_three_significant_digits_at_any_scale(unit, tmp_path):
    class ScaledRegretEnv(QuadrantShift):
        def step(self, action):
            *rest, info = super().step(action)
            return *rest, info | {"regret": unit * info["regret"]}

    results = compare(ScaledRegretEnv, {"a": "Uniform"}, 3, 0, {"horizon": 20}, 1)
    run_command("report", results.save(tmp_path))
    matches = [
        re.search(r"^a +(\S+)", repr(results), re.M),
        re.search(r"^\| a +\| (\S+)", (tmp_path / "report.md").read_text("utf-8"), re.M),
        re.search(r"a: (\S+)", results.plot(Figure().subplots()).axes[0].lines[0].get_label()),
    ]
    for match in matches:
        assert float(match[1]) == pytest.approx(results.final("a").mean(), rel=0.005, abs=0)
        assert len(match[1]) <= 9


@pytest.mark.parametrize("has_sweep", [False, True])
def test_report_shows_replay_counts(has_sweep, tmp_path):
    sweep = 'sweep = [{ keyword = "noise_std", values = [0.1] }]' if has_sweep else ""
    study = f"""
        env = "QuadrantShift-v0"
        env_kwargs = {{ horizon = 5, n_offline = 7, logged_arm_share = 1 }}
        trials = 2
        {sweep}
        [agents]
        uniform = "Uniform"
        none = {{ agent = "ArtificialReplay", base = "UCB1", epsilon = 0 }}
        all = {{ agent = "ArtificialReplay", base = "UCB1", closeness = "nearest" }}
    """
    (tmp_path / "study.toml").write_text(study, "utf-8")
    run_command("run", tmp_path / "study.toml", "--out", tmp_path / "out", "--jobs", 1)
    trials = pd.read_csv(tmp_path / "out/trials.csv").groupby("agent")["replayed"].mean()
    assert trials["all"] > trials["none"] == 0
    expected = f"replayed per trial: none 0.0; all {trials['all']:.1f}."
    assert expected in (tmp_path / "out/report.md").read_text("utf-8")
