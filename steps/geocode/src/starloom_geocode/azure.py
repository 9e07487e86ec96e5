"""The Azure Maps provider, which uses Azure's SDK."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from starloom import ExternalLookup, ModelError, Service, Unanswered
from starloom_geocode.areas import country_code
from starloom_geocode.match import Address, Match

_AZURE = "https://atlas.microsoft.com"
_REGIONAL_ENDPOINT = re.compile(r"https://(\w+\.)?atlas\.microsoft\.com", re.IGNORECASE)
_FIELDS = {
    "street": "addressLine",
    "city": "locality",
    "region": "adminDistrict",
    "postal_code": "postalCode",
    "country": "countryRegion",
}
_PARTLY_DONE = 207


class AzureMaps(Service):
    name = "Azure Maps"
    install = "starloom[azure]"
    batch_size = 100
    requests_per_minute = 540  # The limit is ten in any second, and requests do not arrive evenly.
    keeps_for_days = 180

    def __init__(self, step: ExternalLookup, language: str | None) -> None:
        if not step.api_key:
            raise ModelError(
                "Azure Maps needs `api_key`, from the account's page in the Azure portal. "
                "`provider: local` needs no account.",
                at=("api_key",),
            )
        self._step, self._key, self._language = step, step.api_key, language
        self._endpoint = step.endpoint or _AZURE

    def identity(self) -> object:
        return [
            _AZURE if _REGIONAL_ENDPOINT.fullmatch(self._endpoint) else self._endpoint,
            self._language,
        ]

    def open(self) -> None:
        import pycountry  # noqa: F401
        from azure.core.credentials import AzureKeyCredential
        from azure.maps.search import MapsSearchClient

        self._client = MapsSearchClient(
            AzureKeyCredential(self._key.get_secret_value()),
            endpoint=self._endpoint,
            accept_language=self._language,
            retry_total=0,
            permit_redirects=False,
            use_env_settings=not self._step.is_loopback,
            connection_timeout=min(self._step.timeout, 10),
            read_timeout=self._step.timeout,
        )

    def close(self) -> None:
        self._client.close()

    def ask(self, questions: Sequence[Address]) -> list[Match | Unanswered]:
        ids = [str(number) for number in range(len(questions))]
        sent = [
            {"optionalId": id_, "top": 1, **_item(address)}
            for id_, address in zip(ids, questions, strict=True)
        ]
        try:
            items = self._reply_to({"batchItems": sent})["batchItems"]
            # A failed item may lack its id. Its position identifies it only if no item is missing.
            places = ids if len(items) == len(ids) else [""] * len(items)
            by_id = {
                item.get("optionalId", at): item for at, item in zip(places, items, strict=True)
            }
            return [self._read(by_id.get(id_)) for id_ in ids]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self.garbled() from None

    def _reply_to(self, body: dict[str, Any]) -> Any:
        from azure.core.exceptions import AzureError

        try:
            return self._client.get_geocoding_batch(body)
        except AzureError as error:
            response = getattr(error, "response", None)
            if not response:
                raise self.lost(error) from None
            if response.status_code in (200, _PARTLY_DONE):
                return json.loads(response.text())
            raise self.failure(response.status_code, response.headers, "", error.message) from None

    def _read(self, item: dict[str, Any] | None) -> Match | Unanswered:
        if item is None:
            return Unanswered(f"{self.name} left it out of its reply")
        if error := item.get("error"):
            refusal = f"{self.name} refused it ({error.get('code')})"
            return Unanswered(refusal, error.get("message") or "")
        if not item.get("features"):
            return Match()
        found = item["features"][0]
        longitude, latitude, *_ = found["geometry"]["coordinates"]
        properties = found.get("properties") or {}
        return Match(
            float(latitude),
            float(longitude),
            (properties.get("address") or {}).get("formattedAddress"),
            properties.get("type"),
            properties.get("confidence"),
            ", ".join(properties.get("matchCodes") or []) or None,
        )


def _item(address: Address) -> dict[str, str]:
    """Azure takes either a free-text query or parts, in which a country must be a code."""
    code = country_code(address["country"]) if "country" in address else ""
    if "column" in address or code is None:
        return {"query": ", ".join(address.values())}
    return {_FIELDS[part]: code if part == "country" else text for part, text in address.items()}
