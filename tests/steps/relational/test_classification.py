from decimal import Decimal

from support.inline import assert_complaints, inline


def test_rules_types_and_nulls(bench):
    bench.write("t.csv", "id,n\n1,5\n2,50\n3,500\n4,\n")
    bench.model("""
        sources: {s: {type: csv}}
        pipelines:
          T:
            source: s
            table: t.csv
            key: id
            steps:
              - type: classification
                column: size
                rules:
                  - {when: n < 10, then: it's small}
                  - {when: {column: n, operator: less_than, value: 100}, then: n}
                otherwise: NO
              - type: classification
                column: rate
                rules: [{when: n < 10, then: 1}, {when: n < 100, then: 0.125}]
              - type: classification
                column: code
                rules: [{when: n < 10, then: 1.10}, {when: n < 100, then: 0041}]
                otherwise: true
              - type: classification
                column: n
                rules: [{when: n is null, then: null}, {when: n > 10, then: true}]
                otherwise: false
    """)
    bench.run()
    assert bench.rows() == [
        (1, False, "it's small", 1, "1.10"),
        (2, True, "n", Decimal("0.125"), "0041"),
        (3, True, "NO", None, "true"),
        (4, None, "NO", None, "true"),
    ]


def test_wrong_options(bench):
    cases = [
        ({"rules": {"when": "sise > 1", "then": "a"}}, "Did you mean 'size'?"),
        ({"rules": {"when": "size + 1", "then": "a"}}, "true or false"),
        ({"rules": {"when": "sum(size) > 1", "then": "a"}}, "combines rows"),
        ({"rules": {"when": "size > 1"}}, "`then` is missing"),
        ({"rules": []}, "at least 1"),
        ({"column": "ID"}, "part of the key"),
        ({"drop": "id"}, "part of the key"),
    ]
    step = {"type": "classification", "column": "c", "rules": {"when": "size > 1", "then": "a"}}
    given = {"In": inline("id bigint; size bigint", [(1, 1)], key="id")}
    assert_complaints(bench, given, [(step | each, text) for each, text in cases])
