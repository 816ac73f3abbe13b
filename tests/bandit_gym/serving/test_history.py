"""Tests of backups, copies, retention, the export, and file permissions."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

import agents


@pytest.mark.parametrize("has_store", [True, False])
def test_ids_never_repeat_after_restore(shop, has_store):
    session = shop.create_session()
    contexts = shop.create_contexts(50)
    shutil.copy("a.agent", "backup")
    first = shop.add_rewards(session.choose_arms(contexts))
    session.record_rewards(first)
    shutil.copy("backup", "a.agent")
    if not has_store:
        Path("a.agent.decisions").unlink()
    second = shop.add_rewards(session.choose_arms(contexts))
    assert not set(first.decision_id) & set(second.decision_id)
    assert session.record_rewards(second).learned_count == 50
    assert session.record_rewards(first).total_count == 100


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.slow
def test_backup_from_before_new_arm_catches_up(shop, is_edited):
    session = shop.create_session()
    session.record_rewards(shop.serve_batch(session))
    shutil.copy("a.agent", "backup")
    session.update_arms(add="cash", retire="none")
    session.record_rewards(shop.serve_batch(session))
    outstanding = shop.serve_batch(session)
    assert "cash" in set(outstanding.offer)
    shutil.copy("a.agent", "expected.agent")
    shutil.copy("backup", "a.agent")
    if is_edited:
        agent = agents.load("a.agent")
        agent.attachments = {**agent.attachments, "note": agent.rng.random(0)}
        agent.save("a.agent")
    assert session.record_rewards(outstanding).total_count == 1200
    assert "has caught up: 800 rewards" in shop.messages[0]
    expected = shop.open_session("expected.agent")
    expected.record_rewards(outstanding)
    assert session.estimate_lift() == expected.estimate_lift()
    assert "none" not in set(shop.serve_batch(session).offer)


def test_outdated_store_is_set_aside_and_repeats_no_reward(shop):
    session = shop.create_session()
    first = shop.serve_batch(session)
    shutil.copy("a.agent.decisions", "backup")
    session.record_rewards(first)
    shutil.copy("backup", "a.agent.decisions")
    assert session.record_rewards(first).duplicate_count == 400
    assert "Not checked: 400 rows" in shop.messages[-1]
    shop.serve_batch(session)
    assert len(list(Path().glob("a.agent.decisions.*.old"))) == 1


def test_new_fit_does_not_inherit_history(shop):
    session = shop.create_session()
    session.record_rewards(shop.serve_batch(session))
    Path("a.agent").unlink()
    assert shop.create_session().list_batches().empty


def test_store_size_is_bounded_and_latest_batch_can_be_undone(shop, monkeypatch):
    monkeypatch.setattr("bandit_gym.serving.deduplication.DEFAULT_CAPACITY", 1024)
    session = shop.create_session()
    sizes = []
    for _ in range(10):
        session.record_rewards(shop.serve_batch(session))
        sizes.append(Path("a.agent.decisions").stat().st_size)
    assert sizes[-1] < 1.2 * sizes[3]
    assert session.list_batches().batch.tolist() == ["9", "10"]
    assert session.undo_batch(10) == 400
    lift = session.estimate_lift()
    assert lift.agent_count + lift.holdout_count == 3600


def test_newer_store_is_refused(shop):
    session = shop.create_session()
    shop.serve_batch(session)
    with closing(sqlite3.connect("a.agent.decisions")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="format version 99"):
        session.estimate_lift()


def test_export_equals_learned_decision_tables(shop):
    session = shop.create_session()
    table = shop.serve_batch(session)
    shop.serve_batch(session)
    session.record_rewards(table.sample(frac=1, random_state=0))
    assert session.export_log("log.csv").to_dict("list") == table.to_dict("list")


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_files_with_raw_rows_are_private(shop):
    session = shop.create_session(agent_class=agents.AdaptiveTransfer)
    assert "holds raw rows" in shop.messages[0]
    assert stat.S_IMODE(Path("a.agent").stat().st_mode) == 0o600
    Path("a.agent").chmod(0o644)
    shop.serve_batch(session, 5)
    session.choose_arm({"device": "phone", "visits": 3})
    session.export_log("a.agent.csv")
    assert [stat.S_IMODE(path.stat().st_mode) for path in Path().glob("a.agent.*")] == [0o600] * 3


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_owner_group_and_mode_hold_from_first_byte(shop, monkeypatch):
    session = shop.create_session()
    owner = (1234, 4321) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown("a.agent", *owner)
    Path("a.agent").chmod(0o660)
    statuses = []
    synced_modes = []
    savez = agents.serialization.archive.np.savez

    def record_status(file, **arrays):
        statuses.append(os.fstat(file.fileno()))
        savez(file, **arrays)

    monkeypatch.setattr("numpy.savez", record_status)
    monkeypatch.setattr("os.fsync", lambda file: synced_modes.append(os.fstat(file).st_mode))
    shop.serve_batch(session)
    statuses += [Path(name).stat() for name in ("a.agent", "a.agent.decisions")]
    actual = [(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) for status in statuses]
    assert actual == [(*owner, 0o660)] * 3
    assert stat.S_ISDIR(synced_modes[-1])
    assert all(path.stat().st_mode & stat.S_IWGRP for path in Path().glob(".*.lock"))
