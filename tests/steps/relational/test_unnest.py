import json
from decimal import Decimal

from support.inline import assert_complaints, exposed, inline


def documents(*texts, type_="json", **pipeline):
    return inline(f"id bigint; j {type_}", list(enumerate(texts, 1)), key="id", **pipeline)


def unnest(bench, given, *later, **options):
    steps = [{"type": "unnest", "column": "j", **options}, *later]
    bench.model(pipelines={"T": given | {"steps": steps}})


def test_a_list_gives_its_items_as_text_with_every_digit(bench):
    items = {
        "12345678901234567.89": "12345678901234567.89",
        "1.10": "1.10",
        "9007199254740993": "9007199254740993",
        "-4.5E-7": "-4.5E-7",
        r'"é \"1.50\" \\"': 'é "1.50" \\',
        '""': "",
        "null": None,
        "true": "true",
        '{"7": [0.10, "0.10", ""]}': '{"7":[0.10,"0.10",""]}',
    }
    unnest(bench, documents(f"[{', '.join(items)}]", "[]", "null", None))
    bench.run()
    assert bench.types() == {"id": "BIGINT", "Index": "BIGINT", "j": "VARCHAR"}
    assert bench.rows() == [(1, place, text) for place, text in enumerate(items.values(), 1)]


def test_an_object_gives_its_keys_whatever_they_hold(bench):
    entries = {"": 1, "*": 2, "2025": 3, "a.b": 4, 'q"': 5}
    given = documents(json.dumps(entries), '{"x": 0.10}', "{}", type_="text")
    unnest(bench, given, key_column="k", value_column="v", types={"v": "decimal(4,2)"})
    bench.run()
    assert bench.rows() == [*((1, *entry) for entry in entries.items()), (2, "x", Decimal("0.1"))]


def test_keep_empty(bench):
    def kept(*texts, **options):
        step = {"type": "unnest", "column": "j", "keep_empty": True, **options}
        return documents(*texts, "null", None, steps=step)

    lists, objects = kept("[null]", "[]"), kept('{"a": 1}', "{}", key_column="k")
    bench.model(pipelines={"L": lists, "O": objects})
    bench.run()
    empty = [(id_, None, None) for id_ in (2, 3, 4)]
    assert bench.rows("L") == [(1, 1, None), *empty]
    assert bench.rows("O") == [(1, "a", "1"), *empty]


def test_a_column_that_has_had_no_value_gives_no_rows(bench):
    unnest(bench, documents(None, type_="null"))
    bench.run()
    assert bench.rows() == []


def test_lists_within_lists(bench):
    inner = {"type": "unnest", "column": "j", "index_column": "inner"}
    unnest(bench, documents("[[1.10, 2], [], [3]]"), inner)
    bench.run()
    assert bench.rows() == [(1, 1, 1, "1.10"), (1, 1, 2, "2"), (1, 3, 1, "3")]


def test_any_other_value_fails_and_is_shown(bench):
    unnest(bench, documents("[1]", '{"a": 1}', "5", "[1", type_="text"))
    message = bench.fail("data")
    assert "not a JSON list (3 cases)" in message
    assert "id = 4, j = '[1'" in message
    unnest(bench, documents("[1]"), key_column="k")
    assert "not a JSON object" in bench.fail("data")


def test_a_key_that_an_object_repeats_fails(bench):
    unnest(bench, documents('{"a": 1, "a": 2}'), key_column="k")
    assert "k = 'a'" in bench.fail("data")


def test_the_items_of_a_sensitive_column_stay_sensitive(bench):
    step = {"type": "unnest", "column": "j", "value_column": "v"}
    assert "sensitive column 'v'" in exposed(bench, documents("[1]"), "j", step)


def test_wrong_options(bench):
    cases = [
        ({"column": "tgs"}, "Did you mean 'tags'?"),
        ({"column": "n"}, "needs JSON"),
        ({"column": "id"}, "part of the key"),
        ({"index_column": "i", "key_column": "k"}, "`index_column` for a list or"),
        ({"index_column": "N"}, "already a column 'N'"),
        ({"key_column": "tags"}, "already a column 'tags'"),
        ({"drop": "Index"}, "'Index' is part of the key"),
    ]
    given = {"In": inline("id text; n bigint; tags json", [("a", 1, "[]")], key="id")}
    step = {"type": "unnest", "column": "tags"}
    assert_complaints(bench, given, [(step | each, text) for each, text in cases])
