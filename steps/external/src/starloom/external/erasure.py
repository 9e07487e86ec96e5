"""Erases cached answers during `unload --history`.

The cache has only a digest of each question, and the earlier values of the erased rows may be
unknown. So it erases every answer that no remaining row needs.
"""

from __future__ import annotations

from contextlib import closing

from starloom import ErasureRequest, PreparedStep, Workspace, names
from starloom.external.answers import AnswerTable
from starloom.external.cache import Cache, CachedAnswers
from starloom.external.plan import LookupPlan


def erase_from_cache(request: ErasureRequest) -> int:
    """Return how many answers were erased, or would be if this is a dry run."""
    lookups = [
        (step, step.preparation.plan)
        for step in request.steps
        if isinstance(step.preparation, AnswerTable)
    ]
    count = 0
    with closing(Cache(request.folder)) as cache:
        for entry in cache.entries():
            users = [(step, plan) for step, plan in lookups if plan.service_id == entry.id]
            if not _may_know_the_rows(entry, [step for step, _ in users], request):
                continue
            unused = cache.questions(entry.id)
            for step, plan in users:
                unused -= _needed(plan, step.workspace)
            count += len(unused)
            if unused and not request.dry_run:
                cache.erase(entry.id, unused)
    return count


def _may_know_the_rows(
    entry: CachedAnswers, users: list[PreparedStep], request: ErasureRequest
) -> bool:
    """Return whether the service is asked about the erased rows, or may once have been."""
    if any(step.is_affected for step in users):
        return True
    former_users = set(entry.pipelines) - {step.workspace.pipeline for step in users}
    return any(
        names.find(name, request.affected) or name not in request.pipelines for name in former_users
    )


def _needed(plan: LookupPlan, workspace: Workspace) -> set[str]:
    """Return the digests of the questions about the rows that remain."""
    return {
        digest
        for batch in workspace.fetch(plan.distinct.select(plan.value_names))
        for values in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        for digest, _ in plan.questions(values)
    }
