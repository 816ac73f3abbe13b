"""Capacities and the budget: probabilities that fit them exactly, and a draw that keeps to them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..data.schema import LogSchema
from .pricing import Constraints
from .rounding import round_dependently, sample_rows
from .rules import Rules, describe_rules

MAX_POOLS = 100
_MAX_DRAW_COUNT = 10
# The sizes of the integer programs that are tried, in sets of available pools × pools.
_PROGRAM_SIZES = (1000, 100_000)
# Sums of decimal costs have rounding errors, and the solver accepts larger ones.
_ROUNDING_TOLERANCE = 1e-12
_SOLVER_TOLERANCE = 1e-5


class Limits:
    """The limits of one batch. Arms that no limit tells apart form a pool.

    Attributes:
        constraints: The limits on the arms' counts.
    """

    def __init__(self, rules: Rules, schema: LogSchema) -> None:
        self._rules = rules
        self._schema = schema
        arm_count = len(schema.arms)
        usage = [np.arange(arm_count) == arm for arm in rules.capacities]
        bounds: list[float] = list(rules.capacities.values())
        if rules.budget is not None:
            usage.append(rules.get_costs(arm_count))
            bounds.append(rules.budget * (1 + _ROUNDING_TOLERANCE))
        self.constraints = Constraints(np.array(usage, float), np.array(bounds, float))
        self._usage, self._pools = np.unique(self.constraints.usage, axis=1, return_inverse=True)
        if (pool_count := self._usage.shape[1]) > MAX_POOLS:
            raise ValueError(
                f"--capacity and --budget tell {pool_count:,} kinds of arm apart; the limit is "
                f"{MAX_POOLS}. Limit fewer arms, or round the costs"
            )
        self._membership = np.eye(pool_count)[self._pools]

    def is_satisfied(self, arm_counts: np.ndarray) -> bool:
        """Return whether `arm_counts`, shape (n_arms,), is within every limit."""
        return bool(np.all(self.constraints.usage @ arm_counts <= self.constraints.bounds))

    def fit_probabilities(
        self, flexible: np.ndarray, fixed: np.ndarray, masks: np.ndarray, fixed_cause: str
    ) -> np.ndarray:
        """Move the least probability in `flexible`, so that each pool's count fits when rounded up.

        Args:
            flexible: The probability of each arm through the agent, shape (n_rows, n_arms).
            fixed: The rest of its probability, through the holdout and the floor.
            masks: The available arms, of the same shape.
            fixed_cause: The options that `fixed` comes from, for the error message.

        Raises:
            ValueError: If no assignment is within the limits.
        """
        mass = flexible @ self._membership
        is_available = masks @ self._membership > 0
        packed = np.packbits(is_available, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first_rows, patterns = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.column_stack([np.bincount(patterns, column) for column in mass.T])
        fixed_counts = fixed.sum(axis=0) @ self._membership
        solve = partial(self._find_changes, totals, is_available[first_rows], fixed_counts)
        if (changes := solve(self.constraints.bounds)) is None:
            raise ValueError(self._describe_conflict(solve, len(masks), fixed_cause))
        # Rows with the same available pools give in proportion to their mass, and receive alike.
        removed = (
            _divide_or_zero((-changes).clip(0), totals).clip(0, 1)[patterns][:, self._pools]
            * flexible
        )
        gains = changes.clip(0)
        added = _divide_or_zero(gains, gains.sum(axis=1, keepdims=True))[patterns][:, self._pools]
        added *= removed.sum(axis=1, keepdims=True)
        preferences = flexible + masks * np.finfo(float).tiny
        pool_totals = (preferences @ self._membership)[:, self._pools]
        return flexible - removed + added * _divide_or_zero(preferences, pool_totals)

    def draw_arms(self, probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw each row's arm with the fitted `probabilities`, shape (n_rows, n_arms)."""
        # Only the solver's tolerance can exceed a limit, about once in a million draws.
        for _ in range(_MAX_DRAW_COUNT):
            pools = round_dependently(probabilities @ self._membership, rng)
            arms = sample_rows(probabilities * (self._pools == pools[:, None]), rng)
            if self.is_satisfied(np.bincount(arms, minlength=len(self._pools))):
                return arms
        raise FloatingPointError("no draw was within --capacity and --budget")

    def _find_changes(
        self, totals: np.ndarray, is_available: np.ndarray, fixed: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray | None:
        """Call `_solve_changes`, at first on the commonest sets only: after pricing, few change."""
        order = np.argsort(-totals.sum(axis=1), kind="stable")
        changes = np.zeros(totals.shape)
        for size in _PROGRAM_SIZES:
            free, frozen = np.split(order, [size // totals.shape[1]])
            counts = fixed + totals[frozen].sum(axis=0)
            solution = self._solve_changes(totals[free], is_available[free], counts, bounds)
            if solution is not None:
                changes[free] = solution
                return changes
            if not len(frozen):
                break
        return None

    def _solve_changes(
        self, totals: np.ndarray, is_available: np.ndarray, fixed: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray | None:
        """Return the least change to `totals` for which integer counts within `bounds` exist.

        `totals`, `is_available` and the result have a row for each set of available pools, and a
        column for each pool. The result is None if there is no solution.
        """
        from scipy import sparse
        from scipy.optimize import Bounds, LinearConstraint, milp

        pattern_count, pool_count = totals.shape
        # The variables are the increases, the decreases, and each pool's highest count.
        by_pattern = sparse.kron(sparse.eye(pattern_count), np.ones((1, pool_count)))
        by_pool = sparse.kron(np.ones((1, pattern_count)), sparse.eye(pool_count))
        norms = self._usage.max(axis=1)
        matrix = sparse.bmat(
            [
                [by_pattern, -by_pattern, None],
                [by_pool, -by_pool, -sparse.eye(pool_count)],
                [None, None, sparse.coo_matrix(self._usage / norms[:, None])],
            ]
        )
        sizes = [totals.size, totals.size, pool_count]
        maxima = [np.where(is_available, np.inf, 0), totals, np.full(pool_count, np.inf)]
        lower = np.repeat([0, -np.inf], [pattern_count, pool_count + len(bounds)])
        is_budget = np.arange(len(bounds)) >= len(self._rules.capacities)
        for margin in (0, _SOLVER_TOLERANCE * is_budget):
            upper = [np.zeros(pattern_count), -fixed - totals.sum(axis=0), bounds / norms - margin]
            result = milp(
                np.repeat([0, 1, 0], sizes),
                integrality=np.repeat([0, 0, 1], sizes),
                bounds=Bounds(0, np.concatenate(maxima, axis=None)),
                constraints=LinearConstraint(matrix, lower, np.concatenate(upper)),
                options={"mip_rel_gap": 0.1},
            )
            if result.x is None:
                break
            if np.all(self._usage @ result.x[-pool_count:].round() <= bounds):
                increases, decreases = result.x[:-pool_count].reshape(2, *totals.shape)
                return (increases - decreases) * is_available
        return None

    def _describe_conflict(
        self, solve: Callable[[np.ndarray], Any], row_count: int, fixed_cause: str
    ) -> str:
        """Name a minimal set of limits that cannot be met together."""
        bounds = self.constraints.bounds.copy()
        for index, bound in enumerate(self.constraints.bounds):
            bounds[index] = math.inf
            if solve(bounds) is not None:
                bounds[index] = bound
        is_needed = np.isfinite(bounds)
        capacities = zip(self._rules.capacities.items(), is_needed, strict=False)
        conflict = Rules(
            capacities=dict(item for item, is_kept in capacities if is_kept),
            budget=self._rules.budget if is_needed[-1] else None,
        )
        message = f"{describe_rules(conflict, self._schema)} cannot be met"
        if fixed_cause:
            return f"{message} for {row_count:,} rows with {fixed_cause}, which also assigns arms"
        return f"{message}: each of the {row_count:,} rows needs one of its available arms"


def _divide_or_zero(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Return the quotients, with 0 where a denominator is 0."""
    return numerators / np.where(denominators > 0, denominators, np.inf)
