"""The Gaussian process's kernel, 1 + linear_weight·zᵀz′ + exp(−‖z − z′‖²/2), in SIMD loops."""

from math import factorial

import numpy as np

from .jit import jit_compile

# The Taylor coefficients of the exponential function, highest order first.
_TAYLOR_COEFFICIENTS = np.array([1 / factorial(order) for order in range(10, -1, -1)])
# The exponential of a lower value is below the rounding error of the kernel's constant term.
_MIN_EXPONENT = -40.0


@jit_compile
def compute_kernel_matrix(left: np.ndarray, right: np.ndarray, linear_weight: float) -> np.ndarray:
    """Return the kernel of each row of `left` with each row of `right`, (n_left, n_right)."""
    matrix = left @ right.T
    right_norms = compute_squared_norms(right)
    for row, squared_norm in enumerate(compute_squared_norms(left)):
        convert_inner_products(matrix[row], squared_norm, right_norms, linear_weight)
    return matrix


@jit_compile
def convert_inner_products(
    products: np.ndarray, squared_norm: float, squared_norms: np.ndarray, linear_weight: float
) -> None:
    """Replace the inner `products` of one vector with several others by the kernel, in place.

    Args:
        products: Shape (n_vectors,).
        squared_norm: That of the one vector.
        squared_norms: Those of the others. Shape (n_vectors,).
        linear_weight: The factor on the kernel's linear term.
    """
    for index in range(len(products)):
        exponent = products[index] - (squared_norm + squared_norms[index]) / 2
        products[index] = 1 + linear_weight * products[index] + _compute_exponential(exponent)


@jit_compile
def compute_squared_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the squared norm of each row of `vectors`, of shape (n_vectors,)."""
    squared_norms = np.empty(len(vectors))
    for row in range(len(vectors)):
        total = 0.0
        for column in range(vectors.shape[1]):
            total += vectors[row, column] ** 2
        squared_norms[row] = total
    return squared_norms


@jit_compile
def _compute_exponential(exponent: float) -> float:
    """Return exp(`exponent`) within 1e-14, for `exponent` ≤ 0. Unlike `np.exp`, it vectorizes."""
    reduced = max(exponent, _MIN_EXPONENT) / 32
    value = 0.0
    for index in range(len(_TAYLOR_COEFFICIENTS)):
        value = value * reduced + _TAYLOR_COEFFICIENTS[index]
    return value**32
