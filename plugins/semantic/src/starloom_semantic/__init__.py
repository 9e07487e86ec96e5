"""Exports the semantic model to Power BI, Analysis Services, Mondrian, MetricFlow and Cube."""

import starloom


@starloom.hookimpl
def starloom_semantic_targets() -> "list[type[starloom.SemanticTarget]]":
    from starloom_semantic.cube import CubeTarget
    from starloom_semantic.metricflow import MetricFlowTarget
    from starloom_semantic.mondrian import MondrianTarget
    from starloom_semantic.tabular import TabularTarget

    return [TabularTarget, MondrianTarget, MetricFlowTarget, CubeTarget]
