"""Trains the game-agnostic runs that atari5.jsonl lacks, then rewrites their table and figure.

It can be interrupted at any time. The same command continues each run from its checkpoint.
"""

from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from atari5_report import GAMES, write_report
from processes import (
    BENCHMARKS_DIRECTORY,
    CPU_COUNT,
    RUNS_DIRECTORY,
    build_train_command,
    create_empty_directory,
    evaluate_run,
    is_current_config,
    measure_process,
)
from records import Record, downsample_curve, read_records, write_record
from score_rows import EXTENDED_DQN, PIXELS, PPO

from nprl import load
from nprl.storage.archive import open_archive
from nprl.training.configuration import validate_overrides

RESULTS_PATH = BENCHMARKS_DIRECTORY / "atari5.jsonl"
AGENTS = {"ppo": ("pg", PPO), "dqn": ("dqn", EXTENDED_DQN | {"steps": 3_000_000})}


class Run(NamedTuple):
    agent: str
    game: str
    seed: int

    @property
    def row(self) -> str:
        return f"{self.agent}-{self.game}"

    @property
    def directory(self) -> Path:
        return RUNS_DIRECTORY / f"{self.row}-seed{self.seed}"

    @property
    def trainer(self) -> str:
        return AGENTS[self.agent][0]

    @property
    def overrides(self) -> dict[str, Any]:
        return AGENTS[self.agent][1] | PIXELS | {"env": f"ALE/{self.game}-v5", "seed": self.seed}


SUITES = {
    "test": [Run("ppo", game, seed) for seed in range(3) for game in GAMES["test"]],
    "validation": [Run("ppo", game, 0) for game in GAMES["validation"]],
    "ball": [Run("ppo", game, 0) for game in GAMES["ball"]],
    "dqn": [Run("dqn", game, 0) for game in GAMES["test"]],
}


def read_current_records() -> dict[Run, Record]:
    records = read_records(RESULTS_PATH)
    return {
        run: record
        for runs in SUITES.values()
        for run in runs
        if (record := records.get((run.row, run.seed)))
        and is_current_config(validate_overrides(run.trainer, record["config"]), run.overrides)
    }


def measure_run(run: Run) -> None:
    directory = run.directory
    checkpoint = directory / "checkpoint.npz"
    resumed = checkpoint.exists() and is_current_config(load(checkpoint).config, run.overrides)
    if not resumed:
        create_empty_directory(directory.name)
    command = build_train_command(run.trainer, run.overrides | {"threads": 1}, directory, resumed)
    usage = measure_process(command)
    with open_archive(checkpoint) as archive:  # its time includes any part before a resume
        seconds = round(archive.header["training"]["seconds"])
    record = {"row": run.row, "seed": run.seed, "config": asdict(load(directory).config)}
    record |= {"resumed": resumed, "seconds": seconds, "megabytes": usage.megabytes}
    record |= {"curve": downsample_curve(directory)} | evaluate_run(directory, "--threads=1")
    if run.game == "Pong":
        record["homework"] = evaluate_run(directory, "--homework")
    write_record(RESULTS_PATH, record)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="*", choices=SUITES, default=list(SUITES))
    parser.add_argument("--games", nargs="*", help="only these games")
    parser.add_argument("--seeds", nargs="*", type=int, help="only these training seeds")
    options, finished = parser.parse_args(), read_current_records()
    runs = [
        run
        for suite in options.suites
        for run in SUITES[suite]
        if run not in finished
        and run.game in (options.games or [run.game])
        and run.seed in (options.seeds or [run.seed])
    ]
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        list(pool.map(measure_run, runs))
    write_report(read_current_records())


if __name__ == "__main__":
    main()
