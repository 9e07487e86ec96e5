import jsonschema
import pytest

from starloom.model.json_schema import json_schema
from starloom.plugin.registry import Registry

SMTP = "smtp:\n    {host: mail.example.com, from: a@example.com, %s}"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("cron: 0 2 * *", "five fields"),
        ("cron: 60 2 * * *", "no minute '60'"),
        ("cron: 0 2 * * funday", "no weekday 'funday'"),
        ("cron: 0 2 30 feb *", "has a day 30"),
        ("cron: 0 22-2 * * *", "run backwards"),
        ("cron: 0 2 * * * *", "five fields"),
        ("every: 53 weeks", "from a second to a year"),
        ("cron: 0 */0 * * *", "Cannot read the hour"),
        ("every: 15", "cannot be '15'"),
        ("every: 0 minutes", "cannot be '0 minutes'"),
        ("every: 1 month", "cannot be '1 month'"),
        ("timeout: 0", "`timeout` cannot be '0 seconds'"),
        ("timeout: never", "`timeout` cannot be 'never'"),
        ("email_on: failures", "Did you mean 'failure'?"),
        ("run: {ful: true}", "Did you mean 'full'?"),
        ("run: {full: true, quick: true}", "either `full` or `quick`"),
        ("run: {no_load: true, transform: false}", "nothing to do"),
        ("run: {params: {Year: }}", "'Year' needs a value"),
    ],
)
def test_a_mistake_in_a_schedule_is_found_with_its_line(bench, shop, line, said):
    bench.model(f"name: Shop\nschedules:\n  nightly:\n    {line}\n")
    (error,) = [each for each in bench.errors() if said in each]
    assert error.startswith("starloom.yaml:4: ")


@pytest.mark.parametrize("rule", [{"email_on": "never"}, {"cron": "@daily", "every": "1 day"}])
def test_a_schedule_has_one_rule(bench, shop, rule):
    shop({"nightly": rule})
    (error,) = bench.errors()
    assert "either `cron` or `every`" in error


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SMTP % "tls: none, user: u, password: hush-hush", "cross the network"),
        (SMTP % "password: hush-hush", "go together"),
        ("smtp: {host: mail.example.com, from: Starloom}", "`from` is an address"),
        ("webhook: chat.example.com/hush-hush", "starts with https://"),
    ],
)
def test_a_mistake_in_the_alerts_is_found_with_its_line(bench, text, said):
    bench.model(f"alerts:\n  {text}\n")
    (error,) = [each for each in bench.errors() if said in each]
    assert error.startswith("starloom.yaml:2: ")
    assert "hush" not in error


@pytest.mark.parametrize(
    "run",
    [
        {"modules": ["M"], "params": {"N": 1}, "load": False, "dependencies": False},
        {"module": "M", "param": {"N": 1}, "no_load": True, "no-dependencies": True},
    ],
)
def test_run_takes_either_spelling(bench, shop, run):
    shop({"nightly": {"cron": "@daily", "run": run}})
    (schedule,) = bench.project.about().sections["schedules"].by_name.values()
    assert schedule.run.arguments == [
        "--no-dependencies",
        "--no-load",
        "--module=M",
        "--param=N=1",
        "--",
    ]


@pytest.mark.parametrize(
    ("timeout", "seconds"),
    [(None, 21_600), ("2 seconds", 2), ("30m", 1_800), ("2 Hours", 7_200), (90, 90)],
)
def test_the_time_limit(bench, shop, timeout, seconds):
    shop({"nightly": {"cron": "@daily", "timeout": timeout}})
    (schedule,) = bench.project.about().sections["schedules"].by_name.values()
    assert schedule.time_limit.total_seconds() == seconds


def test_the_editor_s_schema_knows_schedules():
    validator = jsonschema.Draft202012Validator(json_schema(Registry()))
    assert validator.is_valid({"schedules": {"a": {"every": "1 hour", "run": {"no_load": True}}}})
    assert not validator.is_valid({"schedules": {"a": {"each": "1 hour"}}})
