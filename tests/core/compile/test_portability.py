"""What another warehouse cannot do just as DuckDB does is refused, without asking the server."""

import pytest

from support.bench import Bench
from support.inline import assert_complaints, inline
from support.servers import free_port

pytestmark = pytest.mark.extended

REFUSED = {
    "levenshtein(t, 'a')": "levenshtein(text, 'a')",
    "levenshtein('b', 'a')": "levenshtein('b', 'a')",
    "CAST(n AS FLOAT)": "the type float",
    "n // 1.5": "integer // decimal",
    r"regexp_matches(t, '\bx')": r"\b in a regular expression",
    "regexp_matches(t, 'a+?')": "+? in a regular expression",
    "regexp_matches(t, '.{1,300}')": "{1,300} in a regular expression",
    "regexp_matches(t, t)": "regexp_matches(text, text)",
    "strftime(d, '%d %U')": "strftime(date, '%U')",
    "d + INTERVAL '1 day 2 hours'": "INTERVAL",
    "count(DISTINCT n) OVER ()": "count(integer) with these clauses",
    "sum(n) OVER (ORDER BY n RANGE 1 PRECEDING)": "the window frame",
    "list_value(n)": "",
}
REFUSED_QUERIES = {
    "SELECT DISTINCT ON (n) t FROM @IN": "ON in DISTINCT",
    "SELECT n FROM @IN GROUP BY ROLLUP (n)": "rollup",
    "SELECT a.n FROM @IN a ASOF JOIN @IN b ON a.n >= b.n": "ASOF in JOIN",
    "SELECT DISTINCT t FROM @IN ORDER BY n": "sorting DISTINCT rows",
    "SELECT sum(n) OVER () AS s, unnest(generate_series(1, 2)) AS k FROM @IN": "unnest beside",
    "SELECT a.n FROM @IN a FULL JOIN @IN b ON a.n < b.n": "FULL JOIN without",
    "SELECT string_agg(DISTINCT n, ',' ORDER BY n) AS s FROM @IN": "listagg",
    "SELECT * FROM range(3)": "range(",
    "SELECT n FROM @IN USING SAMPLE 1": "SAMPLE in SELECT",
    "SELECT n FROM @IN UNION BY NAME SELECT t FROM @IN": "BY NAME in UNION",
    "WITH RECURSIVE r AS (SELECT 1 AS n) SELECT n FROM r": "RECURSIVE in WITH",
}


@pytest.fixture(params=["postgres", "trino"])
def bench(request, tmp_path):
    scheme = {"postgres": "postgresql"}.get(request.param, request.param)
    return Bench(
        tmp_path, {"type": request.param, "url": f"{scheme}://me@127.0.0.1:{free_port()}/x"}
    )


def test_the_message_names_the_function_and_the_warehouse(bench):
    start = f"The {bench.warehouse['type']} warehouse does not support "
    cases = [({"calculations": {"x": text}}, start + what) for text, what in REFUSED.items()]
    cases += [
        ({"type": "sql", "sql": text}, start + what) for text, what in REFUSED_QUERIES.items()
    ]
    cases += [({"filter": "reverse(t) = t"}, start + "reverse(text)")]
    assert_complaints(bench, {"In": inline("t text; n int; d date", [["a", 1, None]])}, cases)


@pytest.mark.quick
def test_checks_source_filters_and_relationships_are_covered_too(bench):
    bench.write("t.csv", "t\na\n")
    odd, table = "reverse(t) = 'a'", {"source": "s", "table": "t.csv", "key": "t"}
    related = {"Plain": {"match": "t", "when": odd, "report": True}}
    pipelines = {"Plain": table, "A": table | {"where": odd}, "B": table | {"checks": {"c": odd}}}
    bench.model(
        sources={"s": {"type": "csv"}},
        pipelines=pipelines | {"C": table | {"relationships": related}},
    )
    assert [each.split(": ")[1] for each in bench.errors() if "reverse(text)" in each] == list(
        "ABC"
    )
