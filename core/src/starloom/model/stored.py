"""A model's files as one text, which is stored with the warehouse and holds no secret.

It is JSON. Each scalar starts with a mark: it was plain, was quoted, or is withheld and is then
read from the model's files again. A credential may have been renewed there. Any other value must
still have its fingerprint, or an edit that is not published would take effect.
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
    """Without a `salt` it has no fingerprints, and is only for showing."""
    encoded = _encoded(document, masker, salt, ())
    return json.dumps(encoded, ensure_ascii=False, separators=(",", ":"))


def restore(text: str, design: Any, secrets: Secrets, only: tuple[str, ...] = ()) -> dict[str, Any]:
    """`design` is the document that the files have now, if they can be read."""
    stored = {key: value for key, value in json.loads(text).items() if not only or key in only}
    document: dict[str, Any] = _decoded(stored, design, secrets)
    return document


def withholds(text: str) -> bool:
    return f'"{_CREDENTIAL}' in text or f'"{_FINGERPRINT}' in text


def readable(node: Any) -> Any:
    """A part of a stored text's JSON, without the marks."""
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
    is_lacking = isinstance(node, MissingValue)
    if is_lacking and node.stored[0] == _FINGERPRINT:
        return node.stored
    text = node.stored[1:] if is_lacking else node
    shown = masker.shown(at, text)
    if shown == text and not is_lacking:
        return (_PLAIN if node.plain else _QUOTED) + node
    if salt is None or shown == masker.without_credentials(at, text):
        return _CREDENTIAL + shown
    return f"{_FINGERPRINT}{salt}:{_fingerprint(text, salt, masker.secrets)}:{shown}"


def _decoded(node: Any, design: Any, secrets: Secrets) -> Any:
    if isinstance(node, dict):
        own = design if isinstance(design, dict) else {}
        return {Scalar(key): _decoded(value, own.get(key), secrets) for key, value in node.items()}
    if isinstance(node, list):
        others = dict(enumerate(design if isinstance(design, list) else []))
        items = Items(_decoded(value, others.get(n), secrets) for n, value in enumerate(node))
        items.places = []
        return items
    if node is None or node[0] in (_PLAIN, _QUOTED):
        return node and Scalar(node[1:], plain=node[0] == _PLAIN)
    shown = node[1:] if node[0] == _CREDENTIAL else node.split(":", 2)[2]
    if isinstance(design, Scalar) and _is_same(node, design, secrets):
        return design
    # Whatever the files have now is more likely to be of the option's type than the mask is.
    is_usable = isinstance(design, Scalar) and shown == MASK
    lacking = MissingValue(design, design.plain) if is_usable else MissingValue(shown)
    lacking.stored = node
    return lacking


def _is_same(stored: str, design: str, secrets: Secrets) -> bool:
    if stored[0] == _CREDENTIAL:
        pattern = ".*".join(map(re.escape, stored[1:].split(MASK)))
        return bool(re.fullmatch(pattern, design, re.DOTALL))
    salt, fingerprint, _ = stored[1:].split(":", 2)
    return _fingerprint(design, salt, secrets) == fingerprint


def _fingerprint(text: str, salt: str, secrets: Secrets) -> str:
    return secrets.fingerprints.of(without_url_passwords(text), salt)
