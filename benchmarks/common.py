"""Timing and printing."""

import re
import subprocess
import sys
import time
from contextlib import closing

from sgdcheck.engine.monitor import Monitor
from sgdcheck.study.scheduling import run_experiments
from sgdcheck.study.workers import LocalWorkers

# The peak that getrusage reports would include that of the parent process.
_PEAK = "import sgdcheck, sys; sgdcheck.run(sys.argv[1]); print(open('/proc/self/status').read())"


def timed(function, repeats=3):
    """The shortest time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def run_planned(experiments, jobs=None):
    """All that `sgdcheck run` does between planning and storing."""
    with closing(LocalWorkers(jobs, experiments, Monitor())) as workers:
        return run_experiments(experiments, workers, None, Monitor())


def peak_bytes(config):
    """Of a process that runs the config. Linux only."""
    done = subprocess.run([sys.executable, "-c", _PEAK, config], check=True, capture_output=True)
    return 1024 * int(re.search(rb"VmHWM:\s*(\d+)", done.stdout)[1])


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
