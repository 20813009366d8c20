"""The shipped configs under many seeds: `python -m benchmarks.seeds [COUNT [CONFIG ...]]`."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks.common import print_heading, print_row, run_planned
from sgdcheck.api import examples
from sgdcheck.experiment.planning import plan_files


def main(count=100, *paths):
    print_heading("config", "seeds as expected", "the others")
    for path in map(Path, paths or examples().values()):
        experiments, surprises, good = plan_files([path]), Counter(), 0
        for seed in range(1, int(count) + 1):
            results = run_planned([replace(each, seed=seed) for each in experiments])
            wrong = [(r.name, c) for r in results for c in r.checks if c.status != "pass"]
            surprises.update(f"{name}: {check.claim}: {check.verdict}" for name, check in wrong)
            good += not wrong
        print_row(path.name, f"{good} of {count}", dict(surprises) or "")


if __name__ == "__main__":
    main(*sys.argv[1:])
