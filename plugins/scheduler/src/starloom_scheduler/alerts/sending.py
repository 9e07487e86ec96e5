"""Decides whether to alert, and sends the alert by mail and to the webhook."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from starloom import StarloomError, console
from starloom_scheduler.alerts.message import message_of
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.outcome import Outcome


def alert(model: ScheduledModel, name: str, started: datetime, outcome: Outcome) -> None:
    if not _is_wanted(model.schedules[name].email_on, outcome):
        return
    about, alerts = model.about, model.alerts
    compose = partial(message_of, model, name, started, outcome)
    if alerts.smtp:
        with _warn_on_error("by mail"):
            from starloom_scheduler.alerts.mail import send_mail

            send_mail(alerts.smtp, model.project.folder, about.owners, compose())
    if alerts.webhook:
        with _warn_on_error("to the webhook"):
            from starloom_scheduler.alerts.webhook import post

            facts = {
                "model": about.name,
                "environment": about.environment,
                "schedule": name,
                "status": outcome.status,
                "run": outcome.id,
                "owners": about.owners,
            }
            post(alerts.webhook.get_secret_value(), compose(), facts)


def _is_wanted(email_on: str, outcome: Outcome) -> bool:
    if outcome.status != "ok":
        return email_on != "never"
    return email_on == "always" or (email_on == "warning" and bool(outcome.warnings))


@contextmanager
def _warn_on_error(way: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A library's message may quote a secret, so only the error's type is shown.
        why = error.message if isinstance(error, StarloomError) else type(error).__name__
        console.say(f"warning: The alert {way} failed. {why}")
