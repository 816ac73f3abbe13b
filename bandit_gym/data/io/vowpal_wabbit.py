"""Parsing Vowpal Wabbit's logs with action-dependent features: `--cb_adf` text and dsjson."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

_NUMBER = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_LABEL = rb"\d+:%b:(?:0?\.\d+|1(?:\.0*)?|[\d.]+[eE]-\d+)(?: +[^|\s]+)? *\|" % _NUMBER
_TEXT_START = re.compile(rb"\s*(?:shared *\||(?:'\S+ +)?[^|\s,;]*\|\S* |%b)" % _LABEL)
_LABELED_LINE = re.compile(rb"(?m)^ *%b" % _LABEL)
_JSON_START = re.compile(rb'\s*\{.*"_multi"\s*:')
_OTHER_EXAMPLE = re.compile(
    rb"\s*(shared ?\||(\d+:-?[\d.]+(:[\d.e-]+)?( +'?\w+)? *|-?[\d.]+ )\|\w* [^|\s]+:)"
)
_HEAD_BYTES = 2**20

# Each feature's value, by `namespace^name`. The text feature `name=value` has the value 1.
Features = tuple[tuple[str, float], ...]


class Action(NamedTuple):
    """A candidate's tag, or "" if it has none, and its features in sorted order."""

    tag: str
    features: Features


class Example(NamedTuple):
    """One decision. `chosen` indexes `actions`; without a label, it and the next two are None."""

    line_number: int
    shared: Features
    actions: list[Action]
    chosen: int | None = None
    cost: Any = None
    probability: Any = None
    time: Any = None


def parse_examples(file_name: str, data: bytes) -> Iterator[Example] | None:
    """Return the examples in UTF-8 `data`, or None if it is not such a log."""
    head = data[:_HEAD_BYTES]
    if head.lstrip().startswith(b"{"):
        is_dsjson = b'"_label' in head or b'"_outcomes"' in head
        has_actions = any(map(_JSON_START.match, head.splitlines()[:100]))
        return _parse_dsjson(file_name, data) if is_dsjson and has_actions else None
    if _TEXT_START.match(head) and _LABELED_LINE.search(head):
        return _parse_text(file_name, data)
    if _OTHER_EXAMPLE.match(head):
        raise ValueError(
            f"{file_name} is a Vowpal Wabbit log without action:cost:probability labels"
        )
    return None


def _parse_text(file_name: str, data: bytes) -> Iterator[Example]:
    parse_action = cache(lambda tag, text: Action(tag, _parse_namespaces(text)))
    lines = enumerate(map(bytes.decode, data.splitlines()), 1)
    for is_blank, block in groupby(lines, lambda line: not line[1].strip()):
        if is_blank:
            continue
        example = None
        for line_number, line in block:
            example = example or Example(line_number, (), [])
            prefix, separator, text = line.partition("|")
            words = prefix.split()
            try:
                if not separator:
                    raise ValueError("it has no |")
                if words[:1] == ["shared"]:
                    if line_number != example.line_number:
                        raise ValueError("a blank line must precede `shared`")
                    example = example._replace(shared=_parse_namespaces(text))
                    continue
                if words and ":" in words[0]:
                    if example.chosen is not None:
                        raise ValueError(
                            "its example has a label already. Blank lines must separate examples"
                        )
                    if len(fields := words.pop(0).split(":")) != 3:
                        raise ValueError("a label must be action:cost:probability")
                    label = len(example.actions), float(fields[1]), float(fields[2])
                    example = Example(*example[:3], *label)
                has_tag = words and (words[-1].startswith("'") or not prefix[-1].isspace())
                example.actions.append(parse_action(words[-1].lstrip("'") if has_tag else "", text))
            except ValueError as error:
                raise ValueError(
                    f"{file_name}, line {line_number} is not in Vowpal Wabbit's --cb_adf format: "
                    f"{error}"
                ) from None
        assert example is not None
        yield example


def _parse_namespaces(text: str) -> Features:
    """Parse a line from after its first `|`. Repeated features add up, as in Vowpal Wabbit."""
    features: dict[str, float] = {}
    for section in text.split("|"):
        words = section.split()
        namespace, _, scale = (words.pop(0) if section[:1].strip() else "").partition(":")
        anonymous_count = 0
        for word in words:
            name, _, value = word.partition(":")
            if not name:
                name = str(anonymous_count)
                anonymous_count += 1
            key = f"{namespace}^{name}"
            features[key] = features.get(key, 0) + float(value or 1) * float(scale or 1)
    return tuple(sorted(features.items()))


def _parse_dsjson(file_name: str, data: bytes) -> Iterator[Example]:
    for line_number, line in enumerate(data.splitlines(), 1):
        try:
            event = json.loads(line) if line.strip() else {}
            if "_outcomes" in event or "_slots" in event.get("c", ()):
                raise ValueError("it has slots (--ccb_explore_adf or --slates)")
            # Other lines are checkpoints, late rewards, and events that were never activated.
            if "c" in event and not event.get("_skipLearn"):
                yield _parse_event(line_number, event)
            elif "_multi" in event:
                raise ValueError('its features are not under "c"')
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{file_name}, line {line_number} is not a dsjson event of --cb_adf: {cause}"
            ) from None


def _parse_event(line_number: int, event: dict[str, Any]) -> Example:
    actions = [
        Action(str(action.get("_tag", "")), tuple(sorted(_flatten_object(action))))
        for action in event["c"]["_multi"]
    ]
    example = Example(line_number, tuple(_flatten_object(event["c"])), actions)
    if "_label_cost" not in event:
        return example._replace(time=event.get("Timestamp"))
    chosen = event["_labelIndex"] if "_labelIndex" in event else event["_label_Action"] - 1
    if not (isinstance(chosen, int) and 0 <= chosen < len(actions)):
        raise ValueError(f"its label has the index {chosen!r}, but it has {len(actions)} actions")
    label = chosen, event["_label_cost"], event["_label_probability"]
    return Example(*example[:3], *label, event.get("Timestamp"))


def _flatten_object(values: dict[str, Any], namespace: str = "") -> Iterator[tuple[str, float]]:
    """Yield the features of a JSON object. A nested object or array is a namespace."""
    for name, value in values.items():
        if name == "_text":
            yield from ((f"{namespace}^{word}", 1.0) for word in value.split())
        elif name.startswith("_") or value is None:
            continue
        elif isinstance(value, dict):
            yield from _flatten_object(value, name)
        elif isinstance(value, list):
            for index, element in enumerate(value):
                is_object = isinstance(element, dict)
                yield from _flatten_object(element if is_object else {str(index): element}, name)
        elif isinstance(value, str):
            yield f"{namespace}^{name}={value}", 1.0
        else:
            yield f"{namespace}^{name}", float(value)
