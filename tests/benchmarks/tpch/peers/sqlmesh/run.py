"""Usage: run.py LANDING WORK DAY

SQLMesh processes closed time intervals, not files, so the clock is simulated: file NNN belongs to
day NNN after 2024-01-01, and this runs just after the end of day DAY.
"""

import os
import sys
from datetime import datetime, timedelta
from pathlib import Path

os.environ.update(DO_NOT_TRACK="1", SQLMESH__DISABLE_ANONYMIZED_ANALYTICS="true")
landing, work, day = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), int(sys.argv[3])
work.mkdir(parents=True, exist_ok=True)
os.environ["SQLMESH_HOME"] = str(work / "home")

# ruff: noqa: E402  SQLMesh reads its environment when it is imported.
from sqlmesh import Context
from sqlmesh.core.config import Config, DuckDBConnectionConfig, GatewayConfig, ModelDefaultsConfig
from sqlmesh.core.console import configure_console

configure_console()
first_run = not (work / "warehouse.duckdb").exists()
connection = DuckDBConnectionConfig(
    database=str(work / "warehouse.duckdb"),
    connector_config={"preserve_insertion_order": False, "autoinstall_known_extensions": False},
)
context = Context(
    paths=Path(__file__).parent,
    config=Config(
        gateways={"local": GatewayConfig(connection=connection)},
        cache_dir=str(work / "cache"),
        model_defaults=ModelDefaultsConfig(dialect="duckdb", start="2024-01-01", cron="@daily"),
        variables={"landing": str(landing)},
        disable_anonymized_analytics=True,
    ),
)
now = datetime(2024, 1, 2, 0, 1) + timedelta(days=day)
if first_run:
    context.plan(execution_time=now, auto_apply=True, no_prompts=True, skip_tests=True)
elif context.run(execution_time=now).is_failure:
    sys.exit(1)
context.close()
