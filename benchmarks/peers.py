"""Compares nprl with Stable-Baselines3 and SBX: equal workloads, and time to a score threshold."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from emulator_rate import measure_emulator_rate
from floor import measure_product_seconds
from processes import (
    CPU_COUNT,
    ResourceUsage,
    build_config,
    build_peer_command,
    build_train_command,
    create_empty_directory,
    evaluate_run,
    measure_process,
)
from records import find_threshold_step
from score_rows import EXTENDED_DQN, PPO, THRESHOLDS

from nprl.algorithms.config import Config

SB3, SBX = "stable_baselines3", "sbx"
LIBRARY_TITLES = {"nprl": "nprl", SB3: "Stable-Baselines3", SBX: "SBX"}
# Networks, batches and update rates follow RL Zoo. It gives DQN one environment, but every library
# is faster with 16. The peers have no novelty bonus or reward scaling, so both are disabled.
# fmt: off
PLAIN: dict[str, Any] = dict(envs=16, novelty_bonus=0, reward_rms=0, bonus_fraction=1)
PLAIN_DQN = PLAIN | dict(max_grad_norm=1, n_step=1, replay=200_000)
PLAIN_PPO = PLAIN | PPO | dict(entropy_bonus=0.01)
CARTPOLE_DQN = PLAIN_DQN | dict(
    env="CartPole-v1", steps=50_000, width=256, batch=64, update_every=2, lr=2.3e-3, n_step=1,
    sync_every=128, explore_steps=8000, epsilon=0.04,
)
WORKLOADS: dict[str, tuple[str, dict[str, Any]]] = {
    "CartPole, DQN": ("dqn", CARTPOLE_DQN),
    "CartPole, DQN, one environment": ("dqn", CARTPOLE_DQN | {"envs": 1}),
    "CartPole, PPO": ("pg", PLAIN_PPO | dict(
        env="CartPole-v1", steps=100_000, envs=8, batch=256, minibatch=256, epochs=20, lr=1e-3,
    )),
    "Acrobot, DQN": ("dqn", PLAIN_DQN | dict(
        env="Acrobot-v1", steps=50_000, width=64, batch=512, update_every=4, lr=2.5e-4,
        sync_every=30, explore_steps=30_000, epsilon=0.02,
    )),
    "Acrobot, PPO": ("pg", PLAIN_PPO | dict(
        env="Acrobot-v1", steps=102_400, envs=16, batch=4096, minibatch=64, epochs=4, lr=3e-4,
    )),
}
# fmt: on
VARIANTS = {
    ("nprl", "Q-learning"): ("dqn", EXTENDED_DQN),
    ("nprl", "PPO"): ("pg", PPO),
    (SB3, "Q-learning"): ("dqn", {"n_step": EXTENDED_DQN["n_step"]}),  # no Double or dueling DQN
    (SB3, "PPO"): ("pg", PPO),
}
THRESHOLD_SEEDS = range(3)
TIMEOUT_STEPS = 2_000_000  # at the emulator rate, so that the timeout scales with the machine


def measure_workloads() -> Iterator[dict[str, str]]:
    for name, (trainer, overrides) in WORKLOADS.items():
        config = build_config(trainer, overrides)
        nprl_usage = measure_process(
            build_train_command(trainer, overrides, create_empty_directory("workload"))
        )
        row = {"workload": f"{name}, {config.steps // 1000}k steps", "nprl": str(nprl_usage)}
        row["matrix products alone"] = f"{measure_product_seconds(config) * config.steps:.1f} s"
        for library in SBX, SB3:
            usage, cpu_count = min((measure_peer(library, config, n), n) for n in {1, CPU_COUNT})
            title = LIBRARY_TITLES[library]
            row[title] = f"{usage}, {cpu_count} core{'s' * (cpu_count > 1)}"
            row[f"speedup over {title}"] = f"**{usage.seconds / nprl_usage.seconds:.1f}×**"
        yield row


def measure_peer(library: str, config: Config, cpu_count: int) -> ResourceUsage:
    command = build_peer_command(library, config, cpu_count, create_empty_directory("workload"))
    return measure_process(command, cpu_count)


class ThresholdRun(NamedTuple):
    usage: ResourceUsage
    steps: int | None  # None if the run timed out
    run_directory: Path

    def format_seconds(self) -> str:
        return f"{'' if self.steps else 'over '}{self.usage.seconds:.0f}"


def train_to_threshold(
    env_id: str, library: str, method: str, seed: int, timeout_seconds: float
) -> ThresholdRun:
    trainer, overrides = VARIANTS[library, method]
    overrides = overrides | {"env": env_id, "seed": seed}
    run_directory = create_empty_directory(f"threshold/{env_id}-{library}-{method}-seed{seed}")
    steps = None

    def should_stop(seconds: float) -> bool:
        nonlocal steps
        steps = find_threshold_step(run_directory, THRESHOLDS[env_id])
        return bool(steps) or seconds > timeout_seconds

    if library == "nprl":
        command = build_train_command(trainer, overrides, run_directory)
    else:  # one PyTorch thread is fastest here, because the emulator's threads need the cores
        command = build_peer_command(library, build_config(trainer, overrides), 1, run_directory)
    usage = measure_process(command, should_stop=should_stop)
    return ThresholdRun(usage, steps, run_directory)


def measure_time_to_threshold() -> Iterator[dict[str, str]]:
    for env_id in THRESHOLDS:
        timeout_seconds = TIMEOUT_STEPS / measure_emulator_rate(env_id)
        # The variants alternate, so that a drift in the machine's speed affects them equally.
        runs_by_seed = [
            [train_to_threshold(env_id, *variant, seed, timeout_seconds) for variant in VARIANTS]
            for seed in THRESHOLD_SEEDS
        ]
        nprl_seconds = math.inf  # of its faster method; VARIANTS lists nprl first
        for (library, method), *runs in zip(VARIANTS, *runs_by_seed, strict=True):
            median_run = sorted(runs, key=lambda run: run.usage)[len(runs) // 2]
            seconds = median_run.usage.seconds
            ratio = f"{'' if median_run.steps else 'over '}{seconds / nprl_seconds:.1f}×"
            if library == "nprl":
                nprl_seconds, ratio = min(nprl_seconds, seconds), ""
            scores = evaluate_run(median_run.run_directory, "--homework")["scores"]
            yield {
                "game": env_id,
                "library": LIBRARY_TITLES[library],
                "method": method,
                "seconds, each seed": ", ".join(run.format_seconds() for run in runs),
                "steps": f"{median_run.steps // 1000}k" if median_run.steps else "",
                "memory": f"{median_run.usage.megabytes:,} MB",
                "homework test": f"{fmean(scores):.1f}",
                "time relative to nprl": ratio,
            }
