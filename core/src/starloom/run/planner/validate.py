"""Plans `validate`, which needs the sources' columns and writes nothing."""

from __future__ import annotations

from collections.abc import Sequence

from starloom.errors import ModelError
from starloom.model.model import Model
from starloom.run.load.fingerprints import LoadFingerprints
from starloom.run.load.spec import LoadSpec
from starloom.run.plan import Plan, Progress
from starloom.run.tasks.sample import SampleColumns


def samples(
    model: Model, pipelines: Sequence[str], prefer_stored: bool, progress: Progress
) -> Plan:
    """With `prefer_stored`, a table that is loaded as the model describes it is not sampled."""
    if model.missing_options:  # A source would be sent placeholders in their place.
        return Plan()
    tasks = []
    for name in (name for name in pipelines if name in model.origins):
        stored = progress.state.loaded.get(name) if prefer_stored else None
        if not (stored and _is_current(model, name, stored.definition)):
            tasks.append(SampleColumns(pipeline=name, reason="its columns are not known"))
    return Plan(tasks)


def _is_current(model: Model, name: str, definition: str) -> bool:
    try:
        return LoadFingerprints(LoadSpec.of(model, name)).definition == definition
    except ModelError:  # Sampling the table reports it.
        return False
