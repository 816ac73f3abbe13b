"""A check at construction for arrays that would exhaust memory later."""

import math

import numpy as np

from bandit_gym.core import validate_array_size


def check_memory_available(description: str, *shape: int, copies: float = 1) -> None:
    """Raise ValueError unless this process can allocate `copies` float64 arrays of `shape`."""
    validate_array_size(description, *shape)
    byte_count = math.ceil(8 * copies * math.prod(shape))
    try:
        np.empty(byte_count, np.uint8)  # No page is committed until it is written.
    except MemoryError:
        raise ValueError(
            f"{description} ({' × '.join(f'{size:,}' for size in shape)}) would need "
            f"{byte_count / 1e9:.1f} GB, more than this process can allocate: use fewer arms or "
            f"features"
        ) from None
