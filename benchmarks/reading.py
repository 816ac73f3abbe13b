"""Time `read_log` on two million rows of 17 columns, and report its peak memory.

Run it as `python -m benchmarks.reading [ROWS]`.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bandit_gym import read_log

FLOAT_COLUMNS = [f"measure_{number}" for number in range(6)]
INTEGER_COLUMNS = [f"count_{number}" for number in range(5)]
CATEGORICAL_COLUMNS = [f"kind_{number}" for number in range(4)]


def write_log(path: Path, row_count: int) -> None:
    """Write a synthetic CSV log with `row_count` rows to `path`."""
    rng = np.random.default_rng(0)
    columns = {
        **{name: rng.normal(50, 10, row_count).round(2) for name in FLOAT_COLUMNS},
        **{name: rng.integers(100, size=row_count) for name in INTEGER_COLUMNS},
        **{
            name: pa.array(list("abcd")).take(rng.integers(4, size=row_count))
            for name in CATEGORICAL_COLUMNS
        },
        "arm": rng.integers(10, size=row_count),
        "pay": rng.integers(2, size=row_count),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def main(row_count: int = 2_000_000) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "log.csv")
        # A separate process writes the file, so that the peak memory is the reader's alone.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_log, args=(path, row_count)
        )
        writer.start()
        writer.join()
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        read_log(path, "arm", "pay", FLOAT_COLUMNS + INTEGER_COLUMNS + CATEGORICAL_COLUMNS)
        wall_seconds = time.perf_counter() - wall_start
        cpu_seconds = time.process_time() - cpu_start
    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = max_rss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{row_count:,} rows: {wall_seconds:.1f} s, {cpu_seconds:.1f} s CPU, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
