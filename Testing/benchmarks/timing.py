"""Timing an action, and printing it beside its baseline."""

import subprocess
import sys
import time
from statistics import median

# Run by a small process, since a child starts with its parent's peak memory.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(done.returncode > 1)
"""


def seconds(action, repeats=9, between=lambda: None):
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        between()
    return median(times[1:])


def process(*command, repeats=3):
    """The median seconds, and the peak memory of its largest process in words."""
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    runs = [list(map(float, subprocess.check_output(arguments).split())) for _ in range(repeats)]
    return median(run[0] for run in runs), f"{max(run[1] for run in runs) / 1e6:.0f} MB"


def report(name, taken, remark="", *, against=None):
    ratio = "" if against is None else f"{taken / against:.2f}"
    print(f"| {name} | {1000 * taken:,.0f} | {ratio} | {remark} |", flush=True)
    return taken


def heading(title):
    print(f"\n| {title} | ms | Of the baseline | |\n|---|---|---|---|", flush=True)
