"""Converts values to text that does not depend on the reader's time zone or the type's width."""

from __future__ import annotations

from typing import Literal

from starloom import Column, DataType, sql

Algorithm = Literal["sha256", "md5"]

_TEXT = DataType("text")


def as_text(column: Column) -> sql.Node:
    value = column.ref()
    if column.type.kind == "text":
        return value
    if column.type.kind == "binary":
        return sql.template("lower(hex(:value))", value=value)
    if column.type.kind == "timestamptz":
        return sql.template("CAST(:value AT TIME ZONE 'UTC' AS TEXT) || 'Z'", value=value)
    # DuckDB would write 0.5 as .5.
    if column.type.kind == "decimal" and not column.type.whole_digits:
        return sql.template(r"regexp_replace(CAST(:value AS TEXT), '^(-?)\.', '\10.')", value=value)
    return sql.cast(value, _TEXT)


def as_stable_text(column: Column) -> sql.Node:
    """Return text that is unchanged if an integer widens to a decimal, or a date to a timestamp."""
    text = as_text(column)
    if column.type.kind == "timestamp":
        return sql.template("regexp_replace(:text, ' 00:00:00$', '')", text=text)
    if column.type.kind == "float" or column.type.scale:
        return sql.template(
            r"CASE WHEN :value = 0 THEN '0' "
            r"ELSE regexp_replace(:text, '\.0*$|(\.\d*[1-9])0*$', '\1') END",
            value=column.ref(),
            text=text,
        )
    return text


def digest(algorithm: Algorithm, value: sql.Node) -> sql.Node:
    return sql.template("md5(:value)" if algorithm == "md5" else "sha256(:value)", value=value)
