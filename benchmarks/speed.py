"""Measures speed on an idle machine, and rewrites those tables of docs/results.md."""

import sys
import time
import timeit
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import gymnasium
import numpy as np
from emulator_rate import measure_emulator_rate
from floor import measure_emulation_seconds, measure_product_seconds
from peers import measure_time_to_threshold, measure_workloads
from processes import (
    CPU_COUNT,
    NPRL_COMMAND,
    build_config,
    build_train_command,
    create_empty_directory,
    format_flags,
    measure_process,
)
from scaling import measure_scaling
from score_rows import ACTOR_CRITIC, DOUBLE, PIXELS, PPO
from tables import write_table

import nprl
from nprl.inference.evaluation import compute_env_count

Rows = Iterator[dict[str, str]]
UNPROFILED_GAMES = "Boxing", "Krull"
TRAINING_COMMANDS = [
    ("pg", {}),
    ("pg", ACTOR_CRITIC),
    ("pg", PPO),
    ("dqn", {}),
    ("dqn", DOUBLE),
    ("pg", PPO | PIXELS),
    *(("pg", PPO | {"env": f"ALE/{game}-v5"}) for game in UNPROFILED_GAMES),
    ("dqn", DOUBLE | PIXELS),
    ("pg", {"obs": "diff"}),
    ("pg", ACTOR_CRITIC | {"width": 1024}),
]


def measure_training_rate(
    trainer: str, overrides: dict[str, Any], name: str = "rate", cpu_count: int = CPU_COUNT
) -> float:
    """Steps per second, from the first row of diagnostics to the last."""
    run_directory = create_empty_directory(name)
    measure_process(
        build_train_command(trainer, overrides | {"minutes": 0.5}, run_directory), cpu_count
    )
    rows = np.loadtxt(run_directory / "diagnostics.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    steps, seconds = rows[-1] - rows[0]
    return steps / seconds


def format_rate_row(
    command: str, steps: int, rate: float, emulator_rate: int, max_rate: float
) -> dict[str, str]:
    return {
        "command": f"`{command}`",
        "steps per second": f"{rate:,.0f}",
        "whole run at that rate": f"{steps / rate / 60:.0f} min",
        "emulator rate": f"{emulator_rate:,}",
        "ratio": f"**{rate / emulator_rate:.0%}**",
        "upper bound": f"{max_rate / emulator_rate:.0%}",
    }


def measure_throughput() -> Rows:
    for trainer, overrides in TRAINING_COMMANDS:
        command = " ".join([f"train_{trainer}.py", *format_flags(overrides)])
        rate, config = measure_training_rate(trainer, overrides), build_config(trainer, overrides)
        emulator_rate = measure_emulator_rate(config.env)
        max_rate = 1 / (1 / emulator_rate + measure_product_seconds(config) / CPU_COUNT)
        yield format_rate_row(command, config.steps, rate, emulator_rate, max_rate)
    for episode_count in 30, 160:
        start_time = time.monotonic()
        result = nprl.evaluate("pong", episode_count)
        seconds, steps = time.monotonic() - start_time, sum(result.lengths)
        min_seconds = measure_emulation_seconds(result.env, compute_env_count(episode_count), steps)
        command, emulator_rate = (
            f"eval pong --episodes {episode_count}",
            measure_emulator_rate(result.env),
        )
        yield format_rate_row(command, steps, steps / seconds, emulator_rate, steps / min_seconds)


def measure_startup() -> Iterator[tuple[str, str]]:
    def measure_median_seconds(*command: Any) -> float:
        return median(measure_process(list(command)).seconds for _ in range(9))

    def measure_first_step(env_id: str) -> float:
        """A run of one step writes its last snapshot immediately after that step."""
        run_directory, start_time = create_empty_directory("start"), time.time()
        measure_process(build_train_command("pg", {"env": env_id, "steps": 1}, run_directory))
        return max(run_directory.glob("snapshots/*")).stat().st_mtime - start_time

    import_seconds = measure_median_seconds(sys.executable, "-c", "import numpy, gymnasium, ale_py")
    yield "importing numpy, gymnasium and ale_py", f"{import_seconds:.2f} s"
    times = {"`--help`": measure_median_seconds(*NPRL_COMMAND, "train-pg", "--help")}
    for env_id, repeat_count in ("CartPole-v1", 9), ("ALE/Pong-v5", 3):
        times[f"start to first step, `{env_id}`"] = median(
            map(measure_first_step, [env_id] * repeat_count)
        )
    for name, seconds in times.items():
        yield name, f"{seconds:.2f} s, {seconds / import_seconds:.1f}× those imports"


def measure_act() -> Iterator[tuple[str, str]]:
    for obs in "objects", "pixels", "diff":
        overrides = {"obs": obs, "steps": 1, "envs": 1, "eval_episodes": 0, "quiet": True}
        agent = nprl.train_pg(out=create_empty_directory("act"), **overrides).agent
        screen, _ = gymnasium.make(agent.config.env).reset(seed=0)
        seconds = timeit.timeit(
            "act(screen)", number=2000, globals={"act": agent.act, "screen": screen}
        )
        yield f"`agent.act` on Pong, `{obs}`", f"{seconds / 2000 * 1e6:.0f} µs"


def measure_resume() -> Iterator[tuple[str, str]]:
    """Resuming a finished run reads its checkpoint, checks it, and writes it again."""
    for steps in 10_000, 1_000_000:
        run_directory = create_empty_directory("save")
        overrides = {"env": "CartPole-v1", "steps": steps, "replay": steps, "warmup": steps}
        measure_process(build_train_command("dqn", overrides, run_directory))
        size = (run_directory / "checkpoint.npz").stat().st_size / 1e6
        usage = measure_process(
            [*NPRL_COMMAND, "train-dqn", "--resume", run_directory, "--eval-episodes=0"]
        )
        yield f"resuming and saving a {size:.0f} MB checkpoint, whole process", str(usage)


def measure_contention() -> Iterator[tuple[str, str]]:
    single_run_rate = measure_training_rate("dqn", {}, cpu_count=1)
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(
            lambda name: measure_training_rate("dqn", {}, name, cpu_count=2), ["first", "second"]
        )
    ratios = " and ".join(f"{rate / single_run_rate:.0%}" for rate in runs)
    yield "two `train_dqn.py` at once on two cores", f"{ratios} of one run's rate on one core"


def measure_latency() -> Rows:
    for measure in measure_startup, measure_act, measure_resume, measure_contention:
        yield from ({"measurement": name, "result": result} for name, result in measure())


TABLES = {
    "emulator": measure_throughput,
    "same-work": measure_workloads,
    "time-to-threshold": measure_time_to_threshold,
    "latency": measure_latency,
    "scaling": measure_scaling,
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="these tables")
    for name in parser.parse_args().only:
        rows = []
        for row in TABLES[name]():
            print(*row.values(), sep=" | ", flush=True)
            rows.append(row)
        write_table(name, rows)


if __name__ == "__main__":
    main()
