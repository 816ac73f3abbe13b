"""The files beside an agent's file, their permissions, and new output files."""

import codecs
import glob
import logging
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..core.atomic_write import LOCK_MODE, copy_permissions, write_atomically

Notify = Callable[[str], None]
STORE_SUFFIX = ".decisions"
JOURNAL_INFIX = ".requests-"


def get_store_path(agent_path: Path) -> Path:
    """Return the path of the decision store of the agent at `agent_path`."""
    return agent_path.with_name(agent_path.name + STORE_SUFFIX)


def list_journals(agent_path: Path) -> list[Path]:
    """Return the request journals of the agent at `agent_path`, oldest first."""
    return sorted(agent_path.parent.glob(f"{glob.escape(agent_path.name)}{JOURNAL_INFIX}*.jsonl"))


def share_with_writers(path: Path, agent_path: Path) -> None:
    """Create `path` if it is missing, and open it only to users who can update the agent."""
    if not path.exists():
        path.touch(0o600)
    status = agent_path.stat()
    write_bits = status.st_mode & 0o222 | stat.S_IWUSR
    if status.st_mode & stat.S_IRGRP and agent_path.parent.stat().st_mode & 0o022 == 0o020:
        write_bits |= stat.S_IWGRP  # The group can replace the file in a team directory.
    with suppress(PermissionError):  # Only the owner of `path` can change it.
        copy_permissions(status, path, write_bits | write_bits << 1)


def set_aside_store(agent_path: Path, notify: Notify) -> dict[Path, Path]:
    """Rename the store and the journals, and return the new path of each."""
    suffix = f".{os.urandom(4).hex()}.old"
    paths = filter(Path.exists, [*list_journals(agent_path), get_store_path(agent_path)])
    renamed = {path: path.rename(path.with_name(path.name + suffix)) for path in paths}
    if renamed:
        notify(
            f"{get_store_path(agent_path).name} is not the history of this {agent_path.name}, "
            f"which starts a new one. The old files are kept as *{suffix}"
        )
    return renamed


@contextmanager
def lock_agent(agent_path: Path) -> Iterator[None]:
    """Hold the agent's exclusive lock, which ends if the process is killed."""
    lock = FileLock(agent_path.with_name(f".{agent_path.name}.lock"), mode=LOCK_MODE)
    try:
        acquired_lock = lock.acquire(timeout=0)
    except Timeout:
        logging.getLogger(__name__).warning("Waiting for the lock on %s", agent_path)
        acquired_lock = lock.acquire()
    with acquired_lock:
        yield


def validate_output_path(path: Path) -> None:
    """Raise OSError if `path` exists, or if its directory does not."""
    if path.exists() or path.is_symlink():
        raise FileExistsError(f"{path} exists already; --out must be a new file")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no directory {path.parent}")


def create_output_file(path: Path, private: bool = False) -> AbstractContextManager[Path]:
    """Return a context with a temporary path, which becomes the new file `path` on success."""
    validate_output_path(path)
    return write_atomically(path, overwrite=False, private=private)


def get_output_encoding(source: Any) -> str:
    """Return the encoding for a file derived from `source`. Excel needs the byte-order mark."""
    options = source if isinstance(source, Mapping) else {"path": source}
    if not isinstance(options["path"], str | os.PathLike):
        return "utf-8"
    with Path(options["path"]).expanduser().open("rb") as file:
        has_byte_order_mark = file.read(3) == codecs.BOM_UTF8
    return options.get("encoding") or ("utf-8-sig" if has_byte_order_mark else "utf-8")
