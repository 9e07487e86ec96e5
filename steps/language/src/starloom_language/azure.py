"""The Azure Language providers, which use Azure's SDK."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from starloom import ModelError, Service, SourceError, Unanswered, located, names
from starloom_language.base import Span, TextStep

if TYPE_CHECKING:
    from azure.core.exceptions import HttpResponseError

# All Azure resources give the same answers, so environments with different ones share the cache.
_AZURE_ENDPOINT = re.compile(
    r"https://[\w-]+\.(cognitiveservices\.azure|api\.cognitive\.microsoft|services\.ai\.azure)\.com",
    re.IGNORECASE,
)
Documents = list[dict[str, str]]


class _AzureLanguage(Service):
    name = "Azure Language"
    install = "starloom[azure]"
    batch_size = 5
    requests_per_minute = 1_000

    def __init__(self, step: TextStep) -> None:
        if not (step.endpoint and step.api_key):
            missing = "api_key" if step.endpoint else "endpoint"
            raise ModelError(
                f"Azure Language needs `{missing}`, from the resource's page in the Azure portal. "
                "`provider: local` needs no account.",
                at=(missing,),
            )
        self._step, self._endpoint, self._key = step, step.endpoint, step.api_key

    def identity(self) -> list[object]:
        place = "Azure" if _AZURE_ENDPOINT.fullmatch(self._endpoint) else self._endpoint
        return [place, self._step.language.lower(), self._step.model or "latest"]

    def open(self) -> None:
        from azure.ai.textanalytics import TextAnalyticsClient
        from azure.core.credentials import AzureKeyCredential

        self._client = TextAnalyticsClient(
            self._endpoint,
            AzureKeyCredential(self._key.get_secret_value()),
            default_language=self._step.language,
            retry_total=0,
            permit_redirects=False,
            use_env_settings=not self._step.is_loopback,
            connection_timeout=min(self._step.timeout, 10),
            read_timeout=self._step.timeout,
        )

    def close(self) -> None:
        self._client.close()

    @abstractmethod
    def analyse(self, documents: Documents, **options: Any) -> Sequence[Any]: ...

    @abstractmethod
    def answer(self, text: str, result: Any) -> object: ...

    def ask(self, questions: Sequence[str]) -> list[object]:
        from azure.core.exceptions import AzureError, DeserializationError, HttpResponseError

        documents = [{"id": str(number), "text": text} for number, text in enumerate(questions)]
        try:
            results = self.analyse(
                documents, model_version=self._step.model, disable_service_logs=True
            )
            by_id = {result.id: result for result in results}
            return [self._read(each["text"], by_id.get(each["id"])) for each in documents]
        except AzureError as error:
            if isinstance(error, HttpResponseError) and error.response:
                raise self._http_error(error) from None
            raise self.lost(error) from None
        except KeyError:  # The SDK raises this for a reply that has an error and lacks a document.
            raise Unanswered(f"{self.name} left it out of its reply") from None
        except (AttributeError, TypeError, DeserializationError):
            raise self.garbled() from None

    def _read(self, text: str, result: Any) -> object:
        if result is None:
            return Unanswered(f"{self.name} left it out of its reply")
        if result.is_error and result.error.code == "UnsupportedLanguageCode":
            raise ModelError(
                f"{self.name} does not take the language '{self._step.language}' here.",
                at=("language",),
            )
        if result.is_error:
            return Unanswered(f"{self.name} refused it ({result.error.code})", result.error.message)
        if any(warning.code == "DocumentTruncated" for warning in result.warnings):
            return Unanswered(f"{self.name} read only a part of it")
        return self.answer(text, result)

    def _http_error(self, error: HttpResponseError) -> Exception:
        assert error.response
        assert error.status_code
        code = (error.error and error.error.code) or ""
        if error.status_code < 300:
            return self.garbled()
        if code == "ModelVersionIncorrect":
            return ModelError(f"{self.name} has no such model version any more.", at=("model",))
        if code in ("InvalidParameterValue", "InvalidRequestBodyFormat"):
            return SourceError(f"{self.name} refuses the step's options ({code}). Check them.")
        headers = error.response.headers  # type: ignore[attr-defined]
        return self.failure(error.status_code, headers, code, error.message)

    def _spans(self, text: str, entities: Sequence[Any]) -> list[Span] | Unanswered:
        spans = [
            Span(e.offset, e.offset + e.length, e.category, e.confidence_score) for e in entities
        ]
        if [text[span.start : span.end] for span in spans] != [each.text for each in entities]:
            return Unanswered(f"the places that {self.name} gives do not fit the text")
        return spans


class Sentiment(_AzureLanguage):
    batch_size = 10

    def analyse(self, documents: Documents, **options: Any) -> Sequence[Any]:
        return self._client.analyze_sentiment(documents, **options)

    def answer(self, text: str, result: Any) -> object:
        scores = result.confidence_scores
        balance = scores.positive - scores.negative
        return [result.sentiment, balance, scores.positive, scores.neutral, scores.negative]


class Entities(_AzureLanguage):
    def analyse(self, documents: Documents, **options: Any) -> Sequence[Any]:
        return self._client.recognize_entities(documents, **options)

    def answer(self, text: str, result: Any) -> object:
        return self._spans(text, result.entities)


class Pii(_AzureLanguage):
    def __init__(self, step: TextStep, categories: list[str]) -> None:
        super().__init__(step)
        self._categories = sorted(_resolve_categories(categories)) if categories else ["All"]

    def identity(self) -> list[object]:
        return [*super().identity(), self._categories]

    def analyse(self, documents: Documents, **options: Any) -> Sequence[Any]:
        wanted: list[Any] = self._categories
        return self._client.recognize_pii_entities(documents, categories_filter=wanted, **options)

    def answer(self, text: str, result: Any) -> object:
        return self._spans(text, result.entities)


def _resolve_categories(categories: list[str]) -> set[str]:
    """Check the names, because the SDK sends a misspelt one unchanged, and it hides nothing."""
    with suppress(ModuleNotFoundError), located("categories"):  # `open` says what to install.
        from azure.ai.textanalytics import PiiEntityCategory

        known = [*(each.value for each in PiiEntityCategory), "PersonType"]
        return {names.resolve(name, known, "category") for name in categories}
    return set(categories)
