"""Providers that run on this machine. They download nothing, and use Azure's category names."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from starloom import EnvironmentFailure, ModelError, Service, located, names
from starloom_language.base import Span, TextStep

_NEUTRAL_WITHIN = 0.05  # VADER's authors advise this threshold.
_ENTITIES = {
    "PERSON": "Person", "PER": "Person", "ORG": "Organization", "NORP": "Group",
    "GPE": "Location", "LOC": "Location", "FAC": "Location", "DATE": "DateTime", "TIME": "DateTime",
    "MONEY": "Quantity", "PERCENT": "Quantity", "CARDINAL": "Quantity", "ORDINAL": "Quantity",
}  # fmt: skip
_PII = {
    "PERSON": "Person", "NRP": "Group", "LOCATION": "Location", "DATE_TIME": "Date",
    "EMAIL_ADDRESS": "Email", "PHONE_NUMBER": "PhoneNumber", "URL": "URL",
    "IP_ADDRESS": "IPAddress", "MAC_ADDRESS": "MACAddress", "CRYPTO": "CryptoWallet",
    "CREDIT_CARD": "CreditCardNumber", "IBAN_CODE": "InternationalBankingAccountNumber",
    "US_SSN": "USSocialSecurityNumber", "US_ITIN": "USIndividualTaxpayerIdentification",
    "US_BANK_NUMBER": "USBankAccountNumber", "US_DRIVER_LICENSE": "USDriversLicenseNumber",
    "US_PASSPORT": "USUKPassportNumber", "UK_NHS": "UKNationalHealthNumber",
    "MEDICAL_LICENSE": "DrugEnforcementAgencyNumber",
}  # fmt: skip


class _Local(Service):
    install = "starloom[local]"
    batch_size = 100
    is_parallel = False

    def __init__(self, step: TextStep) -> None:
        self._step = step

    def _require_english(self) -> None:
        if _language(self._step.language) != "en":
            raise ModelError(
                f"{self.name} is set up for English alone. Use `provider: azure`.", at=("language",)
            )


class Vader(_Local):
    name = "VADER"
    install = "vaderSentiment"
    batch_size = 1_000

    def __init__(self, step: TextStep) -> None:
        super().__init__(step)
        self._require_english()

    def identity(self) -> object:
        return _version("vaderSentiment")

    def open(self) -> None:
        from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

        self._analyser = SentimentIntensityAnalyzer()

    def ask(self, questions: Sequence[str]) -> list[object]:
        # VADER knows "don't" only with a straight apostrophe.
        scored = (self._analyser.polarity_scores(text.replace("’", "'")) for text in questions)
        return [
            [_label(s["compound"]), s["compound"], s["pos"], s["neu"], s["neg"]] for s in scored
        ]


class Spacy(_Local):
    name = "spaCy"

    def identity(self) -> list[object]:
        model = self._model
        if isinstance(model, Path):
            with suppress(OSError, ValueError):
                return [json.loads((model / "meta.json").read_bytes())]
        return [str(model), _version(str(model))]

    def open(self) -> None:
        import spacy

        try:
            self._nlp = spacy.load(self._model)
        except OSError:
            raise EnvironmentFailure(
                f"There is no spaCy model '{self._model}'. Install it with `python -m spacy "
                "download NAME`, or give its folder in `model`.",
                at=("model",),
            ) from None
        if self._nlp.lang not in (_language(self._step.language), "xx"):
            raise ModelError(
                f"The spaCy model is for '{self._nlp.lang}', and `language` is "
                f"'{self._step.language}'. Set `model` and `language` alike.",
                at=("model",),
            )
        if not any("doc.ents" in self._nlp.get_pipe_meta(n).assigns for n in self._nlp.pipe_names):
            raise ModelError("That spaCy model finds no entities.", at=("model",))

    def ask(self, questions: Sequence[str]) -> list[object]:
        return [
            [Span(e.start_char, e.end_char, _named(e.label_, _ENTITIES), None) for e in each.ents]
            for each in self._nlp.pipe(questions)
        ]

    @property
    def _model(self) -> str | Path:
        name = self._step.model or "en_core_web_sm"
        folder = self._step.folder / Path(name).expanduser()
        return folder if folder.is_dir() else name


class Presidio(Spacy):
    name = "Presidio"

    def __init__(self, step: TextStep, categories: list[str]) -> None:
        super().__init__(step)
        self._require_english()
        with located("categories"):
            known = ["All", "Default", *_PII.values()]
            chosen = {names.resolve(name, known, "local category") for name in categories}
        is_all = not chosen or chosen & {"All", "Default"}
        self._wanted = None if is_all else [theirs for theirs in _PII if _PII[theirs] in chosen]

    def identity(self) -> list[object]:
        return [*super().identity(), _version("presidio-analyzer"), self._wanted]

    def open(self) -> None:
        import tldextract
        from presidio_analyzer import AnalyzerEngine
        from presidio_analyzer.nlp_engine import SpacyNlpEngine

        super().open()
        # By default, Presidio downloads a model, and a list of domains for its email check.
        tldextract.extract = tldextract.TLDExtract(cache_dir=None, suffix_list_urls=())
        engine = SpacyNlpEngine()
        engine.nlp = {"en": self._nlp}
        self._analyser = AnalyzerEngine(nlp_engine=engine)

    def ask(self, questions: Sequence[str]) -> list[object]:
        return [
            [self._span(found) for found in self._analyser.analyze(text, "en", self._wanted)]
            for text in questions
        ]

    @staticmethod
    def _span(found: Any) -> Span:
        return Span(found.start, found.end, _named(found.entity_type, _PII), found.score)


def _label(score: float) -> str:
    if abs(score) < _NEUTRAL_WITHIN:
        return "neutral"
    return "positive" if score > 0 else "negative"


def _named(label: str, known: dict[str, str]) -> str:
    return known.get(label) or label.title().replace("_", "")


def _language(tag: str) -> str:
    return tag.lower().replace("_", "-").partition("-")[0]


def _version(distribution: str) -> str | None:
    with suppress(PackageNotFoundError, ValueError):
        return version(distribution)
    return None
