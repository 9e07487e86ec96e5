"""Finds the city in an address, and rates the confidence of the match."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from starloom_geocode.areas import Area, areas_named, country_code, fold
from starloom_geocode.match import Address, Match

# Large cities have hundreds of other names, some of which are the proper name of a smaller one.
_WEIGHT_OF_OTHER_NAME = 0.05
_HIGH_CONFIDENCE, _MEDIUM_CONFIDENCE = 100, 10
"""These are the factors by which the best city must outweigh the runner-up."""
_LONGEST_ADDRESS = 300


class City(NamedTuple):
    name: str
    other_names: list[str]
    country: str
    country_name: str
    state: str | None
    population: int
    latitude: float
    longitude: float

    def lies_in(self, area: Area) -> bool:
        return self.country == area.country and area.state in (None, self.state)


@dataclass
class _Candidate:
    """One interpretation of an address."""

    city: City
    weight: float
    unknown: int = 0
    """The number of names after the city that match no known area."""
    confirmed: int = 0
    has_more: bool = False
    """True if the address also names something smaller than the city."""
    may_be_area: bool = False

    @property
    def fit(self) -> tuple[int, int]:
        return -self.unknown, self.confirmed


class Gazetteer:
    def __init__(self, cities: Iterable[City]) -> None:
        self._named: dict[str, list[City]] = defaultdict(list)
        for city in cities:
            words = (name for name in city.other_names if not (len(name) < 4 and name.isupper()))
            for name in {fold(name) for name in (city.name, *words)} - {""}:
                self._named[name].append(city)

    def find(self, address: Address) -> Match:
        country = country_code(address.get("country", ""))
        is_unknown_country = "country" in address and not country
        if is_unknown_country or len(address.get("column", "")) > _LONGEST_ADDRESS:
            return Match()
        if "column" in address:
            candidates = list(self._in_text(address["column"], country))
        else:
            regions = [address["region"]] if "region" in address else []
            candidates = list(self._candidates(fold(address.get("city", "")), regions, country))
        if not candidates:
            return Match()
        best = max(candidates, key=lambda each: (each.fit, each.weight))
        runners_up = [r.weight for r in candidates if r.fit == best.fit and r.city is not best.city]
        return _match(best, best.weight / max(runners_up, default=1e-9), "street" in address)

    def _in_text(self, text: str, country: str | None) -> Iterator[_Candidate]:
        """The city is a whole part between commas, or the start of a part that ends in areas."""
        words = (
            [w for w in fold(part).split() if not re.search(r"\d", w)]
            for part in re.split("[,;]", text)
        )
        parts = [each for each in words if each]
        for position, part in enumerate(parts):
            later = [" ".join(each) for each in parts[position + 1 :]]
            for length in range(1, len(part) + 1):
                name = " ".join(part[:length])
                if name not in self._named:
                    continue
                for rest in _as_areas(part[length:]):
                    for candidate in self._candidates(name, [*rest, *later], country):
                        candidate.has_more = position > 0
                        if _is_plausible(candidate, name, [*rest, *later]):
                            yield candidate

    def _candidates(
        self, name: str, within: list[str], country: str | None
    ) -> Iterator[_Candidate]:
        """Yield the cities of this name that lie in every known area of `within`."""
        known, countries = [], {country} if country else None
        for each in reversed(within):
            areas = {a for a in areas_named(each) if not countries or a.country in countries}
            if areas:
                known.append(areas)
                countries = {area.country for area in areas}
        for city in self._named.get(name, ()):
            holding = [[area for area in areas if city.lies_in(area)] for areas in known]
            if all(holding) and country in (None, city.country):
                share = 1 if fold(city.name) == name else _WEIGHT_OF_OTHER_NAME
                confirmed = sum(any(area.is_exact for area in areas) for areas in holding)
                weight = share * max(city.population, 1)
                yield _Candidate(city, weight, len(within) - len(known), confirmed + bool(country))


def _as_areas(words: list[str]) -> Iterator[list[str]]:
    """Yield each way to read these words as zero, one or two areas."""
    for cut in range(len(words) + 1):
        names = [" ".join(each) for each in (words[:cut], words[cut:]) if each]
        if all(map(areas_named, names)):
            yield names


def _is_plausible(candidate: _Candidate, name: str, within: list[str]) -> bool:
    """`Brazil` is the town only if Indiana is named too, but `Singapore` may be the city."""
    areas = [area for area in areas_named(name) if area.is_exact]
    if not areas or any(
        a.state and candidate.city.lies_in(a) for n in within for a in areas_named(n)
    ):
        return True
    candidate.may_be_area = True
    return any(map(candidate.city.lies_in, areas))


def _match(best: _Candidate, lead: float, has_street: bool) -> Match:
    city = best.city
    is_ambiguous = lead < _HIGH_CONFIDENCE or best.may_be_area
    if lead < _MEDIUM_CONFIDENCE or (best.unknown and not best.confirmed):
        confidence = "Low"
    elif is_ambiguous or best.unknown:
        confidence = "Medium"
    else:
        confidence = "High"
    codes = []
    if is_ambiguous:
        codes.append("Ambiguous")
    if has_street or best.has_more:
        codes.append("UpHierarchy")
    name = ", ".join(filter(None, [city.name, city.state, city.country_name]))
    return Match(
        city.latitude,
        city.longitude,
        name,
        "PopulatedPlace",
        confidence,
        ", ".join(codes) or "Good",
    )
