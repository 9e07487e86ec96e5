"""Streams the elements that `records` names, holding only one at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers import expat

from starloom import DataError
from starloom.batches import limits
from starloom_structured.nested import listed
from starloom_structured.xml.entities import EntityGuard
from starloom_structured.xml.options import XmlOptions

_BLOCK_BYTES = 2**16
_SAMPLE_STEP = 7


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


class RecordFinder:
    def __init__(self, options: XmlOptions) -> None:
        self._path = options.records
        self._steps = []
        for step in (options.records or "/*/*").strip("/").split("/"):
            prefix, _, name = step.rpartition(":")
            self._steps.append(f"{{{options.namespaces[prefix]}}}{name}" if prefix else name)
        self._passed: list[Counter[str]] = []
        """For each step of the path that was reached, the other elements that were found there."""

    def elements(self, file: BinaryIO) -> Iterator[Element]:
        steps, matched, above = self._steps, 0, list[Element]()
        for event, element in _events(file):
            if event == "start":
                if not above:
                    steps, self._passed = self._from_root(element.tag), [Counter()]
                if matched == len(above) < len(steps):
                    matched += self._take_step(steps, matched, element.tag)
                above.append(element)
                if len(above) > limits.NESTING:
                    raise limits.too_deep()
                continue
            above.pop()
            if matched > len(above):
                if matched == len(steps):
                    yield element
                matched -= 1
            if above and matched < len(steps):
                above[-1].remove(element)
        self._steps = steps

    def explain_absence(self, warn: Callable[[str], None]) -> None:
        """Report that no record was found. A single other element may be the heading of an empty
        export, and gives a warning. Repeated ones mean a wrong path."""
        others = self._passed[-1]
        message = (
            f"`records` ({self._path}) leads to no '{self._steps[len(self._passed) - 1]}'. "
            f"In its place is {listed(others)}."
        )
        if len(self._passed) < len(self._steps) or max(others.values(), default=0) > 1:
            raise DataError(message)
        if others:
            warn(message)

    def _from_root(self, root: str) -> list[str]:
        """Return the path's steps from the root element. The user may have left the root out."""
        first = self._steps[0]
        is_absolute = (self._path or "/").startswith("/")
        names_root = first == "*" or local_name(first) == local_name(root)
        is_bare_star = self._steps == ["*"] and not is_absolute
        return (
            self._steps if is_absolute or (names_root and not is_bare_star) else ["*", *self._steps]
        )

    def _take_step(self, steps: list[str], depth: int, tag: str) -> bool:
        if steps[depth] in ("*", tag, local_name(tag)):
            if len(self._passed) == depth + 1 < len(steps):
                self._passed.append(Counter())
            return True
        self._passed[depth][tag] += 1
        return False


def _events(file: BinaryIO) -> Iterator[Any]:
    guard = EntityGuard()
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    block = file.read(_BLOCK_BYTES)
    # Pasted text often has blank lines above its declaration, which XML forbids.
    block = block.lstrip() if block.lstrip().startswith(b"<?xml") else block
    since_tag, tags = 0, set[str]()
    try:
        while block:
            guard.feed(block)
            parser.feed(block)
            events: list[Any] = list(parser.read_events())
            # A record is held whole, so one of endless width must be refused before its end.
            tags.update(element.tag for _, element in events[::_SAMPLE_STEP])
            limits.check_columns(len(tags))
            since_tag = 0 if events else since_tag + len(block)
            limits.check_value(since_tag)
            yield from events
            block = file.read(_BLOCK_BYTES)
        parser.close()
        yield from parser.read_events()
    except (ParseError, expat.ExpatError) as error:
        is_token = error.code == expat.errors.codes[expat.errors.XML_ERROR_INVALID_TOKEN]
        message = f"It is not well-formed XML: {error}."
        if is_token:
            message += (
                " Is there a bare & or <, or text in another encoding than the file declares?"
            )
        raise DataError(message) from None
    except (ValueError, LookupError) as error:
        raise DataError(f"Its encoding cannot be read ({error}). Save it as UTF-8.") from None
