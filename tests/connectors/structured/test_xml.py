from decimal import Decimal

import pytest

from support.loading import load_all

XML = {"type": "xml"}
ORDERS = """<?xml version="1.0" encoding="ISO-8859-1"?>
<export xmlns="urn:shop" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <made>today</made>
  <orders>
    <order id="0041"><total unit="EUR">1.50</total><to><city>Köln</city></to><tag>a</tag></order>
    <order id="0042"><total>2</total><to xsi:nil="true"/>
      <tag>b</tag><tag><![CDATA[<c>]]></tag></order>
  </orders>
</export>"""


def test_attributes_namespaces_and_repeated_elements(bench):
    bench.write("a.xml", ORDERS.encode("latin-1"))
    paths = {"A": "export/orders/order", "B": "orders/order", "C": "/s:export/*/s:order"}
    tables = {
        name: {"table": "a.xml", "options": {"records": path}} for name, path in paths.items()
    }
    load_all(bench, XML | {"namespaces": {"s": "urn:shop"}}, **tables)
    assert list(bench.types("A")) == ["id", "total", "total_unit", "to_city", "tag"]
    assert bench.rows("A") == bench.rows("B") == bench.rows("C") == [
        ("0041", Decimal("1.50"), "EUR", "Köln", '["a"]'),
        ("0042", Decimal("2"), None, None, '["b","<c>"]'),
    ]  # fmt: skip


def test_defaults_clashes_mixed_text_and_lists(bench):
    bench.write("in/a.xml", '<r><o id="1"><id>2</id><p>a <b>b</b> &amp; c</p><l>x</l></o></r>')
    bench.write("in/b.xml", "<r/>")
    load_all(bench, XML | {"lists": "l"}, T="in/*.xml")
    assert bench.rows(columns="id, id_2, p, p_b, l") == [(1, 2, "a b & c", "b", '["x"]')]


@pytest.mark.parametrize(
    ("content", "records", "message"),
    [
        ('<!DOCTYPE r [<!ENTITY e "x">]><r><o>&e;</o></r>', None, "never resolved"),
        ('<!DOCTYPE r [<!ENTITY e SYSTEM "own.txt">]><r><o>&e;</o></r>', None, "never resolved"),
        ('<!DOCTYPE r SYSTEM "own.dtd"><r><o a="x&e;"/></r>', None, "never resolved"),
        ("<a>" * 101 + "</a>" * 101, None, "100 levels"),
        ("<r><o>1</o><o>2", None, "not well-formed"),
        ("<r><o>1</o><o>2</o></r>", "r/p", "In its place is 'o'"),
        ("<r><head/><o>2</o></r>", None, "holds 'head', 'o'"),
    ],
    ids=["entity", "external", "attribute", "depth", "cut", "records", "unlike"],
)
def test_refusals(bench, content, records, message):
    bench.write("a.xml", content)
    bench.table(XML | {"records": records}, "a.xml")
    assert message in bench.fail("data")
