"""Benchmark results, one JSON object per line."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from processes import RUNS_DIRECTORY

from nprl.inference.statistics import compute_moving_average
from nprl.storage.files import open_atomic

Record = dict[str, Any]
CURVE_POINT_COUNT, WINDOW_EPISODES = 20, 30


def read_records(path: Path) -> dict[tuple[str, int], Record]:
    """By row name and training seed."""
    records = map(json.loads, path.read_text().splitlines())
    return {(record["row"], record["seed"]): record for record in records}


def write_record(path: Path, record: Record) -> None:
    """Replaces any record of the same row and seed. Concurrent calls are safe."""
    RUNS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with FileLock(RUNS_DIRECTORY / ".lock"), open_atomic(path) as file:
        records = read_records(path) | {(record["row"], record["seed"]): record}
        for key in sorted(records):
            file.write(json.dumps(records[key], separators=(",", ":")).encode() + b"\n")
    print(f"{record['row']}, seed {record['seed']}: {np.mean(record['scores']):.1f}", flush=True)


def find_threshold_step(run_directory: Path, threshold: float) -> int | None:
    """The first step at which the last WINDOW_EPISODES scores average `threshold`, if any."""
    path = run_directory / "episodes.csv"
    lines = path.read_text().split("\n")[1:-1] if path.exists() else []  # a run may be writing it
    if len(lines) < WINDOW_EPISODES:
        return None
    steps, scores = np.loadtxt(lines, delimiter=",", usecols=(0, 3)).T
    means = compute_moving_average(scores, WINDOW_EPISODES)[WINDOW_EPISODES - 1 :]
    return next(map(int, steps[WINDOW_EPISODES - 1 :][means >= threshold]), None)


def downsample_curve(run_directory: Path) -> list[list[float]]:
    steps, scores = np.loadtxt(
        run_directory / "episodes.csv", delimiter=",", skiprows=1, usecols=(0, 3)
    ).T
    counts, edges = np.histogram(steps, CURVE_POINT_COUNT)
    means = np.histogram(steps, edges, weights=scores)[0][counts > 0] / counts[counts > 0]
    return [edges[1:][counts > 0].astype(int).tolist(), means.round(1).tolist()]
