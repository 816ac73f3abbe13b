"""Named random generators, which are independent even when their seeds are equal."""

import numpy as np


def create_rng(seed: int | None, purpose: str) -> np.random.Generator:
    """Return the generator for `seed` and `purpose`.

    Args:
        seed: A non-negative integer, or None for entropy from the operating system.
        purpose: The stream's name. It is part of the seed, so renaming it changes the draws.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode()))
    return np.random.Generator(np.random.PCG64(sequence))
