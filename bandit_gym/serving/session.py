"""The serving loop on an agent file, which the commands and Python programs share."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from ..core import FloorState, validate_array_size, validate_integer, validate_number
from ..data.io.loading import Snapshot, open_table
from ..data.parsing import values
from ..data.reading import ID_COLUMN, MASK_COLUMN
from ..data.schema import LogSchema
from . import candidates, columns, decisions, learning, rankings
from .explanations import list_explanation_names
from .export import OutputPath, build_feedback_log, build_store_log, open_output
from .feedback import FeedbackOptions, match_feedback
from .files import lock_agent
from .history import Transaction, open_transaction
from .ids import round_holdout
from .items import update_catalog
from .learning import LearningResult
from .lift import Lift
from .monitoring import GroupSummary, estimate_total_lift, summarize_groups
from .report import describe_learning_warnings, describe_rule_warnings
from .rules import RuleOptions, Rules, describe_rules, merge_rules
from .worker import RequestOptions, RequestWorker


class AgentStatus(NamedTuple):
    """A copy of the agent as it is now, its schema, its lift so far, and its rules."""

    agent: Any
    schema: LogSchema
    lift: Lift
    rules: Rules
    groups: list[GroupSummary]
    floor: dict[str, FloorState]


class ServingSession:
    """Decides and learns on an agent file, as the `decide`, `learn` and `arms` commands do.

    Any number of threads, processes and commands may use one file at once. A call that fails
    changes nothing. Error messages name options as the commands do: `--fair-sample` is
    `fair_sample=True`.

    Args:
        path: A file from `bandit-gym fit`, or from `agent.save(path, log.schema)`.
        notify: Receives each message that needs attention. By default it is a Python warning.
        **own_code: The user code that the agent needs, as for `agents.load`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        notify: Callable[[str], None] | None = None,
        **own_code: Any,
    ) -> None:
        self.path = Path(path).expanduser().resolve(strict=True)
        self._notify = notify or warnings.warn
        self._own_code = own_code
        self._workers: dict[int, RequestWorker] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_workers": {}}

    def choose_arms(
        self,
        table: Any,
        *,
        holdout: float = 0.0,
        arms: Any = None,
        exclude: Any = None,
        mask: str | None = None,
        top_k: int | None = None,
        action: str | None = None,
        reward: str | None = None,
        propensity: str | None = None,
        explain: bool = False,
        out: OutputPath = None,
        **rules: Unpack[RuleOptions],
    ) -> pd.DataFrame:
        """Choose an arm for each row, and return the table that `decide` writes.

        Args:
            table: A DataFrame, a list of mappings, a path or the result of `read_table`.
            holdout: Each row's probability of the baseline, or else of a random arm. Lift needs it.
            arms: The only arms to select from.
            exclude: Arms not to select.
            mask: The column of each row's available arms, written as `A|B`, or `*` for all.
            top_k: The number of arms to rank. The result then has one row for each slot.
            action: The name of the new column of arms, by default as in the log.
            reward: The name of the new, empty column of rewards or costs.
            propensity: The name of the new column of propensities.
            explain: Whether to add the expected reward, its interval, the runner-up and the reason.
            out: A new file to write the result to as well.
            **rules: As for `update_rules`. They apply to this call and to later ones.
        """
        holdout = round_holdout(holdout)
        with open_output(out) as write_output, self._open_transaction() as transaction:
            stored = transaction.stored
            messages = _update_rules(transaction, rules)
            required = stored.schema.encoder.columns + [mask] * (mask is not None)
            rows = open_table(_convert_records(table), required)
            if rows.skipped:
                self._notify(f"Skipped: {'; '.join(rows.skipped)}")
            available = candidates.select_available_arms(stored, *_list_arms(arms, exclude))
            column = None if mask is None else rows.get_column(mask)
            masks = candidates.build_action_masks(stored, available, column, len(rows), explain)
            top_k = rankings.validate_top_k(stored, top_k, masks, column, explain)
            if mask is not None and values.casefold_text(mask) == MASK_COLUMN:
                rows = rows.replace_frame(
                    rows.frame.drop(columns=rows.get_column(mask).series.name)
                )
            role_names = columns.resolve_column_names(stored.schema, action, reward)
            names = decisions.list_column_names(role_names[0], role_names[1], propensity)
            other_names = list_explanation_names(stored.schema) * explain
            other_names += rankings.list_ranking_names(stored.schema) if top_k else []
            decisions.validate_new_columns(rows, names + other_names)
            batch, explanations = decisions.decide_batch(
                transaction, rows, masks, holdout, explain, top_k, self._notify
            )
            if top_k is not None:
                rows = rows.replace_frame(rows.frame.iloc[np.arange(len(rows)).repeat(top_k)])
            added = decisions.format_decisions(stored, batch, names).join(explanations)
            write_output(rows, added, table)
            # The output appears after the commit, so every id that is issued is in the store.
            transaction.commit()
        for message in messages:
            self._notify(message)
        frame = rows.frame.reset_index(drop=True) if rows.row_term == "line" else rows.frame
        result = pd.concat([frame, added.set_axis(frame.index)], axis=1)
        result.attrs["action"] = names[0]
        result.attrs["rules"] = describe_rules(stored.rules, stored.schema)
        return result

    def choose_arm(
        self,
        context: Mapping[Any, Any],
        *,
        holdout: float = 0.0,
        arms: Any = None,
        exclude: Any = None,
        mask: str | None = None,
        top_k: int | None = None,
        explain: bool = False,
    ) -> Any:
        """Serve one request with an independent random draw. It never waits for learning.

        It keeps to the agent's baseline, floor and costs, and refuses if the agent has limits.

        Args:
            context: A value for each context column, and any that the rules name. None is missing.
            holdout: The probability of the baseline, or else of a uniformly random arm.
            arms: The only arms to select from.
            exclude: Arms not to select.
            mask: The key in `context` of the available arms, as a list or as `A|B`.
            top_k: The number of arms to rank.
            explain: As for `choose_arms`.

        Returns:
            `context` with the columns that `choose_arms` adds, such as `decision_id`. With
            `top_k`, a list of those, with one for each slot.
        """
        if not isinstance(context, Mapping | pd.Series):
            raise TypeError(f"context must be a mapping, got {type(context)}")
        # A forked process must not share its parent's random state, ids or lock.
        if (process_id := os.getpid()) not in self._workers:
            self._workers.setdefault(process_id, RequestWorker(self.path, self._own_code))
        worker = self._workers[process_id]
        options = RequestOptions(
            round_holdout(holdout), *_list_arms(arms, exclude), mask, top_k, explain
        )
        rows = worker.serve_request(dict(context), options)
        return rows[0] if top_k is None else rows

    def record_rewards(
        self,
        table: Any,
        *,
        action: str | None = None,
        reward: str | None = None,
        cost: str | None = None,
        missing_reward: float | None = None,
        fair_sample: bool = False,
        reward_range: tuple[float, float] | None = None,
        ignore_context: bool = False,
        allow_overrides: bool = False,
        remember: int = 0,
        out: OutputPath = None,
    ) -> LearningResult:
        """Learn each reward once, and apply corrections, as `learn` does.

        Args:
            table: As for `choose_arms`, with `decision_id` and the reward. Its arm and context
                columns, if it has them, are checked against the decisions.
            action: The column of arms, if it is not named as in the log.
            reward: The column of rewards, likewise.
            cost: The column of costs, if the log had costs.
            missing_reward: The reward or cost of each decision in the table's batches that has
                none yet, such as 0 if only buyers are reported.
            fair_sample: Whether to learn a partial batch even if it looks selected by outcome.
            reward_range: The lowest and highest valid reward or cost, from now on.
            ignore_context: Whether to skip the check of the table's context columns.
            allow_overrides: Whether to accept any number of arms that differ from those chosen.
            remember: Keep at least this many decisions from now on.
            out: A new file for a log of the table's learned rows.

        Returns:
            Counts, such as `learned_count` and `corrected_count`, `deferred` batches and `lift`.
        """
        validate_array_size("--remember", validate_integer("remember", remember) // 32)
        if missing_reward is not None:
            missing_reward = validate_number("missing_reward", missing_reward)
        with open_output(out) as write_output, self._open_transaction() as transaction:
            schema = transaction.stored.schema
            if (reward if schema.is_cost else cost) is not None:
                kind = "cost" if schema.is_cost else "reward"
                raise ValueError(f"{self.path.name} learns from {kind}s: name them with --{kind}")
            arm_name, outcome = columns.resolve_column_names(schema, action, reward or cost)
            rows = Snapshot.from_source(_convert_records(table)).parse_table(
                [ID_COLUMN, outcome] + [action] * (action is not None),
                key=lambda name: values.casefold_text(values.unescape_formula(name)),
                labels=schema.arms,
            )
            learning.update_settings(transaction, remember, reward_range)
            options = FeedbackOptions(
                arm_name, outcome, missing_reward, fair_sample, ignore_context, allow_overrides
            )
            feedback = match_feedback(transaction, rows, options)
            result = learning.apply_feedback(
                transaction, feedback, rows.get_column(outcome), options
            )
            if out is not None:
                write_output(*build_feedback_log(transaction, rows, feedback, options), table)
            transaction.commit()
        unseen = [str(transaction.unseen)] * bool(transaction.unseen)
        for message in [*describe_learning_warnings(result, self.path), *unseen]:
            self._notify(message)
        return result._replace(floor=transaction.stored.floor)

    def estimate_lift(self) -> Lift:
        """Return the lift against the holdout: `value`, and `low` and `high` at 95% confidence."""
        return self.get_status().lift

    def get_status(self) -> AgentStatus:
        """Return a copy of the current `agent`, and its `schema`, `lift`, `rules` and `groups`."""
        return self.update_arms()

    def update_rules(self, **rules: Unpack[RuleOptions]) -> AgentStatus:
        """Change the rules of all later decisions, and return the new status.

        Args:
            **rules: `baseline` is an arm, or a column of arms. `group` is a column. `max_loss` is
                the floor's allowed mean loss, and `reward_range` the lowest and highest reward.
                `arm_cost` and `capacity` map arms to numbers, and `budget` is a batch's highest
                total cost. A rule that is not given stays, `math.inf` removes a limit or the floor,
                and `reset_rules=True` first removes all rules.
        """
        return self.update_arms(**rules)

    def update_arms(
        self,
        *,
        add: Any = None,
        retire: Any = None,
        arm_features: Any = None,
        retire_missing: bool = False,
        **rules: Unpack[RuleOptions],
    ) -> AgentStatus:
        """Add and retire arms, change the rules, and return the new status.

        Args:
            add: The labels of new arms that need no features.
            retire: Arms never to select again.
            arm_features: An item table, as for `read_log`. Its new items are added.
            retire_missing: Whether to retire the arms that `arm_features` lacks.
            **rules: As for `update_rules`.
        """
        if retire_missing and arm_features is None:
            raise ValueError("--retire-missing needs --arm-features")
        with self._open_transaction() as transaction:
            stored = transaction.stored
            added = values.validate_labels("--add", _list_labels(add))
            messages = []
            if arm_features is not None:
                known_count = len(stored.schema.arms)
                messages = update_catalog(stored, arm_features, retire_missing)
                indices = stored.schema.arm_index.find_indices(added)
                added = [arm for arm, i in zip(added, indices, strict=True) if i < known_count]
            stored.update_arms(added, _list_labels(retire))
            transaction.is_modified = (
                bool(added or _list_labels(retire)) or arm_features is not None
            )
            messages += _update_rules(transaction, rules)
            baseline_arm = stored.rules.baseline_arm if transaction.is_modified else None
            if baseline_arm is not None and stored.agent.arm_registry.retired[baseline_arm]:
                raise ValueError(
                    f"the baseline {stored.schema.arms[baseline_arm]!r} cannot be a retired arm: "
                    f"also pass another --baseline, or --reset-rules"
                )
            lift, groups = estimate_total_lift(transaction), summarize_groups(transaction)
            transaction.commit()
        for message in messages * transaction.is_modified:
            self._notify(message)
        return AgentStatus(stored.agent, stored.schema, lift, stored.rules, groups, stored.floor)

    def list_batches(self) -> pd.DataFrame:
        """Return each stored batch's counts of learned, deferred and pending decisions."""
        with self._open_transaction() as transaction:
            return transaction.store.summarize_batches()

    def undo_batch(self, batch: int | str) -> int:
        """Unlearn the rewards of `batch`, a name from `list_batches`, and return their number."""
        with self._open_transaction() as transaction:
            count = learning.undo_batch(transaction, str(batch))
            transaction.commit()
        return count

    def export_log(self, out: OutputPath = None) -> pd.DataFrame:
        """Return the learned decisions as a log, and write it to the new, private file `out`."""
        with open_output(out, private=True) as write, self._open_transaction() as transaction:
            contexts, added = build_store_log(transaction)
            write(contexts, added, None)
        return pd.concat([contexts.frame, added], axis=1).infer_objects()

    def write_report(self, out: OutputPath = None) -> Path:
        """Write one self-contained HTML page on how the agent is doing, and return its path.

        Args:
            out: A new file, or an earlier report to replace. By default, `path` plus ".html".
        """
        from .html_report.page import write_page  # It imports scikit-learn and Matplotlib.

        path = Path(f"{self.path}.html" if out is None else out).expanduser()
        with self._open_transaction() as transaction:
            write_page(transaction, path)
        return path

    @contextmanager
    def _open_transaction(self) -> Iterator[Transaction]:
        with (
            lock_agent(self.path),
            open_transaction(self.path, self._own_code, self._notify) as transaction,
        ):
            yield transaction


def _update_rules(transaction: Transaction, options: RuleOptions) -> list[str]:
    """Apply `options` to the agent's rules, and return the warnings about the change."""
    stored = transaction.stored
    learning.update_settings(transaction, 0, options.get("reward_range"))
    previous = stored.rules
    stored.rules = merge_rules(previous, stored.schema, options)
    transaction.is_modified |= stored.rules != previous
    return list(describe_rule_warnings(stored, previous))


def _convert_records(table: Any) -> Any:
    """Return a list of mappings, or one decision, as a DataFrame; any other `table` as it is."""
    if isinstance(table, Mapping) and ID_COLUMN in table:
        table = [table] if isinstance(table[ID_COLUMN], str) else pd.DataFrame(table)
    return pd.DataFrame(table) if isinstance(table, list) else table


def _list_labels(labels: Any) -> list[Any]:
    return [labels] if np.isscalar(labels) else [] if labels is None else list(labels)


def _list_arms(included: Any, excluded: Any) -> tuple[list[Any] | None, list[Any]]:
    return None if included is None else _list_labels(included), _list_labels(excluded)
