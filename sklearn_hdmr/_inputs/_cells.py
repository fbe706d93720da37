"""What a caller's table holds: whether it is a frame, and what its text and objects stand for."""

import re
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

_NUMBER_TYPES = (Real, Decimal, np.bool_)
_CELL_TYPES = (str, date, time, timedelta, pd.Period, np.generic, *_NUMBER_TYPES)
# Numbers as people type them: decimal commas, thousands marks, a currency or a percent sign.
_FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£]? ?[-+−]?\d[\d.,'\s]*([eE][-+]?\d+)?[%$€£)]?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_MONTH = re.compile(r"\d{4}-\d\d")
_NUMERIC_DATE = re.compile(
    r"\d{1,4}([/.-]) ?\d\d?\1 ?\d{2,4}(?!\d).*|(0?[1-9]|1[0-2])/\d{4}|\d{4}/(0?[1-9]|1[0-2])"
)
# Written out, since the names in the calendar module follow the locale.
_MONTH = re.compile(
    "(jan|january)|(feb|february)|(mar|march)|(apr|april)|(may)|(june?)|(july?)|(aug|august)"
    "|(sept?|september)|(oct|october)|(nov|november)|(dec|december)"
)
_DATE_FILLER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|of|the"
)
_CLOCK = re.compile(r"(at )?(\d\d?:\d\d|\d\d? ?[ap]m\b).*")
_LEVELS_HINT = "If its values are levels, list it in categorical_features."
# A column of text is taken for dates or numbers, with a few strays, if they make up more than
# _TEXT_SHARE of its distinct texts, or more than _ROW_SHARE of its rows.
_TEXT_SHARE, _ROW_SHARE = 0.8, 0.9
# It is an identifier if distinct texts / rows >= _DISTINCT, and it has at least _ENOUGH_ROWS rows.
_DISTINCT, _ENOUGH_ROWS = 0.9, 10


def as_frame(value: Any) -> nw.DataFrame[Any] | None:
    """Return a data frame of any library as narwhals', and None for anything else."""
    frame = nw.from_native(value, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def is_missing(cell: Any) -> bool:
    """Tell whether a cell is None, blank, NaN, NaT or pandas.NA."""
    if isinstance(cell, str):
        return not cell.strip()
    # pandas.NA is the one value whose comparison is not a boolean.
    differs = cell != cell
    if isinstance(differs, bool | np.bool_):
        return cell is None or bool(differs)
    return differs is cell


def level_label(cell: Any) -> str | None:
    """Return a level's name, the same for 2, 2.0 and "2". A missing value is named None."""
    if is_missing(cell):
        return None
    if isinstance(cell, _NUMBER_TYPES) and float(cell).is_integer():
        return str(int(cell))  # type: ignore[arg-type]
    return str(cell).strip()


def level_labels(cells: np.ndarray) -> list[str | None]:
    """Return the name of each cell's level. Repeated text is named once."""
    names = {text: level_label(text) for text in {c for c in cells if isinstance(c, str)}}
    return [names[cell] if isinstance(cell, str) else level_label(cell) for cell in cells]


def level_codes(cells: np.ndarray, levels: list[str | None]) -> np.ndarray:
    """Return the position of each cell among the levels, or NaN if it is not there.

    A file reader that sees only "01" and "02" returns 1 and 2, so a level also matches by its
    value, or ignoring case, unless a second level would match too.
    """
    labels = level_labels(cells)
    codes = {label: float(code) for code, label in enumerate(levels)}
    if unknown := set(labels) - set(codes):
        by_value = defaultdict(list)
        for code, level in enumerate(levels):
            by_value[_label_value(level)].append(float(code))
        for label in unknown:
            matches = by_value[_label_value(label)]
            codes[label] = matches[0] if len(matches) == 1 else np.nan
    return np.array([codes[label] for label in labels], dtype=float)


def _label_value(label: str | None) -> Any:
    """Return the number or the time that a label stands for, or else its case-folded text."""
    text = label and label.casefold()
    if text in ("true", "false"):
        return float(text == "true")
    if not _parses(label, _number):
        return _datetime(label).astype("M8[us]").item() if _parses(label, _datetime) else text
    number = _number(label)
    # Some containers widen the float32 0.1 to 0.10000000149011612, and others print it as 0.1.
    widened = abs(number) < 2**23 and float(np.float32(number)) == number
    return float(str(np.float32(number))) if widened else number


def typed(cells: np.ndarray, name: str) -> np.ndarray | None:
    """Return the cells as floats, datetimes or durations, or None if they are words."""
    present = np.array([not is_missing(cell) for cell in cells])
    values = cells[present].tolist()
    for cell in values:
        if not isinstance(cell, _CELL_TYPES):
            raise TypeError(
                f"Column {name!r} holds a {type(cell).__name__}, but each argument must be a "
                "string, a date or a real number. Convert the column or drop it."
            )
    for parse, blank in _PARSERS:
        try:
            parsed = np.array([parse(cell) for cell in values] + [blank])
        except TypeError, ValueError:
            continue
        return parsed[np.where(present, np.cumsum(present) - 1, -1)]
    return None


def _number(cell: Any) -> float:
    # float() alone would read the label "1_2" as twelve, and a NumPy time as a count.
    if isinstance(cell, np.datetime64 | np.timedelta64) or (isinstance(cell, str) and "_" in cell):
        raise ValueError(cell)
    return float(cell)


def _datetime(cell: Any) -> np.datetime64:
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    if isinstance(cell, str) and _ISO_MONTH.fullmatch(cell):
        cell += "-01"
    if isinstance(cell, str) and _ISO_DATE.match(cell.strip()):
        cell = datetime.fromisoformat(cell.strip())
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.astimezone(UTC).replace(tzinfo=None)
    if not isinstance(cell, date | np.datetime64):
        raise TypeError(cell)
    return np.datetime64(cell)


def _duration(cell: Any) -> np.timedelta64:
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell, None) - datetime.min
    if not isinstance(cell, timedelta | np.timedelta64):
        raise TypeError(cell)
    return np.timedelta64(cell)


_PARSERS: list[tuple[Any, Any]] = [
    (_number, np.nan),
    (_datetime, np.datetime64("NaT", "s")),
    (_duration, np.timedelta64("NaT", "s")),
]


def check_levels(cells: np.ndarray, name: str) -> None:
    """Refuse a column of words that is unlikely to be meant as categorical."""
    counts = Counter(label for label in level_labels(cells) if label is not None)

    def mostly(labels: list[str]) -> bool:
        rows = sum(counts[label] for label in labels)
        return len(labels) > _TEXT_SHARE * len(counts) or rows > _ROW_SHARE * counts.total()

    if mostly([label for label in counts if _is_date(label)]):
        raise ValueError(
            f"Column {name!r} holds dates as text, and {first_unreadable(counts, _datetime)!r} is "
            "not in ISO form (2024-01-31). Parse the column first, for example with "
            f"pandas.to_datetime and its format. {_LEVELS_HINT}"
        )
    numbers = [label for label in counts if _FORMATTED_NUMBER.fullmatch(label)]
    if mostly(numbers) or mostly([label for label in counts if _parses(label, _number)]):
        stray = first_unreadable(counts, _number)
        remedy = (
            "It has decimal commas, thousands marks or units: read the file with decimal=',' or "
            "thousands=',', or strip them."
            if stray in numbers
            else f"If that means missing, read the file with na_values=[{stray!r}]."
        )
        raise ValueError(
            f"Column {name!r} looks numeric, but {stray!r} is not a number. {remedy} {_LEVELS_HINT}"
        )
    if counts.total() >= _ENOUGH_ROWS and len(counts) >= _DISTINCT * counts.total():
        raise ValueError(
            f"Column {name!r} has {len(counts)} different texts in {counts.total()} rows, so it "
            f"looks like an identifier, which cannot predict new rows. Drop it. {_LEVELS_HINT}"
        )


def _is_date(label: str) -> bool:
    """Tell whether text is a date in digits, or a month's name with a day or a year."""
    if _NUMERIC_DATE.fullmatch(label) or _ISO_DATE.match(label):
        return True
    # Replace the time of day and all that follows by one number, since a time zone can be any word.
    day = _CLOCK.sub(" 0", label.lower())
    words = [word for word in re.findall(r"[^\W\d_]+", day) if not _DATE_FILLER.fullmatch(word)]
    if len(words) != 1 or not (month := _MONTH.fullmatch(words[0])):
        return False
    # In "03-Mar" the number only makes the names of the months sort.
    return [int(number) for number in re.findall(r"\d+", day)] not in ([], [month.lastindex])


def first_unreadable(cells: Any, parse: Any = _number) -> Any:
    """Return the first cell that is present and that `parse` rejects."""
    return next((c for c in cells if not is_missing(c) and not _parses(c, parse)), None)


def _parses(cell: Any, parse: Any) -> bool:
    try:
        parse(cell)
    except TypeError, ValueError:
        return False
    return True
