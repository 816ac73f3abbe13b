"""Confidence sequences: intervals that hold at all sample sizes at once.

The boundary is Robbins's normal mixture, with the variance estimated from the data. That makes it
an asymptotic confidence sequence (Waudby-Smith et al., "Time-uniform central limit theory").
"""

import math

from scipy.special import ndtr

from .intervals import CONFIDENCE_LEVEL, Bounds, IntervalEstimate

# The mixture's prior precision, in samples. The boundary is tightest near 8 times this, and then
# grows only as the square root of the logarithm of the sample count.
PRIOR_SAMPLE_COUNT = 25
# The normal distribution function rounds to 1 not far above this.
_MAX_Z_SCORE = 8.0
# The largest of many normal samples has about this many times their variance.
_MAX_SQUARE_RATIO = 10


def compute_sequence_z_score(
    sample_count: float, confidence_level: float = CONFIDENCE_LEVEL
) -> float:
    """Return the sequence's half-width in standard errors, after `sample_count` > 0 samples."""
    ratio = sample_count / PRIOR_SAMPLE_COUNT
    return math.sqrt((1 + 1 / ratio) * math.log((1 + ratio) / (1 - confidence_level) ** 2))


def compute_sequence_bounds(
    estimate: IntervalEstimate, sample_count: float, confidence_level: float = CONFIDENCE_LEVEL
) -> Bounds:
    """Return the current bounds of a confidence sequence, allowing for rare and skewed samples.

    Args:
        estimate: A mean or a difference of means. `ErrorDistribution.from_terms` gives its error
            from an array, and the constructor from sums.
        sample_count: The effective number of samples so far; 1 / (1/m + 1/n) for two groups.
        confidence_level: The probability that the bounds hold at every sample count.
    """
    # If a few samples carry the variance, the normal approximation is only as good as for that few.
    if max_square := max(term**2 for term in estimate.error.pseudo_terms):
        event_count = max(0.5, estimate.error.variance / max_square)
        sample_count = min(sample_count, _MAX_SQUARE_RATIO * event_count)
    z_score = compute_sequence_z_score(sample_count, confidence_level)
    if z_score > _MAX_Z_SCORE:
        return estimate.bounds
    return estimate.compute_interval(2 * float(ndtr(z_score)) - 1)
