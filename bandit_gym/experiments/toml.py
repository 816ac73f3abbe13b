"""Reading TOML files into validated models."""

import re
import reprlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError


def decode_none(value: Any) -> Any:
    """Return `value` with each nested string "None" replaced by None, which TOML lacks."""
    if isinstance(value, dict):
        return {key: decode_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode_none(item) for item in value]
    return None if value == "None" else value


KeywordArguments = Annotated[dict[str, Any], AfterValidator(decode_none)]


class TomlTable(BaseModel):
    """A table whose keys are its field names, and which rejects unknown keys."""

    model_config = ConfigDict(extra="forbid")


TableT = TypeVar("TableT", bound=TomlTable)


def read_toml(path: Path, model: type[TableT]) -> TableT:
    """Return the file at `path` as a `model`, or raise a one-line ValueError."""
    try:
        text = path.read_text("utf-8-sig")
        return model.model_validate(tomllib.loads(text))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not in UTF-8, as TOML must be: {error}") from None
    except tomllib.TOMLDecodeError as error:
        # The line's repr shows invisible characters, such as a no-break space.
        match = re.search(r"at line (\d+)", str(error))
        line = ": " + repr(text.split("\n")[int(match[1]) - 1][:100]) if match else ""
        raise ValueError(f"{path} is not TOML: {error}{line}") from None
    except ValidationError as error:
        raise ValueError(f"{path}: {'; '.join(map(_format_error, error.errors()))}") from None


def _format_error(error: Mapping[str, Any]) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] not in ("value_error", "missing", "extra_forbidden"):
        message += f", got {reprlib.repr(error['input'])}"
    return f"{'.'.join(map(str, error['loc']))}: {message}" if error["loc"] else message
