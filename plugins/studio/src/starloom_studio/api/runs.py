"""The run log."""

from typing import Any

from starloom import RunRecord
from starloom_studio.api import ApiRequest
from starloom_studio.api.rows import text
from starloom_studio.studio import Studio

_LISTED_RUNS, _LOG_ENTRIES = 50, 2_000


class RunRequest(ApiRequest):
    id: int


class LogRequest(RunRequest):
    with_sql: bool = False


def history(studio: Studio) -> list[dict[str, Any]]:
    return [_summary(each) for each in studio.project.runs().latest(_LISTED_RUNS)]


def details(studio: Studio, request: RunRequest) -> dict[str, Any]:
    runs = studio.project.runs()
    record = runs.get(request.id)
    entries = [each for each in runs.entries(record.id) if each["kind"] != "sql"]
    problems = [each["problem"] for each in entries if each["kind"] == "problem"]
    problems += [each for each in record.result.get("errors", []) if each not in problems]
    rejects = {each["pipeline"]: each for each in entries if each["kind"] == "rejected"}
    return _summary(record) | {
        "tree": _tree(record, entries),
        "problems": [each for each in problems if not _is_check(each)],
        "checks": [each for each in problems if _is_check(each)],
        "rejected": sum(each["rows"] for each in rejects.values()),
        "rejects": _grid([row for each in rejects.values() for row in each.get("rejects", [])]),
    }


def log(studio: Studio, request: LogRequest) -> dict[str, Any]:
    found = studio.project.runs().entries(request.id)
    entries = [each for each in found if request.with_sql or each["kind"] != "sql"]
    shown = ("time", "kind", "phase", "pipeline", "message", "rows")
    return {
        "entries": [{name: each.get(name) for name in shown} for each in entries[-_LOG_ENTRIES:]],
        "left_out": max(len(entries) - _LOG_ENTRIES, 0),
    }


def cancel(studio: Studio, request: RunRequest) -> dict[str, Any]:
    return _summary(studio.project.runs().cancel(request.id, wait=False))


def _summary(record: RunRecord) -> dict[str, Any]:
    summary = {name: value for name, value in vars(record).items() if name != "result"}
    return summary | {"started": record.started.isoformat()}


def _tree(record: RunRecord, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each pipeline and script, with the latest entry of each of its phases."""
    branches: dict[str, dict[str, Any]] = {}
    for entry in entries:
        for name in entry.get("pipelines", []):
            branches.setdefault(name, {})
        if "phase" in entry and entry["kind"] != "rejected":
            branches.setdefault(entry["pipeline"], {})[entry["phase"]] = entry
    return [
        {"name": name, "status": _status(record, name, phases), "phases": phases}
        for name, phases in branches.items()
    ]


def _status(record: RunRecord, name: str, phases: dict[str, Any]) -> str:
    outcome = record.result.get("pipelines", {}).get(name, {}).get("status", "not_run")
    if outcome != "not_run":
        return str(outcome)
    is_live = record.status == "running"
    if any(each["kind"] != "finished" for each in phases.values()):
        return "running" if is_live else "stopped"
    if phases.keys() - {"load"}:
        return "ok"
    if phases:
        return "loaded"
    return "waiting" if is_live else "not_run"


def _is_check(problem: dict[str, Any]) -> bool:
    return bool(problem["check"]) and problem["category"] == "data"


def _grid(rows: list[dict[str, Any]]) -> dict[str, Any]:
    filled = dict.fromkeys(name for row in rows for name in row if row[name] is not None)
    return {
        "columns": [{"name": name.capitalize()} for name in filled],
        "rows": [[text(row.get(name)) for name in filled] for row in rows],
    }
