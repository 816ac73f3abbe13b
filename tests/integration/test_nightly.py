"""End-to-end tests of the `fit`, `decide`, `learn` and `arms` commands."""

import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import agents
from bandit_gym import read_log, read_table
from bandit_gym.cli import main

ARMS = ["none", "-10%", "gift"]
COLUMN_OPTIONS = "--action offer --reward spend --context device,visits"
NOTES = ["=1+1", "@home", "+44 20 7946", "a\r=b", 'say "hi",\nthen go', " padded ", "NA", "-5", ""]


def run_command(command, expect_failure=False):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert bool(result.exit_code) == expect_failure, result.output
    return result.output


def create_contexts(row_count, seed=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "customer": [f"00{10**19 + row}" for row in range(row_count)],
            "device": rng.choice(["phone", "=laptop"], row_count),
            "visits": rng.integers(-20, 20, row_count) / 4,
            "note": np.resize(NOTES, row_count),
        }
    )


def read_text_table(name, **options):
    return pd.read_csv(name, dtype=str, keep_default_na=False, **options)


def write_csv(table, name, **options):
    table.to_csv(name, index=False, lineterminator="\r\n", **options)


def serve_batch(name="batch.csv", options="--holdout 0.3"):
    """Run `decide`, fill in the rewards in its output file, and return that table."""
    run_command(f"decide a.agent customers.csv --out {name} {options}")
    table = read_text_table(name)
    noise = np.random.default_rng(0).integers(0, 4, len(table))
    table["spend"] = (5 * (table.offer == "gift") + noise).astype(str)
    write_csv(table, name)
    return table


def parse_counts(output):
    """Return the numbers of new, duplicate and pending rows that `learn` printed."""
    return [int(number) for number in re.findall(r"(\d+) (?:rows learned|already|waiting)", output)]


def copy_agent_with_store():
    for suffix in ("", ".decisions"):
        shutil.copy(f"a.agent{suffix}", f"b.agent{suffix}")


def snapshot_files():
    return {p.name: p.read_bytes() for p in Path().iterdir() if p.suffix != ".lock"}


def load_estimates(path):
    agent = agents.load(path)
    return agent.estimates(agent.schema.encode({"device": "=laptop", "visits": 2}))


@pytest.fixture(autouse=True)
def _create_agent_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = create_contexts(90, 0).assign(offer=np.resize(ARMS, 90))
    write_csv(log.assign(spend=5 * (log.offer == "gift") + np.arange(90) % 4), "log.csv")
    write_csv(create_contexts(200), "customers.csv")
    run_command(f"fit log.csv {COLUMN_OPTIONS} --agent LinUCB --out a.agent")


def test_decide_appends_agent_decisions_to_input_columns():
    agent = agents.load("a.agent")
    inputs = read_text_table("customers.csv")
    expected = agent.decide(agent.schema.encode(inputs), holdout=0.3)
    run_command("decide a.agent customers.csv --out batch.csv --holdout 0.3")
    table = read_text_table("batch.csv")
    added = ["offer", "propensity", "holdout", "decision_id", "spend"]
    assert list(table) == [*inputs, *added, "available_arms", "decision_time"]
    assert set(table.available_arms) == {"'-10%|gift|none"}
    assert pd.to_datetime(table.decision_time.unique().item()).tzname() == "UTC"
    assert table.offer.str.lstrip("'").tolist() == [agent.schema.arms[a] for a in expected.actions]
    assert table.propensity.map(float).tolist() == expected.propensities.tolist()
    assert (table.holdout == "1").tolist() == expected.held_out.tolist()
    assert table.decision_id.is_unique
    assert set(table.spend) == {""}
    assert table[["customer", "visits"]].equals(inputs[["customer", "visits"]])
    assert table.note[:9].tolist() == [f"'{note}" for note in NOTES[:3]] + NOTES[3:]
    assert not serve_batch("next.csv").holdout.equals(table.holdout)


def test_excel_and_parquet_output_preserve_text():
    run_command("decide a.agent customers.csv --out batch.xlsx")
    rows = list(openpyxl.load_workbook("batch.xlsx").active.iter_rows(min_row=2))
    assert (rows[0][0].value, rows[0][3].value) == ("0010000000000000000000", "=1+1")
    assert "f" not in {cell.data_type for row in rows for cell in row}
    run_command("decide a.agent customers.csv --out batch.parquet")
    assert pd.read_parquet("batch.parquet").note[:9].tolist() == NOTES


@pytest.mark.parametrize("input_format", ["csv", "parquet", "xlsx", "jsonl"])
@pytest.mark.parametrize("output_format", ["tsv", "csv.gz", "parquet", "xlsx"])
def test_decision_file_round_trips_in_every_format(input_format, output_format):
    table = create_contexts(20).assign(
        mixed=[1, "a"] * 10 if input_format != "parquet" else 1, device="phone"
    )
    {
        "csv": lambda name: write_csv(table, name, sep=";", decimal=","),
        "parquet": table.set_index("customer").to_parquet,
        "xlsx": lambda name: table.to_excel(name, index=False),
        "jsonl": lambda name: table.to_json(name, orient="records", lines=True),
    }[input_format](f"in.{input_format}")
    run_command(f"decide a.agent in.{input_format} --out batch.{output_format}")
    assert parse_counts(run_command(f"learn a.agent batch.{output_format}")) == [0, 0, 20]
    agent = agents.load("a.agent")
    # Parquet stores the numbers' original text, and does not record its decimal separator.
    actual = read_table(
        f"batch.{output_format}",
        decimal="," if (input_format, output_format) == ("csv", "parquet") else None,
    )
    np.testing.assert_array_equal(agent.schema.encode(actual), agent.schema.encode(table))
    assert actual.get_column("customer").unique_values == table.customer.tolist()


def test_learn_equals_batch_update_after_spreadsheet_edits():
    table = serve_batch()
    copy_agent_with_store()
    expected = agents.load("a.agent")
    contexts = expected.schema.encode(read_text_table("customers.csv"))
    expected.update_batch(contexts, table.offer.str.lstrip("'").tolist(), table.spend.astype(float))
    expected.save("expected.agent")
    output = run_command("learn a.agent batch.csv")
    assert "Unseen" not in output
    np.testing.assert_allclose(load_estimates("a.agent"), load_estimates("expected.agent"))

    saved = table.sample(frac=1, random_state=0).iloc[:, ::-1].replace("^'", "", regex=True)
    saved = saved.astype({"visits": float, "propensity": float, "spend": float}).round(2)
    write_csv(
        saved.assign(customer="1E+19"), "saved.csv", sep=";", decimal=",", encoding="utf-8-sig"
    )
    assert run_command("learn b.agent saved.csv") == output.replace("batch", "saved")
    np.testing.assert_array_equal(load_estimates("a.agent"), load_estimates("b.agent"))


def test_learn_skips_duplicates_and_keeps_empty_rewards_pending():
    first = serve_batch()
    second = serve_batch("second.csv")
    copy_agent_with_store()
    write_csv(first.assign(spend=first.spend.where(first.index < 50, "")), "early.csv")
    assert parse_counts(run_command("learn a.agent early.csv")) == [50, 0, 150]
    expected_files = snapshot_files()
    assert parse_counts(run_command("learn a.agent early.csv")) == [0, 50, 150]
    assert snapshot_files() == expected_files
    agents.load("a.agent").save("a.agent")
    write_csv(pd.concat([read_text_table("early.csv"), second, first]), "all.csv")
    output = run_command("learn a.agent all.csv --out clean.csv")
    assert parse_counts(output) == [350, 250, 0]
    assert len(read_text_table("clean.csv")) == 400
    assert run_command("learn b.agent clean.csv").splitlines()[1:] == output.splitlines()[1:]
    np.testing.assert_allclose(load_estimates("a.agent"), load_estimates("b.agent"))


def test_restored_backup_learns_later_batches():
    shutil.copy("a.agent", "backup.agent")
    serve_batch()
    shutil.copy("backup.agent", "a.agent")
    write_csv(create_contexts(200, 5), "customers.csv")
    serve_batch("second.csv")
    assert parse_counts(run_command("learn a.agent batch.csv")) == [200, 0, 0]
    assert parse_counts(run_command("learn a.agent second.csv")) == [200, 0, 0]


def test_decision_file_is_valid_log_and_yields_lift():
    table = serve_batch()
    options = f"{COLUMN_OPTIONS} --propensity propensity"
    assert "200 rows, 3 arms" in run_command(f"inspect batch.csv {options}")
    assert "Report: " in run_command(f"evaluate batch.csv {options} --agent LinUCB --out verdict")
    means = table.spend.astype(float).groupby(table.holdout).mean()
    match = re.search(
        r"holdout: (\S+) \(95% interval (\S+) to (\S+)\), better",
        run_command("learn a.agent batch.csv"),
    )
    lift, low, high = map(float, match.groups())
    assert lift == pytest.approx(means["0"] - means["1"], abs=0.01)
    assert low < 10 / 3 < high < low + 3  # A confidence sequence is 1.65 times as wide here.
    run_command(f"fit batch.csv {options} --agent LinUCB --out again.agent")
    assert "Unseen" not in run_command("decide again.agent customers.csv --out again.csv")


def test_learn_reports_file_lift_beside_total_lift():
    for name in ("first.csv", "second.csv", "third.csv"):
        serve_batch(name)
        assert "alone" not in run_command(f"learn a.agent {name}")
    table = serve_batch("bad.csv")
    write_csv(table.assign(spend=table.holdout), "bad.csv")
    output = run_command("learn a.agent bad.csv")
    assert re.search(r"so far.*: \+.* better.*\n.*\nIn this file alone: -1.00.* worse", output)


def test_learn_reports_change_point_once(monkeypatch):
    serve_batch()
    monkeypatch.setattr(agents.LinUCB, "changes", [], raising=False)
    monkeypatch.setattr(agents.LinUCB, "update_batch", lambda self, *_: self.changes.append(1200))
    assert "Change point: the agent detected a shift after 1,200" in run_command(
        "learn a.agent batch.csv"
    )
    assert "Change point" not in run_command("learn a.agent batch.csv")
    assert "1,200" in run_command("arms a.agent")


def test_expired_rewards_are_reported_and_not_learned(monkeypatch):
    monkeypatch.setattr("bandit_gym.serving.deduplication.DEFAULT_CAPACITY", 512)
    Path("a.agent").unlink()
    run_command(f"fit log.csv {COLUMN_OPTIONS} --agent LinUCB --out a.agent")
    for name in ("first.csv", "second.csv", "third.csv"):
        serve_batch(name)
        run_command(f"learn a.agent {name} --remember {1024 * (name == 'third.csv')}")
    output = run_command("learn a.agent first.csv")
    assert re.search(r"Not learned: 200 rows.*\n.*: 0 rows learned", output)
    assert parse_counts(run_command("learn a.agent second.csv")) == [0, 200, 0]


def test_cost_agent_minimizes_and_reports_costs():
    Path("a.agent").unlink()
    run_command(
        f"fit log.csv {COLUMN_OPTIONS.replace('reward', 'cost')} --agent LinUCB --out a.agent"
    )
    table = serve_batch()
    assert "gift" not in set(table.offer[table.holdout == "0"])
    assert "with --cost" in run_command(
        "learn a.agent batch.csv --reward spend", expect_failure=True
    )
    assert re.search(r"holdout: -1\.\d+ .* better", run_command("learn a.agent batch.csv"))
    assert load_estimates("a.agent").mean.max() < 0


def test_fit_prints_log_warnings_and_rare_category_is_not_unseen():
    log = pd.concat([read_text_table("log.csv")] * 4)
    write_csv(log.assign(device=[f"model {row % 150}" for row in range(360)]), "wide.csv")
    output = run_command(f"fit wide.csv {COLUMN_OPTIONS} --agent LinUCB --out b.agent")
    assert "Warning: Context column 'device' has more than 100 categories" in output
    write_csv(read_text_table("wide.csv")[["device", "visits"]], "customers.csv")
    assert "Unseen" not in run_command("decide b.agent customers.csv --out batch.csv")


def test_unseen_categories_are_counted():
    write_csv(create_contexts(30).assign(device=["tablet"] * 7 + ["phone"] * 23), "customers.csv")
    unseen = "Unseen categories in 'device': 7 ('tablet' × 7)"
    assert unseen in run_command("decide a.agent customers.csv --out other.csv")
    serve_batch()
    assert unseen in run_command("learn a.agent batch.csv")


def test_decide_respects_added_retired_and_masked_arms():
    late = serve_batch("late.csv")
    listing = run_command("arms a.agent --add cash --retire gift")
    assert "1  gift (retired)\n  2  none\n  3  cash (forced exploration)" in listing
    table = serve_batch()
    assert set(table.offer) == {"none", "'-10%", "cash"}
    assert "gift" in set(late.offer)
    assert parse_counts(run_command("learn a.agent late.csv")) == [200, 0, 0]
    assert set(serve_batch("only.csv", "--arms none,cash --exclude none").offer) == {"cash"}
    write_csv(
        create_contexts(200).assign(eligible=["none|gift", "*", "-10% | cash", "cash"] * 50),
        "customers.csv",
    )
    table = serve_batch("masked.csv", "--holdout 1 --mask eligible")
    assert table.groupby("eligible").offer.nunique().to_dict() == {
        "none|gift": 1,
        "*": 3,
        "'-10% | cash": 2,
        "cash": 1,
    }
    np.testing.assert_allclose(table.propensity[:4].astype(float), [1, 1 / 3, 1 / 2, 1])


def test_numeric_labels_are_not_interpreted_as_arm_indices():
    write_csv(
        read_text_table("log.csv").replace({"offer": {"none": "2", "-10%": "3", "gift": "1"}}),
        "log.csv",
    )
    run_command(f"fit log.csv {COLUMN_OPTIONS} --agent LinUCB --out b.agent")
    assert "1 (retired)" in run_command("arms b.agent --add 0 --retire 1")
    run_command("decide b.agent customers.csv --out batch.csv --arms 2")
    write_csv(read_text_table("batch.csv").assign(spend=100), "batch.csv")
    run_command("learn b.agent batch.csv")
    assert agents.load("b.agent").schema.arms == [1, 2, 3, 0]
    assert load_estimates("b.agent").mean.argmax() == 1


def test_commands_accept_user_defined_agent_class(monkeypatch):
    Path("custom.py").write_text("import agents\nclass Custom(agents.LinUCB): pass\n")
    monkeypatch.syspath_prepend(".")
    run_command(f"fit log.csv {COLUMN_OPTIONS} --agent 'custom:Custom(alpha=2)' --out b.agent")
    assert "200 decisions" in run_command(
        "decide b.agent customers.csv --out n.csv --agent custom:Custom"
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"fit log.csv {COLUMN_OPTIONS} --out a.agent", "exists already"),
        (f"fit log.csv {COLUMN_OPTIONS},age --out b.agent", "no column 'age'"),
        ("decide a.agent customers.csv --out batch.csv", "exists already"),
        ("decide a.agent customers.csv --out no/such.csv", "no directory"),
        ("decide a.agent customers.csv --out new.ods", "must end in"),
        ("decide a.agent customers.csv --out new.csv --holdout 10", "--holdout must be 0, or"),
        ("decide a.agent customers.csv --out new.csv --holdout nan", "--holdout must be 0, or"),
        ("decide a.agent customers.csv --out new.csv --arms cash", "not among the arms"),
        ("decide a.agent customers.csv --out new.csv --mask note", "line 2 and 199 more"),
        ("decide a.agent log.csv --out new.csv", "has a column 'offer' already"),
        ("decide a.agent incomplete.csv --out new.csv", "no column 'visits'"),
        ("decide log.csv customers.csv --out new.csv", "not a saved agent"),
        ("decide bare.agent customers.csv --out new.csv", "has no schema"),
        ("learn alone.agent incomplete.csv", "no column 'visits', and alone.agent.decisions is"),
        ("learn a.agent batch.csv --reward-range 0 4", "outside the declared range"),
        ("batches a.agent --undo 7", "no batch '7'"),
        ("learn a.agent log.csv", "no column 'decision_id'"),
        ("learn a.agent batch.csv --out log.csv", "exists already"),
        ("learn other.agent batch.csv", "another agent"),
        ("arms a.agent --add cash --retire coupon", "not among the arms"),
        ("arms a.agent --add Gift", "has an arm 'gift' already"),
    ],
)
def test_failed_command_changes_no_file(command, message):
    write_csv(serve_batch().drop(columns="visits"), "incomplete.csv")
    run_command(f"fit log.csv {COLUMN_OPTIONS} --agent LinUCB --seed 1 --out other.agent")
    shutil.copy("a.agent", "alone.agent")
    log = read_log("log.csv", "offer", "spend", [])
    agents.LinUCB(log.observation_space, log.action_space).save("bare.agent")
    expected_files = snapshot_files()
    assert message in run_command(command, expect_failure=True)
    assert snapshot_files() == expected_files


@pytest.mark.parametrize(
    ("column", "corrupt", "message"),
    [
        ("spend", lambda cells: "lots", "not a plain number"),
        ("offer", lambda cells: "cash", "not among the arms"),
        ("visits", lambda cells: "many", "not a plain number"),
        ("decision_id", lambda cells: "", "not an id"),
        ("decision_id", lambda cells: f"d1{cells[0][2:]}", "was altered"),
        ("decision_id", lambda cells: cells[0], "keep one of them"),
    ],
)
def test_one_invalid_row_rejects_whole_file(column, corrupt, message):
    table = serve_batch().assign(spend=list(map(str, range(200))))
    table.loc[1, column] = corrupt(table[column])
    write_csv(table, "batch.csv")
    expected_files = snapshot_files()
    assert re.search(
        f"line 3: .*{message}", run_command("learn a.agent batch.csv", expect_failure=True)
    )
    assert snapshot_files() == expected_files


def test_concurrent_commands_learn_each_reward_once():
    names = [f"batch-{number}.csv" for number in range(4)]
    for name in names:
        serve_batch(name)
    with ThreadPoolExecutor(8) as pool:
        commands = [["learn", "a.agent", name] for name in names * 2]
        list(pool.map(lambda arguments: main(arguments, standalone_mode=False), commands))
    for name in names:
        assert "0 rows learned, 200 already" in (output := run_command(f"learn a.agent {name}"))
        assert "800 learned in all" in output


@pytest.mark.parametrize("function_name", ["os.fsync", "os.replace", "os.link", "os.chmod"])
def test_interrupted_write_loses_and_duplicates_no_reward(function_name, monkeypatch):
    serve_batch()
    shutil.copy("a.agent", "b.agent")

    def raise_interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(function_name, raise_interrupt)
        run_command("learn a.agent batch.csv --out log-1.csv", expect_failure=True)
        run_command("decide a.agent customers.csv --out next.csv", expect_failure=True)
    run_command("learn a.agent batch.csv")
    run_command("learn b.agent batch.csv")
    np.testing.assert_array_equal(load_estimates("a.agent"), load_estimates("b.agent"))
    assert not Path("next.csv").exists() or len(read_text_table("next.csv")) == 200
    assert not list(Path().glob(".saving-*"))
