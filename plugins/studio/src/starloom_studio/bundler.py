"""Joins the page's ES modules into one script for `--export`, as browsers load no module from disk.

esbuild cannot do this job: users do not have it, and a bundle that we built ahead would be a second
copy of the pages, to be rebuilt with npm after every edit. So the pages keep to two forms:
`import { a, b } from "./path.js";`, and `export` before a `const` or a function.
"""

import json
import posixpath
import re
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|(?:async )?function) (\w+))", re.MULTILINE)


def bundle(folder: Path, entry: str) -> str:
    parts: dict[str, str] = {}

    def add(name: str) -> None:
        def imported(match: re.Match[str]) -> str:
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
            if other not in parts:
                add(other)
            return f"const {match[1]} = modules[{json.dumps(other)}];"

        source = _IMPORT.sub(imported, (folder / name).read_text("utf-8"))
        body = f"{_EXPORT.sub('', source)}return {{ {', '.join(_EXPORT.findall(source))} }};"
        parts[name] = f"modules[{json.dumps(name)}] = (() => {{\n{body}\n}})();\n"

    add(entry)
    return "\n".join(['"use strict";', "const modules = {};", *parts.values()])
