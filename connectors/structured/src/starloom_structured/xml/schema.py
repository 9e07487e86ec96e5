"""Learns the structure of XML elements, and turns them into records."""

from __future__ import annotations

from itertools import chain, count
from typing import Any
from xml.etree.ElementTree import Element

from starloom.batches import OWN_TEXT, limits
from starloom_structured.xml.elements import local_name
from starloom_structured.xml.options import XmlOptions

NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"


class ElementSchema:
    """The attributes and children that the elements at one path have anywhere in the file. It gives
    all records the same structure."""

    def __init__(self, name: str, options: XmlOptions) -> None:
        self.name = name
        self.repeats = name in options.lists
        self._options = options
        self._empty = "" if options.null_values == [] else None
        self.attributes: dict[str, str] = {}
        self.children: dict[str, ElementSchema] = {}
        self._taken: set[str] = set()

    def learn(self, element: Element) -> None:
        for tag in element.attrib:
            if tag not in self.attributes and tag != NIL:
                self.attributes[tag] = self._free_name(tag)
        seen = set()
        for child in element:
            if (schema := self.children.get(child.tag)) is None:
                schema = ElementSchema(self._free_name(child.tag), self._options)
                self.children[child.tag] = schema
            schema.repeats |= child.tag in seen
            seen.add(child.tag)
            if len(child) or child.attrib:
                schema.learn(child)

    def value(self, element: Element) -> Any:
        if not (self.attributes or self.children):
            return element.text or (None if element.get(NIL) in ("true", "1") else self._empty)
        fields: dict[str, Any] = {}
        if element.text and not len(element):
            if not (self.children and element.text.isspace()):
                fields[OWN_TEXT] = element.text
        elif any(t and not t.isspace() for t in (element.text, *[each.tail for each in element])):
            fields[OWN_TEXT] = "".join(element.itertext())
        for tag, text in element.items():
            if tag != NIL:
                fields[self.attributes[tag]] = text
        for child in element:
            schema = self.children[child.tag]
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
