"""Test suites for plugins, and ways to try a step or a calculation. They need pytest."""

import pytest

pytest.register_assert_rewrite("starloom.testing.warehouses")

from starloom.testing.models import Given  # noqa: E402
from starloom.testing.running import Row, Rows, run_calculation, run_step  # noqa: E402
from starloom.testing.sources import SourceSuite  # noqa: E402
from starloom.testing.steps import CalculationSuite, StepSuite  # noqa: E402
from starloom.testing.targets import SemanticTargetSuite  # noqa: E402
from starloom.testing.warehouses import WarehouseSuite  # noqa: E402

__all__ = [
    "CalculationSuite",
    "Given",
    "Row",
    "Rows",
    "SemanticTargetSuite",
    "SourceSuite",
    "StepSuite",
    "WarehouseSuite",
    "run_calculation",
    "run_step",
]
