"""Usage: run.py {dlt,csv} LANDING WORK [dbt build options]

dlt: dlt loads staging, dbt builds the star.  csv: dbt alone, reading the CSV files.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
loader, landing, work = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve()
work.mkdir(parents=True, exist_ok=True)
os.environ.update(
    DO_NOT_TRACK="1",
    RUNTIME__DLTHUB_TELEMETRY="false",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    BENCH_LOADER=loader,
    BENCH_LANDING=str(landing),
    BENCH_WORK=str(work),
    BENCH_SCHEMA=(HERE.parent / "schema.json").read_text(),
    DLT_DATA_DIR=str(work / "dlt"),
    DBT_TARGET_PATH=str(work / "dbt"),
    DBT_LOG_PATH=str(work / "dbt"),
)
if loader == "dlt" and (code := subprocess.call([sys.executable, HERE / "load.py"], cwd=work)):
    sys.exit(code)
dbt = Path(sys.executable).with_name("dbt")
sys.exit(
    subprocess.call(
        [dbt, "--no-version-check", "build", "--no-use-colors", *sys.argv[4:]], cwd=HERE
    )
)
