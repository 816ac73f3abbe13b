"""Atomic file writes: a reader never sees a partial file, even if the writer is killed."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A lock file holds no data, and every user of a shared directory must be able to open it.
LOCK_MODE = 0o666
_TEMPORARY_PREFIX = ".saving-"
_LOCK_SUFFIX = ".lock"


@contextmanager
def write_atomically(path: Path, *, overwrite: bool, private: bool = False) -> Iterator[Path]:
    """Yield an empty temporary file to write to, and move it to `path` if the block succeeds.

    Temporary files that killed processes left in the same directory are removed first.

    Args:
        path: The destination, in an existing directory.
        overwrite: Whether to replace an existing file, keeping its owner, group and mode.
        private: Whether only its owner can read a new file. Otherwise the umask applies.

    Raises:
        FileExistsError: If `overwrite` is false and `path` exists when the block ends.
    """
    _remove_stale_files(path.parent)
    temporary_path = path.with_name(_TEMPORARY_PREFIX + uuid.uuid4().hex)
    with _lock_temporary_file(temporary_path):
        original = path.stat() if overwrite and path.exists() else None
        temporary_path.touch(0o600 if private or original else 0o666, exist_ok=False)
        if original:
            copy_permissions(original, temporary_path, original.st_mode | stat.S_IWUSR)
        yield temporary_path
        with temporary_path.open("ab") as file:
            os.fsync(file.fileno())
        if original:
            copy_permissions(original, temporary_path, original.st_mode)
        if overwrite:
            temporary_path.replace(path)
        else:
            _link_new_file(temporary_path, path)
        _sync_directory(path.parent)


def copy_permissions(source: os.stat_result, path: Path, mode: int) -> None:
    """Give `path` the `mode` and, as far as this user may, the owner and group of `source`."""
    if hasattr(os, "chown"):
        with suppress(OSError):  # Only root can change the owner.
            os.chown(path, source.st_uid, -1)
        try:
            os.chown(path, -1, source.st_gid)
        except OSError:  # Another group must get no more access than everyone has.
            mode &= ~0o070 | mode << 3
    path.chmod(stat.S_IMODE(mode))


def _link_new_file(source: Path, path: Path) -> None:
    try:
        path.hardlink_to(source)  # Unlike a rename, this cannot replace a file.
    except OSError:  # Either `path` exists, or the file system has no hard links.
        if os.path.lexists(path):
            raise FileExistsError(f"{path} exists already, and was not replaced") from None
        source.rename(path)


def _sync_directory(directory: Path) -> None:
    """Make a rename in `directory` survive a power failure, where the platform supports it."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_stale_files(directory: Path) -> None:
    """Remove the temporary files in `directory` whose lock no process holds."""
    paths = directory.glob(f"{_TEMPORARY_PREFIX}*")
    for name in {path.name.removesuffix(_LOCK_SUFFIX) for path in paths}:
        # A held lock raises TimeoutError, which is an OSError.
        with suppress(OSError), _lock_temporary_file(directory / name, timeout=0):
            shutil.rmtree(directory / name, ignore_errors=True)  # Release 0.1.0 left directories.


@contextmanager
def _lock_temporary_file(path: Path, timeout: float = -1) -> Iterator[None]:
    """Hold a lock on `path`, which ends with the process. On exit, remove the file and the lock."""
    from filelock import FileLock

    lock_path = path.with_name(path.name + _LOCK_SUFFIX)
    with FileLock(lock_path, timeout, mode=LOCK_MODE):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # On Windows, releasing the lock removes its file.
                lock_path.unlink()
