"""Tests of single requests."""

import multiprocessing
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from bandit_gym.serving.files import list_journals, lock_agent

CONTEXT = {"device": "phone", "visits": 3}


def serve_requests(session, count=60):
    return pd.DataFrame([session.choose_arm(CONTEXT, holdout=0.5) for _ in range(count)])


def test_threads_and_workers_draw_independently_while_agent_is_locked(shop):
    session = shop.create_session()
    sessions = [session, session, pickle.loads(pickle.dumps(session)), shop.open_session("a.agent")]
    with lock_agent(session.path), ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(serve_requests, sessions))
    assert len({tuple(table.holdout) for table in tables}) == 4
    table = shop.add_rewards(pd.concat(tables, ignore_index=True))
    assert list(table) == list(session.choose_arms([CONTEXT]))
    assert session.record_rewards(table).learned_count == 240
    assert session.record_rewards(table.to_dict("records")).duplicate_count == 240
    assert session.export_log().set_index("decision_id").to_dict() == (
        table.set_index("decision_id").to_dict()
    )


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_worker_shares_no_ids_or_draws_with_parent(shop):
    session = shop.create_session()
    session.choose_arm(CONTEXT)
    process = multiprocessing.get_context("fork").Process(
        target=lambda: serve_requests(session).to_csv("child.csv", index=False)
    )
    process.start()
    process.join()
    tables = [pd.read_csv("child.csv"), serve_requests(session)]
    assert tables[0].holdout.tolist() != tables[1].holdout.tolist()
    assert session.record_rewards(shop.add_rewards(pd.concat(tables))).learned_count == 120


def test_worker_follows_changes_to_arms(shop):
    session = shop.create_session()
    assert session.choose_arm(CONTEXT, arms=["gift"])["propensity"] == 1
    shop.open_session("a.agent").update_arms(retire="gift")
    assert session.choose_arm(CONTEXT, exclude="none")["available_arms"] == "coupon"


def test_clicks_reported_singly_wait_for_other_requests(shop):
    session = shop.create_session()
    decisions = [session.choose_arm(CONTEXT) for _ in range(30)]
    assert session.record_rewards(decisions[9] | {"spend": 20}).learned_count == 0
    last = decisions[19] | {"spend": 20}
    assert session.record_rewards(last, missing_reward=0).learned_count == 20


def test_old_journal_is_removed_and_incomplete_line_is_ignored(shop, monkeypatch):
    session = shop.create_session()
    with monkeypatch.context() as patch:
        patch.setattr("time.time_ns", lambda: int(time.time() - 3 * 3600) * 10**9)
        table = shop.add_rewards(serve_requests(session))
    with list_journals(session.path)[0].open("ab") as file:
        file.write(b'{"format": 1, "ag')
    shop.serve_batch(session)
    assert not list_journals(session.path)
    assert session.record_rewards(table).learned_count == 60


def test_request_is_not_learned_again_without_store(shop):
    session = shop.create_session()
    table = shop.add_rewards(serve_requests(session))
    session.record_rewards(table)
    shutil.copy("a.agent", "alone.agent")
    Path("a.agent.decisions").unlink()
    for name in ("a.agent", "alone.agent"):
        with pytest.raises(ValueError, match=f"{name}.decisions and the journals lack"):
            shop.open_session(name).record_rewards(table)
