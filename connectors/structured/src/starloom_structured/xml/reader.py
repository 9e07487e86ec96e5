"""Reads the records of one XML file, in two passes: the first finds which elements repeat."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import chain, count
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element

import pyarrow as pa

from starloom import DataError, ReadRequest
from starloom.batches import OWN_TEXT, limits, record_batches
from starloom_structured.nested import listed, warn_of_envelope
from starloom_structured.xml.elements import RecordFinder, local_name
from starloom_structured.xml.options import XmlOptions

_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"


def read_xml(
    file: BinaryIO,
    reopen: Callable[[], AbstractContextManager[BinaryIO]],
    options: XmlOptions,
    request: ReadRequest,
) -> Iterator[pa.RecordBatch]:
    finder, schema = RecordFinder(options), _ElementSchema("", options)
    tags, rows = dict[str, None](), 0
    for element in finder.elements(file):
        schema.learn(element)
        tags[local_name(element.tag)] = None
        rows += 1
        if len(tags) > 1 and not options.records:
            raise DataError(
                f"Its root element holds {listed(tags)}. Say in `records` where the rows are, "
                "as in orders/order."
            )
    if not rows:
        finder.explain_absence(request.warn)
        return
    if rows == 1 and not options.records:
        warn_of_envelope(schema.value(element), "/", request, *tags)
    with reopen() as again:
        records = map(schema.value, RecordFinder(options).elements(again))
        yield from record_batches(
            records, request.types, flatten=options.flatten, numbers_in_text=True
        )


class _ElementSchema:
    """The attributes and children that the elements at one path have anywhere in the file. It gives
    all records the same structure."""

    def __init__(self, name: str, options: XmlOptions) -> None:
        self.name = name
        self.repeats = name in options.lists
        self._options = options
        self._empty = "" if options.null_values == [] else None
        self._attributes: dict[str, str] = {}
        self._children: dict[str, _ElementSchema] = {}
        self._taken: set[str] = set()

    def learn(self, element: Element) -> None:
        for tag in element.attrib:
            if tag not in self._attributes and tag != _NIL:
                self._attributes[tag] = self._free_name(tag)
        seen = set()
        for child in element:
            if (schema := self._children.get(child.tag)) is None:
                schema = _ElementSchema(self._free_name(child.tag), self._options)
                self._children[child.tag] = schema
            schema.repeats |= child.tag in seen
            seen.add(child.tag)
            if len(child) or child.attrib:
                schema.learn(child)

    def value(self, element: Element) -> Any:
        if not (self._attributes or self._children):
            return element.text or (None if element.get(_NIL) in ("true", "1") else self._empty)
        fields: dict[str, Any] = {}
        if element.text and not len(element):
            if not (self._children and element.text.isspace()):
                fields[OWN_TEXT] = element.text
        elif any(t and not t.isspace() for t in (element.text, *[each.tail for each in element])):
            fields[OWN_TEXT] = "".join(element.itertext())
        for tag, text in element.items():
            if tag != _NIL:
                fields[self._attributes[tag]] = text
        for child in element:
            schema = self._children[child.tag]
            if schema.repeats:
                fields.setdefault(schema.name, []).append(schema.value(child))
            else:
                fields[schema.name] = schema.value(child)
        return fields

    def _free_name(self, tag: str) -> str:
        """Return the tag's local name. If a sibling has taken it, add the namespace's prefix or a
        number."""
        limits.check_columns(len(self._taken) + 1)
        name, namespaces = local_name(tag), self._options.namespaces
        prefixed = [f"{key}_{name}" for key, uri in namespaces.items() if tag == f"{{{uri}}}{name}"]
        numbered = (f"{name}_{number}" for number in count(2))
        free = next(each for each in chain([name], prefixed, numbered) if each not in self._taken)
        self._taken.add(free)
        return free
