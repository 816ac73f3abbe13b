"""Output directories, whose existing files are never overwritten."""

from os import PathLike
from pathlib import Path


def validate_output_directory(output_directory: str | PathLike) -> Path:
    """Return `output_directory` as a Path.

    Raises:
        FileExistsError: If it exists and is not an empty directory.
    """
    path = Path(output_directory)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FileExistsError(
            f"{path} is not empty, and nothing is overwritten: name a new output directory"
        )
    return path


def create_output_directory(output_directory: str | PathLike) -> None:
    """Create `output_directory` and its parents. If it exists, it must be empty."""
    validate_output_directory(output_directory).mkdir(parents=True, exist_ok=True)
