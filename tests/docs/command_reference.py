"""Writes docs/commands.md from the commands' own help. `make docs` runs it."""

import inspect
from enum import Enum
from pathlib import Path

import typer

from starloom.cli.app import build_app

PAGE = Path(__file__).parents[2] / "docs/commands.md"
TOP = """# Command reference

`starloom COMMAND --help` shows the same text. [Running](running.md) explains the output and the
exit codes, and `make docs` writes this page from the code.
"""
COMMON = ("--model", "--env", "--json")


def commands(group, prefix=""):
    """Yield each command and subcommand, with its full name."""
    for name, command in sorted(getattr(group, "commands", {}).items()):
        if command.callback:
            yield prefix + name, command
        yield from commands(command, f"{prefix}{name} ")


def is_option(parameter):
    return parameter.opts[0].startswith("-")


def spelling(parameter):
    if is_option(parameter) and parameter.is_flag:
        return ", ".join([*parameter.opts, *parameter.secondary_opts])
    value = parameter.metavar or parameter.name.upper().rstrip("_")
    annotation = parameter.type_descriptor.validation_annotation
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        value = "|".join(choice.value for choice in annotation)
    if is_option(parameter):
        return f"{', '.join(parameter.opts)} {value}"
    if value.startswith("["):
        return value
    if parameter.nargs == -1:
        value += "..."
    return value if parameter.required else f"[{value}]"


def meaning(parameter):
    text = parameter.help or ""
    default = getattr(parameter.default, "value", parameter.default)
    if default is None or isinstance(default, bool):
        return text
    return f"{text} The default is `{default}`."


def table(heading, rows):
    lines = [(heading, "Meaning"), ("---", "---"), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


def parameter_table(parameters):
    return table("Option", [(f"`{spelling(each)}`", meaning(each)) for each in parameters])


def section(name, command):
    own = [each for each in command.params if each.opts[0] not in COMMON and not each.hidden]
    usage = ["starloom", name]
    usage += [spelling(each) for each in own if each.required or not is_option(each)]
    if any(is_option(each) and not each.required for each in own):
        usage.append("[OPTIONS]")
    usage += [f"[{spelling(each)}]" for each in command.params if each.opts[0] in COMMON]
    text = f"\n## {name}\n\n{inspect.cleandoc(command.help)}\n\n```text\n{' '.join(usage)}\n```\n"
    return text + parameter_table(own) if own else text


def page():
    root = typer.main.get_command(build_app())
    found = dict(commands(root))
    index = [
        (f"[`{name}`](#{name.replace(' ', '-')})", command.help.splitlines()[0])
        for name, command in found.items()
    ]
    common = [each for each in found["run"].params if each.opts[0] in COMMON]
    parts = [
        TOP,
        table("Command", index),
        "\nMost commands take these options. `starloom --version` shows the version.\n",
        parameter_table(common),
        *(section(name, command) for name, command in found.items()),
    ]
    return "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
