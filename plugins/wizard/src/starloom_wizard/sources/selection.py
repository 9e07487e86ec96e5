"""Chooses which of a source's tables go into the model."""

from __future__ import annotations

import re
import sys

import typer

from starloom import ModelError, console, names
from starloom_wizard.sources.listing import Entry


def pick(entries: list[Entry], globs: list[str]) -> list[Entry]:
    if globs:
        chosen = {entry for glob in globs for entry in _named(entries, glob)}
    elif len(entries) > 1 and sys.stdin.isatty() and sys.stderr.isatty():
        chosen = _ask(entries)
    else:
        return entries
    return [entry for entry in entries if entry in chosen]


def _ask(entries: list[Entry]) -> set[Entry]:
    for number, entry in enumerate(entries, 1):
        files = f" ({len(entry.members)} files)" if len(entry.members) > 1 else ""
        console.say(f"{number:>4}  {entry.name}{files}")
    while True:
        answer = typer.prompt("Which tables? Such as 1 3-5, or names", default="all", err=True)
        try:
            return _answered(entries, answer.strip())
        except ModelError as error:
            console.say(error.message)


def _answered(entries: list[Entry], answer: str) -> set[Entry]:
    if answer.lower() in ("all", ""):
        return set(entries)
    chosen = set()
    for part in map(str.strip, answer.split(",")):
        is_name = names.find(part, (entry.name for entry in entries)) and not part.isdecimal()
        for word in [part] if is_name else part.split():
            chosen.update(_numbered(entries, word) or _named(entries, word))
    if not chosen:
        raise ModelError("Choose at least one.")
    return chosen


def _numbered(entries: list[Entry], word: str) -> list[Entry]:
    span = re.fullmatch(r"([1-9]\d*)(?:-(\d+))?", word)
    last = int(span[2] or span[1]) if span else 0
    return entries[int(span[1]) - 1 : last] if span and last <= len(entries) else []


def _named(entries: list[Entry], glob: str) -> list[Entry]:
    if found := [entry for entry in entries if entry.fits([glob])]:
        return found
    hint = names.suggest(glob, (entry.name for entry in entries))
    raise ModelError(f"The source has no table '{glob}'. {hint}")
