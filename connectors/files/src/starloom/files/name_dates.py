"""Finds the dates in a set of file names.

The names are compared with each other. If a number looks like a date in one name, but the number at
the same place in another name cannot be one, both are serial numbers.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

CONVENTIONS = ("year_first", "month_first", "day_first")

Date = tuple[tuple[str, int], ...]
"""A date as pairs of a unit and its value, from the largest unit to the smallest."""
Span = tuple[int, int]

_MONTHS = (
    "jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?",
    "aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?",
)  # fmt: skip
_MONTH_NUMBERS = {month[:3]: number for number, month in enumerate(_MONTHS, 1)}
MONTH = re.compile(f"(?<![a-z])(?:{'|'.join(_MONTHS)})(?![a-z])")
_YEAR = re.compile("(?<![0-9])(?:19|20)[0-9]{2}(?![0-9])")
_TIME = re.compile(
    r"(?:t|[-_ .]{0,3}|[-_ ]at[-_ ])(?P<hour>[0-9]{2}|[0-9](?=[-_ .:hap]))"
    r"(?:[-_.:h]?(?P<minute>[0-9]{2})(?:[-_.:m]?(?P<second>[0-9]{2}))?|(?=[-_ ]?[ap]m))"
    r"(?![0-9])(?:[-_ ]?(?P<half>[ap]m)(?![a-z]))?"
)
_ALL_YEARS = range(100)
_LARGEST = {"h": 2, "q": 4, "m": 12, "w": 53, "d": 31}
_MASK = str.maketrans("123456789", "000000000")
_NUMBER = re.compile("0+")


@dataclass(frozen=True)
class NameDate:
    """A date that was found in a name, with the positions of its characters."""

    spans: tuple[Span, ...]
    by_convention: Mapping[str, Date]
    """The date under each convention. If the convention does not matter, the only key is empty."""

    def read(self, conventions: Sequence[str]) -> Date:
        for convention in conventions:
            if convention in self.by_convention:
                return self.by_convention[convention]
        return next(iter(self.by_convention.values()))


class _DatePattern:
    """One way to write a date. It is matched against names whose digits were all replaced by 0.

    In a pattern, `~` stands for a separator. A layout has one letter for each group: `Y` for the
    year, `y` for a two-digit year, and `h`, `q`, `m`, `w` or `d` for half, quarter, month, week or
    day.
    """

    def __init__(
        self, pattern: str, layout: str = "", years: range = _ALL_YEARS, /, **layouts: str
    ) -> None:
        """`years` are the two-digit numbers that are more likely a year than a serial number."""
        self.years = years
        pattern = pattern.replace("MONTH", f"({MONTH.pattern})").replace("~", "[-_ ./]")
        # A single digit at the end of a word, as in `store2`, is no date. Nor is a version such as
        # `v12`.
        start = "(?<!0)(?!(?<=[a-z])0(?!0))(?!(?<=(?<![a-z])v)00?(?!0))"
        self.pattern = re.compile(f"(?:(?=[a-z])|{start}){pattern}")
        self.layouts = layouts or {"": layout}


_ANY = {"year_first": "ymd", "month_first": "mdy", "day_first": "dmy"}
_YEAR_LAST = {"month_first": "mdY", "day_first": "dmY"}
_PAIR = {"year_first": "my", "month_first": "md", "day_first": "dm"}
_CLOCK = "(?=(?:0{4}|0{6})?(?!0))"
_NTH = "(?:st|nd|rd|th)?"
_QUARTER, _HALF = "(?<![a-z])(?:q|qtr|quarter)~?(0)(?!0)", "(?<![a-z])h(0)(?!0)"
_WEEK = "(?<![a-z])(?:w|wk|cw|kw|week)~?(00?)(?!0)"

# A name may hold several full dates. The other forms are tried in turn, until one is found.
_DAYS = (
    _DatePattern(r"(0000)(?P<gap>~)(00?)(?P=gap)(00?)(?!0)", "Ymd"),
    _DatePattern(r"(00?)(?P<gap>~)(00?)(?P=gap)(0000)(?!0)", **_YEAR_LAST),
    _DatePattern(rf"(0000)(00)(00){_CLOCK}", "Ymd"),
    _DatePattern(rf"(00)(00)(0000){_CLOCK}", **_YEAR_LAST),
    _DatePattern(rf"(00?){_NTH}~?MONTH,?~?(0000)(?!0)", "dmY"),
    _DatePattern(rf"MONTH~?(00?){_NTH}(?:, ?|~)(0000)(?!0)", "mdY"),
)
_OTHERS = (
    _DatePattern(r"(0000)~?MONTH~?(00?)(?!0)", "Ymd"),
    _DatePattern(r"(00?)~?MONTH~?(00)(?!0)", year_first="ymd", day_first="dmy"),
    _DatePattern(r"MONTH~?(00?)~(00)(?!0)", "mdy"),
    _DatePattern(rf"(00?){_NTH}~?MONTH", year_first="ym", day_first="dm"),
    _DatePattern(r"MONTH~?(00?)(?!0)", year_first="my", month_first="md"),
    _DatePattern("MONTH", "m"),
    _DatePattern(rf"{_QUARTER}~?(?:fy)?(00)(?!0)", "qy"),
    _DatePattern(rf"(00)~?{_QUARTER}", "yq"),
    _DatePattern(rf"{_WEEK}~(?:fy)?(00)(?!0)", "wy"),
    _DatePattern(_QUARTER, "q"),
    _DatePattern(_HALF, "h"),
    _DatePattern(_WEEK, "w"),
    _DatePattern(r"(?<!(?<!0)00~)(0000)~(0{1,3})(?!0)", "Ym"),
    _DatePattern(r"(0000)~(000?)(?!0)", "Ym"),
    _DatePattern(r"(0+)~(0000)(?!0)", "mY"),
    _DatePattern(r"(00?)(?P<gap>[-_.])(00?)(?P=gap)(00?)(?!~?0)", **_ANY),
    _DatePattern(r"(0000)(00)(?!0)", "Ym"),
    _DatePattern(r"(00)(0000)(?!0)", "mY"),
    _DatePattern(r"(00)(00)(00)(?!0)", "", range(40), **_ANY),
    _DatePattern(r"(?<!0[-_.])(00)[-_.](00)(?!~?0)", "", range(13, 40), **_PAIR),
    _DatePattern("(0+)", "Y"),
)


def find_dates(names: Collection[str]) -> dict[str, list[NameDate]]:
    """Find the dates in each name, from left to right. The names must be in lower case."""
    found: dict[str, list[NameDate]] = {name: [] for name in names}
    shapes = _by_shape(names)
    for form in (*_DAYS, *_OTHERS):
        places: dict[str, list[tuple[str, re.Match[str]]]] = defaultdict(list)
        for shape, alike in shapes.items():
            for match in form.pattern.finditer(shape):
                places[_place(shape, match.start())] += [
                    (name, match)
                    for name in alike
                    if not found[name] or (form in _DAYS and _is_free(match.span(), found[name]))
                ]
        for matches in places.values():
            for name, date in _dates_at(matches, form):
                if form in _DAYS or not found[name]:
                    found[name].append(date)
        if form not in _DAYS:
            shapes = {s: alike for s, alike in shapes.items() if not all(map(found.get, alike))}
    for dates in found.values():
        dates.sort(key=lambda date: date.spans)
    return found


def possible_conventions(dates: Iterable[NameDate], given: Sequence[str]) -> list[tuple[str, ...]]:
    """List the ways to read all the dates. Each way is a sequence of conventions to try in turn."""

    def ways(chosen: tuple[str, ...], choices: set[frozenset[str]]) -> list[tuple[str, ...]]:
        left = {choice for choice in choices if choice.isdisjoint(chosen)}
        if not left:
            return [chosen]
        possible = frozenset.intersection(*left) or frozenset.union(*left)
        return [way for c in CONVENTIONS if c in possible for way in ways((*chosen, c), left)]

    choices = {frozenset(date.by_convention) for date in dates if "" not in date.by_convention}
    if choices and not given and not frozenset.intersection(*choices):
        # The names mix conventions, so a date with one reading says nothing about the others.
        choices = {choice for choice in choices if len(choice) > 1}
    return ways(tuple(given), choices)


def _by_shape(names: Iterable[str]) -> dict[str, list[str]]:
    shapes = defaultdict(list)
    for name in names:
        shapes[name.translate(_MASK)].append(name)
    return shapes


def _place(shape: str, start: int) -> str:
    return _NUMBER.sub("0", shape[:start])


def _is_free(span: Span, dates: Iterable[NameDate]) -> bool:
    return all(span[1] <= start or end <= span[0] for date in dates for start, end in date.spans)


def _dates_at(
    matches: Sequence[tuple[str, re.Match[str]]], form: _DatePattern
) -> list[tuple[str, NameDate]]:
    """Parse the dates at the same place in several names. Return none if they are serial
    numbers."""
    dates = [(name, date) for name, match in matches if (date := _read(name, match, form))]
    if not dates:
        return []
    if any("Y" in layout[1:] and "d" in layout for layout in form.layouts.values()):
        # Read as plain numbers, these dates would sort wrongly. So they stay dates even if a few
        # are mistyped.
        return _with_times(dates) if 2 * len(dates) > len(matches) else []
    if len(dates) < len(matches):
        return []
    if len(form.layouts) > 1 and not set.intersection(*(set(d.by_convention) for _, d in dates)):
        return []
    return _with_times(dates)


def _read(name: str, match: re.Match[str], form: _DatePattern) -> NameDate | None:
    gap = form.pattern.groupindex.get("gap")
    fields = [name[start:end] for i, (start, end) in enumerate(match.regs) if i not in (0, gap)]
    spans, year = [match.span()], None
    if not any("Y" in layout for layout in form.layouts.values()):
        years = _YEAR.finditer(name)
        if near := min(years, key=lambda y: _distance(y.span(), spans[0]), default=None):
            spans, year = sorted([*spans, near.span()]), near[0]
    by_convention = {}
    for convention, layout in form.layouts.items():
        if year and "y" in layout:
            continue
        texts = dict(zip(layout, fields, strict=True))
        if "y" in texts and int(texts["y"]) not in form.years:
            continue
        if date := _date(texts | {"Y": year} if year else texts):
            by_convention[convention] = date
    return NameDate(tuple(spans), by_convention) if by_convention else None


def _distance(one: Span, other: Span) -> int:
    return max(one[0] - other[1], other[0] - one[1])


def _date(texts: Mapping[str, str]) -> Date | None:
    values = {}
    for unit, text in texts.items():
        if len(text) > (4 if unit == "Y" else 2) and text[0] <= "9":
            return None
        value = int(text) if text[0] <= "9" else _MONTH_NUMBERS[text[:3]]
        if unit == "y":
            if len(text) != 2:
                return None
            unit, value = "Y", value + (2000 if value < 70 else 1900)
        if not (1900 <= value < 2100 if unit == "Y" else 1 <= value <= _LARGEST[unit]):
            return None
        values[unit] = value
    if "m" in values:
        values["q"] = (values["m"] + 2) // 3
    if "q" in values:
        values["h"] = (values["q"] + 1) // 2
    return tuple([(unit, values[unit]) for unit in "Yhqmwd" if unit in values])


def _with_times(dates: list[tuple[str, NameDate]]) -> list[tuple[str, NameDate]]:
    if dates[0][1].read(())[-1][0] != "d":
        return dates
    timed = []
    for name, date in dates:
        if clock := _TIME.match(name, date.spans[-1][1]):
            hour, minute, second = (int(clock[unit] or 0) for unit in ("hour", "minute", "second"))
            if hour > 23 or minute > 59 or second > 59:
                return dates
            if clock["half"]:
                hour = hour % 12 + 12 * (clock["half"] == "pm")
            time = ("s", (hour * 60 + minute) * 60 + second)
            by_convention = {
                convention: (*day, time) for convention, day in date.by_convention.items()
            }
            date = NameDate((*date.spans, clock.span()), by_convention)
        timed.append((name, date))
    return timed
