"""Runs the TPC-H job in Starloom and in its peers, checks that they agree, and prints ratios."""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace

from benchmarks.environments import released_starloom
from benchmarks.measure import hardware, median
from benchmarks.tpch.contenders import JOBS, PEERS, SCENARIOS, data_of, play


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", choices=JOBS, default="star")
    parser.add_argument("--scale", default="1", help="the TPC-H scale factor")
    parser.add_argument("--rounds", type=int, default=3, help="the median round counts")
    parser.add_argument("--no-peers", action="store_true", help="only Starloom and plain SQL")
    parser.add_argument("--release", action="store_true", help="also the released Starloom")
    options = parser.parse_args()
    job = JOBS[options.job]
    others = PEERS if job.name == "star" and not options.no_peers else []
    if options.release:
        others = [replace(job.starloom, name="released", program=released_starloom()), *others]
    print(f"TPC-H SF{options.scale}, median of {options.rounds}; {hardware()}")
    costs = compare(job, others, options.scale, options.rounds)
    print("All gave the same rows.\n")
    report(list(dict.fromkeys(name for name, _ in costs)), costs)


def compare(job, others, scale, rounds):
    """Return the median cost for each contender's name and scenario."""
    data, costs, expected = data_of(scale), defaultdict(list), {}
    for _ in range(rounds):
        for each in (job.by_hand, job.starloom, *others):
            for scenario, cost, work in play(each, data):
                print(f"  {each.name}, {scenario}: {cost}", file=sys.stderr)
                costs[each.name, scenario].append(cost)
                found = job.checksums(each, work)
                if found != expected.setdefault(scenario, found):
                    sys.exit(f"{each.name} differs ({scenario}): {found} != {expected[scenario]}")
    return {key: median(each) for key, each in costs.items()}


def report(names, costs):
    """The first is the one to compare with."""

    def figures(name):
        own = [costs[name, scenario] for scenario in SCENARIOS]
        return [*(cost.wall_seconds for cost in own), max(cost.peak_mb for cost in own)]

    print("| |", " | ".join([*SCENARIOS, "peak memory"]), "|")
    print("| --- " * (len(SCENARIOS) + 2) + "|")
    forms = ["{:.2f} s"] * len(SCENARIOS) + ["{:,.0f} MB"]
    for name in names:
        cells = [
            f"{form.format(own)} ({own / by_hand:.2f}×)"
            for form, own, by_hand in zip(forms, figures(name), figures(names[0]), strict=True)
        ]
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main()
