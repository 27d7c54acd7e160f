"""Scores an agent on evaluation episodes."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from threadpoolctl import threadpool_limits

from nprl.console import create_progress_bar
from nprl.envs.env_kwargs import EnvKwargs
from nprl.envs.factory import EnvFactory, EnvSource
from nprl.envs.vec_env import EpisodeStatistics, Transitions, VecEnv, generate_env_seeds
from nprl.errors import check_number
from nprl.inference.agent import Agent
from nprl.inference.loading import load
from nprl.inference.statistics import compute_standard_error, format_mean
from nprl.resources import resolve_cpu_count
from nprl.storage.files import PathLike


@dataclass(frozen=True)
class Evaluation:
    env: str
    scores: list[float]  # the sum of each episode's raw rewards
    lengths: list[int]
    capped: int  # the number of truncated episodes; their scores are included

    @staticmethod
    def from_episodes(env: str, episodes: list[EpisodeStatistics]) -> "Evaluation":
        scores, lengths = [e.score for e in episodes], [e.length for e in episodes]
        return Evaluation(env, scores, lengths, sum(e.truncated for e in episodes))

    @property
    def mean(self) -> float:
        return fmean(self.scores)

    @property
    def standard_error(self) -> float | None:
        """Of the mean. None for a single episode."""
        return compute_standard_error(np.array(self.scores)).item() if self.scores[1:] else None

    def __str__(self) -> str:
        details = "standard error; " if self.scores[1:] else ""
        details += f"min {min(self.scores):g}, max {max(self.scores):g}"
        details += f"; {self.capped:,} reached the time limit" if self.capped else ""
        episodes = f"{len(self.scores):,} episodes" if self.scores[1:] else "1 episode"
        return f"{self.env}: mean {format_mean(self.scores)} over {episodes} ({details})"


def generate_transitions(
    agent: Agent, envs: VecEnv, seed: int, deterministic: bool = False
) -> Iterator[Transitions]:
    """Runs the agent's evaluation policy indefinitely."""
    rng, features = None if deterministic else np.random.default_rng(seed), envs.reset()
    while True:
        transitions, features = envs.step(agent.select_actions(features, rng))
        yield transitions


def evaluate(
    agent: Agent | PathLike,
    episodes: int = 30,
    seed: int = 0,
    *,
    env: EnvSource | None = None,
    env_kwargs: EnvKwargs | None = None,
    deterministic: bool = False,
    threads: int | None = None,
    quiet: bool = True,
) -> Evaluation:
    """Runs complete episodes on environment seeds that training never uses."""
    episodes = check_number("episodes", episodes, int, 1, 10**6)
    seed = check_number("seed", seed, int, 0, 2**32 - 1)
    agent = agent if isinstance(agent, Agent) else load(agent)
    factory = agent.make_env_factory(env, env_kwargs=env_kwargs)
    finished, _ = run_episodes(
        agent,
        factory,
        episodes,
        seed,
        resolve_cpu_count("threads", threads),
        quiet,
        deterministic=deterministic,
    )
    return Evaluation.from_episodes(factory.name, finished)


def compute_env_count(episode_count: int) -> int:
    """More environments step faster, but each takes time to start and runs until the last has
    finished. The count is independent of the cores, so that scores are too."""
    return min(episode_count, 16, max(6, episode_count // 10 * 2))


def run_episodes(
    agent: Agent,
    factory: EnvFactory,
    episode_count: int,
    seed: int,
    thread_count: int,
    quiet: bool,
    max_steps: float = math.inf,
    deterministic: bool = False,
) -> tuple[list[EpisodeStatistics], int]:
    """The episodes by environment, and how many of them `max_steps` stopped early."""
    env_count = compute_env_count(episode_count)
    if not agent.extractor.spaces.game:  # a simulator may not support more copies than in training
        env_count = min(env_count, agent.config.envs)
    # Taking the first episodes to finish, instead of a fixed number each, would favor short ones.
    target_counts = [len(range(i, episode_count, env_count)) for i in range(env_count)]
    episodes: list[list[EpisodeStatistics]] = [[] for _ in range(env_count)]
    seeds, steps, finished_count = generate_env_seeds(env_count, seed, evaluation=True), 0, 0
    with (
        closing(VecEnv(factory, agent.extractor, seeds, thread_count)) as envs,
        threadpool_limits(1, "blas"),
        create_progress_bar(
            total=episode_count, desc="evaluating", unit="episode", leave=False, disable=quiet
        ) as progress,
    ):
        for transitions in generate_transitions(agent, envs, seed, deterministic):
            for episode in envs.pop_finished_episodes():
                if len(episodes[episode.env_id]) < target_counts[episode.env_id]:
                    episodes[episode.env_id].append(episode)
                    finished_count += 1
                    progress.update()
            steps += len(transitions.actions)
            if finished_count == episode_count or steps >= max_steps:
                break
    if finished_count == episode_count:
        return [episode for by_env in episodes for episode in by_env], 0
    # For the same reason, every environment contributes equally many episodes.
    stopped = [e for e in envs.get_unfinished_episodes() if not episodes[e.env_id]]
    count = max(1, min(map(len, episodes)))
    return [episode for by_env in episodes for episode in by_env[:count]] + stopped, len(stopped)
