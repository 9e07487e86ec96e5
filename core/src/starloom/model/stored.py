"""Turns a model into one JSON text without secrets, which is stored in the warehouse.

Each scalar starts with a mark that says whether it was plain, was quoted, or is withheld. A
withheld value is read from the model's files again. A credential may have been renewed there. Any
other value must match its stored fingerprint, or an unpublished edit would take effect.
"""

from __future__ import annotations

import json
import re
from typing import Any

from starloom.errors import KeyPath
from starloom.model.masking import OptionMasker
from starloom.model.secrets import Secrets, without_url_passwords
from starloom.plugin.scalars import Items, Scalar
from starloom.redactor import MASK

_PLAIN, _QUOTED, _CREDENTIAL, _FINGERPRINT = "=", "'", "?", "#"


class MissingValue(Scalar):
    """Stands in for a withheld value that the files no longer have."""

    stored: str


def dump(document: Any, masker: OptionMasker, salt: str | None) -> str:
    """Encode a document. Without a `salt`, the text has no fingerprints and is only for showing."""
    encoded = _encoded(document, masker, salt, ())
    return json.dumps(encoded, ensure_ascii=False, separators=(",", ":"))


def restore(
    text: str, current: Any, secrets: Secrets, only: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Decode a stored text.

    Withheld values come from `current`, which is what the files have now.
    """
    stored = {key: value for key, value in json.loads(text).items() if not only or key in only}
    document: dict[str, Any] = _decoded(stored, current, secrets)
    return document


def withholds(text: str) -> bool:
    return f'"{_CREDENTIAL}' in text or f'"{_FINGERPRINT}' in text


def readable(node: Any) -> Any:
    """Remove the marks from a part of a stored text's JSON."""
    if isinstance(node, dict):
        return {key: readable(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(readable, node))
    if node and node[0] == _FINGERPRINT:
        _, fingerprint, shown = node.split(":", 2)
        return f"{shown} (fingerprint {fingerprint[:8]})"
    return node and node[1:]


def _encoded(node: Any, masker: OptionMasker, salt: str | None, at: KeyPath) -> Any:
    if isinstance(node, dict):
        return {k: _encoded(v, masker, salt, (*at, k)) for k, v in node.items()}
    if isinstance(node, list):
        return [_encoded(v, masker, salt, (*at, n)) for n, v in enumerate(node)]
    if node is None:
        return None
    is_missing = isinstance(node, MissingValue)
    if is_missing and node.stored[0] == _FINGERPRINT:
        return node.stored
    text = node.stored[1:] if is_missing else node
    shown = masker.shown(at, text)
    if shown == text and not is_missing:
        return (_PLAIN if node.plain else _QUOTED) + node
    if salt is None or shown == masker.without_credentials(at, text):
        return _CREDENTIAL + shown
    return f"{_FINGERPRINT}{salt}:{_fingerprint(text, salt, masker.secrets)}:{shown}"


def _decoded(node: Any, current: Any, secrets: Secrets) -> Any:
    if isinstance(node, dict):
        own = current if isinstance(current, dict) else {}
        return {Scalar(key): _decoded(value, own.get(key), secrets) for key, value in node.items()}
    if isinstance(node, list):
        others = dict(enumerate(current if isinstance(current, list) else []))
        items = Items(_decoded(value, others.get(n), secrets) for n, value in enumerate(node))
        items.places = []
        return items
    if node is None or node[0] in (_PLAIN, _QUOTED):
        return node and Scalar(node[1:], plain=node[0] == _PLAIN)
    shown = node[1:] if node[0] == _CREDENTIAL else node.split(":", 2)[2]
    if isinstance(current, Scalar) and _matches(node, current, secrets):
        return current
    # The current value is a better placeholder than the mask, as it has the option's type.
    is_usable = isinstance(current, Scalar) and shown == MASK
    missing = MissingValue(current, current.plain) if is_usable else MissingValue(shown)
    missing.stored = node
    return missing


def _matches(stored: str, current: str, secrets: Secrets) -> bool:
    if stored[0] == _CREDENTIAL:
        pattern = ".*".join(map(re.escape, stored[1:].split(MASK)))
        return bool(re.fullmatch(pattern, current, re.DOTALL))
    salt, fingerprint, _ = stored[1:].split(":", 2)
    return _fingerprint(current, salt, secrets) == fingerprint


def _fingerprint(text: str, salt: str, secrets: Secrets) -> str:
    return secrets.fingerprints.of(without_url_passwords(text), salt)
