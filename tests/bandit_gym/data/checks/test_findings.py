"""The checks that `read_log` applies for every command."""

import numpy as np
import pytest
from click.testing import CliRunner

from bandit_gym import read_log
from bandit_gym.cli import main
from tests.support.fault_scenarios import FAULT_SCENARIOS, sample_table


def create_fault(name):
    return FAULT_SCENARIOS[name](np.random.default_rng(0))


@pytest.mark.parametrize("command", ["inspect", "fit", "evaluate"])
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("one arm's propensity", "", "weights average"),
        ("filled propensities", "--context segment", "in a range of 'segment'"),
        ("small control", "--cost x", "cannot be combined"),
    ],
)
def test_commands_reject_the_same_logs(command, name, options, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create_fault(name).table.to_csv("log.csv", index=False)
    arguments = f"log.csv --action arm --reward reward --propensity propensity --out out {options}"
    result = CliRunner().invoke(main, [command, *arguments.split()])
    assert result.exit_code
    assert expected in result.output


def test_propensities_are_tested_against_interactions_and_time():
    rng = np.random.default_rng(0)
    u, v = rng.normal(size=(2, 4000))
    table = sample_table(rng, np.where((u * v > 0)[:, None], [0.8, 0.2], [0.2, 0.8]), 0.1)
    table = table.assign(u=u, v=v)
    assert not read_log(table, "arm", "reward", ["u", "v"], "propensity").warnings
    with pytest.raises(ValueError, match="contradicts"):
        read_log(table.assign(propensity=0.5), "arm", "reward", ["u", "v"], "propensity")
    ramp = create_fault("ramp, in time order").table
    assert not read_log(ramp.sort_values("propensity"), "arm", "reward", [], "propensity").warnings
    log = read_log(ramp.assign(propensity=0.5), "arm", "reward", [], "propensity")
    assert "in one period" in log.warnings[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("revenue in context", "'revenue' is a likely outcome"),
        ("opened in context", "'opened' is a likely outcome"),
        ("opened, no propensities", "'opened' is a likely outcome"),
        ("300 repeat customers, detected", "Each 'unit' (300 values)"),
    ],
)
def test_warning_names_the_column(name, expected):
    (warning,) = create_fault(name).read().warnings
    assert expected in warning


def test_eligibility_rule_and_arm_attributes_raise_no_warning():
    fault = create_fault("eligibility")
    fault.table["is_eligible"] = fault.table.eligible == "*"
    fault.table["arm_name"] = fault.table.arm.str.upper()
    assert not fault.read(context=["is_eligible"], mask=None).warnings
    assert not fault.read(context=["is_eligible"], propensity=None).warnings
