"""Short ways to make experiments in tests."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

import sgdcheck
from sgdcheck.engine.monitor import Monitor
from sgdcheck.engine.sampling import SampleStream
from sgdcheck.experiment.planning import plan_mapping
from sgdcheck.study.units import Unit, perform

ROOT = Path(__file__).parents[1]


def plan_one(**settings):
    (experiment,) = plan_mapping(settings)
    return experiment


def write_config(folder, text, name="config.yaml"):
    path = folder / name
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def run_one(**settings):
    (result,) = sgdcheck.run(settings).summary.experiments
    return result


def simulated(experiment, count):
    """The metric at the checkpoints, for the first replicates."""
    return perform(experiment, Unit(0, "replicates", 0, count), Monitor())


def exact_curve(experiment):
    return perform(experiment, Unit(0, "expectation"), Monitor()).values[0]


def drawn_batches(experiment, replicate):
    """The rows of each step."""
    sizes = experiment.optimizer.batches.sizes(np.arange(float(experiment.steps)), experiment.steps)
    stream = SampleStream(experiment, range(replicate, replicate + 1))
    return np.split(stream.take(sizes, Monitor())[0].astype(int), np.cumsum(sizes)[:-1])


def refusal(**settings):
    with pytest.raises(sgdcheck.InputError) as caught:
        plan_mapping(settings)
    return str(caught.value)


def cli(*arguments, cwd=None, **options):
    command = [sys.executable, "-m", "sgdcheck", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
