"""Reading the decimal and thousands marks of a text table's numbers, which depend on who saved it.

A cell such as 3.500 can be read in two ways. The rest of its column decides, or else the other columns.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from babel.numbers import NumberFormatError, get_group_symbol, parse_decimal

from lookalike.base.errors import InputError

Reading = dict[str, str]
"""The plain form of each cell that has marks."""

# For each decimal mark, the locales whose grouping of digits is accepted. India's is 12,34,567.
_LOCALES = {".": ("en", "en_IN"), ",": ("de",)}
_NUMBER = re.compile(r"([-+−]?)(\d+(?:[., '’]\d+)*)((?:[eE][-+]?\d+)?°?)", re.ASCII)
_LONGEST = len("999,999,999,999,999")  # Spreadsheets keep 15 digits.
_OTHER_THOUSANDS_MARK = re.compile(r"[ '’]")


def plain_numbers(columns: Mapping[str, Sequence[str]], separator: str) -> dict[str, Reading]:
    """For each column of numbers, how its cells are written plainly, as in -1234.5."""
    readings = {name: _readings(cells) for name, cells in columns.items()}
    hints_at_comma = separator == ";" or any(each.keys() == {","} for each in readings.values())
    if separator == ",":
        # Here "1,5" may be a list of two classes, so only a cell such as "1.234,5" proves a decimal comma.
        proofs = (cell for each in readings.values() for cell in each.get(",", ()))
        if not any("," in cell and re.search(r"[. '’]", cell) for cell in proofs):
            for name, each in readings.items():
                if hints_at_comma and len(each) == 2 and _has_odd_zeros(columns[name]):
                    _refuse_points(name, each)
                each.pop(",", None)
    proven = {mark for each in readings.values() if len(each) == 1 for mark in each}
    chosen = {}
    for name, possible in readings.items():
        if len(possible) == 2 and possible["."] != possible[","]:
            if len(proven) == 1:
                chosen[name] = possible[min(proven)]
            elif hints_at_comma or (separator != "," and _has_odd_zeros(columns[name])):
                _refuse_points(name, possible)
        elif possible:
            chosen[name] = next(iter(possible.values()))
    return chosen


def _has_odd_zeros(cells: Sequence[str]) -> bool:
    """Whether 3.500 stands beside 950. As decimals, a program would write 3.5, or else 950.000."""
    return any(map(str.isdigit, cells)) and any("." in cell and cell.endswith("0") for cell in cells)


def _refuse_points(name: str, possible: dict[str, Reading]) -> None:
    """Cells such as 1,200 can stay as typed, and are refused when used as numbers. 3.500 would pass."""
    for cell, plain in possible[","].items():
        if "." in cell and plain != possible["."][cell]:
            raise InputError(
                f"{cell!r} in the column {name!r} could be {plain} or have three decimals; "
                "save the table as .xlsx, or without thousands marks and with commas between its cells"
            )


def _readings(cells: Sequence[str]) -> dict[str, Reading]:
    """The column as read with each decimal mark that fits all of its numbers."""
    marked = [cell for cell in dict.fromkeys(cells) if not cell.isdigit() and any(map(str.isdigit, cell))]
    readings = {}
    for mark in _LOCALES:
        with suppress(NumberFormatError):
            readings[mark] = {cell: _plain(cell, mark) for cell in marked}
    return readings


def _plain(cell: str, decimal_mark: str) -> str:
    if not (match := _NUMBER.fullmatch(cell)):
        raise NumberFormatError(cell)
    sign, digits, ending = match.groups()
    whole, mark, decimals = digits.partition(decimal_mark)
    if mark and not decimals.isdigit():
        raise NumberFormatError(cell)
    if not whole.isdigit():
        whole = _ungrouped(whole, decimal_mark)
    return f"{sign}{whole}{'.' if mark else ''}{decimals}{ending}"


def _ungrouped(whole: str, decimal_mark: str) -> str:
    one_kind_of_mark = len(set(whole) - set("0123456789")) == 1
    if one_kind_of_mark and not whole.startswith("0") and len(whole) <= _LONGEST:
        for locale in _LOCALES[decimal_mark]:
            with suppress(NumberFormatError):
                grouped = _OTHER_THOUSANDS_MARK.sub(get_group_symbol(locale), whole)
                # India's pairs of digits are written only with commas: "1 20 300" is a list.
                if grouped == whole or locale != "en_IN":
                    return str(parse_decimal(grouped, locale, strict=True))
    raise NumberFormatError(whole)
