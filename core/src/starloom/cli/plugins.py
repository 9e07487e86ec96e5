"""The commands `plugins` and `schema`, which show what the installed plugins offer."""

from __future__ import annotations

import typer

from starloom.cli import output
from starloom.cli.options import HERE, EnvOption, JsonOption, ModelOption
from starloom.plugin.discovery import Plugin
from starloom.plugin.registry import KINDS, Registry

plugins = typer.Typer(name="plugins", rich_markup_mode=None)


@plugins.callback(invoke_without_command=True)
def installed(
    context: typer.Context,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """List the installed plugins, and what each offers."""
    if context.invoked_subcommand:
        return
    registry = Registry()
    found = sorted(registry.plugins.values(), key=lambda plugin: plugin.distribution)
    listing = [(plugin, _offers(registry, plugin)) for plugin in found]
    problems = [*registry.clashes(), *registry.failure_messages()]
    if json:
        entries = [
            {"name": plugin.distribution, "version": plugin.version, "offers": offers}
            for plugin, offers in listing
        ]
        output.print_json({"plugins": entries, "problems": problems})
        return
    rows = [
        [
            plugin.distribution,
            plugin.version,
            "; ".join(f"{kind}: {', '.join(types)}" for kind, types in offers.items()),
        ]
        for plugin, offers in listing
    ]
    output.print_table(["Plugin", "Version", "Offers"], rows, wrap=True)
    for problem in problems:
        output.say(f"warning: {problem}")


def _offers(registry: Registry, plugin: Plugin) -> dict[str, list[str]]:
    return {
        kind: types
        for kind in KINDS
        if (types := [each.name for each in registry.offers(kind) if each.plugin is plugin])
    }


def schema(model: ModelOption = HERE, env: EnvOption = None, json: JsonOption = False) -> None:
    """Print the JSON Schema of the model file, for editors."""
    from starloom.model.json_schema import json_schema

    output.print_json(json_schema(Registry()))
