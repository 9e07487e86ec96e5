"""Relationships and lookups."""

import pytest

pytestmark = pytest.mark.extended


@pytest.fixture
def shop(bench):
    bench.write("line.csv", "id,order,code\n1,10,a\n2,11,B\n3,,c\n4,99,\n")
    bench.write("order.csv", "order,customer,size\n10,7,1\n11,8,1\n")
    bench.write("customer.csv", "customer,name,parent\n7,Ash,8\n8,Elm,9\n9,Oak,\n")
    bench.write("code.csv", "code,label\na,first\nb,second\n,none\n")

    def model(relationships, *steps, **others):
        def table(name, **more):
            return {"source": "s", "table": f"{name}.csv", **more}

        pipelines = {
            "T": table("line", key="id", relationships=relationships, steps=list(steps)),
            "Order": table("order", key="order", relationships={"Customer": {"match": "customer"}}),
            "Customer": table(
                "customer",
                key="customer",
                relationships={"Parent": {"to": "Customer", "match": "parent"}},
            ),
            "Code": table("code"),
        }
        for name, more in others.items():
            pipelines[name] |= more
        bench.model(sources={"s": {"type": "csv"}}, pipelines=pipelines)

    return model


ORDER = {"Order": {"match": "order"}}


@pytest.mark.quick
def test_any_number_of_hops_with_null_where_nothing_matches(bench, shop):
    shop(
        ORDER,
        {"lookups": {"name": "Order.Customer.name", "top": "order.customer.parent.parent.name"}},
    )
    bench.run()
    assert bench.rows("T", "id, name, top") == [
        (1, "Ash", "Oak"),
        (2, "Elm", None),
        (3, None, None),
        (4, None, None),
    ]


@pytest.mark.quick
def test_lookups_and_calculations_build_on_one_another(bench, shop):
    step = {
        "lookups": {"name": "Next.name", "customer": "Order.customer"},
        "calculations": {"loud": "upper(name)", "next": "customer + 1"},
    }
    shop(ORDER | {"Next": {"to": "Customer", "match": "next"}}, step)
    bench.run()
    assert bench.rows("T", "id, loud")[:2] == [(1, "ELM"), (2, "OAK")]
    assert list(bench.types())[3:] == ["name", "customer", "loud", "next"]


def test_a_lookup_reads_the_result_and_one_to_itself_the_steps_input(bench, shop):
    own = {
        "lookups": {"boss": "Parent.name"},
        "calculations": {"name": "upper(name)"},
        "filter": "customer < 9",
    }
    shop(
        ORDER,
        {"lookups": {"name": "Order.Customer.name", "boss": "Order.Customer.boss"}},
        Customer={"steps": own},
    )
    bench.run()
    assert bench.rows("T", "id, name, boss")[:2] == [(1, "ASH", "Elm"), (2, "ELM", "Oak")]


@pytest.mark.parametrize(("ignore_case", "second"), [(False, None), (True, "second")])
def test_null_never_matches_and_case_matters_unless_ignored(bench, shop, ignore_case, second):
    shop(
        {"Code": {"match": {"code": "code"}, "ignore_case": ignore_case}},
        {"lookups": {"label": "Code.label"}},
    )
    bench.run()
    assert bench.rows("T", "id, label") == [(1, "first"), (2, second), (3, None), (4, None)]


def test_several_matches_fail_and_name_the_values(bench, shop):
    shop({"Order": {"match": {"id": "size"}}}, {"lookups": {"x": "Order.customer"}})
    message = bench.fail("data")
    assert "finds several rows of 'Order'" in message
    assert "id = 1, matches = 2" in message


def test_duplicates_that_no_row_hits_do_no_harm(bench, shop):
    shop({"Order": {"match": {"order": "size"}}}, {"lookups": {"x": "Order.customer"}})
    bench.run()
    assert len(bench.rows()) == 4


def test_several_matches_at_a_later_hop_fail(bench, shop):
    bench.write("customer.csv", "customer,name,parent\n7,Ash,\n7,Fir,\n")
    shop(ORDER, {"lookups": {"x": "Order.Customer.name"}}, Customer={"unique_key": False})
    assert "customer = 7, matches = 2" in bench.fail("data")


@pytest.mark.parametrize(
    "when", ["Order.customer = id + 7", {"column": "Order.customer", "value": 8}]
)
def test_when_narrows_the_match(bench, shop, when):
    shop({"Order": {"match": {"id": "size"}, "when": when}}, {"lookups": {"x": "Order.order"}})
    bench.run()
    assert bench.rows("T", "id, x")[:2] == [(1, 11), (2, None)]


@pytest.mark.parametrize("steps", [[], [{"lookups": {"x": "Order.size"}}]])
def test_unmatched_values(bench, shop, steps):
    shop({"Order": {"match": "order", "report": True}}, *steps)
    assert "order = 99" in bench.fail("data")
    shop({"Order": {"match": "order", "unmatched": "fail"}}, *steps)
    assert "(1 case)" in bench.fail("data")
    shop({"Order": {"match": "order", "unmatched": "warn"}}, *steps)
    (warning,) = bench.run().warnings
    assert "order = 99" in warning.message
    shop({"Order": {"match": "order", "report": True, "unmatched": "keep"}}, *steps)
    assert bench.run().warnings == []


def test_relationships_may_form_circles(bench, shop):
    back = {"relationships": {"T": {"match": "size", "report": True}}}
    shop(ORDER, {"lookups": {"x": "Order.size"}}, Order=back)
    bench.run()
    assert bench.rows("T", "sum(x)") == [(2,)]


@pytest.mark.parametrize(
    ("relationships", "path", "complaint"),
    [
        (ORDER, "Ordr.size", "no relationship 'Ordr'. Did you mean 'Order'?"),
        (ORDER, "Order.sise", "'Order' has no column 'sise'. Did you mean 'size'?"),
        (ORDER, "Order.Custmer.name", "no relationship 'Custmer'. Did you mean 'Customer'?"),
        (ORDER, "size", "Relationship.Column"),
        (
            {"Order": {"match": "code"}},
            "Order.size",
            "'code' is text, but 'order' of 'Order' is integer",
        ),
        ({"Order": {"match": ["order", "id"]}}, "Order.size", "'Order' has the key 'order'"),
        ({"Code": {"match": "code"}}, "Code.label", "'Code' has no key"),
        ({"Order": {"match": "ordre"}}, "Order.size", "Did you mean 'order'?"),
        ({"Order": {"to": "Ordre", "match": "order"}}, "Order.size", "no pipeline 'Ordre'"),
        ({"Order": {}}, "Order.size", "needs `match`"),
    ],
)
def test_a_wrong_lookup_is_one_model_error(bench, shop, relationships, path, complaint):
    shop(relationships, {"lookups": {"x": path}})
    assert complaint in bench.fail("model")
