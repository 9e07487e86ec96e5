from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from starloom import Unanswered
from starloom_openai.outputs import Output, read
from starloom_openai.step import OpenAIStep

from support.inline import assert_complaints, inline
from support.services import OpenAI, completion, error
from support.texts import added, text_model

pytestmark = [pytest.mark.usefixtures("no_backoff"), pytest.mark.extended]


@pytest.fixture
def chat():
    with OpenAI() as server:
        yield server


@pytest.mark.quick
def test_simple_mode_sends_the_question_and_the_value_and_nothing_else(bench, chat):
    chat.say = lambda text: " Yes.\n"
    text_model(bench, ["Is {text} here?"], chat.step(question="Polite?"))
    bench.run()
    message = {"role": "user", "content": "Polite?\n\nIs {text} here?"}
    assert [request.json for request in chat.requests] == [{"model": "m", "messages": [message]}]
    assert bench.rows("T", "Answer") == [("Yes.",)]


@pytest.mark.quick
def test_a_prompt_takes_each_value_as_text_once(bench, chat):
    rows = [["{b} \\1", "1.50"], ["x", None], ["x", None], [None, None], ["", "2"], ["2.00", None]]
    step = chat.step(prompt='{A} costs {[Unit Price]}: {{"a": 1}}', system="About {a}", into="N")
    bench.model(pipelines={"T": inline("a text; Unit Price decimal(9,2)", rows, steps=step)})
    bench.run()
    assert sorted([m["content"] for m in each.json["messages"]] for each in chat.requests) == [
        ["About ", ' costs 2.00: {"a": 1}'],
        ["About 2.00", '2.00 costs : {"a": 1}'],
        ["About x", 'x costs : {"a": 1}'],
        ["About {b} \\1", '{b} \\1 costs 1.50: {"a": 1}'],
    ]
    assert [n for _, _, n in bench.rows()] == ["21", "21", "18", "18", "27", None]


def test_outputs_are_typed_columns(bench, chat):
    chat.say = lambda text: (
        '{"Topic": "late", "Count": 3.0, "Amount": 12345678901234567.800, "Share": 1e-2, '
        '"Urgent": false, "Due": "2025-02-28", "At": "09:30:00", '
        '"Sent": "2025-01-01T12:00:00+02:00", "Code": null, "Stars": "5"}'
    )
    outputs = {"Topic": ["late", "other"], "Count": "integer", "Amount": "decimal(20,2)"}
    outputs |= {"Share": "float", "Urgent": "boolean", "Due": "date", "At": "time"}
    outputs |= {"Sent": "timestamptz", "Code": "text(3) or null", "Stars": [1, 5, None]}
    text_model(bench, ["a"], chat.step(question="?", outputs=outputs, into="AI"))
    bench.run()
    sent = datetime(2025, 1, 1, 10, tzinfo=UTC)
    numbers = (3, Decimal("12345678901234567.80"), 0.01)
    assert added(bench) == [
        ("late", *numbers, False, date(2025, 2, 28), time(9, 30), sent, None, "5")
    ]
    assert bench.types()["AI Amount"] == "DECIMAL(20,2)"
    asked = chat.requests[0].json["response_format"]["json_schema"]["schema"]["properties"]
    assert asked["Topic"] == {"type": "string", "enum": ["late", "other"]}
    assert asked["Stars"] == {"type": ["string", "null"], "enum": ["1", "5", None]}
    assert asked["Count"] == {"type": "integer"}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("type_", "answers"),
    [
        ("integer", ["1.5", '"1"', "true", "null", "9223372036854775808", "1e999999999", "[1]"]),
        ("decimal(4,2)", ["1.239", "100", "NaN"]),
        ("float", ["1e999", "Infinity"]),
        ("boolean", ["1", '"true"']),
        ("date", ['"2025-02-30"', '"01/02/2025"', '"2025-01-01T10:00"', "20250101"]),
        ("time", ['"10:00+02:00"']),
        ("timestamp", ['"2025-01-01T10:00Z"']),
        ("timestamptz", ['"2025-01-01T10:00"']),
        ("text(2)", ['"abc"', "1", '"\\ud800"', '"\\u0000"']),
        (["a", "b"], ['"A"', '"c"', "null"]),
    ],
    ids=str,
)
def test_a_value_that_does_not_fit_is_no_answer(type_, answers):
    for answer in answers:
        with pytest.raises(Unanswered, match="'x' is not"):
            read(f'{{"x": {answer}}}', {"x": Output.of(type_)})


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion({"n": 1}, "length"), "cut off; raise `max_tokens`"),
        (completion({"n": 1}, "content_filter"), "content filter"),
        (completion(None, refusal="I will not."), "the model refused: I will not."),
        (completion(None), "is empty"),
        (completion("Sure! 1"), "not JSON"),
        (completion('{"n": 1e999999999999999999999}'), "not JSON"),
        (completion({"m": 1}), "has no 'n'"),
        (completion({"n": "one"}), "not of the type integer"),
        (error(400, "content_filter", param="prompt"), "(content_filter)"),
        (error(400, "context_length_exceeded", param="messages"), "(context_length_exceeded)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_answer_that_is_not_whole_is_a_failure_and_is_not_kept(bench, chat, reply, reason):
    chat.say = lambda text: reply if "bad" in text else {"n": 2}
    step = chat.step(question="?", outputs={"n": "integer"}, on_failure="skip")
    text_model(bench, ["good", "bad"], step)
    assert reason in bench.run().warnings[0].message
    assert (added(bench), len(chat.requests)) == ([2, None], 2)
    chat.say = lambda text: {"n": 3}
    bench.run()
    assert (added(bench), len(chat.requests)) == ([2, 3], 3)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("fault", "category", "cure"),
    [
        (error(429, "insufficient_quota", type="insufficient_quota"), "source", "Add credit"),
        (error(429, "credit_balance_exhausted", type="insufficient_quota"), "source", "Add credit"),
        (error(429, "project_spend_limit_exceeded", type="other"), "source", "Add credit"),
        (error(404, "DeploymentNotFound"), "source", "Check `model`"),
        (error(403, "model_not_found"), "source", "Check `model`"),
        (error(400, "unsupported_value", "Only 1.", param="temperature"), "model", "`temperature`"),
    ],
)
def test_what_no_retry_cures_stops_at_once(bench, chat, fault, category, cure):
    chat.faults = [fault]
    text_model(bench, "abcdef", chat.step(question="?", temperature=0, on_failure="skip"))
    assert cure in bench.fail(category)
    assert len(chat.requests) == 1


@pytest.mark.quick
def test_the_cache_key_has_what_changes_an_answer_and_no_more(bench, chat):
    chat.say = lambda text: {"n": 1}
    changes = [{}, {"question": "!"}, {"system": "Be brief."}, {"temperature": 0}]
    changes += [{"parameters": {"seed": 1}}, {"outputs": {"n": "integer"}}]
    changes += [{"outputs": {"n": "decimal(9,1)"}}, {"outputs": {"n": "decimal(8,1)"}}]
    for count, change in enumerate(changes, 1):
        for more in ({"max_tokens": 50}, {"into": "Other", "timeout": 9}):
            text_model(bench, ["a"], chat.step(question="?") | change | more)
            bench.run()
            assert len(chat.requests) == count
    assert chat.requests[3].json["temperature"] == 0
    assert chat.requests[4].json["seed"] == 1
    assert chat.requests[0].json["max_completion_tokens"] == 50
    text_model(bench, ["a"], chat.step(question="?", model="another"))
    assert "no model 'another'" in bench.fail("source")


@pytest.mark.quick
def test_parameters_are_numbers_however_they_are_spelt(bench, chat):
    text_model(bench, ["a"], chat.step(question="?", parameters={"top_p": 0.75, "user": "1.10"}))
    model = bench.folder / "starloom.yaml"
    model.write_text(model.read_text().replace("0.75", "0.90"))
    bench.run()
    assert (chat.requests[0].json["top_p"], chat.requests[0].json["user"]) == (0.9, "1.10")


@pytest.mark.quick
def test_azure_has_its_own_path_and_header(bench, chat):
    text_model(bench, ["a"], chat.step(question="?", api_version="2024-10-21"))
    bench.run()
    (request,) = chat.requests
    assert request.target == "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    assert "Authorization" not in request.headers


@pytest.mark.quick
def test_an_azure_resource_without_a_version_gets_the_v1_api():
    step = OpenAIStep(model="m", endpoint="https://acme.openai.azure.com/", api_key="k")
    (service := step.service()).open()
    assert service._client.base_url == "https://acme.openai.azure.com/openai/v1/"
    service.close()


@pytest.mark.quick
@pytest.mark.parametrize("options", [{}, {"api_version": "2024-10-21"}])
def test_nothing_from_the_environment_goes_to_the_server(bench, chat, monkeypatch, options):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "AZURE_OPENAI_AD_TOKEN"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient\nAuthorization: Bearer ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{chat.url}/ambient")
    chat.knows = lambda request: True
    text_model(bench, ["a"], chat.step(question="?", api_key=None, **options))
    bench.run()
    assert "ambient" not in str(chat.requests[0])
    assert "Authorization" not in chat.requests[0].headers


@pytest.mark.quick
def test_mistakes(bench):
    step = {"type": "openai", "model": "m", "api_key": "none!"}
    simple = step | {"column": "text", "question": "?"}
    cases = [
        (step, "Give `column` and `question`"),
        (step | {"question": "?"}, "`column` is missing"),
        (simple | {"prompt": "{text}"}, "not both"),
        (step | {"prompt": "Say {{text}}"}, "names no column"),
        (step | {"prompt": "Say {txt}"}, "Did you mean 'text'?"),
        (step | {"prompt": '{text} as {"a": 1}'}, "write {{ or }}"),
        (simple | {"api_key": ""}, "needs `api_key`"),
        (simple | {"api_version": "1"}, "needs its `endpoint`"),
        (simple | {"outputs": {"a": "int"}}, "Did you mean 'integer'?"),
        (simple | {"outputs": {"a": []}}, "is empty"),
        (simple | {"outputs": {"a": "json"}}, "cannot have the type json"),
        (simple | {"outputs": {"Text": "text"}}, "there is such a column already"),
        (simple | {"parameters": {"stream": True}}, "itself sets 'stream'"),
    ]
    assert_complaints(bench, {"In": inline("text text", [["a"]])}, cases)
