"""Each step and calculation here has one mistake, which the suite must name."""

import pytest
from pydantic import Field, SecretStr

from starloom import (
    Calculation,
    DataType,
    ExternalLookup,
    Guard,
    ModelError,
    Output,
    Service,
    SourceError,
    Step,
    sql,
)
from starloom.testing import CalculationSuite, StepSuite

from support.memory import records
from support.suites import complaint

pytestmark = pytest.mark.extended

SECRET = "right-secret-41aa"
SETTINGS = {
    "rows": records("Town Amount", ("Gore", 3), ("Bluff", 5), (None, None)),
    "pipelines": {"Rates": [{"Rate": 2}]},
}


def step(query, reach="whole", key=lambda rows: rows.key, guard=None, partition_by=()):
    class Broken(Step):
        type = "broken"
        column: str = Field(description="Any.")
        salt: SecretStr = Field(description="Any.")

        def apply(self, rows, context):
            text = query(self) if callable(query) else query
            guards = [guard(self, rows, context)] if guard else []
            return Output(
                context.query(text, rows), key(rows), guards=guards, partition_by=partition_by
            )

    Broken.reach = reach
    return {"type": Broken, "column": "Amount", "salt": SECRET}


def calculation(text, reach="whole"):
    class Broken(Calculation):
        type = "broken"
        column: str = Field(description="Any.")
        salt: SecretStr = Field(description="Any.")

        def build(self, rows, context):
            pasted = text.format(name=self.column)
            value, salt = rows.column(self.column).ref(), self.salt.get_secret_value()
            return sql.template(pasted, value=value, salt=salt)

    Broken.reach = reach
    return {"type": Broken, "column": "Amount", "salt": SECRET}


def quoting_the_salt(self, rows, context):
    return Guard(f"Odd for {self.salt.get_secret_value()}", rows.select(), severity="warning")


def against_no_rows(self, rows, context):
    return Guard("Too few", context.query("SELECT count(*) FROM @IN HAVING count(*) = 0", rows))


class Refuser(Service):
    name = "the refuser"

    def __init__(self, key):
        self.key = key

    def identity(self):
        return 1

    def ask(self, questions):
        if self.key != SECRET:
            raise SourceError(f"GET /ask/{self.key} was refused.")
        return questions


class Telltale(ExternalLookup):
    type = "telltale"

    def adds(self):
        return {"Echo": DataType("text")}

    def service(self):
        return Refuser(self.api_key.get_secret_value())


ALL = "SELECT * FROM @IN"
ALONE = "something else alone than together"
STEPS = {
    "a window": (step("SELECT *, sum(Amount) OVER () AS Sum FROM @IN", "row"), "reach", ALONE),
    "a limit": (step(f"{ALL} ORDER BY ALL LIMIT 2", "row"), "reach", ALONE),
    "dropping twins": (step("SELECT DISTINCT ON (Town) * FROM @IN", "row"), "reach", ALONE),
    "a forgotten key": (step(ALL, "row", key=lambda rows: ()), "reach", "all of `rows.key`"),
    "a changed key": (
        step('SELECT * REPLACE ("Row number" + 1 AS "Row number") FROM @IN', "row"),
        "reach", "the row with the key",
    ),
    "a window across partitions": (
        step("SELECT *, sum(Amount) OVER () AS Sum FROM @IN", partition_by=("Town",)),
        "partitions", ALONE,
    ),
    "a changed partition": (
        step("SELECT * REPLACE (upper(Town) AS Town) FROM @IN", partition_by=("Town",)),
        "partitions", "Leave those columns",
    ),
    "a key that repeats": (step(f"{ALL} UNION ALL {ALL}"), "order", "a key that identifies"),
    "a key that is gone": (step("SELECT Town FROM @IN"), "order", "a key that identifies"),
    "an unnamed use": (step(f"{ALL}, $Rates"), "order", "does not name it in `uses`"),
    "an order by chance": (step(f"{ALL} LIMIT 1"), "order", "`context.ordering`"),
    "no empty input": (step(ALL, guard=against_no_rows), "no_rows", "on no rows too"),
    "a pasted name": (
        step(lambda self: f'SELECT *, "{self.column}" * 2 AS Twice FROM @IN'),
        "quotes", "Do not paste names",
    ),
    "a secret in SQL": (
        step(lambda self: f"SELECT *, md5('{self.salt.get_secret_value()}') AS Mark FROM @IN"),
        "secrets_stay", "shows in the SQL",
    ),
    "a secret in a warning": (step(ALL, guard=quoting_the_salt), "secrets_stay", "in a warning"),
    "a secret in an error": (
        {"type": Telltale, "column": "Town", "api_key": SECRET}, "secrets_stay", "in an error",
    ),
}  # fmt: skip
CALCULATIONS = {
    "a window": (calculation(":value / sum(:value) OVER ()", "row"), "reach", ALONE),
    "an order by chance": (calculation("row_number() OVER ()"), "order", "`context.ordering`"),
    "a pasted name": (calculation('"{name}" + 1'), "quotes", "Do not paste names"),
    "a secret in SQL": (calculation("md5(:salt)"), "secrets_stay", "shows in the SQL"),
}


@pytest.mark.parametrize("mistake", STEPS)
def test_the_suite_for_steps_names(request, mistake):
    options, test, expected = STEPS[mistake]
    assert expected in complaint(request, StepSuite, test, options, **SETTINGS)


@pytest.mark.quick
def test_an_unknown_reach_is_refused_before_the_suite_tries_it(request):
    with pytest.raises(ModelError, match="`reach` cannot be 'rows'"):
        complaint(request, StepSuite, "reach", step(ALL, "rows"), **SETTINGS)


@pytest.mark.parametrize("mistake", CALCULATIONS)
def test_the_suite_for_calculations_names(request, mistake):
    options, test, expected = CALCULATIONS[mistake]
    assert expected in complaint(request, CalculationSuite, test, options, **SETTINGS)
