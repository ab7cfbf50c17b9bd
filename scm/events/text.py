"""Events as text or CSV, one to a line."""

import csv
import re
import warnings
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from ifmp_brian.numerals import NumberError, looks_numeric, parse_numbers
from scm.events.columns import events_from_columns, named_columns, role_of
from scm.events.layout import EventLayout
from scm.events.recording import EVENT, Decoded

_DELIMITERS = (";", "\t", "|", ",", " ")
_COMMENT = re.compile(r"\s*(%|//|```|#(?!([A-Z][A-Z/0]+[!?]?|#+)[,;\t]))")  # a spreadsheet's #N/A starts no comment
_POLARITIES = {"true": "1", "on": "1", "false": "0", "off": "0"}
_HEADER_WITHIN = 100
# "240 180" heads the files of E2VID, and "%geometry:1280,720" those of Metavision.
_SIZE_LINE = re.compile(r"(?:%\s*geometry[: ]+)?([1-9]\d*)[ ,;x\t]+([1-9]\d*)[,;\t]*")


@dataclass
class _Head:
    """What the lines above the first event say."""

    names: list[str]
    sensor: tuple[int, int] | None = None
    first: int = 0  # the line of the first event, from 1; 0 if there is none
    delimiter: str = ","
    titled: bool = False


def _lines(path: Path, start: int = 1) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig") as file:
        try:
            for number, line in enumerate(file, 1):
                if number >= start and line.strip().strip(',;|"\t '):
                    yield number, line.rstrip("\n")
        except UnicodeDecodeError:
            raise ValueError("is not UTF-8 text: save it as 'CSV UTF-8'") from None


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        cells = [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+(?: +[(\[][^)\]]*[)\]])?', line)]
    elif '"' in line:
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _read_head(path: Path) -> _Head:
    head = _Head([])
    for number, line in islice(_lines(path), _HEADER_WITHIN):
        bare = line.strip(" ").lstrip("#%/ ")
        rows = {delimiter: _cells(bare, delimiter) for delimiter in _DELIMITERS}
        if size := _SIZE_LINE.fullmatch(line.strip()):
            if not head.names:
                head.sensor = int(size[2]), int(size[1])
                continue
        elif names := next(filter(_is_header, rows.values()), None):
            head.names = names
            continue
        if _COMMENT.match(line):
            continue
        if head.names and not re.search(r"\d", line):  # a row of units
            units = max(rows.values(), key=len)[: len(head.names)]
            head.names = [f"{name} {unit}".strip() for name, unit in zip_longest(head.names, units, fillvalue="")]
            continue
        numbers = {delimiter: sum(map(looks_numeric, row)) for delimiter, row in rows.items()}
        delimiter = max(_DELIMITERS, key=lambda d: (min(numbers[d], 3), numbers[d] - len(rows[d])))
        # A damaged first event must not pass for a title.
        if head.names or numbers[delimiter] >= max(3, 0.7 * len(rows[delimiter])):
            head.first, head.delimiter = number, delimiter
            break
        head.titled = True
    return head


def _is_header(cells: list[str]) -> bool:
    return len(cells) >= 4 and len(named_columns(cells)) >= (2 if len(cells) == 4 else 4)


def holds_events(path: Path) -> bool | None:
    """Whether a text file is a recording, if a damaged one, and not someone's notes. None if it is blank."""
    try:
        head = _read_head(path)
    except ValueError:
        # A recording in another encoding must be refused, not passed over.
        with path.open("rb") as file:
            return re.search(rb"(?m)^(-?[\d.]+[ ,;\t]+){3}-?\d", file.read(2**14).replace(b"\0", b"")) is not None
    if head.first and not head.names:
        return len(_cells(next(_lines(path, head.first))[1], head.delimiter)) >= 4
    return bool(head.names) if head.names or head.titled else None


def read_text(path: Path, layout: EventLayout) -> Decoded:
    head = _read_head(path)
    if not head.first:
        if head.titled and not head.names:
            raise ValueError(f"has no line of t, x, y and p among its first {_HEADER_WITHIN}, in UTF-8 text")
        return np.empty(0, EVENT), head.sensor
    width, names = len(_cells(next(_lines(path, head.first))[1], head.delimiter)), head.names
    if width == 4 and len(names) > 4 and len(roles := list(filter(role_of, names))) == 4 and names[0].endswith(":"):
        names = roles  # as in "# columns: t x y p"
    width = len(names) or max(width, 4)
    used = sorted(order.values()) if len(order := named_columns(names)) == 4 else list(range(width))
    table = _parse_plain(path, head, width)
    columns = list((_parse_any(path, head, width, used) if table is None else table).T)

    def place(row: int) -> str:
        return f"line {next(islice(_rows(path, head), row, None))[0]}"

    events = events_from_columns(columns, names, layout, place)
    _check_times(path, events["t"])
    faery = re.search(r"x@(\d+) y@(\d+)", " ".join(names))
    return events, (int(faery[2]), int(faery[1])) if faery else head.sensor


def _parse_plain(path: Path, head: _Head, width: int) -> np.ndarray | None:
    """NumPy's parser, for a file of nothing but plain numbers. Beside semicolons, 1.234 may mean 1234."""
    delimiter, dtype = head.delimiter.strip(" ") or None, np.int64 if head.delimiter == ";" else np.float64
    try:
        with path.open(encoding="utf-8-sig") as file, warnings.catch_warnings(action="error"):
            table = np.loadtxt(file, dtype, None, delimiter, skiprows=head.first - 1, ndmin=2, quotechar='"')
    except (ValueError, DeprecationWarning):
        return None
    return table if table.shape[1] == width else None


def _rows(path: Path, head: _Head) -> Iterator[tuple[int, list[str]]]:
    for number, line in _lines(path, head.first):
        if not _COMMENT.match(line) and (cells := _cells(line, head.delimiter)) != head.names:
            yield number, cells


def _parse_any(path: Path, head: _Head, width: int, used: list[int]) -> np.ndarray:
    cells, lines = [], array("q")
    for number, row in _rows(path, head):
        if not used[-1] < len(row) <= width:
            raise ValueError(f"line {number} has {len(row)} values, where {width} are needed")
        cells += [_POLARITIES.get(row[n].lower(), row[n]) for n in used]
        lines.append(number)
    table = np.zeros((len(lines), width))
    try:
        table[:, used] = parse_numbers(cells, head.delimiter).reshape(len(lines), -1)
    except NumberError as error:
        at, n = divmod(error.position, len(used))
        raise ValueError(f"line {lines[at]}, column {used[n] + 1}: {error}") from None
    return table


def _check_times(path: Path, t: np.ndarray) -> None:
    """Two kinds of damage that leave every line well formed."""
    if len(t) > 20 and t[-1] < t[-2] / 5 and (np.diff(t[:-1]) >= 0).all():
        with path.open("rb") as file:
            file.seek(-1, 2)
            if file.read().isdigit():
                raise ValueError("is cut short in its last line, whose time lies far before the others")
    if len(t) > 2 and t.min() > 1e14 and not (t % 10**9).any():
        raise ValueError("has times that a spreadsheet has rounded to six digits: export the recording again")
