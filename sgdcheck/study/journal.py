"""Finished units of an unfinished run, in SQLite, so that a kill at any moment loses none."""

import json
import sqlite3
from dataclasses import astuple
from pathlib import Path

import numpy as np

from sgdcheck.curves import Breakdown, Runs
from sgdcheck.study.units import Unit

FILE_NAME = "journal.sqlite"


class Journal:
    """It is locked while it is open, so opening that of a running process raises."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.connection = sqlite3.connect(folder / FILE_NAME, timeout=0, isolation_level=None)
        try:
            self.connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS work (description TEXT);"
                "CREATE TABLE IF NOT EXISTS units"
                " (unit TEXT PRIMARY KEY, replicates INTEGER, curves BLOB, breakdown TEXT); COMMIT;"
            )
        except sqlite3.Error:
            self.connection.close()
            raise

    @property
    def work(self) -> dict[str, dict[str, str]]:
        """For each config, the fingerprint of each experiment."""
        row = self.connection.execute("SELECT description FROM work").fetchone()
        return dict(json.loads(row[0])) if row else {}

    def begin(self, work: dict[str, dict[str, str]]) -> None:
        self.connection.execute("INSERT INTO work VALUES (?)", [json.dumps(work)])

    def get(self, unit: Unit) -> Runs | None:
        query = "SELECT replicates, curves, breakdown FROM units WHERE unit = ?"
        if (row := self.connection.execute(query, [repr(unit)]).fetchone()) is None:
            return None
        breakdown = row[2] and Breakdown(*json.loads(row[2]))
        return Runs(np.frombuffer(row[1], "<f8").reshape(row[0], -1), breakdown)

    def put(self, unit: Unit, runs: Runs) -> None:
        breakdown = runs.breakdown and json.dumps(astuple(runs.breakdown))
        row = repr(unit), len(runs.values), runs.values.astype("<f8").tobytes(), breakdown
        self.connection.execute("INSERT INTO units VALUES (?, ?, ?, ?)", row)

    def close(self) -> None:
        self.connection.close()
