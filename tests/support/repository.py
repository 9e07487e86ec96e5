"""Where the project's own files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
MEMBERS = [
    ROOT / "core",
    *(
        file.parent
        for group in ("connectors", "plugins", "steps")
        for file in sorted(ROOT.glob(f"{group}/*/pyproject.toml"))
    ),
]
