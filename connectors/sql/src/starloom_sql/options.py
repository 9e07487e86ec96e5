"""The options of the sql source."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field, SecretStr

from starloom import JsonValue, Source

if TYPE_CHECKING:
    pass


def _url(given: str) -> str:
    if "://" not in given:
        raise ValueError(
            "`url` looks like sqlite:///shop.db or postgresql://host/database: it starts with the "
            "kind of database."
        )
    return given.strip()


class SqlOptions(Source):
    """The options are apart from the source, so that its readers can import them."""

    url: Annotated[str, AfterValidator(_url)] = Field(
        description="An SQLAlchemy URL, such as `postgresql://host/database`."
    )
    user: str | None = Field(None, description="Replaces the user in the URL.")
    password: SecretStr | None = Field(
        None, description="Replaces the password in the URL. It needs no escaping."
    )
    schema_name: str | None = Field(
        None,
        alias="schema",
        description="The schema that has the tables. The default is the user's own.",
    )
    connect_args: dict[str, JsonValue] = Field(
        {}, description="Arguments for the driver's `connect`."
    )
    isolation_level: str | None = Field(
        None,
        description="A level such as `repeatable read` or `snapshot`. The default is the "
        "database's.",
    )
    timeout: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="How many seconds to wait for a connection (by default 30) or a query (by "
        "default no limit).",
    )
    batch_rows: int = Field(
        20_000, ge=1, le=10_000_000, description="How many rows are fetched at a time."
    )
