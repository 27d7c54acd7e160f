"""Reads a run's CSV files, also during training and after a spreadsheet has saved them."""

import csv
import math
import re
from collections.abc import Iterable
from io import StringIO
from itertools import chain
from pathlib import Path

import numpy as np

from nprl.core import Array
from nprl.errors import UserError

# By decimal separator.
THOUSANDS_SEPARATORS = {
    ".": re.compile(r"[,\s'’](?=\d{3}\b)"),
    ",": re.compile(r"[.\s'’](?=\d{3}\b)"),
}


def read_table(path: Path, column_names: Iterable[str]) -> dict[str, Array]:
    """The step column, and those of `column_names` that the file has, sorted by step."""
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error
    header, rows = parse_rows(text, path)
    if rows and not text.endswith("\n") and len(rows[max(rows)]) < len(header):
        del rows[max(rows)]  # training has not finished writing it
    indices = {n: header.index(n) for n in ["step", "episode", *column_names] if n in header}
    separator = detect_decimal_separator(set(chain.from_iterable(rows.values())), path)
    table = {}
    for name, index in indices.items():
        cells = [row[index] if index < len(row) else "" for row in rows.values()]
        numbers = {cell: parse_number(cell, separator) for cell in set(cells)}
        table[name] = np.array([numbers[cell] for cell in cells])
        for i in np.flatnonzero(~np.isfinite(table[name])):
            raise UserError(
                f"{path}, line {list(rows)[i]}: the {name} is {cells[i]!r}; "
                "replace it with a number"
            )
    order = np.lexsort([table.get("episode", table["step"]), table["step"]])
    return {name: column[order] for name, column in table.items()}


def parse_rows(text: str, path: Path) -> tuple[list[str], dict[int, tuple[str, ...]]]:
    """The column names, and the non-empty rows below the header, by line number."""
    if match := re.search(r"^(?=.*?([,;\t|]))(?=(.*\W)?step\b).*\bseconds\b", text, re.I | re.M):
        offset = text.count("\n", 0, match.start())
        reader = csv.reader(StringIO(text[match.start() :]), delimiter=match[1])
        try:
            header = [name.strip().lower() for name in next(reader)]
            rows = [(offset + reader.line_num, tuple(map(str.strip, row))) for row in reader]
        except csv.Error as error:
            line = offset + reader.line_num
            raise UserError(f"{path}, line {line}: {error}; correct or remove it") from error
        if "step" in header:
            return header, {line: row for line, row in rows if any(row)}
    raise UserError(
        f"{path} has no header with step and seconds; pass a run's CSV file, saved as UTF-8"
    )


def detect_decimal_separator(cells: Iterable[str], path: Path) -> str:
    """1,234 is ambiguous, but 1,23 and 0,234 are not, and the seconds column has many of those."""
    unambiguous = re.compile(r"[-+]?(?:[\d., ]*([.,])(?:\d\d?|\d{4,})|0([.,])\d+)([eE][-+]?\d+)?")
    separators = {match[1] or match[2] for cell in cells if (match := unambiguous.fullmatch(cell))}
    if len(separators) > 1:
        raise UserError(f"{path} mixes decimal points and commas; save it with only one of them")
    return separators.pop() if separators else "."


def parse_number(cell: str, decimal_separator: str) -> float:
    """NaN if `cell` is not a number."""
    text = THOUSANDS_SEPARATORS[decimal_separator].sub("", cell)
    try:
        return float(text.replace(decimal_separator, ".").replace("−", "-"))
    except ValueError:
        return math.nan
