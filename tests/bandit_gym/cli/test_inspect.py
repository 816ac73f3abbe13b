import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from bandit_gym.cli.inspect import inspect_log
from tests.support.synthetic_tables import create_offer_table

LOG_ARGUMENTS = "log.csv --action offer --reward spend"


@pytest.fixture(autouse=True)
def _enter_directory_with_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create_offer_table().to_csv("log.csv", index=False)


def run_inspect(arguments):
    return CliRunner().invoke(inspect_log, arguments, catch_exceptions=False).output


def test_inspect_reports_under_sampled_arms_and_unseen_categories():
    table = create_offer_table()
    table.loc[:29, "city"] = "Atlantis"
    table.to_csv("new.csv", index=False)
    output = run_inspect(f"{LOG_ARGUMENTS} --context age,city --arms visit --new new.csv")
    email = table.spend[table.offer == "email"]
    assert re.search(rf"email +{len(email)} +{email.mean():.4g} ", output)
    assert "Missing arms: 1 of 4 ('visit')" in output
    assert "Under-sampled arms (under 30 rows): 1 of 4 ('call')" in output
    assert "Not used: 'customer_id', 'sent', 'propensity', 'refunded'" in output
    assert "Outside the log's support: 25.0%" in output
    assert imread("inspect.png").std() > 0


def test_inspect_ignores_one_hot_null_directions_and_reports_leakage():
    create_offer_table(600).assign(bill=lambda table: 1.2 * table.spend).to_csv(
        "log.csv", index=False
    )
    output = run_inspect(f"{LOG_ARGUMENTS} --context city --context bill")
    assert "equivalent samples): 0 of 4" in output
    assert "perhaps recorded after it): 'bill'" in output


@pytest.mark.slow
def test_inspect_supports_environments_of_every_problem_type():
    assert re.search(r"support: 9\d", run_inspect("QuadrantShift-v0"))
    arguments = "BiasedLinear-v0 --set dim=3 --set offline_spectrum=[1,0,1] --set horizon=5"
    for action_set in ("ball", "fixed"):
        assert "1 of 3\n    0.0 samples  +1.0 (x2)" in run_inspect(
            f"{arguments} --set action_set={action_set}"
        )


def test_inspect_preserves_existing_files_and_escapes_labels():
    labels = ["$\\bad{$", "007", "\x1b[31mred"]
    pd.DataFrame({"offer": labels, "spend": 1}).to_csv("log.csv", index=False)
    Path("inspect.png").write_text("original")
    with pytest.raises(FileExistsError):
        run_inspect(f"{LOG_ARGUMENTS} --out inspect.png")
    output = run_inspect(LOG_ARGUMENTS)
    assert "Figure: inspect-2.png" in output
    assert Path("inspect.png").read_text() == "original"
    assert "\n007 " in output
    assert r"\x1b[31mred" in output.split("Missing")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("log.csv", "needs --action and --reward"),
        (f"{LOG_ARGUMENTS} --new log.csv", "--new needs --context"),
        ("QuadrantShift-v0 --action a", "takes only --set and --out"),
    ],
)
def test_inspect_rejects_invalid_option_combinations(arguments, message):
    assert message in run_inspect(arguments)


def test_inspect_applies_cost_and_table_options():
    table = create_offer_table()
    csv_options = {
        "index": False,
        "header": False,
        "sep": ";",
        "decimal": ",",
        "encoding": "cp1252",
    }
    table.to_csv("log.csv", **csv_options)
    table.assign(city="Lima").to_csv("new.csv", **csv_options)
    output = run_inspect(
        "log.csv --action 4 --cost 6 --context 3 --no-header --encoding cp1252 --new new.csv"
    )
    assert re.search(rf"email +\d+ +{table.spend[table.offer == 'email'].mean():.4g} ", output)
    assert "mean cost" in output
    assert "Unseen categories in '3': 120 ('Lima' × 120)" in output


def test_importing_inspect_loads_no_slow_module():
    slow_modules = {"agents", "pyarrow", "matplotlib", "pandas", "sklearn", "torch"}
    code = f"import sys, bandit_gym.cli.inspect; print({slow_modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
