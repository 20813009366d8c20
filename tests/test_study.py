"""However a run is spread out or interrupted, it gives the same numbers."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest
from support import cli, write_config

import sgdcheck
from sgdcheck.study.storage import latest_runs

CONFIG = """
    steps: 2e4
    problem: {kind: logistic, data: rows.csv, l2: 0.01}
    experiments:
      - optimizer: {kind: adam, lr: 0.1/sqrt(t+1)}
        replicates: 128
        sweep: {optimizer.batch: [1, 2, 3, 4, 5, 6, 7, 8], seed: [1, 2, 3]}
      - optimizer: {kind: sgd, lr: 1/sqrt(t+1)}
        iterate: last
        steps: 2000
        checks: [rate: 1/T^0.3]
      - optimizer: {python: "mine.py:sgd", lr: 0.1}
        steps: 200
"""
CODE = """
from helper import SCALE
def sgd(x, oracle):
    for lr in oracle.step_sizes:
        yield (x := x - SCALE * lr * oracle.grad(x))
"""


@pytest.fixture
def config(tmp_path):
    rows = (f"{i % 7 - 3},{i % 5 - 2},{i * i % 3 % 2}\n" for i in range(50))
    (tmp_path / "rows.csv").write_text("".join(rows))
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "helper.py").write_text("SCALE = 1\n")
    return write_config(tmp_path, CONFIG)


class Counting(sgdcheck.Monitor):
    def __init__(self, stop_after=None, action=None):
        self.queued, self.left, self.action = 0, stop_after, action

    def expect(self, replicate_steps):
        self.queued += replicate_steps

    def finish(self, experiments):
        self.left = self.left and self.left - 1
        if self.left == 0 and self.action:
            self.left = None
            self.action()


def interrupt():
    raise KeyboardInterrupt


def interrupted(config, out):
    with pytest.raises(KeyboardInterrupt):
        sgdcheck.run(config, out=out, monitor=Counting(12, interrupt))


def test_threads_and_resuming_change_nothing(config, tmp_path):
    whole, rest, none = Counting(), Counting(), Counting()
    wanted = sgdcheck.run(config, jobs=1, monitor=whole).summary
    assert sgdcheck.run(config, jobs=2).summary == wanted
    interrupted(config, out := tmp_path / "out")
    assert latest_runs(out)[0] == []
    assert sgdcheck.run(config, out=out, resume=True, monitor=rest).summary == wanted
    assert 0 < rest.queued < 0.6 * whole.queued
    assert sgdcheck.run(config, out=out, resume=True, monitor=none).summary == wanted
    assert none.queued == 0
    sgdcheck.run(config, out=out, monitor=(plain := Counting()))
    assert plain.queued == whole.queued


def test_processes_change_nothing(config):
    config.write_text(
        config.read_text().replace("steps: 200\n", "steps: 50000\n    replicates: 1024\n")
    )
    assert sgdcheck.run(config, jobs=2).summary == sgdcheck.run(config, jobs=1).summary


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("config.yaml", "2e4", "3e4"),
        ("rows.csv", "-3,", "-4,"),
        ("mine.py", "x - ", "x - 2 * "),
        ("helper.py", "1", "0.5"),
    ],
)
def test_resume_refuses_changed_work(config, tmp_path, name, old, new):
    interrupted(config, tmp_path / "out")
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    with pytest.raises(sgdcheck.InputError, match="has changed"):
        sgdcheck.run(config, out=tmp_path / "out", resume=True)


def test_resume_sees_an_edit_elsewhere_in_the_optimizers_package(config, tmp_path):
    (package := tmp_path / "elsewhere" / "pkg").mkdir(parents=True)
    (package / "__init__.py").write_text(CODE.replace("helper", ".helper"))
    (package / "helper.py").write_text("SCALE = 1")
    config.write_text(config.read_text().replace("mine.py:sgd", "pkg.sgd"))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(package.parent)}}
    before = cli("run", "config.yaml", "--json", **options).stdout
    (package / "helper.py").write_text("SCALE = 0.5")
    assert cli("run", "config.yaml", "--json", "--resume", **options).stdout != before


def start(*arguments, cwd):
    command = [sys.executable, "-m", "sgdcheck", "run", "config.yaml", "--json", *arguments]
    return subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_killed_at_random_moments(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    began = time.monotonic()
    wanted = cli("run", "config.yaml", "--json", cwd=tmp_path).stdout
    duration, moments = min(time.monotonic() - began, 2), random.Random(0)
    for attempt in range(20):
        out = tmp_path / f"out{attempt}"
        with start("--out", out, cwd=tmp_path) as process:
            wait_for(out.exists)
            time.sleep(moments.uniform(0, 0.6 * duration))
            process.kill()
        assert all(len(run.summary.experiments) == 26 for run in latest_runs(out)[0])
        resumed = sgdcheck.run("config.yaml", out=out, resume=True)
        assert resumed.summary.model_dump_json() + "\n" == wanted


def test_ctrl_c_ends_a_long_run(config, tmp_path):
    config.write_text(config.read_text().replace("2e4", "1e11"))
    with start(cwd=tmp_path) as process:
        wait_for(lambda: list(tmp_path.glob("results/*/journal.sqlite")))
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        output, messages = process.communicate(timeout=60)
    assert (process.returncode, output) == (130, "")
    assert "--resume" in messages and "Traceback" not in messages


def test_a_full_disk_loses_nothing(config, tmp_path):
    resource = pytest.importorskip("resource")
    wanted = cli("run", "config.yaml", "--json", cwd=tmp_path).stdout

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    stopped = cli("run", "config.yaml", "--json", cwd=tmp_path, preexec_fn=small_disk)
    assert (stopped.returncode, stopped.stdout) == (1, "")
    assert "cannot write" in stopped.stderr
    resumed = cli("run", "config.yaml", "--json", "--resume", cwd=tmp_path)
    assert resumed.stdout == wanted and "resuming" in resumed.stderr


def test_two_runs_into_one_folder(config, tmp_path):
    with start(cwd=tmp_path) as first, start("--resume", cwd=tmp_path) as second:
        outputs = [process.communicate()[0] for process in (first, second)]
    assert outputs[0] == outputs[1]
    stored = [json.loads(path.read_text()) for path in tmp_path.glob("results/*/summary.json")]
    assert stored and all(summary == json.loads(outputs[0]) for summary in stored)


def test_a_cluster_changes_nothing_even_if_a_worker_dies(config, tmp_path_factory):
    from distributed import LocalCluster

    wanted = sgdcheck.run(config).summary
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 0}
    with LocalCluster(**local) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--nthreads", "1", "--no-dashboard", "--host", "127.0.0.1"]
        elsewhere = tmp_path_factory.mktemp("elsewhere")
        workers = [
            subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in "12"
        ]

        class Sabotage(Counting):
            def begin(self, experiments):
                # The workers cannot read what is no longer there.
                for name in ("rows.csv", "mine.py", "helper.py"):
                    config.with_name(name).unlink()

        try:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            found = sgdcheck.run(config, scheduler=address, monitor=Sabotage(8, workers[0].kill))
            assert workers[0].poll() is not None
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert found.summary == wanted


def test_an_unreachable_scheduler(config, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = cli("run", "config.yaml", "--scheduler", address, cwd=tmp_path)
    assert done.returncode == 2 and "no Dask scheduler answers" in done.stderr


def test_a_local_run_opens_no_port(config, monkeypatch):
    opened = []
    monkeypatch.setattr(socket.socket, "bind", lambda *arguments: opened.append(arguments))
    assert sgdcheck.run(config).summary.verdict == "pass"
    assert not opened
