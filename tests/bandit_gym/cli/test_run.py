from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bandit_gym import Results
from bandit_gym.cli import main
from tests.support.comparisons import run_comparison

STUDY = """
title = "A <b>study</b>"
env = "QuadrantShift-v0"
trials = 3
env_kwargs = { horizon = 40, online_quadrant = "None" }
[agents]
"cold | start" = { agent = "NoHistory", base = "LinUCB" }
warm = "LinUCB"
"""


@pytest.fixture(autouse=True)
def _enter_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke_run(*arguments):
    return CliRunner().invoke(main, ["run", "--jobs=1", *arguments], catch_exceptions=False)


def run_study(text, *arguments):
    Path("study.toml").write_text(text, "utf-8")
    return invoke_run("study.toml", "--out", "out", *arguments)


def test_study_file_with_byte_order_mark_runs():
    assert run_study("\ufeff" + STUDY).exit_code == 0
    report = Path("out/report.md").read_text("utf-8")
    assert r"A \<b\>study" in report
    assert r"| cold \| start" in report
    assert Results.load("out").regret["warm"].shape == (3, 40)


@pytest.mark.parametrize(
    ("sweep", "point_name"),
    [
        ('keyword = "n_offline"\nvalues = [0, 100]', "regret:n_offline=0"),
        ('keyword = "alpha"\nvalues = [5, 1.0]\nagents = ["warm"]', "regret:alpha=5"),
    ],
)
def test_sweep_changes_only_its_keyword(sweep, point_name):
    assert run_study(f"{STUDY}[sweep]\n{sweep}").exit_code == 0
    regrets = pd.read_csv("out/trials.csv").groupby(["agent", "experiment"])["regret"].mean()
    assert regrets["cold | start"].nunique() == 1
    assert regrets["warm"].nunique() == 2
    assert point_name in regrets["warm"]
    assert Path("out/regret.png").exists()


@pytest.mark.parametrize(
    ("toml_line", "arguments"), [("feedback_every = 20\n", []), ("", ["--feedback-every", "20"])]
)
def test_feedback_every_delays_rewards(toml_line, arguments):
    assert run_study(toml_line + STUDY, *arguments).exit_code == 0
    options = {"trials": 3, "env_kwargs": {"horizon": 40, "online_quadrant": None}}
    delayed = run_comparison({"a": "LinUCB"}, feedback_every=20, **options)
    immediate = run_comparison({"a": "LinUCB"}, **options)
    actual = Results.load("out").final("warm").tolist()
    assert actual == delayed.final("a").tolist() != immediate.final("a").tolist()


def test_table_options_reach_the_environment():
    rows = [f"{x};{'ja' if x % 7 > 2 else 'nö'};{x % 7},5" for x in range(60)]
    text = "\n".join(["x;y;z", *rows])
    Path("cp1252.csv").write_text(text, "cp1252")
    Path("utf8.csv").write_text(text.replace(",", ".").replace(";", ","), "utf-8")
    arguments = ["--env", "Classification-v0", "--agent", "LinUCB", "--trials=1"]
    assert "--set data=FILE" in invoke_run(*arguments, "--encoding", "cp1252").output
    arguments += ["--set", "label=y", "--set", "n_offline=10", "--set", "horizon=30"]
    invoke_run(*arguments, "--set", "data=utf8.csv", "--out", "expected")
    invoke_run(*arguments, "--set", "data=cp1252.csv", "--encoding", "cp1252", "--out", "actual")
    np.testing.assert_equal(Results.load("actual").regret, Results.load("expected").regret)


def test_run_never_overwrites_an_output_directory():
    arguments = ["--env", "BiasedLinear-v0", "--set", "horizon=9", "--set", "action_set=fixed"]
    arguments += ["--agent", "FullStart(base=LinTS, alpha=0.5)", "--trials", "1"]
    assert invoke_run(*arguments).exit_code == invoke_run(*arguments).exit_code == 0
    directory, _ = Path("results").iterdir()
    assert "nothing is overwritten" in invoke_run(*arguments, "--out", str(directory)).output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails = 3\n" + STUDY, "trails"),
        ("format = 2\n" + STUDY, "upgrade"),
        ("trials = [", "not TOML"),
        (STUDY.replace("trials = ", "trials =\xa0"), r"'trials =\xa03'"),
        (STUDY.replace("trials = 3", 'trials = "3"'), "valid integer, got '3'"),
        (STUDY + '[sweep]\nkeyword = "n_offline"\nvalues = [1, 1]', "must differ"),
        ('env = "QuadrantShift-v0"', "needs an env and agents"),
        (STUDY.replace("QuadrantShift", "QuadrantShaft"), "QuadrantShaft"),
        (STUDY.replace("horizon", "horizont"), "horizont"),
        (STUDY + 'bad = { agent = "LinUCB", regularization = 0 }', "regularization"),
        (STUDY + '[[experiments]]\nname = "../up"', "name"),
        ('baseline = "nobody"\n' + STUDY, "nobody"),
    ],
)
def test_invalid_study_gives_an_error_and_no_output(text, message):
    result = run_study(text)
    assert result.exit_code == 1
    assert message in result.output
    assert not Path("out").exists()
