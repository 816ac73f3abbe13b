"""Atomic writing of agent files, and rejection of invalid ones."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from filelock import FileLock

import agents
from tests.support.factories import create_agent, create_env, create_spaces


def test_failed_save_keeps_existing_file(tmp_path):
    class UndeclaredStateAgent(agents.LinUCB):
        def _learn(self, obs, action, reward):
            self.last = reward

    path = tmp_path / "agent"
    env = create_env("context")
    create_agent(agents.LinUCB, env).save(path)
    expected_bytes = path.read_bytes()
    with pytest.raises(TypeError, match="state_names"):
        create_agent(agents.FullStart, env, base=UndeclaredStateAgent).save(path)
    assert path.read_bytes() == expected_bytes


def test_load_rejects_damaged_newer_and_foreign_files(tmp_path):
    path = tmp_path / "agent.npz"
    create_agent(agents.LinUCB, create_env("context")).save(path)
    valid_bytes = path.read_bytes()
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].item())
    offset = valid_bytes.index(arrays["state.posterior.theta"].tobytes())
    for corrupt_bytes in (
        b"",
        valid_bytes[:-40],
        valid_bytes[:offset] + b"\1" * 8 + valid_bytes[offset + 8 :],
    ):
        path.write_bytes(corrupt_bytes)
        with pytest.raises(ValueError, match="damaged"):
            agents.load(path)
    for overrides, message in [
        ({"header": json.dumps(header | {"format": 99})}, "upgrade"),
        ({"header": json.dumps(header | {"versions": {"LinUCB": 99}})}, "newer LinUCB"),
        ({"header": json.dumps(header | {"settings": {"cls": {"zoo": "load"}}})}, "not an agent"),
        ({"header": np.array([print], object)}, "damaged"),
        ({"state.posterior.root": np.ones((1, 1, 1))}, "damaged"),
    ]:
        np.savez(path, **arrays | overrides)
        with pytest.raises(ValueError, match=message):
            agents.load(path)


def test_save_removes_stale_temporary_files_and_keeps_locked_ones(tmp_path):
    (tmp_path / ".saving-directory").mkdir()
    for name in ("directory/agent", "dead", "dead.lock", "stray.lock", "live"):
        (tmp_path / f".saving-{name}").write_bytes(b"")
    with FileLock(tmp_path / ".saving-live.lock"):
        agents.Uniform(*create_spaces(1, 2)).save(tmp_path / "agent")
        assert {path.stem for path in tmp_path.iterdir()} == {".saving-live", "agent"}


def test_concurrent_saves_in_one_directory_all_succeed(tmp_path):
    agent = agents.Uniform(*create_spaces(1, 2))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(agent.save, [tmp_path / name for name in "abc"] * 100))
    assert {path.name for path in tmp_path.iterdir()} == set("abc")


def test_full_disk_raises_short_error_and_keeps_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    agent = agents.UCB1(*create_spaces(1, 2))
    path = tmp_path / "agent"
    agent.save(path)
    expected_bytes = path.read_bytes()
    agent.update([1], 0, 1.0)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"cannot save to .*agent: No space"):
        agent.save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], expected_bytes)


def test_object_attachment_raises_error_and_keeps_existing_file(tmp_path):
    agent = agents.Uniform(*create_spaces(1, 2))
    agent.save(tmp_path / "agent")
    agent.attachments = {"notes": np.array([{}], object)}
    with pytest.raises(ValueError, match="Object arrays"):
        agent.save(tmp_path / "agent")
    assert agents.load(tmp_path / "agent").attachments == {}
