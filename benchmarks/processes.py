"""Runs nprl and the peer libraries as subprocesses, and measures their time and memory."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from nprl.algorithms.config import Config
from nprl.envs.factory import EnvFactory
from nprl.errors import format_flag
from nprl.training.configuration import resolve_config, validate_overrides
from nprl.training.presets import DEFAULT_ENVS

BENCHMARKS_DIRECTORY = Path(__file__).parent
RUNS_DIRECTORY = BENCHMARKS_DIRECTORY.parent / "runs" / "benchmarks"
NPRL_COMMAND = [sys.executable, "-m", "nprl"]
CPU_COUNT = os.cpu_count() or 1


class ResourceUsage(NamedTuple):
    seconds: float  # wall-clock time
    megabytes: int  # peak resident set size

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,} MB"


def measure_process(
    command: list[Any],
    cpu_count: int = CPU_COUNT,
    should_stop: Callable[[float], bool] = lambda _: False,
) -> ResourceUsage:
    """Runs `command` on `cpu_count` cores. Sends SIGINT when should_stop(elapsed seconds)."""
    start_time, peak_rss, interrupted = time.monotonic(), 0, False
    # Installed packages come with bytecode, so a checkout must be allowed to cache its own.
    env = os.environ | {
        "PYTHONPATH": str(BENCHMARKS_DIRECTORY.parent),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    process = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL)
    if cpu_count < CPU_COUNT:
        process.cpu_affinity(range(cpu_count))
    while process.poll() is None:
        seconds, peak_rss = time.monotonic() - start_time, max(peak_rss, process.memory_info().rss)
        if interrupted := should_stop(seconds):
            process.send_signal(signal.SIGINT)
            process.wait()
        time.sleep(min(0.2, seconds / 100))
    if process.returncode and not interrupted:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ResourceUsage(seconds, peak_rss // 10**6)


def format_flags(overrides: dict[str, Any]) -> list[str]:
    return [
        argument
        for name, value in overrides.items()
        for argument in ([format_flag(name)] if value is True else [format_flag(name), str(value)])
    ]


def build_config(trainer: str, overrides: dict[str, Any]) -> Config:
    factory = EnvFactory(overrides.get("env", DEFAULT_ENVS[trainer]))
    return resolve_config(validate_overrides(trainer, overrides), overrides, factory)


def is_current_config(config: Config, overrides: dict[str, Any]) -> bool:
    """Whether `config` is the one that a command with `overrides` resolves to now."""
    return config.get_used_settings() == build_config(config.trainer, overrides).get_used_settings()


def create_empty_directory(name: str) -> Path:
    directory = RUNS_DIRECTORY / name
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


def build_train_command(
    trainer: str, overrides: dict[str, Any], run_directory: Path, resume: bool = False
) -> list[Any]:
    flags = [*format_flags(overrides), "--eval-episodes=0", "--quiet"]
    flags += ["--resume" if resume else "--out", str(run_directory)]
    return [*NPRL_COMMAND, f"train-{trainer}", *flags]


def evaluate_run(run_directory: Path, *flags: str) -> dict[str, Any]:
    command = [*NPRL_COMMAND, "eval", run_directory, "--json", *flags]
    result = json.loads(subprocess.check_output(command))
    return {"scores": [round(score, 2) for score in result["scores"]], "capped": result["capped"]}


@cache
def install_peers() -> Path:
    """Installs peers.txt in a separate venv, and returns the path of its interpreter."""
    venv = RUNS_DIRECTORY / "peers"
    python = venv / "bin" / "python"
    subprocess.check_call([sys.executable, "-m", "venv", venv])
    subprocess.check_call(
        [python, "-m", "pip", "install", "-qr", BENCHMARKS_DIRECTORY / "peers.txt"]
    )
    return python


def build_peer_command(
    library: str, config: Config, thread_count: int, run_directory: Path
) -> list[Any]:
    """The command that runs the workload of `config` in `library`."""
    arguments = [library, config.trainer, json.dumps(asdict(config)), str(thread_count)]
    return [install_peers(), BENCHMARKS_DIRECTORY / "peer_mlp.py", *arguments, run_directory]
