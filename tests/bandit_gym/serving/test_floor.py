"""The baseline, the floor and the groups, in a clinic whose log is wrong about one group."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import agents
from bandit_gym import ServingSession, read_log
from bandit_gym.cli import main
from bandit_gym.serving.fitting import create_agent_file

BASELINE_RATE = 0.6
NEW_RATES = {"major": 0.85, "minor": 0.3}
RULES = {"baseline": "standard", "group": "clan", "max_loss": 0.05}


class Clinic:
    """The log says that the new treatment is best for all. The group is not a feature."""

    def __init__(self, path):
        self.rng = np.random.default_rng(0)
        self.messages = []
        table = self.create_patients(2000)
        table["treatment"] = self.rng.choice(["standard", "new"], len(table))
        table["cured"] = self.rng.random(len(table)) < np.where(table.treatment == "new", 0.95, 0.2)
        self.log = log = read_log(table.astype({"cured": int}), "treatment", "cured", ["age"])
        self.agent = agents.LinTS(log.observation_space, log.action_space, log.dataset, seed=0)
        create_agent_file(path, self.agent, log, self.messages.append)
        self.session = ServingSession(path, notify=self.messages.append)

    def create_patients(self, count):
        clans = self.rng.choice(list(NEW_RATES), count, p=[0.75, 0.25])
        return pd.DataFrame({"age": self.rng.integers(20, 80, count), "clan": clans})

    def add_outcomes(self, table):
        rates = np.where(table.treatment == "new", table.clan.map(NEW_RATES), BASELINE_RATE)
        cured = (self.rng.random(len(table)) < rates).astype(int)
        return table.assign(cured=cured, gain=rates - BASELINE_RATE)

    def serve_batches(self, batch_count, size, delay=0, **options):
        batches = []
        for index in range(batch_count):
            table = self.session.choose_arms(self.create_patients(size), **options)
            batches.append(self.add_outcomes(table))
            if index >= delay:
                self.result = self.session.record_rewards(batches[index - delay])
        return pd.concat(batches, ignore_index=True)


def compute_worst_loss(table):
    """Return the highest mean loss of any group at any point."""
    return -table.groupby("clan").gain.expanding().mean().min()


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path / "a.agent")


def test_deceived_agent_harms_minority_without_floor(clinic):
    assert compute_worst_loss(clinic.serve_batches(1, 400)) > 0.25


@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.slow
def test_floor_protects_minority_while_majority_takes_over(clinic, delay):
    clinic.session.update_rules(**RULES)
    table = clinic.serve_batches(9 + 2 * delay, 800, delay, explain=True)
    assert compute_worst_loss(table) <= 0.05
    last = table[-800:]
    assert (last.treatment[last.clan == "major"] == "new").mean() > 0.9
    assert (last.reason[last.clan == "minor"] == "floor").mean() > 0.7
    for name, state in clinic.result.floor.items():
        assert state.decision_count == np.sum(table.clan == name)
        assert state.gain_bound < table.gain[table.clan == name].sum()
    # Inverse propensities of one arm sum to the number of rows, in expectation.
    assert np.mean((table.treatment == "standard") / table.propensity) == pytest.approx(1, abs=0.1)


def test_undone_rewards_no_longer_loosen_floor(clinic):
    clinic.serve_batches(2, 3000, **RULES)
    assert clinic.result.floor["major"].loss_bound < 0.5
    for batch in (2, 1):
        clinic.session.undo_batch(batch)
    assert clinic.session.get_status().floor["major"].loss_bound == 1


@pytest.mark.slow
def test_workers_keep_floor_together_and_loosen_it_with_evidence(clinic):
    clinic.session.update_rules(**RULES)
    sessions = [ServingSession(clinic.session.path) for _ in range(3)]

    def serve_requests(count):
        patients = clinic.create_patients(count).to_dict("records")
        rows = [sessions[index % 3].choose_arm(row) for index, row in enumerate(patients)]
        return clinic.add_outcomes(pd.DataFrame(rows))

    first = serve_requests(600)
    assert 0 < (first.treatment == "new").mean() < 0.05
    clinic.session.record_rewards(first)
    batches = clinic.serve_batches(4, 3000)
    last = serve_requests(300)
    assert compute_worst_loss(pd.concat([first, batches, last], ignore_index=True)) <= 0.05
    new_fractions = (last.treatment == "new").groupby(last.clan).mean()
    assert new_fractions["minor"] < 0.15 < 0.85 < new_fractions["major"]
    with pytest.raises(ValueError, match="the context has no column 'clan'"):
        sessions[0].choose_arm({"age": 30})


def test_lift_is_net_against_baseline_column_for_each_group(clinic):
    clinic.serve_batches(1, 500, holdout=0.5)  # This holdout is uniform, and must not count.
    patients = clinic.create_patients(12_000).assign(usual="standard")
    options = {"baseline": "usual", "group": "clan", "arm_cost": {"new": 0.1}, "holdout": 0.4}
    table = clinic.add_outcomes(clinic.session.choose_arms(patients, **options))
    assert (table.treatment[table.holdout == 1] == "standard").all()
    result = clinic.session.record_rewards(table)
    table["net"] = table.cured - 0.1 * (table.treatment == "new")
    assert result.lift.value == pytest.approx(-table.groupby("holdout").net.mean().diff()[1])
    assert result.lift == clinic.session.estimate_lift()
    assert [group.name for group in result.groups] == ["major", "minor"]
    for group in result.groups:
        rows = table[table.clan == group.name]
        assert group.value == pytest.approx(rows.net.mean())
        assert group.high - group.low > 2 * 2.5 * rows.net.sem()
        true_lift = NEW_RATES[group.name] - 0.1 - BASELINE_RATE
        assert true_lift - 0.15 < group.lift.low < true_lift < group.lift.high < true_lift + 0.15
    assert {"clan", "usual"} <= set(clinic.session.export_log())


def test_floor_plays_baseline_until_reward_range_is_known(clinic, tmp_path):
    clinic.agent.attachments = {}
    clinic.agent.save(tmp_path / "b.agent", clinic.log.schema)
    clinic.session = ServingSession(tmp_path / "b.agent", notify=clinic.messages.append)
    table = clinic.serve_batches(2, 1000, **RULES)
    assert "floor needs the range of the rewards" in clinic.messages[-1]
    assert (table.treatment[:1000] == "standard").all()
    assert (table.treatment[1000:] == "new").any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_loss": 0.1}, "--max-loss needs --baseline"),
        (RULES | {"max_loss": -1}, "--max-loss must be a finite number"),
        ({"baseline": "placebo"}, "no column 'placebo': --baseline must be a column, or one of"),
        ({"baseline": "clan"}, "column 'clan', row 0.* is not among the arms"),
        (RULES | {"exclude": "standard"}, "'standard' is retired, excluded or masked in 300 rows"),
        (RULES | {"group": "site"}, "no column 'site'"),
        (RULES | {"group": "id"}, "300 different values"),
    ],
)
def test_invalid_rules_are_named_and_change_nothing(clinic, options, message):
    content = clinic.session.path.read_bytes()
    with pytest.raises(ValueError, match=message):
        clinic.session.choose_arms(clinic.create_patients(300).assign(id=range(300)), **options)
    assert clinic.session.path.read_bytes() == content


def test_commands_keep_print_and_reset_rules(clinic, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    clinic.create_patients(3000).to_csv("patients.csv", index=False)

    def run_command(line):
        main(line.split(), standalone_mode=False)
        return capsys.readouterr().out

    options = "--baseline standard --group clan --max-loss 0.2 --arm-cost new=0.01 --budget 0.5"
    run_command(f"decide a.agent patients.csv --out 1.csv {options}")
    output = run_command("decide a.agent patients.csv --out 2.csv --holdout 0.2 --explain")
    assert f"Rules in force: {options.replace(' --', ', --')}" in output
    table = pd.read_csv("2.csv")
    assert 40 < np.sum(table.treatment == "new") <= 50
    clinic.add_outcomes(table).to_csv("rewards.csv", index=False)
    output = run_command("learn a.agent rewards.csv")
    assert "  minor: mean 0." in output
    assert "the baseline" in output
    assert "Rules in force" not in run_command("arms a.agent --reset-rules")


def test_agent_with_its_own_floor_is_refused(shop):
    with pytest.raises(ValueError, match="Serve its base agent, with --baseline and --max-loss"):
        shop.create_session(agent_class=partial(agents.Conservative, base=agents.LinUCB))
