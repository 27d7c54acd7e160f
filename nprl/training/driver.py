"""The driver loop: runs an algorithm, and logs, saves and stops it."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nprl.algorithms.base import Algorithm
from nprl.console import create_progress_bar
from nprl.envs.factory import EnvFactory
from nprl.envs.vec_env import EpisodeStatistics, VecEnv, generate_env_seeds
from nprl.errors import UserError
from nprl.inference.agent import Agent, create_agent
from nprl.inference.statistics import format_mean
from nprl.storage.archive import write_archive
from nprl.storage.backups import back_up_edited_config, back_up_newer_agents
from nprl.storage.files import translate_write_errors, write_atomic
from nprl.storage.log import EPISODES_FILE, REWARDS_FILE, TrainingLog
from nprl.storage.run_directory import AGENT_FILE, CHECKPOINT_FILE, CONFIG_FILE, get_snapshot_path
from nprl.training.checkpoint import save_checkpoint

SNAPSHOT_COUNT, DIAGNOSTICS_ROW_COUNT = 10, 500  # per run
BAR_FORMAT = "{percentage:3.0f}%|{bar}| {n_fmt} steps, {rate_noinv_fmt}, {remaining} left{postfix}"


class EpisodeInfo(NamedTuple):
    """The argument of a training callback."""

    step: int
    episode: int  # counted from 1
    score: float
    length: int
    metrics: dict[str, float]  # of the latest update; empty before the first


Callback = Callable[[EpisodeInfo], object]


@dataclass
class TrainingRun:
    directory: Path
    factory: EnvFactory
    algorithm: Algorithm
    log: TrainingLog
    callback: Callback | None = None

    def get_agent(self) -> Agent:
        return create_agent(self.algorithm, self.log.episode_count)

    def prepare_directory(self) -> None:
        """Makes every file consistent with the algorithm's state, whether new or resumed."""
        config, steps = self.algorithm.config, self.algorithm.steps
        snapshot_path = get_snapshot_path(self.directory, steps)
        with translate_write_errors(self.directory):
            back_up_newer_agents(self.directory, steps)
            back_up_edited_config(self.directory)
        self.save_checkpoint()  # first, so that the directory is resumable as soon as it is used
        self.save_agent(self.directory / AGENT_FILE)
        text = json.dumps({"trainer": config.trainer, **asdict(config)}, indent=2) + "\n"
        write_atomic(self.directory / CONFIG_FILE, text.encode())
        self.log.write_files(self.directory)
        with translate_write_errors(self.directory):
            snapshot_path.parent.mkdir(exist_ok=True)
        if steps == 0:
            self.save_agent(snapshot_path)

    def save_checkpoint(self) -> None:
        save_checkpoint(
            self.directory / CHECKPOINT_FILE, self.get_agent(), self.algorithm, self.log
        )

    def save_agent(self, path: Path) -> None:
        write_archive(path, *self.get_agent().serialize())

    def save(self) -> None:
        self.save_agent(self.directory / AGENT_FILE)
        self.save_checkpoint()
        self.log.write_files(self.directory)

    def save_curve(self) -> None:
        from nprl.visualization.figures import save_learning_curve  # Matplotlib imports slowly

        config = self.algorithm.config
        title = f"{config.method_label} on {config.env_label} ({config.obs} features)"
        curves = map(self.log.get_columns, (EPISODES_FILE, REWARDS_FILE))
        save_learning_curve(title, self.directory / "curve.png", *curves)

    def train(
        self, timeout: float, save_every: float, threads: int, quiet: bool, signals: list[int]
    ) -> None:
        """Trains until the last step, `timeout` seconds or a signal in `signals`, then saves."""
        config, steps = self.algorithm.config, self.algorithm.steps
        # glibc returns free memory to the system above twice its largest freed block. Without this
        # block, NumPy's temporaries page-fault: DQN at --width 256 takes twice as long.
        np.empty(30_000_000, np.uint8)
        seeds = generate_env_seeds(config.envs, config.seed, steps)
        envs = VecEnv(
            self.factory, self.algorithm.extractor, seeds, threads,
            config.hit_reward, config.reward_exponent,
        )  # fmt: skip
        progress = create_progress_bar(
            total=config.steps, initial=steps, unit=" steps", unit_scale=True,
            bar_format=BAR_FORMAT, smoothing=0.05, disable=quiet,
        )  # fmt: skip
        # BLAS threads would compete with the emulator for cores, and their count would change the
        # rounding, and so the weights. Overflow needs no warning: it raises FloatingPointError.
        with (
            closing(envs),
            progress,
            threadpool_limits(1, "blas"),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            try:
                self.run_loop(envs, progress, time.monotonic() + timeout, save_every, signals)
                self.save()
            except FloatingPointError as error:
                raise UserError(
                    f"{error} at step {self.algorithm.steps:,}; {CHECKPOINT_FILE} is intact; "
                    "start a new run with a lower --lr"
                ) from error
            except Exception:
                self.save()  # an exception in the environment must not lose the progress
                raise

    def log_episodes(self, episodes: list[EpisodeStatistics], metrics: dict[str, float]) -> bool:
        """Returns whether the callback requested a stop."""
        step, first_number = self.algorithm.steps, self.log.episode_count + 1
        for episode in episodes:  # all of them, even if the callback stops or raises
            self.log.add_episode(step, episode)
        if self.callback:
            for number, episode in enumerate(episodes, first_number):
                floats = {name: float(value) for name, value in metrics.items()}
                result = self.callback(
                    EpisodeInfo(step, number, episode.score, episode.length, floats)
                )
                if result is True or result is np.True_:
                    return True
        return False

    def run_loop(
        self,
        envs: VecEnv,
        progress: Any,
        deadline: float,
        save_every: float,
        signals: list[int],
    ) -> None:
        algorithm, log, total = self.algorithm, self.log, self.algorithm.config.steps
        previous_steps, next_refresh = algorithm.steps, 0.0
        next_save = time.monotonic() + save_every
        latest_metrics: dict[str, float] = {}
        for metrics in algorithm.train(envs):
            steps, now = algorithm.steps, time.monotonic()
            if metrics:
                log.pending_metrics.append(latest_metrics := metrics)
            stop_requested = self.log_episodes(envs.pop_finished_episodes(), latest_metrics)
            if crosses_interval(previous_steps, steps, total, DIAGNOSTICS_ROW_COUNT):
                log.add_diagnostics_row(steps)
                log.add_row(REWARDS_FILE, steps, float(f"{envs.pop_mean_reward():.5g}"))
            if crosses_interval(previous_steps, steps, total, SNAPSHOT_COUNT):
                self.save_agent(get_snapshot_path(self.directory, steps))
            previous_steps = steps
            should_stop = steps >= total or now >= deadline or signals or stop_requested
            if now >= next_refresh or should_stop:
                next_refresh = now + 0.5
                log.write_files(self.directory)
                if log.recent_scores:
                    progress.postfix = f"recent score {format_mean(log.recent_scores)}"
                progress.update(min(steps, total) - progress.n)
            if should_stop:
                return
            if now >= next_save:
                self.save()
                next_save = time.monotonic() + save_every


def crosses_interval(start: int, end: int, total: int, interval_count: int) -> bool:
    """Whether (start, end] contains a multiple of total / interval_count."""
    return end * interval_count // total > start * interval_count // total
