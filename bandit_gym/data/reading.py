"""The pipeline from a table of logged decisions to a dataset and its schema."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core import ActionMasks, OfflineDataset
from .catalogs import build_catalog
from .checks.clusters import infer_clusters, parse_clusters
from .checks.findings import Finding, check_dataset
from .design import SamplingDesign
from .encoding.encoder import fit_encoder
from .groups import parse_groups
from .io.loading import Source, open_table
from .io.table import Table
from .items import read_items
from .labels import encode_labels, parse_actions, validate_discrete_actions
from .log import BaselineColumn, Log
from .log_columns import parse_propensities, select_complete_rows
from .masks import list_unknown_arms, parse_action_masks
from .parsing.times import parse_time_ranks
from .parsing.values import Label, casefold_text, format_names, to_list, validate_labels
from .positions import find_rankings
from .schema import LogSchema
from .type_inference import get_rejection_reason, infer_column_types

# A table with the first of these columns was written by `decide`, and the others are defaults.
ID_COLUMN = "decision_id"
PROPENSITY_COLUMN = "propensity"
MASK_COLUMN = "available_arms"
TIME_COLUMN = "decision_time"
POSITION_COLUMN = "position"
RANKING_COLUMN = "ranking_id"


def read_log(
    source: Source,
    action: str | None = None,
    reward: str | None = None,
    context: Iterable[str] | None = None,
    propensity: str | None = None,
    arms: Iterable[Label] | None = None,
    *,
    cost: str | None = None,
    categorical: Iterable[str] | None = None,
    drop_incomplete: bool = False,
    mask: str | None = None,
    cluster: str | None = None,
    time: str | None = None,
    group: str | None = None,
    baseline: str | None = None,
    arm_features: Any = None,
    position: str | None = None,
) -> Log:
    """Read a table with one logged decision per row.

    In a table that `decide` wrote, `propensity`, `mask`, `time` and `position` default to its
    columns. A Vowpal Wabbit log needs no other argument.

    Args:
        source: A file path, a pandas or polars frame, a list of mappings, the result of
            `read_table`, or a mapping of `path` and keyword arguments of `read_table`.
        action: The column of logged actions.
        reward: The column of observed rewards: numbers, true/false or yes/no.
        context: The columns that were known before each decision. Only these are used, because
            a column recorded afterwards would leak the reward. Without any, the problem has no
            context. A column of embeddings gives one feature for each element.
        propensity: The column with the logging policy's probability of the logged action.
        arms: Labels to put first, including any that the log lacks. The log's other labels follow
            in sorted order, or in the order of `arm_features`.
        cost: A column to minimize, in place of `reward`. Rewards are its negative, and reports
            show costs.
        categorical: Context and item columns to treat as categorical, such as numeric codes.
        drop_incomplete: Whether to drop rows without an action or a reward. Otherwise they raise
            ValueError.
        mask: The column of available arms: their labels joined by `|` or in a list, or `*`.
        cluster: The column of the unit that was randomized, or that has several rows. By default,
            a column on which the arm is constant, or a repeating identifier, if there is one.
        time: The column of the time of each decision: numbers, dates or timestamps.
        group: The column of subgroups that `evaluate` reports on. It need not be in `context`.
        baseline: The column of the current policy's arm, which `evaluate` measures lift against.
        arm_features: An item table, in any form of `source`, with one row for each arm. Its labels
            are in the column named as `action`, or else in its first. The others are features.
        position: The column of the slot in which each arm was shown, counted from 0 or from 1.

    Returns:
        The encoded dataset and its schema.

    Raises:
        ValueError: If a value is invalid, or if the actions contradict the propensities.
    """
    context_names = to_list("context", context)
    categorical = to_list("categorical", categorical)
    arms = validate_labels("arms", arms)

    # 1. Bytes to a table of raw values.
    optional = _omit_none(cluster, time, group)
    names = _omit_none(action, reward, cost, propensity, mask, position)
    full_table = open_table(source, names + context_names + optional + _omit_none(baseline), arms)
    if defaults := full_table.log_defaults:
        action = action or defaults["action"]
        cost = cost or (None if reward else defaults["cost"])
        propensity = propensity or defaults["propensity"]
        mask = mask or defaults["mask"]
        time = time or defaults["time"]
        arm_features = defaults["arm_features"] if arm_features is None else arm_features
        if context is None:
            columns = map(full_table.get_column, defaults["context"])
            context = context_names = [c.name for c in columns if not get_rejection_reason(c)]
        categorical += [name for name in context_names if name in defaults["categorical"]]
    outcome = cost if reward is None else reward
    if outcome is None or not (reward is None or cost is None):
        raise ValueError(f"pass exactly one of reward= and cost=, got {reward=} and {cost=}")
    if action is None:
        raise ValueError("pass action=, the column of logged actions")
    required = [action, outcome, *_omit_none(propensity, mask, position), *context_names]
    used_names = [full_table.resolve_name(name) for name in required]
    if duplicates := [name for name in used_names if used_names.count(name) > 1]:
        raise ValueError(
            f"column {duplicates[0]!r} is named twice among action, reward, propensity, mask, "
            f"position and context"
        )
    if {*map(full_table.resolve_name, optional)} & {*used_names[:2]}:
        raise ValueError("cluster, time and group must differ from the action and reward columns")
    items = None
    item_categorical = []
    if arm_features is not None:
        items = read_items(arm_features, [used_names[0]], arms).move_to_front(arms)
        arms = items.labels
        item_categorical = list(filter(items.table.match_columns, categorical))
        item_only = {*map(casefold_text, item_categorical)} - {*map(casefold_text, context_names)}
        categorical = [name for name in categorical if casefold_text(name) not in item_only]
    categorical = list(map(full_table.resolve_name, categorical))
    if unknown := set(categorical) - set(map(full_table.resolve_name, context_names)):
        raise ValueError(f"categorical must be a subset of context, which lacks {sorted(unknown)}")
    table, action_column, outcome_column = select_complete_rows(
        full_table, action, outcome, arms, drop_incomplete
    )

    # 2. Raw values to typed columns.
    propensity = _resolve_default(table, propensity, PROPENSITY_COLUMN, used_names)
    mask = _resolve_default(table, mask, MASK_COLUMN, used_names)
    time = _resolve_default(table, time, TIME_COLUMN, used_names)
    has_rankings = table.match_columns(RANKING_COLUMN) and table.match_columns(ID_COLUMN)
    if has_rankings and position is None:
        if not table.match_columns(POSITION_COLUMN):
            raise ValueError(f"{table.source_name} holds rankings: pass position= (--position)")
        position = POSITION_COLUMN
    if items is None:
        validate_discrete_actions(action_column, arms)
        labels, actions = encode_labels(action_column, "arms", arms)
    else:
        labels, actions = items.labels, items.find_rows(action_column)
    masks = None
    if mask is not None:
        labels, masks = _parse_masks(table, mask, labels, actions, items is not None)
    clusters = None if cluster is None else parse_clusters(table.get_column(cluster))
    times = None if time is None else parse_time_ranks(table.get_column(time))
    groups = None if group is None else parse_groups(table.get_column(group))
    baseline_column = None
    if baseline is not None:
        column = table.get_column(baseline)
        baseline_column = BaselineColumn(column.name, parse_actions(column, labels))
    outcomes = outcome_column.parse_numbers()
    propensities = None if propensity is None else parse_propensities(table.get_column(propensity))
    typed_columns = infer_column_types(
        table.expand_columns(context_names, categorical), categorical
    )
    catalog = build_catalog(table, position, items, item_categorical)

    # 3. Typed columns to context vectors.
    encoder, contexts = fit_encoder(typed_columns, len(table))
    if not context_names:
        contexts = np.broadcast_to(contexts[0], contexts.shape)

    # 4. Dataset and schema.
    used_names += map(
        table.resolve_name, _omit_none(propensity, mask, time, position, baseline, *optional)
    )
    all_names = table.index_names + table.column_names
    unused = [name for name in all_names if name not in used_names]
    if context is None and unused:
        warnings.warn(
            f"the log is read without context. List in context= those of {format_names(unused)} "
            f"that are known before each decision, or pass context=[]",
            stacklevel=2,
        )
    is_cost = cost is not None
    rewards = 0 - outcomes if is_cost else outcomes
    dataset = OfflineDataset(
        contexts, actions, rewards, propensities, None, masks, catalog.positions, catalog.features
    )
    schema = LogSchema(
        arms=labels,
        encoder=encoder,
        action=used_names[0],
        outcome=used_names[1],
        is_cost=is_cost,
        catalog=catalog.schema,
    )
    unused += full_table.list_unnamed_columns() + catalog.unused_columns

    # 5. Checks.
    design = SamplingDesign(clusters, times)
    findings: list[Finding] = []
    if cluster is None:
        excluded = {
            *map(table.resolve_name, _omit_none(action, outcome, propensity, mask, position))
        }
        excluded |= {RANKING_COLUMN} if has_rankings else set()
        names = [name for name in all_names if name not in excluded and all_names.count(name) == 1]
        clusters, findings = infer_clusters(map(table.get_column, names), actions)
        if clusters is None and has_rankings:
            clusters = table.get_column(RANKING_COLUMN).codes
        clusters = find_rankings(dataset) if clusters is None else clusters
        design = SamplingDesign(clusters, times, has_inferred_clusters=clusters is not None)
    findings += check_dataset(dataset, design, list(map(repr, labels)), encoder.feature_columns)
    findings += [Finding(message, "note") for message in encoder.describe_rare_categories(contexts)]
    dropped_count = len(full_table) - len(table)
    metadata = table.skipped, design, tuple(findings), groups, baseline_column
    return Log(dataset, schema, unused, dropped_count, *metadata)


def _omit_none(*names: str | None) -> list[str]:
    return [name for name in names if name is not None]


def _resolve_default(
    table: Table, name: str | None, default: str, used_names: list[str]
) -> str | None:
    """Return `name`, or else `default` if `decide` wrote that column for every row of `table`."""
    if name is not None or not (table.match_columns(ID_COLUMN) and table.match_columns(default)):
        return name
    column = table.get_column(default)
    return None if column.name in used_names or column.find_missing().any() else default


def _parse_masks(
    table: Table, name: str, arms: list[Label], actions: np.ndarray, has_items: bool
) -> tuple[list[Label], ActionMasks]:
    """Return the arms, with any that `decide` offered but never chose, and the column's masks."""
    column = table.get_column(name)
    hint = "; list an arm that the log lacks in arms"
    if has_items:
        hint = "; an item needs a row in the item table"
    elif table.match_columns(ID_COLUMN) and column.name in table.match_columns(MASK_COLUMN):
        arms = [*arms, *list_unknown_arms(column, arms)]
    masks = parse_action_masks(column, arms, hint)
    column.raise_for_invalid_rows(~masks.is_available(actions), "lacks that row's logged action")
    return arms, masks
