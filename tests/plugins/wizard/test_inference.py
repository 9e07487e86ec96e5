"""Keys, relationships, dates, measures and hierarchies that no source declares."""

from datetime import date
from decimal import Decimal

import pytest

from starloom import ModelError

pytestmark = pytest.mark.extended

CUSTOMERS = "id,name\n1,Kea\n2,Tui\n3,Weka\n"


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def test_a_key_is_not_what_is_unique_by_chance(wizard):
    wizard.files(
        orders="placed,total,order_no\n2025-01-01,5,10\n2025-01-02,6,11\n",
        order_lines="order_no,line,quantity\n10,1,5\n11,1,6\n",
        readings="taken,sensor,value\n2025-01-01,a,5\n2025-01-02,a,6\n",
        amounts=table("amount", [[n] for n in range(50)]),
        budget="Year,Quarter,Category,Plan\n2025,1,Tea,1\n2025,2,Tea,2\n2025,2,Coffee,3\n",
        repeats="id,n\n1,1\n1,2\n",
    )
    wizard.init()
    assert wizard.keys() == {
        "orders": "order_no",
        "order_lines": ["order_no", "line"],
        "readings": None,
        "amounts": None,
        "budget": ["Year", "Quarter", "Category"],
        "repeats": None,
    }


@pytest.mark.quick
def test_what_rests_on_a_sample_says_so_and_does_not_fail_the_run(wizard):
    rows = [[n, 1, "2024-06-01", 5] for n in range(100)] + [[0, 9, "1990-01-01", "0.125"]]
    wizard.files(customers=CUSTOMERS, sales=table("id,customer_id,sold,net", rows))
    said = wizard.init("data", "--rows", "50")
    assert "Only a sample of 'sales'" in said
    assert "The key rests on a sample, the first 50 rows" in wizard.text
    assert "This rests on a sample." in wizard.text
    assert wizard.report("Total net", ["customers.name", "Date.Year"]) == [
        ("Kea", 2024, 500),
        (None, None, Decimal("0.125")),
    ]


def test_more_rows_are_read_where_that_is_cheap(wizard):
    wizard.files(sales=table("id,net", [[n % 12_000, 1] for n in range(12_001)]))
    wizard.init()
    assert wizard.keys() == {"sales": None}
    assert "sample" not in wizard.text


def test_names_and_values_must_both_agree(wizard):
    wizard.files(
        customers=table("id,name", [[n, f"c{n}"] for n in range(1, 11)]),
        products="id,name\n1,Tea\n2,Jam\n",
        stores="id,manager_id,customers\n1,,2\n2,1,1\n",
        sales=table(
            "id,quantity,product_id,user_id,external_store_id,store_id",
            [[1, 1, 71, 1, 1, 2], [2, 2, 72, 1, 2, 2], [3, 1, 1, 2, 1, 1]],
        ),
    )
    wizard.init()
    assert wizard.links() == {"sales.store_id → stores"}


def test_a_column_is_matched_with_its_namesake_and_not_the_key(wizard):
    wizard.files(
        customers="id,customer_no,name\n1,2,Kea\n2,1,Tui\n", sales="id,customer_no,net\n1,2,5\n"
    )
    wizard.init()
    assert wizard.report("Total net", "customers.name") == [("Kea", 5)]


def test_orphans_keep_their_amounts(wizard):
    wizard.files(customers=CUSTOMERS, sales="id,customer_id,net\n1,1,5\n2,1,6\n3,99,7\n")
    wizard.init()
    assert "1 row had no match in 'customers'" in wizard.text
    assert wizard.report("Total net", "customers.name") == [("Kea", 11), (None, 7)]


def test_codes_and_composite_keys(wizard):
    wizard.files(
        areas="code,name\n041,East\n500,West\n",
        lines="order_id,line,area_code\n1,1,500\n1,2,500\n",
        returns="id,order_id,line,net\n1,1,2,4\n",
    )
    wizard.init()
    assert wizard.report("Total net", "areas.name") == [("West", 4)]


def test_second_paths_are_inactive(wizard):
    wizard.files(
        customers=CUSTOMERS,
        orders="id,ship_to_customer_id,customer_id\n1,2,1\n",
        lines="id,customer_id,order_id,net\n1,1,1,5\n",
    )
    wizard.init()
    assert wizard.links(active=False) == {
        "orders.ship_to_customer_id → customers",
        "lines.customer_id → customers",
    }
    assert wizard.report(["Total net", "orders count"], "customers.name") == [("Kea", 5, 1)]


def test_parents_make_a_hierarchy_unless_they_go_in_a_circle(wizard):
    wizard.files(
        accounts="id,name,parent_id,budget\n1,All,,0\n2,Cash,1,5\n3,Till,2,6\n",
        loops="id,name,parent_id\n1,a,2\n2,b,1\n",
    )
    wizard.init()
    assert wizard.links() == wizard.links(active=False) == {"accounts.parent_id → accounts"}
    assert wizard.report("Total budget", "Tree Level 2") == [(None, 0), ("Cash", 11)]


def test_the_calendar_serves_the_events_now_and_later(wizard):
    wizard.files(
        customers="id,name,born,joined\n1,Kea,1950-01-01,2001-01-01\n",
        orders="id,customer_id,updated_at,ends,ordered_at\n"
        "1,1,2025-01-01 10:00,9999-12-31,2023-12-31 23:30\n",
    )
    wizard.init()
    assert "# cursor: updated_at" in wizard.text
    assert wizard.rows("Date", "min(Date)") == [(date(2023, 1, 1),)]
    later = date.today().year + 1
    with (wizard.data.folder / "orders.csv").open("a") as file:
        file.write(f"2,1,2025-01-01 10:00,,{later}-06-01 08:00\n")
    wizard.write("starloom.yaml", wizard.text.replace("# cursor:", "cursor:"))
    wizard.run()
    assert wizard.report("orders count", "Date.Year") == [(2023, 1), (later, 1)]


def test_measures_add_up_only_amounts_and_never_clash(wizard):
    wizard.files(
        sales="id,amount,year,zip,price,is_paid,sales count,country,city\n"
        "1,5,2024,9010,2.50,1,7,NZ,Otago\n2,6,2025,9011,3.50,0,8,NZ,Otago\n",
        refunds="id,amount\n1,2\n",
    )
    wizard.init()
    assert {n: list(p["measures"]) for n, p in wizard.pipelines.items()} == {
        "sales": ["Total sales amount", "Total sales count", "sales count 2"],
        "refunds": ["Total refunds amount", "refunds count"],
    }
    assert wizard.report(["Total sales amount", "sales.price"], "sales.Geography") == [
        ("NZ", "Otago", 11, 3)
    ]


def test_a_sale_keeps_its_own_store_where_its_sellers_is_another(wizard):
    wizard.files(
        stores="id,name\n1,North\n2,South\n",
        employees="id,name,store_id\n1,Kea,1\n2,Tui,2\n",
        sales="id,store_id,employee_id,net\n1,1,1,1\n2,2,1,20\n3,2,,300\n",
        refunds="id,sale_id,refund\n1,2,4\n",
    )
    wizard.init()
    assert wizard.report(["Total net", "Total refund", "employees count"], "stores.name") == [
        ("North", 1, None, 1),
        ("South", 320, 4, 1),
    ]


def test_a_table_is_reported_by_its_own_date(wizard):
    wizard.files(
        projects="id,name,started\n1,Roof,2020-01-01\n",
        tickets="id,project_id,title,opened\n1,1,Leak,2022-01-01\n",
        replies="id,ticket_id\n1,1\n",
        sites="id,name,built\n1,Quay,2021-01-01\n",
        expenses="id,site_id,title,spent,net\n1,1,Nails,2024-01-01,5\n",
        invoices="id,issued,gross\n1,2023-01-01,7\n",
        payments="id,invoice_id,received,paid\n1,1,2025-01-01,6\n",
    )
    wizard.init()
    for measure, year in {
        "tickets count": 2022, "Total gross": 2023, "Total net": 2024, "Total paid": 2025,
    }.items():  # fmt: skip
        assert [row[0] for row in wizard.report(measure, "Date.Year")] == [year]


def test_two_facts_of_the_same_things_are_not_related_to_each_other(wizard):
    wizard.files(
        stores="id,name\n1,North\n2,South\n",
        products="id,name\n1,Tea\n2,Jam\n",
        inventory="store_id,product_id,stock\n1,1,9\n2,1,9\n",
        sales="id,store_id,product_id,net\n1,1,1,1\n2,2,1,20\n3,2,2,300\n",
    )
    wizard.init()
    assert wizard.report("Total net", "stores.name") == [("North", 1), ("South", 320)]


def test_an_amount_is_no_reference(wizard):
    wizard.files(
        discounts=table("id,name", [[n, f"d{n}"] for n in range(1, 21)]),
        orders="id,discount\n1,5\n2,10\n",
    )
    wizard.init()
    assert wizard.links() == set()


def test_it_says_why_a_key_or_a_relationship_is_missing(wizard):
    wizard.files(
        customers="customer_id,name\n1,Kea\n2,Tui\n2,Tui\n",
        products="id,name\n001,Tea\n002,Jam\n100,Oil\n",
        sales="id,customer_id,product_id\n1,1,1\n2,2,2\n3,1,100\n",
    )
    said = wizard.init()
    assert wizard.links() == set()
    assert "customers: 'customer_id' is no key: '2' is in several rows" in said
    assert "'customer_id' is not related to 'customers', where '2' stands in several" in said
    assert "'product_id' is not related to 'products', in which 1 of 3 rows find" in said


def totals(wizard, pipeline):
    measures = wizard.pipelines[pipeline]["measures"].values()
    found = (each if isinstance(each, str) else each["expression"] for each in measures)
    return [each[5:-2] for each in found if each.startswith("sum(")]


def test_a_statement_has_a_total_of_its_movements_alone(wizard):
    wizard.files(
        bank="Text,Account,create_uid,Amount,Balance\n"
        "a,4711,2,100,100\nb,4711,2,-30,70\nc,4711,7,-5,65\n",
        newest_first="Text,Paid in,Paid out,Total\nc,,5.10,64.90\nb,,30,70\na,100,,100\n",
        journal="Text,Debit,Credit,Amount\na,1200,4000,9.50\nb,1000,1200,3\n",
    )
    wizard.init()
    assert totals(wizard, "bank") == totals(wizard, "journal") == ["Amount"]
    assert totals(wizard, "newest_first") == ["Paid in", "Paid out"]
    assert wizard.report("Total bank Amount") == [(65,)]
    with pytest.raises(ModelError, match="is not summarized"):
        wizard.report("bank.Balance")


def test_only_a_name_that_says_so_makes_a_total(wizard):
    amounts = [
        "Net (EUR)", "amount_untaxed", "Total Price", "Discount Amount", "Units Sold", "Sales 2024",
        "Order Value", "Billed Hours", "qty_invoiced", "Units",
    ]  # fmt: skip
    others = [
        "Saldo", "Kurs", "Value", "Total Balance", "Running Total", "Sales YTD", "Tax %",
        "Unit Cost", "Cost Center", "Credit Limit", "Sales Year", "FY", "UnitsInStock", "write_uid",
        "Cost per Click", "Average Amount", "Hour", "IBAN", "Tax Rate", "Business Unit",
        "Total Assets",
    ]  # fmt: skip
    names = [*amounts, *others]
    wizard.files(t=table(",".join(["id", *names]), [[1, *[2.5] * len(names)]]))
    wizard.init()
    assert totals(wizard, "t") == amounts
    assert list(wizard.pipelines["t"]["fields"]) == others


def test_a_tax_with_a_few_small_values_is_a_rate(wizard):
    wizard.files(t="Text,VAT,Tax\na,19,1.90\nb,7,0.35\nc,19,4.75\n")
    wizard.init()
    assert totals(wizard, "t") == ["Tax"]


def test_a_name_may_start_with_a_dot(wizard):
    wizard.files(t=".kind,.line,.net\na,1,5\na,2,5\nb,1,5\nb,2,6\n")
    wizard.init()
    assert wizard.rows("t", 'sum(".net")') == [(21,)]
    assert (".kind", ".line") in wizard.project.profile("t").keys
