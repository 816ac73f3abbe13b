"""A classification table as a contextual bandit."""

import warnings
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from ..core import validate_number, validate_positive
from ..data.encoding.encoder import fit_encoder
from ..data.io.loading import Snapshot, Source
from ..data.io.table import Table
from ..data.labels import encode_labels
from ..data.parsing.columns import Column
from ..data.parsing.values import Label, format_names, parse_value, to_list, validate_labels
from ..data.type_inference import get_rejection_reason, infer_column_types
from .log_bias import LogBias
from .reward_table import RewardTable
from .table_env import TABLE_CACHE_SIZE, LabeledExamples, RowPool, TableEnv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CLASSES = 1000


class Classification(TableEnv):
    """Predict each row's class from bandit feedback, with shifted offline data.

    Args:
        data: A path, a DataFrame or the result of `read_table`. By default, scikit-learn's digits.
        label: The class column of `data`.
        features: The columns to observe. By default, all usable columns.
        categorical: The columns to encode as categories, regardless of their values.
        classes: The classes to order first. For two variants such as `a` and `A`, list one to merge
            them, or both to keep them distinct.
        payoffs: `{arm: {class: a reward, or a list of equally likely rewards}}`. By default there
            is one arm per class, with a reward of 1 if it is correct and 0 otherwise.
        domain: The column of `data` that holds each row's domain. It is not a feature.
        offline_domain: The value of `domain` in the offline rows, or a list of values.
        online_domain: The value of `domain` in the online rows, or a list of values.
        instance_seed: The seed of the offline/online split and of the offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        log_pool_share: The fraction of rows in the offline pool, independent of `n_offline`. With
            `domain`, it applies to the domains that are both offline and online.
        context_shift: The fraction of the offline pool that is removed, along a random direction in
            the plane of the first two principal components. By default 0.5, or 0 with `domain`.
        logged_arm: The arm that the logging policy favors.
        logged_arm_share: The probability of that arm; the other arms are equally likely. By default
            the logging policy is uniform.
        corrupted_share: The probability that a logged reward is computed from a corrupted label.
        corruption: "random" samples that label uniformly from all classes. "swap" maps each class
            to a fixed other class.
        render_mode: None or "rgb_array".
        **log_bias: The keywords of `LogBias`, such as `confounding` or `offline_scale`.
    """

    def __init__(
        self,
        *,
        data: Source | None = None,
        label: str | int | None = None,
        features: Any = None,
        categorical: Any = None,
        classes: Any = None,
        payoffs: Any = None,
        domain: str | int | None = None,
        offline_domain: Any = None,
        online_domain: Any = None,
        instance_seed: int = 0,
        horizon: int = 1000,
        n_offline: int = 300,
        log_pool_share: float = 0.4,
        context_shift: float | None = None,
        logged_arm: int = 0,
        logged_arm_share: float | None = None,
        corrupted_share: float = 0.0,
        corruption: str = "random",
        render_mode: str | None = None,
        **log_bias: Any,
    ) -> None:
        if (data is None) != (label is None):
            raise ValueError("data and label must be passed together: a table and its class column")
        if len({value is None for value in (domain, offline_domain, online_domain)}) > 1:
            raise ValueError("domain, offline_domain and online_domain must be passed together")
        examples, domains = _encode_examples(
            _load_digits() if data is None else Snapshot.from_source(data),
            "target" if label is None else str(label),
            None if domain is None else str(domain),
            None if features is None else tuple(map(str, to_list("features", features))),
            tuple(map(str, to_list("categorical", categorical))),
            *validate_labels("classes", classes),
        )
        if features is None and examples.unused_columns:
            warnings.warn(
                f"Classification-v0 leaves out {_format_reasons(examples.unused_columns)}. To "
                f"select the columns explicitly, list them in features",
                stacklevel=2,
            )
        super().__init__(
            examples,
            RewardTable.from_payoffs(payoffs, examples.classes),
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=n_offline,
            render_mode=render_mode,
        )
        fraction = validate_positive("log_pool_share", log_pool_share, 1)
        is_offline = is_online = np.ones(len(examples.labels), bool)
        if domains is not None:
            self.unused_columns[domains.name] = "is the domain"
            is_offline = _select_domain_rows("offline_domain", offline_domain, domains)
            is_online = _select_domain_rows("online_domain", online_domain, domains)
        offline_rows = np.flatnonzero(is_offline & ~is_online)
        online_rows = np.flatnonzero(is_online & ~is_offline)
        if len(shared_rows := np.flatnonzero(is_offline & is_online)):
            offline_part, online_part = self.split_rows(shared_rows, fraction, "the table")
            offline_rows = np.append(offline_rows, offline_part)
            online_rows = np.append(online_rows, online_part)
        if context_shift is None:
            context_shift = 0.5 if domains is None else 0.0
        offline_rows = self._shift_contexts(offline_rows, context_shift)
        self.online_pool = RowPool([online_rows], [len(online_rows)])
        pool = RowPool([offline_rows], [len(offline_rows)])
        self.initialize_dataset(
            pool, logged_arm, logged_arm_share, corrupted_share, corruption, LogBias(**log_bias)
        )

    def plot(self, axes: "Axes") -> None:
        from .rendering.table_plots import plot_principal_components

        plot_principal_components(axes, self, _fit_pca(self.examples)[0])

    def _shift_contexts(self, rows: np.ndarray, context_shift: float) -> np.ndarray:
        """Return `rows` without the fraction `context_shift` lowest on a random PCA direction."""
        shift = validate_number("context_shift", context_shift, 0, 1)
        angle = 2 * np.pi * self.instance_stream("context shift").random()
        x, y = _fit_pca(self.examples)[1][rows].T
        projections = x * np.cos(angle) + y * np.sin(angle)
        return rows[projections >= np.quantile(projections, shift, method="lower")]


def _select_domain_rows(keyword: str, values: Any, domains: Column) -> np.ndarray:
    """Return a mask of shape (n_rows,) that selects the rows whose domain is one of `values`."""
    selected = set(map(parse_value, to_list(keyword, values)))
    if not selected or not selected <= set(domains.parsed_values):
        raise ValueError(
            f"{keyword} must be one or more of the values of column {domains.name!r}, which are "
            f"{format_names(domains.unique_values)}; got {values!r}"
        )
    return domains.broadcast_to_rows(value in selected for value in domains.parsed_values)


@cache
def _load_digits() -> Snapshot:
    return Snapshot.from_source(load_digits(as_frame=True).frame)


@lru_cache(TABLE_CACHE_SIZE, typed=True)
def _encode_examples(
    source: Snapshot,
    label: str,
    domain: str | None,
    features: tuple[str, ...] | None,
    categorical: tuple[str, ...],
    *class_order: Label,
) -> tuple[LabeledExamples, Column | None]:
    """Return the encoded `source` and its domain column, for `Classification`'s arguments."""
    domain_names = [] if domain is None else [domain]
    table = source.parse_table([label, *domain_names, *(features or ())], labels=class_order)
    domains = None if domain is None else table.get_column(domain)
    label_column = table.get_column(label)
    label_column.raise_for_invalid_rows(
        label_column.find_missing(labels=class_order),
        "is a missing label; fill in or delete such rows or, if it is a class, list it in classes",
    )
    classes, labels = encode_labels(label_column, "classes", class_order)
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"{label!r} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}")

    categorical_names = {table.resolve_name(name) for name in categorical}
    reserved_names = [label_column.name, *map(table.resolve_name, domain_names)]
    names = [name for name in table.index_names + table.column_names if name not in reserved_names]
    if features is None:
        candidates = [name for name in names if name not in categorical_names]
        unused = {name: text for name in candidates if (text := _get_exclusion_reason(table, name))}
        used = [name for name in names if name not in unused]
    else:
        used = [table.resolve_name(name) for name in features]
        unused = {name: "is not in features" for name in names if name not in used}
    if label_column.name in used:
        raise ValueError(f"the label {label!r} cannot also be one of the features")
    if domains is not None and domains.name in [label_column.name, *used]:
        raise ValueError(f"the domain {domain!r} cannot also be the label or one of the features")
    unused |= dict.fromkeys(table.list_unnamed_columns(), "has no name")
    if not used:
        reasons = _format_reasons(unused) or "none"
        raise ValueError(f"{table.source_name} has no usable column beside {label!r}: {reasons}")
    columns = infer_column_types(map(table.get_column, used), categorical_names)
    encoder, contexts = fit_encoder(columns, len(table))
    return LabeledExamples(encoder, contexts, tuple(classes), labels, unused), domains


def _get_exclusion_reason(table: Table, name: str) -> str | None:
    """Return the reason why column `name` cannot be a feature, or None if it can.

    An index, an identifier or a date leaks the label if the table is sorted by class.
    """
    if name in table.index_names:
        return "is the index"
    return get_rejection_reason(table.get_column(name), is_requested=False)


def _format_reasons(unused: dict[str, str]) -> str:
    return "; ".join(f"column {name!r}, which {reason}" for name, reason in unused.items())


@lru_cache(TABLE_CACHE_SIZE)
def _fit_pca(examples: LabeledExamples) -> tuple[PCA, np.ndarray]:
    """Return a two-component PCA, and the projected contexts, of shape (n_rows, 2)."""
    pca = PCA(2, svd_solver="covariance_eigh")
    with np.errstate(invalid="ignore"):  # Constant rows give an explained variance of 0/0.
        return pca, pca.fit_transform(examples.contexts.astype(np.float64))
