"""Changes one value in a YAML text, and leaves every other byte as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from starloom_wizard.model_files import parsed
from starloom_wizard.yaml_writer import Block, document, flow, key_text

Keys = tuple[str, ...]
_COMMA = re.compile(r"(?:\s|#[^\n]*\n)*(, *)")


class NotEditable(Exception):
    """The value is shared through an anchor, or has an unusual layout."""


class Editor:
    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def put(self, keys: Keys, value: Any) -> None:
        """Set an entry of an existing mapping."""
        *above, key = keys
        written = parsed(document(Block(value=value)))["value"]
        with self._checked(above, lambda mapping: mapping.update({key: written})):
            mapping = self._node(above)
            if found := _entry(mapping, key):
                self._replace(found[0], found[1], value)
            elif mapping.flow_style:
                self._add_to_flow(mapping, f"{key_text(key)}: {flow(value)}")
            else:
                gap = "\n" if isinstance(value, Block) else ""
                self._add_lines(mapping, mapping.value[0][0], gap + document(Block({key: value})))

    def append(self, keys: Keys, item: str) -> None:
        with self._checked(keys, lambda items: items.append(parsed(f"[{flow(item)}]")[0])):
            items = self._node(keys)
            if items.flow_style:
                self._add_to_flow(items, flow(item))
            else:
                self._add_lines(items, items, f"- {flow(item)}\n")

    def remove(self, keys: Keys, name: str) -> None:
        """Remove a mapping's entry or a list's item. If it is the last, remove the parent too."""
        if len(self._node(keys).value) == 1 and _entry(self._node(keys), name):
            self.remove(keys[:-1], keys[-1])
            return
        with self._checked(keys, lambda c: c.pop(name) if isinstance(c, dict) else c.remove(name)):
            collection = self._node(keys)
            found = _entry(collection, name)
            if not found:
                raise NotEditable
            start, end = found[0].start_mark.index, self._end(found[1])
            if collection.flow_style:
                self._remove_from_flow(collection, start, end)
            else:
                self._remove_lines(start, end)

    @contextmanager
    def _checked(self, keys: list[str] | Keys, change: Callable[[Any], object]) -> Iterator[None]:
        """Check that the edited text parses as the old one with `change` applied, or undo it."""
        before = self.text
        expected = part = json.loads(json.dumps(parsed(before)))
        for key in keys:
            part = part[key]
        change(part)
        try:
            yield
            if json.loads(json.dumps(parsed(self.text))) != expected:
                raise NotEditable
        except (YAMLError, NotEditable):
            self.text = before
            raise NotEditable from None

    def _node(self, keys: list[str] | Keys) -> Any:
        yaml = YAML(typ="base", pure=True)
        yaml.composer.warn_double_anchors = False
        node = yaml.compose(self.text)
        for key in keys:
            found = _entry(node, key)
            if not found:
                raise NotEditable
            node = found[1]
        return node

    def _end(self, node: Any) -> int:
        """Return where a node ends. A block's own end mark includes the comments after it."""
        if not (isinstance(node, ScalarNode) or node.flow_style):
            last = node.value[-1]
            return max(map(self._end, last)) if isinstance(last, tuple) else self._end(last)
        return len(self.text[: node.end_mark.index].rstrip())

    def _line_end(self, index: int) -> int:
        return self.text.find("\n", index) + 1 or len(self.text)

    def _splice(self, start: int, end: int, new: str = "") -> None:
        self.text = self.text[:start] + new + self.text[end:]

    def _replace(self, key: Node, old: Any, value: Any) -> None:
        if old.value and (isinstance(old, ScalarNode) or old.flow_style):
            self._splice(old.start_mark.index, self._end(old), flow(value))
        else:
            self._splice(key.end_mark.index, self._end(old), f": {flow(value)}")

    def _add_to_flow(self, collection: Any, item: str) -> None:
        if not collection.value:
            end = collection.end_mark.index - 1
            self._splice(end, end, item)
            return
        last = collection.value[-1]
        end = self._end(last[1] if isinstance(last, tuple) else last)
        self._splice(end, end, f", {item}")

    def _add_lines(self, collection: Node, first: Node, text: str) -> None:
        indent, end = " " * first.start_mark.column, self._line_end(self._end(collection))
        lines = "".join((line and indent + line) + self._newline for line in text.splitlines())
        if self.text[end - 1] != "\n":
            lines = self._newline + lines
        self._splice(end, end, lines)

    def _remove_from_flow(self, collection: Any, start: int, end: int) -> None:
        ends = [self._end(e[1] if isinstance(e, tuple) else e) for e in collection.value]
        after = _COMMA.match(self.text, end)
        if after:
            following = self.text[after.end()]
            self._splice(after.start(1), after.start(1) + 1 if following == "#" else after.end())
            if following in "\r\n":
                start = len(self.text[:start].rstrip(" "))
        self._splice(start, end)
        if not after and len(ends) > 1 and (before := _COMMA.match(self.text, ends[-2])):
            self._splice(*before.span(1), " " if self.text[before.end()] == "#" else "")

    def _remove_lines(self, start: int, end: int) -> None:
        """Remove a value's lines, but keep a comment that follows it."""
        line_start, line_end = self.text.rfind("\n", 0, start) + 1, self._line_end(end)
        before, after = self.text[line_start:start], self.text[end:line_end].lstrip()
        self._splice(line_start, line_end, after and " " * _depth(before) + after)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _entry(collection: Node, name: str) -> tuple[Any, Any] | None:
    """Return the nodes of an entry's key and value. For a list, both are the item."""
    pairs: Mapping[Any, Any] = {}
    if isinstance(collection, MappingNode):
        pairs = dict(collection.value)
    elif isinstance(collection, SequenceNode):
        pairs = {item: item for item in collection.value}
    return next(((key, value) for key, value in pairs.items() if key.value == name), None)
