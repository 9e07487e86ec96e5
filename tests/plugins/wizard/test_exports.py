"""`init` on the exports of banks, accounting packages and statistics offices."""

import json
import re

import pytest

from starloom import SourceError

from support.exports import EXPORTS

pytestmark = pytest.mark.extended

BY_NAME = {export.name: export for export in EXPORTS}


def arguments(options):
    texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in options.items()}
    return [f"--option={name}={text}" for name, text in texts.items()]


@pytest.mark.parametrize(
    ("name", "totalled"),
    [
        ("bank_of_america.csv", ["Amount"]),
        ("deutsche_bank.csv", []),
        ("quickbooks_ledger.csv", ["Amount"]),
        ("xero_transactions.xlsx", ["Debit", "Credit"]),
        ("ons_series.csv", []),
        ("eurostat.xlsx", []),
        ("destatis.csv", []),
    ],
)
def test_a_model_is_written_that_sums_only_the_entries(wizard, name, totalled):
    export = BY_NAME[name]
    export.write(wizard.data.folder)
    options = dict(export.signs)
    for message, more in export.stops:
        if "skip_footer" not in more:  # A bad row is only noted.
            with pytest.raises(SourceError, match=re.compile(f"{message}.*--option", re.DOTALL)):
                wizard.init("data", *arguments(options))
        options |= more
    wizard.init("data", *arguments(options))
    [pipeline] = wizard.pipelines.values()
    expected = (*(export.sums[column] for column in totalled), export.rows)
    assert wizard.report(list(pipeline["measures"])) == [expected]


def test_money_in_a_workbook_has_room_for_cents(wizard):
    BY_NAME["xero_transactions.xlsx"].write(wizard.data.folder)
    wizard.init()
    assert wizard.pipelines["xero_transactions"]["types"]["Debit"] == "decimal(18,2)"


@pytest.mark.quick
def test_the_values_of_a_cross_table_are_no_key(wizard):
    BY_NAME["eurostat.tsv"].write(wizard.data.folder)
    wizard.init()
    assert wizard.keys() == {"eurostat": "freq,unit,geo\\TIME_PERIOD"}
