"""Runs the TPC-H job at growing sizes, with the warehouse's memory limited to 2 GB."""

import argparse

from benchmarks.measure import hardware
from benchmarks.tpch.contenders import SCENARIOS, Starloom, data_of, play


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scales", nargs="*", default=["0.1", "1", "10"])
    limited = Starloom(warehouse="{type: duckdb, memory_limit: 2GB}")
    print(hardware(), end="\n\n")
    print("| Scale |", " | ".join([*SCENARIOS, "peak memory"]), "|")
    print("| --- " * (len(SCENARIOS) + 2) + "|")
    for scale in parser.parse_args().scales:
        costs = [cost for _, cost, _ in play(limited, data_of(scale))]
        times = [f"{cost.wall_seconds:.2f} s" for cost in costs]
        peak = max(cost.peak_mb for cost in costs)
        print(f"| SF{scale} |", " | ".join(times), f"| {peak:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
