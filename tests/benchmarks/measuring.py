"""Measuring a whole command, and printing a figure beside its target."""

import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import protocol  # noqa: F401  (for the scripts beside this one)

RELPIPE = Path(sys.executable).with_name("relpipe")

# A child inherits its parent's peak memory, so a small go-between starts the command.
_GO_BETWEEN = """
import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def command(*arguments):
    """Seconds and peak megabytes of one relpipe command."""
    return process(RELPIPE, *arguments)


def process(*words):
    return with_cores(*words)[:2]


def with_cores(*words):
    """Seconds and peak megabytes of a process, and how many cores it kept busy."""
    done = subprocess.run(
        [sys.executable, "-c", _GO_BETWEEN, *map(os.fspath, words)], stdout=subprocess.PIPE, check=True
    )
    seconds, peak, busy = map(float, done.stdout.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, busy / seconds


def fastest(work, repeats=5):
    """The least of several timings, so that the first one's imports and compilation do not count."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def report(what, measured, limit=None, unit="", least=None):
    target = "" if limit is None else f"{'within' if measured <= limit else 'MISSES'} {limit:g} {unit}"
    target += "" if least is None else f"{'reaches' if measured >= least else 'MISSES'} {least:g} {unit}"
    print(f"| {what} | {measured:.4g} {unit} | {target} |", flush=True)
