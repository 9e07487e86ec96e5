"""`starloom schedule`: serve, list and run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from starloom import StarloomError, console, names
from starloom.console import HERE, EnvOption, JsonOption, ModelOption
from starloom_scheduler.clock import Clock

if TYPE_CHECKING:
    from starloom_scheduler.agenda import Agenda

_INTERRUPTED = 130

schedule = typer.Typer(
    name="schedule",
    help="Run the published model on its schedules.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@schedule.command()
def serve(model: ModelOption = HERE, env: EnvOption = None) -> None:
    """Run each schedule when it is due, until Ctrl-C or SIGTERM."""
    from starloom_scheduler import scheduler
    from starloom_scheduler.agenda import Agenda

    clock = Clock()
    clock.stop_on_signals()
    scheduler.serve(Agenda.read(model, env), clock)


@schedule.command("list")
def list_(
    count: Annotated[
        int, typer.Option(min=1, max=1000, help="How many times to show for each schedule.")
    ] = 3,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """Show when each schedule runs next."""
    from starloom_scheduler.times import next_times

    (agenda, is_published), now = _agenda(model, env), Clock().now()
    for doubt in agenda.doubts():
        console.say(f"warning: {doubt}")
    found = [
        (name, each, next_times(each, agenda.zone, now, count))
        for name, each in agenda.schedules.items()
    ]
    if json:
        console.print_json(
            [
                {
                    "name": name,
                    "when": each.when,
                    "next": [time.isoformat() for time in times],
                    "timezone": agenda.about.timezone,
                    "timeout": each.timeout,
                    "email_on": each.email_on,
                    "published": is_published,
                }
                for name, each, times in found
            ]
        )
    elif found:
        rows = [
            [name, each.when, each.email_on, "\n".join(f"{t:%a %Y-%m-%d %H:%M:%S}" for t in times)]
            for name, each, times in found
        ]
        console.print_table(["Schedule", "When", "Alerts", f"Next, in {agenda.zone}"], rows)
    else:
        console.say(f"The {'published model' if is_published else 'model'} has no schedules.")


@schedule.command()
def run(
    name: Annotated[str, typer.Argument(help="One of the model's schedules.")],
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """Run one schedule now, with its alerts."""
    from starloom_scheduler.turn import take_turn

    clock = Clock()
    clock.stop_on_signals()
    agenda, _ = _agenda(model, env)
    turn = take_turn(agenda, names.resolve(name, agenda.schedules, "schedule"), clock)
    if turn is None:
        raise typer.Exit(_INTERRUPTED)
    if json:
        console.print_json(turn.outcome.result or {"status": "failed", "id": turn.outcome.id})
    raise typer.Exit(1 if turn.outcome.exit_code < 0 else turn.outcome.exit_code)


def _agenda(folder: Path, env: str | None) -> tuple[Agenda, bool]:
    """The published one, or else the design's: a warehouse that is down must be alerted too."""
    from starloom_scheduler.agenda import Agenda

    try:
        return Agenda.read(folder, env), True
    except StarloomError as error:
        design = Agenda.read(folder, env, published=False)
        console.say(f"{error.message}\nThe schedules are taken from the model's files instead.")
        return design, False
