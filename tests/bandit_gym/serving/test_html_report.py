"""`bandit-gym report AGENT` and `ServingSession.write_report`."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import agents
from bandit_gym import read_log
from bandit_gym.cli import main
from bandit_gym.serving.html_report.charts import create_chart

MARKUP = '"><img src=x>{{7*7}}'


class Page(HTMLParser):
    """The `text` of a session's report, with normalized spaces, and its `tags`."""

    def __init__(self, session):
        super().__init__()
        self.tags = set()
        self.text = ""
        self.html = session.write_report().read_text("utf-8")
        self.feed(self.html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_report_matches_served_tables(shop):
    session = shop.create_session()
    assert "No decisions yet" in Page(session).text
    batches = [shop.serve_batch(session) for _ in range(3)]
    assert "No results yet" in Page(session).text
    learned = pd.concat(batches[:2])
    session.record_rewards(learned)
    session.update_arms(add="call", retire="coupon")
    agent_content = session.path.read_bytes()
    text = Page(session).text

    assert session.path.read_bytes() == agent_content
    means = learned.groupby("holdout").spend.mean()
    assert f"spend is {means[0]:.2f} where the agent chose, against {means[1]:.2f}" in text
    for arm, count in pd.concat(batches).offer.value_counts().items():
        mean = learned.spend[learned.offer == arm].mean()
        assert f"{count:,} decisions {count / 1200:.0%} of decisions" in text
        assert f"{mean:.2f} average spend" in text
    assert "missing for 400 of 1,200 decisions (33%)" in text
    assert "Added since launch: call." in text
    assert "Retired: coupon." in text


def test_report_reads_lower_cost_as_better_and_finds_segments(shop):
    def add_costs(table):
        return table.assign(late=1 * ((table.device == "phone") != (table.offer == "gift")))

    table = add_costs(shop.create_contexts(400).assign(offer=["gift", "none"] * 200))
    shop.log = read_log(table, "offer", cost="late", context=["device", "visits"])
    session = shop.create_session()
    session.record_rewards(add_costs(shop.serve_batch(session)))
    text = Page(session).text
    assert "doing better than random choice The late rate is 0.0%" in text
    assert re.search(r"device = phone\d+% of decisions gift100%", text)


def test_report_gives_net_lift_over_baseline_and_names_harmed_group(shop):
    session = shop.create_session()
    regions = np.resize(["north", "north", "north", MARKUP], 2000)
    rules = {"baseline": "none", "group": "region", "arm_cost": {"gift": 0.25}}
    table = session.choose_arms(
        shop.create_contexts(2000).assign(region=regions), holdout=0.4, **rules
    )
    effects = np.where(regions == MARKUP, -3, 4) * (table.offer != "none")
    table["spend"] = 10 + effects + shop.rng.random(2000)
    session.record_rewards(table)
    page = Page(session)
    net = table.spend - 0.25 * (table.offer == "gift")
    assert "doing better than the baseline" in page.text
    assert f"spend after costs is {net[table.holdout == 0].mean():.1f} where" in page.text
    assert f"worse than the baseline for region {MARKUP}." in page.text
    assert f"north1,500 rewards {net[regions == 'north'].mean():.1f}" in page.text
    assert "gift costs 0.25 each time" in page.text
    assert "img" not in page.tags


def test_report_keeps_user_text_as_text_and_has_no_external_resources(shop):
    arms = [f"{MARKUP}{index}" for index in range(210)]
    table = shop.add_rewards(shop.create_contexts(840).assign(offer=arms * 4))
    names = {name: MARKUP + name for name in ("offer", "spend", "device")}
    shop.log = read_log(
        table.rename(columns=names), names["offer"], names["spend"], [names["device"]]
    )
    session = shop.create_session("<img>.agent", agents.Uniform)
    decisions = session.choose_arms(shop.create_contexts(2000).rename(columns=names), holdout=0.5)
    session.record_rewards(decisions.assign(**{names["spend"]: shop.rng.random(2000)}))
    page = Page(session)
    assert not page.tags & {"img", "script", "link"}
    assert not re.search(r"url\(|https?:|\bnan\b", page.html)
    assert f"average {MARKUP}spend" in page.text
    assert "All other arms" in page.text
    assert "No simple rule stands out" in page.text


def test_report_locates_change_points_and_quotes_log_description(shop, monkeypatch):
    session = shop.create_session()
    for _ in range(3):
        session.record_rewards(shop.serve_batch(session))
    monkeypatch.setattr(agents.LinUCB, "changes", [400, 1200], raising=False)
    monkeypatch.setattr(agents.LinUCB, "describe_log", lambda _: [MARKUP], raising=False)
    text = Page(session).text
    assert "after 400 rewards, around batch 2" in text
    assert "after 1,200 rewards, around batch 3" in text
    assert MARKUP in text


def test_command_replaces_only_its_own_report(shop):
    session = shop.create_session()
    session.choose_arm({"device": "phone", "visits": 3})
    for _ in range(2):
        assert CliRunner().invoke(main, ["report", "a.agent"]).output == f"{session.path}.html\n"
    assert "Requests" in Path("a.agent.html").read_text("utf-8")
    with pytest.raises(FileExistsError):
        session.write_report("a.agent")
    assert CliRunner().invoke(main, ["report", "a.agent", "--format", "svg"]).exit_code == 2


def test_chart_scales_values_and_leaves_gaps():
    chart = create_chart(np.array([-1, 1, np.nan, 3]), np.array([-1, 1, 3]), str)
    assert chart.line == "M12.5,100.0L37.5,50.0M87.5,0.0"
    assert chart.zero == 75
