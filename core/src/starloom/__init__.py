"""Starloom: from business data to a report-ready warehouse, with one model file.

These names, with the modules `sql`, `batches`, `names`, `console`, `portable`, `semantic` and
`testing`, are the public API. Each is imported on first use, so that commands start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from starloom.atomic import atomic_write as atomic_write
    from starloom.datatypes import DataType as DataType
    from starloom.errors import (
        DataError as DataError,
        EnvironmentFailure as EnvironmentFailure,
        ModelError as ModelError,
        Problem as Problem,
        SourceError as SourceError,
        SourceOffline as SourceOffline,
        StarloomError as StarloomError,
        located as located,
    )
    from starloom.formats import Format as Format
    from starloom.look.changes import (
        Change as Change,
        Diff as Diff,
        PipelineChanges as PipelineChanges,
    )
    from starloom.look.differences import Difference as Difference
    from starloom.look.examples import TestResult as TestResult
    from starloom.look.preview import Preview as Preview, StepRows as StepRows
    from starloom.look.profile import ColumnProfile as ColumnProfile, Profile as Profile
    from starloom.look.statistics import Bar as Bar
    from starloom.look.steps import StepInfo as StepInfo
    from starloom.look.structure import (
        Link as Link,
        PipelineInfo as PipelineInfo,
        Structure as Structure,
        Thing as Thing,
    )
    from starloom.model.diagnostics import InvalidModel as InvalidModel
    from starloom.model.pipeline_files import pipeline_files as pipeline_files
    from starloom.plugin.calculation import Calculation as Calculation
    from starloom.plugin.collation import Collation as Collation
    from starloom.plugin.conditions import Condition as Condition
    from starloom.plugin.context import Context as Context
    from starloom.plugin.durable import (
        Durable as Durable,
        StoredTable as StoredTable,
        Workspace as Workspace,
    )
    from starloom.plugin.duration import Duration as Duration
    from starloom.plugin.events import Event as Event, Flow as Flow, RunInfo as RunInfo
    from starloom.plugin.external import ExternalLookup as ExternalLookup
    from starloom.plugin.hooks import hookimpl as hookimpl
    from starloom.plugin.options import (
        ByName as ByName,
        Expression as Expression,
        JsonValue as JsonValue,
        ListOf as ListOf,
        LiteralValue as LiteralValue,
        Options as Options,
        TimeZone as TimeZone,
    )
    from starloom.plugin.pace import Pace as Pace
    from starloom.plugin.private import PrivateStore as PrivateStore, PrivateValue as PrivateValue
    from starloom.plugin.registry import offered as offered
    from starloom.plugin.relation import (
        Column as Column,
        Guard as Guard,
        Output as Output,
        Relation as Relation,
        Revisions as Revisions,
    )
    from starloom.plugin.request import (
        AllOf as AllOf,
        AnyOf as AnyOf,
        Filter as Filter,
        Part as Part,
        ReadRequest as ReadRequest,
        SourceQuery as SourceQuery,
        Test as Test,
    )
    from starloom.plugin.scalars import Value as Value
    from starloom.plugin.section import Section as Section
    from starloom.plugin.service import (
        Service as Service,
        ServiceBusy as ServiceBusy,
        Unanswered as Unanswered,
    )
    from starloom.plugin.solution import Module as Module, Solution as Solution
    from starloom.plugin.source import (
        ColumnInfo as ColumnInfo,
        ForeignKey as ForeignKey,
        Source as Source,
        TableInfo as TableInfo,
    )
    from starloom.plugin.statements import note_sql as note_sql
    from starloom.plugin.step import Step as Step
    from starloom.plugin.target import Export as Export, SemanticTarget as SemanticTarget
    from starloom.plugin.warehouse import (
        Capabilities as Capabilities,
        Connection as Connection,
        Outline as Outline,
        Readers as Readers,
        Reference as Reference,
        Session as Session,
        Warehouse as Warehouse,
    )
    from starloom.project import About as About, Project as Project, load as load
    from starloom.reading.files import FileSource as FileSource
    from starloom.reading.options import (
        LayoutOptions as LayoutOptions,
        ValueOptions as ValueOptions,
    )
    from starloom.redactor import Redactor as Redactor
    from starloom.run.querying import Report as Report
    from starloom.run.report import ExportResult as ExportResult, RunResult as RunResult
    from starloom.runlog.log import RunLog as RunLog, RunRecord as RunRecord

_EXPORTS = {
    "atomic": "atomic_write",
    "datatypes": "DataType",
    "errors": (
        "DataError EnvironmentFailure ModelError Problem SourceError SourceOffline StarloomError "
        "located"
    ),
    "formats": "Format",
    "look.changes": "Change Diff PipelineChanges",
    "look.differences": "Difference",
    "look.examples": "TestResult",
    "look.preview": "Preview StepRows",
    "look.profile": "ColumnProfile Profile",
    "look.statistics": "Bar",
    "look.steps": "StepInfo",
    "look.structure": "Link PipelineInfo Structure Thing",
    "model.diagnostics": "InvalidModel",
    "model.pipeline_files": "pipeline_files",
    "plugin.calculation": "Calculation",
    "plugin.collation": "Collation",
    "plugin.conditions": "Condition",
    "plugin.context": "Context",
    "plugin.durable": "Durable StoredTable Workspace",
    "plugin.duration": "Duration",
    "plugin.events": "Event Flow RunInfo",
    "plugin.external": "ExternalLookup",
    "plugin.hooks": "hookimpl",
    "plugin.options": "ByName Expression JsonValue ListOf LiteralValue Options TimeZone",
    "plugin.pace": "Pace",
    "plugin.private": "PrivateStore PrivateValue",
    "plugin.registry": "offered",
    "plugin.relation": "Column Guard Output Relation Revisions",
    "plugin.request": "AllOf AnyOf Filter Part ReadRequest SourceQuery Test",
    "plugin.scalars": "Value",
    "plugin.section": "Section",
    "plugin.solution": "Module Solution",
    "plugin.service": "Service ServiceBusy Unanswered",
    "plugin.source": "ColumnInfo ForeignKey Source TableInfo",
    "plugin.statements": "note_sql",
    "plugin.step": "Step",
    "plugin.target": "Export SemanticTarget",
    "plugin.warehouse": "Capabilities Connection Outline Readers Reference Session Warehouse",
    "project": "About Project load",
    "reading.files": "FileSource",
    "reading.options": "LayoutOptions ValueOptions",
    "runlog.log": "RunLog RunRecord",
    "redactor": "Redactor",
    "run.querying": "Report",
    "run.report": "ExportResult RunResult",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'starloom' has no attribute '{name}'")
        return getattr(import_module(f"starloom.{_MODULES[name]}"), name)
