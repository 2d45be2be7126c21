"""Dates in any spelling that is not ambiguous."""

import calendar
import re
from collections.abc import Iterable
from datetime import date, timedelta

from monai_ext.errors import InputError

_TIME = re.compile(r"(T|,?\s+)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(Z|UTC|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d{1,2})\s*([-/. ])\s*(\d{1,2})\s*\2\s*(\d{4}|\d\d)\.?")
_FILLERS = ("st", "nd", "rd", "th", "of")
_MONTHS = 12
_EXCEL_DAY_ZERO = date(1899, 12, 30)
_FIRST_YEAR = 1980  # before any OCT; a two-digit year is in the century from here


class DateReader:
    """Reads the dates of one column as 2024-03-05.

    In 03/04/2024, the column's other dates must show which number is the day. With dots, it is the first unless
    they show otherwise, as no country writes the month first that way.
    """

    def __init__(self, column: Iterable[str]) -> None:
        self.day_first: dict[str, set[bool]] = {}
        for text in column:
            if found := _YEAR_LAST.fullmatch(_TIME.sub("", text)):
                first, second = int(found[1]), int(found[3])
                if max(first, second) > _MONTHS >= min(first, second):
                    self.day_first.setdefault(found[2], set()).add(first > _MONTHS)

    def __call__(self, text: str) -> str:
        try:
            day = self._read(_TIME.sub("", text))
            if not _FIRST_YEAR <= day.year < _FIRST_YEAR + 100:
                raise ValueError(text)
        except InputError:
            raise
        except ValueError, OverflowError:
            raise InputError(f"{text[:40]!r} is not the date of a scan; write it as 2024-03-25") from None
        return day.isoformat()

    def _read(self, text: str) -> date:
        if found := _YEAR_LAST.fullmatch(text):
            first, second = int(found[1]), int(found[3])
            orders = self.day_first.get(found[2], {True} if found[2] == "." else set())
            if first == second or max(first, second) > _MONTHS:
                orders = {first >= second}
            if len(orders) != 1:
                raise InputError(f"{text} is ambiguous, as either number may be the month; write it as 2024-03-25")
            month, day = (second, first) if True in orders else (first, second)
            return date(_year(found[4]), month, day)
        if re.fullmatch(r"\d{5}(\.\d+)?", text):  # a date cell that lost its format
            return _EXCEL_DAY_ZERO + timedelta(int(float(text)))
        if re.fullmatch(r"\d{8}", text):
            return date.fromisoformat(text)
        numbers = re.findall(r"\d+", text)
        words = [word for word in re.findall(r"[a-z]+", text.lower()) if not _is_filler(word)]
        if not words:
            year, month, day = map(int, numbers)
            return date(year, month, day)
        (word,), (day_text, year_text) = words, sorted(numbers, key=lambda number: len(number) == 4)
        (month,) = (number for number, name in enumerate(calendar.month_name) if _abbreviates(word, name))
        return date(_year(year_text), month, int(day_text))


def _abbreviates(word: str, name: str) -> bool:
    return len(word) >= 3 and name.lower().startswith(word)


def _is_filler(word: str) -> bool:
    return word in _FILLERS or any(_abbreviates(word, name) for name in calendar.day_name)


def _year(text: str) -> int:
    return _FIRST_YEAR + (int(text) - _FIRST_YEAR) % 100 if len(text) == 2 else int(text)
