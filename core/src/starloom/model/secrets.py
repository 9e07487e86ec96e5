"""Keeps what came from the environment, and what is not harmless, out of all that is shown."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path

from starloom.datatypes import natural_type
from starloom.errors import KeyPath, StarloomError
from starloom.model.fingerprints import Fingerprints
from starloom.plugin.conditions import split_commas
from starloom.plugin.scalars import Value
from starloom.redactor import MASK, SHORTEST, Redactor, without_credentials

_SIGNATURE = re.compile(r"[?&](?:x-\w+-)?sig(?:nature)?=", re.IGNORECASE)
# What is issued anew with a signature, by S3, Google Cloud Storage, CloudFront and Azure.
_TERMS = re.compile(
    r"(?:x-(?:amz|goog)-[\w-]+|awsaccesskeyid|googleaccessid|expires|policy|key-pair-id"
    r"|s(?:[eiprstv]|rt|pr|ip|es|dd|cid|[au]oid|k(?:oid|tid|[estv])))=.*",
    re.IGNORECASE,
)
_ORDINARY = re.compile(r"[A-Za-z][a-z]*(?:[ _][a-z]+)*|\d{4}(?:-\d\d){0,2}")
_PASSED_ON = ("storage_options", "connect_args")
CREDENTIAL_KEY = re.compile(
    r"pwd|passw|passphrase|secret|cookie|credential|(?:token|key|auth|authorization)$",
    re.IGNORECASE,
)


class Secrets:
    def __init__(self, model_folder: Path) -> None:
        self.fingerprints = Fingerprints(model_folder)
        self.places: set[KeyPath] = set()
        """The options that have a value from the environment."""
        self._known = Redactor()
        """The credentials, and the values from the environment."""
        self._withheld: dict[str, str] = {}
        """The value of each other option that is not harmless → what is shown for it."""
        self._redactors: dict[bool, Redactor] = {}
        """Made of those two when needed, and forgotten when they change."""
        self._in_sql: list[tuple[KeyPath, str, Redactor]] = []
        """Each variable that can become a part of SQL: its place, value and spellings."""
        self.may_quote_options: Callable[[KeyPath], bool] = lambda at: True
        """Whether a plugin that has withheld options may have worded a message about this place."""
        self._credentials: set[tuple[object, str]] = set()

    def add_variable(self, name: str, value: str, at: KeyPath) -> None:
        self.places.add(at)
        is_in_sql = at[0] not in ("sources", "warehouse") or "parameters" in at
        spellings = Redactor()
        for text in (value, *(_literals_in(value) if is_in_sql else ())):
            self._known.add(text, f"${{{name}}}")
            spellings.add(text)
        self._in_sql += [(at, value, spellings)] if is_in_sql else []
        self._redactors.clear()

    def add_credential(self, path: KeyPath, value: str) -> None:
        self._credentials.add((key_of(path), value))
        self._known.add(value, MASK)
        self._redactors.clear()

    def add_option(self, path: KeyPath, value: str) -> None:
        """Notes an option that is a credential, or the credentials that stand within it."""
        if _is_passed_on(path) and any(CREDENTIAL_KEY.search(str(key)) for key in path):
            self.add_credential(path, value)
        elif "://" in value or _is_passed_on(path):
            self._known.add_credentials_in(value)
            self._redactors.clear()

    def add_withheld(self, value: str, shown_as: str) -> None:
        if len(value) >= SHORTEST:
            self._withheld.setdefault(value, shown_as)
            self._redactors.clear()

    def add_column(self, name: str) -> None:
        """Its name is stored anyway, so an option such as `sort: name` does not hide it."""
        if self._withheld.pop(name, None):
            self._redactors.clear()

    def slow_fingerprints(self, is_used: Callable[[KeyPath], bool]) -> list[str]:
        """Parts for a quick fingerprint of SQL, which make each guess at its variables slow."""
        return self._slow({value for at, value, _ in self._in_sql if is_used(at)})

    def slow_fingerprints_in(self, sql: str) -> list[str]:
        """The same for compiled SQL, which no longer tells where its values came from."""
        return self._slow({value for _, value, each in self._in_sql if each.appears_in(sql)})

    def is_credential(self, at: KeyPath, written: str) -> bool:
        """Such an option may be renewed, and the source still gives the same rows."""
        return (key_of(at), written) in self._credentials

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """From the message of an error in the block."""
        try:
            yield
        except StarloomError as error:
            error.message = self.hide(error.message)
            raise

    def appear_in(self, text: str) -> bool:
        return self._known.appears_in(text)

    def hide(self, text: str, at: KeyPath = ()) -> str:
        """`text`, with `${NAME}` in place of each value that came from there, and without the
        withheld options. Where it is about a place that has none, ordinary words stay."""
        return self._redactor(spares_words=bool(at) and not self.may_quote_options(at)).hide(text)

    def hide_in_harmless(self, text: str) -> str:
        """For a name or for the model's own SQL, in which an option's value is a coincidence."""
        return self._known.hide(text)

    def _redactor(self, spares_words: bool) -> Redactor:
        if (redactor := self._redactors.get(spares_words)) is None:
            redactor = deepcopy(self._known)
            for value, shown_as in self._withheld.copy().items():
                if not (spares_words and _ORDINARY.fullmatch(value)):
                    redactor.add(value, shown_as, as_word=True)
            self._redactors[spares_words] = redactor
        return redactor

    def _slow(self, values: set[str]) -> list[str]:
        return [self.fingerprints.of(value, "sql") for value in sorted(values)]


def without_url_passwords(text: str) -> str:
    """What stays the same in a URL when its password, token or signature is renewed."""
    if "://" not in text:
        return text
    if _SIGNATURE.search(text):
        address, _, query = text.partition("?")
        text = f"{address}?{'&'.join(p for p in query.split('&') if not _TERMS.fullmatch(p))}"
    return without_credentials(text)


def key_of(path: KeyPath) -> object:
    return next((step for step in reversed(path) if isinstance(step, str)), None)


def _is_passed_on(path: KeyPath) -> bool:
    return any(key in _PASSED_ON for key in path)


def _literals_in(value: str) -> Iterator[str]:
    """What SQL makes of a value: the items of a list, each spelt as its type spells it."""
    quoted = [each.replace("''", "'") for each in re.findall(r"'((?:[^']|'')*)'", value)]
    for item in (value.strip(), *quoted, *(each.text for each in split_commas(Value(value)))):
        yield item
        text = re.sub(r"^[+-]?0*(?=\d)", "", item)
        for each in (item, text):
            with suppress(ValueError, ArithmeticError):
                typed = natural_type(each).value(each)
                yield from [] if isinstance(typed, bool) else [str(typed)]
        if re.fullmatch(r"\d+\.\d+", text):
            yield text.rstrip("0").rstrip(".")
