"""Trains and evaluates the runs that results.jsonl lacks, then rewrites the score tables."""

import json
import subprocess
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from emulator_rate import measure_emulator_rate
from processes import (
    BENCHMARKS_DIRECTORY,
    CPU_COUNT,
    build_config,
    build_train_command,
    create_empty_directory,
    evaluate_run,
    install_peers,
    is_current_config,
    measure_process,
)
from records import downsample_curve, find_threshold_step, read_records, write_record
from score_rows import ROWS, THRESHOLDS, UNTUNED_MINUTES
from tables import write_score_tables

from nprl import load
from nprl.algorithms.config import Config
from nprl.training.configuration import validate_overrides

RESULTS_PATH = BENCHMARKS_DIRECTORY / "results.jsonl"


def build_row_config(name: str, seed: int) -> Config:
    return build_config(ROWS[name].trainer, ROWS[name].overrides | {"seed": seed})


def parse_recorded_config(result: dict[str, Any]) -> Config:
    return validate_overrides(ROWS[result["row"]].trainer, result["config"])


def read_current_results() -> dict[tuple[str, int], dict[str, Any]]:
    """The recorded runs whose config equals the one that their command resolves to now."""
    return {
        key: result
        for key, result in read_records(RESULTS_PATH).items()
        if key[0] in ROWS
        and is_current_config(
            parse_recorded_config(result), ROWS[key[0]].overrides | {"seed": key[1]}
        )
    }


def measure_run(name: str, seed: int, thread_count: int) -> None:
    row, config = ROWS[name], build_row_config(name, seed)
    # Emptied first, because a resumed run differs from an uninterrupted one.
    run_directory = create_empty_directory(f"{name}-seed{seed}")
    result = {"row": name, "seed": seed, "config": asdict(config), "threads": thread_count}
    if thread_count == CPU_COUNT:  # a reference for this machine's speed
        result["bare_rate"] = measure_emulator_rate(config.env)
    overrides = row.overrides | {"seed": seed, "threads": thread_count}
    if row.table == "untuned":
        overrides["minutes"] = UNTUNED_MINUTES
    seconds, megabytes = measure_process(build_train_command(row.trainer, overrides, run_directory))
    curve = downsample_curve(run_directory)
    result |= {"seconds": round(seconds, 1), "megabytes": megabytes, "curve": curve}
    result |= evaluate_run(run_directory, "--threads", str(thread_count))
    if config.obs == "objects":
        result["homework"] = evaluate_run(run_directory, "--homework")
        result["threshold_step"] = find_threshold_step(run_directory, THRESHOLDS[config.env])
    if row.table == "untuned":
        peer_output = subprocess.check_output(
            [install_peers(), BENCHMARKS_DIRECTORY / "peer_cnn.py", row.env, str(UNTUNED_MINUTES)]
        )
        result |= {"steps": load(run_directory).steps, "peer": json.loads(peer_output)}
    write_record(RESULTS_PATH, result)


def main() -> None:
    parser = ArgumentParser(description=__doc__, epilog="Rows: " + ", ".join(ROWS))
    parser.add_argument("rows", nargs="*", default=[""], help="only rows with these name prefixes")
    parser.add_argument("--seeds", nargs="*", type=int, help="only these training seeds")
    parser.add_argument("--again", action="store_true", help="repeat finished runs too")
    options = parser.parse_args()
    names = [name for name in ROWS if name.startswith(tuple(options.rows))]
    if not names:
        parser.error("no such row; --help lists them")
    finished = {} if options.again else read_current_results()
    runs = [
        (name, seed)
        for name in names
        for seed in range(ROWS[name].seed_count)
        if (name, seed) not in finished and (options.seeds is None or seed in options.seeds)
    ]
    for name, seed in runs:
        if seed == 0:  # runs alone, so that each row records a time from an idle machine
            measure_run(name, seed, CPU_COUNT)
    parallel_runs = [(name, seed) for name, seed in runs if seed != 0]
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        list(pool.map(lambda run: measure_run(*run, thread_count=1), parallel_runs))
    write_score_tables(read_current_results())


if __name__ == "__main__":
    main()
