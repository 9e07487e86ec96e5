"""Builds the XML elements of a schema."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, indent, tostring

from sqlglot import Dialect, exp

from starloom.semantic import Labelled

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def element(tag: str, *content: Element | str | None, **attributes: str | bool | None) -> Element:
    """Content and attributes that are None are left out."""
    result = Element(tag)
    for name, value in attributes.items():
        if value is not None:
            result.set(name, str(value).lower() if isinstance(value, bool) else value)
    result.text = "".join(each for each in content if isinstance(each, str))
    result.extend([each for each in content if isinstance(each, Element)])
    return result


def described(result: Element, thing: Labelled) -> Element:
    result.set("caption", thing.label)
    if thing.description:
        result.set("description", thing.description)
    return annotated(result, thing)


def annotated(result: Element, thing: Labelled) -> Element:
    notes = {f"caption.{code.replace('-', '_')}": text for code, text in thing.labels.items()}
    if thing.folder:
        notes["AnalyzerBusinessGroup"] = thing.folder
    if notes:
        each_note = (element("Annotation", text, name=name) for name, text in notes.items())
        result.insert(0, element("Annotations", *each_note))
    return result


def view(name: str, query: exp.Query, warehouse: str) -> Element:
    sql = query.sql(Dialect.get(warehouse))
    return element("View", element("SQL", sql, dialect="generic"), alias=name)


def document(schema: Element) -> str:
    indent(schema)
    text = _NOT_IN_XML.sub(" ", tostring(schema, encoding="unicode")).replace("\r", "&#13;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
