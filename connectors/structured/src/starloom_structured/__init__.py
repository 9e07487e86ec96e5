"""Reads JSON, XML and Parquet files."""

import starloom


@starloom.hookimpl
def starloom_sources() -> "list[type[starloom.Source]]":
    from starloom_structured.json.source import JsonSource
    from starloom_structured.parquet.source import ParquetSource
    from starloom_structured.xml.source import XmlSource

    return [JsonSource, XmlSource, ParquetSource]
