"""VecEnv, the only environment interface that the algorithms use."""

from collections import deque
from contextlib import closing
from typing import NamedTuple

import numpy as np

from nprl.core import Array
from nprl.envs.backends import EnvBackend
from nprl.envs.factory import EnvFactory
from nprl.envs.rewards import HitDetector, compress_rewards, compute_terminated
from nprl.features.extractor import FeatureExtractor, create_extractor, resolve_encoder
from nprl.games import GAMES


class Transitions(NamedTuple):
    """One step in each of B environments. core/returns.py defines the flags.

    The buffers return the same fields with the leading shape (T,) or (T, envs).
    """

    features: Array  # (B, feature count)
    actions: Array  # (B,), indices from 0
    rewards: Array  # (B,), after compression and shaping
    next_features: Array  # of the action's result, never of the next episode's first observation
    terminated: Array  # on Atari also at a lost life or a point, although the game continues
    truncated: Array
    env_ids: Array  # the index of each row's environment

    @property
    def done(self) -> Array:
        return self.terminated | self.truncated


class EpisodeStatistics(NamedTuple):
    env_id: int
    score: float  # the sum of the raw rewards, over all lives
    length: int
    truncated: bool


class EnvGroup:
    """The environments of one backend, with their extractor state and episode statistics."""

    def __init__(
        self,
        backend: EnvBackend,
        env_ids: Array,
        extractor: FeatureExtractor,
        hit_reward: float,
        reward_exponent: float,
        terminates_on_reward: bool,
    ) -> None:
        self.backend, self.env_ids, self.extractor = backend, env_ids, extractor
        self.game, self.env_actions = extractor.spaces.game, np.array(extractor.spaces.actions)
        self.hit_reward, self.reward_exponent = hit_reward, reward_exponent
        self.terminates_on_reward = terminates_on_reward
        self.detect_hits = HitDetector(GAMES[self.game], len(env_ids)) if hit_reward else None

    def reset(self, seeds: Array) -> None:
        self.features, self.extractor_state = self.extractor.extract_initial(
            self.backend.reset(seeds[self.env_ids])
        )
        self.scores, self.lengths, self.lives = np.zeros((3, len(self.env_ids)))
        self.actions: Array | None = None
        self.reward_sum, self.reward_count = 0.0, 0

    def step_async(self, actions: Array) -> None:
        self.actions = actions
        self.backend.step_async(self.env_actions[actions])

    def get_episode(self, index: int, truncated: bool) -> EpisodeStatistics:
        score, length = float(self.scores[index]), int(self.lengths[index])
        return EpisodeStatistics(int(self.env_ids[index]), score, length, truncated)

    def step_wait(self, finished_episodes: list[EpisodeStatistics]) -> Transitions:
        """Returns the pending step's transitions, and appends the episodes that it ended."""
        if self.actions is None:  # no step is pending yet, so there are zero rows
            features, flags, indices = self.features[:0], np.zeros(0, bool), np.zeros(0, int)
            return Transitions(
                features=features, actions=indices, rewards=np.zeros(0, np.float32),
                next_features=features, terminated=flags, truncated=flags, env_ids=indices,
            )  # fmt: skip
        result, features = self.backend.step_wait(), self.features
        next_features, self.extractor_state = self.extractor(
            result.next_observations, self.extractor_state, self.actions
        )
        rewards = compress_rewards(self.game, result.rewards, self.reward_exponent)
        terminated = compute_terminated(result, self.lives, self.terminates_on_reward)
        if self.detect_hits:
            hits = self.detect_hits(result.next_observations, terminated | result.truncated)
            rewards = rewards + self.hit_reward * hits
        self.features, self.lives = next_features, result.lives
        self.scores += result.rewards
        self.lengths += 1
        self.reward_sum += result.rewards.sum()
        self.reward_count += len(result.rewards)
        if (was_reset := result.terminated | result.truncated).any():
            finished_episodes += [
                self.get_episode(i, not result.terminated[i])
                for i in np.flatnonzero(was_reset).tolist()
            ]
            self.scores[was_reset] = self.lengths[was_reset] = 0
            self.features = next_features.copy()
            self.features[was_reset], self.extractor_state[was_reset] = (
                self.extractor.extract_initial(result.reset_observations)
            )
        return Transitions(
            features, self.actions, rewards.astype(np.float32), next_features,
            terminated, result.truncated, self.env_ids,
        )  # fmt: skip


class VecEnv:
    """One environment for each seed. Each resets automatically when its episode ends.

    On Atari they form two groups that alternate: `step` starts one group and returns the result
    of the other, so emulation overlaps with learning. `Transitions.env_ids` identifies the group.
    """

    def __init__(
        self,
        factory: EnvFactory,
        extractor: FeatureExtractor,
        seeds: Array,
        thread_count: int = 1,
        hit_reward: float = 0,
        reward_exponent: float = 0,
    ) -> None:
        self.extractor, self.seeds = extractor, seeds
        backends = factory.make_backends(len(seeds), thread_count)
        env_ids = np.arange(len(seeds)).reshape(len(backends), -1)
        self.groups = deque(
            EnvGroup(*pair, extractor, hit_reward, reward_exponent, factory.terminates_on_reward)
            for pair in zip(backends, env_ids, strict=True)
        )
        self.finished_episodes: list[EpisodeStatistics] = []

    def reset(self) -> Array:
        """Seeds every environment. Returns the features for which `step` expects actions."""
        for group in self.groups:
            group.reset(self.seeds)
        return self.groups[0].features

    def step(self, actions: Array) -> tuple[Transitions, Array]:
        """Returns completed transitions, and the features for which it expects actions next.

        With two groups, the first call returns transitions with zero rows.
        """
        self.groups[0].step_async(actions)
        self.groups.rotate()  # a fixed order, so that a seed reproduces the run
        completed_group = self.groups[0]
        transitions = completed_group.step_wait(self.finished_episodes)
        return transitions, completed_group.features

    def pop_mean_reward(self) -> float:
        """The mean raw reward per step since the last call."""
        mean = sum(g.reward_sum for g in self.groups) / sum(g.reward_count for g in self.groups)
        for group in self.groups:
            group.reward_sum, group.reward_count = 0.0, 0
        return mean

    def get_unfinished_episodes(self) -> list[EpisodeStatistics]:
        """Each environment's current episode, as if it were truncated now."""
        return [
            group.get_episode(i, True) for group in self.groups for i in range(len(group.env_ids))
        ]

    def pop_finished_episodes(self) -> list[EpisodeStatistics]:
        """The episodes that ended since the last call."""
        episodes, self.finished_episodes = self.finished_episodes, []
        return episodes

    def close(self) -> None:
        for group in self.groups:
            group.backend.close()


def generate_env_seeds(count: int, seed: int, step: int = 0, evaluation: bool = False) -> Array:
    """Independent seeds for each (seed, step): even for training, odd for evaluation."""
    random_integers = np.random.SeedSequence([seed, step]).generate_state(count)
    return (random_integers >> 2).astype(np.int64) * 2 + evaluation


def fit_extractor(name: str, factory: EnvFactory, seed: int) -> FeatureExtractor:
    """Creates an extractor, and sets `factory.max_pool` to what it needs.

    An encoder with a `fit` method gets 3,000 steps of random play.
    """
    name, encoder_class = resolve_encoder(name, factory.spaces)
    if not hasattr(encoder_class, "fit"):
        return create_extractor(name, factory.spaces)
    factory.max_pool = name == "pixels" and factory.has_hidden_sprites()
    # Each action is held for four steps, so that its effect on the screen is visible.
    actions = np.random.default_rng(seed).integers(len(factory.spaces.actions), size=750).repeat(4)
    screens = factory.spaces.make_zero_batch().repeat(len(actions), axis=0)
    with closing(factory.make_backends(1, thread_count=1)[0]) as backend:
        backend.reset(generate_env_seeds(1, seed))
        for step, env_actions in enumerate(np.take(factory.spaces.actions, actions[:, None])):
            backend.step_async(env_actions)
            screens[step] = backend.step_wait().next_observations[0]
    statistics = encoder_class.fit(screens, actions)
    return FeatureExtractor(name, factory.spaces, statistics, factory.max_pool)
