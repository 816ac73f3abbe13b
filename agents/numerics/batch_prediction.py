"""A ridge posterior's predictions for many observations at once."""

import numpy as np

from .jit import jit_compile

# The inner loops run over this many feature vectors, which fills SIMD registers and fits the cache.
_BLOCK_SIZE = 128


def project_features(
    cholesky: np.ndarray, theta: np.ndarray, u: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Multiply each feature vector by each model's matrix W and two coefficient vectors.

    Args:
        cholesky: The lower-triangular W, of shape (n_models, dim, dim).
        theta: Shape (n_models, dim).
        u: Shape (n_models, dim).
        features: Shape (..., dim).

    Returns:
        xᵀθ, ‖Wx‖ and xᵀu, each of shape (n_vectors · n_models,), the model varying fastest.
    """
    n_models, dim = theta.shape
    vectors = np.ascontiguousarray(features).reshape(-1, dim)
    padded_dim = dim + -dim % 4
    weights = np.zeros((n_models, padded_dim + 2, padded_dim))
    weights[:, :dim, :dim] = cholesky
    weights[:, -2, :dim] = theta
    weights[:, -1, :dim] = u
    out = np.empty((3, len(vectors), n_models))
    _project_blocks(weights, vectors, out)
    return tuple(out.reshape(3, -1))


@jit_compile
def _project_blocks(weights: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` from 2 × 4 tiles of `weights`, skipping the zeros above the diagonal."""
    padded_dim = weights.shape[2]
    x = np.zeros((padded_dim, _BLOCK_SIZE))
    squares = np.empty(_BLOCK_SIZE)
    upper = np.empty(_BLOCK_SIZE)
    lower = np.empty(_BLOCK_SIZE)
    for start in range(0, len(vectors), _BLOCK_SIZE):
        size = min(_BLOCK_SIZE, len(vectors) - start)
        for index in range(size):
            for column in range(vectors.shape[1]):
                x[column, index] = vectors[start + index, column]
        for model_index in range(len(weights)):
            w = weights[model_index]
            upper[:] = lower[:] = squares[:] = 0
            for i in range(0, padded_dim + 2, 2):
                for index in range(_BLOCK_SIZE):
                    squares[index] += upper[index] ** 2 + lower[index] ** 2
                    upper[index] = lower[index] = 0
                for j in range(0, min(i + 2, padded_dim), 4):
                    # The tile's two rows, a and b, are tuples so that they stay in registers.
                    a = w[i, j], w[i, j + 1], w[i, j + 2], w[i, j + 3]
                    b = w[i + 1, j], w[i + 1, j + 1], w[i + 1, j + 2], w[i + 1, j + 3]
                    x0 = x[j]
                    x1 = x[j + 1]
                    x2 = x[j + 2]
                    x3 = x[j + 3]
                    for index in range(_BLOCK_SIZE):
                        v = x0[index], x1[index], x2[index], x3[index]
                        upper[index] += a[0] * v[0] + a[1] * v[1] + a[2] * v[2] + a[3] * v[3]
                        lower[index] += b[0] * v[0] + b[1] * v[1] + b[2] * v[2] + b[3] * v[3]
            for index in range(size):
                out[0, start + index, model_index] = upper[index]
                out[1, start + index, model_index] = np.sqrt(squares[index])
                out[2, start + index, model_index] = lower[index]
