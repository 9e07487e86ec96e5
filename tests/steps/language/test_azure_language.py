import json

import pytest

from starloom_language.sentiment import SentimentStep

from support.http import Reply
from support.inline import assert_complaints, inline
from support.services import AzureLanguage, error
from support.texts import added, kept_beside, text_model

pytestmark = pytest.mark.extended

NOTE = "👩‍👩‍👧 Ann Lee of Leeds wrote from ann@example.com."


@pytest.fixture
def azure():
    with AzureLanguage() as server:
        yield server


@pytest.mark.quick
def test_sentiment_gives_the_label_and_scores_of_the_right_row(bench, azure):
    text_model(bench, ["good", "bad", "so-so", "good and bad"], azure.step("sentiment"))
    bench.run()
    assert list(bench.types())[2:] == [
        f"Sentiment{each}" for each in ("", " Score", " Positive", " Neutral", " Negative")
    ]
    assert added(bench) == [
        ("positive", 0.9, 0.9, 0.1, 0.0),
        ("negative", -0.8, 0.0, 0.2, 0.8),
        ("neutral", 0.0, 0.1, 0.8, 0.1),
        ("mixed", 0.05, 0.45, 0.15, 0.4),
    ]


@pytest.mark.quick
def test_a_long_text_is_scored_to_its_end_by_the_length_of_its_pieces(bench, azure):
    first = "good ".ljust(5118, "x") + ". "
    texts = [first + "bad".ljust(1280, "y"), first + "z" * 1280]
    text_model(bench, texts, azure.step("sentiment", into="Mood"))
    bench.run()
    assert added(bench) == [
        ("mixed", 0.56, 0.72, 0.12, 0.16),
        ("positive", 0.72, 0.74, 0.24, 0.02),
    ]
    assert len(azure.paid) == 3


def test_pii_is_hidden_in_either_style_for_one_payment(bench, azure):
    every = ["Address", "Email", "Person"]
    for options, text, found in [
        ({}, "👩‍👩‍👧 ******* of ***** wrote from ***************.", every),
        ({"redact_with": "category"}, "👩‍👩‍👧 [Person] of [Address] wrote from [Email].", every),
        ({"min_confidence": 0.5}, "👩‍👩‍👧 ******* of Leeds wrote from ***************.", every[1:]),
    ]:
        text_model(bench, [NOTE, "Nothing here."], azure.step("pii", **options))
        bench.run()
        assert added(bench) == [(text, json.dumps(found)), ("Nothing here.", "[]")]
    assert len(azure.requests) == 1
    assert azure.requests[0].json["parameters"]["piiCategories"] == ["All"]


def test_chosen_categories_are_asked_for_and_no_text_is_cached(bench, azure):
    text_model(bench, [NOTE], azure.step("pii"))
    bench.run()
    step = azure.step("pii", categories="email", into="text")
    text_model(bench, [NOTE], step, sensitive="text")
    bench.run()
    assert bench.rows() == [(1, NOTE.replace("ann@example.com", "*" * 15), '["Email"]')]
    assert not any(each in kept_beside(bench) for each in (b"Ann", b"Leeds", b"example", b"wrote"))


@pytest.mark.parametrize("filler", ["word ", "A sentence. ", "-", "😀"])
def test_nothing_is_missed_or_doubled_wherever_a_long_text_is_cut(bench, azure, filler):
    padding = filler * 12_000
    texts = [
        f"{padding[:at]} Ann Lee {padding[: 11_000 - at]} bo@example.com"
        for at in (*range(5105, 5125, 3), *range(4710, 4725, 3), *range(4910, 4925, 3))
    ]
    quick = {"requests_per_minute": 60_000}
    text_model(bench, texts, azure.step("pii", **quick), azure.step("entities", **quick))
    bench.run()
    for text, (redacted, _, entities) in zip(texts, added(bench), strict=True):
        assert redacted == text.replace("Ann Lee", "*" * 7).replace("bo@example.com", "*" * 14)
        assert [each["text"] for each in json.loads(entities)] == ["Ann Lee", "bo@example.com"]


def test_entities_are_ready_for_unnest(bench, azure):
    unnest = {"type": "unnest", "column": "Entities", "index_column": "n", "value_column": "e"}
    fields = {name: f"e ->> '{name}'" for name in ("category", "confidence")}
    fields |= {"name": "e ->> 'text'"}
    text_model(bench, [NOTE, "Nothing."], azure.step("entities"), unnest | {"calculations": fields})
    bench.run()
    assert bench.rows("T", "id, n, name, category, confidence") == [
        (1, 1, "Ann Lee", "Person", "0.9"),
        (1, 2, "Leeds", "Address", "0.4"),
        (1, 3, "ann@example.com", "Email", "0.8"),
    ]


@pytest.mark.parametrize("bad", ["poison", "sinks"], ids=["in a 200", "as a 400"])
@pytest.mark.parametrize("key", ["id", []])
def test_a_refused_document_fails_alone_and_is_never_quoted(bench, azure, bad, key):
    texts = ["Ann Lee", f"Bo Diaz {bad}", "Leeds"]
    text_model(bench, texts, azure.step("pii", on_failure="skip"), key=key)
    (warning,) = bench.run().warnings
    assert [row[0] for row in added(bench)] == ["*******", None, "*****"]
    assert "(InvalidDocument)" in warning.message
    assert "Diaz" not in warning.message
    assert sorted(azure.paid) == ["Ann Lee", "Leeds"]


def spoil(change):
    def edit(body):
        documents = body["results"]["documents"]
        for each in [each for each in documents if each["redactedText"] == "*****"]:
            change(documents, each)
        return body

    return edit


@pytest.mark.parametrize(
    ("change", "other", "reason"),
    [
        (list.remove, "Bo Diaz", "left it out"),
        (list.remove, "poison", "left it out"),
        (lambda _, each: each["entities"][0].update(offset=1), "Bo Diaz", "do not fit the text"),
        (
            lambda _, each: each.update(warnings=[{"code": "DocumentTruncated", "message": ""}]),
            "Bo Diaz",
            "only a part",
        ),
    ],
)
def test_a_doubtful_answer_is_a_failure(bench, azure, change, other, reason):
    azure.edit = spoil(change)
    text_model(bench, ["Ann Lee", "Leeds", other], azure.step("pii", on_failure="skip"))
    assert reason in bench.run().warnings[0].message
    assert [row[0] for row in added(bench)][:2] == ["*******", None]


def test_a_spent_quota_stops_at_once(bench, azure):
    words = "Out of call volume quota for TextAnalytics F0 pricing tier. Please retry after 9 days."
    azure.faults = [error(403, "403", words, {"Retry-After": "1"}), Reply("No", 403)]
    text_model(bench, map(str, range(50)), azure.step("sentiment", on_failure="skip"))
    assert "The quota of Azure Language is used up" in bench.fail("source")
    assert "`api_key`" in bench.fail("source")
    assert len(azure.requests) == 2


def test_language_and_model_are_sent_and_are_part_of_the_cache_key(bench, azure):
    for options in ({}, {"language": "de"}, {"model": "2025-11-01"}, {"model": "latest"}):
        text_model(bench, ["good"], azure.step("sentiment", **options))
        bench.run()
    sent = [request.json for request in azure.requests]
    assert [each["analysisInput"]["documents"][0]["language"] for each in sent] == [
        "en",
        "de",
        "en",
    ]
    assert sent[2]["parameters"]["modelVersion"] == "2025-11-01"
    for options, words in [
        ({"language": "xx"}, "language 'xx'"),
        ({"model": "1"}, "model version"),
    ]:
        text_model(bench, ["good"], azure.step("sentiment", on_failure="skip", **options))
        assert words in bench.fail("model")


@pytest.mark.quick
def test_azure_resources_share_their_answers_but_no_other_server_does():
    hosts = ["dev.cognitiveservices.azure.com", "live.cognitiveservices.azure.com", "example.com"]
    steps = [SentimentStep(endpoint=f"https://{host}/", api_key="k") for host in hosts]
    dev, live, other = (step.service().identity() for step in steps)
    assert dev == live != other


@pytest.mark.quick
def test_mistakes(bench):
    step = {"type": "pii", "column": "text", "endpoint": "https://example.com", "api_key": "none!"}
    local = {"column": "text", "provider": "local"}
    cases = [
        (step | {"categories": ["Email", "Phonenumbr"]}, "Did you mean 'PhoneNumber'?"),
        (step | {"api_key": ""}, "needs `api_key`"),
        (step | {"endpoint": ""}, "needs `endpoint`"),
        (step | local | {"categories": "Address"}, "no local category 'Address'"),
        (local | {"type": "sentiment", "language": "de"}, "English alone"),
    ]
    assert_complaints(bench, {"In": inline("text text", [["a"]])}, cases)
