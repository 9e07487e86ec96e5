"""Finds countries and their regions by the names and codes that people write."""

from __future__ import annotations

import gettext
import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import NamedTuple

_LANGUAGES = ("da", "de", "es", "fi", "fr", "it", "nb", "nl", "pl", "pt", "sv")
_EVERYDAY_NAMES = {
    "GB": "UK, Great Britain, England, Scotland, Wales, Northern Ireland",
    "NL": "Holland, The Netherlands",
    "AE": "UAE",
    "BN": "Brunei",
    "CD": "Democratic Republic of the Congo, DR Congo",
    "CI": "Ivory Coast",
    "PS": "Palestine",
    "RU": "Russia",
    "TR": "Turkey",
    "XK": "Kosovo",
}
# For these countries, GeoNames' region codes are mapped to those of ISO 3166-2.
STATES: dict[str, dict[str, str]] = {
    "US": {},
    "AU": {"01": "ACT", "02": "NSW", "03": "NT", "04": "QLD", "05": "SA", "06": "TAS", "07": "VIC",
           "08": "WA"},
    "CA": {"01": "AB", "02": "BC", "03": "MB", "04": "NB", "05": "NL", "07": "NS", "08": "ON",
           "09": "PE", "10": "QC", "11": "SK", "12": "YT", "13": "NT", "14": "NU"},
}  # fmt: skip
_MARKS = re.compile(r"[\u0300-\u036f.'’]")
_SEPARATORS = re.compile(r"[\s\-–/(),]+")


class Area(NamedTuple):
    country: str
    state: str | None = None
    is_exact: bool = True
    """This is False for a region that can only be matched to its country."""


def fold(name: str) -> str:
    """Return the name in lower case, without accents and punctuation."""
    plain = _MARKS.sub("", unicodedata.normalize("NFKD", name)).casefold()
    return _SEPARATORS.sub(" ", plain).strip()


def country_code(name: str) -> str | None:
    return _countries().get(fold(name))


def areas_named(name: str) -> set[Area]:
    code = country_code(name)
    return _regions().get(fold(name), set()) | ({Area(code)} if code else set())


@cache
def _countries() -> dict[str, str]:
    import pycountry

    spellings = [
        (getattr(country, field), country.alpha_2)
        for country in pycountry.countries
        for field in ("name", "official_name", "common_name")
        if hasattr(country, field)
    ]
    translations = [
        gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language], fallback=True)
        for language in _LANGUAGES
    ]
    codes = [(code, c.alpha_2) for c in pycountry.countries for code in (c.alpha_2, c.alpha_3)]
    everyday = [(n, code) for code, names in _EVERYDAY_NAMES.items() for n in names.split(",")]
    foreign = [(into.gettext(name), code) for into in translations for name, code in spellings]
    return {fold(name): code for name, code in (*foreign, *spellings, *codes, *everyday)}


@cache
def _regions() -> dict[str, set[Area]]:
    import pycountry

    regions = defaultdict(set)
    for region in pycountry.subdivisions:
        country, code = region.code.split("-")
        if country in STATES:
            for name in (region.name, code):
                regions[fold(name)].add(Area(country, code))
        else:
            for name in re.split(r"[\[\],]", region.name)[:2]:
                regions[fold(name)].add(Area(country, is_exact=False))
    return regions
