from support.inline import assert_complaints, exposed, inline

GIVEN = {
    "In": inline(
        "name text; qty bigint; day date; at timestamp; zoned timestamptz",
        [("a", 1, "2025-01-01", "2025-01-01", "2025-01-01")],
    )
}
CASES = [
    ("sum", {"column": "qtty"}, "Did you mean 'qty'?"),
    ("sum", {"column": "name"}, "needs a number, but 'name' is text"),
    ("sum", {"column": "qty", "partition_by": "nme"}, "Did you mean 'name'?"),
    ("running_total", {"column": "qty", "order_by": "dai desc"}, "Did you mean 'day'?"),
    ("moving_average", {"column": "qty", "rows": 0}, "greater than or equal to 1"),
    ("previous_value", {"column": "qty", "otherwise": 0.5}, "does not fit the type integer"),
    ("rank", {}, "`order_by` is missing"),
    ("json_value", {"column": "qty"}, "needs JSON"),
    ("json_value", {"column": "name", "path": "$.a[*]"}, "use an `unnest` step"),
    ("json_value", {"column": "name", "path": "$..a"}, "Cannot read the path"),
    ("upper", {"column": "qty"}, "needs text, but 'qty' is integer"),
    ("substring", {"column": "name", "start": 0}, "greater than or equal to 1"),
    ("split_part", {"column": "name", "separator": ",", "position": 0}, "count from 1"),
    ("pad", {"column": "day", "length": 3}, "needs text or an integer"),
    ("regex_extract", {"column": "name", "pattern": "(a"}, "missing )"),
    ("regex_extract", {"column": "name", "pattern": "(a)", "group": 2}, "no group 2"),
    ("concatenate", {"columns": ["name", "qtty"]}, "Did you mean 'qty'?"),
    ("date_difference", {"start": "day", "end": "name"}, "needs a date or a timestamp"),
    ("date_add", {"column": "day", "amount": 1.5}, "needs an integer"),
    ("date_add", {"column": "day", "amount": 1, "unit": "months"}, "Did you mean 'month'?"),
    ("date_part", {"column": "day", "part": "hour"}, "needs a time or a timestamp"),
    ("convert_timezone", {"column": "at", "to": "Europe/Berln"}, "'Europe/Berlin'?"),
    ("convert_timezone", {"column": "at"}, "give `from`, `to` or both"),
    ("convert_timezone", {"column": "zoned", "from": "UTC"}, "Leave out `from`"),
    ("divide", {"numerator": "qty", "denominator": "name", "scale": 2}, "needs a number"),
    ("divide", {"numerator": "qty", "denominator": "qty", "scale": 31}, "from 0 to 30"),
    ("coalesce", {"columns": ["qty", "name"]}, "'name' is text, but"),
    ("coalesce", {"columns": "qty", "otherwise": "none"}, "'none' does not fit"),
]


def test_wrong_options_are_model_errors(bench):
    steps = [
        ({"calculations": {"x": {"type": type_, **options}}}, complaint)
        for type_, options, complaint in CASES
    ]
    assert_complaints(bench, GIVEN, steps)


def test_a_copy_of_a_sensitive_column_is_sensitive_and_a_hash_is_not(bench):
    calculations = {
        "joined": {"type": "concatenate", "columns": ["name", "qty"]},
        "padded": {"type": "pad", "column": "name", "length": 3},
        "earlier": {"type": "previous_value", "column": "name", "skip_nulls": True},
        "first": {"type": "coalesce", "columns": "name"},
        "hashed": {"type": "hash", "column": "name"},
        "key": {"type": "surrogate_key", "columns": "name"},
    }
    step = {"calculations": calculations, "drop": "name"}
    message = exposed(bench, GIVEN["In"], "name", step)
    assert "column 'joined', 'padded', 'earlier', 'first' reaches" in message
