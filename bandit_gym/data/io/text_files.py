"""Decoding text files, detecting unsupported formats, and reading JSON Lines."""

import codecs
import json
import re

import pandas as pd

from .table import Table

_SUPPORTED_FORMATS = (
    "delimited text, JSON Lines, Parquet (.parquet), workbooks (.xlsx, .xlsm, .xls, .ods) and "
    "Vowpal Wabbit's --cb_adf and dsjson logs, each also in gzip (.gz)"
)
_UNSUPPORTED_SIGNATURES = {
    "an ARFF file": rb"(?i)\s*(%[^\n]*\s+)*+@relation\s",
    "a Stata file": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00",
    "one JSON array": rb"\s*\[\s*[\[{]",
    "a workbook or a zip archive": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "compressed with gzip": rb"\x1f\x8b",
    "compressed with bzip2, xz or zstd": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    "a Parquet file": rb"PAR1[\x00-\x1f]",
}
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def convert_to_utf8(file_name: str, content: bytes, encoding: str | None) -> bytes:
    """Return `content` as UTF-8 without a byte order mark.

    Raises:
        ValueError: If it has an unsupported format, or is invalid in `encoding` (default UTF-8).
    """
    head = content[: 2**17].removeprefix(codecs.BOM_UTF8)
    for description, signature in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head):
            raise ValueError(f"{file_name} is {description}; supported are {_SUPPORTED_FORMATS}")
    hint = "pass the file's encoding= (--encoding), such as"
    if encoding is None and (head.startswith(_UTF16_BOMS) or re.match(rb"\0?([^\0]\0){8}", head)):
        raise ValueError(f'{file_name} is not UTF-8; {hint} "utf-16"')
    if encoding is None and content.isascii():
        return content
    try:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        if encoding is None and b"\0" in head:
            message = f"{file_name} is not text; supported are {_SUPPORTED_FORMATS}"
            raise ValueError(message) from None
        line_number = content[: error.start].decode(encoding or "utf-8", "replace").count("\n") + 1
        raise ValueError(
            f"{file_name}, line {line_number} is not {encoding or 'UTF-8'} text; "
            f'{hint} "cp1252" for Excel on Western Windows'
        ) from None


def is_json_lines(data: bytes) -> bool:
    """Return whether `data` starts with a JSON object."""
    return re.match(rb'\s*\{\s*"', data) is not None


def read_json_lines(file_name: str, data: bytes) -> Table:
    """Parse one JSON object per line. A key that a line lacks is a missing value."""
    records = {}
    for line_number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        try:
            records[line_number] = json.loads(line)
        except (ValueError, RecursionError):
            records[line_number] = None
        if not isinstance(records[line_number], dict):
            raise ValueError(f"{file_name}, line {line_number} is not one complete JSON object")
    # The object dtype keeps integers exact in a column with missing values.
    frame = pd.DataFrame(list(records.values()), list(records), dtype=object)
    return Table(file_name, frame, "line")
