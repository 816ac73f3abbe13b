"""The agent file: a zip of NumPy arrays and a JSON header, which contains no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bandit_gym.core import validate_format_version, write_atomically

from .migrations import migrate_format_1

FORMAT_VERSION = 2


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Write `header` and `arrays` to `path`, replacing any existing file atomically."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no directory {path.parent}")
    header_bytes = json.dumps({"format": FORMAT_VERSION} | header).encode()
    try:
        with (
            write_atomically(path, overwrite=True, private=True) as temporary,
            temporary.open("wb") as file,
        ):
            np.savez(file, allow_pickle=False, **arrays, header=np.array(header_bytes))
    except OSError as error:
        raise OSError(error.errno, f"cannot save to {path}: {error.strerror}") from None


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header, migrated to the current format, and the arrays by key.

    Raises:
        ValueError: If the file is damaged or has a newer format.
    """
    with path.open("rb") as file:
        try:
            # Reading an array verifies its zip checksum.
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays["header"].item())
            version = header["format"]
        except Exception as error:  # A corrupt file can raise almost any exception.
            raise ValueError(f"{path} is damaged, or is not a saved agent: {error}") from error
    if validate_format_version(str(path), version, FORMAT_VERSION) == 1:
        header = migrate_format_1(header)
    return header, arrays
