"""What the scheduler needs to know of a model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import starloom
from starloom_scheduler.alerts.options import Alerts, addresses_of
from starloom_scheduler.options import Schedule, Schedules

_RECENT_RUNS = 20


@dataclass(frozen=True)
class ScheduledModel:
    project: starloom.Project
    about: starloom.About

    @classmethod
    def read(cls, folder: Path, env: str | None, published: bool = True) -> ScheduledModel:
        project = starloom.load(folder, env=env, published=published)
        return cls(project, project.about())

    @property
    def schedules(self) -> Mapping[str, Schedule]:
        section = self.about.sections.get(Schedules.type)
        return section.by_name if isinstance(section, Schedules) else {}

    @property
    def alerts(self) -> Alerts:
        section = self.about.sections.get(Alerts.type)
        return section if isinstance(section, Alerts) else Alerts()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.about.timezone)

    @property
    def model_options(self) -> list[str]:
        """The command-line options that select this model and environment from any folder."""
        options = ["--model", str(self.project.folder)]
        if self.about.environment:
            options += ["--env", self.about.environment]
        return options

    def run_under_way(self) -> int | None:
        recent = self.project.runs().latest(_RECENT_RUNS)
        return next((each.id for each in recent if each.status == "running"), None)

    def warnings(self) -> Iterator[str]:
        """Gaps in the alerts, which would otherwise show only when a run fails."""
        if any(each.email_on != "never" for each in self.schedules.values()):
            if not (self.alerts.smtp or self.alerts.webhook):
                yield "No one will hear of a failure: the model has no `alerts`."
            elif self.alerts.smtp and not addresses_of(self.about.owners):
                yield "No mail will be sent: none of the model's `owners` has an address."
