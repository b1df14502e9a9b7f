"""How a CSV file is written: its separator, its header, and where one record ends and the next begins."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec, module_from_spec
from itertools import islice
from typing import Any, NamedTuple

from leery.errors import InputError
from leery.labels.classes import is_integer, name_of
from leery.predictions.checks import in_unit_range
from leery.readers import limits
from leery.readers.cells import MISSING, is_number, numbers
from leery.readers.formats.table import column_names
from leery.readers.keywords import families, role_of

_SEPARATORS = "\t;|, "  # of two that fit equally well, the earlier wins
_SAMPLE_ROWS = 50
_BLANK_LINES = 10_000
_LIST = re.compile(r"\s*\[ ?-?\d[^\], ]*[, ][^\]]*\]\s*")
_FRACTION = re.compile(r"-?(?:0|\d+(?:\W\d{3})*(?![.,]\d{3}$))([.,])\d+")  # whose mark cannot stand between thousands
_MILLIONS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}\1\d{3}")  # with another group it could be an IP address
_NOT_UTF8 = "is not UTF-8 text; save the file as UTF-8"
_OPEN_QUOTE = "has a quotation mark that is not closed properly; mend or drop that row"

# The csv module refuses long cells, and its limit is the whole process's. A copy of its core has a limit of its own.
_SPEC: Any = find_spec("_csv")
csv = module_from_spec(_SPEC)
_SPEC.loader.exec_module(csv)
csv.field_size_limit(limits.LINE_BYTES)


class Record(NamedTuple):
    """The cells of lines[start:stop], or what is wrong with them. If `open_ended`, a quoted cell may yet be closed."""

    start: int
    stop: int
    cells: list[str]
    fault: str | None = None
    open_ended: bool = False

    @property
    def filled(self) -> list[str]:
        """The cells, less any blank ones at the end."""
        count = len(self.cells)
        while count and not self.cells[count - 1].strip():
            count -= 1
        return self.cells[:count]


class Dialect(NamedTuple):
    """The rows begin after `start` lines."""

    separator: str
    names: list[str]
    titled: bool
    start: int
    decimal_comma: bool
    doubtful_mark: str


def records_in(lines: list[bytes], separator: str) -> Iterator[Record]:
    """Split lines into cells. A faulty record costs one line, however many its quotation mark swallowed."""
    split, start = partial(csv.reader, delimiter=separator, skipinitialspace=True), 0
    while start < len(lines):
        first, reader = start, split((lines[at].decode() + "\n" for at in range(start, len(lines))), strict=True)
        try:
            for cells in reader:
                yield Record(start, start := first + reader.line_num, cells)
            return
        except UnicodeDecodeError:
            yield Record(start, start + 1, [], _NOT_UTF8)
        except csv.Error as error:
            text = lines[start].decode()
            closed = text.count('"') % 2 == 0 and '" ' in text and "\r" not in text.rstrip()  # and then padded
            cells, fault = (next(split([text])), None) if closed else ([], _OPEN_QUOTE)
            yield Record(start, start + 1, cells, fault, not closed and "end of data" in str(error))
        start += 1


def find_dialect(text: bytes, *, last: bool) -> Dialect | None:
    """The separator and the header. None if the rows have yet to begin."""
    opening = text[:1000].partition(b"\n")[0]
    if b"\0" in opening or opening.decode(errors="replace").startswith("\ufffd"):
        raise InputError("it is neither UTF-8 text, Parquet, .npy nor .npz; save it as one of them")
    lines = text.split(b"\n", _BLANK_LINES + 1)[:-1]
    samples = {separator: _sample(lines, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda separator: _fit(samples[separator], separator))
    if any(record.cells[1:] and _LIST.fullmatch(",".join(record.cells)) for record in samples[","][-1:]):
        separator = "\t"  # a lone column of lists, which needed no quotation marks
    elif not _fit(samples[separator], separator):
        separator = ","
    records = samples[separator]
    if not records and len(lines) > _BLANK_LINES:
        raise InputError(f"it begins with over {_BLANK_LINES:,} blank lines, which is the limit; remove them")
    if not records:
        return None

    width = _usual_width(records)
    at = next(i for i, record in enumerate(records) if len(record.filled) >= width)
    if at + 1 < len(records) and _has_keywords(records[at + 1]) and not _has_keywords(records[at]):
        at += 1  # a title with as many commas as the header
    first, below = records[at], [record.filled for record in records[at + 1 :]]
    if first.fault == _NOT_UTF8 or any(record.fault == _NOT_UTF8 for record in records[:at]):
        raise InputError(f"the top of the file {_NOT_UTF8}")
    titled = _is_header(first.filled, below)
    body = below if titled else [first.filled]
    begun = any(is_number(cell) or cell.startswith(("[", "{")) for cells in body for cell in cells)
    if not (begun or last or len(records) == _SAMPLE_ROWS):
        return None
    above = records[at - 1]
    if not titled and at and 2 * len(above.filled) >= width and not lines[above.start].startswith(b"#"):
        first, titled = above, True  # decimal commas may have cut its rows' cells in two; the rows will say so
    spelling = _marks_in([cell.strip() for cells in body for cell in cells], separator)
    if titled:
        titles = [first.filled[0].removeprefix("# "), *first.filled[1:]] if first.filled else []
        return Dialect(separator, column_names(titles), True, first.stop, *spelling)
    return Dialect(separator, column_names(range(len(first.filled))), False, first.start, *spelling)


def _marks_in(cells: list[str], separator: str) -> tuple[bool, str]:
    """Whether numbers have a decimal comma and, if none shows that, the mark that is unusual with this separator."""
    marks = Counter(match[1] for match in map(_FRACTION.fullmatch, cells) if match)
    if not marks and separator != ",":
        marks = Counter("," if match[1] == "." else "." for match in map(_MILLIONS.fullmatch, cells) if match)
    if marks or separator == ",":
        return marks[","] > marks["."], ""
    if separator == ";":  # which is used where a comma stands before decimals, even three
        return any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells), "."
    return False, ","


def _sample(lines: list[bytes], separator: str) -> list[Record]:
    """The first records that are not blank."""
    wanted = (record for record in records_in(lines, separator) if record.fault or record.filled)
    return list(islice(wanted, _SAMPLE_ROWS))


def _fit(records: list[Record], separator: str) -> float:
    """The share of records that this separator cuts into the usual number of cells, if that is several."""
    widths = Counter(len(record.cells) for record in records)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if width < 2 or (separator == " " and not all(map(is_number, records[-1].filled))):
        return 0
    return widths[width] / len(records)


def _usual_width(records: list[Record]) -> int:
    widths = Counter(len(record.filled) for record in records)
    return max(widths, key=lambda width: (width > 0, widths[width], width))


def _has_keywords(record: Record) -> bool:
    wordy = not any(map(is_number, record.cells))
    return wordy and (any(map(role_of, record.cells)) or bool(families(record.cells)))


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a first row names the columns. pandas names them 0, 1, 2 when it knows no better.

    >>> [_is_header(cells, [["0.2", "0.8"]]) for cells in (["a", "b"], ["0", "1"], ["1.1", "1.10"], ["0.3", "0.7"])]
    [True, True, True, False]
    """
    if below and any(_LIST.fullmatch(a) and _LIST.fullmatch(b) for a, b in zip(cells, below[0], strict=False)):
        return False
    numerals = [cell.strip() for cell in cells if is_number(cell)]
    names = [name_of(numeral) for numeral in numerals]
    if not all(map(is_integer, names)):
        return _names_decimal_classes(cells, below)
    if len(numerals) < len(cells):
        return True
    if len(set(names)) < len(names):
        return False
    if len(names) > 2 and names == [str(position) for position in range(len(names))]:
        return True
    whole_below = [is_integer(cell.strip()) for row in below for cell in row]
    could_be_probs = set(names) <= {"0", "1"}
    return all(map(is_integer, numerals)) and not (any(whole_below) if could_be_probs else below and all(whole_below))


def _names_decimal_classes(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row such as label,1.1,1.10 is unlike the rows below it, and so no row of scores."""
    columns = [[row[at] for row in below if at < len(row)] for at in range(len(cells))]
    for word, column in zip(map(str.strip, cells), columns, strict=True):
        over_numbers = word.isalpha() and word not in (*MISSING, "inf") and column and all(map(is_number, column))
        if over_numbers or (role_of(word) and word not in column and len(word) > 1):
            return True
    values = numbers([cell for column in columns for cell in column])
    return len(cells) > 1 and bool(below) and bool((numbers(cells) > 1).sum() > 1 and in_unit_range(values).all())
